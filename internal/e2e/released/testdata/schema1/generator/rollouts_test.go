package generator

import (
	"net/http"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const eachSubscription = "/subscriptions/{subscriptionId}"

// readers is a rollout that gives one user Reader on some of a tenant's subscriptions.
func readers(reference string, tenant rig.Tenant, user int, subscriptions ...int) api.RolloutInput {
	grant := tenant.Grant(eachSubscription, tenant.User(user), rig.Reader).RoleAssignment
	return api.RolloutInput{Reference: reference, Targets: selecting(tenant, subscriptions...), Requests: []api.RolloutRequest{{RoleAssignment: grant}}}
}

func selecting(tenant rig.Tenant, subscriptions ...int) (selector api.RolloutSelector) {
	for _, n := range subscriptions {
		selector.SubscriptionIds = append(selector.SubscriptionIds, uuid.MustParse(path.Base(tenant.Subscription(n))))
	}
	return selector
}

// roll makes a call that answers with a rollout, and waits until that has this status.
func roll(u *rig.User, path string, body any, status api.RolloutStatus) api.Rollout {
	u.T.Helper()
	rollout := post[api.Rollout](u, "/v1/rollouts"+path, body)
	rig.Eventually(u.T, rollout.Reference+" is "+string(status), func() bool {
		rollout = rig.Get[api.Rollout](u, "/v1/rollouts/"+rollout.ID)
		return rollout.Status == status
	})
	return rollout
}

func (w *world) finishedRollouts() {
	// The rollout changes this policy's tag and takes away its end. A rollback must put both back.
	w.Admin.Apply(named("before-rollout", lasting(longTerm, requireTag(home, home.Subscription(2), "before"))))
	change := readers("rollout-succeeded", home, 60, 2)
	// The policy comes first, since this release cannot roll back a new grant that is followed by a change.
	policy := api.RolloutRequest{PolicyAssignment: requireTag(home, eachSubscription, "after").PolicyAssignment}
	change.Requests = slices.Insert(change.Requests, 0, policy)
	roll(w.Admin, "", change, api.RolloutStatusSucceeded)

	w.lockOnce(home.Subscription(2))
	roll(w.Admin, "", readers("rollout-failed", home, 61, 2), api.RolloutStatusFailed)

	undone := roll(w.Admin, "", confirming(readers("rollout-undone", tailspin, 62, 3, 4)), api.RolloutStatusPaused)
	roll(w.Admin, "/"+undone.ID+"/rollback", nil, api.RolloutStatusSucceeded)
}

// confirming makes a rollout pause after its first target.
func confirming(input api.RolloutInput) api.RolloutInput {
	input.Waves, input.ConfirmWaves = []string{"1"}, true
	return input
}

func (w *world) waitingRollouts() {
	roll(w.Admin, "", confirming(readers("rollout-paused", tailspin, 63, 3, 4)), api.RolloutStatusPaused)
	roll(w.requester, "", readers("rollout-awaiting-approval", tailspin, 64, 2), api.RolloutStatusAwaitingApproval)

	monitoring := &api.Delegation{
		Scope: eachSubscription, Name: "Monitoring",
		Authorizations: []api.Authorization{{PrincipalID: home.User(65), RoleDefinitionID: rig.Reader}},
	}
	delegating := api.RolloutInput{Reference: "rollout-awaiting-customer", Targets: selecting(contoso, 1), Requests: []api.RolloutRequest{{Delegation: monitoring}}}
	roll(w.Admin, "", delegating, api.RolloutStatusAwaitingCustomer)
}

// runningRollout is approved and in its second wave, of which one target is done and one is throttled. A third wave is pending.
func (w *world) runningRollout() {
	w.throttle(http.MethodPut, tailspin.Subscription(3)+grants)
	input := readers("rollout-running", tailspin, 66, 1, 2, 3, 4)
	input.Waves = []string{"1", "3"}
	asked := roll(w.requester, "", input, api.RolloutStatusAwaitingApproval)
	roll(w.approver, "/"+asked.ID+"/approve", api.ApprovalInput{PlanHash: asked.Plan.Hash}, api.RolloutStatusRunning)

	rig.Eventually(w.t, "the rollout is in the middle of a wave", func() bool {
		counts := rig.Get[api.Rollout](w.Admin, "/v1/rollouts/"+asked.ID).Counts
		return counts == api.RolloutCounts{Total: 4, Succeeded: 2, Running: 1, Pending: 1}
	})
	running := rig.List[api.RolloutTarget](w.Admin, "/v1/rollouts/"+asked.ID+"/targets?status=Running")
	w.awaitWaiting(running[0].RequestIds[0], "Throttled")
}
