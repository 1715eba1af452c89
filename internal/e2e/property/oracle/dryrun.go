package oracle

import (
	"fmt"
	"net/http"
	"slices"
)

// DryRun is what a dry run showed.
type DryRun struct{ Steps []Step }

// dryRunWasExact holds that a dry run showed the writes that changed Azure, and no others.
func dryRunWasExact(_ *Oracle, turn *Turn) (violations []string) {
	if turn.DryRun == nil {
		return nil
	}
	steps := turn.DryRun.Steps
	changing := slices.DeleteFunc(slices.Clone(turn.writes), func(w *write) bool { return !w.accepted() || (w.effect() == none && !turn.redeploys(w)) })
	writeOf, unshown := pair(steps, changing)
	for _, w := range unshown {
		violations = append(violations, fmt.Sprintf("the run sent %s, and the dry run showed:%s", w, describe(steps)))
	}
	// Azure may refuse what was shown and sent, as it does the delete of a definition that someone else has assigned.
	if len(unshown) > 0 || slices.ContainsFunc(turn.writes, func(w *write) bool { return !w.accepted() }) {
		return violations
	}
	for i, step := range steps {
		if w := writeOf[i]; step.Writes() && (w == nil || step.overstates(w)) {
			violations = append(violations, fmt.Sprintf("the dry run showed what did not happen: %s", step))
		}
	}
	return violations
}

// redeploys reports whether the write deploys a delegation again, which is how a change to its offer,
// or the removal of another that shares a role with it, takes effect.
func (t *Turn) redeploys(w *write) bool {
	return w.armType == DelegationType && w.after != nil && slices.ContainsFunc(t.writes, func(other *write) bool {
		changesOffer := other.armType == OfferType && other.effect() == update
		return other.run == w.run && (changesOffer || (other.armType == DelegationType && other.Method == http.MethodDelete))
	})
}

// overstates reports whether an update shows a change to a field that stayed as it was.
func (s Step) overstates(w *write) bool {
	return w.effect() == update && slices.ContainsFunc(s.Changes, func(c Change) bool {
		return w.before.content.only(c.topField()).equal(w.after.content.only(c.topField()))
	})
}
