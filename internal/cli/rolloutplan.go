package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

func rolloutLine(r *client.Rollout) string {
	line := fmt.Sprintf("%s, wave %d of %d: %d of %d succeeded, %d failed", r.Status, r.Wave, len(r.WaveSizes), r.Counts.Succeeded, r.Counts.Total, r.Counts.Failed)
	if r.Waiting != nil {
		line += " (" + r.Waiting.Reason + ")"
	}
	return line
}

func (s *session) printRollout(r *client.Rollout) {
	status, wait := rolloutLine(r), orZero(r.Waiting)
	if r.ID == nil {
		status = ""
	}
	s.fields("Rollout", r.ID, "Status", status, "Waiting", cmp.Or(orZero(wait.Detail), wait.Reason), "Error", r.Error,
		"Requested by", r.RequestedBy, "Approvals", optional(orZero(r.Approval).Required), "Approved by", orZero(r.Approval).ApprovedBy,
		"Reason", r.Reason, "Reference", r.Reference, "Undoes", r.RollbackOf, "Undone by", r.RolledBackBy,
		"Targets", r.Counts.Total, "Waves", r.WaveSizes, "Plan hash", r.Plan.Hash, "Plan", describeActions(r.Plan.Actions),
		"Privileged", optional(r.Plan.Privileged))
	for _, failure := range r.Failures {
		s.fields("Failed", count(failure.Count, "target")+": "+cell(client.Failure{Code: failure.Code, Message: failure.Message, AzureCode: failure.AzureCode}))
	}
}

// printTargets prints each target's steps on a line each or, with --verbose, in full.
// Without --verbose, the first of the targets that read the same stands for them all.
func (s *session) printTargets(targets []client.RolloutTarget) {
	alike, printed := map[string]int{}, map[string]bool{}
	for _, target := range targets {
		alike[likeness(target)]++
	}
	for _, target := range targets {
		key := likeness(target)
		shared := !s.Verbose && target.Error == nil && alike[key] > 1
		if shared && printed[key] {
			continue
		}
		printed[key] = true
		s.say("%s, subscription %s, wave %s", cmp.Or(cell(target.TenantName), cell(target.TenantID)), cmp.Or(cell(target.SubscriptionID), "(none)"), target.Wave)
		for _, step := range target.Steps {
			if !s.Verbose {
				step.Body, step.LateValues = nil, nil
			}
			if s.Verbose || step.Action != client.ActionNone || step.Privileged {
				s.printStep(step, "")
			}
		}
		if target.Error != nil {
			s.say("  cannot be done: %s", target.Error)
		} else if !changesAnything(target.Steps) {
			s.say("  = nothing changes")
		}
		for _, warning := range orZero(target.Warnings) {
			s.say("  warning: %s", warning)
		}
		if shared {
			s.say("  and the same on %s; --verbose shows each", count(alike[key]-1, "other target"))
		}
		s.say("")
	}
}

// likeness is what is printed of a target, less its own subscription.
func likeness(target client.RolloutTarget) string {
	steps := slices.Clone(target.Steps)
	for i := range steps {
		steps[i].AssignmentID, steps[i].AzureID, steps[i].Body, steps[i].LateValues, steps[i].Outputs = nil, nil, nil, nil, nil
	}
	text := rawjson.Encode(client.RolloutTarget{Steps: steps, Warnings: target.Warnings, Error: target.Error})
	return strings.ReplaceAll(string(text), cell(target.SubscriptionID), "")
}

func (s *session) printSent(r *client.Rollout) {
	values := leaves("", new(rawjson.Encode(map[string]any{"requests": r.Requests, "overrides": orZero(r.Overrides)})))
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if values[path] != "null" || strings.ContainsAny(path, ".[") {
			s.say("%s: %s", path, values[path])
		}
	}
	s.say("")
}
