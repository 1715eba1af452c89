package released_test

import (
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func rolloutsFinish(e estate) {
	asked := e.rollout("rollout-awaiting-approval")
	approval := api.ApprovalInput{PlanHash: asked.Plan.Hash}
	rig.As[api.Rollout](e.As("approver").In(e.t).Do(http.MethodPost, "/v1/rollouts/"+asked.ID+"/approve", approval), http.StatusOK)
	e.steer("rollout-paused", "resume", http.StatusOK)
	e.steer("rollout-failed", "retry", http.StatusAccepted)

	for _, state := range []string{"running", "queued", "awaiting-approval", "awaiting-customer", "paused", "failed"} {
		e.rolloutSucceeds(e.rollout("rollout-" + state).ID)
	}
	require.Equal(e.t, readerOn(tailspin, 1, 2, 3, 4), e.grantsTo(tailspin.User(66)), "running")
	require.Equal(e.t, readerOn(tailspin, 2), e.grantsTo(tailspin.User(43)), "queued")
	require.Equal(e.t, readerOn(tailspin, 2), e.grantsTo(tailspin.User(64)), "awaiting approval")
	require.Equal(e.t, readerOn(tailspin, 3, 4), e.grantsTo(tailspin.User(63)), "paused")
	require.Equal(e.t, readerOn(home, 2), e.grantsTo(home.User(61)), "failed")
	require.Empty(e.t, e.grantsTo(tailspin.User(62)), "rolled back by the release")
}

func aFinishedRolloutRollsBack(e estate) {
	scope := home.Subscription(2)
	require.Equal(e.t, "after", e.requiredTag(scope))
	require.Equal(e.t, readerOn(home, 2), e.grantsTo(home.User(60)))

	e.rolloutSucceeds(e.steer("rollout-succeeded", "rollback", http.StatusAccepted))
	require.Equal(e.t, "before", e.requiredTag(scope))
	require.Empty(e.t, e.grantsTo(home.User(60)))
	firstEnd := e.request("before-rollout").FinishedAt.Add(30 * 24 * time.Hour)
	require.WithinDuration(e.t, firstEnd, e.assignment("before-rollout").ExpiresAt, time.Second)
}

func (e estate) rolloutSucceeds(id string) {
	e.t.Helper()
	var rollout api.Rollout
	rig.Eventually(e.t, "the rollout has ended", func() bool {
		rollout = rig.Get[api.Rollout](e.admin, "/v1/rollouts/"+id)
		return !rollout.FinishedAt.IsZero()
	})
	require.Equal(e.t, api.RolloutStatusSucceeded, rollout.Status, "%+v", rollout.Failures)
}

// steer acts on a rollout, and returns the id of the one in the answer.
func (e estate) steer(reference, verb string, status int) string {
	e.t.Helper()
	answer := e.admin.Do(http.MethodPost, "/v1/rollouts/"+e.rollout(reference).ID+"/"+verb, nil)
	return rig.As[api.Rollout](answer, status).ID
}
