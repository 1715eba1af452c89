package kinds

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// relyOn notes a custom definition that gives the plan its meaning. The policy may be nil.
func (p *planning) relyOn(policy *azure.Policy) {
	if policy == nil || !isCustom(policy.ID) {
		return
	}
	if p.plan.ReliesOn == nil {
		p.plan.ReliesOn = map[string]string{}
	}
	p.plan.ReliesOn[policy.ID.Key()] = policy.Digest
}

// CheckDefinitions returns an error unless the custom definitions that the plan relies on are as they were.
func (a *Attempt) CheckDefinitions(ctx context.Context) error {
	arm, err := a.Site.Azure.For(a.Site.Tenant)
	if err != nil {
		return err
	}
	var ids []armid.ID
	for _, key := range slices.Sorted(maps.Keys(a.Plan.ReliesOn)) {
		id, _ := armid.ParseID(key, armid.PolicyDefinition, armid.PolicySetDefinition) // it was made from one
		ids = append(ids, id)
	}
	policies, err := arm.Policies(ctx, ids...)
	if err != nil {
		return err
	}
	for i, id := range ids {
		relied := a.Plan.ReliesOn[id.Key()]
		if policies[i] != nil && policies[i].Digest == relied {
			continue
		}
		held, err := a.Planner.Held(ctx, governance.AssignmentIDFor(a.Site.Tenant.ID, id.Key()))
		if err != nil {
			return err
		}
		if held.Live() && held.ConfirmedAt.IsZero() {
			if written, err := azure.ParsePolicy(id, held.Body); err == nil && written.Digest == relied {
				return notYet(fmt.Sprintf("Azure does not show %s as it was just written.", held.Summary))
			}
		}
		return governance.Stale(fmt.Sprintf("rely on %s, which has changed", id))
	}
	return nil
}
