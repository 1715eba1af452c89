package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
)

// The ARM types that requests write.
const (
	RoleType        = "Microsoft.Authorization/roleAssignments"
	PolicyType      = "Microsoft.Authorization/policyAssignments"
	DefinitionType  = "Microsoft.Authorization/policyDefinitions"
	InitiativeType  = "Microsoft.Authorization/policySetDefinitions"
	ExemptionType   = "Microsoft.Authorization/policyExemptions"
	RemediationType = "Microsoft.PolicyInsights/remediations"
	OfferType       = "Microsoft.ManagedServices/registrationDefinitions"
	DelegationType  = "Microsoft.ManagedServices/registrationAssignments"
	StackType       = "Microsoft.Resources/deploymentStacks"
	GroupType       = "Microsoft.Resources/resourceGroups"
)

// Types are those whose objects the oracle must see.
var Types = []string{
	RoleType, PolicyType, DefinitionType, InitiativeType, ExemptionType, RemediationType, OfferType, DelegationType, StackType, GroupType,
}

// object is an ARM object, or the body of a PUT.
type object struct {
	// id and scope are in lower case.
	id, scope, armType string
	content            content

	Identity   struct{ PrincipalID string }
	Properties struct {
		PrincipalID, PrincipalType, RoleDefinitionID         string
		DisplayName, PolicyDefinitionID, PolicyAssignmentID  string
		RegistrationDefinitionName, RegistrationDefinitionID string
		Authorizations                                       []Authorization
		Parameters                                           struct{ Label struct{ Value string } }
	}
}

func newObject(id string, body json.RawMessage) *object {
	o := &object{id: strings.ToLower(id)}
	o.scope, o.armType = placeOf(o.id)
	o.content = contentOf(o.armType, body)
	_ = json.Unmarshal(body, o) // a field that has another shape is one that this type does not use
	return o
}

// placeOf splits an id in lower case. The type is empty if it is none of Types.
func placeOf(id string) (scope, armType string) {
	collection := path.Dir(id)
	if scope, ok := strings.CutSuffix(collection, "/resourcegroups"); ok {
		return scope, GroupType
	}
	for _, armType := range Types {
		if scope, ok := strings.CutSuffix(collection, "/providers/"+strings.ToLower(armType)); ok {
			return scope, armType
		}
	}
	return collection, ""
}

// azure is what the simulator holds.
type azure struct {
	objects map[string]*object
	// seen also has what is gone, since other objects may still name it.
	seen map[string]*object
	// identities has each policy identity that there has been, with its policy's display name.
	identities map[string]string
}

func newAzure() azure { return azure{seen: map[string]*object{}, identities: map[string]string{}} }

func (a *azure) get(id string) *object { return a.objects[strings.ToLower(id)] }

func (a *azure) replace(all []json.RawMessage) {
	a.objects = map[string]*object{}
	for _, raw := range all {
		var head struct{ ID string }
		_ = json.Unmarshal(raw, &head) // the simulator encoded it
		a.put(newObject(head.ID, raw))
	}
}

func (a *azure) put(o *object) {
	a.objects[o.id], a.seen[o.id] = o, o
	if principal := o.Identity.PrincipalID; principal != "" {
		a.identities[principal] = o.Properties.DisplayName
	}
}

// isIdentity reports whether a policy has this identity now.
func (a *azure) isIdentity(principal string) bool {
	for _, o := range a.objects {
		if o.Identity.PrincipalID == principal {
			return true
		}
	}
	return false
}

// find returns the objects that are this thing.
func (a *azure) find(thing Thing) (found []*object) {
	for _, o := range a.objects {
		if strings.EqualFold(o.scope, thing.Scope) && a.thingOf(o).key() == thing.key() {
			found = append(found, o)
		}
	}
	return found
}

func (a *azure) has(thing Thing) bool { return len(a.find(thing)) > 0 }

// unknownPolicy names the policy of an identity that came and went within one turn.
const unknownPolicy = "a policy that is gone"

func (a *azure) thingOf(o *object) Thing {
	p, name := &o.Properties, path.Base(o.id)
	// linked returns an empty object for one that was never there.
	linked := func(id string) *object { return cmp.Or(a.seen[strings.ToLower(id)], &object{}) }
	switch o.armType {
	case RoleType:
		if p.PrincipalType == "ServicePrincipal" {
			return IdentityRole(o.scope, cmp.Or(a.identities[p.PrincipalID], unknownPolicy), path.Base(p.RoleDefinitionID))
		}
		return Role(o.scope, p.PrincipalID, path.Base(p.RoleDefinitionID))
	case PolicyType:
		return Policy(o.scope, p.DisplayName, p.PolicyDefinitionID)
	case DefinitionType:
		return Definition(o.scope, name)
	case InitiativeType:
		return Initiative(o.scope, name)
	case ExemptionType:
		return Exemption(o.scope, name, linked(p.PolicyAssignmentID).Properties.PolicyDefinitionID)
	case RemediationType:
		return Task(o.scope, linked(p.PolicyAssignmentID).Properties.PolicyDefinitionID)
	case OfferType:
		return Offer(o.scope, p.RegistrationDefinitionName, p.Authorizations)
	case DelegationType:
		offer := linked(p.RegistrationDefinitionID).Properties
		return Delegated(o.scope, offer.RegistrationDefinitionName, offer.Authorizations)
	case StackType:
		return Stack(o.scope, p.Parameters.Label.Value)
	case GroupType:
		return Group(o.scope, name)
	default:
		return Thing{Scope: o.scope, Name: name, Privileged: true}
	}
}

// write is a call, with the object before and after it. Either may be nil.
type write struct {
	Call
	scope, armType string
	before, after  *object
	run            *Run
}

// replay returns the calls as writes, each applied to what those before it left.
func (a *azure) replay(calls []Call) (writes []*write) {
	for _, call := range calls {
		w := &write{Call: call, before: a.get(call.Path)}
		w.scope, w.armType = placeOf(strings.ToLower(call.Path))
		switch {
		case !w.accepted():
			w.after = w.before
		case call.Method == http.MethodDelete:
			delete(a.objects, strings.ToLower(call.Path))
		default:
			w.after = newObject(call.Path, call.Body)
			a.put(w.after)
		}
		writes = append(writes, w)
	}
	return writes
}

func (w *write) accepted() bool {
	return w.Status >= http.StatusOK && w.Status < http.StatusMultipleChoices
}

// The effects of a write, in the words of a step's action.
const (
	create = "create"
	update = "update"
	remove = "delete"
	none   = "none"
)

func (w *write) effect() string {
	switch {
	case w.before == nil && w.after != nil:
		return create
	case w.before != nil && w.after == nil:
		return remove
	case w.before != nil && !w.before.content.equal(w.after.content):
		return update
	default:
		return none
	}
}

func (w *write) String() string {
	text := fmt.Sprintf("%s %s (%s)", w.Method, w.Path, w.effect())
	if w.effect() == update {
		text += fmt.Sprintf(" from %s to %s", w.before.content.without(w.after.content), w.after.content.without(w.before.content))
	}
	return text
}
