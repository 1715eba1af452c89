package config_test

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/config"
)

const (
	tenant = "aaaaaaaa-0000-4000-8000-000000000000"
	key    = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	caller = "caller: {tenantId: " + tenant + ", objectId: " + tenant + "}"
	// least has four lines, so what a test adds starts at line 5.
	least = "installationId: " + tenant + "\nrulesFile: rules.yaml\nauth: {audiences: api://tenantry, tenants: " + tenant + "}\n" +
		"database: {url: 'postgres://db/tenantry'}\n"
)

// write returns the path of a configuration file, with other files beside it.
func write(t *testing.T, text string, beside map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range beside {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	path := filepath.Join(dir, "tenantry.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"clean":          least,
		"from Windows":   "\ufeff" + strings.ReplaceAll(least, "\n", "\r\n"),
		"empty sections": least + "limits:\ntiming: {}\n",
	} {
		path := write(t, text, nil)
		got, err := config.Load(path)
		require.NoError(t, err, name)
		require.Equal(t, &config.Config{
			InstallationID: uuid.MustParse(tenant), Listen: "127.0.0.1:8080", Workers: 1250,
			RulesFile: filepath.Join(filepath.Dir(path), "rules.yaml"),
			Database:  config.Database{URL: "postgres://db/tenantry"},
			Auth:      auth.TokenConfig{Audiences: []string{"api://tenantry"}, Tenants: []uuid.UUID{uuid.MustParse(tenant)}},
			Limits:    config.Limits{Backlog: 50_000, Connections: 4000, RoleAssignmentsPerSubscription: 5000},
			Timing:    config.Timing{SweepEvery: time.Hour, Doubt: 2 * time.Minute, PatienceScale: 1},
		}, got, name)
	}
}

func TestValuesPathsAndSecrets(t *testing.T) {
	t.Parallel()
	path := write(t, least+`
workers: "0"
logLevel: warn
timing: {doubt: 90s}
webhooks: {encryptionKeyFile: key, allowedRanges: [10.0.0.0/8]}
hooks:
  tickets: {type: standardWebhooks, secretFile: hook, `+caller+`}
console: {clientId: console, clientSecret: 0123.10, sessionKeyFile: key}
azure:
  credentials:
    home: {type: secret, tenantId: `+tenant+`, clientId: app, secretFile: sub/secret}
`, map[string]string{"key": "\ufeff" + key + "\r\n", "hook": "whsec_" + key + "\n"})
	got, err := config.Load(path)
	require.NoError(t, err)

	require.Zero(t, got.Workers)
	require.Equal(t, slog.LevelWarn, got.LogLevel)
	require.Equal(t, config.Timing{SweepEvery: time.Hour, Doubt: 90 * time.Second, PatienceScale: 1}, got.Timing)
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, got.Webhooks.AllowedRanges)
	require.Equal(t, "0123456789abcdef0123456789abcdef", string(got.Webhooks.EncryptionKey.Bytes()))
	require.Equal(t, "whsec_"+key, got.Hooks["tickets"].Secret)
	require.Equal(t, "0123.10", got.Console.ClientSecret, "a secret that looks like a number stays as typed")
	require.Equal(t, got.Auth.Tenants, got.Console.TenantIDs)
	require.Equal(t, filepath.Join(filepath.Dir(path), "sub", "secret"), got.Azure.Credentials["home"].SecretFile)
}

func TestAGUIDThatLooksLikeANumber(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"01234567012345670123456701234567", "1234567890123456e890123456789012", "0b101010101010101010101010101010"} {
		got, err := config.Load(write(t, strings.Replace(least, tenant, id, 1), nil))
		require.NoError(t, err)
		require.Equal(t, uuid.MustParse(id), got.InstallationID)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for added, want := range map[string]string{
		"lisen: :80":                                    ":5: /lisen: there is no such field; the fields here are installationId, listen,",
		"limits:\n  backlog: lots":                      ":6: /limits/backlog: write a whole number",
		"timing: {doubt: 120}":                          ":5: /timing/doubt: write a duration with a unit",
		"timing: {sweepEvery: 0s}":                      ":5: /timing/sweepEvery: give a duration above 0",
		"logLevel: loud":                                ":5: /logLevel: write debug, info, warn or error",
		"workers: -1":                                   ":5: /workers: give a number from 0",
		"listen: 8080":                                  ":5: /listen: give a host and a port",
		"listen: ':8080'":                               ":5: /listen: beyond loopback, tokens would travel in clear",
		"listen: 'tenantry.example.com:8080'":           ":5: /listen: beyond loopback, tokens would travel in clear",
		"listen: 0.0.0.0:80\nbehindTlsProxy: true":      "/publicUrl: beyond loopback, give the https address",
		"publicUrl: http://tenantry.example.com":        ":5: /publicUrl: give an https address",
		"publicUrl: https://example.com/tenantry":       ":5: /publicUrl: give an https address with no path",
		"tls: {certFile: a.pem}":                        ":5: /tls: give both",
		"stateDir: state":                               ":5: /stateDir: give a database URL or stateDir, not both",
		"webhooks: {encryptionKey: hunter2}":            ":5: /webhooks/encryptionKey: give 32 random bytes",
		"webhooks: {encryptionKeyFile: absent}":         ":5: /webhooks/encryptionKeyFile: open ",
		"webhooks: {encryptionKeyFile: empty}":          "empty is empty",
		"console: {sessionKey: a, sessionKeyFile: b}":   ":5: /console/sessionKeyFile: give the secret or its file, not both",
		"console: {clientId: console}":                  ":5: /console/sessionKey: give 32 random bytes",
		"console: {clientSecret: [hunter2]}":            ":5: /console/clientSecret: write text",
		"hooks: {a: {type: email}}":                     ":5: /hooks/a/type: write standardWebhooks or eventGrid",
		"hooks: {a: {type: standardWebhooks}}":          ":5: /hooks/a/secret: give whsec_",
		"hooks: {a: {type: eventGrid, " + caller + "}}": ":5: /hooks/a/sender: give the tenantId and objectId",
		"hooks: {a/b: {type: eventGrid}}":               ":5: /hooks/a~1b: a hook's name",
		"azure:\n credentials:\n  a:\n   type: magic":   ":8: /azure/credentials/a/type: ",
	} {
		_, err := config.Load(write(t, least+added, map[string]string{"empty": "\n"}))
		require.ErrorContains(t, err, want, added)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNothingUnsafeIsADefault(t *testing.T) {
	t.Parallel()
	_, err := config.Load(write(t, "workers: 1", nil))
	for _, field := range []string{"/installationId", "/database/url", "/rulesFile", "/auth/audiences", "/auth/tenants"} {
		require.ErrorContains(t, err, field+": give ")
	}
	_, err = config.Load(write(t, least, nil), func(c *config.Config) { c.Listen = "0.0.0.0:8080" })
	require.ErrorContains(t, err, "tokens would travel in clear", "a flag is checked like the file")
}

func TestEnvironmentOverridesTheFile(t *testing.T) {
	path := write(t, least+"workers: 7\nconsole: {clientId: console, sessionKeyFile: absent}", map[string]string{"url": "postgres://other/db\n"})
	other := uuid.New()
	t.Setenv("TENANTRY_WORKERS", "0")
	t.Setenv("TENANTRY_BEHIND_TLS_PROXY", "true")
	t.Setenv("TENANTRY_AUTH_TENANTS", tenant+","+other.String())
	t.Setenv("TENANTRY_TIMING_DOUBT", "5m")
	t.Setenv("TENANTRY_AZURE_CLOUD_NAME", "china")
	t.Setenv("TENANTRY_DATABASE_URL_FILE", filepath.Join(filepath.Dir(path), "url"))
	t.Setenv("TENANTRY_CONSOLE_SESSION_KEY", key)
	got, err := config.Load(path)
	require.NoError(t, err)
	require.Zero(t, got.Workers)
	require.True(t, got.BehindTLSProxy)
	require.Equal(t, []uuid.UUID{uuid.MustParse(tenant), other}, got.Auth.Tenants)
	require.Equal(t, 5*time.Minute, got.Timing.Doubt)
	require.Equal(t, "china", got.Azure.Cloud.Name)
	require.Equal(t, "postgres://other/db", got.Database.URL)
	require.Equal(t, config.Key(key), got.Console.SessionKey)

	t.Setenv("TENANTRY_WORKERS", "many")
	_, err = config.Load(path)
	require.ErrorContains(t, err, `a TENANTRY_ variable: env: parse error on field "Workers"`)
}

func TestShippedFilesLoad(t *testing.T) {
	shipped, err := filepath.Glob("../../deploy/*/tenantry.yaml")
	require.NoError(t, err)
	require.Len(t, shipped, 2)
	rules, err := auth.OpenRules("../../deploy/rules.yaml")
	require.NoError(t, err)

	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	_, err = config.Load(write(t, string(example), map[string]string{"database-url": "postgres://db/tenantry"}))
	require.NoError(t, err)

	t.Setenv("TENANTRY_DATABASE_URL", "postgres://db/tenantry")
	for _, path := range shipped {
		_, err := config.Load(path)
		require.ErrorContains(t, err, "/installationId", "two installations must never share an id, so none is shipped")
	}
	t.Setenv("TENANTRY_INSTALLATION_ID", uuid.NewString())
	for _, path := range shipped {
		got, err := config.Load(path)
		require.NoError(t, err)
		require.Equal(t, got.Auth.Tenants, rules.Rules().CallerTenants())
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	path := write(t, least+"timing: {doubt: ' 90s '}\n"+
		"azure: {cloud: {name: USGovernment}, credentials: {me: {type: ' AzureCLI', tenantId: ' "+strings.ToUpper(tenant)+" '}}}\n"+
		"hooks: {tickets: {type: StandardWebhooks, secret: whsec_"+key+", "+caller+"}}\n", nil)
	got, err := config.Load(path)
	require.NoError(t, err)
	me := got.Azure.Credentials["me"]
	require.Equal(t, []any{90 * time.Second, "usGovernment", "azureCli", tenant, config.StandardWebhooks},
		[]any{got.Timing.Doubt, got.Azure.Cloud.Name, me.Type, me.TenantID.String(), got.Hooks["tickets"].Type})
}
