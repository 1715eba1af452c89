package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// maxWorkers is River's limit for a queue.
	maxWorkers = 10_000
	// minHookSecret is the shortest key, in bytes, that Standard Webhooks allows.
	minHookSecret = 24
	makeKey       = "give 32 random bytes in base64, as `openssl rand -base64 32` prints"
)

var (
	hookName       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	fieldToPointer = strings.NewReplacer(".", "/", "[", "/", "]", "")
)

// Validate reports every fault. Load has called it already.
func (c *Config) Validate() error {
	var errs []error
	for _, found := range c.check() {
		errs = append(errs, fmt.Errorf("%s: %s", found.pointer, found.reason))
	}
	return errors.Join(errs...)
}

func (c *Config) check() (f faults) {
	f.require(c.InstallationID != uuid.Nil, "/installationId", "give a GUID of your own, as `uuidgen` prints, and never change it")
	c.checkAddresses(&f)
	external := c.Database.URL != ""
	f.require(external || c.StateDir != "", "/database/url", "give a PostgreSQL URL, or stateDir for an embedded database")
	f.require(!external || c.StateDir == "", "/stateDir", "give a database URL or stateDir, not both")
	f.require(external || c.Database.MigrationURL == "", "/database/migrationUrl", "this needs database.url too")
	f.require(c.Workers >= 0 && c.Workers <= maxWorkers, "/workers", "give a number from 0 to 10000")
	f.require(c.RulesFile != "", "/rulesFile", "give the file that says who may do what")
	f.include("/auth", c.Auth.Validate())
	f.include("/azure", c.Azure.Validate())

	f.require(c.Limits.Connections > 0, "/limits/connections", "give a number above 0")
	f.require(c.Limits.Backlog > 0, "/limits/backlog", "give a number above 0")
	f.require(c.Limits.RatePerSecond >= 0, "/limits/ratePerSecond", "this cannot be negative")
	f.require(c.Limits.Burst >= 0, "/limits/burst", "this cannot be negative")
	f.require(c.Limits.RoleAssignmentsPerSubscription > 0, "/limits/roleAssignmentsPerSubscription", "give a number above 0")
	f.require(c.Timing.SweepEvery > 0, "/timing/sweepEvery", "give a duration above 0")
	f.require(c.Timing.Doubt > 0, "/timing/doubt", "give a duration above 0")
	f.require(c.Timing.PatienceScale > 0 && c.Timing.PatienceScale <= 100, "/timing/patienceScale", "give a number above 0, up to 100")

	f.require(c.Webhooks.EncryptionKey == "" || c.Webhooks.EncryptionKey.Bytes() != nil, "/webhooks/encryptionKey", makeKey)
	for _, name := range slices.Sorted(maps.Keys(c.Hooks)) {
		c.checkHook(&f, name)
	}
	c.checkConsole(&f)
	return f
}

func (c *Config) checkAddresses(f *faults) {
	const form = "give a host and a port, such as 127.0.0.1:8080, or :8080 for every address"
	f.require(c.MetricsListen == "" || isAddress(c.MetricsListen), "/metricsListen", form)
	f.require(c.TLS.Enabled() == (c.TLS.KeyFile != ""), "/tls", "give both certFile and keyFile")
	if !isAddress(c.Listen) {
		f.add("/listen", form)
	} else if !IsLoopback(c.Listen) {
		f.require(c.TLS.Enabled() || c.BehindTLSProxy, "/listen",
			"beyond loopback, tokens would travel in clear: give tls.certFile and tls.keyFile, or set behindTlsProxy if a proxy ends TLS")
		f.require(c.PublicURL != "", "/publicUrl", "beyond loopback, give the https address by which callers reach the service")
	}
	if c.PublicURL == "" {
		return
	}
	public, err := url.Parse(c.PublicURL)
	bare := err == nil && public.Host != "" && strings.TrimRight(c.PublicURL, "/") == public.Scheme+"://"+public.Host
	f.require(bare && (public.Scheme == "https" || public.Scheme == "http" && isLoopbackHost(public.Hostname())),
		"/publicUrl", "give an https address with no path, such as https://tenantry.example.com")
}

func isAddress(address string) bool {
	_, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

// IsLoopback reports whether only this machine can reach a host:port.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && isLoopbackHost(host)
}

func isLoopbackHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func (c *Config) checkHook(f *faults, name string) {
	hook, at := c.Hooks[name], governance.Pointer("/hooks", name)
	f.require(hookName.MatchString(name), at, "a hook's name has up to 64 letters, digits, - and _")
	f.require(hook.Caller.TenantID != uuid.Nil && hook.Caller.ObjectID != uuid.Nil,
		at+"/caller", "give the tenantId and objectId under which the rules judge this hook")
	switch hook.Type {
	case StandardWebhooks:
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hook.Secret, "whsec_"))
		f.require(err == nil && len(key) >= minHookSecret, at+"/secret", "give whsec_ and then at least 24 random bytes in base64")
		f.require(hook.Sender == Sender{} && hook.SubscriptionName == "", at, "sender and subscriptionName are only for the type eventGrid")
	case EventGrid:
		f.require(hook.Sender.TenantID != uuid.Nil && hook.Sender.ObjectID != uuid.Nil,
			at+"/sender", "give the tenantId and objectId in the token that Event Grid sends")
		f.require(hook.Sender.TenantID == uuid.Nil || slices.Contains(c.Auth.Tenants, hook.Sender.TenantID),
			at+"/sender/tenantId", "add this tenant to auth.tenants, or its tokens cannot be checked")
		f.require(hook.SubscriptionName != "", at+"/subscriptionName", "give the name of the Event Grid subscription that delivers here")
		f.require(hook.Secret == "", at+"/secret", "a secret is only for the type standardWebhooks")
	default:
		f.add(at+"/type", "write %s or %s", StandardWebhooks, EventGrid)
	}
}

func (c *Config) checkConsole(f *faults) {
	if c.Console.ClientID == "" {
		return
	}
	f.require(c.Console.SessionKey.Bytes() != nil, "/console/sessionKey", makeKey)
	for i, tenant := range c.Console.TenantIDs {
		f.require(slices.Contains(c.Auth.Tenants, tenant), governance.Pointer("/console/tenantIds", i), "add this tenant to auth.tenants too")
	}
}

func (f *faults) require(holds bool, pointer, reason string) {
	if !holds {
		f.add(pointer, "%s", reason)
	}
}

// include takes in another package's faults: one a line, each starting with its field.
func (f *faults) include(pointer string, err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		field, reason, named := strings.Cut(line, ": ")
		if !named || strings.Contains(field, " ") {
			f.add(pointer, "%s", line)
			continue
		}
		f.add(pointer+"/"+fieldToPointer.Replace(field), "%s", reason)
	}
}
