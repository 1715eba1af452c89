package oracle

import "fmt"

// writesWerePlanned holds that each write of an approved or pinned run was in the plan that was shown.
func writesWerePlanned(_ *Oracle, turn *Turn) (violations []string) {
	for _, run := range turn.Runs {
		if !run.Reviewed {
			continue
		}
		_, unshown := pair(run.Plan, run.writes)
		for _, w := range unshown {
			violations = append(violations, fmt.Sprintf("%s sent %s, and its reviewed plan showed:%s", run, w, describe(run.Plan)))
		}
	}
	return violations
}
