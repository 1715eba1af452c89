package cli

import (
	"cmp"
	"fmt"

	"github.com/tenantry/tenantry/client"
)

func rolloutLine(r *client.Rollout) string {
	line := fmt.Sprintf("%s, wave %d of %d: %d of %d succeeded, %d failed", r.Status, r.Wave, len(r.WaveSizes), r.Counts.Succeeded, r.Counts.Total, r.Counts.Failed)
	if r.Waiting != nil {
		line += " (" + r.Waiting.Reason + ")"
	}
	return line
}

// rolloutFacts returns pairs of a label and a value.
func rolloutFacts(r *client.Rollout) []any {
	status, wait, failure, failed := rolloutLine(r), orZero(r.Waiting), r.Error, r.Failures
	// A dry run has no progress, and its plan lists its errors.
	if r.ID == nil {
		status, failure, failed = "", nil, nil
	}
	approval := orZero(r.Approval)
	facts := []any{
		"Rollout", r.ID, "Status", status, "Waiting", cmp.Or(orZero(wait.Detail), wait.Reason), "Error", failure,
		"Requested by", r.RequestedBy, "Approvals", optional(approval.Required), "Approvers", approversOf(r.Approval),
		"Approved by", approval.ApprovedBy, "Lapses after", approval.LapsesAfter,
		"Reason", r.Reason, "Reference", r.Reference, "Undoes", r.RollbackOf, "Undone by", r.RolledBackBy,
		"Targets", r.Counts.Total, "Waves", r.WaveSizes, "Max failures", optional(r.MaxFailures), "Plan hash", r.Plan.Hash,
	}
	// These targets are in no distinct plan, and an approver must know that they are left out.
	for _, f := range failed {
		facts = append(facts, "Failed", count(f.Count, "target")+": "+cell(client.Failure{Code: f.Code, Message: f.Message, AzureCode: f.AzureCode}))
	}
	return facts
}

func (s *session) printRollout(r *client.Rollout) { s.fields(rolloutFacts(r)...) }

// forecastOf is the service's own count of a rollout's plan, which knows only of writes.
func forecastOf(r *client.Rollout) (t tally) {
	for action, n := range r.Plan.Actions {
		t.add(step{Step: client.Step{Action: client.Action(action)}}, n)
	}
	return t
}
