package kinds

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

// policy returns a definition or initiative that is to be used at a scope, or nil.
func (p *planning) policy(field string, id armid.ID, version string, at armid.Scope) *azure.Policy {
	if !p.usableAt(field, id, at) {
		return nil
	}
	policies, ok := p.policies(field, id)
	if !ok {
		return nil
	}
	if policies[0] == nil {
		p.fault(field, "PolicyNotFound", "There is no policy definition %s.", id)
		return nil
	}
	return p.atVersion(field, policies[0], version)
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

// policies returns definitions from the batch's earlier requests, or else from ARM. One that does not exist is nil.
func (p *planning) policies(field string, ids ...armid.ID) ([]*azure.Policy, bool) {
	found := make([]*azure.Policy, len(ids))
	var toRead []armid.ID
	var places []int
	for i, id := range ids {
		var plans []*governance.Plan
		if id.Scope.Level() != armid.Root {
			plans = p.earlier(id.Key())
		}
		if len(plans) == 0 {
			toRead, places = append(toRead, id), append(places, i)
			continue
		}
		var err error
		if found[i], err = azure.ParsePolicy(id, plans[len(plans)-1].Steps[0].Body); err != nil {
			p.fail(err)
		}
	}
	if p.err != nil {
		return nil, false
	}
	read, err := p.arm.Policies(p.ctx, toRead...)
	for i, policy := range read {
		found[places[i]] = policy
	}
	return found, p.answered(field, err)
}

// atVersion returns the version of a policy that is pinned or, with a warning, the one at hand.
func (p *planning) atVersion(field string, current *azure.Policy, version string) *azure.Policy {
	if version == "" || current.ID.Scope.Level() != armid.Root {
		return current
	}
	pinned, err := p.arm.PolicyAt(p.ctx, current.ID, version)
	if p.answered(field, err) && pinned == nil {
		p.warn("Azure does not serve version %s of %s, so it was checked against version %s.", version, current.ID, current.Version)
	}
	return cmp.Or(pinned, current)
}

// policyUse is a policy with the caller's values.
type policyUse struct {
	values params.Values
	// members has one entry for a single definition, with no reference id.
	members []memberUse
	// roles is the union of the members', whatever their effects come to.
	roles []uuid.UUID
}

type memberUse struct {
	referenceID string
	policy      *azure.Policy
	values      params.Values
}

// applyPolicy checks the caller's values against a policy and its members.
func (p *planning) applyPolicy(policy *azure.Policy, given api.Parameters) *policyUse {
	values, faults := policy.Parameters.Check(given)
	use := &policyUse{values: values}
	if policy.ID.Type == armid.PolicyDefinition {
		use.members = []memberUse{{policy: policy, values: values}}
	}
	ids := make([]armid.ID, len(policy.Members))
	for i, member := range policy.Members {
		ids[i] = member.Definition
	}
	definitions, _ := p.policies("/policyDefinitionId", ids...)
	for i, definition := range definitions {
		member := &policy.Members[i]
		if definition == nil {
			if p.ok() {
				p.fault("/policyDefinitionId", "PolicyNotFound", "The initiative's member %s does not exist.", member.Definition)
			}
			continue
		}
		definition = p.atVersion("/policyDefinitionId", definition, member.Version)
		received, memberFaults := member.Compiled(definition).Check(policy.Parameters, values)
		for _, fault := range memberFaults {
			if !slices.ContainsFunc(faults, func(other params.Fault) bool { return strings.EqualFold(other.Name, fault.Name) }) {
				faults = append(faults, fault)
			}
		}
		use.members = append(use.members, memberUse{member.ReferenceID, definition, received})
	}
	p.parameterFaults("/parameters", faults)

	for _, member := range use.members {
		for _, role := range member.policy.Roles {
			if !slices.Contains(use.roles, role) {
				use.roles = append(use.roles, role)
			}
		}
	}
	return use
}

func (p *planning) parameterFaults(field string, faults []params.Fault) {
	for _, fault := range faults {
		p.fault(governance.Pointer(field, fault.Name), fault.Code, "%s", fault.Detail)
	}
}

// requested returns the values as a request gives them: bare, unless one would be taken for a wrapper.
func (u *policyUse) requested() api.Parameters {
	given := api.Parameters{}
	for name, value := range u.values {
		if given[name] = value; len(params.Unwrap(value)) != len(value) {
			given[name] = encode(members{"value": value})
		}
	}
	return given
}

// remediates reports whether ARM may demand an identity for the policy.
func (u *policyUse) remediates() bool {
	return len(u.roles) > 0 || slices.ContainsFunc(u.members, func(m memberUse) bool { return remediating(m.policy.Effect) })
}

func remediating(effect string) bool {
	return strings.EqualFold(effect, "deployIfNotExists") || strings.EqualFold(effect, "modify")
}

// furtherScope is a place outside the assignment's scope where its identity needs roles.
type furtherScope struct {
	field string
	scope armid.Scope
	roles []uuid.UUID
}

// furtherScopes returns the scopes that the caller named in parameters marked assignPermissions.
func (p *planning) furtherScopes(assigned armid.Scope, use *policyUse) (found []furtherScope) {
	fields := map[string]string{}
	for name, value := range use.values {
		var text string
		if json.Unmarshal(value, &text) == nil && strings.TrimSpace(text) != "" && (fields[text] == "" || name < fields[text]) {
			fields[text] = name
		}
	}
	warned := map[string]bool{}
	for _, member := range use.members {
		for _, declared := range member.policy.Parameters.All() {
			var text string
			if !declared.AssignPermissions || json.Unmarshal(member.values[declared.Name], &text) != nil || fields[text] == "" {
				continue
			}
			scope, err := armid.ParseScope(text)
			if err != nil || scope.Level() < armid.ManagementGroup {
				if !warned[text] {
					p.warn("The parameter %s is not a resource's id, so the identity gets no role there.", fields[text])
				}
				warned[text] = true
				continue
			}
			at := slices.IndexFunc(found, func(f furtherScope) bool { return f.scope.Equal(scope) })
			if at < 0 {
				at, found = len(found), append(found, furtherScope{field: governance.Pointer("/parameters", fields[text]), scope: scope})
			}
			found[at].roles = append(found[at].roles, member.policy.Roles...)
		}
	}
	return slices.DeleteFunc(found, func(f furtherScope) bool { return !p.atHome(f.field, f.scope) || assigned.Contains(f.scope) })
}
