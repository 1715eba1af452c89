package intake

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// OffboardTenant removes or releases everything in a tenant, and takes it out of every rollout.
func (in *Intake) OffboardTenant(ctx context.Context, s Submission, tenant *governance.Tenant, how api.OffboardInput) (Offboarding, error) {
	how.Reason = cmp.Or(how.Reason, "Offboarding the tenant.")
	release := how.Mode == api.OffboardInputModeRelease
	return in.offboardOnce(ctx, s, func(s Submission) (o Offboarding, err error) {
		if o.lasts = true; !s.DryRun {
			err = in.recordOffboarding(ctx, []uuid.UUID{tenant.ID}, governance.WholeTenant, governance.Event{
				Type: governance.TenantOffboarded, Subject: tenant.ID.String(),
				Data: api.EventData{TenantID: tenant.ID, Actor: s.Caller.Actor(), Summary: tenant.DisplayName, Reason: how.Reason},
			})
		}
		if err != nil {
			return o, err
		}
		if err := in.warnOfTemplates(ctx, store.Only(tenant.ID), governance.WholeTenant, &o); err != nil {
			return o, err
		}
		all, err := in.mayStand(ctx, store.Only(tenant.ID), store.AssignmentFilter{Auxiliary: true})
		if err != nil {
			return o, err
		}
		// Before the removals, which end the right to read this.
		left := in.Planner.AccessLeft(ctx, tenant, func(id governance.AssignmentID) bool {
			return !release && slices.ContainsFunc(all, func(a *governance.Assignment) bool { return a.ID == id && a.Ours() })
		})
		if err := in.endWhatMay(ctx, s, removalsOf(all, how.Reason, release), &o); err != nil {
			return o, err
		}
		for _, r := range o.Requests {
			o.Warnings = append(o.Warnings, r.Plan.Warnings...)
		}
		if o.Warnings = append(o.Warnings, left...); s.DryRun {
			return o, nil
		}
		unfinished, err := in.Store.UnfinishedNaming(ctx, store.Only(tenant.ID), tenant.ID)
		if err != nil {
			return o, err
		}
		return o, in.cancelBarred(ctx, s.Caller, unfinished)
	})
}

// removalsOf returns the removals that end all of these, dependants first. Each delegation
// goes only once all else in its subscription has, since it is the way in.
func removalsOf(all []*governance.Assignment, reason string, release bool) (endings []ending) {
	listed := map[governance.AssignmentID]bool{}
	for _, a := range all {
		listed[a.ID] = true
	}
	var targets []*governance.Assignment
	for _, a := range all {
		if (!a.Auxiliary && !a.Live()) || a.MayStand() || a.HoldBy(governance.AssignmentID{}) != nil {
			targets = append(targets, a)
		}
		// A part goes with its holder, even one that was never finished.
		for _, holder := range a.Users() {
			if !listed[holder] {
				listed[holder], targets = true, append(targets, &governance.Assignment{ID: holder})
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b *governance.Assignment) int { return removalOrder(a.Kind, b.Kind) })
	others := map[string][]governance.AssignmentID{}
	for _, a := range targets {
		removal := removalOf(a, reason, release)
		if subscription := a.Scope.Container().Key(); governance.KindOf(a.Kind).Access == governance.AccessForManager {
			removal.after = others[subscription]
		} else {
			others[subscription] = append(others[subscription], a.ID)
		}
		endings = append(endings, removal)
	}
	return endings
}

// removalOrder puts first a holder that was never finished, which has no kind here.
func removalOrder(a, b api.Kind) int {
	if a == "" || b == "" {
		return cmp.Compare(a, b)
	}
	return governance.RemovalOrder(governance.KindOf(a), governance.KindOf(b))
}
