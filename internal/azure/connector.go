// Package azure is Tenantry's one way to Azure Resource Manager (ARM): the
// credentials, the calls, their budget and caches, and the table of ARM's errors.
//
// A Connector hands out a Client for each tenant. Every call of every client
// leaves through one gate (wire.go), which checks its destination, adds the
// token, takes from the budget and classifies the answer. Nothing here retries
// a write or waits for an operation: the caller is told when to come back.
package azure

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// Options are what a Connector works with. The zero value is usable.
type Options struct {
	// Budget is unlimited if nil.
	Budget Budget
	// The providers are OpenTelemetry's global ones if nil.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	Logger         *slog.Logger

	// BuiltInLifetime is how long built-in roles and policies are kept: 10 minutes by default.
	BuiltInLifetime time.Duration
	// CustomLifetime is how long custom roles and policies are kept: 5 seconds by default.
	CustomLifetime time.Duration
	// HomeLifetime is how long a subscription's home tenant is believed: 25 seconds by default.
	HomeLifetime time.Duration
	// FailureLifetime is how long a credential's failure is remembered: 3 seconds by default.
	FailureLifetime time.Duration
	// CallTimeout limits one call. The default, 70 seconds, outlasts ARM's own limit of 60.
	CallTimeout time.Duration
}

// Connector holds the credentials and caches. It is safe for concurrent use.
type Connector struct {
	options     Options
	sdk         *sdk
	credentials map[string]*credential
	managing    *credential // nil if there is none
	managers    map[uuid.UUID]bool
	caches      *caches
	clients     sync.Map // of route to *Client
	changes     sync.Map // of tenant id to *changes
}

// credential is a configured identity, with a session in each tenant where it may get a token.
type credential struct {
	name        string
	tenant      uuid.UUID
	sessions    map[uuid.UUID]*session
	anyCustomer bool
	customers   map[uuid.UUID]bool
}

// changes counts a tenant's writes through this connector. The counts are part
// of cache keys, so a write drops what was read, or began to be read, before it.
type changes struct{ definitions, delegations, listed atomic.Uint64 }

// route is the way to one tenant.
type route struct {
	session *session
	tenant  uuid.UUID
}

// New checks the configuration and its files. It makes no call.
func New(config Config, options Options) (*Connector, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.BuiltInLifetime = cmp.Or(options.BuiltInLifetime, 10*time.Minute)
	options.CustomLifetime = cmp.Or(options.CustomLifetime, 5*time.Second)
	options.HomeLifetime = cmp.Or(options.HomeLifetime, 25*time.Second)
	options.FailureLifetime = cmp.Or(options.FailureLifetime, 3*time.Second)
	options.CallTimeout = cmp.Or(options.CallTimeout, 70*time.Second)

	sdk, err := newSDK(config.Cloud, options)
	if err != nil {
		return nil, err
	}
	c := &Connector{
		options: options, sdk: sdk, caches: newCaches(options),
		credentials: map[string]*credential{}, managers: map[uuid.UUID]bool{},
	}
	for _, tenant := range config.ManagingTenants {
		c.managers[tenant] = true
	}
	var reaching []*credential
	for name, settings := range config.Credentials {
		added, err := c.newCredential(name, settings)
		if err != nil {
			return nil, fmt.Errorf("credentials.%s.%w", name, err)
		}
		c.credentials[name] = added
		if settings.Managing {
			c.managing, c.managers[added.tenant] = added, true
		}
		if len(settings.Lighthouse) > 0 {
			reaching, c.managers[added.tenant] = append(reaching, added), true
		}
	}
	if c.managing == nil && len(reaching) == 1 {
		c.managing = reaching[0]
	}
	return c, nil
}

func (c *Connector) newCredential(name string, settings CredentialConfig) (*credential, error) {
	if _, err := readProof(settings); err != nil {
		return nil, err
	}
	added := &credential{name: name, tenant: settings.TenantID, sessions: map[uuid.UUID]*session{}, customers: map[uuid.UUID]bool{}}
	for _, tenant := range append([]uuid.UUID{settings.TenantID}, settings.Direct...) {
		added.sessions[tenant] = &session{connector: c, name: name, settings: settings, tenant: tenant}
	}
	for _, customer := range settings.Lighthouse {
		if customer == AnyTenant {
			added.anyCustomer = true
			continue
		}
		id, _ := armid.ParseGUID(customer) // Validate has read it.
		added.customers[id] = true
	}
	return added, nil
}

// Close drops the idle connections.
func (c *Connector) Close() { c.sdk.transport.CloseIdleConnections() }

// CheckTenant says what the configuration has against a tenant's credentials and route.
func (c *Connector) CheckTenant(t *governance.Tenant) governance.Faults {
	var faults governance.Faults
	if _, problem := c.sessionFor(t); problem != nil {
		faults = problem.Faults
	}
	if t.CustomerCredential != "" {
		if _, problem := c.directSession("/customerCredential", t.CustomerCredential, t.ID); problem != nil {
			faults = append(faults, problem.Faults...)
		}
	}
	return faults
}

func (c *Connector) sessionFor(t *governance.Tenant) (*session, *governance.Problem) {
	if !t.Lighthouse() {
		return c.directSession("/credential", t.Credential, t.ID)
	}
	switch named := c.credentials[t.Credential]; {
	case named == nil:
		return nil, unknownCredential("/credential", t.Credential)
	case named.tenant == t.ID:
		return nil, governance.Refuse(governance.Invalid, "/access", "InvalidAccess",
			"This is the own tenant of the credential %q, which Lighthouse cannot reach. Use the access direct.", t.Credential)
	case !named.anyCustomer && !named.customers[t.ID]:
		return nil, governance.Refuse(governance.Invalid, "/credential", "CredentialNotAllowed",
			"The credential %q may not reach this tenant through Lighthouse. Add the tenant to its lighthouse list in the server's configuration.", t.Credential)
	default:
		return named.sessions[named.tenant], nil
	}
}

func (c *Connector) directSession(pointer, name string, tenant uuid.UUID) (*session, *governance.Problem) {
	switch named := c.credentials[name]; {
	case named == nil:
		return nil, unknownCredential(pointer, name)
	case named.sessions[tenant] == nil:
		return nil, governance.Refuse(governance.Invalid, pointer, "CredentialNotAllowed",
			"The credential %q may not get a token in this tenant. Name one that lives there, or add the tenant to its direct list in the server's configuration.", name)
	default:
		return named.sessions[tenant], nil
	}
}

func unknownCredential(pointer, name string) *governance.Problem {
	return governance.Refuse(governance.Invalid, pointer, "UnknownCredential", "The server's configuration has no credential named %q.", name)
}

// For returns the client that reaches a tenant by its route. Its error is a *governance.Problem.
func (c *Connector) For(t *governance.Tenant) (*Client, error) {
	session, problem := c.sessionFor(t)
	if problem != nil {
		// The fault is in the tenant's settings, not in a field of the caller's request.
		problem.Faults[0].Pointer = ""
		return nil, problem
	}
	return c.client(route{session, t.ID}), nil
}

// AsCustomer returns a client with a token of the tenant itself, if there is one.
func (c *Connector) AsCustomer(t *governance.Tenant) (*Client, bool) {
	name := t.CustomerCredential
	if name == "" && !t.Lighthouse() {
		name = t.Credential
	}
	named := c.credentials[name]
	if named == nil || named.sessions[t.ID] == nil {
		return nil, false
	}
	return c.client(route{named.sessions[t.ID], t.ID}), true
}

func (c *Connector) client(r route) *Client {
	client, ok := c.clients.Load(r)
	if !ok {
		counts, _ := c.changes.LoadOrStore(r.tenant, new(changes))
		client, _ = c.clients.LoadOrStore(r, &Client{route: r, connector: c, changes: counts.(*changes)})
	}
	return client.(*Client)
}

// ManagingTenant returns the tenant that a delegation in t names by default.
func (c *Connector) ManagingTenant(t *governance.Tenant) (uuid.UUID, bool) {
	manager := c.managing
	if t.Lighthouse() {
		manager = c.credentials[t.Credential]
	}
	if manager == nil {
		return uuid.Nil, false
	}
	return manager.tenant, true
}

// MayManage reports whether a delegation may name the tenant as its manager.
func (c *Connector) MayManage(tenant uuid.UUID) bool { return c.managers[tenant] }

// IsOwnPrincipal reports whether Tenantry itself acts in t as this principal.
func (c *Connector) IsOwnPrincipal(ctx context.Context, t *governance.Tenant, principal uuid.UUID) (bool, error) {
	client, err := c.For(t)
	if err != nil {
		return false, err
	}
	own, err := client.Principal(ctx)
	if customer, ok := c.AsCustomer(t); ok && err == nil && own != principal {
		own, err = customer.Principal(ctx)
	}
	return err == nil && own == principal, err
}

// Sighting is what one credential sees with its token of one tenant.
type Sighting struct {
	Credential  string
	TenantID    uuid.UUID
	PrincipalID uuid.UUID
	Err         error
	// Subscriptions includes those delegated by other tenants, whether or not the credential may serve them.
	Subscriptions []Subscription
}

// Discover asks ARM what each credential sees. The sightings are in order of
// credential, each one's own tenant first.
func (c *Connector) Discover(ctx context.Context) []Sighting {
	var sessions []*session
	for _, name := range slices.Sorted(maps.Keys(c.credentials)) {
		named := c.credentials[name]
		sessions = append(sessions, named.sessions[named.tenant])
		for _, tenant := range slices.SortedFunc(maps.Keys(named.sessions), compareGUIDs) {
			if tenant != named.tenant {
				sessions = append(sessions, named.sessions[tenant])
			}
		}
	}
	sightings := make([]Sighting, len(sessions))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, session := range sessions {
		group.Go(func() error {
			seen, client := Sighting{Credential: session.name, TenantID: session.tenant}, c.client(route{session, session.tenant})
			if seen.PrincipalID, seen.Err = client.Principal(ctx); seen.Err == nil {
				seen.Subscriptions, seen.Err = client.VisibleSubscriptions(ctx)
			}
			sightings[i] = seen
			return nil
		})
	}
	_ = group.Wait() // Each error is in its sighting.
	return sightings
}

func compareGUIDs(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) }
