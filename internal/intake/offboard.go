package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// OffboardPrincipal removes every role that Tenantry granted a principal or is
// about to, in the tenants that the caller may read. The submission has no inputs yet.
func (in *Intake) OffboardPrincipal(ctx context.Context, s Submission, principal uuid.UUID) ([]*governance.Request, error) {
	rules := in.Rules.Rules()
	readable := rules.Tenants(s.Caller, auth.Read)
	if readable.IsEmpty() || rules.Tenants(s.Caller, auth.Request, auth.EndHolds).IsEmpty() {
		return nil, governance.Refuse(governance.Forbidden, "", "Forbidden", "Offboarding needs the rights to read a tenant and to remove access there.")
	}
	if principal == uuid.Nil {
		return nil, governance.Refuse(governance.Invalid, "", "InvalidPrincipal", "The all-zero GUID is a placeholder. Give the principal's object id.")
	}
	visible, err := in.Store.Select(ctx, readable)
	if err != nil {
		return nil, err
	}
	grants, err := in.current(ctx, visible, store.AssignmentFilter{Principal: principal})
	if err != nil {
		return nil, err
	}
	return in.offboard(ctx, s, grants, api.OffboardInput{Reason: "Offboarding the principal " + principal.String() + "."})
}

// DelegationsNaming says which of Tenantry's delegations give a principal roles. Offboarding
// leaves them, since each also serves others and only its customer may be able to change it.
func (in *Intake) DelegationsNaming(ctx context.Context, v store.Visible, principal uuid.UUID) (warnings []string, err error) {
	delegations, err := in.current(ctx, v, store.AssignmentFilter{Kind: api.KindDelegation})
	for _, a := range delegations {
		if slices.Contains(a.Principals, principal) {
			warnings = append(warnings, fmt.Sprintf("%s at %s (%s) still gives this principal roles. Submit it again without them.", a.Summary, a.Scope, a.ID))
		}
	}
	return warnings, err
}

// OffboardTenant removes or releases everything in a tenant. Each delegation
// goes only once all else in its subscription has, since it is the way in.
func (in *Intake) OffboardTenant(ctx context.Context, s Submission, tenant uuid.UUID, how api.OffboardInput) ([]*governance.Request, error) {
	all, err := in.current(ctx, store.Only(tenant), store.AssignmentFilter{Auxiliary: true})
	if err != nil {
		return nil, err
	}
	current := map[governance.AssignmentID]bool{}
	for _, a := range all {
		current[a.ID] = true
	}
	var targets []*governance.Assignment
	for _, a := range all {
		if !a.Auxiliary && (!a.Live() || a.HoldBy(governance.AssignmentID{}) != nil) {
			targets = append(targets, a)
		}
		// A part goes with its holder, even one that was never finished.
		for _, holder := range a.Users() {
			if !current[holder] {
				current[holder], targets = true, append(targets, &governance.Assignment{ID: holder})
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b *governance.Assignment) int {
		return removalOrder(a.Kind, b.Kind)
	})
	how.Reason = cmp.Or(how.Reason, "Offboarding the tenant.")
	return in.offboard(ctx, s, targets, how)
}

// removalOrder puts first a holder that was never finished, which has no kind here.
func removalOrder(a, b api.Kind) int {
	if a == "" || b == "" {
		return cmp.Compare(a, b)
	}
	return governance.RemovalOrder(governance.KindOf(a), governance.KindOf(b))
}

func (in *Intake) current(ctx context.Context, v store.Visible, filter store.AssignmentFilter) ([]*governance.Assignment, error) {
	filter.Current = true
	return store.All(func(page store.Page) ([]*governance.Assignment, string, error) {
		assignments, cursor, err := in.Store.Assignments(ctx, v, filter, page)
		for _, a := range assignments {
			a.Body, a.Spec = nil, nil // thousands are held at once
		}
		return assignments, cursor, err
	})
}

func (in *Intake) offboard(ctx context.Context, s Submission, targets []*governance.Assignment, how api.OffboardInput) ([]*governance.Request, error) {
	s.Force, s.After = true, map[int][]governance.AssignmentID{}
	release := how.Mode == api.OffboardInputModeRelease
	others := map[string][]governance.AssignmentID{}
	for i, a := range targets {
		s.Inputs = append(s.Inputs, api.RequestInput{
			TenantID: a.ID.Tenant, Reason: how.Reason, Removal: &api.Removal{AssignmentID: a.ID.String(), Release: release},
		})
		if subscription := a.Scope.Container().Key(); governance.KindOf(a.Kind).Access == governance.AccessForManager {
			s.After[i] = others[subscription]
		} else {
			others[subscription] = append(others[subscription], a.ID)
		}
	}
	return in.Submit(ctx, s)
}
