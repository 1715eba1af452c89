package azure

import (
	"context"
	"encoding/json"

	"github.com/tenantry/tenantry/internal/armid"
)

const permissionsType armid.Type = "Microsoft.Authorization/permissions"

// Permissions returns, as one role, all that the client's roles allow at a scope.
// It allows nothing where the scope does not exist.
func (c *Client) Permissions(ctx context.Context, scope armid.Scope) (*Role, error) {
	if err := c.reaches(scope); err != nil {
		return nil, err
	}
	// Permissions share the API versions of roles.
	blocks, err := gather(c.pages(ctx, armid.RoleDefinition, collection(scope, permissionsType), nil), func(object json.RawMessage) (permission, error) {
		var block struct{ Actions, NotActions []string }
		err := json.Unmarshal(object, &block)
		return permission{folded(block.Actions), folded(block.NotActions)}, err
	})
	if err != nil && !isMissing(err) {
		return nil, err
	}
	return &Role{permissions: blocks}, nil
}
