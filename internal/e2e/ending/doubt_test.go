package ending_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// landedAndPaused has a timed grant land with no answer, and pauses its tenant before it is tried again.
func landedAndPaused(r *rig.Rig, input api.RequestInput) api.Request {
	landsWithNoAnswer(r, armid.RoleAssignment)
	throttle(r, http.MethodPut, armid.RoleAssignment)
	request := r.Admin.Submit(input)
	rig.Eventually(r.Admin.T, "it has landed", func() bool { return len(r.RolesOf(input.RoleAssignment.PrincipalID)) == 1 })
	r.Pause(tailspin)
	return request
}

func TestAGrantThatLandedWithNoAnswerEndsOnTimeUnderAPause(t *testing.T) {
	t.Parallel()
	for name, term := range map[string]func(*api.RequestInput){
		"expiresAt": func(input *api.RequestInput) { input.ExpiresAt = time.Now().Add(8 * time.Second) },
		"expiresIn": func(input *api.RequestInput) { input.ExpiresIn = "PT4S" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			principal := uuid.New()
			input := tailspin.Grant(group, principal, rig.Reader)
			term(&input)
			landedAndPaused(r, input)

			// Well within the two minutes after which a doubt is read.
			rig.Eventually(t, "the role has gone", func() bool { return len(r.RolesOf(principal)) == 0 })
			history := rig.List[api.HoldRecord](r.Admin, "/v1/access/history?principalId="+principal.String())
			require.Len(t, history, 1)
			require.True(t, history[0].Unconfirmed)
		})
	}
}

func TestAGrantInDoubtThatCannotBeDeletedIsOverdue(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(2*time.Second), rig.WithMetrics)
	principal := uuid.New()
	input := tailspin.Grant(group, principal, rig.Reader)
	input.ExpiresIn = "PT3S"
	throttle(r, http.MethodDelete, armid.RoleAssignment)
	request := landedAndPaused(r, input)

	rig.Eventually(t, "it is overdue", func() bool { return r.Admin.Assignment(request.AssignmentID).Overdue })
	require.Equal(t, api.AssignmentStatusPending, r.Admin.Assignment(request.AssignmentID).Status)
	require.Contains(t, r.Metrics(), "tenantry_removals_overdue 1")

	r.Sim.ClearFaults()
	rig.Eventually(t, "it is no longer overdue", func() bool { return !r.Admin.Assignment(request.AssignmentID).Overdue })
	require.Empty(t, r.RolesOf(principal))
	require.Contains(t, r.Metrics(), "tenantry_removals_overdue 0")
	require.NotZero(t, rig.List[api.HoldRecord](r.Admin, "/v1/access/history?principalId="+principal.String())[0].EndedAt)
}

func TestARemovalAfterAWriteInDoubtSucceedsOnlyOnTheLaterRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(5*time.Second))
	principal := uuid.New()
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(armid.RoleAssignment), ApplyAfterMs: 3000})
	made := r.Admin.Apply(tailspin.Grant(group, principal, rig.Reader))

	removal := r.Admin.Submit(rig.Remove(made))
	untilWaiting(r, removal, "WriteInDoubt")
	done := r.Admin.Succeeded(r.Admin.Wait(removal.ID))
	require.GreaterOrEqual(t, done.FinishedAt.Sub(made.CreatedAt), 5*time.Second)
	require.Equal(t, api.ActionDelete, done.Plan.Steps[0].Action)
	require.Empty(t, r.RolesOf(principal))
}

func TestALaterGrantDoesNotWaitForARemovalsLaterRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(6*time.Second))
	input := tailspin.Grant(group, uuid.New(), rig.Reader)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(armid.RoleAssignment), Drop: true})
	removal := r.Admin.Submit(rig.Remove(r.Admin.Apply(input)))
	untilWaiting(r, removal, "WriteInDoubt")

	again := r.Admin.Apply(input)
	done := r.Admin.Succeeded(r.Admin.Wait(removal.ID))
	require.True(t, again.FinishedAt.Before(done.FinishedAt))
	require.Len(t, r.RolesOf(input.RoleAssignment.PrincipalID), 1)
}

func TestOffboardingATenantDeletesWhatACanceledWriteLeftBeforeTheDelegationGoes(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(6*time.Second))
	delegation := r.Admin.Apply(delegationTo())
	landsWithNoAnswer(r, armid.PolicyAssignment)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(armid.RoleAssignment), Times: -1, Status: http.StatusServiceUnavailable})
	policy := r.Admin.Submit(fabrikam.TagPolicy(fabrikam.Subscription(1), "tags"))
	untilWaiting(r, policy, "Unavailable")
	rig.As[api.Request](r.Admin.Do(http.MethodPost, "/v1/requests/"+policy.ID+"/cancel", nil), http.StatusOK)
	require.Len(t, r.Sim.Resources(string(armid.PolicyAssignment)), 1)

	seeThrough(r.Admin, offboardTenant(r.Admin, fabrikam, api.OffboardInputModeRemove))
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(delegation.AssignmentID).Status)
}

func TestARemovalDeletesAPartThatLandedWithNoAnswer(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(5*time.Second))
	principal := uuid.New()
	r.Admin.Publish("team", "", rig.RoleArtifact(rig.Reader, principal))
	landsWithNoAnswer(r, armid.RoleAssignment)
	throttle(r, http.MethodPut, armid.RoleAssignment)
	request := r.Admin.Submit(tailspin.Assign("team"))
	untilWaiting(r, request, "Unavailable")
	require.Len(t, r.RolesOf(principal), 1)

	r.Admin.Apply(rig.Remove(request))
	require.Empty(t, r.RolesOf(principal))
}

func TestAnExpiryLeavesTheOfferOfADelegationThatIsStillBeingTried(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(2*time.Second))
	input := tailspin.Delegate(tailspin.Subscription(1), "operations")
	input.ExpiresIn = "PT2S"
	delegations := func() int { return len(r.Sim.Resources(string(armid.RegistrationAssignment))) }
	before := delegations()
	landsWithNoAnswer(r, armid.RegistrationAssignment)
	throttle(r, http.MethodPut, armid.RegistrationAssignment)
	request := r.Admin.Submit(input)
	rig.Eventually(t, "it has landed", func() bool { return delegations() > before })
	rig.Eventually(t, "its time is up", func() bool { return delegations() == before })

	r.Sim.ClearFaults()
	r.Admin.Succeeded(r.Admin.Wait(request.ID))
	untilStatus(r, request.AssignmentID, api.AssignmentStatusRemoved)
	require.Equal(t, before, delegations())
}

func TestADelegationAskedForAgainKeepsItsOfferThroughARemovalsLaterRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Doubt(3*time.Second))
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: string(armid.RegistrationAssignment), Drop: true})
	first := r.Admin.Submit(delegationTo())
	rig.Eventually(t, "it has been tried", func() bool { return len(r.Writes()) > 1 })
	removal, again := r.Admin.Submit(rig.Remove(first)), r.Admin.Submit(delegationTo())

	r.Admin.Succeeded(r.Admin.Wait(removal.ID))
	require.NotEmpty(t, offerOf(r, r.Admin.Succeeded(r.Admin.Wait(again.ID))))
	require.Equal(t, api.AssignmentStatusActive, r.Admin.Assignment(again.AssignmentID).Status)
}
