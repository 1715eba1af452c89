package intake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
)

const (
	tenantsAtOnce = 32
	// optionalReadTime is how long a submission waits for a snapshot that it can do without.
	optionalReadTime = 3 * time.Second
)

// ErrUnread ends a change in which Admit needed something from Azure. Call Read, and make the change again.
var ErrUnread = errors.New("the plans need something that has not been read from Azure")

// reviewed reports whether someone will read, or has read, the submission's plans before they run.
func (s *Submission) reviewed() bool {
	return s.DryRun || !s.Rollout.IsZero() || slices.ContainsFunc(s.Inputs, func(in api.RequestInput) bool { return in.PlanHash != "" })
}

// needsSnapshot reports whether a draft is worth nothing without one. Ending access never waits for a read.
func (s *Submission) needsSnapshot(position int, draft *Draft) bool {
	return s.DryRun || !s.Rollout.IsZero() || s.Inputs[position].PlanHash != "" || (draft.Verdict.Missing > 0 && draft.Plan.Removal == nil)
}

// gainsFromSnapshot reports whether a draft that was weighed from the records should be weighed again from Azure.
// Any other is decided at its turn, so that a new grant costs no read.
func (s *Submission) gainsFromSnapshot(draft *Draft) bool {
	waitsForPerson := draft.Verdict.Missing > 0 || draft.Plan.AwaitsCustomer
	return draft.Shown == nil && (waitsForPerson || draft.Unchanged || draft.Plan.Adopt || !s.RetryOf.IsZero())
}

// Read gives the drafts of a reviewed submission their snapshots, and completes those that Admit has asked for.
// A draft that needs one and cannot have it gets a problem.
func (in *Intake) Read(ctx context.Context, s Submission, drafts []Draft) error {
	type group struct {
		snapshot *kinds.Snapshot
		plans    []*governance.Plan
		needing  []*Draft
	}
	byTenant := map[uuid.UUID]*group{}
	for i := range drafts {
		draft := &drafts[i]
		draft.Problem = nil
		needs := draft.Shown == nil && s.needsSnapshot(i, draft)
		if !needs && draft.Snapshot == nil && !s.gainsFromSnapshot(draft) {
			continue
		}
		g := cmp.Or(byTenant[draft.Tenant.ID], &group{})
		byTenant[draft.Tenant.ID] = g
		if g.snapshot = cmp.Or(g.snapshot, draft.Snapshot); g.snapshot == nil {
			g.snapshot = in.Planner.NewSnapshot(draft.Tenant)
		}
		draft.Snapshot, g.plans = g.snapshot, append(g.plans, &draft.Plan)
		if needs {
			g.needing = append(g.needing, draft)
		}
	}

	var reads errgroup.Group
	reads.SetLimit(tenantsAtOnce)
	for _, g := range byTenant {
		reads.Go(func() error {
			if len(g.needing) == 0 {
				ctx, cancel := context.WithTimeout(ctx, optionalReadTime)
				defer cancel()
				_ = g.snapshot.Read(ctx, g.plans...) // its plans say what was not read
				return nil
			}
			err := g.snapshot.Read(ctx, g.plans...)
			if problem := governance.AsProblem(err); problem != nil {
				g.needing[0].Problem, err = problem, nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	return s.refusal(drafts)
}

// settle runs a change that admits the drafts, and reads Azure for as long as that asks for it.
func (in *Intake) settle(ctx context.Context, s Submission, drafts []Draft, change func() error) error {
	for {
		if err := in.Read(ctx, s, drafts); err != nil {
			return err
		}
		if err := change(); !errors.Is(err, ErrUnread) {
			return err
		}
	}
}
