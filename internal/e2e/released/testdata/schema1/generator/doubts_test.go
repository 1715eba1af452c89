package generator

import (
	"net/http"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// lateWrite leaves in Azure a grant that landed after its removal, and that Tenantry has not been able to read since.
func (w *world) lateWrite() {
	w.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: home.Group("rg-app") + grants, Drop: true})
	made := w.Admin.Apply(named("late-write", reader(home, 50)))
	id := made.Plan.Steps[0].AzureID
	grant := w.Object(armid.RoleAssignment, id)
	w.Admin.Apply(rig.Remove(made))

	for _, scope := range []string{home.Subscription(1), home.Group("rg-app")} {
		w.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: scope + grants, Times: -1, Status: http.StatusForbidden})
	}
	w.Plant(string(grant))
	w.awaitRow("doubts WHERE blind")
	require.NotNil(w.t, w.Object(armid.RoleAssignment, id))
}

// unansweredWrite returns once ARM has made a grant and is holding back its answer.
func (w *world) unansweredWrite() {
	scope := home.Group("rg-data")
	w.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: scope + grants, Apply: true, DelayMs: 60_000})
	request := w.Admin.Submit(named("unanswered", home.Grant(scope, home.User(51), rig.Reader)))
	rig.Eventually(w.t, "ARM has made the grant", func() bool {
		return w.Object(armid.RoleAssignment, w.Admin.Request(request.ID).Plan.Steps[0].AzureID) != nil
	})
}
