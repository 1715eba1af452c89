package generator

import (
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// receiverAddress is sealed in the database, so its port is one that no system hands out by itself.
const receiverAddress = "127.0.0.1:28417"

// webhook has two secrets in use. Its endpoint takes one event, and refuses all that come later.
func (w *world) webhook() {
	listener, err := net.Listen("tcp", receiverAddress)
	require.NoError(w.t, err)
	accepts := make(chan struct{}, 1)
	accepts <- struct{}{}
	receiver := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		select {
		case <-accepts:
		default:
			answer.WriteHeader(http.StatusServiceUnavailable)
		}
	})}}
	receiver.Start()
	w.t.Cleanup(receiver.Close)

	w.settings.WebhookURL = receiver.URL + "/portal/events?code=sandbox"
	created := post[api.Webhook](w.Admin, "/v1/webhooks", api.WebhookInput{
		URL: w.settings.WebhookURL, Types: []string{"tenantry.tenant.*"}, TenantIds: []uuid.UUID{fabrikam.ID()},
	})
	rotated := post[api.Webhook](w.Admin, "/v1/webhooks/"+created.ID+"/rotate", nil)
	w.settings.WebhookSecrets = []string{created.Secret, rotated.Secret}

	relabelled := api.TenantInput{
		DisplayName: "Fabrikam", Access: api.AccessLighthouse, Credential: "home", CustomerCredential: "fabrikam",
		Location: "northeurope", Labels: api.Labels{"tier": "gold"},
	}
	rig.As[api.Tenant](w.Admin.Do(http.MethodPut, fabrikam.Path(), relabelled), http.StatusOK)
	w.awaitRow("deliveries WHERE status = 'Succeeded'")
}
