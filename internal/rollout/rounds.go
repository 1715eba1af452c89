package rollout

import (
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// A rollout is approved in rounds. The first covers every target. A retry opens one for the targets
// whose plans have grown, and an approval that has lapsed opens one for all that have not started.

// rounds returns every round, the present one last.
func rounds(r *store.Rollout) []store.ApprovalRound {
	return append(slices.Clip(r.Rounds), store.ApprovalRound{Approvers: r.Approvers, At: r.ApprovedAt})
}

func inPresentRound(r *store.Rollout, t *store.RolloutTarget) bool {
	return max(t.Round, r.Renewed) == len(r.Rounds)
}

// approvalOf returns the round that a target's plans belong to.
func approvalOf(r *store.Rollout, t *store.RolloutTarget) store.ApprovalRound {
	return rounds(r)[max(t.Round, r.Renewed)]
}

// pinned reports whether a target's plans were reviewed, so that it may do less and never more.
func pinned(r *store.Rollout, t *store.RolloutTarget) bool {
	return r.Settings.PlanHash != "" || len(approvalOf(r, t).Approvers) > 0
}

// awaitingApproval selects the targets that the present round is for.
func awaitingApproval(r *store.Rollout) store.TargetFilter {
	filter := store.TargetFilter{Status: api.RolloutTargetStatusPending}
	if r.Renewed < len(r.Rounds) {
		filter.FromRound = len(r.Rounds)
	}
	return filter
}

// approvalLapsesAt is when the oldest approval in force stops letting a wave start, or zero if none was needed.
func approvalLapsesAt(r *store.Rollout) (at time.Time) {
	for _, round := range rounds(r)[r.Renewed:] {
		if !round.At.IsZero() {
			at = governance.Earliest(at, round.At.Add(r.ApprovalLasts))
		}
	}
	return at
}

func approvalHasLapsed(r *store.Rollout, now time.Time) bool {
	at := approvalLapsesAt(r)
	return r.Counts.Pending > 0 && !at.IsZero() && now.After(at)
}

// openRound starts a round with no approval. If an earlier one has lapsed, it is for every target that has not started.
func openRound(r *store.Rollout, now time.Time) {
	lapsed := approvalHasLapsed(r, now)
	r.Rounds, r.Approvers, r.ApprovedAt = rounds(r), nil, time.Time{}
	if lapsed {
		r.Renewed = len(r.Rounds)
	}
}

// renewIfLapsed has the rollout await a new approval of the same plans, if the last is too old to start a wave.
func renewIfLapsed(l governance.Ledger, r *store.Rollout) {
	if !r.Replanning && approvalHasLapsed(r, l.Now()) {
		openRound(r, l.Now())
		r.Status, r.Waiting, r.LapsesAt = api.RolloutStatusAwaitingApproval, nil, l.Now().Add(r.ApprovalLasts)
		l.Record(event(r, Planned, itself))
	}
}

var errApprovalRequired = governance.Refuse(governance.Conflict, "", "ApprovalRequired",
	"The rules ask for an approval that the rollout does not have. Retry it, to ask for one.")

// unapproved says why a target's approval or planHash does not cover the requests just made for it, or returns nil.
func unapproved(r *store.Rollout, b *batch, requests []*governance.Request) *governance.Problem {
	shown := plannedRequests(r, b.target)
	for i, request := range requests {
		position := b.positions[i]
		if more := request.Beyond(shownAs(shown, position, request)); more != "" && pinned(r, b.target) {
			return governance.Stale(more)
		}
		if b.drafts[position].Verdict.Missing > 0 {
			return errApprovalRequired
		}
	}
	return nil
}

// shownAs returns the earlier plan of a request, or nil. What is left of a rollback moves up in its batch.
func shownAs(shown []*governance.Request, position int, request *governance.Request) *governance.Request {
	same := func(other *governance.Request) bool {
		if other.Plan.Target != request.Plan.Target || other.Kind != request.Kind {
			return false
		}
		return request.Plan.Removal == nil || request.Plan.Removal.Hold == other.Plan.Removal.Hold
	}
	if position < len(shown) && same(shown[position]) {
		return shown[position]
	}
	if at := slices.IndexFunc(shown, same); at >= 0 {
		return shown[at]
	}
	return nil
}
