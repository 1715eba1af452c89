package intake

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Offboarding is the requests that an offboarding has made, and what it leaves.
type Offboarding struct {
	Requests []*governance.Request
	Warnings []string
	// lasts says that it is recorded in some tenant, and so has an effect even with no request.
	lasts bool
}

func (o *Offboarding) warn(format string, args ...any) {
	o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
}

// ending is one request of an offboarding.
type ending struct {
	of    *governance.Assignment
	input api.RequestInput
	after []governance.AssignmentID
}

func removalOf(a *governance.Assignment, reason string, release bool) ending {
	return ending{of: a, input: api.RequestInput{TenantID: a.ID.Tenant, Reason: reason, Removal: &api.Removal{AssignmentID: a.ID.String(), Release: release}}}
}

// offboardOnce runs an offboarding. A repeat of its key gives the first requests again, with the warnings that hold now.
func (in *Intake) offboardOnce(ctx context.Context, s Submission, run func(Submission) (Offboarding, error)) (done Offboarding, err error) {
	if s.DryRun {
		s.Key = store.Key{}
		return run(s)
	}
	ran := false
	requests, err := in.once(ctx, s.Key, func() (_ []*governance.Request, err error) {
		done, err = run(s)
		ran = err == nil
		return done.Requests, err
	})
	if s.DryRun, s.Key = true, (store.Key{}); err == nil && !ran {
		done, _ = run(s) // the first call has been accepted, whatever a second would come to
	}
	done.Requests = requests
	return done, err
}

// endWhatMay submits the endings that are not refused, and warns of the others. An offboarding that can do nothing is refused.
func (in *Intake) endWhatMay(ctx context.Context, s Submission, endings []ending, o *Offboarding) error {
	s.Force = true
	for {
		s.Inputs, s.After = nil, map[int][]governance.AssignmentID{}
		for i, e := range endings {
			s.Inputs, s.After[i] = append(s.Inputs, e.input), e.after
		}
		requests, drafts, err := in.submitDrafts(ctx, s)
		// A dry run that Azure cannot answer just now would show less than will be done.
		problem := governance.AsProblem(err)
		if problem == nil || (s.DryRun && problem.Passing()) || !slices.ContainsFunc(drafts, func(d Draft) bool { return d.Problem != nil }) {
			o.Requests = requests
			return err
		}
		var left []ending
		for i, e := range endings {
			if problem := drafts[i].Problem; problem != nil {
				o.warn("%s at %s (%s) stays. %s", e.of.Summary, e.of.Scope, e.of.ID, problem.Error())
			} else {
				left = append(left, e)
			}
		}
		if endings = left; len(left) == 0 && !o.lasts {
			return err
		}
	}
}

// mayStand returns the assignments that are held or asked for, and those that a late write may yet bring back.
func (in *Intake) mayStand(ctx context.Context, v store.Visible, filter store.AssignmentFilter) ([]*governance.Assignment, error) {
	filter.Current, filter.InDoubt = true, true
	all, err := store.All(func(page store.Page) ([]*governance.Assignment, string, error) {
		assignments, cursor, err := in.Store.Assignments(ctx, v, filter, page)
		for _, a := range assignments {
			a.Body, a.Spec = nil, nil // thousands are held at once
		}
		return assignments, cursor, err
	})
	return slices.DeleteFunc(all, func(a *governance.Assignment) bool {
		return !a.Live() && a.Status != api.AssignmentStatusPending && !a.MayStand()
	}), err
}

// recordOffboarding makes it last in these tenants. It comes before anything is listed, so that no grant can slip in between.
func (in *Intake) recordOffboarding(ctx context.Context, tenants []uuid.UUID, principal uuid.UUID, event governance.Event) error {
	return in.Store.Update(ctx, store.Change{Tenants: append(slices.Clip(tenants), event.Data.TenantID)}, func(l governance.Ledger) error {
		for _, tenant := range tenants {
			l.SetOffboarding(tenant, principal, governance.Offboarding{At: l.Now()})
		}
		l.Record(event)
		return nil
	})
}

// warnOfTemplates names the delegations that await the customer, and that the offboarding will stop.
// It comes before they are stopped. Their templates may be in the customer's hands, and still work.
func (in *Intake) warnOfTemplates(ctx context.Context, v store.Visible, principal uuid.UUID, o *Offboarding) error {
	awaiting, err := store.All(func(page store.Page) ([]*governance.Request, string, error) {
		return in.Store.Requests(ctx, v, store.RequestFilter{Status: api.RequestStatusAwaitingCustomer}, page)
	})
	for _, r := range awaiting {
		target := r.Step(r.TargetPosition())
		names := slices.Contains(target.Principals, principal) || r.Requester().ObjectID == principal
		if !r.TakesAway() && (principal == governance.WholeTenant || names) {
			o.warn("%s at %s (%s) awaits the customer, and is stopped. Tell them not to deploy its template: Tenantry would not look after the access that it gives.",
				target.Summary, target.Scope, r.ID)
		}
	}
	return err
}

// cancelBarred ends those of the requests that an offboarding keeps from running. A rollout's skips its steps
// instead, so that the rollout goes on: at its turn if it has a place in line, and otherwise now.
func (in *Intake) cancelBarred(ctx context.Context, by governance.Caller, requests []governance.RequestID) error {
	return store.EachTenant(requests, func(tenant uuid.UUID, ids []governance.RequestID) error {
		return in.Store.Update(ctx, store.Change{Tenants: []uuid.UUID{tenant}, Requests: ids}, func(l governance.Ledger) error {
			for _, id := range slices.Backward(ids) {
				r := l.Request(id)
				if governance.Final(r.Status) || r.Stop != nil || (!r.Rollout.IsZero() && !r.QueuedAt.IsZero()) {
					continue
				}
				if barred := governance.Barred(l, r); barred != nil && !governance.SkipBarred(l, r) {
					governance.Cancel(l, r, governance.Canceled(by.Actor(), governance.CodeOffboarded, barred.Error()))
				}
			}
			return nil
		})
	})
}
