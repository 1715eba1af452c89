package sandbox_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const grant = `{"tenantId": "dddddddd-0000-4000-8000-000000000000", "roleAssignment": {
	"scope": "/subscriptions/dddddddd-1111-4000-8000-000000000001",
	"principalId": "dddddddd-3333-4000-8000-000000000001", "principalType": "User", "roleName": "Reader"}}`

func start(t *testing.T, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	opts.DatabaseURL, opts.LogWriter = pgtest.Database(t), t.Output()
	box, err := sandbox.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, box.Close()) })
	return box
}

// call is made as admin, waits for a request to end, and reads the answer as T.
func call[T any](t *testing.T, box *sandbox.Sandbox, method, path, body string, wait bool) (answer T) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, box.Info.API+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+box.Info.Tokens["admin"])
	request.Header.Set("Content-Type", "application/json")
	if wait {
		request.Header.Set("Prefer", "wait=60")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, 300, "%s", text)
	require.NoError(t, json.Unmarshal(text, &answer))
	return answer
}

func TestTenantsAreRegistered(t *testing.T) {
	t.Parallel()
	box := start(t, sandbox.Options{Customers: 20, Subscriptions: 12})
	byName := map[string]client.Tenant{}
	for _, tenant := range call[client.TenantList](t, box, "GET", "/v1/tenants?limit=100", "", false).Value {
		byName[tenant.DisplayName] = tenant
	}
	require.Len(t, byName, 25)
	require.Len(t, byName["tailspin"].Subscriptions, 12)
	require.Equal(t, new("fabrikam"), byName["fabrikam"].CustomerCredential)
	require.Equal(t, "home", byName["woodgrove"].Credential)
	require.Nil(t, byName["woodgrove"].CustomerCredential)
	require.Equal(t, client.Labels{"fleet": "true"}, byName["customer-20"].Labels)

	require.NoError(t, box.Close())
	require.NoDirExists(t, box.Dir)
}

func TestAReplicaJoinsWithWorkers(t *testing.T) {
	t.Parallel()
	box := start(t, sandbox.Options{Dir: filepath.Join(t.TempDir(), "new"), Workers: new(0)})
	for _, name := range []string{box.ConfigFile, filepath.Join(box.Dir, "dev.json")} {
		file, err := os.Stat(name)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), file.Mode())
	}
	queued := call[client.Request](t, box, "POST", "/v1/requests", grant, false)
	require.Equal(t, client.RequestStatusQueued, queued.Status)

	cfg, err := config.Load(box.ConfigFile, func(c *config.Config) { c.Listen = "127.0.0.1:0" })
	require.NoError(t, err)
	require.Equal(t, box.Config.Hooks, cfg.Hooks)
	require.Equal(t, box.Config.Webhooks, cfg.Webhooks)
	require.Equal(t, box.Config.Console, cfg.Console)
	replica, err := app.Start(t.Context(), cfg, app.Options{LogWriter: t.Output()})
	require.NoError(t, err)
	defer func() { require.NoError(t, replica.Close()) }()
	require.Equal(t, client.RequestStatusSucceeded, call[client.Request](t, box, "GET", "/v1/requests/"+*queued.ID, "", true).Status)
}

func TestCloseAnswersWaitingCalls(t *testing.T) {
	t.Parallel()
	box := start(t, sandbox.Options{Workers: new(0)})
	answered := make(chan client.Request, 1)
	go func() {
		defer close(answered)
		answered <- call[client.Request](t, box, "POST", "/v1/requests", grant, true)
	}()
	for len(call[client.RequestList](t, box, "GET", "/v1/requests", "", false).Value) == 0 {
		require.False(t, t.Failed())
	}
	require.NoError(t, box.Close())
	require.Equal(t, client.RequestStatusQueued, (<-answered).Status)
}

func TestRefusalsLeaveTheFolderAsItWas(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: dir, Listen: ":0"})
	require.ErrorContains(t, err, "only on loopback")
	_, err = sandbox.Start(t.Context(), sandbox.Options{Dir: dir, DatabaseURL: pgtest.Database(t), Rules: []byte("rules: 1")})
	require.ErrorContains(t, err, "rules.yaml:1")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)

	mine := filepath.Join(dir, "rules.yaml")
	require.NoError(t, os.WriteFile(mine, nil, 0o600))
	_, err = sandbox.Start(t.Context(), sandbox.Options{Dir: dir})
	require.ErrorContains(t, err, "is not empty")
	require.FileExists(t, mine)
}

func TestDemoFailsIfAzureDisagrees(t *testing.T) {
	t.Parallel()
	box := start(t, sandbox.Options{})
	// ARM acknowledges the last grant and stores nothing.
	box.Sim.AddFault(azuresim.Fault{Method: "PUT", URLContains: "/vaults/kv-app/", Status: http.StatusCreated, Body: "{}"})
	require.ErrorContains(t, box.Demo(t.Context(), io.Discard), "step 4 of the demo")
}
