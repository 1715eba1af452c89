package azuresim

import (
	"cmp"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
)

const accepted = "Accepted"

type registrationAssignment struct {
	envelope
	Properties struct {
		DefinitionID string          `json:"registrationDefinitionId"`
		State        string          `json:"provisioningState"`
		Definition   json.RawMessage `json:"registrationDefinition,omitempty"`
	} `json:"properties"`
}

// delegatedRole is one principal's role at one delegated scope.
type delegatedRole struct{ scope, principal, role string }

func (a authorization) at(assignment *object) delegatedRole {
	return delegatedRole{assignment.scopeKey(), strings.ToLower(a.PrincipalID), lastSegment(a.RoleDefinitionID)}
}

func newRegistrationAssignment(id, definitionID, state string) *object {
	assignment := registrationAssignment{envelope: envelopeOf(id, typeRegistrationAssignment)}
	assignment.Properties.DefinitionID, assignment.Properties.State = definitionID, state
	return newObject(id, assignment)
}

func (sub *subscription) definitionOf(assignment *object) *object {
	return sub.shelf.ofType(typeRegistrationDefinition)[strings.ToLower(view[registrationAssignment](assignment).Properties.DefinitionID)]
}

// delegations pairs each registration assignment with its definition.
func (sub *subscription) delegations() iter.Seq2[*object, *registrationDefinition] {
	return func(yield func(*object, *registrationDefinition) bool) {
		for _, o := range sub.shelf.ofType(typeRegistrationAssignment) {
			if definition := sub.definitionOf(o); definition != nil && !yield(o, view[registrationDefinition](definition)) {
				return
			}
		}
	}
}

// workingDelegations are those that give access now.
func (w *world) workingDelegations(sub *subscription) iter.Seq2[*object, *registrationDefinition] {
	return func(yield func(*object, *registrationDefinition) bool) {
		for o, definition := range sub.delegations() {
			if view[registrationAssignment](o).Properties.State != failed && !w.now.Before(o.effective) && !yield(o, definition) {
				return
			}
		}
	}
}

// managers lists the tenants that a subscription is delegated to.
func (w *world) managers(sub *subscription) []string {
	var ids []string
	for _, definition := range w.workingDelegations(sub) {
		ids = append(ids, definition.manager())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// rolesOf lists what a registration assignment delegates.
func (sub *subscription) rolesOf(assignment *object) []delegatedRole {
	var roles []delegatedRole
	if definition := sub.definitionOf(assignment); definition != nil {
		for _, granted := range view[registrationDefinition](definition).Properties.Authorizations {
			roles = append(roles, granted.at(assignment))
		}
	}
	return roles
}

// cutAccess takes a delegation's roles away even where another delegation gives them too.
func (sub *subscription) cutAccess(assignment *object) {
	if sub.cut == nil {
		sub.cut = map[delegatedRole]bool{}
	}
	for _, survivor := range sub.shelf.ofType(typeRegistrationAssignment) {
		for _, role := range sub.rolesOf(survivor) {
			sub.cut[role] = sub.cut[role] || slices.Contains(sub.rolesOf(assignment), role)
		}
	}
}

// restoreAccess is the cure for cutAccess: onboarding again.
func (sub *subscription) restoreAccess(assignment *object) {
	if len(sub.cut) > 0 {
		for _, role := range sub.rolesOf(assignment) {
			delete(sub.cut, role)
		}
	}
}

func (c *call) registrationOperations() string {
	return c.subscriptionID() + "/providers/" + typeRegistrationOperation
}

func putRegistrationAssignment(c *call) *reply {
	var sent registrationAssignment
	if refusal := cmp.Or(c.requireCustomer(), c.read(&sent)); refusal != nil {
		return refusal
	}
	w, id, definitionID := c.world, c.ownID(typeRegistrationAssignment), sent.Properties.DefinitionID
	old, begun := c.stored(), newRegistrationAssignment(id, definitionID, accepted)
	if fault := c.registrationFault(begun, old); fault != "" {
		return invalid("InvalidRegistrationAssignmentCreateRequest", "The registration assignment is invalid: %s.", fault)
	}
	if begun.effective = w.now.Add(w.timing.operation + w.timing.lag); old != nil {
		begun.effective = old.effective
	}
	w.put(c.at, begun)
	op := c.start(c.registrationOperations(), func(*operation) *reply {
		if c.stored() == begun {
			done := newRegistrationAssignment(id, definitionID, succeeded)
			done.effective = begun.effective
			w.put(c.at, done)
		}
		return answer(http.StatusOK, operationStatus{Status: succeeded})
	})
	op.current = answer(http.StatusOK, operationStatus{Status: accepted})
	return c.announce(begun.reply(createdOrOK(old)), op)
}

func (c *call) registrationFault(sent, old *object) string {
	if scope := parsePath(c.scope); !scope.is(typeSubscription) && !scope.is(typeResourceGroup) || c.at.sub == nil {
		return "its scope must be a subscription or a resource group"
	}
	definition := c.at.sub.definitionOf(sent)
	switch {
	case !isGUID(c.name):
		return "its name must be a GUID"
	case definition == nil:
		return "registrationDefinitionId must be the full id of a definition in this subscription"
	case old != nil && c.at.sub.definitionOf(old) != definition:
		return "registrationDefinitionId cannot be changed"
	}
	name := view[registrationDefinition](definition).Properties.Name
	for other, offered := range c.at.sub.delegations() {
		if other == old || other.scopeKey() != c.scopeKey() {
			continue
		}
		if c.at.sub.definitionOf(other) == definition || name != "" && strings.EqualFold(offered.Properties.Name, name) {
			return "the assignment '" + other.name + "' already has this offer at this scope"
		}
	}
	return ""
}

func deleteRegistrationAssignment(c *call) *reply {
	w, o := c.world, c.stored()
	if o == nil || c.at.sub == nil {
		return &reply{status: http.StatusNoContent}
	}
	if refusal := c.mayEndDelegation(o); refusal != nil {
		return refusal
	}
	going := newRegistrationAssignment(o.id, view[registrationAssignment](o).Properties.DefinitionID, "Deleting")
	going.effective = o.effective
	w.put(c.at, going)
	return c.accepted(c.registrationOperations(), func() *reply {
		if c.stored() == going {
			w.remove(c.at, going)
			if !w.opts.Readings.SharedAccessSurvives {
				c.at.sub.cutAccess(going)
			}
		}
		return answer(http.StatusOK, operationStatus{Status: succeeded})
	})
}

// mayEndDelegation lets a managing tenant end only its own delegations, and only with the role for that.
func (c *call) mayEndDelegation(assignment *object) *reply {
	if !c.delegated() {
		return c.requireCustomer()
	}
	definition := c.at.sub.definitionOf(assignment)
	if definition != nil && view[registrationDefinition](definition).manager() == c.caller.tenant &&
		slices.ContainsFunc(c.world.rightsOver(c.caller, c.at, c.key), func(r right) bool { return r.role == roleRegistrationDelete }) {
		return nil
	}
	return c.forbidden(c.action(), c.id)
}

func (c *call) showRegistration(o *object) json.RawMessage {
	definition := c.at.sub.definitionOf(o)
	if definition == nil || !strings.EqualFold(c.query.Get("$expandregistrationdefinition"), "true") {
		return o.raw
	}
	expanded := *view[registrationAssignment](o)
	expanded.Properties.Definition = definition.raw
	return encode(expanded)
}

func getRegistrationAssignment(c *call) *reply {
	if o := c.stored(); o != nil && c.at.sub != nil {
		return &reply{status: http.StatusOK, body: c.showRegistration(o)}
	}
	return notFound("RegistrationAssignmentNotFound", "The registration assignment '%s' is not found.", c.name)
}

func listRegistrationAssignments(c *call) *reply {
	f, refusal := c.filter("managedByTenantId")
	if refusal != nil {
		return refusal
	}
	var found []*object
	if c.at.sub != nil {
		for o, definition := range c.at.sub.delegations() {
			listed := within(o.scopeKey(), c.scopeKey())
			if c.world.opts.Readings.DelegationListsInherit {
				listed = within(c.scopeKey(), o.scopeKey())
			}
			if listed && f.allows("managedByTenantId", definition.manager()) {
				found = append(found, o)
			}
		}
	}
	return c.list(found, largestPage, c.showRegistration)
}
