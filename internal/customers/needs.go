package customers

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

// ownName is that of an offer that Tenantry proposes, and of its principal there.
const ownName = "Tenantry"

// needs are the right to read, and those of every kind. One role's for one capability are one entry.
var needs = func() []governance.Need {
	all := []governance.Need{{Capability: api.CapabilityRead, Role: governance.Reader, Actions: governance.Actions("read", armid.RoleAssignment, armid.PolicyAssignment)}}
	for _, kind := range governance.Kinds {
		for _, need := range kind.Needs {
			same := slices.IndexFunc(all, func(other governance.Need) bool {
				return other.Capability == need.Capability && other.Role == need.Role
			})
			if same < 0 {
				all = append(all, need)
			} else {
				all[same].Actions = slices.Concat(all[same].Actions, need.Actions)
			}
		}
	}
	return all
}()

// weigh sorts the capabilities into those that Tenantry has and those that it lacks.
func (v *verifying) weigh(ctx context.Context, have access, report *api.SubscriptionVerification) error {
	var met []api.Capability
	for _, n := range needs {
		if n.Only != "" && n.Only != v.tenant.Access {
			continue
		}
		var lacking []string
		for _, action := range n.Actions {
			if allowed, err := v.allowed(ctx, have, n.Capability, action); err != nil {
				return err
			} else if !allowed {
				lacking = append(lacking, action)
			}
		}
		if met = append(met, n.Capability); len(lacking) > 0 {
			report.Missing = append(report.Missing, api.MissingCapability{Capability: n.Capability, Actions: lacking, RoleDefinitionID: n.Role})
		}
	}
	for _, capability := range slices.Compact(met) {
		if !slices.ContainsFunc(report.Missing, func(m api.MissingCapability) bool { return m.Capability == capability }) {
			report.Can = append(report.Can, capability)
		}
	}
	return nil
}

// allowed goes by ARM's permissions and, since Lighthouse holds two roles to rules of its own, by the delegations too.
func (v *verifying) allowed(ctx context.Context, have access, capability api.Capability, action string) (bool, error) {
	if capability == api.CapabilityRemoveDelegation {
		return v.customer != nil || slices.ContainsFunc(have.authorizations, kinds.EndsDelegations), nil
	}
	if permitted := have.permissions.Allows(action); !permitted || !have.listed {
		return permitted, nil
	}
	for _, granted := range have.authorizations {
		if allows, err := kinds.Allows(ctx, v.arm, granted, action); allows || err != nil {
			return allows, err
		}
	}
	return false, nil
}

// fix proposes the delegation that gives what is missing. It widens one that
// stands, since two that share a principal and role harm each other on removal.
func (v *verifying) fix(ctx context.Context, scope armid.Scope, delegations []azure.Delegation, report *api.SubscriptionVerification) error {
	request := &api.RequestInput{TenantID: v.tenant.ID, Delegation: &api.Delegation{Scope: scope.String(), Name: ownName}}
	if base := v.widenable(delegations); base != nil {
		ours, err := v.Planner.Owns(ctx, v.tenant, base)
		if err != nil {
			return err
		}
		request.Delegation, request.Adopt = new(kinds.DelegationSpec(base)), !ours
	}

	authorizations, widened := slices.Clone(request.Delegation.Authorizations), false
	entry := func(role uuid.UUID) *api.Authorization {
		at := slices.IndexFunc(authorizations, v.gives(role))
		if at < 0 {
			at, widened = len(authorizations), true
			authorizations = append(authorizations, api.Authorization{PrincipalID: v.principal, PrincipalIDDisplayName: ownName, RoleDefinitionID: role.String()})
		}
		return &authorizations[at]
	}
	for _, missing := range report.Missing {
		entry(missing.RoleDefinitionID)
	}
	grantable := report.MissingRoles
	if at := slices.IndexFunc(authorizations, v.gives(governance.UserAccessAdministrator)); len(grantable) == 0 && at >= 0 && len(kinds.Grantable(authorizations[at])) == 0 {
		grantable = []uuid.UUID{governance.Contributor} // Azure wants at least one, and most policies that remediate ask for this
	}
	for _, role := range grantable {
		if administrator := entry(governance.UserAccessAdministrator); !slices.Contains(kinds.Grantable(*administrator), role) {
			administrator.DelegatedRoleDefinitionIds, widened = append(slices.Clip(administrator.DelegatedRoleDefinitionIds), role.String()), true
		}
	}
	if !widened {
		report.Error = &api.Failure{Code: "DelegationNotHonoured", Message: "The delegation names all that is missing, and Azure does not honour it. " +
			"A new one can take half an hour. If another with the same principal and role was removed, the customer must deploy this one again."}
		return nil
	}
	request.Delegation.Authorizations, report.Fix = authorizations, request
	return nil
}

// widenable returns the delegation that suits best: one that lets Tenantry grant roles, or names it, or has its name.
func (v *verifying) widenable(delegations []azure.Delegation) *azure.Delegation {
	for _, suits := range []func(azure.Delegation) bool{
		func(d azure.Delegation) bool {
			return slices.ContainsFunc(d.Authorizations, v.gives(governance.UserAccessAdministrator))
		},
		func(d azure.Delegation) bool {
			return slices.ContainsFunc(d.Authorizations, func(a api.Authorization) bool { return a.PrincipalID == v.principal })
		},
		func(d azure.Delegation) bool { return strings.EqualFold(d.Name, ownName) },
	} {
		if at := slices.IndexFunc(delegations, suits); at >= 0 {
			return &delegations[at]
		}
	}
	return nil
}

// gives matches the authorization of a role for Tenantry's own principal.
func (v *verifying) gives(role uuid.UUID) func(api.Authorization) bool {
	return func(a api.Authorization) bool {
		return a.PrincipalID == v.principal && strings.EqualFold(a.RoleDefinitionID, role.String())
	}
}
