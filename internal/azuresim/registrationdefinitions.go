package azuresim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sosodev/duration"
)

type registrationDefinition struct {
	envelope
	Properties offer           `json:"properties"`
	Plan       json.RawMessage `json:"plan,omitempty"`
}

// offer is what a registration definition delegates.
type offer struct {
	Name                string          `json:"registrationDefinitionName,omitempty"`
	Description         string          `json:"description,omitempty"`
	ManagedByTenantID   string          `json:"managedByTenantId"`
	Authorizations      []authorization `json:"authorizations"`
	Eligible            []authorization `json:"eligibleAuthorizations,omitzero"`
	State               string          `json:"provisioningState"`
	ManagedByTenantName string          `json:"managedByTenantName,omitempty"`
	ManageeTenantID     string          `json:"manageeTenantId,omitempty"`
	ManageeTenantName   string          `json:"manageeTenantName,omitempty"`
}

type authorization struct {
	PrincipalID      string            `json:"principalId"`
	DisplayName      string            `json:"principalIdDisplayName,omitempty"`
	RoleDefinitionID string            `json:"roleDefinitionId"`
	DelegatedRoles   []string          `json:"delegatedRoleDefinitionIds,omitzero"`
	JustInTime       *justInTimePolicy `json:"justInTimeAccessPolicy,omitempty"`
}

type justInTimePolicy struct {
	MultiFactor string `json:"multiFactorAuthProvider"`
	Duration    string `json:"maximumActivationDuration,omitempty"`
	Approvers   []struct {
		PrincipalID string `json:"principalId"`
		DisplayName string `json:"principalIdDisplayName,omitempty"`
	} `json:"managedByTenantApprovers,omitzero"`
}

func (d *registrationDefinition) manager() string {
	return strings.ToLower(d.Properties.ManagedByTenantID)
}

// restrictedActions may not appear, as written, in a delegated role.
var restrictedActions = func() []string {
	actions := []string{"Microsoft.Authorization/*"}
	for _, kind := range []string{"*", "roleAssignments", "roleDefinitions", "classicAdministrators", "locks", "denyAssignments"} {
		actions = append(actions, "Microsoft.Authorization/"+kind+"/write", "Microsoft.Authorization/"+kind+"/delete")
	}
	return actions
}()

func (w *world) completeOffer(customer *tenant, o offer) offer {
	o.State, o.ManageeTenantID, o.ManageeTenantName, o.ManagedByTenantName = succeeded, customer.id, customer.name, ""
	if manager := w.tenants[strings.ToLower(o.ManagedByTenantID)]; manager != nil {
		o.ManagedByTenantName = manager.name
	}
	return o
}

// requireCustomer lets only someone in the customer's tenant who can assign roles change a delegation.
func (c *call) requireCustomer() *reply {
	if c.delegated() {
		return c.forbidden(typeRoleAssignment+"/write", c.id)
	}
	return c.require(typeRoleAssignment+"/write", c.path)
}

func putRegistrationDefinition(c *call) *reply {
	var sent registrationDefinition
	if refusal := c.requireCustomer(); refusal != nil {
		return refusal
	}
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	if fault := c.offerFault(&sent); fault != "" {
		return invalid("InvalidRegistrationDefinitionCreateRequest", "The registration definition is invalid: %s.", fault)
	}
	sent.envelope = envelopeOf(c.ownID(typeRegistrationDefinition), typeRegistrationDefinition)
	sent.Properties = c.world.completeOffer(c.at.tenant, sent.Properties)
	old, o := c.stored(), newObject(sent.ID, sent)
	c.world.put(c.at, o)
	return o.reply(createdOrOK(old))
}

// offerFault says which of Lighthouse's rules a definition breaks, if any.
func (c *call) offerFault(sent *registrationDefinition) string {
	p, old := sent.Properties, c.stored()
	switch {
	case !parsePath(c.scope).is(typeSubscription):
		return "its scope must be a subscription"
	case !isGUID(c.name) || !isGUID(p.ManagedByTenantID):
		return "its name and managedByTenantId must be GUIDs"
	case sent.manager() == c.at.tenant.id:
		return "managedByTenantId may not be the subscription's own tenant"
	case old != nil && view[registrationDefinition](old).manager() != sent.manager():
		return "managedByTenantId cannot be changed"
	case len(p.Authorizations) == 0:
		return "it needs at least one authorization"
	}
	for _, granted := range p.Authorizations {
		if fault := c.world.authorizationFault(granted); fault != "" {
			return fault
		}
	}
	for _, granted := range p.Eligible {
		if fault := c.world.eligibilityFault(granted, p.Eligible); fault != "" {
			return fault
		}
	}
	return ""
}

func (w *world) authorizationFault(granted authorization) string {
	roles := []string{granted.RoleDefinitionID}
	switch administrator := strings.EqualFold(granted.RoleDefinitionID, roleAccessAdministrator); {
	case !isGUID(granted.PrincipalID):
		return fmt.Sprintf("the principal id '%s' is not a GUID", granted.PrincipalID)
	case administrator != (len(granted.DelegatedRoles) > 0):
		return "User Access Administrator, and no other role, takes delegatedRoleDefinitionIds"
	case administrator:
		roles = granted.DelegatedRoles
	}
	for _, guid := range roles {
		if fault := w.delegatedRoleFault(guid); fault != "" {
			return fmt.Sprintf("the role '%s' %s", guid, fault)
		}
	}
	return ""
}

func (w *world) delegatedRoleFault(guid string) string {
	role := w.catalog.role(guid)
	if role == nil {
		return "is not the GUID of a built-in role"
	}
	if strings.EqualFold(guid, roleOwner) {
		return "is Owner"
	}
	for _, block := range view[roleDefinition](role).Properties.Permissions {
		if len(block.DataActions)+len(block.NotDataActions) > 0 {
			return "has data actions"
		}
		if slices.ContainsFunc(block.Actions, func(action string) bool { return containsFold(restrictedActions, action) }) {
			return "has restricted actions"
		}
	}
	return ""
}

func (w *world) eligibilityFault(granted authorization, all []authorization) string {
	policy := granted.JustInTime
	differs := func(other authorization) bool {
		return strings.EqualFold(other.RoleDefinitionID, granted.RoleDefinitionID) && !reflect.DeepEqual(other.JustInTime, policy)
	}
	switch {
	case strings.EqualFold(granted.RoleDefinitionID, roleAccessAdministrator):
		return "User Access Administrator cannot be eligible"
	case w.principals[strings.ToLower(granted.PrincipalID)].kind == servicePrincipal:
		return "a service principal cannot be eligible"
	case slices.ContainsFunc(all, differs):
		return "eligible authorizations of one role need the same access policy"
	case policy == nil:
	case !containsFold([]string{"Azure", "None"}, policy.MultiFactor):
		return "multiFactorAuthProvider must be Azure or None"
	case len(policy.Approvers) > 10:
		return "there may be at most 10 approvers"
	case policy.Duration != "":
		if d, err := duration.Parse(policy.Duration); err != nil || d.ToTimeDuration() < 30*time.Minute || d.ToTimeDuration() > 8*time.Hour {
			return "maximumActivationDuration must be from PT30M to PT8H"
		}
	}
	return w.authorizationFault(granted)
}

func deleteRegistrationDefinition(c *call) *reply {
	if refusal := c.requireCustomer(); refusal != nil {
		return refusal
	}
	o := c.stored()
	if o == nil {
		return &reply{status: http.StatusNoContent}
	}
	for _, assignment := range c.at.shelf().ofType(typeRegistrationAssignment) {
		if keyOf(view[registrationAssignment](assignment).Properties.DefinitionID) == o.key {
			return invalid("InvalidRegistrationDefinitionDeleteRequest", "The registration assignment '%s' still uses the definition.", assignment.id)
		}
	}
	c.world.remove(c.at, o)
	return &reply{status: http.StatusOK}
}

func listRegistrationDefinitions(c *call) *reply {
	f, refusal := c.filter("managedByTenantId")
	if refusal != nil {
		return refusal
	}
	return c.list(slices.DeleteFunc(c.atScope(typeRegistrationDefinition), func(o *object) bool {
		return !f.allows("managedByTenantId", view[registrationDefinition](o).manager())
	}), largestPage, asStored)
}
