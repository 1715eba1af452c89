package intake

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Ledger is what admitting a request takes.
type Ledger interface {
	governance.Ledger
	// Quota returns how much of one of Azure's limits is taken, if that is known to be near.
	Quota(tenant uuid.UUID, key store.QuotaKey, container armid.Scope) (used, allowed int, known bool)
}

// Admit weighs the drafts against the ledger and the rules, and takes them in. If it returns an error
// the caller must let the change fail. A rollout's request that changes nothing is returned with no id, and not stored.
func (in *Intake) Admit(l Ledger, s Submission, drafts []Draft) ([]*governance.Request, error) {
	rules := in.Rules.Rules()
	requests := make([]*governance.Request, len(drafts))
	var previous governance.RequestID
	unread := false
	for i := range drafts {
		draft := &drafts[i]
		r := s.request(l, i, draft)
		if s.InOrder && !previous.IsZero() {
			r.Follows = append(r.Follows, previous)
		}
		draft.Problem = in.weigh(l, rules, s, r, draft)
		unread = unread || draft.Snapshot.Incomplete() || (draft.Snapshot == nil && draft.Problem == nil && s.gainsFromSnapshot(draft))
		if draft.Problem == nil {
			s.takeIn(l, r, draft)
			requests[i], previous = r, r.ID
		}
	}
	if unread {
		return nil, ErrUnread
	}
	return requests, s.refusal(drafts)
}

func (s *Submission) request(l Ledger, position int, draft *Draft) *governance.Request {
	r := &governance.Request{
		ID: governance.RequestID{Tenant: draft.Tenant.ID, Key: governance.NewKey()},
		Content: governance.Content{
			Kind: draft.Kind, Input: s.Inputs[position], Caller: s.Caller, CreatedAt: l.Now(), Plan: draft.Plan,
			RetryOf: s.RetryOf, Rollout: s.Rollout, Bulk: !s.Rollout.IsZero(), TraceParent: draft.traceParent,
		},
		State: governance.State{Approvers: s.Approvers},
	}
	r.Plan.Warnings = slices.Clip(r.Plan.Warnings)
	return r
}

func (s *Submission) takeIn(l Ledger, r *governance.Request, draft *Draft) {
	verdict, inRollout := draft.Verdict, !s.Rollout.IsZero()
	r.ApprovalsRequired = verdict.Required
	r.Pinned = s.Pinned || r.Input.PlanHash != "" || verdict.Missing > 0
	switch {
	case draft.Unchanged && inRollout:
		r.ID = governance.RequestID{Tenant: r.ID.Tenant}
	case verdict.Missing > 0 && !inRollout: // a rollout awaits approval as a whole
		r.MayApprove = verdict.Approvers
		governance.Admit(l, r, governance.Earliest(l.Now().Add(verdict.Lapse), r.Plan.Term.Until))
	case draft.Unchanged && !s.DryRun:
		governance.AdmitUnchanged(l, r)
	default:
		governance.Admit(l, r, time.Time{})
	}
}

// weigh completes a request and its draft, and returns why it is refused, or nil.
func (in *Intake) weigh(l Ledger, rules *auth.Rules, s Submission, r *governance.Request, draft *Draft) *governance.Problem {
	tenant := l.Tenant(draft.Tenant.ID)
	if tenant == nil {
		return unregistered(draft.Tenant.ID)
	}
	if !tenant.SameRoute(draft.Tenant) {
		return governance.Refuse(governance.Conflict, "/tenantId", "TenantChanged", "The tenant's settings changed just now. Submit the request again.")
	}
	mayPlan := s.DryRun && rules.Has(s.Caller, tenant, auth.Plan)
	r.ForAnyOwner = mayPlan && !rules.Has(s.Caller, tenant, auth.Request)
	forecast := in.Planner.Forecast(l, r, draft.Snapshot)
	if forecast.Problem != nil {
		return forecast.Problem
	}
	if barred := governance.Barred(l, r); barred != nil && (s.Rollout.IsZero() || r.Plan.Removal != nil || governance.BarredAuthor(l, r) != nil) {
		return barred
	} else if barred != nil {
		r.SkipAll(barred)
		r.Seal()
		draft.Unchanged, draft.Verdict = true, auth.Verdict{}
		return nil
	}
	warnOfLifting(l, r)
	// Under a pause it waits like any other, and is decided when it runs.
	forecast.Unchanged = forecast.Unchanged && (!s.Rollout.IsZero() || !governance.Paused(l, r))
	draft.Unchanged = forecast.Unchanged
	if draft.Snapshot == nil && draft.Shown != nil {
		draft.Unchanged = r.TakeEffects(draft.Shown) && forecast.Unchanged && !draft.Outdated
	}
	r.Seal()
	draft.Verdict = rules.Judge(r, tenant, l.Now())

	switch refusal := draft.Verdict.Refusal; {
	case refusal != nil && !mayPlan:
		return refusal
	case refusal != nil && !r.ForAnyOwner:
		r.Plan.Warnings = append(r.Plan.Warnings, "You may plan this, and not submit it. "+refusal.Error())
	}
	problem := cmp.Or(forecast.Conflict, otherPlan(r))
	if problem == nil && !s.RetryOf.IsZero() {
		problem = superseded(l, l.Request(s.RetryOf))
	}
	if problem == nil && !r.TakesAway() && !draft.Unchanged {
		problem = cmp.Or(crowdedOut(l.Assignment(r.Plan.Target)), in.withinLimits(l, r))
	}
	return problem
}

func warnOfLifting(l Ledger, r *governance.Request) {
	var lifted []uuid.UUID
	for i := range r.Plan.Steps {
		for _, principal := range r.Lifts(l, &r.Plan.Steps[i]) {
			if !slices.Contains(lifted, principal) {
				lifted = append(lifted, principal)
				r.Plan.Warnings = append(r.Plan.Warnings, "This lifts the offboarding of "+governance.NameOffboarded(principal)+", so that rollouts can grant again.")
			}
		}
	}
}

// otherPlan refuses a request whose planHash is not its plan's, and says what the plan now holds.
func otherPlan(r *governance.Request) *governance.Problem {
	if r.Input.PlanHash == "" || r.Input.PlanHash == r.Plan.Hash {
		return nil
	}
	return governance.Refuse(governance.Conflict, "/planHash", governance.CodePlanStale,
		"The plan is no longer the one that planHash names. It would now %s. Make a dry run, and review it again.", r.Describe())
}

// mostClaims bounds an assignment's document, which every step on it reads and writes.
const mostClaims = 2000

func crowdedOut(a *governance.Assignment) *governance.Problem {
	if a == nil || len(a.Line)+len(a.Awaiting)+len(a.Holds) < mostClaims {
		return nil
	}
	return governance.Refuse(governance.Conflict, "", "TooManyHolds",
		"%s has %d holds and unfinished requests, which is the most that one assignment may have. Let some end, or ask for it once, for longer.", a.Summary, mostClaims)
}

// superseded refuses a retry that would undo what a later request did.
func superseded(l governance.Ledger, original *governance.Request) *governance.Problem {
	a := l.Assignment(original.Plan.Target)
	if a == nil || a.LastRequest.IsZero() || a.LastRequest == original.ID {
		return nil
	}
	// A request that never had a place in line is as old as its submission.
	if original.QueuedAt.IsZero() && a.LastQueuedAt.Before(original.CreatedAt) {
		return nil
	}
	return governance.Refuse(governance.Conflict, "", "Superseded",
		"The later request %s has touched this assignment. Submit a new request if this one is still wanted.", a.LastRequest)
}
