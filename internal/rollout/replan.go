package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// replan plans the targets of a retry or a rollback, and has it await an approval of those that lack one.
// A rollback has no use of its rollout's: those approvers saw no removal, and not the content that comes back.
func (t *turn) replan(ctx context.Context) error {
	total, hash := newSums(), sha256.New()
	filter := store.TargetFilter{Status: api.RolloutTargetStatusPending, Plans: true}
	for page, more := (store.Page{Limit: atOnce(t.rollout)}), true; more && !final(t.rollout); more = page.Cursor != "" {
		targets, cursor, err := t.Store.RolloutTargets(ctx, t.rollout.ID, filter, page)
		if err != nil {
			return err
		}
		page.Cursor = cursor
		targets = slices.DeleteFunc(targets, func(target *store.RolloutTarget) bool { return !target.Replan && !inPresentRound(t.rollout, target) })
		if len(targets) == 0 {
			continue
		}
		batches, err := t.previewAgain(ctx, targets)
		if err != nil {
			return err
		}
		for _, b := range batches {
			if b.problem == nil {
				hash.Write(t.renewPlans(b, total))
			}
		}
		if err := t.savePlans(ctx, batches); err != nil {
			return err
		}
	}

	total.plan.Hash = hex.EncodeToString(hash.Sum(nil))
	return t.alter(ctx, func(l store.RolloutLedger, r *store.Rollout) {
		if r.Replanning = false; total.approvals == 0 && r.Plan.Hash != "" {
			return
		}
		total.applyTo(r, l.Now())
		l.PutRollout(r)
		l.Record(event(r, Planned, itself))
	})
}

func (t *turn) previewAgain(ctx context.Context, targets []*store.RolloutTarget) ([]*batch, error) {
	for _, target := range targets {
		target.Replan = true
	}
	batches, err := t.prepare(ctx, targets)
	if err != nil {
		return nil, err
	}
	return batches, t.preview(ctx, t.rollout, batches, func(l intake.Ledger, b *batch) ([]*governance.Request, error) {
		return t.admitWhatIsLeft(l, t.rollout, b)
	})
}

// renewPlans gives a target its new plans. Unless its approval covers them they join the present round, and its sums.
func (t *turn) renewPlans(b *batch, total *sums) (digest []byte) {
	r := t.rollout
	covered := !inPresentRound(r, b.target) && len(approvalOf(r, b.target).Approvers) > 0 && unapproved(r, b, b.previewed) == nil
	b.keepPlans(t.baseline.warningsFor(b.target.Tenant))
	if covered {
		return nil
	}
	b.target.Round = len(r.Rounds)
	total.add(t.Rules.Rules(), b)
	return b.digest()
}

func (t *turn) savePlans(ctx context.Context, batches []*batch) error {
	return t.update(ctx, store.Change{Tenants: changeFor(batches).Tenants}, func(l store.RolloutLedger, r *store.Rollout) (changed []*store.RolloutTarget, _ error) {
		for _, b := range batches {
			if b.problem != nil {
				changed = append(changed, moved(r, *b.target, api.RolloutTargetStatusFailed, b.problem.Failure()))
				continue
			}
			l.SavePlans(r.ID, []*store.RolloutTarget{b.target})
			changed = append(changed, b.target)
		}
		return changed, nil
	})
}
