package kinds

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// AccessLeft says what access the managing tenant keeps once a tenant has been offboarded, and what could not be read.
// Goes reports whether the offboarding deletes a delegation that Tenantry looks after.
func (p *Planner) AccessLeft(ctx context.Context, tenant *governance.Tenant, goes func(governance.AssignmentID) bool) (warnings []string) {
	if !tenant.Lighthouse() {
		return []string{fmt.Sprintf("The credential %q keeps its own roles in the tenant. Only the tenant's administrators can take them away.", tenant.Credential)}
	}
	if tenant.CustomerCredential != "" {
		warnings = append(warnings, fmt.Sprintf("The customerCredential %q keeps its own roles in the tenant.", tenant.CustomerCredential))
	}
	ctx = azure.Patient(ctx, readPatience)
	arm, err := delegationClient(Site{p.Azure, tenant})
	var subscriptions []azure.Subscription
	if err == nil {
		subscriptions, err = arm.Subscriptions(ctx)
	}
	if err != nil {
		return append(warnings, fmt.Sprintf("The tenant's subscriptions could not be listed, so delegations that Tenantry did not make may remain: %v", err))
	}
	manager, _ := p.Azure.ManagingTenant(tenant)
	for _, subscription := range subscriptions {
		scope := armid.SubscriptionScope(subscription.ID)
		all, err := delegationsIn(ctx, arm, scope)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("The delegations in %s could not be read, so some may remain: %v", scope, err))
		}
		for _, d := range all {
			if d.ManagedBy == manager && !goes(governance.AssignmentIDFor(tenant.ID, p.delegationID(d.Scope, d.Name).Key())) {
				warnings = append(warnings, fmt.Sprintf("The delegation %q at %s remains, and gives the managing tenant %s. The customer can delete it under Service providers.",
					d.Name, d.Scope, roleNames(builtInRoles(ctx, arm, offerOf(&d.Delegation).object().Roles))))
			}
		}
	}
	return warnings
}

// builtInRoles looks roles up for their names. One that cannot be read goes by its id.
func builtInRoles(ctx context.Context, arm *azure.Client, ids []uuid.UUID) (roles []*azure.Role) {
	for _, id := range ids {
		role, _ := arm.BuiltInRole(ctx, id)
		roles = append(roles, cmp.Or(role, &azure.Role{ID: id, Name: id.String()}))
	}
	return roles
}
