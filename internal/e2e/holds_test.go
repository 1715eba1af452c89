package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func endHold(made api.Request, hold api.Hold) api.RequestInput {
	return with(rig.Remove(made), func(in *api.RequestInput) { in.Removal.HoldID = hold.ID })
}

func TestOverlappingHoldsShareOneGrantWhichGoesWithTheLast(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u, input := r.Admin, reader()
	long := r.As("requester").Apply(timed(input, "PT1H"))
	u.Apply(timed(input, "PT0.2S"))
	rig.Eventually(t, "the short hold ends", func() bool { return len(u.Assignment(long.AssignmentID).Holds) == 1 })
	a := u.Assignment(long.AssignmentID)
	require.Equal(t, long.ID, a.Holds[0].RequestID)
	require.Equal(t, a.Holds[0].Since.Add(time.Hour), a.ExpiresAt, "expiresIn counts from when the step was done")
	require.Len(t, r.Writes(), 1)

	u.Apply(timed(input, "PT2H"))
	u.Apply(endHold(long, a.Holds[0]))
	require.Len(t, grantsOf(t, r, input.RoleAssignment.PrincipalID), 1)
	u.Post(endHold(long, a.Holds[0])).Problem(http.StatusConflict, "HoldNotFound")
	u.Apply(endHold(long, u.Assignment(a.ID).Holds[0]))
	require.Empty(t, grantsOf(t, r, input.RoleAssignment.PrincipalID))
}

func TestAnAssignmentHasOneContent(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u, input := r.Admin, reader()
	r.As("approver").Apply(timed(input, "PT1H"))
	require.Contains(t, r.As("requester").Post(timed(conditional(input), "PT2H")).Problem(http.StatusForbidden, "Forbidden").Detail, "endHolds")
	require.Len(t, u.Assignment(u.Apply(conditional(input)).AssignmentID).Holds, 2, "a change keeps the other's hold")

	own := reader()
	u.Apply(own)
	u.Post(timed(conditional(own), "PT1H")).Problem(http.StatusConflict, "HeldLonger")
	// A description is no reason to refuse a hold, nor may a short hold rewrite it.
	described := u.Apply(timed(with(own, func(in *api.RequestInput) { in.RoleAssignment.Description = "brief" }), "PT1H"))
	require.Equal(t, []api.Action{api.ActionNone}, actions(described))
	require.Empty(t, u.Assignment(described.AssignmentID).RoleAssignment.Description)

	policy := tailspin.TagPolicy(tailspin.Group("rg-app"), "tags")
	assigned := u.Apply(policy)
	u.Post(timed(policy, "PT1H")).Problem(http.StatusConflict, "HeldLonger")
	part := u.Assignment(assigned.Plan.Steps[1].AssignmentID)
	require.Equal(t, assigned.AssignmentID, part.Holds[0].HeldBy)
	same := api.RequestInput{TenantID: tailspin.ID(), RoleAssignment: part.RoleAssignment}
	u.Post(conditional(same)).Problem(http.StatusConflict, "HeldByAssignment")
	removal := api.RequestInput{TenantID: tailspin.ID(), Removal: &api.Removal{AssignmentID: part.ID}}
	require.Contains(t, u.Post(removal).Problem(http.StatusConflict, "InUse").Detail, assigned.AssignmentID)

	// Held for its own sake too, the identity's grant outlives the policy.
	u.Apply(same)
	require.Equal(t, []api.Action{api.ActionNone, api.ActionDelete}, actions(u.Apply(rig.Remove(assigned))))
	require.Len(t, grantsOf(t, r, part.RoleAssignment.PrincipalID), 1)
}

func TestATimedPolicyGoesWithItsIdentitysGrantsFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	assigned := r.Admin.Apply(timed(contoso.TagPolicy(contoso.Group("rg-app"), "tags"), "PT0.3S"))
	awaitRemoved(r.Admin, assigned.AssignmentID)
	writes := r.Writes()
	require.Len(t, writes, 4)
	require.Contains(t, writes[2].URL, "/roleAssignments/")
	require.Contains(t, writes[3].URL, "/policyAssignments/")
	require.Equal(t, "expiry", rig.List[api.Request](r.Admin, "/v1/requests?kind=removal")[0].RequestedBy.System)
}

func TestWhatExpiredDuringDowntimeGoesAtOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	workers := r.Replica()
	made := r.Admin.Apply(with(reader(), func(in *api.RequestInput) { in.ExpiresIn = "PT1S" }))
	require.NoError(t, workers.Close())
	late := r.Admin.Submit(with(reader(), func(in *api.RequestInput) { in.ExpiresAt = time.Now().Add(2 * time.Second) }))
	rig.Eventually(t, "both times have passed", func() bool { return time.Now().After(late.ExpiresAt) })

	r.Replica()
	awaitRemoved(r.Admin, made.AssignmentID)
	require.Equal(t, "Expired", r.Admin.Wait(late.ID).Error.Code)
	require.Empty(t, grantsOf(t, r, late.RoleAssignment.PrincipalID))
}

func TestAnExpiryThatCannotBeDoneIsShownCountedAndRetried(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	lock := tailspin.Group("rg-app") + "/providers/Microsoft.Authorization/locks/keep"
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": {"level": "CanNotDelete"}}`, lock))
	made := r.Admin.Apply(timed(reader(), "PT0.1S"))
	rig.Eventually(t, "it is overdue", func() bool { return r.Admin.Assignment(made.AssignmentID).Overdue })
	rig.Eventually(t, "the removal has failed", func() bool { return len(rig.List[api.Request](r.Admin, "/v1/requests?status=Failed")) > 0 })
	backlog, err := r.App.Store().Backlog(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, backlog.Overdue)

	r.Sim.Remove(lock)
	awaitRemoved(r.Admin, made.AssignmentID)
}

func TestAReleaseLeavesTheThingInAzure(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	assigned := r.Admin.Apply(tailspin.TagPolicy(tailspin.Group("rg-app"), "tags"))
	r.Sim.ClearCalls()
	r.Admin.Apply(with(rig.Remove(assigned), func(in *api.RequestInput) { in.Removal.Release = true }))
	require.Empty(t, r.Writes())
	for _, step := range assigned.Plan.Steps {
		require.Equal(t, api.AssignmentStatusReleased, r.Admin.Assignment(step.AssignmentID).Status)
	}
	r.Admin.Apply(rig.Remove(assigned))
	require.Empty(t, r.Writes(), "what was released is no longer Tenantry's to delete")
}

func TestAPauseStopsGrantsWhileRemovalsFlow(t *testing.T) {
	t.Parallel()
	for _, path := range []string{tailspin.Path(), "/v1/installation"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t)
			u, renewed, undone := r.Admin, reader(), reader()
			first, standing := u.Apply(timed(renewed, "PT1H")), u.Apply(undone)
			require.Equal(t, http.StatusOK, post(u, path+"/pause", nil).Status)

			renewal, repeat := waiting(u, u.Submit(renewed).ID, "Paused"), waiting(u, u.Submit(undone).ID, "Paused")
			u.Apply(endHold(first, u.Assignment(first.AssignmentID).Holds[0]))
			require.Empty(t, grantsOf(t, r, renewed.RoleAssignment.PrincipalID), "a removal does not wait behind a paused grant")
			require.Equal(t, []string{"request.accepted", "azure.written", "request.succeeded"}, eventTypes(u, u.Apply(rig.Remove(standing)).ID), "one delete")
			require.Equal(t, "Superseded", u.Request(repeat.ID).Error.Code)
			if path == tailspin.Path() {
				u.Apply(home.Grant(home.Subscription(1), uuid.New(), rig.Reader))
			}

			require.Equal(t, http.StatusOK, post(u, path+"/resume", nil).Status)
			u.Succeeded(renewal)
			require.Len(t, grantsOf(t, r, renewed.RoleAssignment.PrincipalID), 1)
			require.Empty(t, grantsOf(t, r, undone.RoleAssignment.PrincipalID))
		})
	}
}

func TestOffboardingAPrincipalRemovesAllThatTenantryGrantedIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u, leaver, stays := r.Admin, uuid.New(), reader()
	u.ApplyAll(tailspin.Grant(tailspin.Vault(), leaver, rig.Reader), timed(home.Grant("/", leaver, rig.Owner), "P1D"), stays)
	theirs := plantGrant(r, tailspin.Grant(tailspin.Subscription(2), leaver, rig.Reader))
	pending := r.As("requester").Submit(tailspin.Grant(tailspin.Vault(), leaver, rig.Contributor))
	path := "/v1/principals/" + leaver.String() + "/offboard"

	require.Len(t, rig.As[api.RequestList](post(u, path+"?dryRun=true", nil), http.StatusOK).Value, 3)
	require.Equal(t, http.StatusForbidden, post(r.As("approver"), path, nil).Status, "it would only end others' holds")
	require.Len(t, grantsOf(t, r, leaver), 3)
	for _, removal := range rig.As[api.RequestList](post(u, path, nil), http.StatusAccepted).Value {
		u.Succeeded(removal)
	}
	require.Len(t, grantsOf(t, r, leaver), 1)
	require.NotNil(t, r.Object(armid.RoleAssignment, theirs))
	require.Equal(t, "Superseded", u.Request(pending.ID).Error.Code)
	require.Len(t, grantsOf(t, r, stays.RoleAssignment.PrincipalID), 1)
	require.Empty(t, rig.As[api.RequestList](post(u, path, nil), http.StatusAccepted).Value)
}

func TestOffboardingATenantRemovesTheDelegationLast(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	u.Apply(fabrikam.Delegate(fabrikam.Subscription(1), "Managed services"))
	u.ApplyAll(fabrikam.TagPolicy(fabrikam.Group("rg-app"), "tags"), fabrikam.TagPolicy(fabrikam.Group("rg-data"), "tags"))
	u.Do(http.MethodDelete, fabrikam.Path(), nil).Problem(http.StatusConflict, "TenantInUse")
	offboard := func() (statuses []api.RequestStatus) {
		for _, removal := range rig.As[api.RequestList](post(u, fabrikam.Path()+"/offboard", `{"mode": "remove"}`), http.StatusAccepted).Value {
			statuses = append(statuses, u.Wait(removal.ID).Status)
		}
		return statuses
	}

	r.Sim.AddFault(refuse("DELETE", "rg-data", 1, http.StatusConflict, "ScopeLocked"))
	require.Equal(t, api.RequestStatusFailed, offboard()[2], "the way in is kept while anything is left")
	r.Sim.ClearCalls()
	require.Equal(t, []api.RequestStatus{api.RequestStatusSucceeded, api.RequestStatusSucceeded}, offboard())
	require.Equal(t, 2, slices.IndexFunc(r.Writes(), func(call azuresim.Call) bool { return strings.Contains(call.URL, "ManagedServices") }))

	require.Equal(t, http.StatusNoContent, u.Do(http.MethodDelete, fabrikam.Path(), nil).Status)
	require.NotEmpty(t, rig.List[api.Request](u, "/v1/requests?tenantId="+fabrikam.ID().String()), "its history is kept")
}
