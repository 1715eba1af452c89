// Package rollout repeats a list of requests over many subscriptions, in waves.
//
// Submission plans each target against ARM once, and stores the plans. A job
// then hands them to intake as their wave comes: a target's requests and its new
// status are one commit, under the rollout's lock, so each target runs once
// whatever crashes and however many replicas there are.
package rollout

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

// Service takes rollouts in and runs them. Whatever takes a rollout's id checks its caller's rights.
type Service struct {
	Store   *store.Store
	Intake  *intake.Intake
	Planner *kinds.Planner
	Rules   *auth.Source
	// Workers is how many requests this replica works on at once.
	Workers int
	Logger  *slog.Logger
}

var (
	errNoRollout = governance.NoSuch("rollout")
	errNoRule    = governance.Refuse(governance.Forbidden, "", "Forbidden", "No rule gives you any right.")
)

// Get returns a rollout that the caller may see.
func (s *Service) Get(ctx context.Context, caller governance.Caller, id governance.RolloutID) (*store.Rollout, error) {
	r, err := s.Store.Rollout(ctx, id)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, errNoRollout
	}
	v, err := s.viewer(ctx, caller)
	if err != nil {
		return nil, err
	}
	seen, err := v.sees(ctx, r)
	if err == nil && !seen {
		return nil, errNoRollout
	}
	return r, err
}

// List returns a page of the rollouts that the caller may see or, if approvable is set, approve.
func (s *Service) List(ctx context.Context, caller governance.Caller, status api.RolloutStatus, approvable bool, page store.Page) (found []*store.Rollout, cursor string, err error) {
	if s.Rules.Rules().Tenants(caller).IsEmpty() {
		return nil, "", errNoRule
	}
	v, err := s.viewer(ctx, caller)
	if err != nil {
		return nil, "", err
	}
	wanted := v.sees
	if approvable {
		if status != "" && status != api.RolloutStatusAwaitingApproval {
			return nil, "", nil
		}
		status, wanted = api.RolloutStatusAwaitingApproval, v.mayApprove
	}
	for size := page.Size(); ; {
		rollouts, next, err := s.Store.Rollouts(ctx, status, page)
		if err != nil {
			return nil, "", err
		}
		for _, r := range rollouts {
			switch keep, err := wanted(ctx, r); {
			case err != nil:
				return nil, "", err
			case keep && len(found) == size:
				return found, found[size-1].ID.Key.String(), nil
			case keep:
				found = append(found, r)
			}
		}
		if page.Cursor = next; next == "" {
			return found, "", nil
		}
	}
}

// Await returns the rollout once it has ended or needs a person, or as it is when
// patience or the replica ends. It is stored whatever happens here, so a failure only ends the wait.
func (s *Service) Await(ctx context.Context, r *store.Rollout, patience time.Duration, stopping <-chan struct{}) *store.Rollout {
	changed, stop := s.Store.WatchRollout(r.ID)
	defer stop()
	timeUp := time.After(patience)
	for waiting := patience > 0; patience > 0; {
		fresh, err := s.Store.Rollout(ctx, r.ID)
		if err != nil {
			break
		}
		if r = fresh; !waiting || atRest(r) {
			break
		}
		select {
		case <-changed:
			continue
		case <-timeUp:
		case <-stopping:
		case <-ctx.Done():
		}
		waiting = false
	}
	return r
}

// viewer is a caller, with the tenants in which they have any right, may read, and may read or approve.
type viewer struct {
	*Service
	caller               governance.Caller
	known, read, reviews store.Visible
}

func (s *Service) viewer(ctx context.Context, caller governance.Caller) (*viewer, error) {
	rules := s.Rules.Rules()
	known, knownErr := s.Store.Select(ctx, rules.Tenants(caller))
	read, readErr := s.Store.Select(ctx, rules.Tenants(caller, auth.Read))
	reviews, reviewsErr := s.Store.Select(ctx, rules.Tenants(caller, auth.Read, auth.Approve))
	return &viewer{s, caller, known, read, reviews}, errors.Join(knownErr, readErr, reviewsErr)
}

// sees demands a right in every tenant, because a rollout tells of them all.
func (v *viewer) sees(ctx context.Context, r *store.Rollout) (bool, error) {
	isCaller := func(c governance.Caller) bool { return c.Principal == v.caller.Principal }
	approved := func(round store.ApprovalRound) bool { return slices.ContainsFunc(round.Approvers, isCaller) }
	if isCaller(r.Caller) || slices.ContainsFunc(rounds(r), approved) {
		return v.Store.RolloutWithin(ctx, r.ID, v.known)
	}
	if reads, err := v.Store.RolloutWithin(ctx, r.ID, v.read); reads || err != nil || r.ApprovalsRequired == 0 {
		return reads, err
	}
	if reviews, err := v.Store.RolloutWithin(ctx, r.ID, v.reviews); !reviews {
		return false, err
	}
	// An approver goes on seeing what they could have approved, to learn what became of it.
	rules := v.Rules.Rules()
	for p, err := range v.plans(ctx, r, r.ID, store.TargetFilter{}) {
		if err != nil {
			return false, err
		}
		for _, request := range p.requests {
			if rules.MayApprove(v.caller, request, p.tenant, r.CreatedAt) == nil {
				return true, nil
			}
		}
	}
	return false, nil
}

func (v *viewer) mayApprove(ctx context.Context, r *store.Rollout) (bool, error) {
	if seen, err := v.sees(ctx, r); !seen {
		return false, err
	}
	_, refusal, err := v.weighApproval(ctx, v.caller, r)
	return refusal == nil && err == nil, err
}

// once runs a call unless its key has been used, in which case it gives that call's rollout again.
func (s *Service) once(ctx context.Context, key store.Key, call func() (*store.Rollout, error)) (*store.Rollout, error) {
	results, found, err := s.Store.Recall(ctx, key)
	if !found && err == nil {
		r, callErr := call()
		// A twin that ran at the same time shows as a used key, or as a refusal to do its work twice.
		if !errors.Is(callErr, store.ErrKeyUsed) && governance.AsProblem(callErr) == nil {
			return r, callErr
		}
		if results, found, err = s.Store.Recall(ctx, key); !found && err == nil {
			return nil, callErr
		}
	}
	if err != nil {
		return nil, err
	}
	var id governance.RolloutID
	id.Parse(results[0])
	return s.Get(ctx, key.Caller, id)
}

// tenantsOf returns the targets' tenants that are registered.
func (s *Service) tenantsOf(ctx context.Context, targets []*store.RolloutTarget) (map[uuid.UUID]*governance.Tenant, error) {
	tenants, err := s.Store.AllTenants(ctx, store.Only(tenantIDs(targets)...))
	return byID(tenants), err
}

func tenantIDs(targets []*store.RolloutTarget) []uuid.UUID {
	ids := make([]uuid.UUID, len(targets))
	for i, t := range targets {
		ids[i] = t.Tenant
	}
	return ids
}

func byID(tenants []*governance.Tenant) map[uuid.UUID]*governance.Tenant {
	found := make(map[uuid.UUID]*governance.Tenant, len(tenants))
	for _, tenant := range tenants {
		found[tenant.ID] = tenant
	}
	return found
}
