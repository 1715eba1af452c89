package kinds

import (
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
	covered := p.delegates(field, scope, func(granted api.Authorization) bool {
		return sameRole(granted.RoleDefinitionID, azure.UserAccessAdministrator) &&
			slices.ContainsFunc(granted.DelegatedRoleDefinitionIds, func(id string) bool { return sameRole(id, role.ID) })
	})
	if !covered {
		p.fault(field, "RoleNotDelegated",
			"The delegation of %s does not let Tenantry grant the role %s (%s). Add it to the delegatedRoleDefinitionIds of User Access Administrator; POST /v1/tenants/%s/verify shows how.",
			scope, name, role.ID, p.Tenant.ID)
	}
	return covered
}

// actionDelegated reports whether Tenantry may take an action at a scope, as far
// as a delegation says. A tenant that is reached directly has none to consult.
func (p *planning) actionDelegated(field string, scope armid.Scope, action string) bool {
	allowed := !p.Tenant.Lighthouse() || p.delegates(field, scope, func(granted api.Authorization) bool {
		id, _, err := armid.ParseRole(granted.RoleDefinitionID)
		// Through Lighthouse, User Access Administrator does nothing but grant its delegated roles.
		if err != nil || id == azure.UserAccessAdministrator {
			return false
		}
		role, err := p.arm.BuiltInRole(p.ctx, id)
		return p.answered(field, err) && role != nil && role.Allows(action)
	})
	if !allowed {
		p.fault(field, "ActionNotDelegated",
			"No role in the delegation of %s allows %s. POST /v1/tenants/%s/verify shows the delegation that would.", scope, action, p.Tenant.ID)
	}
	return allowed
}

// delegates reports whether any of Tenantry's authorizations at a scope is enough.
func (p *planning) delegates(field string, scope armid.Scope, enough func(api.Authorization) bool) bool {
	principal, err := p.arm.Principal(p.ctx)
	if !p.answered(field, err) {
		return false
	}
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	suffice := func(delegations []azure.Delegation) bool {
		return slices.ContainsFunc(OurAuthorizations(delegations, scope, manager, principal), enough)
	}
	for _, maxAge := range []time.Duration{delegationsToAccept, delegationsToRefuse} {
		delegations, err := p.arm.EnoughDelegations(p.ctx, scope, maxAge, suffice)
		if !p.answered(field, err) {
			return false
		}
		if suffice(delegations) {
			return true
		}
	}
	return false
}

// OurAuthorizations returns what the delegations give a principal of the managing
// tenant at a scope. A token does not show its groups, so if none names the
// principal itself, it must be there through a group, and any may be its own.
func OurAuthorizations(delegations []azure.Delegation, scope armid.Scope, manager, principal uuid.UUID) []api.Authorization {
	var all, named []api.Authorization
	for _, delegation := range delegations {
		if delegation.ManagedBy != manager || !delegation.Scope.Contains(scope) {
			continue
		}
		for _, granted := range delegation.Authorizations {
			if all = append(all, granted); granted.PrincipalID == principal {
				named = append(named, granted)
			}
		}
	}
	if len(named) > 0 {
		return named
	}
	return all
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

func (p *planning) delegatedEarlier(armid.Scope, error) bool { return false }

func (p *planning) delegationRemoval() {}

func forecastDelegationRemoval(governance.Ledger, *governance.Request) {}
