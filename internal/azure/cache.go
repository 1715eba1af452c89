package azure

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/throttle"
)

// parallelReads is how many reads one method makes at a time.
const parallelReads = 16

// dated is a value with the time at which it was asked for.
type dated[V any] struct {
	value V
	at    time.Time
}

func (d dated[V]) within(age time.Duration) bool { return time.Since(d.at) < age }

// cacheKey names a cached thing. Its route is zero only for built-ins.
type cacheKey struct {
	route
	// change is the tenant's count of writes that could have altered the thing.
	change uint64
	guid   uuid.UUID
	name   string
}

func (k cacheKey) String() string {
	return fmt.Sprintf("%p %s %d %s %s", k.session, k.tenant, k.change, k.guid, k.name)
}

// readCache keeps a bounded number of values, and lets concurrent misses share one load.
type readCache[V any] struct {
	lifetime time.Duration
	entries  cache.Cache[cacheKey, dated[V]]
	loads    singleflight.Group
}

func newCache[V any](size int, lifetime time.Duration) *readCache[V] {
	return &readCache[V]{lifetime: lifetime, entries: cache.New[cacheKey, dated[V]](size, lifetime)}
}

type caches struct {
	builtInRoles    *readCache[*roleCatalog]
	builtInPolicies *readCache[*Policy]
	customRoles     *readCache[[]*Role]
	customPolicies  *readCache[*Policy]
	homes           *readCache[Subscription]
	delegations     *readCache[[]Delegation]
	recent          *readCache[[]json.RawMessage]
	// notAtHome has the subscriptions that Home has refused on a route.
	notAtHome cache.Cache[cacheKey, struct{}]
	// policies is the demand for built-in policy definitions.
	policies demand
}

func newCaches(options Options) *caches {
	return &caches{
		builtInRoles:    newCache[*roleCatalog](16, options.BuiltInLifetime),
		builtInPolicies: newCache[*Policy](20_000, options.BuiltInLifetime),
		customRoles:     newCache[[]*Role](2_000, options.CustomLifetime),
		customPolicies:  newCache[*Policy](5_000, options.CustomLifetime),
		homes:           newCache[Subscription](100_000, options.HomeLifetime),
		delegations:     newCache[[]Delegation](20_000, 10*time.Minute),
		recent:          newCache[[]json.RawMessage](256, time.Minute),
		notAtHome:       cache.New[cacheKey, struct{}](100_000, time.Hour),
	}
}

func (c *readCache[V]) peek(key cacheKey) (V, bool) { return c.peekWithin(key, c.lifetime) }

func (c *readCache[V]) peekWithin(key cacheKey, age time.Duration) (V, bool) {
	entry, ok := c.entries.Get(key)
	return entry.value, ok && entry.within(age)
}

// put stores a value that was asked for at the given time, unless a newer one is there.
func (c *readCache[V]) put(key cacheKey, value V, at time.Time) {
	c.entries.SetUnless(key, dated[V]{value, at}, func(old dated[V]) bool { return old.at.After(at) })
}

// loader reads a value from ARM, and says whether it may be kept.
type loader[V any] func(context.Context) (value V, keep bool, err error)

// fill loads a value that a peek did not find, unless one younger than age has come since.
func (c *readCache[V]) fill(ctx context.Context, client *Client, key cacheKey, age time.Duration, load loader[V]) (V, error) {
	return share(ctx, client, &c.loads, key.String(), func(ctx context.Context) (V, error) {
		if value, ok := c.peekWithin(key, age); ok {
			return value, nil
		}
		at := time.Now()
		value, keep, err := load(ctx)
		if err == nil && keep {
			c.put(key, value, at)
		}
		return value, err
	})
}

// share runs load once for all who ask for the key at the same time. Nobody is
// handed the failure of another tenant's client, or held up by its credential.
func share[V any](ctx context.Context, client *Client, group *singleflight.Group, key string, load func(context.Context) (V, error)) (V, error) {
	type outcome struct {
		value V
		err   error
		by    *Client
	}
	if _, err := client.session.bearer(ctx); err != nil {
		return *new(V), err
	}
	// A load of a lower priority may be given a place at the end of a long line.
	if work := workOf(ctx); work != nil && work.priority == throttle.Ending {
		key += " ending"
	}
	for {
		got, err := await[outcome](ctx, launch(ctx, group, key, func(ctx context.Context) (outcome, error) {
			value, err := load(ctx)
			return outcome{value, err, client}, nil
		}))
		switch {
		case err != nil:
			return got.value, err
		case got.err != nil && got.by != client:
			key = fmt.Sprintf("%s %p", key, client)
		case !sleptOff(ctx, got.err):
			return got.value, got.err
		}
	}
}

// launch starts load unless it is running. It goes on even if its first caller gives up.
func launch[V any](ctx context.Context, group *singleflight.Group, key string, load func(context.Context) (V, error)) <-chan singleflight.Result {
	return group.DoChan(key, func() (any, error) { return load(context.WithoutCancel(ctx)) })
}

func await[V any](ctx context.Context, flight <-chan singleflight.Result) (V, error) {
	select {
	case result := <-flight:
		return result.Val.(V), result.Err
	case <-ctx.Done():
		return *new(V), ctx.Err()
	}
}

// demand counts recent misses, to tell when one list is cheaper than a read for each.
type demand struct {
	mu     sync.Mutex
	misses int
	// last is the time of the last miss, and listed that of the last whole list.
	last, listed time.Time
	lists        singleflight.Group
}

// pays notes some misses, and reports whether there have been enough with no
// pause between them. A list never pays while the last one is within its lifetime.
func (d *demand) pays(misses, enough int, pause, lifetime time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.Sub(d.listed) < lifetime {
		return false
	}
	if now.Sub(d.last) > pause {
		d.misses = 0
	}
	d.misses, d.last = d.misses+misses, now
	return d.misses >= enough
}

// meet runs a list that fills a cache, unless one has done so within its lifetime.
func (d *demand) meet(ctx context.Context, client *Client, lifetime time.Duration, list func(context.Context) error) error {
	_, err := share(ctx, client, &d.lists, "", func(ctx context.Context) (none struct{}, err error) {
		d.mu.Lock()
		at, listed := time.Now(), d.listed
		d.mu.Unlock()
		if at.Sub(listed) < lifetime {
			return none, nil
		}
		if err = list(ctx); err == nil {
			d.mu.Lock()
			d.listed, d.misses = at, 0
			d.mu.Unlock()
		}
		return none, err
	})
	return err
}
