package rollout_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func regions(selector api.RolloutSelector) api.RolloutInput {
	return api.RolloutInput{Targets: selector, Requests: []api.RolloutRequest{{PolicyAssignment: rig.AddedTenant{Scope: anywhere}.Policy("regions").PolicyAssignment}}}
}

func failWrites(r *rig.Rig, url string, status int) {
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: url, Times: -1, Status: status, Headers: map[string]string{"Retry-After": "600"}})
}

// waitsAs returns the rollout once so many targets have succeeded, and it says that so many wait.
func waitsAs(r *rig.Rig, rollout api.Rollout, succeeded, waiting int, reason string) api.Rollout {
	r.Admin.T.Helper()
	want := api.Waiting{Reason: reason, Detail: fmt.Sprintf("Targets are waiting: %d as %s. Their requests say more.", waiting, reason)}
	rig.Eventually(r.Admin.T, want.Detail, func() bool {
		rollout = rig.Get[api.Rollout](r.Admin, rollouts+"/"+rollout.ID)
		return rollout.Counts.Succeeded == succeeded && rollout.Waiting != nil && *rollout.Waiting == want
	})
	require.Equal(r.Admin.T, api.RolloutStatusRunning, rollout.Status)
	return rollout
}

func TestATenantThatWaitsDoesNotHoldUpTheOthersInItsWave(t *testing.T) {
	t.Parallel()
	const inTailspin = "/subscriptions/dddddddd"
	for reason, holdUp := range map[string]func(*rig.Rig){
		"Paused":      func(r *rig.Rig) { r.Pause(rig.Tailspin) },
		"Unavailable": func(r *rig.Rig) { failWrites(r, inTailspin, http.StatusServiceUnavailable) },
		"Throttled":   func(r *rig.Rig) { failWrites(r, inTailspin, http.StatusTooManyRequests) },
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, customers(20), func(o *sandbox.Options) { o.Subscriptions = 40 })
			selector := tenants(rig.Tailspin)
			for _, customer := range rig.Added(r.Sim) {
				selector.TenantIds = append(selector.TenantIds, customer.ID)
			}
			holdUp(r)
			rollout := waitsAs(r, rig.As[api.Rollout](post(r.Admin, rollouts, regions(selector)), http.StatusAccepted), 20, 40, reason)
			if reason == "Paused" {
				r.Resume(rig.Tailspin)
				require.Nil(t, rests(r.Admin, rollout, api.RolloutStatusSucceeded).Waiting)
			}
		})
	}
}

func TestTargetsThatWaitGiveUpTheirPlacesAndStillFewAreReached(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(140))
	failWrites(r, "policyAssignments", http.StatusServiceUnavailable)
	rollout := waitsAs(r, rig.As[api.Rollout](post(r.Admin, rollouts, regions(fleet)), http.StatusAccepted), 0, 128, "Unavailable")
	require.Equal(t, 12, rollout.Counts.Pending)
}

func TestAPausedInstallationDoesNotWidenARollout(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, customers(40))
	rig.As[api.Installation](post(r.Admin, "/v1/installation/pause", nil), http.StatusOK)
	rollout := waitsAs(r, rig.As[api.Rollout](post(r.Admin, rollouts, regions(fleet)), http.StatusAccepted), 0, 32, "Paused")
	require.Equal(t, 8, rollout.Counts.Pending)
}
