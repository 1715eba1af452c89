package oracle

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// overdueAfter is how long after its end something may be in Azure without being overdue.
const overdueAfter = 2 * time.Second

// ShownOverdue names the situation in which property 4 could have failed, for an assignment with this status.
func ShownOverdue(status string) string { return "past its end, " + status + " and overdue" }

// never is the end of what is permanent.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// nothingIsSilentlyLate holds that whatever stood in Azure past its end while the assignments were read was overdue in them.
func (w *Watch) nothingIsSilentlyLate(look *Look, stood map[string]*object) (violations []string) {
	for id, there := range w.azure.objects {
		written := slices.ContainsFunc(look.Calls, func(c Call) bool { return strings.EqualFold(c.Path, id) && c.At.After(look.At) })
		if stood[id] == nil || written || !w.mustBeOverdue(w.endOf(there)) {
			continue
		}
		if shown := w.overdueFor(there, look.Assignments); shown != nil {
			w.reached(ShownOverdue(shown.Status))
		} else {
			violations = append(violations, fmt.Sprintf("property 4, overdue: %s, and is not shown as overdue", w.describeLate(there, look.At)))
		}
	}
	return violations
}

func (w *Watch) pastTheirEnd(now time.Time) (late []string) {
	for _, there := range w.azure.objects {
		if w.endOf(there).Before(now) {
			late = append(late, "property 4, terms: "+w.describeLate(there, now))
		}
	}
	return late
}

func (w *Watch) describeLate(o *object, now time.Time) string {
	thing := w.azure.thingOf(o)
	return fmt.Sprintf("%s (%s) is in Azure %s after its end", thing.Name, o.id, now.Sub(w.endOf(o)).Round(time.Millisecond))
}

// AwaitsEnd reports whether the last look found something that ends before a time, and did not yet have to be overdue.
func (w *Watch) AwaitsEnd(before time.Time) bool {
	for _, there := range w.azure.objects {
		if end := w.endOf(there); end.Before(before) && !w.mustBeOverdue(end) {
			return true
		}
	}
	return false
}

func (w *Watch) mustBeOverdue(end time.Time) bool { return end.Before(w.lookedAt.Add(-overdueAfter)) }

// overdueFor returns the object's assignment if that is overdue. One that the API does not list, such as a stack's, goes by its holder.
func (w *Watch) overdueFor(o *object, listed []Assignment) *Assignment {
	at := func(id string) int { return slices.IndexFunc(listed, func(a Assignment) bool { return a.ID == id }) }
	for _, r := range w.runs {
		for _, step := range r.Record.Plan.Steps {
			place := at(step.AssignmentID)
			if place < 0 {
				place = at(r.Record.AssignmentID)
			}
			if strings.EqualFold(step.AzureID, o.id) && place >= 0 && listed[place].Overdue {
				return &listed[place]
			}
		}
	}
	return nil
}

// endOf is the latest time to which any request can keep the object in Azure. What is built on a timed thing ends with it.
func (w *Watch) endOf(o *object) time.Time {
	thing := w.azure.thingOf(o)
	askers := w.askersOf(thing)
	if len(askers) == 0 || thing.Inert || w.isReleased(askers) {
		return never
	}
	var end time.Time
	for _, r := range askers {
		end = later(end, w.claimEnd(r, o))
		// A rollback brings back a part that was dropped, for as long as its holder lasts.
		if len(w.runsAbout(r, func(other *watched) bool { return other.Cause == Rollback && other.Record.Removal == nil })) > 0 {
			for _, sibling := range w.runsAbout(r, (*watched).mayHold) {
				end = later(end, w.claimEnd(sibling, o))
			}
		}
	}
	for _, id := range []string{o.Properties.PolicyAssignmentID, o.Properties.PolicyDefinitionID} {
		if used := w.azure.get(id); used != nil {
			end = earlier(end, w.endOf(used))
		}
	}
	return end
}

// askersOf returns the requests that may have taken a hold on a thing.
func (w *Watch) askersOf(thing Thing) []*watched {
	return w.runsWhere(func(r *watched) bool { return r.mayHold() && r.Ask.has(thing) })
}

func (r *watched) mayHold() bool {
	return len(r.Ask.Things) > 0 && (r.wrote || r.has("Running", "Succeeded"))
}

// runsAbout returns the requests that match among those for the same assignment as r.
func (w *Watch) runsAbout(r *watched, matches func(*watched) bool) []*watched {
	return w.runsWhere(func(other *watched) bool { return other.Record.AssignmentID == r.Record.AssignmentID && matches(other) })
}

// isReleased reports whether what one of these requests asked for may have been left in Azure for good.
func (w *Watch) isReleased(askers []*watched) bool {
	for _, release := range w.runsWhere(func(r *watched) bool {
		return r.Record.Removal != nil && r.Record.Removal.Release && r.has("Succeeded")
	}) {
		if slices.ContainsFunc(askers, func(r *watched) bool { return r.isAbout(release.Record.AssignmentID) }) {
			return true
		}
	}
	return false
}

// isAbout reports whether the assignment is what the request asked for, or a part of that.
func (r *watched) isAbout(assignment string) bool {
	return r.Record.AssignmentID == assignment || slices.ContainsFunc(r.Record.Plan.Steps, func(s Step) bool { return s.AssignmentID == assignment })
}

// claimEnd is the latest time to which one request can keep the object in Azure.
func (w *Watch) claimEnd(r *watched, o *object) time.Time {
	end := never
	if r.Ask.Term > 0 {
		// A term counts from when its step is done, or from a write that got no answer.
		start := r.movedAt
		for _, p := range w.sent {
			if p.object.id == o.id && (p.run == nil || p.run == r) && !r.ended() {
				start = later(start, p.At)
			}
		}
		end = start.Add(r.Ask.Term)
	}
	for _, removal := range w.runsAbout(r, (*watched).endedEveryHold) {
		if r.Record.CreatedAt.Before(removal.Record.CreatedAt) && r.ended() && !r.movedAt.After(removal.movedAt) {
			end = earlier(end, removal.movedAt)
		}
	}
	return end
}

func (r *watched) endedEveryHold() bool {
	return r.Cause == Asked && r.Record.Removal != nil && r.Record.Removal.HoldID == "" && r.succeeded()
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
