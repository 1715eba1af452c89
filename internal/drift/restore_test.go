package drift_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// noUsualSweeps leaves only the sweeps that a test asks for, and those that follow an outage.
var noUsualSweeps = rig.Config(func(c *config.Config) { c.Timing.SweepEvery = 10_000 * time.Hour })

func ownPostgres(o *sandbox.Options) { o.DatabaseURL, o.Offline, o.NoSync = "", pgtest.Offline(), true }

// replace starts a replica, which becomes the one that the rig calls and stops.
func replace(t *testing.T, r *rig.Rig) {
	t.Helper()
	replica, err := app.Start(t.Context(), r.Config, app.Options{LogWriter: t.Output(), Offline: pgtest.Offline(), NoSync: true})
	require.NoError(t, err)
	r.App, r.Info.API = replica, replica.URL()
	r.Admin = r.As("admin")
}

// backUp copies the rig's database between two runs of its replica. The function stops the replica and puts the copy in use.
func backUp(t *testing.T, r *rig.Rig) (restore func()) {
	t.Helper()
	require.NoError(t, r.App.Close())
	live, err := url.Parse(r.Config.Database.URL)
	require.NoError(t, err)
	backup, other := *live, *live
	backup.Path, other.Path = live.Path+"_backup", "/postgres"
	conn, err := pgx.Connect(t.Context(), other.String())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s", backup.Path[1:], live.Path[1:]))
	require.NoError(t, err)
	replace(t, r)
	return func() {
		require.NoError(t, r.App.Close())
		r.Config.Database.URL = backup.String()
	}
}

func halted(r *rig.Rig, tenant rig.Tenant) bool {
	return rig.Get[api.Tenant](r.Admin, tenant.Path()).Halted
}

func unrecorded(r *rig.Rig) (azureIDs []string) {
	for _, event := range events(r, "azure.unrecorded") {
		azureIDs = append(azureIDs, event.Data.AzureID)
	}
	return azureIDs
}

func repairedGrant() api.RequestInput {
	input := grant()
	input.OnDrift = api.OnDriftRepair
	return input
}

func removalOf(a api.Assignment) api.RequestInput {
	return rig.Remove(api.Request{TenantID: a.TenantID, AssignmentID: a.ID})
}

func inAzure(r *rig.Rig, role api.Assignment) bool {
	return r.Object(armid.RoleAssignment, role.AzureID) != nil
}

func requireRepaired(t *testing.T, r *rig.Rig, role api.Assignment) {
	t.Helper()
	rig.Eventually(t, "it is repaired", func() bool { sweep(r, rig.Tailspin); return inAzure(r, role) })
}

func TestAStateDirThatIsPutBackIsNoticed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, ownPostgres, noUsualSweeps, rig.WithMetrics)
	removed, kept := standing(t, r, repairedGrant()), standing(t, r, grant())
	require.NoError(t, r.App.Close())
	require.NoError(t, r.Postgres.Stop())
	state, backup := filepath.Join(r.Dir, "postgres"), filepath.Join(r.Dir, "backup")
	require.NoError(t, exec.CommandContext(t.Context(), "cp", "-a", state, backup).Run())
	r.Config.Database.URL, r.Config.StateDir = "", r.Dir

	replace(t, r)
	r.Admin.Apply(removalOf(removed))
	timed := grant()
	timed.ExpiresIn = "PT1H"
	later := standing(t, r, timed)
	feed := strings.TrimPrefix(rig.Get[api.EventList](r.Admin, "/v1/events?limit=1000").NextLink, r.Info.API)
	require.NoError(t, r.App.Close())
	require.NoError(t, os.RemoveAll(state))
	require.NoError(t, os.Rename(backup, state))

	replace(t, r)
	becomes(t, r, removed, api.AssignmentStatusDrifted)
	require.True(t, halted(r, rig.Tailspin))
	require.False(t, halted(r, rig.Contoso))
	require.Equal(t, []string{later.AzureID}, unrecorded(r))
	require.Len(t, events(r, "tenant.halted"), 1)
	require.Contains(t, rig.Get[api.EventList](r.Admin, feed).Value, events(r, "tenant.halted")[0], "a reader of the feed misses nothing new")
	require.Regexp(t, `(?m)^tenantry_tenants_halted\S* 1$`, r.Metrics())

	waiting := r.Admin.Submit(grant())
	rig.Eventually(t, "the grant waits", func() bool {
		wait := r.Admin.Request(waiting.ID).Waiting
		return wait != nil && wait.Reason == governance.WaitHalted
	})
	r.Admin.Apply(removalOf(kept))
	require.False(t, inAzure(r, kept))

	r.Resume(rig.Tailspin)
	r.Admin.Succeeded(waiting)
	require.Regexp(t, `(?m)^tenantry_tenants_halted\S* 0$`, r.Metrics())
	sweep(r, rig.Tailspin)
	require.False(t, halted(r, rig.Tailspin), "the same grant does not halt it again")
	require.Len(t, unrecorded(r), 1)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 4, "no repair was submitted")
	require.False(t, inAzure(r, removed))
}

func TestAHaltHoldsRepairsAndNotExpiry(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps, rig.Config(func(c *config.Config) { c.Timing.PatienceScale = 0.03 }))
	role := standing(t, r, repairedGrant())
	restore := backUp(t, r)
	later := standing(t, r, grant())
	object := r.Object(armid.RoleAssignment, later.AzureID)
	restore()
	// Azure shows the lost grant only once the other has been seen to match.
	r.Sim.Remove(later.AzureID)
	replace(t, r)
	sweep(r, rig.Tailspin)
	timed := grant()
	timed.ExpiresIn = "PT3S"
	r.Admin.Apply(timed)
	r.Plant(string(object))
	sweep(r, rig.Tailspin)
	require.True(t, halted(r, rig.Tailspin))
	r.Sim.Remove(role.AzureID)
	sweep(r, rig.Tailspin)
	requireDrift(t, r, role, "exists")

	rig.Eventually(t, "the timed grant has ended", func() bool { return len(r.RolesOf(timed.RoleAssignment.PrincipalID)) == 0 })
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests?kind=roleAssignment"), 2, "no repair was submitted")
	r.Pause(rig.Contoso)
	rig.As[api.Installation](r.Admin.Do(http.MethodPost, "/v1/installation/resume", nil), http.StatusOK)
	require.False(t, halted(r, rig.Tailspin))
	require.True(t, rig.Get[api.Tenant](r.Admin, rig.Contoso.Path()).Paused)
	requireRepaired(t, r, role)
}

func TestALostMarkOnlyAlerts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps, rig.WithMetrics)
	policy := standing(t, r, rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags"))
	r.Plant(strings.ReplaceAll(string(r.Object(armid.PolicyAssignment, policy.AzureID)), "rg-app", "rg-data"))
	for range 2 {
		sweep(r, rig.Tailspin)
	}
	require.Equal(t, []string{strings.ReplaceAll(policy.AzureID, "rg-app", "rg-data")}, unrecorded(r))
	require.Regexp(t, `(?m)^tenantry_objects_unrecorded\S* 1$`, r.Metrics())
	require.False(t, halted(r, rig.Tailspin))
}

func TestARoleThatWasGrantedAgainAfterTheBackupHalts(t *testing.T) {
	t.Parallel()
	const doubt = time.Second
	r := rig.Start(t, noUsualSweeps, rig.Doubt(doubt))
	input := grant()
	r.Admin.Apply(rig.Remove(r.Admin.Apply(input)))
	restore := backUp(t, r)
	time.Sleep(doubt)
	again := standing(t, r, input)
	restore()
	replace(t, r)
	rig.Eventually(t, "the tenant is halted", func() bool { return halted(r, rig.Tailspin) })
	require.Equal(t, []string{again.AzureID}, unrecorded(r))
}

func TestARestoreIsNoticedOnceAzureAnswers(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps, rig.Config(func(c *config.Config) { c.Timing.PatienceScale = 0.03 }))
	policy := standing(t, r, rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "first"))
	restore := backUp(t, r)
	standing(t, r, rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "later"))
	restore()
	r.Sim.Remove(policy.AzureID)
	r.Sim.AddFault(azuresim.Fault{URLContains: "/roleAssignments", Times: -1, Status: http.StatusBadGateway})
	replace(t, r)
	becomes(t, r, policy, api.AssignmentStatusDrifted)
	require.False(t, halted(r, rig.Contoso))
	r.Sim.ClearFaults()
	rig.Eventually(t, "the grant to the later policy's identity halts the tenant", func() bool { return halted(r, rig.Contoso) })
}

func TestWhatTheRestoredCommandListedHaltsNothingLater(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps)
	restore := backUp(t, r)
	later := standing(t, r, grant())
	restore()
	var out strings.Builder
	require.NoError(t, app.Restored(t.Context(), r.Config, &out))
	require.Contains(t, out.String(), later.AzureID)
	r.Config.Workers = 0
	replace(t, r)
	rig.As[api.Installation](r.Admin.Do(http.MethodPost, "/v1/installation/resume", nil), http.StatusOK)
	sweep(r, rig.Tailspin)
	require.False(t, halted(r, rig.Tailspin))
}

func TestGrantsOnRecordHaltNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps)
	standing(t, r, rig.Tailspin.TagPolicy(rig.Tailspin.Group("rg-app"), "tags"))
	release := rig.Remove(r.Admin.Apply(grant()))
	release.Removal.Release = true
	r.Admin.Apply(release)
	removed := standing(t, r, grant())
	stillShown := r.Object(armid.RoleAssignment, removed.AzureID)
	r.Admin.Apply(removalOf(removed))
	r.Plant(string(stillShown))
	plantGrant(r, rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader, "")

	landed := func(fault azuresim.Fault) api.Request {
		input := grant()
		fault.Method, fault.Apply, fault.Times = http.MethodPut, true, -1
		r.Sim.ClearFaults()
		r.Sim.AddFault(fault)
		request := r.Admin.Submit(input)
		rig.Eventually(t, "the grant has landed", func() bool { return len(r.RolesOf(input.RoleAssignment.PrincipalID)) == 1 })
		return request
	}
	inDoubt := landed(azuresim.Fault{Drop: true})
	r.Admin.Do(http.MethodPost, "/v1/requests/"+inDoubt.ID+"/cancel", nil)
	landed(azuresim.Fault{DelayMs: 3000})

	sweep(r, rig.Tailspin)
	require.Empty(t, unrecorded(r))
	require.False(t, halted(r, rig.Tailspin))
}

func TestDriftFirstSeenAfterAnOutageIsOnlyReported(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, noUsualSweeps)
	during, after := standing(t, r, repairedGrant()), standing(t, r, repairedGrant())
	require.NoError(t, r.App.Close())
	r.Sim.Remove(during.AzureID)
	replace(t, r)
	becomes(t, r, during, api.AssignmentStatusDrifted)
	require.Contains(t, events(r, "assignment.drifted")[0].Data.Reason, "not repaired")
	require.False(t, halted(r, rig.Tailspin))

	r.Sim.Remove(after.AzureID)
	requireRepaired(t, r, after)
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 3)
	require.False(t, inAzure(r, during))
}

func TestARollingRestartAndAFailoverAreNoOutage(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, ownPostgres, noUsualSweeps)
	role := standing(t, r, repairedGrant())
	r.Sim.Remove(role.AzureID)
	r.Sim.ClearCalls()
	old := r.App
	replace(t, r)
	require.NoError(t, old.Close())
	require.NoError(t, r.Postgres.Restart(t.Context()))

	conn, err := pgx.Connect(t.Context(), r.Postgres.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	rig.Eventually(t, "the replica has checked in again", func() (done bool) {
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT max(seen_at) > pg_postmaster_start_time() FROM checkins").Scan(&done))
		return done && r.App.Store().Ping(t.Context()) == nil
	})
	require.Empty(t, reads(r, "/roleAssignments"), "no sweep has run")
	rig.Eventually(t, "it is repaired", func() bool {
		r.Admin.Do(http.MethodPost, rig.Tailspin.Path()+"/sweep", nil) // a connection from before may yet fail
		return inAzure(r, role)
	})
	require.Empty(t, events(r, "tenant.halted"))
}
