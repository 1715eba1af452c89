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

// Admit weighs the drafts against the ledger and the rules, and takes them in.
// If any is refused the caller must let the change fail with the error.
func (in *Intake) Admit(l Ledger, s Submission, drafts []Draft) ([]*governance.Request, error) {
	rules := in.Rules.Rules()
	requests := make([]*governance.Request, len(drafts))
	for i := range drafts {
		r, verdict, problem := in.weigh(l, rules, s, i, &drafts[i])
		if drafts[i].Problem = problem; problem != nil {
			continue
		}
		var lapsesAt time.Time
		if verdict.Missing > 0 {
			lapsesAt = governance.Earliest(l.Now().Add(verdict.Lapse), r.Plan.Term.Until)
		}
		requests[i], r.ApprovalsRequired = r, verdict.Required
		governance.Admit(l, r, lapsesAt)
	}
	return requests, s.refusal(drafts)
}

// weigh makes the request for a draft, and returns what the rules say of it or why it is refused.
func (in *Intake) weigh(l Ledger, rules *auth.Rules, s Submission, position int, draft *Draft) (*governance.Request, auth.Verdict, *governance.Problem) {
	tenant := l.Tenant(draft.Tenant.ID)
	if tenant == nil {
		return nil, auth.Verdict{}, unregistered(draft.Tenant.ID)
	}
	if !tenant.SameRoute(draft.Tenant) {
		return nil, auth.Verdict{}, governance.Refuse(governance.Conflict, "/tenantId", "TenantChanged", "The tenant's settings changed just now. Submit the request again.")
	}
	r := &governance.Request{
		ID: governance.RequestID{Tenant: tenant.ID, Key: governance.NewKey()},
		Content: governance.Content{
			Kind: draft.Kind, Input: s.Inputs[position], Caller: s.Caller, CreatedAt: l.Now(), Plan: draft.Plan,
			RetryOf: s.RetryOf, Rollout: s.Rollout, Bulk: !s.Rollout.IsZero(), TraceParent: draft.traceParent,
		},
		State: governance.State{Approvers: s.Approvers},
	}
	r.Plan.Warnings = slices.Clip(r.Plan.Warnings)
	problem, conflict := in.Planner.Forecast(l, r)
	if problem != nil {
		return nil, auth.Verdict{}, problem
	}
	r.Seal()

	verdict := rules.Judge(r, tenant, l.Now())
	switch {
	case verdict.Refusal != nil:
		problem = verdict.Refusal
	case conflict != nil:
		problem = conflict
	case !s.RetryOf.IsZero():
		problem = superseded(l, l.Request(s.RetryOf))
	}
	if problem == nil && r.Plan.Removal == nil {
		problem = cmp.Or(crowdedOut(l.Assignment(r.Plan.Target)), in.withinLimits(l, r))
	}
	return r, verdict, problem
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
