package azuresim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/shared"
)

// initiative stores one that passes its effect to Allowed locations, and may inherit a tag.
func (c client) initiative(scope string) string {
	id := fresh(scope, typePolicySet)
	c.put(id, properties(
		"parameters", obj{"effect": obj{"type": "string", "defaultValue": "Audit"}},
		"policyDefinitions", []obj{
			{"policyDefinitionReferenceId": "where", "policyDefinitionId": locations, "parameters": wrapped(
				"EFFECT", "[parameters('effect')]", "listOfAllowedLocations", []string{"westeurope"})},
			{"policyDefinitionReferenceId": "tag", "policyDefinitionId": inheritTag, "parameters": wrapped("tagName", "project")},
		})).is(201)
	return id
}

func withIdentity(assignment obj) obj {
	return with(assignment, "identity", obj{"type": "SystemAssigned"}, "location", "westeurope")
}

func ruleUsing(expression string, parameters obj) obj {
	return properties("parameters", parameters, "policyRule", obj{"if": obj{"value": expression, "equals": "x"}, "then": obj{"effect": "audit"}})
}

func TestPolicyAssignmentRefusals(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home := s.as("home")
	set, elsewhere := home.initiative(platform), home.initiative("/subscriptions/aaaaaaaa-1111-4000-8000-000000000002")
	shaped := fresh(homeSub, typePolicyDefinition)
	home.put(shaped, ruleUsing("[parameters('o')]", obj{"o": obj{"type": "Object", "schema": obj{"required": []string{"a"}}}})).is(201)
	assign := func(definition string, pairs ...any) obj {
		return properties("policyDefinitionId", definition, "parameters", wrapped(pairs...))
	}
	regions := []string{"westeurope"}
	for _, tc := range []struct {
		code string
		body obj
	}{
		{"MissingPolicyParameter", assign(locations)},
		{"UndefinedPolicyParameter", assign(locations, "listOfAllowedLocations", regions, "other", 1)},
		{"InvalidPolicyParameterType", assign(locations, "listOfAllowedLocations", "westeurope")},
		{"PolicyParameterValueNotAllowed", assign(locations, "listOfAllowedLocations", regions, "effect", "deny")},
		{"PolicyParameterValueNotAllowed", withIdentity(assign(set, "effect", "Append"))},
		{"InvalidPolicyParameters", assign(shaped, "o", obj{"b": 1})},
		{"InvalidRequestContent", properties("policyDefinitionId", inheritTag, "parameters", obj{"tagName": "bare"})},
		{"ResourceIdentityRequired", assign(inheritTag, "tagName", "a")},
		{"ResourceIdentityRequired", assign(set)},
		{"LocationRequired", with(tagPolicy(), "location", "")},
		{"InvalidIdentityType", with(tagPolicy(), "identity", obj{"type": "UserAssigned"})},
		{"FailedIdentityOperation", with(tagPolicy(), "identity", obj{"type": "UserAssigned", "userAssignedIdentities": obj{fresh(homeSub+rgApp, typeUserIdentity): obj{}}})},
		{"PolicyDefinitionNotFound", assign(fresh("", typePolicyDefinition))},
		{"PolicySetDefinitionNotFound", assign(s.as("tailspin").initiative(tailspinSub))},
		{invalidAssignment, withIdentity(assign(elsewhere))},
		{invalidAssignment, properties("policyDefinitionId", set, "nonComplianceMessages", []obj{{"policyDefinitionReferenceId": "none"}})},
		{"InvalidPolicyAssignmentNotScopes", properties("policyDefinitionId", set, "notScopes", []string{tailspinSub + rgApp})},
	} {
		home.put(fresh(homeSub, typePolicyAssignment), tc.body).fails(400, tc.code)
	}
	home.put(resourceID(platform, typePolicyAssignment, strings.Repeat("a", 25)), tagPolicy()).fails(400, "InvalidPolicyAssignmentName")

	id := resourceID(platform, typePolicyAssignment, strings.Repeat("a", 24))
	home.put(id, tagPolicy()).is(201)
	home.put(id, withIdentity(assign(set))).fails(400, "InvalidPolicyDefinitionIdUpdate")
	home.put(id, with(tagPolicy(), "location", "eastus")).fails(400, "InvalidLocationUpdate")
}

func TestIdentityFollowsTheEffect(t *testing.T) {
	t.Parallel()
	for whatever, status := range map[bool]int{false: 201, true: 400} {
		home := start(t, Options{Readings: Readings{IdentityWhateverTheEffect: whatever}}).as("home")
		off := obj{"kind": "policyEffect", "value": "Disabled", "selectors": []obj{{"kind": "policyDefinitionReferenceId", "in": []string{"tag"}}}}
		home.put(fresh(homeSub, typePolicyAssignment), properties("policyDefinitionId", home.initiative(homeSub), "overrides", []obj{off})).is(status)
	}
	for stays, status := range map[bool]int{false: 400, true: 201} {
		home, id := start(t, Options{Readings: Readings{OmittedIdentityStays: stays}}).as("home"), fresh(homeSub, typePolicyAssignment)
		home.put(id, tagPolicy()).is(201)
		home.put(id, with(tagPolicy(), "identity", nil)).is(status)
	}
}

func TestPolicyQuotaAndLists(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home := s.as("home")
	for range 199 {
		s.plant(with(properties("policyDefinitionId", locations), "id", fresh(homeSub+rgApp, typePolicyAssignment)))
	}
	home.put(fresh(homeSub+rgApp, typePolicyAssignment), tagPolicy()).is(201)
	home.put(fresh(homeSub+rgApp, typePolicyAssignment), tagPolicy()).fails(400, "PolicyAssignmentQuotaExceeded")
	home.put(fresh(homeSub, typePolicyAssignment), tagPolicy()).is(201)
	home.put(resourceID(platform, typePolicyAssignment, "above"), tagPolicy()).is(201)
	for filter, count := range map[string]int{"": 202, "atScope()": 2, "atExactScope()": 1, "policyDefinitionId eq '" + inheritTag + "'": 3} {
		require.Len(t, home.get(homeSub+"/providers/"+typePolicyAssignment+"?$filter="+filter).each("id"), count, filter)
	}
}

func TestCustomDefinitions(t *testing.T) {
	t.Parallel()
	home, id := start(t, Options{}).as("home"), fresh(platform, typePolicyDefinition)
	text := obj{"type": "String"}
	home.put(id, properties()).fails(400, "InvalidPolicyRule")
	home.put(id, ruleUsing("[parameters('a')]", obj{})).fails(400, "InvalidPolicyParameters")
	home.put(id, ruleUsing("[[parameters('a')]", obj{"a": text})).fails(400, "UnusedPolicyParameters")
	home.put(id, ruleUsing("[parameters('a')]", obj{"a": obj{"type": "int"}})).fails(400, "InvalidPolicyParameterType")
	home.put(id, ruleUsing("[parameters('a')]", obj{"a": text})).is(201)
	home.put(id, ruleUsing("x", obj{})).fails(400, "InvalidPolicyParameterUpdate")
	home.get(id + "/versions/1.0.0").is(200)
	home.get(id + "/versions/2.0.0").is(404)

	set, assignment := fresh(homeSub, typePolicySet), fresh(homeSub+rgApp, typePolicyAssignment)
	home.put(set, properties("policyDefinitions", []obj{{"policyDefinitionId": id}})).fails(400, "MissingPolicyParameter")
	home.put(set, properties("policyDefinitions", []obj{{"policyDefinitionId": id, "parameters": wrapped("a", "x")}})).is(201)
	home.put(assignment, properties("policyDefinitionId", set)).is(201)
	home.put(id, ruleUsing("[concat(parameters('a'), parameters('b'))]", obj{"a": text, "b": text})).fails(400, "InvalidPolicyParameterUpdate")
	home.delete(id).fails(400, "InvalidDeletePolicyDefinitionRequest")
	home.delete(set).fails(400, "InvalidDeletePolicySetDefinitionRequest")
	for _, each := range []string{assignment, set, id} {
		home.delete(each).is(200)
	}
}

func (s *sandbox) plantState(resource, assignment string, pairs ...any) {
	s.plant(with(properties(append(pairs, "policyAssignmentId", assignment)...), "id", fresh(resource, typePolicyState)))
}

func TestRemediationRepairsOnlyWhatItKnowsAndMay(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home := s.as("home")
	assigned := home.put(fresh(homeSub, typePolicyAssignment), tagPolicy()).is(201)
	s.plantState(homeSub+vault, assigned.text("id"), "pendingEvaluation", true)
	remediate := func(mode string) string {
		id := fresh(homeSub, typeRemediation)
		home.put(id, properties("policyAssignmentId", assigned.text("id"), "resourceDiscoveryMode", mode)).is(201)
		p := decodeLeniently[remediation]([]byte(home.get(id).raw)).Properties
		return fmt.Sprint(p.State, p.Status)
	}
	require.Equal(t, "Succeeded{0 0 0}", remediate(""))
	require.Equal(t, "Failed{1 0 1}", remediate(reEvaluate))
	home.put(fresh(homeSub, typeRoleAssignment), grantOf(assigned.text("identity", "principalId"), roleContributor)).is(201)
	require.Equal(t, "Succeeded{1 1 0}", remediate(""))
	require.Equal(t, "Succeeded{0 0 0}", remediate(reEvaluate))
}

func TestSummaries(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, id, other := s.as("home"), fresh(homeSub, typePolicyAssignment), fresh(homeSub, typePolicyAssignment)
	home.put(id, withIdentity(properties("policyDefinitionId", home.initiative(homeSub)))).is(201)
	home.put(other, tagPolicy()).is(201)
	s.plantState(homeSub+vault, id, "policyDefinitionReferenceId", "where")
	s.plantState(homeSub+vault, id, "policyDefinitionReferenceId", "tag", "complianceState", "Compliant")
	s.plantState(homeSub+rgApp, id, "policyDefinitionReferenceId", "tag", "complianceState", "Compliant")
	s.plantState(homeSub+"/resourceGroups/rg-data", other)
	summarize := func(scope string) summary {
		return decodeLeniently[valueList[summary]]([]byte(home.post(scope + "/providers/" + typePolicyState + "/latest/summarize").is(200).raw)).Value[0]
	}
	require.Equal(t, 2, summarize(platform).Results.NonCompliantResources)
	one := summarize(id)
	require.Equal(t, []complianceCount{{"compliant", 1}, {nonCompliant, 1}}, one.Results.ResourceDetails)
	require.Equal(t, "audit", one.Assignments[0].Policies[0].Effect)

	waiver := func(pairs ...any) obj {
		return properties(append([]any{"policyAssignmentId", id, "exemptionCategory", "Waiver"}, pairs...)...)
	}
	home.put(fresh(platform, typeExemption), waiver()).fails(400, "InvalidCreatePolicyExemptionRequest")
	home.put(fresh(homeSub, typeExemption), waiver("policyDefinitionReferenceIds", []string{"none"})).fails(400, "InvalidCreatePolicyExemptionRequest")
	home.put(fresh(homeSub+rgApp, typeExemption), waiver("expiresOn", time.Now().Add(10*time.Minute))).is(201)
	require.Zero(t, summarize(id).Results.NonCompliantResources)
	s.advance(20 * time.Minute)
	require.Equal(t, 1, summarize(id).Results.NonCompliantResources)
	require.Empty(t, home.get(homeSub+"/providers/"+typeExemption+"?$filter=excludeExpired()").each("id"))
}

// sampleFor makes up a value for a parameter that has no default.
func sampleFor(d declaration) value {
	switch {
	case strings.EqualFold(d.Type, "Array"):
		return append([]value{}, d.AllowedValues[:min(len(d.AllowedValues), 1)]...)
	case len(d.AllowedValues) > 0:
		return d.AllowedValues[0]
	}
	return map[string]value{"string": "x", "boolean": true, "integer": 1, "object": obj{}, "datetime": "2027-01-01T00:00:00Z"}[strings.ToLower(d.Type)]
}

func TestEveryBuiltInCanBeAssigned(t *testing.T) {
	t.Parallel()
	home := start(t, Options{CatalogDir: shared.Path(t, "corpus", "builtin"), BucketScale: 100}).as("home")
	id := fresh(homeSub, typePolicyAssignment)
	for armType, count := range map[string]int{typePolicyDefinition: 3594, typePolicySet: 181} {
		listed := home.allPages(home.get("/providers/" + armType + "?$top=1000"))
		require.Len(t, listed, count)
		for _, entry := range listed {
			builtIn, given, shaped := decodeLeniently[definition](encode(entry)), arguments{}, false
			for name, d := range builtIn.Properties.Parameters {
				if d.DefaultValue == nil {
					given[name], shaped = argument{Value: sampleFor(d)}, shaped || d.Schema != nil
				}
			}
			got := home.put(id, withIdentity(properties("policyDefinitionId", builtIn.ID, "parameters", given)))
			// A sample can break a schema, but nothing else.
			if !shaped || got.text("error", "code") != "InvalidPolicyParameters" {
				got.is(201)
			}
			home.Remove(id)
		}
	}
}

// Landing zones deploy these to Azure, so the simulator must take them.
func TestTakesPublishedCustomDefinitions(t *testing.T) {
	t.Parallel()
	home := start(t, Options{CatalogDir: shared.Path(t, "corpus", "builtin")}).as("home")
	files, err := filepath.Glob(shared.Path(t, "corpus", "policy-definitions", "*", "*.json"))
	require.NoError(t, err)
	require.Len(t, files, 159)
	isSet := func(file string) bool { return strings.Contains(file, "policy_set_definition") }
	for _, file := range slices.Concat(slices.DeleteFunc(slices.Clone(files), isSet), slices.DeleteFunc(files, func(f string) bool { return !isSet(f) })) {
		raw, err := os.ReadFile(file)
		require.NoError(t, err)
		sent := *decodeLeniently[obj](rx(`(?i)/managementGroups/\w+/providers`).ReplaceAll(raw, []byte("/managementGroups/platform/providers")))
		got := home.put(resourceID(platform, textOf(sent["type"]), textOf(sent["name"])), sent)
		require.Contains(t, []int{200, 201}, got.status, "%s: %.500s", file, got.raw)
	}
}
