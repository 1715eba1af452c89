package generator

import (
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func (w *world) drift() {
	repaired := named("repair", reader(home, 30))
	repaired.OnDrift = api.OnDriftRepair
	w.Admin.Apply(repaired)
	drifted := w.Admin.Apply(named("drifted", reader(home, 31)))
	w.Admin.Apply(named("unreachable", requireTag(contoso, contoso.Subscription(2), "owner")))
	w.awaitConfirmations()

	w.Sim.Remove(drifted.Plan.Steps[0].AzureID)
	w.sweep(home)

	w.revokeDelegation(contoso.Subscription(2))
	w.sweep(contoso)

	// With the owner's grant, these come to 90% of the limit.
	for user := range w.settings.RoleAssignmentLimit*9/10 - 1 {
		w.plantGrant(tailspin.Subscription(5), tailspin.User(100+user))
	}
	w.sweep(tailspin)
}

func (w *world) revokeDelegation(subscription string) {
	for _, object := range w.Sim.Resources(string(armid.RegistrationAssignment)) {
		if id := rig.Field[string](w.t, object, "id"); strings.HasPrefix(id, subscription) {
			w.Sim.Remove(id)
		}
	}
}
