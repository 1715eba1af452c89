package released_test

import (
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func approvedRequestsRun(e estate) {
	contributor := []grant{{rig.Contributor, tailspin.Group("rg-data")}}
	e.succeeds("approved")
	require.Equal(e.t, contributor, e.grantsTo(tailspin.User(42)))

	require.Empty(e.t, e.grantsTo(tailspin.User(40)))
	rig.As[api.Request](e.As("approver").In(e.t).Approve(e.request("awaiting-approval")), http.StatusOK)
	e.succeeds("awaiting-approval")
	require.Equal(e.t, contributor, e.grantsTo(tailspin.User(40)))
	require.WithinDuration(e.t, time.Now().Add(30*24*time.Hour), e.assignment("awaiting-approval").ExpiresAt, 10*time.Minute)
}

func aPausedTenantGoesOnInOrder(e estate) {
	require.Nil(e.t, e.policy(fabrikam.Subscription(1), "require-tag"))
	rig.As[api.Tenant](e.admin.Do(http.MethodPost, fabrikam.Path()+"/resume", nil), http.StatusOK)
	e.succeeds("paused")
	e.succeeds("behind-paused")
	require.Equal(e.t, "second", e.requiredTag(fabrikam.Subscription(1)))
}

func theCustomersDeploymentIsSeen(e estate) {
	e.succeeds("awaiting-customer")
	e.succeeds("after-customer")
	identity := rig.Field[string](e.t, e.policy(woodgrove.Subscription(1), "tags"), "identity", "principalId")
	require.Equal(e.t, []grant{{rig.Contributor, woodgrove.Subscription(1)}}, e.grantsTo(identity))
}

func aQueuedBlueprintIsDeployed(e estate) {
	e.succeeds("queued-blueprint")
	group := tailspin.Subscription(2) + "/resourceGroups/rg-zone"
	require.Equal(e.t, []grant{{rig.Reader, group}}, e.grantsTo(tailspin.User(20)))

	var deployed []string
	for _, stack := range e.Sim.Resources(string(armid.DeploymentStack)) {
		for _, resource := range rig.Field[[]struct{ ID string }](e.t, stack, "properties", "resources") {
			deployed = append(deployed, resource.ID)
		}
	}
	// The subnet's name comes from the first template's output.
	require.Contains(e.t, deployed, group+"/providers/Microsoft.Network/virtualNetworks/vnet-zone/subnets/workloads")
}

func aRemediationIsFollowedToItsEnd(e estate) {
	e.succeeds("remediation")
	for _, write := range e.Writes() {
		require.NotContains(e.t, strings.ToLower(write.URL), "/remediations/", "the task that the release started is not started again")
	}
}

func aFailedRequestIsRetried(e estate) {
	answer := e.admin.Do(http.MethodPost, "/v1/requests/"+e.request("failed").ID+"/retry", nil)
	e.admin.Succeeded(rig.As[api.Request](answer, http.StatusAccepted))
	require.Equal(e.t, []grant{{rig.Reader, home.Group("rg-app")}}, e.grantsTo(home.User(15)))
}

func anIdempotencyKeyReplays(e estate) {
	answer := e.admin.Post(e.released.IdempotentBody, "Idempotency-Key", e.released.IdempotencyKey)
	require.Equal(e.t, e.request("idempotent").ID, rig.As[api.Request](answer, http.StatusAccepted).ID)
}
