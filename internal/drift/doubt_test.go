package drift_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// A late write lands before its doubt is due and, on all but a very slow machine, after the requests that follow it.
const lateMs = 2500

var shortDoubt = rig.Config(func(c *config.Config) { c.Timing.Doubt = 4 * time.Second })

// settled waits until no late write is feared for what a request was about.
func settled(t *testing.T, r *rig.Rig, made api.Request) {
	t.Helper()
	var id governance.AssignmentID
	require.True(t, id.Parse(made.AssignmentID))
	rig.Eventually(t, "the doubt has ended", func() bool {
		a, err := r.App.Store().Assignment(t.Context(), id)
		require.NoError(t, err)
		return !a.InDoubt()
	})
}

func TestAPutThatLandsAfterItsRemovalIsRemoved(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", ApplyAfterMs: lateMs})
	made := r.Admin.Apply(grant())
	r.Admin.Apply(rig.Remove(made))
	settled(t, r, made)
	require.Nil(t, r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID))
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(made.AssignmentID).Status)
}

func TestADeleteThatLandsAfterANewGrantIsUndone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	input := grant()
	made := r.Admin.Apply(input)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, URLContains: "roleAssignments", ApplyAfterMs: lateMs})
	r.Admin.Apply(rig.Remove(made))
	r.Admin.Apply(input)
	settled(t, r, made)
	require.NotNil(t, r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID))
	require.Len(t, r.Admin.Assignment(made.AssignmentID).Holds, 1)
}

func TestNothingIsPutRightDuringAHalt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Drop: true})
	// Until the halt is in place, the doubt cannot be read for.
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "roleAssignments?", Times: -1, Status: http.StatusInternalServerError})
	made := r.Admin.Apply(grant())
	require.NoError(t, app.Restored(t.Context(), r.Config, io.Discard))
	r.Sim.Remove(made.Plan.Steps[0].AzureID)
	r.Sim.ClearFaults()
	r.Sim.ClearCalls()
	rig.Eventually(t, "it has been read twice", func() bool { return len(reads(r, "/roleAssignments/")) > 1 })
	require.Len(t, rig.List[api.Request](r.Admin, "/v1/requests"), 1)

	require.Equal(t, http.StatusOK, r.Admin.Do(http.MethodPost, "/v1/installation/resume", nil).Status)
	rig.Eventually(t, "it is back", func() bool { return r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID) != nil })
}

// alter waits until a statement, run as the database's owner, has touched a row.
func alter(t *testing.T, r *rig.Rig, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	rig.Eventually(t, sql, func() bool {
		tag, err := conn.Exec(t.Context(), sql)
		require.NoError(t, err)
		return tag.RowsAffected() > 0
	})
}

// canceledInDoubt cancels a grant whose writes get no answer, and whose doubt cannot be read for.
func canceledInDoubt(r *rig.Rig) api.Request {
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Times: -1, Drop: true})
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "roleAssignments?", Times: -1, Status: http.StatusForbidden})
	asked := r.Admin.Submit(grant())
	rig.Eventually(r.Admin.T, "it has been sent", func() bool { return r.Admin.Request(asked.ID).Waiting != nil })
	r.Admin.Do(http.MethodPost, "/v1/requests/"+asked.ID+"/cancel", nil)
	return r.Admin.Wait(asked.ID)
}

// ageDoubts is for those whose next look is still to come, which would otherwise overwrite it.
const ageDoubts = "UPDATE doubts SET since = now() - interval '2 days' WHERE "

func TestADoubtThatCannotBeReadForADayLetsItsTenantGo(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	made := canceledInDoubt(r)
	r.Admin.Do(http.MethodDelete, rig.Tailspin.Path(), nil).Problem(http.StatusConflict, "TenantInUse")
	alter(t, r, ageDoubts+"blind AND until > now()")
	settled(t, r, made)
	require.Len(t, events(r, "assignment.unverified"), 1)
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, rig.Tailspin.Path(), nil).Status)
}

func TestARecoveryThatKeepsFailingIsTriedLessOften(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	made := canceledInDoubt(r)
	r.Plant(fmt.Sprintf(`{"id": %q, "properties": %s}`, made.Plan.Steps[0].AzureID, rig.Field[json.RawMessage](t, made.Plan.Steps[0].Body, "properties")))
	r.Sim.ClearFaults()
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, Times: -1, Status: http.StatusBadRequest})
	alter(t, r, ageDoubts+"NOT blind AND until > now()")
	alter(t, r, "UPDATE doubts SET since = since WHERE until > now() + interval '50 minutes'")
	require.Empty(t, events(r, "assignment.unverified"))
}
