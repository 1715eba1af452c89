package kinds

import (
	"slices"

	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// endWithDelegations builds a timed request on the timed delegations that Tenantry needs to take it back. It then ends before them.
func (p *planning) endWithDelegations(kind *governance.Kind) {
	if !p.ok() || !p.Tenant.Lighthouse() || !p.plan.Term.Timed() || kind.Access == governance.AccessForManager || p.plan.Removal != nil {
		return
	}
	target := &p.plan.Steps[slices.IndexFunc(p.plan.Steps, func(step governance.Step) bool { return step.Assignment == p.plan.Target })]
	standing, err := p.arm.Delegations(p.ctx, target.Scope, delegationsToAccept)
	if !ShutOut(err) && !p.answered("", err) {
		return
	}
	principal, err := p.arm.Principal(p.ctx)
	if !p.answered("", err) {
		return
	}
	planned := p.plannedDelegations(target.Scope)
	all := append(slices.DeleteFunc(standing, func(d azure.Delegation) bool { return replaces(planned, d) }), planned...)
	var timed, lasting []azure.Delegation
	for _, d := range all {
		if p.isTimed(&d) {
			timed = append(timed, d)
		} else {
			lasting = append(lasting, d)
		}
	}
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	named, _ := byPrincipal(all, target.Scope, manager, principal)
	given := func(delegations ...azure.Delegation) offer {
		own, others := byPrincipal(delegations, target.Scope, manager, principal)
		if len(named) == 0 { // Tenantry is there through a group, and any may be its own
			own = others
		}
		return offer{Authorizations: own}
	}
	for _, d := range timed {
		if !given(d).within(given(lasting...)) {
			target.Uses = append(slices.Clip(target.Uses), p.assignmentID(p.delegationID(d.Scope, d.Name)))
		}
	}
}

// isTimed reports whether Tenantry will end a delegation, or is asked to earlier in the batch.
func (p *planning) isTimed(d *azure.Delegation) bool {
	id := p.assignmentID(p.delegationID(d.Scope, d.Name))
	held, err := p.Held(p.ctx, id)
	if p.answered("", err) && held.Live() {
		return !held.ExpiresAt().IsZero()
	}
	return slices.ContainsFunc(p.earlier(delegationKey(d.Scope)), func(plan *governance.Plan) bool { return plan.Target == id && plan.Term.Timed() })
}
