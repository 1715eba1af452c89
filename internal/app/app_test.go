package app_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var quiet = app.Options{LogWriter: io.Discard, Offline: pgtest.Offline(), NoSync: true}

// newConfig has an empty database, a simulated Entra and no credential.
func newConfig(t *testing.T) *config.Config {
	t.Helper()
	sim, err := azuresim.Start(azuresim.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sim.Close()) })
	cfg := config.Default()
	cfg.InstallationID, cfg.Listen, cfg.RulesFile = uuid.New(), "127.0.0.1:0", "../../examples/rules.yaml"
	cfg.Database.URL = pgtest.Database(t)
	cfg.Auth = auth.TokenConfig{Audiences: []string{azuresim.Audience}, Authority: sim.URL(), CAFile: writeFile(t, sim.CertPEM())}
	for _, user := range sim.Users() {
		cfg.Auth.Tenants = append(cfg.Auth.Tenants, uuid.MustParse(user.TenantID))
	}
	return cfg
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func start(t *testing.T, cfg *config.Config) *app.App {
	t.Helper()
	a, err := app.Start(t.Context(), cfg, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

func status(t *testing.T, client *http.Client, url string) int {
	t.Helper()
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func checkDatabase(t *testing.T, cfg *config.Config) app.Finding {
	t.Helper()
	found := app.Check(t.Context(), cfg)[1]
	require.Equal(t, "database", found.Subject)
	return found
}

func TestReplicasMigrateTogether(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	for range 2 {
		require.Contains(t, checkDatabase(t, cfg).Detail, "empty", "a check migrates nothing")
	}
	replicas := make([]*app.App, 3)
	var group errgroup.Group
	for i := range replicas {
		group.Go(func() (err error) {
			replicas[i], err = app.Start(t.Context(), cfg, quiet)
			return err
		})
	}
	require.NoError(t, group.Wait())
	for _, replica := range replicas {
		require.Equal(t, http.StatusOK, status(t, http.DefaultClient, replica.URL()+"/readyz"))
		require.NoError(t, replica.Close())
	}
	require.Contains(t, checkDatabase(t, cfg).Detail, "up to date")
}

func TestForeignDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	require.NoError(t, start(t, cfg).Close())

	other := *cfg
	other.InstallationID = uuid.New()
	_, err := app.Start(t.Context(), &other, quiet)
	require.ErrorContains(t, err, "made under the installationId "+cfg.InstallationID.String())
	require.ErrorContains(t, checkDatabase(t, &other).Err, "made under the installationId "+cfg.InstallationID.String())

	conn, err := pgx.Connect(t.Context(), cfg.Database.URL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)")
	require.NoError(t, err)
	_, err = app.Start(t.Context(), cfg, quiet)
	require.ErrorContains(t, err, "schema is version 99999")
	require.ErrorContains(t, checkDatabase(t, cfg).Err, "schema is version 99999")
}

func TestFailedStartFreesThePort(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	first := start(t, cfg)
	cfg.Listen = strings.TrimPrefix(first.URL(), "http://")
	_, err := app.Start(t.Context(), cfg, quiet)
	require.ErrorContains(t, err, cfg.Listen)
	require.NoError(t, first.Close())

	cfg.RulesFile = writeFile(t, []byte("rules:\n  - nam: x\n"))
	_, err = app.Start(t.Context(), cfg, quiet)
	require.ErrorContains(t, err, cfg.RulesFile+":2")
	listener, err := net.Listen("tcp", cfg.Listen)
	require.NoError(t, err)
	require.NoError(t, listener.Close())
}

func TestStateDirOutlivesTheReplica(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	cfg.Database.URL, cfg.StateDir = "", t.TempDir()
	require.NoError(t, start(t, cfg).Close())
	cfg.InstallationID = uuid.New()
	_, err := app.Start(t.Context(), cfg, quiet)
	require.ErrorContains(t, err, "made under the installationId")
}

func TestTLSAndMetricsHaveTheirOwnAddresses(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	cfg := newConfig(t)
	cfg.MetricsListen = "127.0.0.1:0"
	cfg.TLS = config.TLS{
		CertFile: writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		KeyFile:  writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	a := start(t, cfg)

	require.Equal(t, http.StatusOK, status(t, donor.Client(), a.URL()+"/readyz"))
	require.Equal(t, http.StatusNotFound, status(t, donor.Client(), a.URL()+"/metrics"))
	require.Equal(t, http.StatusOK, status(t, http.DefaultClient, a.MetricsURL()))
	old := donor.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	_, err = tls.Dial("tcp", strings.TrimPrefix(a.URL(), "https://"), old)
	require.ErrorContains(t, err, "protocol version")
	require.Contains(t, app.Check(t.Context(), cfg)[1].Detail, "the certificate is valid until")
}
