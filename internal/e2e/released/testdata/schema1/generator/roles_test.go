package generator

import (
	"encoding/json"
	"net/http"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// reader asks for Reader on rg-app for one of the tenant's users.
func reader(tenant rig.Tenant, user int) api.RequestInput {
	return tenant.Grant(tenant.Group("rg-app"), tenant.User(user), rig.Reader)
}

func (w *world) roles() {
	w.requester.Apply(named("timed-role", lasting(shortTerm, reader(tailspin, 10))))
	w.requester.Apply(named("shared-short", lasting(shortTerm, reader(tailspin, 11))))
	w.Admin.Apply(named("shared-long", lasting(longTerm, reader(tailspin, 11))))

	w.plantGrant(home.Group("rg-app"), home.User(12))
	w.Admin.Apply(named("found", reader(home, 12)))

	w.plantGrant(home.Group("rg-app"), home.User(13))
	adoption := named("adopted", reader(home, 13))
	adoption.Adopt = true
	w.Admin.Apply(adoption)

	release := rig.Remove(w.Admin.Apply(named("released", reader(home, 14))))
	release.Removal.Release = true
	w.Admin.Apply(release)

	w.lockOnce(home.Group("rg-app"))
	run(w.Admin, named("failed", reader(home, 15)), api.RequestStatusFailed)

	w.idempotentGrant()
}

func (w *world) idempotentGrant() {
	input := named("idempotent", reader(tailspin, 16))
	input.Reason = "Month-end audit"
	input.OnBehalfOf = &api.OnBehalfOf{TenantID: tailspin.ID(), ObjectID: tailspin.User(16), Name: "Auditor"}
	body, err := json.Marshal(input)
	require.NoError(w.t, err)
	w.settings.IdempotencyKey, w.settings.IdempotentBody = "order-7781", string(body)

	answer := w.Admin.Post(string(body), "Idempotency-Key", w.settings.IdempotencyKey)
	w.Admin.Succeeded(rig.As[api.Request](answer, http.StatusAccepted))
}
