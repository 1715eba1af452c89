// Package shares_test holds that no tenant uses up the workers or the calls of another, or those kept for ending access.
package shares_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const home = rig.Home

func workers(n int) rig.Option { return func(o *sandbox.Options) { o.Workers = &n } }

func directTenants(n int) rig.Option {
	return rig.Simulator(func(o *azuresim.Options) { o.DirectTenants = n })
}

func grantAtHome() api.RequestInput { return home.Grant(home.Subscription(1), uuid.New(), rig.Reader) }

func submit(r *rig.Rig, count int, input func(int) api.RequestInput) []api.Request {
	inputs := make([]api.RequestInput, count)
	for i := range inputs {
		inputs[i] = input(i)
	}
	return rig.As[api.RequestList](r.Admin.Do(http.MethodPost, "/v1/requests/batch", api.Batch{Requests: inputs}), http.StatusAccepted).Value
}

// hang has a tenant's writes get no answer for as long as the test runs.
func hang(t *testing.T, r *rig.Rig, scope string) {
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: scope, Times: -1, DelayMs: 600_000})
	t.Cleanup(func() { _ = r.Sim.Close() }) // or the drain would wait for them
}

func count(t *testing.T, r *rig.Rig, query string) (n int) {
	db, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	require.NoError(t, db.QueryRow(t.Context(), query).Scan(&n))
	return n
}

func TestTenantsThatHangLeaveWorkersForAHealthyOne(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, workers(30), directTenants(3))
	for n, tenant := range rig.Added(r.Sim) {
		hang(t, r, tenant.Scope)
		submit(r, 40, func(int) api.RequestInput { return tenant.Grant() })
		rig.Eventually(t, "each grant hangs or is deferred", func() bool {
			return len(r.Writes())+count(t, r, "SELECT count(*) FROM river_job WHERE kind = 'request' AND state = 'scheduled'") == 40*(n+1)
		})
	}

	timed := grantAtHome()
	timed.ExpiresIn = "PT1S"
	made := r.Admin.Apply(timed)
	rig.Eventually(t, "it has expired", func() bool { return r.Admin.Assignment(made.AssignmentID).Status == api.AssignmentStatusRemoved })
	require.Equal(t, 1, count(t, r, "SELECT max((metadata->>'snoozes')::int) FROM river_job WHERE kind = 'request' AND state = 'scheduled'"), "a deferred job does not keep coming back")
}

func TestEndingAccessHasWorkersOfItsOwnAndRemovingAPolicyDoesNot(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, workers(1), directTenants(1))
	tenant := rig.Added(r.Sim)[0]
	role, policy := r.Admin.Apply(tenant.Grant()), r.Admin.Apply(tenant.Policy("regions"))
	hang(t, r, tenant.Scope)
	r.Admin.Submit(tenant.Grant())
	rig.Eventually(t, "the one worker hangs", func() bool { return len(r.Writes()) == 3 })

	removal := r.Admin.Submit(rig.Remove(policy))
	r.Admin.Apply(rig.Remove(role))
	require.Equal(t, api.RequestStatusQueued, r.Admin.Request(removal.ID).Status)
}

func TestDeferredJobsRunOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, workers(12))
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 10, DelayMs: 1000})
	for _, request := range submit(r, 60, func(int) api.RequestInput { return grantAtHome() }) {
		r.Admin.Succeeded(request)
	}
	require.Len(t, r.Writes(), 60)
}

// The rate that is reached is for package throttle's tests, which have a clock of their own.
func TestAProvidersLimitIsLearnedAndEndingAccessGoesFirst(t *testing.T) {
	t.Parallel()
	for name, readings := range map[string]azuresim.Readings{
		"principal": {}, "tenant": {AuthorizationCountsByTenant: true}, "subscription": {AuthorizationCountsBySubscription: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			readings.AuthorizationCallsPerMinute = 60
			// With few workers, few calls are on their way when the first is refused.
			r := rig.Start(t, workers(4), rig.Simulator(func(o *azuresim.Options) { o.Readings = readings }))
			standing := r.Admin.Apply(grantAtHome())
			policies := submit(r, 200, func(i int) api.RequestInput {
				return rig.AddedTenant{ID: home.ID(), Scope: home.Subscription(1 + i%2)}.Policy(fmt.Sprint("regions-", i))
			})
			rig.Eventually(t, "each policy has been tried", func() bool { return count(t, r, "SELECT count(*) FROM requests WHERE status = 'Queued'") == 0 })

			started := time.Now()
			r.Admin.Apply(rig.Remove(standing))
			require.Greater(t, count(t, r, "SELECT count(*) FROM requests WHERE status = 'Running'"), len(policies)/8, "it went before them")
			refused := slices.DeleteFunc(r.Sim.Calls(), func(call azuresim.Call) bool {
				return call.Status != http.StatusTooManyRequests || call.At.After(started)
			})
			require.NotEmpty(t, refused)
			require.Less(t, len(refused), len(policies)/4, "most wait without being refused")
			require.Zero(t, count(t, r, "SELECT count(*) FROM budgets WHERE key ~ '/(reads|writes|deletes)$' AND tokens < 1"), "ARM's own buckets are not emptied")
		})
	}
}
