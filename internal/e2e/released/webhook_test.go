package released_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func theWebhooksRetryIsDelivered(e estate) {
	// The first awaited a retry, and the second is new since the upgrade.
	for _, eventType := range []string{"tenantry.tenant.paused", "tenantry.tenant.resumed"} {
		delivered := e.receiver.await(e.t, eventType)
		require.Equal(e.t, e.released.WebhookURL, delivered.url)
		for _, secret := range e.released.WebhookSecrets {
			verifier, err := standardwebhooks.NewWebhook(secret)
			require.NoError(e.t, err)
			require.NoError(e.t, verifier.Verify(delivered.body, delivered.header))
		}
	}
	webhook := rig.List[api.Webhook](e.admin, "/v1/webhooks")[0]
	require.Regexp(e.t, `^http://[^/]+$`, webhook.URL, "the path may hold a secret") // G13
	rig.Eventually(e.t, "no retry is due", func() bool {
		return len(rig.List[api.Delivery](e.admin, "/v1/webhooks/"+webhook.ID+"/deliveries?status=Retrying")) == 0
	})
}

// receiver is the webhook's endpoint, which now takes every event.
type receiver struct {
	mu       sync.Mutex
	messages []message
}

type message struct {
	url    string
	header http.Header
	body   []byte
}

// receive listens at the webhook's URL. That is sealed in the database, so another run of this test may have the port.
func receive(t *testing.T, webhookURL string) *receiver {
	target, err := url.Parse(webhookURL)
	require.NoError(t, err)
	var listener net.Listener
	rig.Eventually(t, target.Host+" is free", func() bool {
		listener, err = net.Listen("tcp", target.Host)
		return err == nil
	})
	r := &receiver{}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r}}
	server.Start()
	t.Cleanup(server.Close)
	return r
}

func (r *receiver) ServeHTTP(answer http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		answer.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, message{"http://" + request.Host + request.RequestURI, request.Header, body})
}

// await returns the first event of a type.
func (r *receiver) await(t *testing.T, eventType string) (found message) {
	t.Helper()
	rig.Eventually(t, eventType+" is delivered", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.IndexFunc(r.messages, func(m message) bool { return rig.Field[string](t, m.body, "type") == eventType })
		if at >= 0 {
			found = r.messages[at]
		}
		return at >= 0
	})
	return found
}
