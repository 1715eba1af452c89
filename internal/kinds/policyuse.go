package kinds

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// policyUse is a policy with an assignment's values.
type policyUse struct {
	policy *pinnedPolicy
	values params.Values
	// members has an entry for each version of each member that is in force. A single definition has no reference id.
	members []memberUse
	// roles is the union of the members', whatever their effects come to.
	roles []uuid.UUID
}

type memberUse struct {
	referenceID string
	pinnedPolicy
	values params.Values
	// passed is what its initiative passes to it, as written. It is nil for a single definition.
	passed map[string]json.RawMessage
}

// applyPolicy works out what a policy and its members receive from an assignment, and what is wrong with that.
func (p *planning) applyPolicy(field string, policy *pinnedPolicy, in *api.PolicyAssignment) (*policyUse, []params.Fault) {
	values, faults := policy.check(in.Parameters)
	use := &policyUse{policy: policy, values: values}
	note := func(further []params.Fault) {
		for _, fault := range further {
			if !slices.ContainsFunc(faults, func(other params.Fault) bool { return strings.EqualFold(other.Name, fault.Name) }) {
				faults = append(faults, fault)
			}
		}
	}
	if policy.ID.Type == armid.PolicyDefinition {
		for _, version := range overridden(in.Overrides, api.OverrideKindDefinitionVersion, "", in.DefinitionVersion) {
			member := memberUse{pinnedPolicy: *policy}
			if version != in.DefinitionVersion {
				member.Policy, member.served = p.atVersion(field, policy.Policy, version)
			}
			var further []params.Fault
			member.values, further = member.check(in.Parameters)
			note(further)
			use.add(member)
		}
		return use, faults
	}

	ids := make([]armid.ID, len(policy.Members))
	for i, member := range policy.Members {
		ids[i] = member.Definition
	}
	definitions, _ := p.policies(field, ids...)
	for i, current := range definitions {
		member := &policy.Members[i]
		if current == nil {
			p.fault(field, "PolicyNotFound", "The initiative's member %s does not exist.", member.Definition)
			continue
		}
		passed := member.Parameters
		if passed == nil {
			passed = members{}
		}
		for _, version := range overridden(in.Overrides, api.OverrideKindDefinitionVersion, member.ReferenceID, member.Version) {
			definition, served := p.atVersion(field, current, version)
			received, further := member.Compiled(definition).Check(policy.Parameters, values)
			if served = served && policy.served; served {
				note(further)
			}
			use.add(memberUse{member.ReferenceID, pinnedPolicy{definition, served}, received, passed})
		}
	}
	return use, faults
}

// check judges values against the version asked for. Against any other, they pass as they are.
func (policy *pinnedPolicy) check(given api.Parameters) (params.Values, []params.Fault) {
	values, faults := policy.Parameters.Check(given)
	if policy.served {
		return values, faults
	}
	for _, fault := range faults {
		if value, ok := given[fault.Name]; ok && fault.Code != params.CodeDuplicate {
			values[fault.Name] = params.Unwrap(value)
		}
	}
	return values, slices.DeleteFunc(faults, func(fault params.Fault) bool { return fault.Code != params.CodeDuplicate })
}

func (u *policyUse) add(member memberUse) {
	u.members = append(u.members, member)
	for _, role := range member.Roles {
		if !slices.Contains(u.roles, role) {
			u.roles = append(u.roles, role)
		}
	}
}

func (p *planning) parameterFaults(field string, faults []params.Fault) {
	for _, fault := range faults {
		p.fault(governance.Pointer(field, fault.Name)+fault.Field, fault.Code, "%s", fault.Detail)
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

// needsIdentity reports whether ARM may demand an identity for the policy.
func (u *policyUse) needsIdentity() bool {
	return len(u.roles) > 0 || slices.ContainsFunc(u.members, func(m memberUse) bool { return remediating(m.Effect) })
}

// remediating returns the reference ids of the members whose effect repairs resources, or may.
func (u *policyUse) remediating(overrides []api.Override) (references []string) {
	for _, member := range u.members {
		repairs := slices.ContainsFunc(overridden(overrides, api.OverrideKindPolicyEffect, member.referenceID, member.effect()), func(effect string) bool {
			return remediating(effect) || (effect == "" && len(member.Roles) > 0)
		})
		if repairs {
			references = append(references, member.referenceID)
		}
	}
	return slices.Compact(references)
}

// effect is what the member's effect comes to before overrides, or "" if only ARM can work it out.
func (m *memberUse) effect() string {
	template, err := expr.Compile(encode(m.Effect))
	if err != nil {
		return ""
	}
	evaluator := expr.Evaluator{Funcs: expr.Funcs{"equals": expr.Equals, "parameters": expr.OfText(func(name string) (expr.Value, error) {
		if value, known := m.Parameters.Effective(m.values, name); known {
			return expr.Value{JSON: value}, nil
		}
		return expr.Value{}, expr.ErrLater
	})}}
	value, _ := evaluator.Eval(template) // a failure leaves no text
	effect, _ := rawjson.Text(value.JSON)
	return effect
}

// furtherScope is a place outside the assignment's scope where its identity needs roles.
type furtherScope struct {
	field string
	scope armid.Scope
	roles []uuid.UUID
}

// furtherScopes returns the scopes named by parameters that a member, or the initiative, marks assignPermissions.
func (p *planning) furtherScopes(assigned armid.Scope, use *policyUse) (found []furtherScope) {
	textOf := func(declared *params.Declarations, values params.Values, name string) string {
		value, _ := declared.Effective(values, name)
		text, _ := rawjson.Text(value)
		return strings.TrimSpace(text)
	}
	// given has the caller's parameter for each text, and marked the texts that the initiative marks.
	given, marked := map[string]string{}, map[string]bool{}
	for _, declared := range use.policy.Parameters.All() {
		text := textOf(use.policy.Parameters, use.values, declared.Name)
		marked[text] = marked[text] || declared.AssignPermissions
		if use.values[declared.Name] != nil && (given[text] == "" || declared.AssignPermissions) {
			given[text] = declared.Name
		}
	}
	for _, member := range use.members {
		if len(member.Roles) == 0 {
			continue
		}
		for _, declared := range member.Parameters.All() {
			text := textOf(member.Parameters, member.values, declared.Name)
			if text == "" || (!declared.AssignPermissions && !marked[text]) {
				continue
			}
			scope, err := armid.ParseScope(text)
			if err != nil || scope.Level() < armid.ManagementGroup {
				if given[text] != "" {
					p.warnOnce("The parameter %s is not a resource's id, so the identity gets no role there.", given[text])
				}
				continue
			}
			at := slices.IndexFunc(found, func(f furtherScope) bool { return f.scope.Equal(scope) })
			if at < 0 {
				at, found = len(found), append(found, furtherScope{field: "/policyDefinitionId", scope: scope})
			}
			if found[at].roles = append(found[at].roles, member.Roles...); given[text] != "" {
				found[at].field = governance.Pointer("/parameters", given[text])
			}
		}
	}
	return slices.DeleteFunc(found, func(f furtherScope) bool { return assigned.Contains(f.scope) || !p.furtherAtHome(f) })
}

// furtherAtHome refuses a scope of the caller's that is not the tenant's, and only warns of a definition's own.
// The policy's survey holds that one to the tenant.
func (p *planning) furtherAtHome(further furtherScope) bool {
	_, err := p.arm.Home(p.ctx, further.scope)
	if refusal := azure.AsError(err); further.field == "/policyDefinitionId" && refusal != nil && refusal.Problem().Class == governance.Invalid {
		p.warnOnce("The definition itself names %s, which is not this tenant's, so the identity gets no role there.", further.scope)
		return false
	}
	return p.answered(further.field, err)
}
