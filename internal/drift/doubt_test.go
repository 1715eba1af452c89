package drift_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// A late write lands after the requests that follow it, and before its doubt is due.
const lateMs = 4000

var shortDoubt = rig.Config(func(c *config.Config) { c.Timing.Doubt = 5 * time.Second })

func TestAPutThatLandsAfterItsRemovalIsRemoved(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", ApplyAfterMs: lateMs})
	made := r.Admin.Apply(grant())
	r.Admin.Apply(rig.Remove(made))
	recovered(t, r)
	require.Nil(t, r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID))
	require.Equal(t, api.AssignmentStatusRemoved, r.Admin.Assignment(made.AssignmentID).Status)
	rig.Eventually(t, "the doubt has ended", func() bool {
		return r.Admin.Do(http.MethodDelete, rig.Tailspin.Path(), nil).Status == http.StatusNoContent
	})
}

func TestADeleteThatLandsAfterANewGrantIsUndone(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, shortDoubt)
	input := grant()
	made := r.Admin.Apply(input)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, URLContains: "roleAssignments", ApplyAfterMs: lateMs})
	r.Admin.Apply(rig.Remove(made))
	r.Admin.Apply(input)
	recovered(t, r)
	require.NotNil(t, r.Object(armid.RoleAssignment, made.Plan.Steps[0].AzureID))
	require.Len(t, r.Admin.Assignment(made.AssignmentID).Holds, 1)
}
