package oracle

import (
	"fmt"
	"slices"
)

// writesAreRecorded holds that each write is in the event log and among its request's steps,
// and that a step which says that it wrote did so.
func writesAreRecorded(_ *Oracle, turn *Turn) (violations []string) {
	for _, w := range turn.writes {
		if w.run == nil {
			violations = append(violations, fmt.Sprintf("no request's events have %s", w))
		}
	}
	for _, run := range turn.Runs {
		// A step that has not run shows a forecast. One that was stopped may have written first.
		steps := run.Record.Plan.Steps
		_, unshown := pair(steps, run.writes)
		for _, w := range unshown {
			violations = append(violations, fmt.Sprintf("%s sent %s, and its record shows:%s", run, w, describe(steps)))
		}
		done := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Status != "Succeeded" || !s.Writes() })
		writeOf, _ := pair(done, run.writes)
		for i, step := range done {
			if writeOf[i] == nil && len(unshown) == 0 {
				violations = append(violations, fmt.Sprintf("the record of %s has a write that was not sent: %s", run, step))
			}
		}
	}
	return violations
}
