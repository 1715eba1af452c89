package rollout_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestEachTargetRunsOnceThroughAKill(t *testing.T) {
	t.Parallel()
	const total = 12
	server, err := process.Build(t.Context(), t.TempDir(), "server")
	require.NoError(t, err)
	r := rig.Start(t, customers(total), rig.NoWorkers)
	accepted := rig.As[api.Rollout](post(r.Admin, rollouts, tagging(fleet, "project", "1", "50%")), http.StatusAccepted)
	held := targets(r.Admin, accepted, "")[2].SubscriptionID.String()
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: held, Apply: true, DelayMs: 60_000})

	replica, err := process.Serve(t.Context(), server, r.ConfigFile, t.Output())
	require.NoError(t, err)
	rig.Eventually(t, "the second wave waits for one call", func() bool {
		return len(tags(t, r)) == total/2 && rig.Get[api.Rollout](r.Admin, rollouts+"/"+accepted.ID).Counts.Running == 1
	})
	require.Error(t, replica.End(os.Kill))

	r.Replica()
	require.Equal(t, api.RolloutCounts{Total: total, Succeeded: total}, rests(r.Admin, accepted, api.RolloutStatusSucceeded).Counts)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), total)
	require.Len(t, tags(t, r), total)
}
