package generator

import (
	"net/http"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// contributor needs an approval when the requester asks for it.
func contributor(reference string, user int) api.RequestInput {
	return named(reference, tailspin.Grant(tailspin.Group("rg-data"), tailspin.User(user), rig.Contributor))
}

func (w *world) approvals() {
	run(w.requester, lasting(longTerm, contributor("awaiting-approval", 40)), api.RequestStatusAwaitingApproval)

	rejected := run(w.requester, contributor("rejected", 41), api.RequestStatusAwaitingApproval)
	post[api.Request](w.approver, "/v1/requests/"+rejected.ID+"/reject", api.RejectionInput{Reason: "Reader is enough."})
}

func (w *world) customers() {
	w.Admin.Apply(named("delegation", fabrikam.Delegate(fabrikam.Subscription(1), "Managed services")))

	scope := woodgrove.Subscription(1)
	post[api.RequestList](w.Admin, "/v1/requests/batch", api.Batch{Requests: []api.RequestInput{
		named("awaiting-customer", woodgrove.Delegate(scope, "Managed services")),
		named("after-customer", woodgrove.TagPolicy(scope, "tags")),
	}})
}

// pausedTenant has a request that waits for the pause to end, and a change to the same policy behind it.
func (w *world) pausedTenant() {
	post[api.Tenant](w.Admin, fabrikam.Path()+"/pause", nil)
	w.awaitRow("deliveries WHERE status = 'Retrying'")

	scope := fabrikam.Subscription(1)
	first := w.Admin.Submit(named("paused", requireTag(fabrikam, scope, "first")))
	w.awaitWaiting(first.ID, "Paused")
	second := w.Admin.Submit(named("behind-paused", requireTag(fabrikam, scope, "second")))
	w.awaitWaiting(second.ID, "EarlierRequest")
}

// acceptedWithoutWorkers is what no worker has seen.
func (w *world) acceptedWithoutWorkers() {
	asked := run(w.requester, contributor("approved", 42), api.RequestStatusAwaitingApproval)
	rig.As[api.Request](w.approver.Approve(asked), http.StatusOK)

	w.Admin.Submit(named("queued-blueprint", assignZone(2)))
	post[api.Rollout](w.Admin, "/v1/rollouts", readers("rollout-queued", tailspin, 43, 2))
}
