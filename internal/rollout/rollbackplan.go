package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/store"
)

// planRollback stores every target's plans, and has the rollback await an approval if the rules ask for one.
// The rollout's own does not count: its approvers saw no removal, and not the content that comes back.
func (t *turn) planRollback(ctx context.Context) error {
	sums, hash := *t.rollout, sha256.New()
	sums.Plan = api.RolloutPlan{Actions: map[string]int{}}
	for page, more := (store.Page{Limit: atOnce(sums.BatchSize)}), true; more; more = page.Cursor != "" {
		targets, cursor, err := t.Store.RolloutTargets(ctx, sums.ID, store.TargetFilter{}, page)
		if err != nil {
			return err
		}
		batches, err := t.prepare(ctx, targets)
		if err != nil {
			return err
		}
		err = t.Store.Preview(ctx, changeFor(batches), func(l store.IntakeLedger) error {
			for _, b := range batches {
				b.target.TargetState = store.TargetState{}
				if b.problem != nil {
					continue // it fails when its turn comes, if that is still so
				}
				makeRoom(l, b)
				if requests, problem := t.admitUndoing(l, &sums, b); problem == nil && len(requests) > 0 {
					b.target.Plans = plansOf(b.tenant, requests)
					fmt.Fprint(hash, forecast(&sums, b.target, requests))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		err = t.update(ctx, store.Change{Tenants: tenantIDs(targets)}, func(l store.RolloutLedger, r *store.Rollout) ([]*store.RolloutTarget, error) {
			l.SavePlans(r.ID, targets)
			return targets, nil
		})
		if err != nil {
			return err
		}
		page.Cursor = cursor
	}
	sums.Plan.Hash = hex.EncodeToString(hash.Sum(nil))
	return t.alter(ctx, func(l store.RolloutLedger, r *store.Rollout) {
		if r.Plan, r.ApprovalsRequired, r.LapsesAt = sums.Plan, sums.ApprovalsRequired, sums.LapsesAt; r.ApprovalsRequired > 0 {
			r.Status = api.RolloutStatusAwaitingApproval
		}
		l.PutRollout(r)
		l.Record(event(r, Planned, itself))
	})
}
