package azuresim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

const (
	servicePrincipal      = "ServicePrincipal"
	grantsPerManagedGroup = 500
)

var principalTypes = []string{"User", "Group", servicePrincipal, "ForeignGroup", "Device"}

// nullable is a string that ARM writes as null when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

type roleAssignment struct {
	envelope
	Properties roleAssignmentProperties `json:"properties"`
}

type roleAssignmentProperties struct {
	RoleDefinitionID  string   `json:"roleDefinitionId"`
	PrincipalID       string   `json:"principalId"`
	PrincipalType     string   `json:"principalType"`
	Scope             string   `json:"scope"`
	Condition         nullable `json:"condition"`
	ConditionVersion  nullable `json:"conditionVersion"`
	CreatedOn         string   `json:"createdOn"`
	UpdatedOn         string   `json:"updatedOn"`
	CreatedBy         nullable `json:"createdBy"`
	UpdatedBy         nullable `json:"updatedBy"`
	DelegatedIdentity nullable `json:"delegatedManagedIdentityResourceId"`
	Description       nullable `json:"description"`
}

func (a *roleAssignment) principal() string { return strings.ToLower(a.Properties.PrincipalID) }
func (a *roleAssignment) role() string      { return lastSegment(a.Properties.RoleDefinitionID) }
func (a *roleAssignment) crossTenant() bool { return a.Properties.DelegatedIdentity != "" }

func putRoleAssignment(c *call) *reply {
	var sent roleAssignment
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	p := &sent.Properties
	if p.Condition == "" {
		p.ConditionVersion = ""
	} else {
		p.ConditionVersion = cmp.Or(p.ConditionVersion, "2.0")
	}
	for _, check := range []func(*roleAssignment) *reply{
		c.checkGrantShape, c.checkGrantRoute, c.checkGrantPrincipal, c.checkGrantUnique, c.checkGrantQuota,
	} {
		if refusal := check(&sent); refusal != nil {
			return refusal
		}
	}
	w := c.world
	sent.envelope = envelopeOf(c.ownID(typeRoleAssignment), typeRoleAssignment)
	p.RoleDefinitionID, p.Scope = resourceID(c.subscriptionID(), typeRoleDefinition, sent.role()), c.shownScope()
	p.PrincipalID, p.PrincipalType = sent.principal(), cmp.Or(p.PrincipalType, w.principals[sent.principal()].kind, "User")
	p.CreatedOn, p.UpdatedOn = w.timestamp(), w.timestamp()
	p.CreatedBy, p.UpdatedBy = "", nullable(c.caller.principal)
	answered := answer(http.StatusCreated, sent)

	// Only later reads show who made it, and when it was first made.
	p.CreatedBy = p.UpdatedBy
	effective := w.now.Add(w.timing.lag)
	if old := c.stored(); old != nil {
		first := view[roleAssignment](old).Properties
		p.CreatedBy, p.CreatedOn, effective = first.CreatedBy, first.CreatedOn, old.effective
	}
	w.write(c.at, &object{path: parsePath(sent.ID), raw: encode(sent), effective: effective})
	return answered
}

func (c *call) checkGrantShape(sent *roleAssignment) *reply {
	p := sent.Properties
	switch role := c.world.role(c.at, sent.role()); {
	case !isGUID(c.name):
		return invalid("InvalidRoleAssignmentId", "The role assignment ID '%s' is not valid. It must be a GUID.", c.name)
	case !isGUID(p.PrincipalID):
		return invalid("InvalidPrincipalId", "The Principal ID '%s' is not valid. Principal ID must be a GUID.", p.PrincipalID)
	case !parsePath(p.RoleDefinitionID).is(typeRoleDefinition) || !isGUID(sent.role()):
		return invalid("InvalidRoleDefinitionId", "The role definition ID '%s' is not valid.", p.RoleDefinitionID)
	case p.PrincipalType != "" && !containsFold(principalTypes, p.PrincipalType):
		return invalid("InvalidPrincipalType", "The principal type '%s' is not valid.", p.PrincipalType)
	case longerThan(string(p.Description), 2048):
		return invalid("InvalidRoleAssignmentDescription", "A description has at most 2048 characters.")
	case len(p.Condition) > 8<<10 || p.Condition != "" && p.ConditionVersion != "2.0":
		return invalid("InvalidCreateOrUpdateRoleAssignmentRequest", "A condition has at most 8 KB and the version 2.0.")
	case role == nil || !assignableAt(role, c.at, c.scopeKey()):
		return missingRole(http.StatusBadRequest, sent.role())
	}
	return nil
}

// checkGrantRoute holds a managing tenant to the delegated roles and to managed
// identities of the customer, and keeps everyone else from naming an identity.
func (c *call) checkGrantRoute(sent *roleAssignment) *reply {
	misplaced := func(reason string) *reply {
		return invalid("InvalidCreateRoleAssignmentRequest",
			"The delegatedManagedIdentityResourceId in the request is set to '%s', %s.", sent.Properties.DelegatedIdentity, reason)
	}
	if !c.delegated() {
		if sent.crossTenant() {
			return misplaced("but the request is not across tenants")
		}
		return nil
	}
	if refusal := c.checkDelegatedRole(sent); refusal != nil {
		return refusal
	}
	holder := parsePath(string(sent.Properties.DelegatedIdentity))
	var seen *object
	if at, ok := c.world.locate(c.at.tenant, holder); ok && at.tenant == c.at.tenant {
		seen = at.shelf().seen(holder)
	}
	switch {
	case seen == nil:
		return c.linkedFailure(holder.armType+"/write", holder.id)
	case principalOf(seen) == sent.principal():
		return nil
	case seen != c.world.find(c.at.tenant, holder.id):
		return c.linkedFailure(holder.armType+"/write", holder.id)
	default:
		return misplaced("whose identity is not the principal " + sent.principal())
	}
}

func (c *call) checkDelegatedRole(grant *roleAssignment) *reply {
	delegates := func(r right) bool {
		return r.allows(c.action()) && (r.assignable == nil || containsFold(r.assignable, grant.role()))
	}
	if grant.crossTenant() && slices.ContainsFunc(c.world.rightsOver(c.caller, c.at, c.key), delegates) {
		return nil
	}
	return failure(http.StatusForbidden, "AuthorizationFailed",
		"The client '%s' with object id '%s' has an authorization with ABAC condition that is not fulfilled to perform action '%s' over scope '%s'.",
		c.caller.client, c.caller.principal, c.action(), c.id).fromGateway()
}

func (c *call) checkGrantPrincipal(sent *roleAssignment) *reply {
	known, stated := c.world.principals[sent.principal()], sent.Properties.PrincipalType
	switch {
	case stated == "" && c.world.now.Before(known.replicated), c.world.opts.Readings.KnownPrincipalsOnly && known.tenant != c.at.tenant.id:
		return invalid("PrincipalNotFound",
			"Principal %s does not exist in the directory %s. A new one may not have replicated yet: set principalType.",
			strings.ReplaceAll(sent.principal(), "-", ""), c.at.tenant.id)
	case stated != "" && known.tenant == c.at.tenant.id && !strings.EqualFold(stated, known.kind):
		return invalid("UnmatchedPrincipalType", "The principal '%s' has the type '%s', not '%s'.", sent.principal(), known.kind, stated)
	}
	return nil
}

// checkGrantUnique keeps both keys: the name, and the (scope, principal, role).
func (c *call) checkGrantUnique(sent *roleAssignment) *reply {
	exists := func(o *object) *reply {
		return failure(http.StatusConflict, "RoleAssignmentExists",
			"The role assignment already exists. The ID of the existing role assignment is %s.", strings.ReplaceAll(o.name, "-", ""))
	}
	if named := c.at.tenant.grantNames[strings.ToLower(c.name)]; named != nil {
		old := view[roleAssignment](named)
		if named.key != c.key || old.principal() != sent.principal() || old.role() != sent.role() ||
			!strings.EqualFold(string(old.Properties.DelegatedIdentity), string(sent.Properties.DelegatedIdentity)) {
			return invalid("RoleAssignmentUpdateNotPermitted", "The tenant, principal, role and scope of a role assignment cannot be updated.")
		}
		if c.world.opts.Readings.RepeatedGrantConflicts &&
			old.Properties.Description == sent.Properties.Description && old.Properties.Condition == sent.Properties.Condition {
			return exists(named)
		}
		return nil
	}
	for _, o := range c.at.shelf().grants[sent.principal()] {
		if strings.EqualFold(o.scope, c.scope) && view[roleAssignment](o).role() == sent.role() {
			return exists(o)
		}
	}
	return nil
}

func (c *call) checkGrantQuota(*roleAssignment) *reply {
	used, limit := len(c.at.shelf().ofType(typeRoleAssignment)), c.world.opts.RoleAssignmentLimit
	if c.at.sub == nil {
		used, limit = c.at.shelf().countAt(typeRoleAssignment, c.scopeKey()), grantsPerManagedGroup
	}
	if c.stored() == nil && used >= limit {
		return invalid("RoleAssignmentLimitExceeded", "No more role assignments can be created.")
	}
	return nil
}

// checkTenantParameter refuses ?tenantId= unless it names the customer of a
// cross-tenant call, and the grant, if there is one, was made across tenants.
func (c *call) checkTenantParameter(grant *object) *reply {
	if !c.query.Has("tenantId") {
		return nil
	}
	tenantID := c.query.Get("tenantId")
	if c.delegated() && strings.EqualFold(tenantID, c.at.tenant.id) && (grant == nil || view[roleAssignment](grant).crossTenant()) {
		return nil
	}
	return invalid("InvalidTenantIdParameter", "The tenantId '%s' is only for a cross-tenant role assignment, and must be its subscription's tenant.", tenantID)
}

// hidden reports whether a cross-tenant grant needs a ?tenantId= that the call lacks.
func (c *call) hidden(grant *object) bool {
	return c.delegated() && view[roleAssignment](grant).crossTenant() && !c.query.Has("tenantId")
}

func getRoleAssignment(c *call) *reply {
	o := c.at.shelf().seen(c.path)
	if refusal := c.checkTenantParameter(o); refusal != nil {
		return refusal
	}
	if o == nil || c.hidden(o) {
		return notFound("RoleAssignmentNotFound", "The role assignment '%s' is not found.", c.name)
	}
	return o.reply(http.StatusOK)
}

func deleteRoleAssignment(c *call) *reply {
	o := c.stored()
	if refusal := c.checkTenantParameter(o); refusal != nil {
		return refusal
	}
	if o == nil || c.hidden(o) && !c.world.opts.Readings.TenantIDOptional {
		return &reply{status: http.StatusNoContent}
	}
	if c.delegated() {
		if refusal := c.checkDelegatedRole(view[roleAssignment](o)); refusal != nil {
			return refusal
		}
	}
	if c.lastOwner(o) {
		return failure(http.StatusPreconditionFailed, "CannotDeleteLastRbacAdminAssignment", "The last Owner of a subscription cannot be removed.")
	}
	return deleteAndShow(c)
}

func (c *call) lastOwner(grant *object) bool {
	owns := func(o *object) bool {
		return strings.EqualFold(o.scope, c.subscriptionID()) && view[roleAssignment](o).role() == roleOwner
	}
	if c.at.sub == nil || !owns(grant) {
		return false
	}
	for _, other := range c.at.shelf().ofType(typeRoleAssignment) {
		if other != grant && owns(other) {
			return false
		}
	}
	return true
}

func listRoleAssignments(c *call) *reply {
	f, refusal := c.filter("atScope", "principalId", "assignedTo")
	if refusal = cmp.Or(refusal, c.checkTenantParameter(nil)); refusal != nil {
		return refusal
	}
	// A managing tenant sees cross-tenant grants with ?tenantId=, and the others without.
	split, crossTenant := c.delegated() && !c.world.opts.Readings.TenantIDOptional, c.query.Has("tenantId")
	grants := slices.DeleteFunc(c.around(typeRoleAssignment, f), func(o *object) bool {
		grant := view[roleAssignment](o)
		return split && grant.crossTenant() != crossTenant ||
			!f.allows("principalId", grant.Properties.PrincipalID) || !f.allows("assignedTo", grant.Properties.PrincipalID)
	})
	return c.list(grants, largestPage, func(o *object) json.RawMessage {
		if o.subscription != "" || c.subscription == "" {
			return o.raw
		}
		inherited := *view[roleAssignment](o)
		inherited.Properties.RoleDefinitionID = resourceID(c.subscriptionID(), typeRoleDefinition, inherited.role())
		return encode(inherited)
	})
}
