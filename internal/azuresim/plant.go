package azuresim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// Resources returns every stored object of an ARM type, in all tenants, by id.
// The built-ins are not among them.
func (s *Simulator) Resources(armType string) []json.RawMessage {
	w := s.world
	defer w.enter()()
	var objects []*object
	for _, t := range w.tenants {
		objects = slices.AppendSeq(objects, maps.Values(t.shelf.ofType(armType)))
	}
	for _, sub := range w.subscriptions {
		objects = slices.AppendSeq(objects, maps.Values(sub.shelf.ofType(armType)))
		if strings.EqualFold(armType, typeSubscription) {
			objects = append(objects, newObject("/subscriptions/"+sub.id, w.describe(sub)))
		}
	}
	sortByKey(objects)
	found := make([]json.RawMessage, len(objects))
	for i, o := range objects {
		found[i] = o.raw
	}
	return found
}

// planted is what decides where a planted object goes.
type planted struct {
	ID, TenantID, DisplayName, State string
	Properties                       struct{ TenantID string }
}

// Plant stores an ARM object under its id, past every check, and fills in the
// fields that follow from the id. Outside subscriptions and management groups
// it goes to the tenant in its tenantId, by default home.
func (s *Simulator) Plant(resource json.RawMessage) error {
	var head planted
	var fields map[string]any
	if err := errors.Join(decode(resource, &fields), decode(resource, &head)); err != nil {
		return fmt.Errorf("expected an ARM object: %w", err)
	}
	p := parsePath(head.ID)
	if p.name == "" {
		return fmt.Errorf("id %q does not name a resource", head.ID)
	}
	w := s.world
	defer w.enter()()
	if p.is(typeSubscription) {
		return w.plantSubscription(p.subscription, head)
	}
	in := w.tenants[homeTenant]
	if p.subscription == "" {
		tenantID := cmp.Or(head.TenantID, head.Properties.TenantID, w.tenantOfGroup(p.key), homeTenant)
		if in = w.tenants[strings.ToLower(tenantID)]; in == nil {
			return fmt.Errorf("there is no tenant %s", tenantID)
		}
	}
	at, ok := w.locate(in, p)
	if !ok {
		return fmt.Errorf("there is no subscription %s: plant it first, with its tenantId", p.subscription)
	}
	completePlanted(at, p, fields)
	o := newObject(p.id, fields)
	w.put(at, o)
	if id := principalOf(o); id != "" {
		w.principals[id] = principal{tenant: at.tenant.id, kind: servicePrincipal}
	}
	return nil
}

func completePlanted(at site, p path, fields map[string]any) {
	defaults := map[string]any{}
	switch {
	case p.is(typeProvider):
		fields["namespace"] = p.name
		return
	case p.is(typeRoleAssignment), p.is(typePolicyAssignment):
		defaults["scope"] = p.shownScope()
	case p.is(typeRegistrationDefinition), p.is(typeRegistrationAssignment), p.is(typeResourceGroup):
		defaults["provisioningState"] = succeeded
	case p.is(typeUserIdentity):
		defaults["tenantId"], defaults["principalId"], defaults["clientId"] = at.tenant.id, uuid.NewString(), uuid.NewString()
	case p.is(typeManagementGroup):
		defaults["tenantId"] = at.tenant.id
	}
	if given, ok := fields["properties"].(map[string]any); ok {
		maps.Copy(defaults, given)
	}
	fields["properties"], fields["name"], fields["type"] = defaults, p.name, p.armType
}

func (w *world) plantSubscription(id string, head planted) error {
	sub, t := w.subscriptions[id], w.tenants[strings.ToLower(head.TenantID)]
	switch {
	case t == nil && (sub == nil || head.TenantID != ""):
		return fmt.Errorf("tenantId %q is none of the sandbox's tenants", head.TenantID)
	case sub == nil:
		sub = w.addSubscription(t, id)
	case t != nil && t != sub.tenant:
		w.move(sub, t)
	}
	sub.name, sub.state = cmp.Or(head.DisplayName, sub.name), cmp.Or(head.State, sub.state)
	return nil
}

// Remove deletes an object and everything under it, past every check.
func (s *Simulator) Remove(id string) {
	w, p := s.world, parsePath(id)
	defer w.enter()()
	sub := w.subscriptions[p.subscription]
	switch {
	case p.name == "":
	case p.subscription == "":
		for _, t := range w.tenants {
			w.removeTree(site{tenant: t}, p.key)
		}
	case sub == nil:
	case p.is(typeProvider):
		if o := sub.shelf.get(p); o != nil {
			w.remove(w.siteOf(sub), o)
		}
	default:
		w.removeTree(w.siteOf(sub), p.key)
		if p.is(typeSubscription) {
			delete(w.subscriptions, sub.id)
		}
	}
}

// MoveSubscription transfers a subscription to the tenant with that id. As in
// Azure, its role assignments and custom roles are lost, and its delegations survive unless the
// new tenant was their manager.
func (s *Simulator) MoveSubscription(subscriptionID, tenantID string) error {
	return s.Plant(encode(planted{ID: "/subscriptions/" + lastSegment(subscriptionID), TenantID: tenantID}))
}

func (w *world) move(sub *subscription, to *tenant) {
	at := w.siteOf(sub)
	for _, armType := range []string{typeRoleAssignment, typeRoleDefinition} {
		for _, o := range sub.shelf.ofType(armType) {
			w.remove(at, o)
		}
	}
	for assignment, definition := range sub.delegations() {
		if definition.manager() == to.id {
			w.remove(at, assignment)
		}
	}
	sub.tenant, sub.managementGroup = to, to.rootGroup()
	to.extendReach(sub)
}
