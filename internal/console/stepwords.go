package console

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

func privileged(steps []api.Step) bool {
	return slices.ContainsFunc(steps, func(s api.Step) bool { return s.Privileged })
}

// saysLittle reports whether a step's summary leaves out what an approver must weigh, such as a policy's rule.
func saysLittle(step api.Step) bool {
	return step.Body != nil && step.Resource != string(armid.RoleAssignment)
}

// changes also counts what takes no write to Azure: an adoption, and an end that moves.
func changes(step api.Step) bool {
	return step.Action != api.ActionNone || step.Adopts || step.Term != nil
}

var verbs = map[api.Action]string{
	api.ActionCreate: "Create", api.ActionUpdate: "Change", api.ActionDelete: "Remove", api.ActionRun: "Run", api.ActionNone: "No change",
}

// plannedActions label a rollout's counts. A step with no write may still adopt, or move an end.
var plannedActions = map[api.Action]string{
	api.ActionCreate: "To create", api.ActionUpdate: "To change", api.ActionDelete: "To remove", api.ActionRun: "To run", api.ActionNone: "No write to Azure",
}

func verb(step api.Step) string {
	switch t := step.Term; {
	case step.Action != api.ActionNone, !changes(step):
		return verbs[step.Action]
	case step.Adopts:
		return "Adopt"
	case t.To.IsZero() || (!t.From.IsZero() && t.To.After(t.From)):
		return "Extend"
	default:
		return "Shorten"
	}
}

func verbClass(step api.Step) string {
	if step.Action == api.ActionNone && changes(step) {
		return string(api.ActionUpdate)
	}
	return string(step.Action)
}

// actionCounts is like "Remove 2, Create 300".
func actionCounts(steps []api.Step) string {
	var all, parts []string
	counts := map[string]int{}
	for _, step := range steps {
		all = append(all, verb(step))
		counts[verb(step)]++
	}
	for _, word := range distinct(all) {
		parts = append(parts, word+" "+strconv.Itoa(counts[word]))
	}
	return strings.Join(parts, ", ")
}

// stepsAsOfNow moves each new end on by the time that the request has waited, since expiresIn counts from the run.
func stepsAsOfNow(r *api.Request) []api.Step {
	steps := slices.Clone(r.Plan.Steps)
	for i, step := range steps {
		if r.Status == api.RequestStatusAwaitingApproval && r.ExpiresIn != "" && step.Term != nil && step.Term.To.After(step.Term.From) {
			steps[i].Term = &api.Term{From: step.Term.From, To: step.Term.To.Add(time.Since(r.CreatedAt))}
		}
	}
	return steps
}

// timeLeft rounds, so that a grant of 8 hours that began a minute ago still has 8 hours.
func timeLeft(end time.Time) string {
	switch left := time.Until(end); {
	case end.IsZero():
		return "no limit"
	case left <= 0:
		return "none"
	case left < 90*time.Minute:
		return count(int(math.Ceil(left.Minutes())), "minute")
	case left < 48*time.Hour:
		return count(int(math.Round(left.Hours())), "hour")
	default:
		return count(int(math.Round(left.Hours()/24)), "day")
	}
}

// distinct keeps the first of each text.
func distinct(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		again := seen[text]
		seen[text] = true
		return again
	})
}
