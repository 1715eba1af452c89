package governance

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
)

// Effect is what a step does: the difference between Azure and what is wanted.
type Effect struct {
	Action api.Action `json:"action"`
	// Changes are the values that an update changes, or those that a delete takes away.
	Changes []api.Difference `json:"changes,omitempty"`
	Adopts  bool             `json:"adopts,omitzero"`
	// Term is how the end of something that exists moves.
	Term *api.Term `json:"term,omitzero"`
	// Gone says that an Absent step has nothing to delete, although its last hold ends.
	Gone bool `json:"gone,omitzero"`
	// Unbound says that some of the values wanted were not known yet.
	Unbound bool `json:"unbound,omitzero"`
}

// Beyond says what a step with this effect would do that the effect shown does not, or returns "".
func (e *Effect) Beyond(shown *Effect, step *Step) string {
	rewrites := e.Action == api.ActionUpdate && len(e.Changes) == 0
	switch {
	case e.Adopts && !shown.Adopts:
		return "take over " + step.Summary
	case step.Goal == Present && e.Term != nil && shown.Term == nil && shown.Action != api.ActionCreate && !shown.Adopts:
		return "move the end of " + step.Summary
	case e.Action == api.ActionNone, step.Goal == Ran, rewrites && shown.Action != api.ActionNone:
		return ""
	case e.Action != shown.Action:
		return fmt.Sprintf("%s %s", e.Action, step.Summary)
	case e.Action != api.ActionUpdate:
		return ""
	}
	for _, change := range e.Changes {
		if !shown.shows(change) {
			return fmt.Sprintf("change %s of %s", DescribeChange(change), step.Summary)
		}
	}
	return ""
}

func (e *Effect) shows(change api.Difference) bool {
	return slices.ContainsFunc(e.Changes, func(shown api.Difference) bool {
		if e.Unbound {
			return topField(shown) == topField(change)
		}
		return shown.Field == change.Field && bytes.Equal(shown.Actual, change.Actual) && bytes.Equal(shown.Wanted, change.Wanted)
	})
}

func topField(change api.Difference) string {
	name, _, _ := strings.Cut(change.Field, ".")
	return name
}

// DescribeChange puts a change in a few words, such as: enforcementMode ("Default" to "DoNotEnforce").
func DescribeChange(change api.Difference) string {
	brief := func(value []byte) string {
		const longest = 80
		switch text := []rune(string(value)); {
		case value == nil:
			return "nothing"
		case len(text) > longest:
			return string(text[:longest]) + "…"
		default:
			return string(text)
		}
	}
	return fmt.Sprintf("%s (%s to %s)", change.Field, brief(change.Actual), brief(change.Wanted))
}

// Beyond says what the request would do that an earlier plan of it does not show, or returns "". That plan may be nil.
func (r *Request) Beyond(shown *Request) string {
	if shown == nil {
		return "run where nothing could be planned"
	}
	for _, id := range slices.Sorted(maps.Keys(r.Plan.ReliesOn)) {
		if shown.Plan.ReliesOn != nil && shown.Plan.ReliesOn[id] != r.Plan.ReliesOn[id] {
			return "rely on " + id + ", which has changed"
		}
	}
	for position, step := range r.Steps() {
		at := shown.PositionOf(step)
		if at < 0 || (step.Privilege != "" && shown.Step(at).Privilege == "") {
			return fmt.Sprintf("have a step that was not shown as it is now: %s", step.Summary)
		}
		if step.Goal == Absent && !containsAll(shown.Step(at).Ends, step.Ends) {
			return "end another hold on " + step.Summary
		}
		if more := r.Progress[position].Beyond(&shown.Progress[at].Effect, step); more != "" {
			return more
		}
	}
	return ""
}

// PositionOf returns the position of the request's step that wants the same end, or -1. Of two
// that end holds on one assignment, it prefers the one that ends these.
func (r *Request) PositionOf(wanted *Step) int {
	found := -1
	for position, step := range r.Steps() {
		same := step.Goal == wanted.Goal && step.Name == wanted.Name && step.ID().Key() == wanted.ID().Key() && bytes.Equal(step.Body, wanted.Body)
		if same && containsAll(step.Ends, wanted.Ends) {
			return position
		} else if same {
			found = position
		}
	}
	return found
}

func containsAll[T comparable](list, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Contains(list, item) })
}

// CodePlanStale is the code of work that would do more than was approved, or than its planHash names.
const CodePlanStale = "PlanStale"

// Stale refuses work that would now do more than its plan showed.
func Stale(more string) *Problem {
	return Refuse(Conflict, "", CodePlanStale, "Things have changed since the plan was made, and it would now %s. Retry it, to have it planned and judged again.", more)
}

// TakeEffects gives a request that was weighed from the records the effects that an earlier plan
// of it read from Azure. It reports whether that plan left Azure as it was.
func (r *Request) TakeEffects(shown *Request) (unchanged bool) {
	// The records do not tell that an identity is made anew, which leaves the old one's roles unneeded.
	for _, ending := range shown.Endings {
		if r.Plan.Removal == nil && r.PositionOf(&ending) < 0 {
			ending.Needs = slices.DeleteFunc(slices.Clone(ending.Needs), func(position int) bool { return position >= len(r.Plan.Steps) })
			r.Endings, r.Progress = append(r.Endings, ending), append(r.Progress, Progress{Status: api.StepStatusPending, Assignment: ending.Assignment})
		}
	}
	unchanged = true
	for position, step := range r.Steps() {
		at := shown.PositionOf(step)
		if r.Progress[position].Withheld != "" {
			continue
		} else if at < 0 {
			unchanged = false
			continue
		}
		// The end is the ledger's to say.
		progress := &r.Progress[position]
		term := progress.Term
		progress.Effect, progress.Origin = shown.Progress[at].Effect, shown.Progress[at].Origin
		progress.Term = term
		unchanged = unchanged && progress.Action == api.ActionNone && !progress.Adopts
	}
	return unchanged
}

// Describe says in a few words what the request would do.
func (r *Request) Describe() string {
	const mostNamed = 5
	var named []string
	for position, step := range r.Steps() {
		switch progress := &r.Progress[position]; {
		case progress.Action == api.ActionUpdate && len(progress.Changes) > 0:
			named = append(named, fmt.Sprintf("change %s of %s", DescribeChange(progress.Changes[0]), step.Summary))
		case progress.Action != api.ActionNone:
			named = append(named, fmt.Sprintf("%s %s", progress.Action, step.Summary))
		}
	}
	if more := len(named) - mostNamed; more > 0 {
		named = append(named[:mostNamed], fmt.Sprintf("take %d more steps", more))
	}
	return cmp.Or(strings.Join(named, "; "), "change nothing in Azure")
}
