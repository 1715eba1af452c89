package released_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// downtime is past the release's terms of ten minutes and every retry, and days short of any other end.
const downtime = 15 * time.Minute

func TestTheReleasesUnfinishedWorkIsSeenThrough(t *testing.T) {
	t.Parallel()
	released := stoppedAgo(t, downtime)
	e := estate{
		released: released,
		requests: byReference[api.Request](released, "/v1/requests"),
		rollouts: byReference[api.Rollout](released, "/v1/rollouts"),
		// The port is taken first and given up last, so that no event goes to anyone else.
		receiver: receive(t, released.WebhookURL),
	}
	e.Rig = released.upgrade(released.load())
	e = e.in(t)
	require.Len(t, e.timedObjects(), 6, "a grant, a policy and its identity's grant, and a blueprint's grant and two stacks")
	require.Len(t, e.grantsTo(home.User(50)), 1, "the grant that landed after its removal")

	// The customers act first, since a request that has waited this long is seldom looked at after the start.
	e.deployTemplate(e.request("awaiting-customer"))
	e.deployTemplate(e.request("rollout-awaiting-customer"))
	e.Replica()

	for _, check := range []struct {
		name string
		run  func(estate)
	}{
		{"timed holds end", timedHoldsEnd},
		{"a shared role goes with its last hold", aSharedRoleGoesWithItsLastHold},
		{"approved requests run", approvedRequestsRun},
		{"a paused tenant goes on in order", aPausedTenantGoesOnInOrder},
		{"the customer's deployment is seen", theCustomersDeploymentIsSeen},
		{"a queued blueprint is deployed", aQueuedBlueprintIsDeployed},
		{"a remediation is followed to its end", aRemediationIsFollowedToItsEnd},
		{"a failed request is retried", aFailedRequestIsRetried},
		{"rollouts finish", rolloutsFinish},
		{"a finished rollout rolls back", aFinishedRolloutRollsBack},
		{"drift is repaired where that was asked for", driftIsRepairedWhereAskedFor},
		{"what was adopted is deleted and what was found is left", ownershipIsRemembered},
		{"an idempotency key replays", anIdempotencyKeyReplays},
		{"doubts settle", doubtsSettle},
		{"the webhook's retry is delivered", theWebhooksRetryIsDelivered},
		{"nothing is left over", nothingIsLeftOver},
	} {
		// Later checks build on earlier ones, and each would wait a minute in vain.
		if !t.Run(check.name, func(t *testing.T) { check.run(e.in(t)) }) {
			return
		}
	}
}

func nothingIsLeftOver(e estate) {
	for _, tenant := range []rig.Tenant{home, contoso, fabrikam, tailspin, woodgrove} {
		rig.Eventually(e.t, "every request has ended", func() bool { return rig.Get[api.Tenant](e.admin, tenant.Path()).Backlog == 0 })
		rig.Eventually(e.t, "a sweep has checked everything", func() bool { return e.sweep(tenant).Unchecked == 0 })
	}
	var unsuccessful []string
	for _, request := range rig.List[api.Request](e.admin, "/v1/requests") {
		if request.Status != api.RequestStatusSucceeded {
			unsuccessful = append(unsuccessful, request.ID)
		}
	}
	require.ElementsMatch(e.t, []string{e.request("failed").ID, e.request("rejected").ID, e.request("rollout-failed").ID}, unsuccessful)

	// Today's comparison with Azure finds fault only with what the release did.
	for status, reference := range map[string]string{"Drifted": "drifted", "Unreachable": "unreachable"} {
		found := rig.List[api.Assignment](e.admin, "/v1/assignments?status="+status)
		require.Len(e.t, found, 1, status)
		require.Equal(e.t, e.request(reference).AssignmentID, found[0].ID)
	}
}
