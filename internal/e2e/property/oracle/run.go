package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Ask is what a caller asked for, as the test knows it.
type Ask struct {
	// Things are the thing asked for, and then its parts. A removal has none.
	Things []Thing
	// Term is zero for a permanent request.
	Term          time.Duration
	Adopt, Repair bool
	// HoldOwner is the caller whose one hold a removal ends.
	HoldOwner string
}

// Cause is why a request was made.
type Cause int

// The causes of a request.
const (
	Asked Cause = iota
	Rollback
	Repair
	Expiry
	// Recovery puts right what a write with no answer left.
	Recovery
)

// Run is one request. In a Turn it has ended.
type Run struct {
	Cause Cause
	// Caller is whose rules apply. It is empty for an expiry.
	Caller string
	// Ask is empty unless the cause is Asked.
	Ask      Ask
	Approved bool
	// Reviewed says that it was approved or had a planHash, and Plan is what was shown then.
	Reviewed bool
	Plan     []Step
	Record   Record
	// RolloutAt is when its rollout was submitted, if it has one.
	RolloutAt time.Time

	writes []*write
}

// Record is a request as the API shows it.
type Record struct {
	ID, Kind, Status, Reference string
	AssignmentID, RolloutID     string
	RetryOf                     string
	CreatedAt, FinishedAt       time.Time
	RequestedBy                 struct{ ObjectID, System string }
	Approval                    struct{ Given int }
	Waiting                     struct{ Reason, RequestID string }
	Error                       struct{ Code, Message string }
	Removal                     *struct {
		HoldID  string
		Release bool
	}
	Plan struct {
		Hash  string
		Steps []Step
	}
}

func (r *Run) succeeded() bool { return r.Record.Status == "Succeeded" }

// began reports whether any of the run can stand.
func (r *Run) began() bool {
	return len(r.writes) > 0 || slices.ContainsFunc(r.Record.Plan.Steps, func(s Step) bool { return s.Status == "Succeeded" })
}

func (r *Run) String() string { return fmt.Sprintf("%s (%s)", r.Record.Reference, r.Record.Kind) }

// Logged is a write as the event log shows it.
type Logged struct {
	RequestID, Method, AzureID string
	At                         time.Time
}

// attribute gives each write to the run that the event log names. Writes to one object are never concurrent, so their order decides.
func attribute(turn *Turn) {
	logged := slices.Clone(turn.Logged)
	for _, w := range turn.writes {
		at := slices.IndexFunc(logged, func(l Logged) bool { return l.Method == w.Method && strings.EqualFold(l.AzureID, w.Path) })
		if at < 0 {
			continue
		}
		for _, run := range turn.Runs {
			if run.Record.ID == logged[at].RequestID {
				w.run = run
			}
		}
		if logged = slices.Delete(logged, at, at+1); w.run != nil && w.accepted() {
			w.run.writes = append(w.run.writes, w)
		}
	}
}

// Step is a step as the API shows it.
type Step struct {
	Action, Resource, Scope, Summary, Status string
	AzureID, AssignmentID                    string
	Adopts                                   bool
	Body                                     json.RawMessage
	LateValues                               []string
	Changes                                  []Change
}

// Change is one value that a step says it changes.
type Change struct {
	Field          string
	Actual, Wanted json.RawMessage
}
