package kinds

import (
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
)

// roleGUID reads a role's GUID or full id. A custom role's prefix must be at home in the tenant.
func (p *planning) roleGUID(field, text string) (uuid.UUID, bool) {
	id, prefix, err := armid.ParseRole(text)
	if err != nil {
		p.fault(field, "InvalidId", "This is not a role's GUID or id: %v.", err)
		return id, false
	}
	return id, prefix.Level() == armid.Root || p.atHome(field, prefix)
}

func (p *planning) roleWithID(field string, scope armid.Scope, text string) *azure.Role {
	id, ok := p.roleGUID(field, text)
	if !ok {
		return nil
	}
	role, err := p.arm.Role(p.ctx, scope, id)
	if p.answered(field, err) && role == nil {
		p.fault(field, "RoleNotFound", "The role %s does not exist at %s.", id, scope)
	}
	return role
}

func (p *planning) roleNamed(field string, scope armid.Scope, name string) *azure.Role {
	roles, err := p.arm.RolesNamed(p.ctx, scope, name)
	switch {
	case !p.answered(field, err):
	case len(roles) == 0:
		p.fault(field, "RoleNotFound", "No role is named %q at %s.", name, scope)
	case len(roles) > 1:
		p.fault(field, "RoleAmbiguous", "Both %s and %s are named %q. Give roleDefinitionId instead.", roles[0].ID, roles[1].ID, name)
	default:
		return roles[0]
	}
	return nil
}

// grantable reports whether Azure would let Tenantry grant the role at this scope.
func (p *planning) grantable(field string, scope armid.Scope, role *azure.Role) bool {
	// Which subscriptions a management group holds is not in their ids, so there ARM decides.
	assignable := slices.ContainsFunc(role.AssignableScopes, func(at armid.Scope) bool {
		return at.Contains(scope) || at.Level() == armid.ManagementGroup
	})
	if !role.BuiltIn && !assignable {
		p.fault(field, "RoleNotAssignable", "The custom role %s cannot be assigned at %s. Add that scope to its assignableScopes.", role.Name, scope)
		return false
	}
	return !p.Tenant.Lighthouse() || p.roleDelegated(field, scope, role)
}
