package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/store"
)

const checkTimeout = 30 * time.Second

// Finding is the outcome of trying one thing that the configuration names.
type Finding struct {
	Subject string
	// Detail says what was found, if Err is nil.
	Detail string
	Err    error
}

// Check tries the rules, the certificate, the database, the issuer and each credential. It changes nothing.
func Check(ctx context.Context, cfg *config.Config) []Finding {
	var findings []Finding
	try := func(subject string, probe func(context.Context) (string, error)) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		detail, err := probe(ctx)
		findings = append(findings, Finding{subject, detail, err})
	}
	try("rules", func(context.Context) (string, error) { return checkRules(cfg) })
	if cfg.TLS.Enabled() {
		try("tls", func(context.Context) (string, error) { return checkCertificate(cfg.TLS) })
	}
	try("database", func(ctx context.Context) (string, error) {
		if cfg.StateDir != "" {
			return "embedded in " + cfg.StateDir + ", and not started by this check", nil
		}
		return store.Inspect(ctx, store.Options{URL: cfg.Database.URL, InstallationID: cfg.InstallationID})
	})
	if cfg.Database.MigrationURL != "" {
		try("database.migrationUrl", func(ctx context.Context) (string, error) {
			return store.Inspect(ctx, store.Options{URL: cfg.Database.MigrationURL, InstallationID: cfg.InstallationID})
		})
	}
	try("issuer", func(ctx context.Context) (string, error) {
		verifier, err := auth.NewVerifier(cfg.Auth)
		if err != nil {
			return "", err
		}
		return "has signing keys for each of auth.tenants", verifier.Check(ctx)
	})
	return append(findings, checkCredentials(ctx, cfg.Azure)...)
}

func checkRules(cfg *config.Config) (string, error) {
	source, err := auth.OpenRules(cfg.RulesFile)
	if err != nil {
		return "", err
	}
	// The rules may name a hook's caller, who signs in nowhere.
	known := slices.Clone(cfg.Auth.Tenants)
	for _, hook := range cfg.Hooks {
		known = append(known, hook.Caller.TenantID)
	}
	var errs []error
	for _, tenant := range source.Rules().CallerTenants() {
		if !slices.Contains(known, tenant) {
			errs = append(errs, fmt.Errorf("they name callers of the tenant %s, who cannot sign in: add it to auth.tenants", tenant))
		}
	}
	return fmt.Sprintf("%d in %s", source.Rules().Len(), cfg.RulesFile), errors.Join(errs...)
}

func checkCertificate(files config.TLS) (string, error) {
	loaded, err := loadTLS(files)
	if err != nil {
		return "", err
	}
	end := loaded.Certificates[0].Leaf.NotAfter
	if time.Now().After(end) {
		return "", fmt.Errorf("the certificate expired on %s", end.Format(time.DateOnly))
	}
	return "the certificate is valid until " + end.Format(time.DateOnly), nil
}

func checkCredentials(ctx context.Context, cfg azure.Config) (findings []Finding) {
	if len(cfg.Credentials) == 0 {
		return []Finding{{Subject: "azure", Err: errors.New("there is no credential, so no tenant can be registered: add one under azure.credentials")}}
	}
	connector, err := azure.New(cfg, azure.Options{})
	if err != nil {
		return []Finding{{Subject: "azure", Err: err}}
	}
	defer connector.Close()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, seen := range connector.Discover(ctx) {
		findings = append(findings, Finding{
			Subject: "credential " + seen.Credential, Err: seen.Err,
			Detail: fmt.Sprintf("principal %s in tenant %s; subscriptions seen: %d", seen.PrincipalID, seen.TenantID, len(seen.Subscriptions)),
		})
	}
	return findings
}
