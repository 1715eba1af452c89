package oracle

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Watch holds properties 4 and 5. Unlike Oracle it needs no quiet moment, and no answer from ARM to any write.
type Watch struct {
	// doubt is how late a write may land.
	doubt    time.Duration
	azure    azure
	lookedAt time.Time
	// runs are by request id, and include those that have not ended.
	runs map[string]*watched
	// sent are all the PUTs so far, oldest first.
	sent         []*put
	offboardings []*Offboarding

	reached func(string)
}

// NewWatch returns a watch that tells reached of each situation in which it has held a property.
func NewWatch(doubt time.Duration, reached func(situation string)) *Watch {
	return &Watch{doubt: doubt, azure: newAzure(), runs: map[string]*watched{}, reached: reached}
}

// Look is what was read of an installation at work. It must be read in the order of the fields.
type Look struct {
	At time.Time
	// Before is every object in Azure.
	Before      []json.RawMessage
	Assignments []Assignment
	// Logged are the writes in the event log since the last look, oldest first.
	Logged []Logged
	// Runs are the requests that have not ended, or have since the last look.
	Runs []*Run
	// After is every object in Azure again.
	After []json.RawMessage
	// Calls are all the writes that have reached ARM.
	Calls []Call
}

// Assignment is an assignment as the API shows it.
type Assignment struct {
	ID, Status string
	Overdue    bool
}

// watched is a request, as it was last read.
type watched struct {
	*Run
	// movedAt is a time by which the request had done all that it has.
	movedAt time.Time
	// wrote says that the event log has a write of it, which may have landed whatever its step says.
	wrote bool
}

// put is a PUT that reached ARM, whatever came of it.
type put struct {
	Call
	object *object
	// before is what the last look before it found at its path, or nil, and lookedAt is when.
	before   *object
	lookedAt time.Time
	// run is nil until the event log names it.
	run *watched
}

// Check returns the violations that a look shows.
func (w *Watch) Check(look *Look) []string {
	w.learnRuns(look.Runs)
	named := w.learnWrites(look)
	w.azure.replace(look.Before)
	stood := w.azure.objects
	w.azure.replace(look.After)
	w.lookedAt = look.At
	return append(w.nothingIsSilentlyLate(look, stood), w.offboardingsLasted(named)...)
}

// Outstanding describes what must not stay once ARM answers again, as of the last look.
func (w *Watch) Outstanding(now time.Time) []string {
	left := append(w.pastTheirEnd(now), w.leftByOffboardings()...)
	for _, p := range w.sent {
		if p.run == nil {
			left = append(left, "property 1, record: no request's events have PUT "+p.Path)
		}
	}
	slices.Sort(left)
	return left
}

func (w *Watch) learnRuns(runs []*Run) {
	sameStatus := func(a, b Step) bool { return a.Status == b.Status }
	for _, run := range runs {
		r := w.runs[run.Record.ID]
		if r == nil {
			r = &watched{Run: &Run{}}
			w.runs[run.Record.ID] = r
		}
		if run.ended() {
			r.movedAt = run.Record.FinishedAt
		} else if !slices.EqualFunc(r.Record.Plan.Steps, run.Record.Plan.Steps, sameStatus) {
			r.movedAt = time.Now()
		}
		r.Run = run
	}
}

// learnWrites returns the PUTs whose requests have become known.
func (w *Watch) learnWrites(look *Look) (named []*put) {
	puts := slices.DeleteFunc(slices.Clone(look.Calls), func(c Call) bool { return c.Method != http.MethodPut })
	for _, call := range puts[len(w.sent):] {
		w.sent = append(w.sent, &put{Call: call, object: newObject(call.Path, call.Body), before: w.azure.get(call.Path), lookedAt: w.lookedAt})
	}
	// A write is logged after it has arrived, and before the next to the same object leaves. One that is logged may never have arrived.
	for _, logged := range look.Logged {
		run := w.runs[logged.RequestID]
		if run == nil || logged.Method != http.MethodPut {
			continue
		}
		run.wrote = true
		for _, p := range w.sent {
			if p.run == nil && strings.EqualFold(p.Path, logged.AzureID) && p.At.Before(logged.At) {
				p.run, named = run, append(named, p)
			}
		}
	}
	return named
}

// has reports whether the request has a step with one of these statuses.
func (r *Run) has(statuses ...string) bool {
	return slices.ContainsFunc(r.Record.Plan.Steps, func(s Step) bool { return slices.Contains(statuses, s.Status) })
}

func (r *Run) ended() bool { return !r.Record.FinishedAt.IsZero() }

// runsWhere returns the requests that match.
func (w *Watch) runsWhere(matches func(*watched) bool) (found []*watched) {
	for _, r := range w.runs {
		if matches(r) {
			found = append(found, r)
		}
	}
	return found
}

// Find returns the ids of the objects that were one of these things at the last look.
func (w *Watch) Find(things ...Thing) (ids []string) {
	for _, thing := range things {
		for _, there := range w.azure.find(thing) {
			ids = append(ids, there.id)
		}
	}
	return ids
}

// AssignmentOf returns the id of the assignment that requests for this thing have had, or "".
func (w *Watch) AssignmentOf(thing Thing) string {
	for _, r := range w.askersOf(thing) {
		if r.Ask.Things[0].key() == thing.key() {
			return r.Record.AssignmentID
		}
	}
	return ""
}
