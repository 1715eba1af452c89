package kinds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// conditionVersion is the one version that Azure supports.
const conditionVersion = "2.0"

// grant is the properties of a role assignment.
type grant struct {
	RoleDefinitionID string            `json:"roleDefinitionId"`
	PrincipalID      string            `json:"principalId"`
	PrincipalType    api.PrincipalType `json:"principalType,omitzero"`
	Description      string            `json:"description,omitzero"`
	Condition        string            `json:"condition,omitzero"`
	ConditionVersion string            `json:"conditionVersion,omitzero"`
	// Identity is, through Lighthouse, the managed identity or the resource that carries it.
	Identity string `json:"delegatedManagedIdentityResourceId,omitzero"`
}

func planRoleAssignment(p *planning) {
	in := p.Input.RoleAssignment
	scope := p.scope("/scope", in.Scope)
	wanted := grant{PrincipalID: in.PrincipalID.String(), PrincipalType: in.PrincipalType, Description: in.Description}
	if in.PrincipalID == uuid.Nil {
		p.fault("/principalId", "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
	}
	if strings.TrimSpace(in.Condition) != "" {
		wanted.Condition, wanted.ConditionVersion = in.Condition, conditionVersion
	}
	if cmp.Or(strings.TrimSpace(in.ConditionVersion), conditionVersion) != conditionVersion {
		p.fault("/conditionVersion", "InvalidConditionVersion", "Azure supports only version %s. Leave the field out.", conditionVersion)
	}
	roleField := "/roleDefinitionId"
	if (in.RoleDefinitionID == "") == (in.RoleName == "") {
		p.fault(roleField, "OneRoleRequired", "Give either roleDefinitionId or roleName.")
	} else if in.RoleName != "" {
		roleField = "/roleName"
	}
	identity := p.delegatedIdentity(in)
	if !p.ok() || !p.atHome("/scope", scope) {
		return
	}
	if !identity.IsZero() && p.atHome(identityField, identity) {
		wanted.Identity = identity.String()
	}
	p.notOurselves("/principalId", in.PrincipalID)

	var role *azure.Role
	if in.RoleName != "" {
		role = p.roleNamed(roleField, scope, in.RoleName)
	} else {
		role = p.roleWithID(roleField, scope, in.RoleDefinitionID)
	}
	if role != nil && p.grantable(roleField, scope, role) {
		p.target(p.add(p.grantStep(scope, role, wanted, fmt.Sprintf("%s %s", principalWords[in.PrincipalType], in.PrincipalID))))
	}
}

var principalWords = map[api.PrincipalType]string{
	api.PrincipalTypeUser: "user", api.PrincipalTypeGroup: "group", api.PrincipalTypeServicePrincipal: "service principal",
	api.PrincipalTypeForeignGroup: "foreign group", api.PrincipalTypeDevice: "device",
}

const identityField = "/delegatedManagedIdentityResourceId"

func (p *planning) delegatedIdentity(in *api.RoleAssignment) (identity armid.Scope) {
	given := in.DelegatedManagedIdentityResourceID != ""
	switch lighthouse := p.Tenant.Lighthouse(); {
	case !lighthouse && given:
		p.fault(identityField, "NotThroughLighthouse", "This tenant is reached directly, and Azure refuses the field there. Leave it out.")
	case !lighthouse:
	case in.PrincipalType != api.PrincipalTypeServicePrincipal:
		p.fault("/principalType", "ManagedIdentityRequired",
			"Through Lighthouse a role can be granted only to a managed identity. Give people of the managing tenant their roles in a delegation.")
	case !given:
		p.fault(identityField, "ManagedIdentityRequired",
			"Through Lighthouse a role can be granted only to a managed identity. Give that identity's id, or the id of the resource that carries it.")
	default:
		if identity = p.scope(identityField, in.DelegatedManagedIdentityResourceID); !identity.IsZero() && identity.Level() != armid.Resource {
			p.fault(identityField, "InvalidId", "This must be the id of a resource in one of the tenant's subscriptions.")
		}
	}
	return identity
}

// notOurselves keeps a caller from widening what Tenantry itself may do.
func (p *planning) notOurselves(field string, principal uuid.UUID) {
	if err := refuseOwnPrincipal(p.ctx, Site{p.Azure, p.Tenant}, principal); governance.AsProblem(err) != nil {
		p.fail(governance.AsProblem(err).Under(p.root + field))
	} else {
		p.answered(field, err)
	}
}

func refuseOwnPrincipal(ctx context.Context, site Site, principal uuid.UUID) error {
	own, err := site.Azure.IsOwnPrincipal(ctx, site.Tenant, principal)
	if own {
		return governance.Refuse(governance.Forbidden, "", "OwnPrincipal", "%s is Tenantry's own principal, which gets roles only by a delegation.", principal)
	}
	return err
}

// grantStep returns the step for one role assignment. If the principal is not
// a GUID it is a late value, and the caller says where it comes from.
func (p *planning) grantStep(scope armid.Scope, role *azure.Role, wanted grant, grantee string) governance.Step {
	wanted.RoleDefinitionID = armid.RoleID(scope, role.ID)
	step := governance.Step{Object: governance.Object{
		Kind: api.KindRoleAssignment, Resource: armid.RoleAssignment, Scope: scope, Body: encode(envelope[grant]{Properties: wanted}),
		Summary: strings.TrimSpace(role.Name) + " for " + grantee, Roles: []uuid.UUID{role.ID}, CrossTenant: wanted.Identity != "",
		MaybeGroup: wanted.PrincipalType != api.PrincipalTypeUser && wanted.PrincipalType != api.PrincipalTypeServicePrincipal,
	}}
	if role.GrantsAccess() {
		step.Privilege = "the role can grant access"
	}
	if principal, err := armid.ParseGUID(wanted.PrincipalID); err == nil {
		p.nameGrant(&step, principal)
	}
	return step
}

// nameGrant derives the name from what makes a grant one thing, so that a repeat
// needs no read first and someone else's grant is never overwritten.
func (p *Planner) nameGrant(step *governance.Step, principal uuid.UUID) {
	step.Principals = []uuid.UUID{principal}
	step.Name = p.derivedName(step.Scope.Key(), principal.String(), step.Roles[0].String())
}

var roleAssignments = &Resource{
	Type: armid.RoleAssignment,
	fields: []field{
		{name: "roleDefinitionId", normal: lastSegment, immutable: true},
		{name: "principalId", normal: caseless, immutable: true},
		// Approvals go by it, and a repeat sends ARM nothing that it could object to.
		{name: "principalType", immutable: true, ifKnown: true},
		{name: "description", cosmetic: true},
		{name: "condition"},
	},
	Strategy: derivedName{
		name:       grantName,
		existsCode: "RoleAssignmentExists",
		find:       findGrant,
		check: func(ctx context.Context, site Site, step *governance.Step) error {
			return refuseOwnPrincipal(ctx, site, step.Principals[0])
		},
	},
	// All else that grants anything cannot change, and one condition cannot be compared with another.
	narrows: func(_, have json.RawMessage) bool { return open[grant](have).Properties.Condition == "" },
	// What Azure cannot change must be sent again as it is.
	merge: func(want, have json.RawMessage) json.RawMessage {
		merged, existing := open[grant](want).Properties, open[grant](have).Properties
		merged.PrincipalType, merged.Identity = cmp.Or(existing.PrincipalType, merged.PrincipalType), cmp.Or(existing.Identity, merged.Identity)
		return encode(envelope[grant]{Properties: merged})
	},
	learn: func(wanted *governance.Object, object json.RawMessage) api.Outputs {
		have := open[grant](object)
		if !strings.EqualFold(have.Name, wanted.Name) {
			wanted.CrossTenant = wanted.CrossTenant && have.Properties.Identity != ""
		}
		return learnUntyped(wanted, object)
	},
	toSpec: func(scope armid.Scope, _ string, object json.RawMessage) json.RawMessage {
		g := open[grant](object).Properties
		principal, _ := armid.ParseGUID(g.PrincipalID) // ARM has accepted it
		return encode(api.RoleAssignment{
			Scope: scope.String(), PrincipalID: principal, PrincipalType: g.PrincipalType, RoleDefinitionID: g.RoleDefinitionID,
			Description: g.Description, Condition: g.Condition, ConditionVersion: g.ConditionVersion, DelegatedManagedIdentityResourceID: g.Identity,
		})
	},
	identify: func(p *Planner, request governance.RequestID, step *governance.Step) error {
		principal, err := armid.ParseGUID(open[grant](step.Body).Properties.PrincipalID)
		if err != nil {
			return fmt.Errorf("the principal %w", err)
		}
		p.nameGrant(step, principal)
		step.Assignment = governance.AssignmentIDFor(request.Tenant, step.ID().Key())
		return nil
	},
}

// findGrant finds the holder of a (scope, principal, role) by listing, since
// ARM's message names it only in some regions.
func findGrant(ctx context.Context, arm *azure.Client, wanted *governance.Object) (json.RawMessage, error) {
	// Through Lighthouse the holder may be an ordinary grant, which ?tenantId= may hide.
	for _, crossTenant := range slices.Compact([]bool{wanted.CrossTenant, false}) {
		query := azure.Query{Type: armid.RoleAssignment, Scope: wanted.Scope, Principal: wanted.Principals[0], CrossTenant: crossTenant}
		for object, err := range arm.List(ctx, query) {
			if err != nil {
				return nil, err
			}
			listed := open[grant](object)
			id, idErr := armid.ParseID(listed.ID, armid.RoleAssignment)
			role, _, roleErr := armid.ParseRole(listed.Properties.RoleDefinitionID)
			if idErr == nil && roleErr == nil && id.Scope.Equal(wanted.Scope) && role == wanted.Roles[0] &&
				strings.EqualFold(listed.Properties.PrincipalID, wanted.Principals[0].String()) {
				return object, nil
			}
		}
	}
	return nil, nil
}
