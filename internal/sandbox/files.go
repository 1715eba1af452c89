package sandbox

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/examples"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
)

const (
	caFile    = "simulator.pem"
	rulesFile = "rules.yaml"
	// InfoFile appears in the sandbox's folder, whole, once all is ready.
	InfoFile = "dev.json"
)

var installationID = uuid.MustParse("aaaaaaaa-5555-4000-8000-000000000000")

// Info is what a program needs to use the sandbox.
type Info struct {
	// API and Simulator are base URLs.
	API         string `json:"api"`
	Simulator   string `json:"simulator"`
	CAFile      string `json:"caFile"`
	DatabaseURL string `json:"databaseUrl"`
	// Tokens are by user, Credentials by tenant, and the secrets in Hooks by hook.
	Tokens      map[string]string     `json:"tokens"`
	Credentials map[string]Credential `json:"credentials"`
	Hooks       map[string]string     `json:"hooks"`
}

// Credential signs in to the simulated Entra.
type Credential struct {
	TenantID     string `json:"tenantId"`
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret"`
}

// configure returns the configuration that all replicas share, and writes the files that it names.
func (s *Sandbox) configure(opts Options) (*config.Config, error) {
	cfg, ca := config.Default(), filepath.Join(s.Dir, caFile)
	cfg.InstallationID = installationID
	cfg.LogLevel = slog.LevelWarn
	cfg.RulesFile = filepath.Join(s.Dir, rulesFile)
	if cfg.Database.URL = opts.DatabaseURL; s.Postgres != nil {
		cfg.Database.URL = s.Postgres.URL()
	}
	cfg.Azure = azure.Config{
		Cloud:       azure.CloudConfig{Name: azure.CloudCustom, ARM: s.Sim.URL(), Authority: s.Sim.URL(), CAFile: ca},
		Credentials: credentials(s.Sim.Tenants()),
	}
	cfg.Auth = auth.TokenConfig{Audiences: []string{azuresim.Audience}, Authority: s.Sim.URL(), CAFile: ca}
	for _, user := range s.Sim.Users() {
		tenant := uuid.MustParse(user.TenantID)
		if !slices.Contains(cfg.Auth.Tenants, tenant) {
			cfg.Auth.Tenants = append(cfg.Auth.Tenants, tenant)
		}
		if user.Name == "requester" {
			cfg.Hooks = map[string]config.Hook{"tickets": {
				Type: config.StandardWebhooks, Secret: "whsec_" + string(newKey()),
				Caller: config.Caller{TenantID: tenant, ObjectID: uuid.MustParse(user.ObjectID), Name: user.Name},
			}}
		}
	}
	cfg.Webhooks = config.Webhooks{
		EncryptionKey: newKey(), AllowHTTP: true,
		AllowedRanges: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")},
	}
	cfg.Console = config.Console{
		ClientID: azuresim.ConsoleClientID, ClientSecret: azuresim.ConsoleClientSecret,
		TenantIDs: slices.Clone(cfg.Auth.Tenants), SessionKey: newKey(),
	}

	rules := opts.Rules
	if rules == nil {
		rules = examples.Rules
	}
	err := errors.Join(os.WriteFile(ca, s.Sim.CertPEM(), 0o644), os.WriteFile(cfg.RulesFile, rules, 0o644))
	if opts.Configure != nil {
		opts.Configure(cfg)
	}
	return cfg, err
}

// credentials are named after their tenants.
func credentials(tenants []azuresim.Tenant) map[string]azure.CredentialConfig {
	all := map[string]azure.CredentialConfig{}
	for _, tenant := range tenants {
		if tenant.Credential == nil {
			continue
		}
		credential := azure.CredentialConfig{
			Type: azure.Secret, TenantID: uuid.MustParse(tenant.ID),
			ClientID: tenant.Credential.ClientID, Secret: tenant.Credential.ClientSecret,
		}
		if tenant.Name == managingTenant {
			credential.Lighthouse = []string{azure.AnyTenant}
		}
		all[tenant.Name] = credential
	}
	return all
}

func newKey() config.Key {
	key := make([]byte, config.KeySize)
	rand.Read(key)
	return config.Key(base64.StdEncoding.EncodeToString(key))
}

// announce writes the configuration for further replicas, and then InfoFile.
func (s *Sandbox) announce(shared config.Config) error {
	shared.MetricsListen = "" // two replicas cannot share the port
	text, err := yaml.Marshal(shared)
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.ConfigFile, text, 0o600); err != nil {
		return err
	}

	s.Info = Info{
		API: s.App.URL(), Simulator: s.Sim.URL(), CAFile: filepath.Join(s.Dir, caFile), DatabaseURL: shared.Database.URL,
		Tokens: map[string]string{}, Credentials: map[string]Credential{}, Hooks: map[string]string{},
	}
	for _, user := range s.Sim.Users() {
		if s.Info.Tokens[user.Name], err = s.Sim.Token(user.Name, nil); err != nil {
			return err
		}
	}
	for name, credential := range shared.Azure.Credentials {
		s.Info.Credentials[name] = Credential{credential.TenantID.String(), credential.ClientID, credential.Secret}
	}
	for name, hook := range shared.Hooks {
		s.Info.Hooks[name] = hook.Secret
	}
	if text, err = json.MarshalIndent(s.Info, "", "  "); err != nil {
		return err
	}
	path := filepath.Join(s.Dir, InfoFile)
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
