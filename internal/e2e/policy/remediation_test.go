package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// outcomes returns what each of a request's tasks came to, by member.
func outcomes(t testing.TB, r api.Request) map[string]string {
	all := map[string]string{}
	for _, step := range stepsOf(r, armid.Remediation) {
		out := step.Outputs
		all[rig.Field[string](t, step.Body, "properties", "policyDefinitionReferenceId")] = strings.ReplaceAll(
			fmt.Sprintf("%s: %s+%s of %s", out["outcome"], out["successfulDeployments"], out["failedDeployments"], out["totalDeployments"]), `"`, "")
	}
	return all
}

func TestRemediateRepairsWhatAzureHadNotEvaluatedAfterTheGrants(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, tenant := range []rig.Tenant{tailspin, contoso} {
		breaks(r, tenant.Vault(), fill(tenant, "$SUB$ASSIGNED/base"), "own", false)
		// A task that began before the slow grants would fail its deployment.
		r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Times: 2, DelayMs: 300})
		input := assign(tenant, ofBaseline, `"remediate": true`)
		made := r.Admin.ApplyAll(define(tenant), group(tenant), input)[2]
		require.Equal(t, map[string]string{"own": "Repaired: 1+0 of 1", "inherit": "NothingToRepair: 0+0 of 0"}, outcomes(t, made))
		require.True(t, stepsOf(made, armid.Remediation)[0].Privileged)
		require.False(t, r.Admin.Assignment(made.AssignmentID).PolicyAssignment.Remediate)

		r.Sim.ClearCalls()
		r.Admin.Apply(input)
		require.Len(t, r.Writes(), 2, "a repeat starts new tasks, and writes nothing else")
	}
	require.Len(t, r.Sim.Resources(string(armid.Remediation)), 8)
}

func TestOnlyMembersWhoseEffectComesToARepairGetATask(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.ApplyAll(define(tailspin), group(tailspin))
	const audit = `"parameters": {"tag": "a", "effect": "Audit"}`
	override := func(effect, selectors string) string {
		return `"overrides": [{"kind": "policyEffect", "value": "` + effect + `", "selectors": [` + selectors + `]}]`
	}
	const own = `{"kind": "policyDefinitionReferenceId", "in": ["OWN"]}`
	for changes, want := range map[string][]string{
		audit:                                 {"inherit"},
		audit + "," + override("Modify", own): {"own", "inherit"},
		override("Disabled", own):             {"inherit"},
		override("Disabled", own+`, {"kind": "resourceLocation", "in": ["eastus"]}`):      {"own", "inherit"},
		override("Disabled", `{"kind": "policyDefinitionReferenceId", "notIn": ["own"]}`): {"own"},
	} {
		var members []string
		for member := range outcomes(t, r.Admin.DryRun(assign(tailspin, ofBaseline, changes, `"remediate": true`))) {
			members = append(members, member)
		}
		require.ElementsMatch(t, want, members, changes)
	}
}

func TestATaskThatLookedAtNothingIsNoRepair(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	assigned := applyBaseline(r.Admin, tailspin)[2].Plan.Steps[0].AzureID
	breaks(r, tailspin.Vault(), assigned, "own", false)
	const own = `"policyDefinitionReferenceId": "own"`
	for _, blind := range []string{`"resourceDiscoveryMode": "ExistingNonCompliant"`, `"filters": {"resourceIds": ["$VAULT"]}`} {
		ended := r.Admin.Run(remediate(tailspin, own, blind))
		require.Equal(t, api.RequestStatusFailed, ended.Status)
		require.Equal(t, "NothingEvaluated", ended.Error.Code)
		require.Equal(t, map[string]string{"own": "NothingEvaluated: 0+0 of 0"}, outcomes(t, ended))
	}
	breaks(r, tailspin.Group("rg-data"), assigned, "own", false)
	require.Equal(t, map[string]string{"own": "LimitReached: 1+0 of 1"}, outcomes(t, r.Admin.Apply(remediate(tailspin, own, `"resourceCount": 1`))))
	require.Equal(t, map[string]string{"own": "Repaired: 1+0 of 1"}, outcomes(t, r.Admin.Apply(remediate(tailspin, own))))
}

func TestATaskWithFailedDeploymentsFailsAndShowsItsCounts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(assign(tailspin, ofInherit, `"name": "base", "identityRoles": []`))
	for _, resource := range []string{tailspin.Vault(), tailspin.Group("rg-data")} {
		breaks(r, resource, made.Plan.Steps[0].AzureID, "", true)
	}
	ended := r.Admin.Run(remediate(tailspin))
	require.Equal(t, "RemediationFailed", ended.Error.Code)
	require.Equal(t, map[string]string{"": "Failed: 0+2 of 2"}, outcomes(t, ended))

	// Azure calls a task that only partly failed Complete.
	r.Admin.Apply(ask(tailspin, api.KindRoleAssignment, `"scope": "$APP", "principalType": "ServicePrincipal", "roleName": "Contributor", "principalId": "`+principalOf(t, made)+`"`))
	ended = r.Admin.Wait(rig.As[api.Request](r.Admin.Do(http.MethodPost, "/v1/requests/"+ended.ID+"/retry", nil), http.StatusAccepted).ID)
	require.Equal(t, api.RequestStatusFailed, ended.Status)
	require.Equal(t, map[string]string{"": "Failed: 1+1 of 2"}, outcomes(t, ended))
}

func TestALostReplyStartsNoSecondTask(t *testing.T) {
	t.Parallel()
	for name, runs := range map[string]time.Duration{"ended by the next try": 0, "still running": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.OperationTime = runs }))
			breaks(r, tailspin.Vault(), fill(tailspin, "$SUB$ASSIGNED/inherit"), "", false)
			r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "remediations", Apply: true, Drop: true})
			require.Equal(t, map[string]string{"": "Repaired: 1+0 of 1"}, outcomes(t, r.Admin.Apply(assign(tailspin, ofInherit, `"remediate": true`))))
			require.Equal(t, 1, callsTo(r, http.MethodPut, "remediations"))
		})
	}
}

func TestManyTasksTakeTurns(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	members := strings.Repeat(`,{"policyDefinitionId": "$INHERIT", "parameters": {"tagName": "[parameters('tag')]"}}`, 120)[1:]
	initiative := group(tailspin, `"parameters": {"tag": {"type": "String"}}, "policyDefinitions": [`+members+`]`)
	steps := rig.As[api.RequestList](dryRunAll(r.Admin, initiative, assign(tailspin, ofBaseline, `"remediate": true`)), http.StatusOK).Value[1].Plan.Steps
	require.Len(t, steps, 122)
	require.Equal(t, []int{0, 1}, steps[51].Needs)
	require.Equal(t, []int{0, 1, 2}, steps[52].Needs)
	require.Equal(t, []int{0, 1, 71}, steps[121].Needs)
}

func TestAnUnregisteredProviderIsAStepBeforeTheTask(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Plant(fill(tailspin, `{"id": "$SUB/providers/Microsoft.PolicyInsights", "registrationState": "NotRegistered"}`))
	made := r.Admin.Apply(assign(tailspin, ofInherit, `"remediate": true`))
	require.Equal(t, string(armid.ResourceProvider), made.Plan.Steps[2].Resource)
	require.Contains(t, made.Plan.Steps[3].Needs, 2)
}

func TestWhatCanBeKnownOfARemediationIsRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	applyBaseline(r.Admin, tailspin)
	r.Admin.Apply(assign(home, ofInherit, `"scope": "$MG"`))
	r.Plant(fill(tailspin, `{"id": "$SUB$ASSIGNED/bare", "properties": {"policyDefinitionId": "$INHERIT"}}`))
	const above = `"policyAssignmentId": "$MG$ASSIGNED/inherit"`
	requireRefused(t, r, map[string]refusal{
		"outside the assignment":      {remediate(tailspin, `"scope": "$OTHER"`), "ScopeOutside", "scope"},
		"of no assignment":            {remediate(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/none"`), "PolicyAssignmentNotFound", "policyAssignmentId"},
		"with no identity":            {remediate(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/bare"`), "IdentityRequired", "policyAssignmentId"},
		"of a member that denies":     {remediate(tailspin, `"policyDefinitionReferenceId": "regions"`), "NothingToRemediate", "policyDefinitionReferenceId"},
		"of a policy that denies":     {assign(tailspin, ofLocations, `"remediate": true`), "NothingToRemediate", "remediate"},
		"of a resource elsewhere":     {remediate(tailspin, `"filters": {"resourceIds": ["$FOREIGN"]}`), "ScopeOutside", "filters/resourceIds/0"},
		"evaluating named resources":  {remediate(tailspin, `"filters": {"resourceIds": ["$VAULT"]}, "resourceDiscoveryMode": "ReEvaluateCompliance"`), "InvalidDiscoveryMode", "resourceDiscoveryMode"},
		"evaluating a group":          {remediate(home, above, `"scope": "$MG"`), "InvalidDiscoveryMode", "resourceDiscoveryMode"},
		"remediate: true for a group": {assign(home, ofInherit, `"scope": "$MG", "remediate": true`), "InvalidDiscoveryMode", "remediate"},
	})
	r.Admin.Apply(remediate(home, above))
	r.As("requester").Post(assign(tailspin, ofInherit, `"remediate": true`)).Problem(http.StatusForbidden, "Forbidden")
}

func TestARemovalDoesNotWaitForTasks(t *testing.T) {
	t.Parallel()
	for name, separate := range map[string]bool{"remediate: true": false, "a remediation": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.OperationTime = time.Hour }))
			input := assign(tailspin, ofInherit, `"name": "base", "remediate": true`)
			// Its role is dropped by the request that follows the task.
			made := r.Admin.Apply(assign(tailspin, ofInherit, `"name": "base", "identityRoles": ["`+rig.TagContributor+`"]`))
			if separate {
				input = remediate(tailspin)
			}
			following := r.Admin.Submit(input)
			rig.Eventually(t, "the task runs", func() bool { return len(r.Sim.Resources(string(armid.Remediation))) == 1 })
			r.Admin.Apply(assign(tailspin, ofInherit, `"name": "base", "displayName": "Changed"`))
			r.Admin.Apply(rig.Remove(made))
			require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
			require.NotEqual(t, api.RequestStatusSucceeded, r.Admin.Request(following.ID).Status)
		})
	}
}
