package azuresim

import (
	"reflect"
	"slices"
	"strings"
)

// appliedPolicy is one policy as an assignment applies it, alone or as a member.
type appliedPolicy struct {
	member
	definition *definition
	// arguments are the member's parameters, worked out.
	arguments arguments
	effect    string
	roles     []string
}

func (d *definition) hasMember(referenceID string) bool {
	return slices.ContainsFunc(d.Properties.Members, func(m member) bool { return strings.EqualFold(m.ReferenceID, referenceID) })
}

// appliedPolicies lists the policies of an assignment that the simulator holds.
func (w *world) appliedPolicies(in *tenant, assignment *policyAssignment) []appliedPolicy {
	p := assignment.Properties
	o := w.definition(in, p.DefinitionID)
	if o == nil {
		return nil
	}
	assigned := view[definition](o)
	if o.is(typePolicyDefinition) {
		return []appliedPolicy{apply(member{DefinitionID: o.id}, assigned, p.Parameters, p.Overrides)}
	}
	var policies []appliedPolicy
	context := assigned.Properties.Parameters.context(p.Parameters)
	for _, m := range assigned.Properties.Members {
		if policy := w.definition(in, m.DefinitionID); policy != nil {
			given := arguments{}
			for name, arg := range m.Parameters {
				given[name] = argument{Value: evaluate(arg.Value, context)}
			}
			policies = append(policies, apply(m, view[definition](policy), given, p.Overrides))
		}
	}
	return policies
}

func apply(m member, policy *definition, given arguments, overrides []override) appliedPolicy {
	then := decodeLeniently[outcome](policy.Properties.Rule).Then
	effect := textOf(evaluate(then.Effect, policy.Properties.Parameters.context(given)))
	for _, o := range overrides {
		if strings.EqualFold(o.Kind, "policyEffect") && o.alwaysHolds(m.ReferenceID) {
			effect = o.Value
		}
	}
	return appliedPolicy{m, policy, given, effect, then.Details.RoleDefinitionIDs}
}

// alwaysHolds reports whether an override reaches a member for every resource.
func (o override) alwaysHolds(referenceID string) bool {
	return !slices.ContainsFunc(o.Selectors, func(s selector) bool {
		selects := containsFold(s.In, referenceID) || s.In == nil && !containsFold(s.NotIn, referenceID)
		return !strings.EqualFold(s.Kind, "policyDefinitionReferenceId") || !selects
	})
}

func (a appliedPolicy) remediates() bool {
	return containsFold([]string{"deployIfNotExists", "modify"}, a.effect)
}

// checkPassedOn holds the caller's values, where an initiative passes them on,
// to the member's allowed values too.
func (a appliedPolicy) checkPassedOn(callers arguments) *reply {
	if !a.definition.serves(a.Version) {
		return nil
	}
	for _, name := range sortedNames(a.Parameters) {
		d, _ := lookupFold(a.definition.Properties.Parameters, name)
		v := a.arguments[name].Value
		if d.permits(v) {
			continue
		}
		for _, match := range parameterUse.FindAllStringSubmatch(textOf(a.Parameters[name].Value), -1) {
			if given, ok := lookupFold(callers, match[1]); ok && reflect.DeepEqual(given.Value, v) {
				return notAllowed(name, v, a.definition.Name)
			}
		}
	}
	return nil
}
