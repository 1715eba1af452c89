package property

import (
	"slices"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
)

const awaitingApproval = "AwaitingApproval"

// request is one that a caller submitted by itself, in a batch or as a retry.
type request struct {
	id, caller string
	// status is empty until it has ended.
	status string
	review
}

// review is what was shown to an approver, or named by a planHash.
type review struct {
	approved, pinned bool
	plan             []oracle.Step
}

func (s *scenario) remember(caller string, accepted oracle.Record) *request {
	r := &request{id: accepted.ID, caller: caller}
	s.requests, s.lastAssignment = append(s.requests, r), accepted.AssignmentID
	return r
}

// runOf says, from what the test itself did, whose a request is and what it asked for.
func (s *scenario) runOf(record oracle.Record) *oracle.Run {
	run, a := &oracle.Run{Record: record}, s.asks[record.Reference]
	own := slices.IndexFunc(s.requests, func(r *request) bool { return r.id == record.ID })
	switch {
	case own >= 0:
		r := s.requests[own]
		if !record.FinishedAt.IsZero() {
			r.status = record.Status
		}
		run.Caller, run.Ask = r.caller, a.in(a.subscription)
		run.Approved, run.Reviewed, run.Plan = r.approved, r.approved || r.pinned, r.plan
	case record.RolloutID != "":
		s.rolloutWith(record.RolloutID).explain(run, a)
	case record.RequestedBy.System == "expiry":
		run.Cause = oracle.Expiry
	case record.RequestedBy.System == "recovery":
		run.Cause = oracle.Recovery
	default:
		// A repair has the approvals of the request that asked for it.
		run.Cause, run.Caller, run.Approved = oracle.Repair, record.RequestedBy.ObjectID, true
	}
	return run
}
