package azure

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
)

// roleCatalog holds all built-in roles.
type roleCatalog struct {
	byID   map[uuid.UUID]*Role
	byName map[string][]*Role
}

func nameKey(name string) string { return fold(clean(name)) }

func (c *Client) roleCatalog(ctx context.Context) (*roleCatalog, error) {
	cache := c.connector.caches.builtInRoles
	if catalog, ok := cache.peek(cacheKey{}); ok {
		return catalog, nil
	}
	return cache.fill(ctx, c, cacheKey{}, cache.lifetime, func(ctx context.Context) (*roleCatalog, bool, error) {
		builtIn := url.Values{"$filter": {"type eq 'BuiltInRole'"}}
		roles, err := gather(c.pages(ctx, armid.RoleDefinition, collection(armid.Scope{}, armid.RoleDefinition), builtIn), ParseRole)
		if err != nil {
			return nil, false, err
		}
		catalog := &roleCatalog{map[uuid.UUID]*Role{}, map[string][]*Role{}}
		for _, role := range roles {
			if name := nameKey(role.Name); role.BuiltIn {
				catalog.byID[role.ID], catalog.byName[name] = role, append(catalog.byName[name], role)
			}
		}
		if len(catalog.byID) == 0 {
			return nil, false, unreadable(errors.New("it lists no built-in role"))
		}
		return catalog, true, nil
	})
}

// BuiltInRole returns a built-in role, or nil if there is none.
func (c *Client) BuiltInRole(ctx context.Context, id uuid.UUID) (*Role, error) {
	catalog, err := c.roleCatalog(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.byID[id], nil
}

// Role returns a built-in role or a custom one seen from the scope, or nil if
// there is none. Whether it can be assigned there is in its AssignableScopes.
func (c *Client) Role(ctx context.Context, scope armid.Scope, id uuid.UUID) (*Role, error) {
	if role, err := c.BuiltInRole(ctx, id); role != nil || err != nil {
		return role, err
	}
	found, err := c.customRoles(ctx, scope, cacheKey{guid: id}, func(ctx context.Context, at armid.Scope) ([]*Role, error) {
		object, err := c.read(ctx, armid.RoleDefinition, armid.ID{Scope: at, Type: armid.RoleDefinition, Name: id.String()}.String(), nil)
		if object == nil {
			return nil, err
		}
		role, err := ParseRole(object)
		if err != nil {
			return nil, unreadable(err)
		}
		return []*Role{role}, nil
	})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// RolesNamed returns the roles of a name, whatever its case and outer spaces. A
// built-in role's name means that role, so a custom one cannot pose as it.
func (c *Client) RolesNamed(ctx context.Context, scope armid.Scope, name string) ([]*Role, error) {
	catalog, err := c.roleCatalog(ctx)
	if err != nil {
		return nil, err
	}
	name = nameKey(name)
	if builtIn := catalog.byName[name]; builtIn != nil {
		return builtIn, nil
	}
	return c.customRoles(ctx, scope, cacheKey{name: name}, func(ctx context.Context, at armid.Scope) ([]*Role, error) {
		roles, err := gather(c.List(ctx, Query{Type: armid.RoleDefinition, Scope: at}), ParseRole)
		if isMissing(err) {
			return nil, nil
		}
		return slices.DeleteFunc(roles, func(role *Role) bool { return nameKey(role.Name) != name }), err
	})
}

// customRoles looks in the scope's subscription, where one answer serves every
// scope, and at the scope itself only if that shows nothing.
func (c *Client) customRoles(ctx context.Context, scope armid.Scope, wanted cacheKey, find func(context.Context, armid.Scope) ([]*Role, error)) ([]*Role, error) {
	if err := c.reaches(scope); err != nil {
		return nil, err
	}
	cache := c.connector.caches.customRoles
	keyAt := func(at armid.Scope) cacheKey {
		return cacheKey{c.route, c.changes.definitions.Load(), wanted.guid, at.Key() + "|" + wanted.name}
	}
	places := slices.CompactFunc([]armid.Scope{scope.Container(), scope}, armid.Scope.Equal)
	for _, at := range places {
		if roles, ok := cache.peek(keyAt(at)); ok {
			return roles, nil
		}
	}
	var roles []*Role
	var err error
	for _, at := range places {
		roles, err = cache.fill(ctx, c, keyAt(at), cache.lifetime, func(ctx context.Context) ([]*Role, bool, error) {
			roles, err := find(ctx, at)
			return roles, len(roles) > 0, err
		})
		if len(roles) > 0 || err != nil && !isHidden(err) {
			break
		}
	}
	return roles, err
}
