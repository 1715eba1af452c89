package ending_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestOffboardingNarrowsADelegationAndKeepsItsHoldAndItsEnd(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer := uuid.New(), uuid.New()
	input := delegationTo(leaver, stayer)
	input.ExpiresIn = "PT1H"
	made := r.Admin.Apply(input)
	before := r.Admin.Assignment(made.AssignmentID)
	r.Pause(fabrikam)

	seeThrough(r.Admin, offboard(r.Admin, leaver))
	require.NotContains(t, offerOf(r, made), leaver.String())
	require.Contains(t, offerOf(r, made), stayer.String())
	require.Equal(t, before.Holds, r.Admin.Assignment(made.AssignmentID).Holds)
}

func TestOffboardingDeletesADelegationThatNamesNobodyElse(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	input := delegationTo(leaver)
	input.Delegation.Authorizations = input.Delegation.Authorizations[3:]
	made := r.Admin.Apply(input)

	seeThrough(r.Admin, offboard(r.Admin, leaver))
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(made.AssignmentID).Status)
}

func TestOffboardingStopsWhatThePrincipalSubmitted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, friend := r.As("requester"), uuid.New()
	awaiting := requester.Submit(tailspin.Grant(group, friend, rig.Contributor))
	r.Pause(tailspin)
	brief := tailspin.Grant(group, friend, rig.Reader)
	brief.ExpiresIn = "PT1H"
	paused := requester.Submit(brief)

	offboard(r.Admin, tailspin.User(1))
	r.Resume(tailspin)
	for _, request := range []api.Request{awaiting, paused} {
		require.Equal(t, "Offboarded", r.Admin.Wait(request.ID).Error.Code)
	}
	require.Empty(t, r.Writes())
}

func TestOnlyANewRequestGrantsToAnOffboardedPrincipal(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	input := tailspin.Grant(group, leaver, rig.Contributor)
	awaiting := r.As("requester").Submit(input)
	offboard(r.Admin, leaver)
	require.Equal(t, api.RequestStatusCanceled, r.Admin.Wait(awaiting.ID).Status)

	r.Admin.Do(http.MethodPost, "/v1/requests/"+awaiting.ID+"/retry", nil).Problem(http.StatusConflict, "Offboarded")
	require.Contains(t, strings.Join(r.Admin.Apply(input).Plan.Warnings, " "), "lifts the offboarding")
	require.Len(t, r.RolesOf(leaver), 1)
}

func TestARepairDoesNotGrantToAnOffboardedPrincipal(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer := uuid.New(), uuid.New()
	r.Admin.Publish("team", "", rig.RoleArtifact(rig.Reader, leaver, stayer))
	input := tailspin.Assign("team")
	input.OnDrift = api.OnDriftRepair
	made := r.Admin.Apply(input)
	seeThrough(r.Admin, offboard(r.Admin, leaver))

	kept := rig.List[api.Assignment](r.Admin, "/v1/assignments?principalId="+stayer.String())[0]
	r.AwaitConfirmation()
	r.Sim.Remove(kept.AzureID)
	r.Admin.Do(http.MethodPost, tailspin.Path()+"/sweep", nil)
	rig.Eventually(t, "the other role is repaired", func() bool { return len(r.RolesOf(stayer)) == 1 })
	untilStatus(r, made.AssignmentID, api.AssignmentStatusActive)
	require.Empty(t, r.RolesOf(leaver))
}

func TestOffboardingEndsWhatItMayAndListsTheRest(t *testing.T) {
	t.Parallel()
	limits := fmt.Sprintf(`{kinds: [roleAssignment], scopes: "*", roles: [%s], principals: "*", maxDuration: unlimited, approval: none}`, rig.Reader)
	r := rig.Start(t, rig.Rules(fmt.Sprintf("%s\n  - {name: narrow, callers: {tenant: %s, objectIds: [%s]}, tenants: \"*\", read: true, endHolds: true, request: %s}\n",
		examples.Rules, tailspin.ID(), tailspin.User(5), limits)))
	leaver := uuid.New()
	owner := r.Admin.ApplyAll(tailspin.Grant(group, leaver, rig.Owner), tailspin.Grant(group, leaver, rig.Reader))[0]

	done := offboard(r.AsWith("requester", map[string]any{"oid": tailspin.User(5)}), leaver)
	seeThrough(r.Admin, done)
	require.Equal(t, []string{rig.Owner}, r.RolesOf(leaver))
	require.Contains(t, strings.Join(done.Warnings, " "), owner.AssignmentID)
	require.Contains(t, strings.Join(done.Warnings, " "), "rollouts can grant to this principal again")
}

func TestOffboardingListsATemplateThatNamesThePrincipal(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver := uuid.New()
	r.Admin.Publish("access", "", grantingTemplate(leaver))
	r.Admin.Apply(tailspin.Assign("access"))

	done := offboard(r.Admin, leaver)
	require.Len(t, done.Warnings, 1)
	require.Contains(t, done.Warnings[0], "template")
}

func grantingTemplate(principal uuid.UUID) string {
	return fmt.Sprintf(`"grant": {"kind": "template", "properties": {"parameters": {}, "template": {
		"$schema": "https://schema.management.azure.com/schemas/2018-05-01/subscriptionDeploymentTemplate.json#", "contentVersion": "1.0.0.0",
		"resources": [{"type": "Microsoft.Authorization/roleAssignments", "apiVersion": "2022-04-01", "name": %q,
			"properties": {"principalId": %q, "roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/%s"}}]}}}`, uuid.New(), principal, rig.Reader)
}

func TestOffboardingATenantSaysWhatAccessRemains(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(contoso.TagPolicy(contoso.Subscription(1), "tags"))

	done := offboardTenant(r.Admin, contoso, api.OffboardInputModeRemove)
	seeThrough(r.Admin, done)
	require.Len(t, done.Warnings, 2)
	for i, warning := range done.Warnings {
		require.Contains(t, warning, contoso.Subscription(i+1))
		require.Contains(t, warning, "Contributor")
	}
	require.True(t, rig.Get[api.Tenant](r.Admin, contoso.Path()).Offboarded)
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
}

func TestReleasingATenantSaysWhichGrantsBecomePermanent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	timed, permanent := tailspin.Grant(group, uuid.New(), rig.Reader), tailspin.Grant(group, uuid.New(), rig.Reader)
	timed.ExpiresIn = "PT1H"
	r.Admin.ApplyAll(timed, permanent)

	planned := rig.As[api.RequestList](r.Admin.Do(http.MethodPost, tailspin.Path()+"/offboard?dryRun=true", api.OffboardInput{Mode: api.OffboardInputModeRelease}), http.StatusOK)
	warnings := strings.Join(planned.Warnings, " ")
	require.Contains(t, warnings, timed.RoleAssignment.PrincipalID.String())
	require.NotContains(t, warnings, permanent.RoleAssignment.PrincipalID.String())
	require.False(t, rig.Get[api.Tenant](r.Admin, tailspin.Path()).Offboarded)
}

func TestOffboardingOvertakesADelegationThatAzureIsDeploying(t *testing.T) {
	t.Parallel()
	for name, isNew := range map[string]bool{"a new one is removed": true, "a change is put back": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			leaver, stayer := uuid.New(), uuid.New()
			var made api.Request
			if !isNew {
				made = r.Admin.Apply(delegationTo(stayer))
			}
			written := len(r.Writes())
			r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(armid.RegistrationAssignment), DelayMs: 3000})
			underWay := r.Admin.Submit(delegationTo(stayer, leaver))
			rig.Eventually(t, "the offer is written, and the delegation sent", func() bool { return len(r.Writes()) == written+2 })
			r.Pause(fabrikam)

			seeThrough(r.Admin, offboard(r.Admin, leaver))
			r.Admin.Wait(underWay.ID)
			require.NotContains(t, fmt.Sprintf("%s", r.Sim.Resources(string(armid.RegistrationDefinition))), leaver.String())
			if isNew {
				require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(underWay.AssignmentID).Status)
			} else {
				require.Contains(t, offerOf(r, made), stayer.String())
			}
		})
	}
}

func TestAWaitingBlueprintStillGrantsToThoseWhoStay(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	leaver, stayer := uuid.New(), uuid.New()
	r.Admin.Publish("team", "", rig.RoleArtifact(rig.Reader, leaver, stayer))
	r.Pause(tailspin)
	waiting := r.Admin.Submit(tailspin.Assign("team"))
	seeThrough(r.Admin, offboard(r.Admin, leaver))
	r.Resume(tailspin)

	require.Contains(t, strings.Join(r.Admin.Succeeded(r.Admin.Wait(waiting.ID)).Plan.Warnings, " "), leaver.String())
	require.Empty(t, r.RolesOf(leaver))
	require.Len(t, r.RolesOf(stayer), 1)
}

func TestOffboardingLeavesTenantrysOwnWayIn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(delegationTo(uuid.New()))

	done := offboard(r.Admin, rig.Tenantry)
	require.Empty(t, done.Value)
	require.Contains(t, done.Warnings[0], "own principal")
}
