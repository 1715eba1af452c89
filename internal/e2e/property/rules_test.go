package property

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// randomRules gives admin everything, and each other caller one or two narrow rules about the theme's kinds.
func randomRules(d dice, theme []string) []oracle.Rule {
	rules := []oracle.Rule{{Caller: admin, Privileged: true, Repair: true, Adopt: true, EndHolds: true}}
	for _, caller := range narrowCallers {
		rules = append(rules, randomRule(d, caller, theme, 50))
		if d.chance(50) {
			wider := randomRule(d, caller, theme, 15)
			wider.Approval = true
			rules = append(rules, wider)
		}
	}
	return rules
}

// randomRule narrows each of a rule's limits with this chance.
func randomRule(d dice, caller string, theme []string, percent int) oracle.Rule {
	limit := func(percent int, choices ...string) []string {
		if d.chance(percent) {
			return slices.Compact(slices.Sorted(slices.Values(someOf(d, choices...))))
		}
		return nil
	}
	first := subscriptions[0]
	rule := oracle.Rule{
		Caller:     caller,
		Kinds:      limit(percent, append([]string{oracle.RoleAssignment, oracle.Removal}, theme...)...),
		Scopes:     limit(percent/2, first, first, first+appGroup, subscriptions[1], subscriptions[2]),
		Roles:      limit(percent, rig.Reader, rig.Reader, rig.Contributor, rig.Owner),
		Principals: limit(percent, oracle.Self, oracle.NewIdentity, ann, bob, support, audit),
		Policies:   limit(percent/2, rig.InheritTag, rig.AllowedLocations, oracle.Definition(first, definitionName).Policy, oracle.Initiative(first, initiativeName).Policy),
		Privileged: !d.chance(percent * 2 / 3), Repair: !d.chance(percent), Adopt: d.chance(50), EndHolds: d.chance(40), Approval: d.chance(25),
	}
	if d.chance(percent / 2) {
		rule.MaxDuration = oneOf(d, time.Minute, longTerm)
	}
	return rule
}

// rulesFile writes the rules as JSON, which is YAML too.
func rulesFile(rules []oracle.Rule) string {
	entries := []object{{
		"name": "reading", "callers": callersIn(append([]string{approver}, callers...)...), "tenants": "*", "read": true,
	}, {
		"name": "setting-up", "callers": callersIn(admin), "tenants": "*", "publishBlueprints": true, "manageTenants": true,
	}}
	for i, rule := range rules {
		entry := object{"name": fmt.Sprint("rule-", i), "callers": callersIn(rule.Caller), "tenants": "*", "request": requestOf(rule)}
		for right, given := range map[string]bool{"adopt": rule.Adopt, "endHolds": rule.EndHolds} {
			if given {
				entry[right] = true
			}
		}
		entries = append(entries, entry)
	}
	return encode(object{"rules": entries})
}

func callersIn(ids ...string) []object {
	return []object{{"tenant": rig.Tailspin.ID(), "objectIds": ids}}
}

func requestOf(rule oracle.Rule) object {
	orAll := func(list []string) any {
		if list == nil {
			return "*"
		}
		return list
	}
	// A rules file must have the limits that apply to a rule's kinds, and no others.
	about := func(kinds ...string) bool {
		return rule.Kinds == nil || slices.ContainsFunc(append(kinds, oracle.Removal), func(kind string) bool { return slices.Contains(rule.Kinds, kind) })
	}
	request := object{"kinds": orAll(rule.Kinds), "scopes": orAll(rule.Scopes), "privileged": rule.Privileged, "maxDuration": "unlimited", "approval": "none"}
	if about(oracle.RoleAssignment, oracle.Delegation) {
		request["roles"], request["principals"] = orAll(rule.Roles), orAll(rule.Principals)
	}
	if about(oracle.PolicyAssignment, oracle.PolicyDefinition, oracle.PolicySetDefinition, oracle.PolicyExemption, oracle.Remediation) {
		request["policies"] = orAll(rule.Policies)
	}
	if rule.Repair != rule.Privileged {
		request["repair"] = rule.Repair
	}
	if rule.MaxDuration > 0 {
		request["maxDuration"] = duration(rule.MaxDuration)
	}
	if rule.Approval {
		request["approval"] = object{"count": 1, "by": callersIn(approver), "otherTenants": true}
	}
	return request
}

func duration(d time.Duration) string { return fmt.Sprintf("PT%dS", d/time.Second) }

func encode(value any) string {
	text, _ := json.Marshal(value) // only plain values are given
	return string(text)
}
