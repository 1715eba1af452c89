package drift_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func grant() api.RequestInput {
	return rig.Tailspin.Grant(rig.Tailspin.Group("rg-app"), uuid.New(), rig.Reader)
}

// confirmed waits until everything that is held has been read back.
func confirmed(t *testing.T, r *rig.Rig) {
	t.Helper()
	rig.Eventually(t, "all is confirmed", func() bool {
		for _, a := range rig.List[api.Assignment](r.Admin, "/v1/assignments?status=Active&limit=1000") {
			if a.ConfirmedAt.IsZero() {
				return false
			}
		}
		return true
	})
}

// reads returns the URLs of the GETs that contain text.
func reads(r *rig.Rig, text string) (urls []string) {
	for _, call := range r.Sim.Calls() {
		if call.Method == http.MethodGet && strings.Contains(call.URL, text) {
			urls = append(urls, call.URL)
		}
	}
	return urls
}

func events(r *rig.Rig, typ string) (found []api.Event) {
	for _, event := range rig.List[api.Event](r.Admin, "/v1/events?limit=1000") {
		if event.Type == "tenantry."+typ {
			found = append(found, event)
		}
	}
	return found
}

func TestGrantsAreConfirmedTogetherThroughLag(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Lag, o.PageSize = time.Second, 40 }))
	inputs := make([]api.RequestInput, 100)
	for i := range inputs {
		inputs[i] = grant()
	}
	r.Admin.ApplyAll(inputs...)
	confirmed(t, r)
	require.Empty(t, reads(r, "/roleAssignments/"))
	require.Less(t, len(reads(r, "/roleAssignments?")), len(inputs))
	require.Empty(t, events(r, "assignment.drifted"))
}

func TestACustomersPolicyAndGrantTakeOneReadEach(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(rig.Contoso.TagPolicy(rig.Contoso.Group("rg-app"), "tags"))
	confirmed(t, r)
	require.Len(t, reads(r, "/policyAssignments"), 2, "one before the write and one after")
	lists := reads(r, "/roleAssignments")
	require.Len(t, lists, 1)
	require.Contains(t, lists[0], "tenantId="+rig.Contoso.ID().String())
}

func TestWhatIsDelegatedByResourceGroupIsConfirmed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	group := rig.Fabrikam.Group("rg-app")
	r.Admin.Apply(rig.Fabrikam.Delegate(group, "One group"))
	r.Admin.ApplyAll(rig.Fabrikam.TagPolicy(group, "a"), rig.Fabrikam.TagPolicy(group, "b"), rig.Fabrikam.TagPolicy(group, "c"))
	confirmed(t, r)
}

func TestConfirmationOutlastsFailures(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "/roleAssignments?", Times: 4, Status: http.StatusInternalServerError})
	r.Admin.Apply(grant())
	confirmed(t, r)
}

func TestAWriteThatNeverShowsIsDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Impatient)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "/roleAssignments", Times: -1, Status: http.StatusInternalServerError})
	made := r.Admin.Apply(grant())
	r.Sim.Remove(made.Plan.Steps[0].AzureID)
	r.Sim.ClearFaults()
	rig.Eventually(t, "it has drifted", func() bool { return r.Admin.Assignment(made.AssignmentID).Status == api.AssignmentStatusDrifted })
	require.Zero(t, r.Admin.Assignment(made.AssignmentID).ConfirmedAt)
	require.Len(t, events(r, "assignment.drifted"), 1)
}
