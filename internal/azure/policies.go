package azure

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/armid"
)

// So many definitions of one scope, wanted at once, are read by a list. So are
// twice as many built-ins wanted with no pause between them.
const manyPolicies, policyPause = 8, 2 * time.Second

func isBuiltIn(id armid.ID) bool { return id.Scope.Level() == armid.Root }

// policySlot says where a policy is cached. The version is empty for the current one.
func (c *Client) policySlot(id armid.ID, version string) (*readCache[*Policy], cacheKey) {
	name := id.Key()
	if version != "" {
		name += "|" + version
	}
	if isBuiltIn(id) {
		return c.connector.caches.builtInPolicies, cacheKey{name: name}
	}
	return c.connector.caches.customPolicies, cacheKey{route: c.route, change: c.changes.definitions.Load(), name: name}
}

// maxAge is how old a cached policy may be.
func maxAge(ctx context.Context, cache *readCache[*Policy], id armid.ID) time.Duration {
	if since, ok := ctx.Value(readSinceKey{}).(time.Time); ok && !isBuiltIn(id) {
		return min(cache.lifetime, time.Since(since))
	}
	return cache.lifetime
}

// Policies returns definitions and initiatives in the order asked for, with nil where there is none.
func (c *Client) Policies(ctx context.Context, ids ...armid.ID) ([]*Policy, error) {
	policies := make([]*Policy, len(ids))
	var missing []int
	wanted := map[string][]armid.ID{}
	for i, id := range ids {
		cache, key := c.policySlot(id, "")
		if known, ok := cache.peekWithin(key, maxAge(ctx, cache, id)); ok {
			policies[i] = known
			continue
		}
		if !isPolicyDefinition(id.Type) || armid.CheckName(id.Name) != nil {
			return nil, invalidCall("%q is not the id of a policy definition or an initiative.", id)
		}
		if err := c.admit(id.Type, id.Scope); err != nil {
			return nil, err
		}
		missing = append(missing, i)
		// Initiatives are few and large, so they are never listed.
		if id.Type == armid.PolicyDefinition {
			wanted[id.Scope.Key()] = append(wanted[id.Scope.Key()], id)
		}
	}
	for _, neighbours := range wanted {
		if err := c.listIfMany(ctx, neighbours[0], len(neighbours)); err != nil {
			return nil, err
		}
	}

	// What a list lacked, or could not digest, gets a read of its own.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, i := range missing {
		group.Go(func() (err error) {
			policies[i], err = c.policy(ctx, ids[i], "", c.readPolicy)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return policies, nil
}

// listIfMany caches all the definitions at one's scope, if that is cheaper than reading those wanted.
func (c *Client) listIfMany(ctx context.Context, one armid.ID, wanted int) error {
	cache, slot := c.policySlot(one, "")
	list := func(ctx context.Context) error {
		at := time.Now()
		for object, err := range c.List(ctx, Query{Type: armid.PolicyDefinition, Scope: one.Scope, AtScope: true}) {
			if err != nil {
				return err
			}
			if policy := parseListed(object); policy != nil && policy.ID.Scope.Equal(one.Scope) {
				cache.put(cacheKey{route: slot.route, change: slot.change, name: policy.ID.Key()}, policy, at)
			}
		}
		return nil
	}
	if isBuiltIn(one) {
		demand, enough := &c.connector.caches.policies, 2*manyPolicies
		if wanted >= manyPolicies {
			enough = wanted
		}
		if !demand.pays(wanted, enough, policyPause, cache.lifetime) {
			return nil
		}
		return demand.meet(ctx, c, cache.lifetime, list)
	}
	if wanted < manyPolicies {
		return nil
	}
	slot.name = one.Scope.Key()
	_, err := share(ctx, c, &cache.loads, slot.String(), func(ctx context.Context) (*Policy, error) { return nil, list(ctx) })
	if isHidden(err) {
		return nil
	}
	return err
}

// parseListed returns nil for a definition that it cannot digest, which must not spoil the others.
func parseListed(object json.RawMessage) *Policy {
	var envelope struct{ ID string }
	_ = json.Unmarshal(object, &envelope) // An empty id fails below.
	id, err := armid.ParseID(envelope.ID, armid.PolicyDefinition)
	if err != nil {
		return nil
	}
	policy, _ := ParsePolicy(id, object)
	return policy
}

// policy returns a version from the cache or else from read. Absence is remembered only of built-ins.
func (c *Client) policy(ctx context.Context, id armid.ID, version string, read func(context.Context, armid.ID) (*Policy, error)) (*Policy, error) {
	cache, key := c.policySlot(id, version)
	if known, ok := cache.peekWithin(key, maxAge(ctx, cache, id)); ok {
		return known, nil
	}
	return cache.fill(ctx, c, key, maxAge(ctx, cache, id), func(ctx context.Context) (*Policy, bool, error) {
		policy, err := read(ctx, id)
		return policy, policy != nil || isBuiltIn(id), err
	})
}

func (c *Client) readPolicy(ctx context.Context, id armid.ID) (*Policy, error) {
	object, err := c.read(ctx, id.Type, id.String(), nil)
	if object == nil {
		return nil, err
	}
	return digest(id, object)
}

// digest is ParsePolicy for what ARM holds, where asking again would not help.
func digest(id armid.ID, object json.RawMessage) (*Policy, error) {
	policy, err := ParsePolicy(id, object)
	if err != nil {
		return nil, invalidCall("%s cannot be used: %v.", id, err)
	}
	return policy, nil
}

// PolicyAt returns the newest version of a policy that fits a pin such as
// "1.*.*", or nil if ARM serves none. If the current one fits, it takes no further call.
func (c *Client) PolicyAt(ctx context.Context, id armid.ID, version string) (*Policy, error) {
	found, err := c.Policies(ctx, id)
	if err != nil {
		return nil, err
	}
	current := found[0]
	if current == nil || current.Matches(version) {
		return current, nil
	}
	if current.versions != nil && !slices.ContainsFunc(current.versions, func(held string) bool { return versionFits(held, version) }) {
		return nil, nil
	}
	return c.policy(ctx, id, version, func(ctx context.Context, id armid.ID) (*Policy, error) {
		var newest *Policy
		for object, err := range c.pages(ctx, id.Type, id.String()+"/versions", nil) {
			if isMissing(err) {
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			policy, err := digest(id, object)
			if err != nil {
				return nil, err
			}
			if policy.Matches(version) && (newest == nil || slices.Compare(versionNumbers(policy.Version), versionNumbers(newest.Version)) > 0) {
				newest = policy
			}
		}
		return newest, nil
	})
}
