package rollout

import (
	"context"
	"fmt"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// EndForLeaver is the intake.EndForLeaver that cancels a leaver's unfinished rollouts.
func (s *Service) EndForLeaver(ctx context.Context, leaver intake.Leaver) (warnings []string, _ error) {
	unfinished, err := s.Store.UnfinishedRolloutsOf(ctx, leaver.Principal)
	if err != nil {
		return nil, err
	}
	v, err := s.viewer(ctx, leaver.By)
	if err != nil {
		return nil, err
	}
	for _, r := range unfinished {
		left, err := s.cancelForLeaver(ctx, leaver, r)
		if err != nil {
			return nil, err
		}
		if left == "" {
			continue
		}
		if seen, err := v.sees(ctx, r); err != nil {
			return nil, err
		} else if seen {
			warnings = append(warnings, fmt.Sprintf("This principal's rollout %s goes on, since %s. It grants nothing where the principal is offboarded.", r.ID, left))
		}
	}
	return warnings, nil
}

// cancelForLeaver cancels a rollout, or says why it is left.
func (s *Service) cancelForLeaver(ctx context.Context, leaver intake.Leaver, r *store.Rollout) (left string, _ error) {
	if !r.RollbackOf.IsZero() {
		return "it is a rollback, which may end access", nil
	}
	switch covered, err := s.Store.RolloutWithin(ctx, r.ID, leaver.Covered); {
	case err != nil:
		return "", err
	case !covered:
		return "it has targets in tenants where you may not end all of the principal's access", nil
	case leaver.DryRun:
		return "", nil
	}
	_, err := s.apply(ctx, Call{Caller: leaver.By, Rollout: r.ID}, r.Tenant, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
		if !final(r) {
			stop(l, r, governance.Canceled(leaver.By.Actor(), governance.CodeOffboarded, "Its requester was offboarded. What was done stands."))
		}
		return r, nil
	})
	return "", err
}
