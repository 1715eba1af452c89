package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// batch is one target's requests on their way to intake.
type batch struct {
	target *store.RolloutTarget
	// tenant is nil if it is no longer registered.
	tenant *governance.Tenant
	inputs []api.RequestInput
	drafts []intake.Draft
	// In a rollback, done is what was done on the target, and undoings are what the inputs are for.
	done     *store.TargetState
	undoings []undoing
	problem  *governance.Problem
	// deferred says that it cannot start now, and may later.
	deferred bool
	// previewed are its requests as a preview made them, and positions their places in the batch.
	previewed []*governance.Request
	positions []int
	dryRun    bool
}

func (b *batch) submission(r *store.Rollout) intake.Submission {
	return intake.Submission{
		Caller: r.Caller, Inputs: b.inputs, Batch: true, DryRun: b.dryRun, Rollout: r.ID, InOrder: !r.RollbackOf.IsZero(),
		Approvers: approvalOf(r, b.target).Approvers, Pinned: pinned(r, b.target),
	}
}

// draft plans against ARM the batches that have no plans yet.
func (s *Service) draft(ctx context.Context, r *store.Rollout, batches []*batch) error {
	var group errgroup.Group
	for _, b := range batches {
		switch {
		case b.problem != nil || b.drafts != nil || len(b.inputs) == 0:
		case b.target.Subscription == uuid.Nil:
			b.problem = errNoSubscription
		case b.tenant == nil:
			b.problem = governance.Refuse(governance.Invalid, "", "TenantNotFound", "The tenant is no longer registered.")
		default:
			group.Go(func() (err error) {
				b.drafts, err = s.Intake.DraftIn(ctx, b.tenant, b.submission(r))
				// Only a draft's own problem is the target's. Any other is the database's.
				if slices.ContainsFunc(b.drafts, func(d intake.Draft) bool { return d.Problem != nil }) {
					b.problem, err = governance.AsProblem(err), nil
				}
				return err
			})
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// read has Azure read for the batches' plans. A batch for which it cannot be gets a problem.
func (s *Service) read(ctx context.Context, r *store.Rollout, batches []*batch) error {
	var group errgroup.Group
	for _, b := range batches {
		if b.problem == nil && len(b.drafts) > 0 {
			group.Go(func() error {
				err := s.Intake.Read(ctx, b.submission(r), b.drafts)
				if b.problem = governance.AsProblem(err); b.problem != nil {
					err = nil
				}
				return err
			})
		}
	}
	return group.Wait()
}

// admit takes the batch's requests at these positions into the ledger. If it fails, the ledger must not be kept.
func (s *Service) admit(l intake.Ledger, r *store.Rollout, b *batch, positions []int) ([]*governance.Request, error) {
	submission := b.submission(r)
	submission.Inputs = nil
	var drafts []intake.Draft
	for _, position := range positions {
		submission.Inputs, drafts = append(submission.Inputs, b.inputs[position]), append(drafts, b.drafts[position].InTrace(r.TraceParent))
	}
	requests, err := s.Intake.Admit(l, submission, drafts)
	for i, position := range positions {
		b.drafts[position].Verdict = drafts[i].Verdict
	}
	b.positions = positions
	return requests, err
}

func (b *batch) all() []int {
	positions := make([]int, len(b.drafts))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// preview has admit make each batch's requests on a ledger that is not kept, and reads Azure for as long as that asks for it.
func (s *Service) preview(ctx context.Context, r *store.Rollout, batches []*batch, admit func(intake.Ledger, *batch) ([]*governance.Request, error)) error {
	for {
		if err := s.read(ctx, r, batches); err != nil {
			return err
		}
		err := s.Store.Preview(ctx, changeFor(batches), func(l store.IntakeLedger) (unread error) {
			for _, b := range batches {
				if b.problem != nil {
					continue
				}
				makeRoom(l, b)
				var err error
				if b.previewed, err = admit(l, b); errors.Is(err, intake.ErrUnread) {
					unread = err
				} else if b.problem = governance.AsProblem(err); b.problem != nil {
					b.previewed = nil
				}
			}
			return unread
		})
		if !errors.Is(err, intake.ErrUnread) {
			return err
		}
	}
}

func changeFor(batches []*batch) store.Change {
	var drafts []intake.Draft
	var tenants []uuid.UUID
	for _, b := range batches {
		if tenants = append(tenants, b.target.Tenant); b.problem == nil {
			drafts = append(drafts, b.drafts...)
		}
	}
	change := intake.ChangeFor(drafts)
	change.Tenants = tenants
	return change
}

// makeRoom is for a preview: a target waits for room when its turn comes.
func makeRoom(l governance.Ledger, b *batch) {
	if tenant := l.Tenant(b.target.Tenant); tenant != nil {
		tenant.Backlog = 0
	}
}

func traceParent(ctx context.Context) string {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	return trace.Get("traceparent")
}
