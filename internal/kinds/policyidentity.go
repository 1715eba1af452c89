package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

const principalOutput = "principalId"

// policyIdentity is the identity with which a policy remediates, and the roles that it gets.
type policyIdentity struct {
	api.Identity
	// existing and principal are those of a user-assigned identity.
	existing  armid.ID
	principal uuid.UUID
	grants    []scopedRole
}

type scopedRole struct {
	scope armid.Scope
	role  *azure.Role
}

// policyIdentity checks the identity and works out its grants. It sets the assignment's location.
func (p *planning) policyIdentity(in *api.PolicyAssignment, scope armid.Scope, use *policyUse) policyIdentity {
	identity := policyIdentity{Identity: api.Identity{Type: api.IdentityTypeNone}}
	if in.Identity != nil {
		identity.Identity = *in.Identity
	}
	in.Location = strings.ToLower(strings.ReplaceAll(in.Location, " ", ""))
	if userAssigned := identity.Type == api.IdentityTypeUserAssigned; userAssigned != (len(identity.UserAssignedIdentities) == 1) {
		p.fault("/identity", "InvalidIdentity", "Give userAssignedIdentities, with one identity's id as its key, when and only when the type is UserAssigned.")
		return identity
	} else if userAssigned {
		p.existingIdentity(&identity)
	}

	roles := p.identityRoles(in, scope, use)
	if identity.Type == api.IdentityTypeNone {
		if use.needsIdentity() || len(in.IdentityRoles) > 0 {
			p.fault("/identity", "IdentityRequired",
				`This policy changes resources, so it needs "identity": {"type": "SystemAssigned"} written out. That identity will get %s.`, roleNames(roles))
		}
		return identity
	}
	if in.Location = cmp.Or(in.Location, p.Tenant.Location); in.Location == "" {
		p.fault("/location", "LocationRequired", "An identity needs a location, and the tenant has none. Give one here, or set the tenant's.")
	}

	field := "/policyDefinitionId"
	if in.IdentityRoles != nil {
		field = "/identityRoles"
	}
	for _, role := range roles {
		if p.grantable(field, scope, role) {
			identity.grants = append(identity.grants, scopedRole{scope, role})
		}
	}
	granted := slices.Clone(identity.grants)
	for _, further := range p.furtherScopes(scope, use) {
		for _, g := range granted {
			needed := in.IdentityRoles != nil || slices.Contains(further.roles, g.role.ID)
			if needed && p.grantable(further.field, further.scope, g.role) {
				identity.grants = append(identity.grants, scopedRole{further.scope, g.role})
			}
		}
	}
	return identity
}

// identityRoles returns the caller's roles if there are any, else the policy's.
func (p *planning) identityRoles(in *api.PolicyAssignment, scope armid.Scope, use *policyUse) (roles []*azure.Role) {
	add := func(role *azure.Role) {
		if role != nil && !slices.ContainsFunc(roles, func(other *azure.Role) bool { return other.ID == role.ID }) {
			roles = append(roles, role)
		}
	}
	for i, text := range in.IdentityRoles {
		add(p.roleWithID(governance.Pointer("/identityRoles", i), scope, text))
	}
	if in.IdentityRoles != nil {
		return roles
	}
	for _, id := range use.roles {
		role, err := p.arm.Role(p.ctx, scope, id)
		if p.answered("/policyDefinitionId", err) && role == nil {
			p.fault("/policyDefinitionId", "RoleNotFound", "The policy needs the role %s, which does not exist. Name roles that do in identityRoles.", id)
		}
		add(role)
	}
	return roles
}

func roleNames(roles []*azure.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = fmt.Sprintf("%s (%s)", strings.TrimSpace(role.Name), role.ID)
	}
	return cmp.Or(strings.Join(names, ", "), "no role")
}

func (p *planning) existingIdentity(identity *policyIdentity) {
	text := slices.Collect(maps.Keys(identity.UserAssignedIdentities))[0]
	field := governance.Pointer("/identity/userAssignedIdentities", text)
	id, ok := p.id(field, text, armid.UserAssignedIdentity)
	if !ok {
		return
	}
	object, err := p.readAt(p.Tenant, id)
	if !p.answered(field, err) {
		return
	}
	identity.existing, identity.UserAssignedIdentities = id, map[string]json.RawMessage{id.String(): json.RawMessage("{}")}
	if identity.principal = open[struct{ PrincipalID uuid.UUID }](object).Properties.PrincipalID; identity.principal == uuid.Nil {
		p.fault(field, "IdentityNotFound", "There is no such managed identity. Create it first, or use a SystemAssigned one.")
		return
	}
	p.notOurselves(field, identity.principal)
}

// grantIdentity adds a step for each of the identity's grants, and returns their positions.
// ARM makes the identity and grants it nothing.
func (p *planning) grantIdentity(policy int, identity policyIdentity) (positions []int) {
	holder := p.plan.Steps[policy]
	wanted := grant{PrincipalID: identity.principal.String(), PrincipalType: api.PrincipalTypeServicePrincipal}
	carrier, grantee := identity.existing, "the identity "+identity.existing.Name
	var late []governance.LateValue
	if identity.Type == api.IdentityTypeSystemAssigned {
		carrier, grantee = holder.ID(), "the identity of "+holder.Name
		wanted.PrincipalID = fmt.Sprintf("(the %s from step %d)", principalOutput, policy)
		late = []governance.LateValue{{Pointer: "/properties/principalId", Step: policy, Output: principalOutput}}
	}
	if p.Tenant.Lighthouse() {
		wanted.Identity = carrier.String()
	}
	for _, g := range identity.grants {
		step := p.grantStep(g.scope, g.role, wanted, grantee)
		step.Needs, step.Late, step.Holder, step.NewIdentity = []int{policy}, late, holder.Assignment, late != nil
		positions = append(positions, p.add(step))
	}
	return positions
}

// armIdentity is an identity as ARM returns it.
type armIdentity struct {
	Type                   api.IdentityType
	PrincipalID            string
	UserAssignedIdentities map[string]struct{ PrincipalID string }
}

func identityOf(object json.RawMessage) armIdentity {
	var parts struct{ Identity armIdentity }
	_ = json.Unmarshal(object, &parts) // what does not fit is no identity
	return parts.Identity
}

func (i armIdentity) principal() string {
	for _, identity := range i.UserAssignedIdentities {
		return identity.PrincipalID
	}
	return i.PrincipalID
}

func (i armIdentity) asRequested() api.Identity {
	identity := api.Identity{Type: i.Type}
	for id := range i.UserAssignedIdentities {
		identity.UserAssignedIdentities = map[string]json.RawMessage{id: json.RawMessage("{}")}
	}
	return identity
}

func normalIdentity(value json.RawMessage) json.RawMessage {
	var identity armIdentity
	if json.Unmarshal(value, &identity) != nil || identity.Type == "" || strings.EqualFold(string(identity.Type), string(api.IdentityTypeNone)) {
		return nil
	}
	return caseless(encode(identity.asRequested()))
}
