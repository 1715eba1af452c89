package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Call is someone acting on a rollout that exists.
type Call struct {
	Caller  governance.Caller
	Rollout governance.RolloutID
	Key     store.Key
}

type (
	// permission returns why a caller may not act on a rollout, or nil.
	permission func(context.Context, governance.Caller, *store.Rollout) (*governance.Problem, error)
	// decision alters a rollout, and returns the one to answer with.
	decision func(store.RolloutLedger, *store.Rollout) (*store.Rollout, error)
)

// decide applies a decision once, if its caller may make it.
func (s *Service) decide(ctx context.Context, call Call, may permission, do decision) (*store.Rollout, error) {
	return s.once(ctx, call.Key, func() (*store.Rollout, error) {
		seen, err := s.Get(ctx, call.Caller, call.Rollout)
		if err != nil {
			return nil, err
		}
		refusal, err := may(ctx, call.Caller, seen)
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			if refusal.Class == governance.Forbidden {
				s.refused(ctx, call.Caller, seen, seen.ID.String(), refusal)
			}
			return nil, refusal
		}
		return s.apply(ctx, call, seen.Tenant, do)
	})
}

// apply runs one decision under the rollout's lock, so that racing decisions have one outcome. The tenant is the rollout's.
func (s *Service) apply(ctx context.Context, call Call, tenant uuid.UUID, do decision) (answer *store.Rollout, err error) {
	err = s.Store.UpdateRollout(ctx, store.Change{Tenants: []uuid.UUID{tenant}}, func(l store.RolloutLedger) (err error) {
		r := l.LockRollout(call.Rollout)
		// A requester who has left a group gets nothing more through it by steering.
		if call.Caller.Principal == r.Caller.Principal {
			r.Caller = call.Caller
		}
		if answer, err = do(l, r); err != nil {
			return err
		}
		r.Revision++
		l.PutRollout(r)
		if save(l, r); !final(r) {
			wake(l, r)
		}
		l.Remember(call.Key, answer.ID.String())
		return nil
	})
	return answer, err
}

// mayControl lets in the rollout's requester, and whoever may cancel all of its requests.
func (s *Service) mayControl(ctx context.Context, caller governance.Caller, r *store.Rollout) (*governance.Problem, error) {
	if caller.Principal == r.Caller.Principal {
		return nil, nil
	}
	rules := s.Rules.Rules()
	for p, err := range s.plans(ctx, r, cmp.Or(r.RollbackOf, r.ID), store.TargetFilter{}) {
		if err != nil {
			return nil, err
		}
		refused := func(request *governance.Request) bool { return !rules.MayCancel(caller, request, p.tenant) }
		if !rules.Has(caller, p.tenant, auth.EndHolds) || slices.ContainsFunc(p.requests, refused) {
			return governance.Refuse(governance.Forbidden, "", "Forbidden", "Only its requester, or someone who may end others' holds on all of its targets, can steer a rollout."), nil
		}
	}
	return nil, nil
}

// underWay refuses a rollout that has not begun, is ending or has ended.
func underWay(r *store.Rollout, done string) error {
	switch {
	case r.Stop != nil:
		return governance.Refuse(governance.Conflict, "", "Stopping", "The rollout is being canceled, so it cannot be %s.", done)
	case final(r):
		return governance.Refuse(governance.Conflict, "", "AlreadyFinal", "The rollout has already ended as %s, so it cannot be %s.", r.Status, done)
	case r.Status == api.RolloutStatusAwaitingApproval:
		return governance.Refuse(governance.Conflict, "", "AwaitingApproval", "The rollout awaits approval, so it cannot be %s.", done)
	default:
		return nil
	}
}

// Pause starts no more targets until someone resumes.
func (s *Service) Pause(ctx context.Context, call Call) (*store.Rollout, error) {
	return s.decide(ctx, call, s.mayControl, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		err := underWay(r, "paused")
		if err == nil && r.Status != api.RolloutStatusPaused {
			pause(l, r, call.Caller.Actor(), waitPaused, "It starts no more targets until it is resumed.")
		}
		return r, err
	})
}

// Resume ends a pause, and accepts the failures so far.
func (s *Service) Resume(ctx context.Context, call Call) (*store.Rollout, error) {
	return s.decide(ctx, call, s.mayControl, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		err := underWay(r, "resumed")
		if err == nil && r.Status == api.RolloutStatusPaused {
			r.Tolerated, r.Starting = max(r.Tolerated, failures(r)), true
			run(r, l.Now())
			l.Record(event(r, Resumed, call.Caller.Actor()))
			renewIfLapsed(l, r)
		}
		return r, err
	})
}

// Cancel stops every target that has not ended.
func (s *Service) Cancel(ctx context.Context, call Call) (*store.Rollout, error) {
	return s.decide(ctx, call, s.mayControl, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		if !final(r) {
			stop(l, r, governance.Canceled(call.Caller.Actor(), "Canceled", "The rollout was canceled. What was done stands."))
		} else if r.Status != api.RolloutStatusCanceled {
			return nil, underWay(r, "canceled")
		}
		return r, nil
	})
}

// Retry plans and runs the failed targets again.
func (s *Service) Retry(ctx context.Context, call Call) (*store.Rollout, error) {
	return s.decide(ctx, call, s.mayControl, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		switch err := underWay(r, "retried"); {
		case r.Counts.Failed == 0:
			return nil, governance.Refuse(governance.Conflict, "", "NotRetryable", "No target has failed.")
		case !r.RolledBackBy.IsZero():
			return nil, governance.Refuse(governance.Conflict, "", "NotRetryable", "The rollout has been rolled back by %s. Submit it again if it is still wanted.", r.RolledBackBy)
		case err != nil && r.Status != api.RolloutStatusFailed:
			return nil, err
		}
		l.MoveTargets(r.ID, api.RolloutTargetStatusFailed, api.RolloutTargetStatusPending)
		r.Counts.Pending, r.Counts.Failed, r.Failures, r.Tolerated = r.Counts.Pending+r.Counts.Failed, 0, nil, r.Settings.MaxFailures
		r.Stale, r.Replanning, r.Starting = 0, true, true
		openRound(r, l.Now())
		if r.Status != api.RolloutStatusPaused || waitsFor(r, waitFailures) {
			run(r, l.Now())
		}
		l.Record(event(r, Retried, call.Caller.Actor()))
		return r, nil
	})
}

// Rollback stops a rollout, and returns a new one that undoes it as its requester.
func (s *Service) Rollback(ctx context.Context, call Call) (*store.Rollout, error) {
	// spent is an earlier rollback that ended short of its goal, and so stands in no new one's way.
	var spent governance.RolloutID
	return s.decide(ctx, call, func(ctx context.Context, caller governance.Caller, r *store.Rollout) (*governance.Problem, error) {
		earlier, err := s.Store.Rollout(ctx, r.RolledBackBy)
		if err != nil {
			return nil, err
		}
		if earlier != nil && final(earlier) && earlier.Status != api.RolloutStatusSucceeded {
			spent = earlier.ID
		}
		return s.mayControl(ctx, caller, r)
	}, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		switch {
		case !r.RollbackOf.IsZero():
			return nil, governance.Refuse(governance.Conflict, "", "IsRollback", "A rollback is not rolled back. Submit the first rollout again.")
		case r.RolledBackBy != spent:
			return nil, governance.Refuse(governance.Conflict, "", "AlreadyRolledBack", "The rollback %s is under way, or has succeeded.", r.RolledBackBy)
		}
		back := &store.Rollout{ID: governance.RolloutID{Tenant: r.ID.Tenant, Key: governance.NewKey()}}
		total := l.StageRollback(back.ID, r.ID)
		back.RolloutContent = store.RolloutContent{
			Caller: r.Caller, CreatedAt: l.Now(), Tenant: r.Tenant, BatchSize: r.BatchSize, TargetBytes: r.TargetBytes, RollbackOf: r.ID, TraceParent: traceParent(ctx),
			WaveEnds: []int{r.Counts.Total}, WaveSizes: []int{total}, Plan: api.RolloutPlan{Actions: map[string]int{}},
			// One target that cannot go back is no reason to keep the others from it.
			Settings: api.RolloutInput{Reason: "Rolling back " + r.ID.String() + ".", Reference: r.Settings.Reference, MaxFailures: total},
		}
		back.Status, back.Counts, back.Tolerated = api.RolloutStatusQueued, api.RolloutCounts{Total: total, Pending: total}, total
		l.Record(event(back, Accepted, call.Caller.Actor()))
		l.PutRollout(back)
		save(l, back)
		wake(l, back)

		if r.RolledBackBy = back.ID; !final(r) {
			stop(l, r, governance.Canceled(call.Caller.Actor(), "RolledBack", "The rollout was stopped, to be rolled back by "+back.ID.String()+"."))
		}
		return back, nil
	})
}
