package kinds

import (
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// endWithDelegations builds a timed request on the timed delegations that Tenantry needs to take it back. It then ends before them.
func (p *planning) endWithDelegations(kind *governance.Kind) {
	if !p.ok() || !p.Tenant.Lighthouse() || !p.plan.Term.Timed() || kind.Access == governance.AccessForManager || p.plan.Removal != nil {
		return
	}
	target := &p.plan.Steps[slices.IndexFunc(p.plan.Steps, func(step governance.Step) bool { return step.Assignment == p.plan.Target })]
	needed, err := p.neededAmong(target.Scope, p.plannedDelegations(target.Scope), p.isTimed)
	if ShutOut(err) || p.answered("", err) {
		for _, d := range needed {
			target.Uses = append(slices.Clip(target.Uses), p.assignmentID(p.delegationID(d.Scope, d.Name)))
		}
	}
}

// warnOfStranding says what Tenantry could no longer end on time once a delegation has been removed.
func (p *planning) warnOfStranding(delegation *governance.Assignment) {
	if !p.Tenant.Lighthouse() || p.Offboarding {
		return
	}
	held, err := p.HeldIn(p.ctx, p.Tenant.ID, delegation.Scope.Container())
	if !p.answered("", err) {
		return
	}
	timed := slices.DeleteFunc(held, func(a *governance.Assignment) bool {
		return a.ExpiresAt().IsZero() || a.Auxiliary || a.Kind == delegation.Kind || !delegation.Scope.Contains(a.Scope)
	})
	if len(timed) == 0 {
		return
	}
	// A read that fails is no reason to hold up the end of access.
	needed, err := p.neededAmong(delegation.Scope, nil, func(d *azure.Delegation) bool { return strings.EqualFold(d.ID, delegation.AzureID) })
	if len(needed) > 0 || err != nil {
		p.warn("%d timed assignments, such as %s, are taken back through this delegation. Without it they may stay past their end. Remove them first.", len(timed), timed[0].Summary)
	}
}

// neededAmong returns those of the delegations that end which give Tenantry something at a scope that the others do not.
func (p *planning) neededAmong(scope armid.Scope, planned []azure.Delegation, ends func(*azure.Delegation) bool) ([]azure.Delegation, error) {
	principal, err := p.arm.Principal(p.ctx)
	if err != nil {
		return nil, err
	}
	standing, err := p.arm.Delegations(p.ctx, scope, delegationsToAccept)
	all := append(slices.DeleteFunc(standing, func(d azure.Delegation) bool { return replaces(planned, d) }), planned...)
	var ending, lasting []azure.Delegation
	for _, d := range all {
		if ends(&d) {
			ending = append(ending, d)
		} else {
			lasting = append(lasting, d)
		}
	}
	manager, _ := p.Azure.ManagingTenant(p.Tenant)
	named, _ := byPrincipal(all, scope, manager, principal)
	given := func(delegations ...azure.Delegation) offer {
		own, others := byPrincipal(delegations, scope, manager, principal)
		if len(named) == 0 { // Tenantry is there through a group, and any may be its own
			own = others
		}
		return offer{Authorizations: own}
	}
	return slices.DeleteFunc(ending, func(d azure.Delegation) bool { return given(d).within(given(lasting...)) }), err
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
