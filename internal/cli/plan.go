package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// maxValues is how many values of a step's body are shown without --verbose.
const maxValues = 20

const stepIndent = "           "

var actionSigns = map[client.Action]string{
	client.ActionCreate: "+", client.ActionUpdate: "~", client.ActionDelete: "-", client.ActionRun: ">", client.ActionNone: "=",
}

// printPlans prints dry runs, each under its place in a file if it has one, and their totals.
func (s *session) printPlans(requests []client.Request, places []string) {
	actions := map[string]int{}
	privileged, approvals := 0, 0
	for i, request := range requests {
		if places == nil {
			s.say("%s in tenant %s", request.Kind, request.TenantID)
		} else {
			s.say("%s: %s in tenant %s", places[i], request.Kind, request.TenantID)
		}
		s.printPlan(request)
		s.say("")
		for _, step := range request.Plan.Steps {
			if actions[string(step.Action)]++; step.Privileged {
				privileged++
			}
		}
		if request.Status == client.RequestStatusAwaitingApproval {
			approvals++
		}
	}
	s.say("Plan: %s.", describeActions(actions))
	if privileged+approvals > 0 {
		s.say("Privileged: %s. Approval needed: %s.", count(privileged, "step"), count(approvals, "request"))
	}
}

func (s *session) printPlan(request client.Request) {
	for _, step := range request.Plan.Steps {
		progress := ""
		if request.ID != nil && step.Status != client.StepStatusPending {
			progress = " (" + string(step.Status) + ")"
		}
		s.printStep(step, progress)
	}
	if end := cmp.Or(cell(request.ExpiresIn), cell(request.ExpiresAt)); end != "" {
		s.say("  expires: %s", end)
	}
	for _, warning := range request.Plan.Warnings {
		s.say("  warning: %s", warning)
	}
	if request.Status.NeedsPerson() {
		s.say("  waits: %s", whyWaiting(request))
	}
}

func (s *session) printStep(step client.Step, progress string) {
	s.say("  %s %-6s %s%s", actionSigns[step.Action], step.Action, step.Summary, progress)
	s.say(stepIndent+"at %s", step.Scope)
	if step.Privileged {
		s.say(stepIndent+"! PRIVILEGED: %s", step.PrivilegedBecause)
	}
	switch {
	case len(orZero(step.Changes)) > 0:
		s.printDifferences(stepIndent, *step.Changes)
		if s.Verbose {
			s.printBody(step)
		}
	case s.Verbose, step.Action != client.ActionNone && step.Action != client.ActionDelete:
		s.printBody(step)
	}
	if step.Error != nil {
		s.say(stepIndent+"error: %s", step.Error)
	}
}

func (s *session) printBody(step client.Step) {
	values := leaves("", step.Body)
	for _, pointer := range orZero(step.LateValues) {
		values[strings.ReplaceAll(strings.TrimPrefix(pointer, "/"), "/", ".")] = "(known once an earlier step is done)"
	}
	for i, path := range slices.Sorted(maps.Keys(values)) {
		if i == maxValues && !s.Verbose {
			s.say(stepIndent+"and %s more; --verbose shows all", len(values)-i)
			break
		}
		s.say(stepIndent+"%s: %s", strings.TrimPrefix(path, "properties."), values[path])
	}
}

// printDifferences goes down to the single values that differ, from what is to what is wanted.
func (s *session) printDifferences(indent string, differences []client.Difference) {
	for _, difference := range differences {
		before, after := leaves(difference.Field, difference.Actual), leaves(difference.Field, difference.Wanted)
		paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			if before[path] != after[path] {
				s.say("%s%s: %s -> %s", indent, path, cmp.Or(before[path], "(none)"), cmp.Or(after[path], "(none)"))
			}
		}
	}
}

// leaves returns the single values in JSON by their paths, like a.b[0].
func leaves(path string, raw *json.RawMessage) map[string]string {
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		members, _ := value.(map[string]any)
		for key, member := range members {
			// Quoted, a key with a dot cannot stand in for another value's path.
			if key == "" || strings.ContainsAny(key, `.["`) {
				key = fmt.Sprintf("%q", key)
			}
			walk(strings.TrimPrefix(path+"."+key, "."), member)
		}
		elements, _ := value.([]any)
		for i, element := range elements {
			walk(fmt.Sprintf("%s[%d]", path, i), element)
		}
		if len(members)+len(elements) == 0 && path != "" {
			found[path] = string(rawjson.Encode(value))
		}
	}
	if value, err := rawjson.Decode(orZero(raw)); err == nil {
		walk(path, value)
	}
	return found
}

func describeFailure(failure client.Failure) string {
	codes := failure.Code
	if failure.AzureCode != nil {
		codes += ", Azure's " + *failure.AzureCode
	}
	if failure.CorrelationID != nil {
		codes += ", correlation " + *failure.CorrelationID
	}
	return describeFault(client.Fault{Code: codes, Detail: failure.Message})
}

// whyWaiting is empty for a request that is moving or final.
func whyWaiting(request client.Request) string {
	switch {
	case request.Status == client.RequestStatusAwaitingApproval:
		approval := orZero(request.Approval)
		return "it needs " + count(max(1, approval.Required-approval.Given), "approval")
	case request.Status == client.RequestStatusAwaitingCustomer:
		return cmp.Or(orZero(orZero(request.Waiting).Detail), "the customer must deploy its template")
	case request.Waiting != nil && !request.Status.Final():
		return cmp.Or(orZero(request.Waiting.Detail), request.Waiting.Reason)
	}
	return ""
}

// summary says what a request is about: the step for the thing asked for, or else its first.
func summary(request client.Request) string {
	steps := request.Plan.Steps
	if len(steps) == 0 {
		return string(request.Kind)
	}
	return steps[max(0, slices.IndexFunc(steps, func(step client.Step) bool {
		return step.AssignmentID != nil && *step.AssignmentID == orZero(request.AssignmentID)
	}))].Summary
}

func describeActions(steps map[string]int) string {
	return fmt.Sprintf("%d to create, %d to update, %d to delete, %d to run, %d unchanged",
		steps["create"], steps["update"], steps["delete"], steps["run"], steps["none"])
}

func changesAnything(steps []client.Step) bool {
	return slices.ContainsFunc(steps, func(step client.Step) bool { return step.Action != client.ActionNone })
}
