package kinds

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// policyScope reads the scope of a policy assignment, an exemption or a remediation.
func (p *planning) policyScope(text string) armid.Scope {
	scope := p.scope("/scope", text)
	p.checkPolicyScope(scope)
	return scope
}

func (p *planning) checkPolicyScope(scope armid.Scope) {
	if level := scope.Level(); level == armid.Root || level == armid.TenantResource {
		p.fault("/scope", "InvalidScope", "Policy applies at a management group, a subscription, a resource group or a resource.")
	}
}

// mayContain leaves to ARM what a management group holds, which is not written in ids.
func mayContain(outer, inner armid.Scope) bool {
	return outer.Contains(inner) || (outer.Level() == armid.ManagementGroup && inner.Level() >= armid.ManagementGroup)
}

// underAssignment checks that a scope lies at or under a policy assignment's. Either may be zero, after a fault.
func (p *planning) underAssignment(scope armid.Scope, assignment armid.ID) {
	if !scope.IsZero() && !assignment.Scope.IsZero() && !mayContain(assignment.Scope, scope) {
		p.fault("/scope", "ScopeOutside", "The scope must lie at or under the policy assignment's, %s.", assignment.Scope)
	}
}

// scopeUnder reads a scope that must lie at or under another.
func (p *planning) scopeUnder(field, text string, outer armid.Scope) armid.Scope {
	inner := p.scope(field, text)
	switch {
	case inner.IsZero() || outer.IsZero():
	case !mayContain(outer, inner):
		p.fault(field, "ScopeOutside", "%s must lie under the scope %s.", inner, outer)
	case outer.Level() == armid.ManagementGroup:
		p.atHome(field, inner)
	}
	return inner
}

func (p *planning) notScopes(scope armid.Scope, given []string) []string {
	excluded := slices.Clone(given)
	for i, text := range given {
		field := governance.Pointer("/notScopes", i)
		notScope := p.scopeUnder(field, text, scope)
		if excluded[i] = notScope.String(); notScope.Equal(scope) {
			p.fault(field, "ScopeOutside", "This is the assignment's whole scope. Name one under it.")
		}
	}
	return excluded
}

var versionPin = regexp.MustCompile(`^\d+\.(\*\.\*|\d+\.(\*|\d+))(-\w+)?$`)

func (p *planning) checkPin(field, version string) {
	if version != "" && !versionPin.MatchString(version) {
		p.fault(field, "InvalidVersion", "Write the version like 1.*.* or 1.2.*, not %q.", version)
	}
}

// checkTargeting checks the form of the parts of an assignment that pick versions, members or resources.
func (p *planning) checkTargeting(in *api.PolicyAssignment) {
	p.checkPin("/definitionVersion", in.DefinitionVersion)
	p.checkResourceSelectors(in.ResourceSelectors)
	for i, override := range in.Overrides {
		field := governance.Pointer("/overrides", i)
		p.checkSelectors(field, override.Selectors)
		if override.Kind == api.OverrideKindDefinitionVersion {
			p.checkPin(field+"/value", override.Value)
		}
	}
}

func (p *planning) checkResourceSelectors(all []api.ResourceSelector) {
	for i, one := range all {
		field := governance.Pointer("/resourceSelectors", i)
		p.checkSelectors(field, one.Selectors)
		if slices.ContainsFunc(all[:i], func(other api.ResourceSelector) bool { return strings.EqualFold(other.Name, one.Name) }) {
			p.fault(field+"/name", "InvalidSelector", "Another resource selector is named %q. Give each its own name.", one.Name)
		}
		if at := slices.IndexFunc(one.Selectors, picksMembers); at >= 0 {
			p.fault(governance.Pointer(field+"/selectors", at)+"/kind", "InvalidSelector", "A resource selector picks resources. Members are picked in an override, or by an exemption's policyDefinitionReferenceIds.")
		}
	}
}

func picksMembers(selector api.Selector) bool {
	return selector.Kind == api.SelectorKindPolicyDefinitionReferenceID
}

func (p *planning) checkSelectors(parent string, selectors []api.Selector) {
	const withoutLocation = "subscriptionLevelResources"
	seen := map[api.SelectorKind]bool{}
	for i, selector := range selectors {
		field, values := governance.Pointer(parent+"/selectors", i), slices.Concat(selector.In, selector.NotIn)
		again := seen[selector.Kind]
		switch seen[selector.Kind] = true; {
		case again:
			p.fault(field+"/kind", "InvalidSelector", "The kind %s is here twice. Join its values in one selector.", selector.Kind)
		case (len(selector.In) > 0) == (len(selector.NotIn) > 0):
			p.fault(field, "InvalidSelector", "Give either in or notIn, with at least one value.")
		case selector.Kind == api.SelectorKindResourceWithoutLocation && (len(values) > 1 || !strings.EqualFold(values[0], withoutLocation)):
			p.fault(field, "InvalidSelector", "The only value of %s is %s.", selector.Kind, withoutLocation)
		}
	}
	if seen[api.SelectorKindResourceLocation] && seen[api.SelectorKindResourceWithoutLocation] {
		p.fault(parent+"/selectors", "InvalidSelector", "No resource matches both resourceLocation and resourceWithoutLocation. Give each an entry of its own.")
	}
}

// checkMembersNamed checks an assignment's messages and overrides against the members that they are for.
func (p *planning) checkMembersNamed(in *api.PolicyAssignment, use *policyUse) {
	addressed := map[string]bool{}
	for i, message := range in.NonComplianceMessages {
		field, reference := governance.Pointer("/nonComplianceMessages", i), message.PolicyDefinitionReferenceID
		if reference != "" {
			p.memberNamed(field+"/policyDefinitionReferenceId", use.policy, reference)
		}
		if addressed[strings.ToLower(reference)] {
			p.fault(field, "DuplicateMessage", "There is one message for the assignment, and one for each member. Join this with the other.")
		}
		addressed[strings.ToLower(reference)] = true
	}
	for i, override := range in.Overrides {
		field := governance.Pointer("/overrides", i)
		for j, selector := range override.Selectors {
			if picksMembers(selector) {
				for _, reference := range slices.Concat(selector.In, selector.NotIn) {
					p.memberNamed(governance.Pointer(field+"/selectors", j), use.policy, reference)
				}
			}
		}
		if override.Kind == api.OverrideKindPolicyEffect {
			p.checkEffectOverride(field+"/value", override, use)
		}
	}
}

func (p *planning) checkEffectOverride(field string, override api.Override, use *policyUse) {
	if !hasCaseless(policyEffects, override.Value) {
		p.fault(field, "InvalidEffect", "There is no effect %q; %s.", override.Value, params.Suggest(override.Value, policyEffects))
		return
	}
	for _, member := range use.members {
		if reached, _ := reaches(override, member.referenceID); !reached || !member.served {
			continue
		}
		name := strings.TrimSpace(member.ID.Name + " " + member.referenceID)
		if allowed := member.allowedEffects(); len(allowed) > 0 && !hasCaseless(allowed, override.Value) {
			p.fault(field, "EffectNotAllowed", "The policy %s allows only the effects %s. Use one, or leave it out with a selector.", name, strings.Join(allowed, ", "))
			return
		}
		if remediating(override.Value) && len(member.Roles) == 0 {
			p.fault(field, "EffectNotAllowed", "The policy %s lists no roles, so its rule is not written for %s.", name, override.Value)
			return
		}
	}
}

// allowedEffects returns the allowed values of the parameter that is the member's effect, if one is.
func (m *memberUse) allowedEffects() (allowed []string) {
	template, err := expr.Compile(encode(m.Effect))
	if err != nil {
		return nil
	}
	call, _ := template.Whole()
	if declared, ok := m.Parameters.Lookup(call.Subject); ok && call.Name == "parameters" && len(call.Path) == 0 {
		for _, value := range declared.AllowedValues {
			text, _ := rawjson.Text(value)
			allowed = append(allowed, text)
		}
	}
	return allowed
}

// reaches reports whether an override applies to a member, and whether for all its resources.
func reaches(override api.Override, reference string) (reached, wholly bool) {
	wholly = true
	for _, selector := range override.Selectors {
		if !picksMembers(selector) {
			wholly = false
		} else if hasCaseless(selector.NotIn, reference) || (len(selector.In) > 0 && !hasCaseless(selector.In, reference)) {
			return false, false
		}
	}
	return true, wholly
}

// overridden returns each effect or version that a member has for some resource, given its own.
func overridden(overrides []api.Override, kind api.OverrideKind, reference, own string) []string {
	values := []string{own}
	for _, override := range overrides {
		switch reached, wholly := reaches(override, reference); {
		case override.Kind != kind || !reached:
		case wholly:
			values = []string{override.Value}
		default:
			values = append(values, override.Value)
		}
	}
	return values
}

// normalSelectors is for overrides and resource selectors, which hold only text whose case does not count.
func normalSelectors[T any](value json.RawMessage) json.RawMessage { return caseless(as[[]T](value)) }
