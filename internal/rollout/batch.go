package rollout

import (
	"cmp"
	"context"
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
}

func (b *batch) submission(r *store.Rollout) intake.Submission {
	return intake.Submission{Caller: r.Caller, Inputs: b.inputs, Batch: true, Rollout: r.ID, Approvers: r.Approvers}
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

// admit takes a batch into the ledger. If it is refused, the ledger must not be kept.
func (s *Service) admit(l intake.Ledger, r *store.Rollout, b *batch) ([]*governance.Request, *governance.Problem) {
	drafts := each(b.drafts, func(d intake.Draft) intake.Draft { return d.InTrace(r.TraceParent) })
	requests, err := s.Intake.Admit(l, b.submission(r), drafts)
	if err != nil {
		return nil, governance.AsProblem(err)
	}
	return requests, nil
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
