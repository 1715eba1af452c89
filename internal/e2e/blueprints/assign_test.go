package blueprints_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const (
	inEurope   = `"listOfAllowedLocations":["westeurope"]`
	projectTag = `"tagName":"project"`
	appGroup   = `"resourceGroups":{"app":{"name":"rg-app"}}`
	inAppGroup = `,"resourceGroup":"app"`
	noResource = `"resources":[]`
)

var systemAssigned = &api.Identity{Type: api.IdentityTypeSystemAssigned}

func TestTheExampleRunsInAzuresOrder(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := landingZone(t, r)
	input.BlueprintAssignment.Locks = nil
	planned := r.Admin.DryRun(input)
	require.Equal(t, []string{
		"create blueprintAssignments", "create roleAssignments", "create policyAssignments", "create resourceGroups",
		"create policyAssignments", "create roleAssignments", "create deploymentStacks", "create deploymentStacks",
	}, actions(planned))
	var needs [][]int
	for _, step := range planned.Plan.Steps {
		needs = append(needs, step.Needs)
	}
	require.Equal(t, [][]int{nil, {0}, {0, 1}, {0, 2}, {0, 3}, {4}, {0, 3, 4, 5}, {0, 3, 6}}, needs)
	require.Equal(t, []string{"/properties/parameters/network"}, planned.Plan.Steps[7].LateValues)
	require.True(t, planned.Plan.Steps[6].Privileged)

	made := r.Admin.Apply(input)
	require.Equal(t, "vnet-shop", rig.Field[string](t, r.Object(armid.DeploymentStack, made.Plan.Steps[7].AzureID), "properties", "parameters", "network", "value"))
	policies := stepsOf(made, armid.PolicyAssignment)
	require.Equal(t, "None", rig.Field[string](t, policies[0].Body, "identity", "type"), "only a policy that needs the identity gets it")
	require.Equal(t, "SystemAssigned", rig.Field[string](t, policies[1].Body, "identity", "type"))
	require.Equal(t, "User", string(r.Admin.Assignment(made.Plan.Steps[1].AssignmentID).RoleAssignment.PrincipalType))
	listed := rig.List[api.Assignment](r.Admin, "/v1/assignments?kind=blueprintAssignment")
	require.Len(t, listed, 1)
	require.Equal(t, input.BlueprintAssignment, listed[0].BlueprintAssignment)
	requireNoWrite(t, r, input)

	require.NotContains(t, actions(r.Admin.DryRun(rig.Remove(made))), "delete resourceGroups")
	r.Admin.Apply(rig.Remove(made))
	require.Zero(t, count(r, armid.PolicyAssignment)+count(r, armid.DeploymentStack))
	require.NotNil(t, r.Object(armid.ResourceGroupType, rig.Tailspin.Group("rg-shop-network")))
	for _, write := range r.Writes() {
		if write.Method == http.MethodDelete && strings.Contains(write.URL, "deploymentStacks") {
			require.Contains(t, write.URL, "unmanageAction.Resources=detach")
		}
	}
}

func TestFaultsPointAtTheRequest(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition(`"parameters":{"effect":{"type":"string","defaultValue":"Deny"},"who":{"type":"array","defaultValue":[]}},`+appGroup,
		role("r", rig.Reader, `"[parameters('who')]"`, ""),
		policy("where", rig.AllowedLocations, inEurope+`,"effect":"[parameters('effect')]"`, ""), policy("tag", rig.InheritTag, projectTag, inAppGroup)))
	for want, change := range map[string]func(*api.BlueprintAssignment){
		"InvalidScope /scope":                    func(in *api.BlueprintAssignment) { in.Scope = rig.Tailspin.Group("rg-app") },
		"BlueprintNotFound /version":             func(in *api.BlueprintAssignment) { in.Version = "2" },
		"IdentityRequired /identity":             func(in *api.BlueprintAssignment) { in.Identity = nil },
		"ParameterNotAllowed /parameters/effect": func(in *api.BlueprintAssignment) { in.Parameters["effect"] = json.RawMessage(`"Shrug"`) },
		"InvalidPrincipal /parameters/who": func(in *api.BlueprintAssignment) {
			in.Parameters["who"] = json.RawMessage(`["00000000-0000-0000-0000-000000000000"]`)
		},
		"BlueprintInvalidPrincipal /parameters/who": func(in *api.BlueprintAssignment) { in.Parameters["who"] = json.RawMessage(`["ann"]`) },
		"ResourceGroupElsewhere /resourceGroups/app": func(in *api.BlueprintAssignment) {
			in.ResourceGroups = map[string]api.BlueprintResourceGroup{"app": {Location: "eastus"}}
		},
		"TooManyExclusions /locks/excludedPrincipals": func(in *api.BlueprintAssignment) {
			in.Locks = &api.BlueprintLocks{Mode: api.BlueprintLocksModeAllResourcesReadOnly}
			for i := range 5 {
				in.Locks.ExcludedPrincipals = append(in.Locks.ExcludedPrincipals, rig.Tailspin.User(i))
			}
		},
	} {
		input := assign(t, rig.Tailspin, "b", "1", "")
		input.BlueprintAssignment.Identity = systemAssigned
		change(input.BlueprintAssignment)
		require.Equal(t, []string{want}, pointers(rig.As[api.Problem](r.Admin.Post(input), http.StatusUnprocessableEntity)))
	}
	require.Empty(t, r.Writes())
}

func TestAResourceGroupIsSharedAndKeepsItsTags(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	group := rig.Tailspin.Group("rg-old")
	r.Plant(fmt.Sprintf(`{"id":%q,"location":"eastus","tags":{"owner":"[ann]","Tier":"silver"}}`, group))
	var inputs []api.RequestInput
	for name, tags := range map[string]string{"one": `"tier":"gold"`, "two": `"team":"blue"`} {
		publish(r.Admin, name, "1", definition(`"resourceGroups":{"g":{"name":"RG-old","tags":{`+tags+`}}}`))
		input := assign(t, rig.Tailspin, name, "1", "")
		input.BlueprintAssignment.Locks = &api.BlueprintLocks{Mode: api.BlueprintLocksModeAllResourcesReadOnly}
		inputs = append(inputs, input)
		input.Adopt = name == "one" // it overwrites a tag
		r.Admin.Apply(input)
	}
	for _, input := range inputs {
		r.Admin.Apply(rig.Remove(r.Admin.Apply(input)))
	}
	stored := r.Object(armid.ResourceGroupType, group)
	require.Equal(t, map[string]string{"owner": "[ann]", "Tier": "gold", "team": "blue"}, rig.Field[map[string]string](t, stored, "tags"))
	require.Equal(t, "eastus", rig.Field[string](t, stored, "location"))
}

func TestUpgradePlansTheDifference(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	kept := role("kept", rig.Reader, quoted(another), "")
	publish(r.Admin, "b", "1", definition(appGroup, kept, role("again", rig.Reader, quoted(another), ""),
		role("dropped", rig.Contributor, quoted(someone), inAppGroup), role("held", rig.Reader, quoted(someone), ""),
		policy("p", rig.InheritTag, projectTag, ""), template("t", noResource, inAppGroup)))
	publish(r.Admin, "b", "2", definition("", kept, policy("p", rig.AllowedLocations, inEurope, "")))
	seeded := count(r, armid.RoleAssignment)
	input := assign(t, rig.Tailspin, "b", "1", "")
	input.BlueprintAssignment.Identity = systemAssigned
	require.Len(t, stepsOf(r.Admin.Apply(input), armid.RoleAssignment), 4, "two artifacts with one grant make one step")
	r.Admin.Apply(rig.Tailspin.Grant(subscription, rig.Tailspin.User(7), rig.Reader))

	input.BlueprintAssignment.Version = "2"
	want := []string{
		"update blueprintAssignments", "none roleAssignments", "create policyAssignments",
		"delete roleAssignments", "none roleAssignments", "delete roleAssignments", "delete policyAssignments", "none resourceGroups", "delete deploymentStacks",
	}
	require.ElementsMatch(t, want, actions(r.Admin.DryRun(input)))
	require.ElementsMatch(t, want, actions(r.Admin.Apply(input)))
	require.Equal(t, []int{seeded + 2, 1, 0}, []int{count(r, armid.RoleAssignment), count(r, armid.PolicyAssignment), count(r, armid.DeploymentStack)})
	require.NotNil(t, r.Object(armid.ResourceGroupType, rig.Tailspin.Group("rg-app")))
}

func TestAFailedTemplateIsDeployedAgain(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	group := rig.Tailspin.Group("rg-later")
	publish(r.Admin, "b", "1", definition("", template("t",
		`"resources":[{"type":"Microsoft.Resources/deployments","name":"n","resourceGroup":"rg-later","properties":{"template":{"resources":[]}}}]`, "")))
	input := assign(t, rig.Tailspin, "b", "1", "")
	failed := r.Admin.Run(input)
	require.Equal(t, api.RequestStatusFailed, failed.Status)
	require.Contains(t, failed.Error.Message, "rg-later")

	r.Plant(fmt.Sprintf(`{"id":%q,"location":"westeurope"}`, group))
	stack := stepsOf(r.Admin.Apply(input), armid.DeploymentStack)[0]
	require.Equal(t, "succeeded", rig.Field[string](t, r.Object(armid.DeploymentStack, stack.AzureID), "properties", "provisioningState"))
}

func TestAUserAssignedIdentityGetsEachRoleOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	identity := rig.Contoso.Group("rg-app") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
	r.Plant(fmt.Sprintf(`{"id":%q}`, identity))
	second := policy("b", rig.InheritTag, `"tagName":"team"`, "")
	publish(r.Admin, "b", "1", definition("", policy("a", rig.InheritTag, projectTag, ""), second))
	publish(r.Admin, "b", "2", definition("", second))
	input := assign(t, rig.Contoso, "b", "1", "")
	input.BlueprintAssignment.Identity = &api.Identity{Type: api.IdentityTypeUserAssigned, UserAssignedIdentities: map[string]json.RawMessage{identity: json.RawMessage("{}")}}
	grants := stepsOf(r.Admin.Apply(input), armid.RoleAssignment)
	require.Len(t, grants, 1)

	input.BlueprintAssignment.Version = "2"
	upgraded := r.Admin.Apply(input)
	require.NotNil(t, r.Object(armid.RoleAssignment, grants[0].AzureID))
	r.Admin.Apply(rig.Remove(upgraded))
	require.Nil(t, r.Object(armid.RoleAssignment, grants[0].AzureID))
}

func TestAdoptTakesOverWhatAzureLeft(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	left := func(digit, id, parameters, more string) string {
		at := subscription + "/providers/Microsoft.Authorization/policyAssignments/" + strings.Repeat(digit, 64)
		r.Plant(fmt.Sprintf(`{"id":%q,"properties":{"policyDefinitionId":%q,"parameters":{%s}}%s}`, at, id, parameters, more))
		return at
	}
	other := left("0", rig.AllowedLocations, `"listOfAllowedLocations":{"value":["eastus"]}`, "")
	where := left("1", strings.ToLower(rig.AllowedLocations), `"listOfAllowedLocations":{"value":["westeurope"]},"effect":{"value":"Deny"}`, "")
	tag := left("2", rig.InheritTag, `"tagName":{"value":"project"}`, `,"location":"eastus","identity":{"type":"SystemAssigned"}`)
	grant := subscription + "/providers/Microsoft.Authorization/roleAssignments/12345678-0000-4000-8000-000000000000"
	r.Plant(fmt.Sprintf(`{"id":%q,"properties":{"roleDefinitionId":"/providers/Microsoft.Authorization/roleDefinitions/%s","principalId":%q,"principalType":"Group"}}`, grant, rig.Reader, someone))
	artifacts := []string{role("r", rig.Reader, quoted(someone), ""), policy("tag", rig.InheritTag, projectTag, "")}
	publish(r.Admin, "b", "1", definition("", append(artifacts, policy("where", rig.AllowedLocations, inEurope, ""))...))
	publish(r.Admin, "b", "2", definition("", append(artifacts, policy("where", rig.AllowedLocations, `"listOfAllowedLocations":["uksouth"]`, ""))...))

	input := assign(t, rig.Tailspin, "b", "1", "")
	input.BlueprintAssignment.Identity = systemAssigned
	require.Contains(t, warnings(r.Admin.DryRun(input)), where+" assigns the same policy with the same values")
	input.Adopt = true
	made := r.Admin.Apply(input)
	for i, id := range []string{grant, tag, "", where} {
		if a := r.Admin.Assignment(made.Plan.Steps[i+1].AssignmentID); id != "" {
			require.Equal(t, []string{id, "adopted"}, []string{a.AzureID, string(a.Origin)})
			require.Contains(t, warnings(made), "It takes over "+id)
		}
	}

	input.Adopt = false
	requireNoWrite(t, r, input)
	input.BlueprintAssignment.Version = "2"
	r.Admin.Apply(input)
	require.Contains(t, string(r.Object(armid.PolicyAssignment, where)), "uksouth")
	require.Equal(t, 3, count(r, armid.PolicyAssignment))

	r.Admin.Apply(rig.Remove(made))
	require.Nil(t, r.Object(armid.RoleAssignment, grant))
	require.Equal(t, 1, count(r, armid.PolicyAssignment))
	require.NotNil(t, r.Object(armid.PolicyAssignment, other))
}

func TestAStoppedReplicaChangesNothingInTheOutcome(t *testing.T) {
	t.Parallel()
	outcome := func(t *testing.T, interruptAt string) (ids []string) {
		r := rig.Start(t, rig.NoWorkers)
		request := r.Admin.Submit(landingZone(t, r))
		if interruptAt != "" {
			// The write takes effect, and no replica hears of it until the first has stopped.
			r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: interruptAt, Apply: true, Drop: true, Times: -1})
			first := r.Replica()
			rig.Eventually(t, "the write is sent", func() bool {
				return slices.ContainsFunc(r.Writes(), func(call azuresim.Call) bool { return strings.Contains(call.URL, interruptAt) })
			})
			require.NoError(t, first.Close())
			require.Equal(t, api.RequestStatusRunning, r.Admin.Request(request.ID).Status)
			r.Sim.ClearFaults()
		}
		r.Replica()
		for _, step := range r.Admin.Succeeded(request).Plan.Steps {
			ids = append(ids, step.Summary+" "+string(step.Status))
		}
		for _, typ := range []armid.Type{armid.RoleAssignment, armid.PolicyAssignment, armid.DeploymentStack, armid.ResourceGroupType} {
			ids = append(ids, fmt.Sprint(typ, count(r, typ)))
		}
		return ids
	}
	want := outcome(t, "")
	for _, at := range []string{"policyAssignments", "deploymentStacks"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, want, outcome(t, at))
		})
	}
}

func TestAPlanHasALimit(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	var artifacts []string
	for artifact := range 5 {
		principals := make([]string, 200)
		for i := range principals {
			principals[i] = quoted(rig.Tailspin.User(artifact*200 + i).String())
		}
		artifacts = append(artifacts, role(fmt.Sprint("r", artifact), rig.Reader, "["+strings.Join(principals, ",")+"]", ""))
	}
	publish(r.Admin, "b", "1", definition("", artifacts...))
	r.Admin.Post(assign(t, rig.Tailspin, "b", "1", "")).Problem(http.StatusUnprocessableEntity, "TooManySteps")
}

func TestALiftedLockIsPutBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := landingZone(t, r)
	input.OnDrift = api.OnDriftRepair
	made := r.Admin.Apply(input)
	sweep := func() {
		rig.As[api.SweepReport](r.Admin.Do(http.MethodPost, rig.Tailspin.Path()+"/sweep", nil), http.StatusOK)
	}
	group := rig.Tailspin.Group("rg-shop-network")
	r.Plant(fmt.Sprintf(`{"id":%q,"location":"westeurope","tags":{"project":"shop","owner":"ann"}}`, group))
	sweep()
	for _, step := range made.Plan.Steps {
		require.Equal(t, api.AssignmentStatusActive, r.Admin.Assignment(step.AssignmentID).Status, step.Summary)
	}

	lock := stepsOf(made, armid.DeploymentStack)[0]
	r.Sim.Remove(lock.AzureID)
	rig.Eventually(t, "the lock is back", func() bool {
		sweep()
		stack := r.Object(armid.DeploymentStack, lock.AzureID)
		return stack != nil && rig.Field[string](t, stack, "properties", "provisioningState") == "succeeded"
	})
	require.Equal(t, "ann", rig.Field[string](t, r.Object(armid.ResourceGroupType, group), "tags", "owner"))
}

func TestACopyOfAPartIsNoPart(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition("", policy("p", rig.AllowedLocations, inEurope, "")))
	part := stepsOf(r.Admin.Apply(assign(t, rig.Tailspin, "b", "1", "")), armid.PolicyAssignment)[0]
	require.Contains(t, string(part.Body), "tenantryBlueprintPart")
	copied := r.Admin.DryRun(api.RequestInput{TenantID: rig.Tailspin.ID(), PolicyAssignment: &api.PolicyAssignment{Scope: subscription, Name: "copy", CopyFrom: part.AzureID}})
	require.NotContains(t, string(copied.Plan.Steps[0].Body), "tenantryBlueprintPart")
}
