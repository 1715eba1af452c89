package webhooks_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// message is one call that a receiver got.
type message struct {
	api.Event
	query  string
	header http.Header
	body   []byte
	status int
}

func (m message) signedWith(t *testing.T, secret string) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	return verifier.Verify(m.body, m.header) == nil
}

// receiver is an endpoint on loopback.
type receiver struct {
	*httptest.Server
	t        *testing.T
	mu       sync.Mutex
	messages []message
}

// hang is the status with which a receiver never answers.
const hang = 0

func takeAll(api.Event) int { return http.StatusNoContent }

const endpointWords = "words of the endpoint"

func receive(t *testing.T, answer func(api.Event) int) *receiver {
	r := &receiver{t: t}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		m := message{header: call.Header, query: call.URL.RawQuery}
		if m.body, _ = io.ReadAll(call.Body); json.Unmarshal(m.body, &m.Event) != nil {
			return // its sender was killed
		}
		m.status = answer(m.Event)
		r.mu.Lock()
		r.messages = append(r.messages, m)
		r.mu.Unlock()
		if m.status == hang {
			select {
			case <-call.Context().Done():
			case <-t.Context().Done():
			}
			panic(http.ErrAbortHandler)
		}
		http.Error(w, endpointWords, m.status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) got() []message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// taken returns the subjects of the events that it answered with a success, once each and sorted.
func (r *receiver) taken() (subjects []string) {
	for _, m := range r.got() {
		if m.status/100 == 2 {
			subjects = append(subjects, m.Subject)
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

// await returns the nth message, from 1.
func (r *receiver) await(n int) message {
	r.t.Helper()
	rig.Eventually(r.t, fmt.Sprintf("message %d has come", n), func() bool { return len(r.got()) >= n })
	return r.got()[n-1]
}

func (r *receiver) awaitTaken(n int) {
	r.t.Helper()
	rig.Eventually(r.t, fmt.Sprintf("%d events are taken", n), func() bool { return len(r.taken()) >= n })
}

// written is the type of the events that tests put in the log.
const written = string(governance.AzureWritten)

func create(u *rig.User, input api.WebhookInput, headers ...string) api.Webhook {
	u.T.Helper()
	return rig.As[api.Webhook](u.Do(http.MethodPost, "/v1/webhooks", input, headers...), http.StatusCreated)
}

func subscribe(u *rig.User, url string) api.Webhook {
	u.T.Helper()
	return create(u, api.WebhookInput{URL: url, Types: []string{written}})
}

func pathOf(w api.Webhook) string { return "/v1/webhooks/" + w.ID }

func ping(u *rig.User, w api.Webhook) api.Delivery {
	u.T.Helper()
	return rig.As[api.Delivery](u.Do(http.MethodPost, pathOf(w)+"/ping", nil), http.StatusOK)
}

func deliveries(u *rig.User, w api.Webhook, status api.DeliveryStatus) []api.Delivery {
	u.T.Helper()
	return rig.List[api.Delivery](u, pathOf(w)+"/deliveries?limit=300&status="+string(status))
}

// write puts one event for each subject in the log, in one commit.
func write(t *testing.T, r *rig.Rig, tenant rig.Tenant, subjects ...string) {
	t.Helper()
	var change store.Change
	change.Tenants = append(change.Tenants, tenant.ID())
	require.NoError(t, r.App.Store().Update(t.Context(), change, func(l governance.Ledger) error {
		for _, subject := range subjects {
			l.Record(governance.Event{Type: governance.AzureWritten, Subject: subject, Data: api.EventData{TenantID: tenant.ID()}})
		}
		return nil
	}))
}

func numbered(prefix string, n int) []string {
	subjects := make([]string, n)
	for i := range subjects {
		subjects[i] = prefix + strconv.Itoa(i)
	}
	return subjects
}

// query runs a statement that gives one value, as the database's owner.
func query[T any](t *testing.T, r *rig.Rig, sql string) (value T) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&value))
	return value
}
