package azure

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/tenantry/tenantry/internal/armid"
)

const permissionsType armid.Type = "Microsoft.Authorization/permissions"

// Permissions returns, as one role, all that the client's roles allow at a scope.
// It allows nothing where the scope does not exist.
func (c *Client) Permissions(ctx context.Context, scope armid.Scope) (*Role, error) {
	return c.RecentPermissions(ctx, scope, 0)
}

// RecentPermissions is Permissions by a reading no older than maxAge.
func (c *Client) RecentPermissions(ctx context.Context, scope armid.Scope, maxAge time.Duration) (*Role, error) {
	if err := c.reaches(scope); err != nil {
		return nil, err
	}
	path := collection(scope, permissionsType)
	blocks, err := c.recently(ctx, path, maxAge, func(ctx context.Context) iter.Seq2[json.RawMessage, error] {
		return c.pages(ctx, armid.RoleDefinition, path, nil) // permissions share the API versions of roles
	})
	if err != nil && !isMissing(err) {
		return nil, err
	}
	role := &Role{}
	for _, object := range blocks {
		var block struct{ Actions, NotActions []string }
		if err := json.Unmarshal(object, &block); err != nil {
			return nil, unreadable(err)
		}
		role.permissions = append(role.permissions, permission{folded(block.Actions), folded(block.NotActions)})
	}
	return role, nil
}

// RecentList returns the whole of a listing, no older than maxAge. One of resource groups
// or policy assignments is also no older than this process's last write of them in the tenant.
func (c *Client) RecentList(ctx context.Context, q Query, maxAge time.Duration) ([]json.RawMessage, error) {
	return c.recently(ctx, fmt.Sprint(q), maxAge, func(ctx context.Context) iter.Seq2[json.RawMessage, error] { return c.List(ctx, q) })
}

func (c *Client) recently(ctx context.Context, name string, maxAge time.Duration, list func(context.Context) iter.Seq2[json.RawMessage, error]) ([]json.RawMessage, error) {
	cache, key := c.connector.caches.recent, cacheKey{route: c.route, change: c.changes.listed.Load(), name: name}
	if known, ok := cache.peekWithin(key, maxAge); ok {
		return known, nil
	}
	// No read is shared, since one that is under way may be older than maxAge.
	at := time.Now()
	objects, err := gather(list(ctx), func(object json.RawMessage) (json.RawMessage, error) { return object, nil })
	if err == nil {
		cache.put(key, objects, at)
	}
	return objects, err
}
