// Package config reads and checks the service's configuration.
// docs/configuration.md describes each setting.
package config

import (
	"encoding/base64"
	"log/slog"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Config is everything that one replica is told. Load leaves each secret in its
// own field, wherever it came from, so nothing else reads a secret's file.
type Config struct {
	// InstallationID goes into the name of every role assignment, so it never changes.
	InstallationID uuid.UUID `yaml:"installationId"`
	Listen         string    `yaml:"listen,omitempty"`
	// PublicURL is the base of links. On loopback it defaults to the address listened on.
	PublicURL string `yaml:"publicUrl,omitempty"`
	TLS       TLS    `yaml:"tls,omitempty" envPrefix:"TLS_"`
	// BehindTLSProxy allows plain HTTP beyond loopback.
	BehindTLSProxy bool `yaml:"behindTlsProxy,omitempty"`
	// MetricsListen is where Prometheus scrapes. Empty means nowhere.
	MetricsListen string   `yaml:"metricsListen,omitempty"`
	Database      Database `yaml:"database,omitempty" envPrefix:"DATABASE_"`
	// StateDir holds an embedded PostgreSQL, in place of Database.
	StateDir string `yaml:"stateDir,omitempty"`
	// Workers is how many requests this replica works on at once. 0 runs the API alone.
	Workers   int              `yaml:"workers"`
	RulesFile string           `yaml:"rulesFile"`
	Auth      auth.TokenConfig `yaml:"auth" envPrefix:"AUTH_"`
	Azure     azure.Config     `yaml:"azure" env:"-"`
	LogLevel  slog.Level       `yaml:"logLevel"`
	Limits    Limits           `yaml:"limits" envPrefix:"LIMITS_"`
	Timing    Timing           `yaml:"timing" envPrefix:"TIMING_"`
	Webhooks  Webhooks         `yaml:"webhooks,omitempty" envPrefix:"WEBHOOKS_"`
	Hooks     map[string]Hook  `yaml:"hooks,omitempty" env:"-"`
	Console   Console          `yaml:"console,omitempty" envPrefix:"CONSOLE_"`
}

// Default returns the settings that a file need not give.
func Default() *Config {
	return &Config{
		Listen:  "127.0.0.1:8080",
		Workers: 1250,
		Limits:  Limits{Backlog: 50_000, Connections: 4000, RoleAssignmentsPerSubscription: 5000},
		Timing:  Timing{SweepEvery: time.Hour, Doubt: 2 * time.Minute, PatienceScale: 1},
	}
}

// TLS is the PEM certificate with which the service ends TLS itself.
type TLS struct {
	CertFile string `yaml:"certFile,omitempty"`
	KeyFile  string `yaml:"keyFile,omitempty"`
}

// Enabled reports whether the service ends TLS itself.
func (t TLS) Enabled() bool { return t.CertFile != "" }

// Database is a PostgreSQL that someone else runs.
type Database struct {
	URL     string `yaml:"url,omitempty"`
	URLFile string `yaml:"urlFile,omitempty"`
	// MigrationURL, if set, is the role that owns the schema.
	MigrationURL     string `yaml:"migrationUrl,omitempty"`
	MigrationURLFile string `yaml:"migrationUrlFile,omitempty"`
}

// Limits bound what callers may ask for.
type Limits struct {
	// Backlog is how many unfinished requests a tenant may have.
	Backlog int `yaml:"backlog"`
	// Connections is how many a replica keeps open on each of its ports.
	Connections int `yaml:"connections"`
	// RatePerSecond and Burst limit each caller on each replica. 0 leaves the API's default.
	RatePerSecond int `yaml:"ratePerSecond,omitempty"`
	Burst         int `yaml:"burst,omitempty"`
	// RoleAssignmentsPerSubscription is Azure's quota, which Tenantry warns of.
	RoleAssignmentsPerSubscription int `yaml:"roleAssignmentsPerSubscription"`
}

// Timing says how long unattended work waits.
type Timing struct {
	// SweepEvery is how often each tenant is compared with Azure.
	SweepEvery time.Duration `yaml:"sweepEvery"`
	// Doubt is how long after an unanswered write its target is read again.
	Doubt time.Duration `yaml:"doubt"`
	// PatienceScale multiplies every deadline for waiting on ARM.
	PatienceScale float64 `yaml:"patienceScale"`
}

// Webhooks governs outbound events.
type Webhooks struct {
	// EncryptionKey seals the webhooks' secrets in the database. Without it, webhooks are off.
	EncryptionKey     Key    `yaml:"encryptionKey,omitempty"`
	EncryptionKeyFile string `yaml:"encryptionKeyFile,omitempty"`
	// AllowedRanges are the private addresses that a webhook may point at.
	AllowedRanges []netip.Prefix `yaml:"allowedRanges,omitempty"`
	AllowHTTP     bool           `yaml:"allowHttp,omitempty"`
}

// KeySize is the length of a Key in bytes.
const KeySize = 32

// Key is KeySize random bytes in base64.
type Key string

// Bytes returns the key, or nil if it is empty or malformed.
func (k Key) Bytes() []byte {
	raw, err := base64.StdEncoding.DecodeString(string(k))
	if err != nil || len(raw) != KeySize {
		return nil
	}
	return raw
}

// HookType is the way in which a hook's sender proves itself.
type HookType string

// The types of inbound hook.
const (
	StandardWebhooks HookType = "standardWebhooks"
	EventGrid        HookType = "eventGrid"
)

// Hook is one source of inbound events.
type Hook struct {
	Type HookType `yaml:"type"`
	// Secret signs a Standard Webhooks message: "whsec_" and base64.
	Secret     string `yaml:"secret,omitempty"`
	SecretFile string `yaml:"secretFile,omitempty"`
	// Caller is who the hook acts as before the rules.
	Caller Caller `yaml:"caller"`
	// Sender holds the Entra token that Event Grid must present.
	Sender Sender `yaml:"sender,omitzero"`
	// SubscriptionName is the name of the Event Grid subscription that may deliver here.
	SubscriptionName string `yaml:"subscriptionName,omitempty"`
}

// Caller is what a token would say of a hook.
type Caller struct {
	TenantID uuid.UUID   `yaml:"tenantId"`
	ObjectID uuid.UUID   `yaml:"objectId"`
	Name     string      `yaml:"name,omitempty"`
	Roles    []string    `yaml:"roles,omitempty"`
	Groups   []uuid.UUID `yaml:"groups,omitempty"`
}

// Caller returns it as the rules judge it. Groups left out are unknown, as in a token.
func (c Caller) Caller() governance.Caller {
	return governance.Caller{
		Principal: governance.Principal{TenantID: c.TenantID, ObjectID: c.ObjectID},
		Name:      c.Name, Roles: c.Roles, Groups: c.Groups, GroupsKnown: c.Groups != nil,
	}
}

// Sender is an object in an Entra tenant.
type Sender struct {
	TenantID uuid.UUID `yaml:"tenantId"`
	ObjectID uuid.UUID `yaml:"objectId"`
}

// Console is the web console's app registration. Without a ClientID, the console is off.
type Console struct {
	ClientID         string `yaml:"clientId,omitempty"`
	ClientSecret     string `yaml:"clientSecret,omitempty"`
	ClientSecretFile string `yaml:"clientSecretFile,omitempty"`
	// TenantIDs are those offered for signing in. Load makes them Auth's if none is given.
	TenantIDs []uuid.UUID `yaml:"tenantIds,omitempty" env:"TENANT_IDS"`
	// SessionKey seals cookies, and is the same on every replica.
	SessionKey     Key    `yaml:"sessionKey,omitempty"`
	SessionKeyFile string `yaml:"sessionKeyFile,omitempty"`
}
