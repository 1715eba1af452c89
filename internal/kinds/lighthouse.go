package kinds

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// How old a reading of the delegations may be: to accept a request, and to refuse one.
const (
	delegationsToAccept = 10 * time.Second
	delegationsToRefuse = 250 * time.Millisecond
)

// roleDelegated reports whether the delegation lets Tenantry grant a role to a managed identity.
func (p *planning) roleDelegated(field string, scope armid.Scope, role *azure.Role) bool {
	name := strings.TrimSpace(role.Name)
	if reason := role.Undelegable(); reason != "" {
		p.fault(field, "RoleNotDelegable",
			"No delegation can cover the role %s (%s): %s. For a policy, name other roles in identityRoles.", name, role.ID, reason)
		return false
	}
	covered := p.delegates(field, scope, func(granted api.Authorization) bool { return slices.Contains(Grantable(granted), role.ID) })
	if !covered {
		p.fault(field, "RoleNotDelegated",
			`The delegation of %s does not let Tenantry grant the role %s (%s). Add it to the delegatedRoleDefinitionIds of User Access Administrator: POST /v1/tenants/%s/verify with {"roles": ["%[3]s"]} gives the request.`,
			scope, name, role.ID, p.Tenant.ID)
	}
	return covered
}

// actionDelegated reports whether Tenantry may take an action at a scope, as far
// as a delegation says. A tenant that is reached directly has none to consult.
func (p *planning) actionDelegated(field string, scope armid.Scope, action string) bool {
	allowed := !p.Tenant.Lighthouse() || p.delegates(field, scope, p.allowing(field, action))
	if !allowed {
		p.fault(field, "ActionNotDelegated",
			"No role in the delegation of %s allows %s. POST /v1/tenants/%s/verify shows the delegation that would.", scope, action, p.Tenant.ID)
	}
	return allowed
}

func (p *planning) allowing(field, action string) func(api.Authorization) bool {
	return func(granted api.Authorization) bool {
		allows, err := Allows(p.ctx, p.arm, granted, action)
		return p.answered(field, err) && allows
	}
}

// delegates reports whether any of Tenantry's authorizations at a scope is enough,
// once the batch's earlier delegations stand.
func (p *planning) delegates(field string, scope armid.Scope, enough func(api.Authorization) bool) bool {
	principal, err := p.arm.Principal(p.ctx)
	if !p.answered(field, err) {
		return false
	}
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	planned := p.plannedDelegations(scope)
	afterBatch := func(delegations []azure.Delegation) []azure.Delegation {
		return append(slices.DeleteFunc(slices.Clone(delegations), func(d azure.Delegation) bool { return replaces(planned, d) }), planned...)
	}
	suffice := func(delegations []azure.Delegation) bool {
		named, others := byPrincipal(afterBatch(delegations), scope, manager, principal)
		// If none names Tenantry it is there through a group, and any may be its own.
		return slices.ContainsFunc(named, enough) || (len(named) == 0 && slices.ContainsFunc(others, enough))
	}
	if suffice(nil) {
		return true
	}
	var delegations []azure.Delegation
	for _, maxAge := range []time.Duration{delegationsToAccept, delegationsToRefuse} {
		delegations, err = p.arm.EnoughDelegations(p.ctx, scope, maxAge, suffice)
		if ShutOut(err) || !p.answered(field, err) {
			return false
		}
		if suffice(delegations) {
			return true
		}
	}

	delegations = afterBatch(delegations)
	if _, others := byPrincipal(delegations, scope, manager, principal); !slices.ContainsFunc(others, enough) {
		return false
	}
	permissions, err := p.arm.Permissions(p.ctx, scope)
	if !p.answered(field, err) {
		return false
	}
	ours, err := OurAuthorizations(p.ctx, p.arm, permissions, delegations, scope, manager)
	return p.answered(field, err) && slices.ContainsFunc(ours, enough)
}

// plannedDelegations returns what the batch's earlier requests delegate to Tenantry's
// tenant at or above a scope, and makes this request run after them.
func (p *planning) plannedDelegations(scope armid.Scope) []azure.Delegation {
	return p.followDelegations(scope, func(delegated armid.Scope) bool { return delegated.Contains(scope) })
}

func (p *planning) followDelegations(scope armid.Scope, matters func(armid.Scope) bool) (planned []azure.Delegation) {
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	for _, plan := range p.earlier(delegationKey(scope)) {
		step := &plan.Steps[len(plan.Steps)-1]
		delegation := offerIn(step.Body).at(step.Scope)
		if delegation.ManagedBy != manager || !matters(step.Scope) {
			continue
		}
		planned = append(slices.DeleteFunc(planned, func(d azure.Delegation) bool { return replaces([]azure.Delegation{delegation}, d) }), delegation)
		if !slices.Contains(p.plan.After, plan.Target) {
			p.plan.After = append(p.plan.After, plan.Target)
		}
	}
	return planned
}

// replaces reports whether one of the planned delegations is another version of d.
func replaces(planned []azure.Delegation, d azure.Delegation) bool {
	return slices.ContainsFunc(planned, func(other azure.Delegation) bool {
		return other.Scope.Equal(d.Scope) && strings.EqualFold(other.Name, d.Name)
	})
}

// delegatedEarlier reports whether a subscription that ARM hides will show once an
// earlier request of the batch has run. That request sees to it that it is the tenant's.
func (p *planning) delegatedEarlier(scope armid.Scope, err error) bool {
	return ShutOut(err) && p.Tenant.Lighthouse() && len(p.followDelegations(scope, func(armid.Scope) bool { return true })) > 0
}

// byPrincipal splits what the delegations give the managing tenant at a scope into one principal's and the rest.
func byPrincipal(delegations []azure.Delegation, scope armid.Scope, manager, principal uuid.UUID) (named, others []api.Authorization) {
	for _, delegation := range delegations {
		if delegation.ManagedBy != manager || !delegation.Scope.Contains(scope) {
			continue
		}
		for _, granted := range delegation.Authorizations {
			if granted.PrincipalID == principal {
				named = append(named, granted)
			} else {
				others = append(others, granted)
			}
		}
	}
	return named, others
}

// OurAuthorizations returns the authorizations that work for the client at a scope,
// by its permissions there. Another principal's counts as that of one of its
// groups if the client has that role and no entry of its own explains why.
func OurAuthorizations(ctx context.Context, arm *azure.Client, permissions *azure.Role, delegations []azure.Delegation, scope armid.Scope, manager uuid.UUID) (ours []api.Authorization, _ error) {
	principal, err := arm.Principal(ctx)
	if err != nil {
		return nil, err
	}
	named, others := byPrincipal(delegations, scope, manager, principal)
	others = slices.DeleteFunc(others, func(other api.Authorization) bool {
		return slices.ContainsFunc(named, func(own api.Authorization) bool {
			return strings.EqualFold(own.RoleDefinitionID, other.RoleDefinitionID)
		})
	})
	for _, granted := range slices.Concat(named, others) {
		// Contributor has all that the delete role lists and still may not delete, so permissions cannot show that role.
		if granted.PrincipalID != principal && len(named) > 0 && EndsDelegations(granted) {
			continue
		}
		if has, err := honoured(ctx, arm, permissions, granted); err != nil {
			return nil, err
		} else if has {
			ours = append(ours, granted)
		}
	}
	return ours, nil
}

// usedActions are those by which a role matters to Tenantry.
var usedActions = func() (actions []string) {
	for _, typ := range []armid.Type{
		armid.RoleAssignment, armid.PolicyAssignment, armid.PolicyDefinition, armid.PolicySetDefinition, armid.PolicyExemption,
		armid.Remediation, armid.RegistrationAssignment, armid.DeploymentStack, "Microsoft.Resources/subscriptions/resourceGroups",
	} {
		actions = append(actions, string(typ)+"/read", string(typ)+"/write", string(typ)+"/delete")
	}
	return append(actions, string(armid.DeploymentStack)+"/manageDenySetting/action", "Microsoft.PolicyInsights/register/action")
}()

// honoured reports whether the permissions hold what an authorization gives.
func honoured(ctx context.Context, arm *azure.Client, permissions *azure.Role, granted api.Authorization) (bool, error) {
	if sameRole(granted.RoleDefinitionID, governance.UserAccessAdministrator) {
		return permissions.Allows(string(armid.RoleAssignment) + "/write"), nil
	}
	role, err := delegatedRole(ctx, arm, granted)
	lacks := func(action string) bool { return role.Allows(action) && !permissions.Allows(action) }
	return role != nil && !slices.ContainsFunc(usedActions, lacks), err
}

// Allows reports whether an authorization permits an action. Through Lighthouse,
// User Access Administrator does nothing but read, and grant its delegated roles.
func Allows(ctx context.Context, arm *azure.Client, granted api.Authorization, action string) (bool, error) {
	if sameRole(granted.RoleDefinitionID, governance.UserAccessAdministrator) {
		return strings.HasSuffix(action, "/read") || strings.HasPrefix(action, string(armid.RoleAssignment)+"/"), nil
	}
	role, err := delegatedRole(ctx, arm, granted)
	return role != nil && role.Allows(action), err
}

// delegatedRole returns an authorization's role, or nil if Azure has none such.
func delegatedRole(ctx context.Context, arm *azure.Client, granted api.Authorization) (*azure.Role, error) {
	id, _, _ := armid.ParseRole(granted.RoleDefinitionID) // the zero GUID is no role's
	return arm.BuiltInRole(ctx, id)
}

// Grantable returns the roles that an authorization lets its principal grant to managed identities.
func Grantable(granted api.Authorization) (roles []uuid.UUID) {
	for _, text := range granted.DelegatedRoleDefinitionIds {
		if role, _, err := armid.ParseRole(text); err == nil && sameRole(granted.RoleDefinitionID, governance.UserAccessAdministrator) {
			roles = append(roles, role)
		}
	}
	return roles
}

// EndsDelegations reports whether an authorization lets its principal remove a delegation.
func EndsDelegations(granted api.Authorization) bool {
	return sameRole(granted.RoleDefinitionID, governance.RegistrationDeleteRole)
}

func sameRole(text string, role uuid.UUID) bool {
	id, _, err := armid.ParseRole(text)
	return err == nil && id == role
}

// ShutOut reports whether ARM knows the token, and gives it no access there.
func ShutOut(err error) bool {
	refusal := azure.AsError(err)
	return refusal != nil && refusal.Cause == azure.AuthorizationLag
}
