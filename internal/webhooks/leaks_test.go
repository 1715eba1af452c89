package webhooks_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// G13
func TestASecretInAWebhooksPathIsNeitherStoredInClearNorShown(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-do-not-keep"
	r, endpoint := rig.Start(t), receive(t, func(api.Event) int { return http.StatusNotFound })
	w := create(r.Admin, api.WebhookInput{URL: endpoint.URL + "/services/" + secret}, "Idempotency-Key", "k")
	require.Equal(t, endpoint.URL, w.URL)
	write(t, r, rig.Tailspin, "one")
	rig.Eventually(t, "a delivery is logged", func() bool { return len(deliveries(r.Admin, w, api.DeliveryStatusRetrying)) > 0 })

	require.NotContains(t, string(rig.Get[json.RawMessage](r.Admin, "/v1/webhooks"))+r.Log(), secret)
	for _, table := range []string{"webhooks", "deliveries", "events", "idempotency_keys", "river_job"} {
		require.NotContains(t, query[string](t, r, "SELECT string_agg(t::text, '') FROM "+table+" t"), secret, table)
	}
}

// G12
func TestAWebhookSaysWrongTenantOnlyToAnOwnerWhoReadsEveryTenant(t *testing.T) {
	t.Parallel()
	r, ofAdmin, ofReader := rig.Start(t), receive(t, takeAll), receive(t, takeAll)
	refusals := []string{"tenantry.request.refused"}
	create(r.Admin, api.WebhookInput{URL: ofAdmin.URL, Types: refusals})
	create(r.As("requester"), api.WebhookInput{URL: ofReader.URL, Types: refusals})
	require.NoError(t, r.App.Store().Update(t.Context(), store.Change{Tenants: []uuid.UUID{rig.Tailspin.ID()}}, func(l governance.Ledger) error {
		l.Record(governance.Event{Type: governance.EventType(refusals[0]), Data: api.EventData{TenantID: rig.Tailspin.ID(), Error: &api.Failure{Code: "WrongTenant"}}})
		return nil
	}))
	ofAdmin.await(1)
	ofReader.await(1)
	require.Equal(t, "WrongTenant", ofAdmin.got()[0].Data.Error.Code)
	require.Equal(t, "SubscriptionNotVisible", ofReader.got()[0].Data.Error.Code)
}
