package rollout

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// planned is one target's requests as they were planned, for the rules to look at.
type planned struct {
	tenant   *governance.Tenant
	requests []*governance.Request
}

// plans yields the targets of r or of the rollout that it undoes, a few at a time. An error is the last thing yielded.
func (s *Service) plans(ctx context.Context, r *store.Rollout, of governance.RolloutID, filter store.TargetFilter) iter.Seq2[planned, error] {
	return store.Each(func(page store.Page) ([]planned, string, error) {
		page.Limit, filter.Plans = 4*atOnce(r), true
		targets, cursor, err := s.Store.RolloutTargets(ctx, of, filter, page)
		if err != nil {
			return nil, "", err
		}
		tenants, err := s.tenantsOf(ctx, targets)
		all := make([]planned, len(targets))
		for i, t := range targets {
			all[i] = planned{cmp.Or(tenants[t.Tenant], &governance.Tenant{ID: t.Tenant}), plannedRequests(r, t)}
		}
		return all, cursor, err
	})
}

// plannedRequests returns a target's requests as they were at submission, with no approval.
func plannedRequests(r *store.Rollout, t *store.RolloutTarget) (requests []*governance.Request) {
	if t.Plans == nil {
		return nil
	}
	for i := range t.Plans.Requests {
		p := &t.Plans.Requests[i]
		requests = append(requests, &governance.Request{
			ID:      governance.RequestID{Tenant: t.Tenant},
			Content: governance.Content{Kind: p.Kind, Caller: r.Caller, Plan: p.Plan, Input: api.RequestInput{Reason: p.Reason}},
			State:   governance.State{Endings: p.Endings, Progress: p.Progress},
		})
	}
	return requests
}

// Approve adds the caller's approval of every target's plan.
func (s *Service) Approve(ctx context.Context, call Call, approval api.ApprovalInput) (*store.Rollout, error) {
	return s.review(ctx, call, func(l store.RolloutLedger, r *store.Rollout, missing int) *governance.Problem {
		if approval.PlanHash != r.Plan.Hash {
			return governance.Refuse(governance.Conflict, "/planHash", "PlanHashMismatch", "That is not this rollout's plan. Read the rollout again, and review its targets.")
		}
		r.Approvers = append(r.Approvers, call.Caller)
		if r.ApprovalsRequired = len(r.Approvers) + missing; missing == 0 {
			r.ApprovedAt, r.ApprovalLasts = l.Now(), cmp.Or(r.ApprovalLasts, r.LapsesAt.Sub(r.CreatedAt))
			r.Status, r.LapsesAt = api.RolloutStatusQueued, time.Time{}
			r.Starting = r.Renewed < len(r.Rounds) // an earlier round may have lapsed meanwhile
		}
		approved := event(r, Approved, call.Caller.Actor())
		approved.Data.Reason = approval.Reason
		l.Record(approved)
		return nil
	})
}

// Reject ends a rollout that the caller could have approved.
func (s *Service) Reject(ctx context.Context, call Call, reason string) (*store.Rollout, error) {
	return s.review(ctx, call, func(l store.RolloutLedger, r *store.Rollout, _ int) *governance.Problem {
		stop(l, r, governance.Canceled(call.Caller.Actor(), "Rejected", "Rejected: "+reason))
		return nil
	})
}

// review weighs thousands of plans with no lock, and again if someone else has decided meanwhile.
func (s *Service) review(ctx context.Context, call Call, decision func(l store.RolloutLedger, r *store.Rollout, missing int) *governance.Problem) (*store.Rollout, error) {
	for {
		var missing, revision int
		r, err := s.decide(ctx, call, func(ctx context.Context, caller governance.Caller, r *store.Rollout) (refusal *governance.Problem, err error) {
			revision = r.Revision
			if missing, refusal, err = s.weighApproval(ctx, caller, r); refusal == nil {
				return nil, err
			}
			// Another's decision may have ended the targets that were being weighed.
			if r, err = s.Get(ctx, caller, r.ID); err == nil && r.Revision != revision {
				err = errMoved
			}
			return refusal, err
		}, func(l store.RolloutLedger, r *store.Rollout) (*store.Rollout, error) {
			if r.Revision != revision {
				return nil, errMoved
			}
			problem := awaitsApproval(r, l.Now())
			if problem == nil {
				problem = decision(l, r, missing)
			}
			if problem != nil {
				return nil, problem
			}
			return r, nil
		})
		if !errors.Is(err, errMoved) {
			return r, err
		}
	}
}

func awaitsApproval(r *store.Rollout, now time.Time) *governance.Problem {
	switch {
	case r.Status != api.RolloutStatusAwaitingApproval:
		return governance.Refuse(governance.Conflict, "", "NotAwaitingApproval", "The rollout is %s, and awaits no approval.", r.Status)
	case !r.LapsesAt.After(now):
		return governance.Refuse(governance.Conflict, "", "Lapsed", "The rollout has lapsed. Its requester can submit it again.")
	default:
		return nil
	}
}

// notForThisRequest are the refusals of an approver that leave them free to approve a rollout's other requests.
var notForThisRequest = []string{"NotAnApprover", "ApprovalNotNeeded", "ApproverFromAnotherTenant"}

// weighApproval returns how many approvals would still be missing after the
// approver's, or why theirs does not count. It counts if they have a stake in no
// request, and some request lacks it.
func (s *Service) weighApproval(ctx context.Context, approver governance.Caller, r *store.Rollout) (missing int, refusal *governance.Problem, err error) {
	rules, now := s.Rules.Rules(), time.Now()
	if refusal = awaitsApproval(r, now); refusal != nil {
		return 0, refusal, nil
	}
	// If the rules have come to need no approval, any of its approvers may move it on.
	var needed, named, lacking bool
	for p, err := range s.plans(ctx, r, r.ID, awaitingApproval(r)) {
		if err != nil {
			return 0, nil, err
		}
		for _, request := range p.requests {
			request.Status, request.Approvers = api.RequestStatusAwaitingApproval, r.Approvers
			problem := rules.MayApprove(approver, request, p.tenant, now)
			if problem != nil && !slices.Contains(notForThisRequest, problem.Code()) {
				return 0, problem, nil
			}
			lacks := rules.Judge(request, p.tenant, now).Missing > 0
			if lacks && refusal == nil {
				refusal = problem
			}
			needed, named, lacking = needed || (lacks && problem == nil), named || problem == nil, lacking || lacks
			request.Approvers = append(slices.Clip(r.Approvers), approver)
			missing = max(missing, rules.Judge(request, p.tenant, now).Missing)
		}
	}
	if needed || (named && !lacking) {
		return missing, nil, nil
	}
	return 0, cmp.Or(refusal, governance.Refuse(governance.Forbidden, "", "NotAnApprover", "No rule names you as an approver of this rollout.")), nil
}
