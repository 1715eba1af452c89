//go:build unix

package chaos

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func reader() api.RequestInput {
	return rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader)
}

func (c *cluster) puts() int {
	return len(slices.DeleteFunc(c.Sim.Calls(), func(call azuresim.Call) bool { return call.Method != http.MethodPut }))
}

// inACall submits a request, and returns once its write has reached ARM and is held up there by the fault.
func (c *cluster) inACall(fault azuresim.Fault) api.Request {
	fault.Method = http.MethodPut
	c.Sim.AddFault(fault)
	submitted := c.admin.Submit(reader())
	rig.Eventually(c.t, "ARM has the write", func() bool { return c.puts() == 1 })
	return submitted
}

func TestAReplicaKilledAfterARMAppliedItsWriteIsTakenOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, sandbox.Options{})
	before := observed(t, c.Sim)
	submitted := c.inACall(azuresim.Fault{Apply: true, DelayMs: 60_000})
	c.kill(0)
	c.start(0)

	done := c.admin.Succeeded(submitted)
	require.Len(t, differences(before, observed(t, c.Sim)), 1, "one assignment exists")
	require.Equal(t, api.OriginCreated, c.admin.Assignment(done.AssignmentID).Origin)
	written := rig.List[api.Event](c.admin, "/v1/events?subject="+done.ID)[1]
	require.Equal(t, "NoAnswer", written.Data.Error.Code, "the dead replica's write is on record too")
}

func TestAReplicaThatStallsAndWakesOverwritesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, sandbox.Options{Configure: doubt(time.Second)})
	before := observed(t, c.Sim)
	submitted := c.inACall(azuresim.Fault{Apply: true, DelayMs: 3000})
	c.signal(0, syscall.SIGSTOP)
	c.replicas = append(c.replicas, nil)
	c.start(1)
	c.admin.Apply(rig.Remove(c.admin.Succeeded(submitted)))

	// It wakes with ARM's answer in hand: the grant was made.
	c.signal(0, syscall.SIGCONT)
	require.NoError(t, c.replica(0).End(syscall.SIGTERM))
	c.settle()
	a := c.admin.Assignment(submitted.AssignmentID)
	require.Equal(t, api.AssignmentStatusRemoved, a.Status)
	require.Empty(t, a.Holds)
	require.Empty(t, differences(before, observed(t, c.Sim)))
}

func TestSIGTERMLetsACallEnd(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, sandbox.Options{})
	submitted := c.inACall(azuresim.Fault{DelayMs: 1500})
	require.NoError(t, c.replica(0).End(syscall.SIGTERM))
	require.Equal(t, api.RequestStatusSucceeded, c.admin.Request(submitted.ID).Status)
	require.Equal(t, 1, c.puts())
}

func TestWhilePostgresIsAwayTheAPIAnswers503(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, sandbox.Options{})
	earlier := c.admin.Apply(reader())
	config, err := pgx.ParseConfig(c.Info.DatabaseURL)
	require.NoError(t, err)
	name := config.Database
	config.Database = "postgres"
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	allow := func(allowed string) {
		_, err := conn.Exec(t.Context(), "ALTER DATABASE "+name+" ALLOW_CONNECTIONS "+allowed)
		require.NoError(t, err)
	}

	allow("false")
	_, err = conn.Exec(t.Context(), "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1", name)
	require.NoError(t, err)
	for range 30 { // more than the pool has connections
		answer := c.admin.Post(reader())
		answer.Problem(http.StatusServiceUnavailable, "DatabaseUnavailable")
		require.NotEmpty(t, answer.Header.Get("Retry-After"))
	}
	require.Equal(t, http.StatusServiceUnavailable, c.admin.Do(http.MethodGet, "/v1/requests/"+earlier.ID, nil).Status)
	require.Equal(t, http.StatusServiceUnavailable, c.admin.Do(http.MethodGet, "/readyz", nil).Status)
	require.Equal(t, http.StatusOK, c.admin.Do(http.MethodGet, "/healthz", nil).Status)

	allow("true")
	c.admin.Apply(reader())
	require.Len(t, rig.List[api.Request](c.admin, "/v1/requests"), 2)
}
