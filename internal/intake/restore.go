package intake

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// ErrMoved says that an assignment was not restored because something else is happening to it, or has.
var ErrMoved = errors.New("the assignment has changed, or has a request under way")

// Recover submits a request that makes Azure match an assignment after a write
// whose outcome was not known: it puts back what is held, and deletes what is not.
func (in *Intake) Recover(ctx context.Context, a *governance.Assignment) error {
	const reason = "A write that got no answer left Azure other than it should be."
	if a.Live() {
		return in.restore(ctx, a, Submission{Caller: governance.Recovery}, nil, reason)
	}
	return in.Store.UpdateIntake(ctx, store.Change{Tenants: []uuid.UUID{a.ID.Tenant}}, func(l store.IntakeLedger) error {
		now := l.Assignment(a.ID)
		if now.Live() || len(now.Line) > 0 || l.Tenant(a.ID.Tenant) == nil {
			return ErrMoved
		}
		r := systemRemoval(l, governance.Recovery, now, governance.Removal{}, reason)
		r.Plan.Restore = true
		admitSystem(l, r)
		return nil
	})
}

// Repair submits a request that puts a drifted assignment back. It acts as
// whoever asked for repair, under today's rules, with the
// approvals that they had, and extends no hold.
func (in *Intake) Repair(ctx context.Context, a *governance.Assignment) error {
	asked := slices.IndexFunc(a.Holds, func(h governance.Hold) bool {
		return h.OnDrift == api.OnDriftRepair && (h.ExpiresAt.IsZero() || h.ExpiresAt.After(time.Now()))
	})
	if asked < 0 {
		return ErrMoved
	}
	// A part is repaired by planning its holder again, as the rules judged it the first time.
	hold := a.Holds[asked]
	if !hold.HeldBy.IsZero() {
		holder, err := in.Store.Assignment(ctx, hold.HeldBy)
		if err != nil {
			return err
		}
		return in.Repair(ctx, holder)
	}
	original, err := in.Store.Request(ctx, hold.Request)
	if err != nil {
		return err
	}
	return in.restore(ctx, a, Submission{Caller: original.Caller, Approvers: original.Approvers}, original, "Azure no longer matches, and onDrift is repair.")
}

func (in *Intake) restore(ctx context.Context, a *governance.Assignment, s Submission, original *governance.Request, reason string) error {
	if a.Auxiliary {
		holder, err := in.Store.Assignment(ctx, a.Holds[0].HeldBy)
		if err != nil {
			return err
		}
		if a = holder; !a.Live() {
			return ErrMoved
		}
	}
	input, err := a.Input()
	if err != nil {
		return err
	}
	if input.Reason = reason; original != nil {
		input.OnBehalfOf, input.Reference = original.Input.OnBehalfOf, original.Input.Reference
	}
	s.Inputs = []api.RequestInput{input}
	drafts, err := in.Draft(ctx, s)
	if err == nil {
		drafts[0].Plan.Restore = true
		if original != nil {
			drafts[0].Plan.Term = original.Plan.Term
		}
		admit := func(l store.IntakeLedger) error {
			if now := l.Assignment(a.ID); !now.Live() || now.Expired(l.Now()) || len(now.Line) > 0 || !bytes.Equal(now.Spec, a.Spec) {
				return ErrMoved
			}
			_, err := in.Admit(l, s, drafts)
			return err
		}
		err = in.settle(ctx, s, drafts, func() error { return in.Store.UpdateIntake(ctx, ChangeFor(drafts), admit) })
	}
	if audited(governance.AsProblem(err)) {
		in.recordRefusals(ctx, s, drafts)
	}
	return err
}
