package customers_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestTheManagerRemovesItsOwnDelegation(t *testing.T) {
	t.Parallel()
	bothReadings(t, func(r *azuresim.Readings) { r.OwnRemovalPollable = true }, func(t *testing.T, r *rig.Rig) {
		made := onboard(t, r, woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"))
		require.Equal(t, api.ActionNone, r.Admin.DryRun(rig.Remove(made)).Plan.Steps[1].Action)
		removal := r.Admin.Apply(rig.Remove(made))
		require.Contains(t, warnings(removal), "stays in Azure")
		require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(made.AssignmentID).Status)
		require.Zero(t, stored(t, r, woodgrove, armid.RegistrationAssignment))
		require.Equal(t, 1, stored(t, r, woodgrove, armid.RegistrationDefinition))
		require.Len(t, r.Writes(), 1)
	})
}

func TestADeleteWhoseAnswerIsLostStillEnds(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := onboard(t, r, woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"))
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, Apply: true, Drop: true})
	r.Admin.Apply(rig.Remove(made))
	require.Zero(t, stored(t, r, woodgrove, armid.RegistrationAssignment))
}

func TestWithoutTheDeleteRoleTheCustomerMustRemove(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := woodgrove.Delegate(woodgrove.Subscription(1), "Managed services")
	input.Delegation.Authorizations = []api.Authorization{{PrincipalID: rig.Tenantry, RoleDefinitionID: rig.Contributor}}
	made := onboard(t, r, input)
	removal := r.Admin.Run(rig.Remove(made))
	require.Contains(t, warnings(removal), "will fail")
	require.Contains(t, failed(t, removal, "CustomerMustRemove"), rig.RegistrationDeleteRole)
	require.Equal(t, api.AssignmentStatusActive, r.Admin.Assignment(made.AssignmentID).Status)
	require.Empty(t, r.Writes())
}

func TestOffboardingACustomerWhoHasShutUsOut(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := onboard(t, r, woodgrove.Delegate(woodgrove.Subscription(1), "Managed services"))
	r.Admin.Apply(woodgrove.TagPolicy(woodgrove.Subscription(1), "tags"))
	r.Sim.Remove(r.Admin.Assignment(made.AssignmentID).AzureID)
	writes := len(r.Writes())

	require.Contains(t, failed(t, r.Admin.Run(rig.Remove(made)), "CustomerMustRemove"), "release")
	for _, removal := range offboard(r, woodgrove, "release") {
		r.Admin.Succeeded(removal)
	}
	require.Len(t, r.Writes(), writes)
	require.Equal(t, api.AssignmentStatusReleased, r.Admin.Assignment(made.AssignmentID).Status)
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, woodgrove.Path(), nil).Status)
}

func TestTheSurvivorOfTwoDelegationsGoesOnWorking(t *testing.T) {
	t.Parallel()
	bothReadings(t, func(r *azuresim.Readings) { r.SharedAccessSurvives = true }, func(t *testing.T, r *rig.Rig) {
		scope := fabrikam.Subscription(1)
		unrelated := fabrikam.Delegate(scope, "Unrelated")
		unrelated.Delegation.Authorizations = []api.Authorization{{PrincipalID: rig.Home.User(1), RoleDefinitionID: rig.Reader}}
		made := r.Admin.ApplyAll(fabrikam.Delegate(scope, "Old"), fabrikam.Delegate(scope, "New"), unrelated)
		survivor := r.Admin.Assignment(made[1].AssignmentID)

		for _, removal := range []api.Request{r.Admin.DryRun(rig.Remove(made[0])), r.Admin.Apply(rig.Remove(made[0]))} {
			require.Len(t, removal.Plan.Steps, 3)
			require.Equal(t, api.ActionRun, removal.Plan.Steps[2].Action)
			require.Contains(t, removal.Plan.Steps[2].Summary, `"New"`)
		}
		require.Contains(t, verify(r, fabrikam, nil).Subscriptions[0].Can, api.CapabilityAssignPolicy)
		after := r.Admin.Assignment(made[1].AssignmentID)
		require.Equal(t, survivor.Holds, after.Holds)
		require.Equal(t, survivor.Delegation, after.Delegation)
	})
}

func TestAnExpiryMendsADelegationThatAnotherMade(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	plantForeign(t, r, fabrikam.Delegate(fabrikam.Subscription(1), "Theirs").Delegation)
	input := fabrikam.Delegate(fabrikam.Subscription(1), "For a moment")
	input.ExpiresIn = "PT2S"
	r.Admin.Submit(input)
	var removals []api.Request
	rig.Eventually(t, "it expires", func() bool {
		removals = rig.List[api.Request](r.Admin, "/v1/requests?kind=removal")
		return len(removals) > 0
	})
	require.Len(t, r.Admin.Succeeded(removals[0]).Plan.Steps, 3)
	require.Contains(t, verify(r, fabrikam, nil).Subscriptions[0].Can, api.CapabilityAssignPolicy)
}

func TestOffboardingBringsNoneOfManyDelegationsBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	var inputs []api.RequestInput
	for n := range 4 {
		inputs = append(inputs, fabrikam.Delegate(fabrikam.Subscription(1), fmt.Sprint("Offer ", n)))
	}
	r.Admin.ApplyAll(inputs...)
	for _, removal := range offboard(r, fabrikam, "remove") {
		r.Admin.Succeeded(removal)
	}
	require.Zero(t, stored(t, r, fabrikam, armid.RegistrationAssignment)+stored(t, r, fabrikam, armid.RegistrationDefinition))
}

func TestWithoutACredentialTheSurvivorIsWarnedOf(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	old := woodgrove.Delegate(woodgrove.Subscription(1), "Old")
	made := onboard(t, r, old)
	plantForeign(t, r, with(woodgrove.Delegate(woodgrove.Subscription(1), "New"), rig.Tenantry, rig.Contributor).Delegation)
	require.Regexp(t, `"New".*deploy it again`, warnings(r.Admin.Apply(rig.Remove(made))))
	require.NotContains(t, verify(r, woodgrove, nil).Subscriptions[0].Can, api.CapabilityAssignPolicy)
}
