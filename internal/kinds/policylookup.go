package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// pinnedPolicy is a definition or an initiative at the version asked for. If ARM
// does not serve that, it is another version, which says nothing against the caller's values.
type pinnedPolicy struct {
	*azure.Policy
	served bool
}

func isCustom(id armid.ID) bool { return id.Scope.Level() != armid.Root }

// assignedDefinition returns what an assignment at a scope assigns, or nil.
func (p *planning) assignedDefinition(field string, at armid.Scope, in *api.PolicyAssignment) *pinnedPolicy {
	id, ok := p.id(field, in.PolicyDefinitionID, armid.PolicyDefinition, armid.PolicySetDefinition)
	if !ok || !p.usableAt(field, id, at) {
		return nil
	}
	policies, ok := p.policies(field, id)
	if !ok {
		return nil
	}
	if policies[0] == nil {
		p.policyNotFound(field, id)
		return nil
	}
	policy, served := p.atVersion(field, policies[0], in.DefinitionVersion)
	return &pinnedPolicy{policy, served}
}

func (p *planning) policyNotFound(field string, id armid.ID) {
	wayOut := "Check the id."
	if isCustom(id) {
		wayOut = "Create it first, or earlier in the same batch. A built-in's id starts with /providers/Microsoft.Authorization."
	}
	p.fault(field, "PolicyNotFound", "There is no policy definition %s. %s", id, wayOut)
}

// usableAt reports whether a definition is stored at or above a scope, in this tenant.
func (p *planning) usableAt(field string, id armid.ID, at armid.Scope) bool {
	switch level := id.Scope.Level(); {
	case level == armid.Root:
		return true
	case level == armid.ManagementGroup, level == armid.Subscription && id.Scope.Contains(at):
		return p.atHome(field, id.Scope)
	default:
		p.fault(field, "DefinitionOutOfScope", "%s cannot be used at %s. Store the definition in that subscription, or in a management group above it.", id, at)
		return false
	}
}

// policies returns definitions as they will be by this request's turn. One that does not exist is nil.
func (p *planning) policies(field string, ids ...armid.ID) ([]*azure.Policy, bool) {
	found := make([]*azure.Policy, len(ids))
	parsed := map[string]*azure.Policy{}
	parse := func(id armid.ID, object *governance.Object) *azure.Policy {
		if object != nil && parsed[id.Key()] == nil {
			var err error
			if parsed[id.Key()], err = azure.ParsePolicy(id, object.Body); err != nil {
				p.fail(err)
			}
		}
		return parsed[id.Key()]
	}
	var toRead []armid.ID
	var places []int
	for i, id := range ids {
		if p.replacement != nil && p.replacement.ID.Key() == id.Key() {
			found[i] = p.replacement
		} else if isCustom(id) {
			found[i] = parse(id, p.inBatch(id))
		}
		if found[i] == nil {
			toRead, places = append(toRead, id), append(places, i)
		}
	}
	if p.err != nil {
		return nil, false
	}
	read, err := p.arm.Policies(p.ctx, toRead...)
	if !p.answered(field, err) {
		return nil, false
	}
	for i, policy := range read {
		if id := toRead[i]; policy == nil && isCustom(id) {
			policy = parse(id, p.onItsWay(id))
		}
		found[places[i]] = policy
	}
	for _, policy := range found {
		p.relyOn(policy)
	}
	return found, p.err == nil
}

// inBatch returns an object as an earlier request of the batch wants it, or nil. This request then runs after that one.
func (p *planning) inBatch(id armid.ID) *governance.Object {
	plans := p.earlier(id.Key())
	if len(plans) == 0 {
		return nil
	}
	plan := plans[len(plans)-1]
	if !slices.Contains(p.plan.After, plan.Target) {
		p.plan.After = append(p.plan.After, plan.Target)
	}
	return &plan.Steps[slices.IndexFunc(plan.Steps, func(step governance.Step) bool { return step.Assignment == plan.Target })].Object
}

// onItsWay returns an object that ARM does not show because its request has not run, or because ARM's reads lag. It is nil for any other.
func (p *planning) onItsWay(id armid.ID) *governance.Object {
	a := p.tracked(id)
	if a == nil {
		return nil
	}
	queued := a.Status == api.AssignmentStatusPending && len(a.Latest()) > 0
	if unconfirmed := a.Status == api.AssignmentStatusActive && a.ConfirmedAt.IsZero(); !queued && !unconfirmed {
		return nil
	}
	return &a.Object
}

// tracked returns what the ledger has of an object, or nil.
func (p *planning) tracked(id armid.ID) *governance.Assignment {
	a, err := p.Held(p.ctx, p.assignmentID(id))
	if err != nil {
		p.fail(err)
	}
	return a
}

// atVersion returns the version of a policy that is pinned or, with a warning, the one at hand.
func (p *planning) atVersion(field string, current *azure.Policy, version string) (policy *azure.Policy, served bool) {
	if current.Matches(version) {
		return current, true
	}
	pinned, err := p.arm.PolicyAt(p.ctx, current.ID, version)
	if p.answered(field, err) && pinned == nil {
		p.warnOnce("Azure does not serve version %s of %s, so its values were not checked, and its roles are those of version %s.", version, current.ID, current.Version)
	}
	return cmp.Or(pinned, current), pinned != nil
}

func (p *planning) warnOnce(format string, args ...any) {
	if !slices.Contains(p.plan.Warnings, fmt.Sprintf(format, args...)) {
		p.warn(format, args...)
	}
}

// memberNamed reports whether an initiative has a member with this reference id.
func (p *planning) memberNamed(field string, policy *pinnedPolicy, reference string) bool {
	switch {
	case policy.ID.Type == armid.PolicyDefinition:
		p.fault(field, "MemberNotFound", "%s is one definition and not an initiative, so it has no members. Leave the reference id out.", policy.ID)
	case !policy.served || slices.ContainsFunc(policy.Members, func(m azure.Member) bool { return strings.EqualFold(m.ReferenceID, reference) }):
		return true
	default:
		p.fault(field, "MemberNotFound", "%s has no member with the reference id %q. That is a name within an initiative, not a definition's id.", policy.ID, reference)
	}
	return false
}

const assignmentField = "/policyAssignmentId"

// linkedAssignment returns the policy assignment of this tenant that an exemption or a remediation is about.
func (p *planning) linkedAssignment(id armid.ID) (assigned api.PolicyAssignment, ok bool) {
	spec, err := p.assignmentSpec(p.Tenant, id)
	if !p.answered(assignmentField, err) || p.err != nil {
		return assigned, false
	}
	if spec == nil {
		p.fault(assignmentField, "PolicyAssignmentNotFound", "There is no policy assignment %s. Create it first, or earlier in the same batch.", id)
		return assigned, false
	}
	return p.decodeAssignment(assignmentField, spec)
}

// assignmentSpec returns a policy assignment in the shape of a request, as it will be by this request's turn, or nil.
func (p *planning) assignmentSpec(tenant *governance.Tenant, id armid.ID) (json.RawMessage, error) {
	here := tenant.ID == p.Tenant.ID
	if here {
		if planned := p.inBatch(id); planned != nil {
			return planned.Spec, nil
		}
	}
	object, err := p.readAt(tenant, id)
	if object != nil {
		return ResourceOf(id.Type).Spec(id.Scope, open[struct{}](object).Name, object), nil
	}
	if err == nil && here {
		if coming := p.onItsWay(id); coming != nil {
			return coming.Spec, nil
		}
	}
	return nil, err
}

func (p *planning) decodeAssignment(field string, spec json.RawMessage) (assigned api.PolicyAssignment, ok bool) {
	if err := json.Unmarshal(spec, &assigned); err != nil {
		p.fault(field, "SourceUnreadable", "The assignment has a shape that Tenantry cannot read: %v.", err)
		return assigned, false
	}
	if assigned.Identity != nil && assigned.Identity.Type == api.IdentityTypeNone {
		assigned.Identity = nil
	}
	return assigned, true
}

// readAt reads an object that must be at home in a tenant. It is nil if there is none.
func (p *planning) readAt(tenant *governance.Tenant, id armid.ID) (json.RawMessage, error) {
	arm, err := p.Azure.For(tenant)
	if err != nil {
		return nil, err
	}
	if _, err := arm.Home(p.ctx, id.Scope); err != nil {
		return nil, err
	}
	return arm.Get(p.ctx, azure.Ref{Type: id.Type, ID: id.String()})
}
