package azure

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/throttle"
)

const (
	homeSub     = "/subscriptions/aaaaaaaa-1111-4000-8000-000000000001"
	contosoSub  = "/subscriptions/bbbbbbbb-1111-4000-8000-000000000001"
	fabrikamSub = "/subscriptions/cccccccc-1111-4000-8000-000000000001"
	tailspinSub = "/subscriptions/dddddddd-1111-4000-8000-000000000001"
	platform    = "/providers/Microsoft.Management/managementGroups/platform"
)

var (
	reader        = uuid.MustParse("acdd72a7-3385-48ef-bd42-f606fba81ae7")
	contributor   = uuid.MustParse("b24988ac-6180-42a0-ab88-20f7382dd24c")
	homeTenant    = uuid.MustParse("aaaaaaaa-0000-4000-8000-000000000000")
	homePrincipal = uuid.MustParse("aaaaaaaa-2222-4000-8000-000000000000")
)

// world is a simulator and a connector that has each of its credentials.
type world struct {
	*azuresim.Simulator
	t         *testing.T
	config    Config
	connector *Connector
	tenants   map[string]*governance.Tenant
}

func newWorld(t *testing.T, simulated azuresim.Options, options Options) *world {
	t.Helper()
	sim, err := azuresim.Start(simulated)
	require.NoError(t, err)
	t.Cleanup(func() { _ = sim.Close() })
	w := &world{Simulator: sim, t: t, tenants: map[string]*governance.Tenant{}, config: Config{
		Cloud:       CloudConfig{CloudCustom, sim.URL(), "https://management.core.windows.net/", sim.URL(), writeFile(t, sim.CertPEM())},
		Credentials: map[string]CredentialConfig{},
	}}
	for _, seeded := range sim.Tenants() {
		tenant := &governance.Tenant{ID: uuid.MustParse(seeded.ID), TenantInput: api.TenantInput{Access: api.Access(seeded.Access), Credential: "home"}}
		w.tenants[seeded.Name] = tenant
		if seeded.Credential == nil {
			continue
		}
		credential := CredentialConfig{Type: Secret, TenantID: tenant.ID, ClientID: seeded.Credential.ClientID, Secret: seeded.Credential.ClientSecret}
		if seeded.Name == "home" {
			credential.Lighthouse = []string{AnyTenant}
		}
		w.config.Credentials[seeded.Name] = credential
		if tenant.Lighthouse() {
			tenant.CustomerCredential = seeded.Name
		} else {
			tenant.Credential = seeded.Name
		}
	}
	w.connect(options)
	return w
}

func sandbox(t *testing.T) *world {
	t.Helper()
	return newWorld(t, azuresim.Options{}, Options{HomeLifetime: time.Hour, CustomLifetime: time.Hour})
}

func (w *world) connect(options Options) {
	w.t.Helper()
	connector, err := New(w.config, options)
	require.NoError(w.t, err)
	w.t.Cleanup(connector.Close)
	w.connector = connector
}

func (w *world) editCredential(name string, edit func(*CredentialConfig)) {
	credential := w.config.Credentials[name]
	edit(&credential)
	w.config.Credentials[name] = credential
}

// script puts a handler in the place of ARM, for answers that the simulator never gives. Tokens stay the simulator's.
func (w *world) script(http2 bool, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	w.config.Cloud.ARM, w.config.Cloud.CAFile = server.URL, writeFile(w.t, append(certificate, w.CertPEM()...))
	w.connect(w.connector.options)
	return server
}

func (w *world) client(tenant string) *Client {
	w.t.Helper()
	client, err := w.connector.For(w.tenants[tenant])
	require.NoError(w.t, err)
	return client
}

func (w *world) answer(status int, code string, headers map[string]string) {
	w.AddFault(azuresim.Fault{Status: status, Headers: headers, Body: fmt.Sprintf(`{"error":{"code":%q,"message":"Refused."}}`, code)})
}

func (w *world) callsTo(part string) (count int) {
	for _, call := range w.Calls() {
		if strings.Contains(call.URL, part) {
			count++
		}
	}
	return count
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func scopeOf(text string) armid.Scope {
	scope, err := armid.ParseScope(text)
	if err != nil {
		panic(err)
	}
	return scope
}

func idOf(scope string, typ armid.Type, name string) armid.ID {
	return armid.ID{Scope: scopeOf(scope), Type: typ, Name: name}
}

func refOf(scope string, typ armid.Type, name string) Ref {
	return Ref{Type: typ, ID: idOf(scope, typ, name).String()}
}

func newGrant(scope string) Ref { return refOf(scope, armid.RoleAssignment, uuid.NewString()) }

func jsonf(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }

func grantBody(principal uuid.UUID) json.RawMessage {
	return jsonf(`{"properties":{"principalId":%q,"principalType":"User","roleDefinitionId":%q}}`, principal, armid.RoleID(scopeOf("/"), reader))
}

func definitionBody(name string) json.RawMessage {
	return jsonf(`{"properties":{"displayName":%q,"mode":"All","policyRule":{"if":{"field":"type","equals":"x"},"then":{"effect":"audit"}}}}`, name)
}

// failed returns the Error that err must be.
func failed(t *testing.T, err error) *Error {
	t.Helper()
	require.NotNil(t, AsError(err), "got %v", err)
	return AsError(err)
}

func listed(t *testing.T, listing iter.Seq2[json.RawMessage, error]) []string {
	t.Helper()
	ids, err := gather(listing, func(object json.RawMessage) (string, error) {
		var envelope struct{ ID string }
		err := json.Unmarshal(object, &envelope)
		return envelope.ID, err
	})
	require.NoError(t, err)
	return ids
}

// finish polls an operation to its end.
func finish(t *testing.T, client *Client, ref Ref, result Result) Result {
	t.Helper()
	require.Eventually(t, func() bool {
		if result.Resume != "" {
			var err error
			result, err = client.Poll(t.Context(), ref, result.Resume)
			require.NoError(t, err)
		}
		return result.Resume == ""
	}, time.Minute, time.Millisecond)
	return result
}

// together runs n calls at once, and requires that all succeed.
func together(t *testing.T, n int, call func(i int) error) {
	t.Helper()
	var group sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		group.Go(func() { errs[i] = call(i) })
	}
	group.Wait()
	for _, err := range errs {
		require.NoError(t, err)
	}
}

// ledger is a Budget that notes what it is told, and makes callers wait as scripted.
type ledger struct {
	mu       sync.Mutex
	waits    []time.Duration
	err      error
	taken    []bucket
	observed []float64
	blocked  []time.Duration
	learned  []time.Duration
	// asked are the calls that were held to what was learned.
	asked []throttle.Call
}

func (l *ledger) Take(_ context.Context, key string, capacity, perSecond float64, _ throttle.Priority) (wait time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waits) > 0 {
		wait, l.waits = l.waits[0], l.waits[1:]
	}
	l.taken = append(l.taken, bucket{key, capacity, perSecond})
	return wait, l.err
}

func (l *ledger) Observe(_ context.Context, _ string, _, _, remaining float64, _ time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observed = append(l.observed, remaining)
}

func (l *ledger) Block(_ context.Context, _ string, _, _ float64, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocked = append(l.blocked, d)
}

func (l *ledger) TakeLearned(_ context.Context, call throttle.Call) (time.Duration, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked = append(l.asked, call)
	return 0, true, nil
}

func (l *ledger) Learn(_ context.Context, _ throttle.Call, _ time.Time, retryAfter time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learned = append(l.learned, retryAfter)
}
