package property

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// patience is far longer than anything takes on a busy machine. Only a test that fails waits this long.
const patience = time.Minute

// observer gathers a turn from the event log and the simulator.
type observer struct {
	nextEvents string
	// open are the requests that have not ended, and ended those that have in this turn.
	open, ended []string
	logged      []oracle.Logged
	seenWrites  int
}

func newObserver() observer { return observer{nextEvents: "/v1/events?limit=1000"} }

// readEvents reports whether there were any.
func (s *scenario) readEvents() bool {
	page := rig.Get[struct {
		NextLink string
		Value    []struct {
			Type string
			Time time.Time
			Data oracle.Logged
		}
	}](s.users[admin], s.nextEvents)
	s.nextEvents = page.NextLink
	for _, event := range page.Value {
		switch id := event.Data.RequestID; strings.TrimPrefix(event.Type, "tenantry.") {
		case "request.accepted":
			s.open = append(s.open, id)
		case "request.succeeded", "request.failed", "request.canceled":
			s.open, s.ended = slices.DeleteFunc(s.open, func(other string) bool { return other == id }), append(s.ended, id)
		case "azure.written":
			event.Data.At = event.Time
			s.logged = append(s.logged, event.Data)
		}
	}
	return len(page.Value) > 0
}

func (s *scenario) record(id string) oracle.Record {
	return rig.Get[oracle.Record](s.users[admin], "/v1/requests/"+id)
}

// awaitsPerson reports whether a request, or one that it follows, needs an approval.
func (s *scenario) awaitsPerson(id string) bool {
	r := s.record(id)
	// Tenantry would wait half an hour for a definition or a policy that has been deleted in Azure. A caller gives up sooner.
	if r.Waiting.Reason == "DefinitionLag" || r.Waiting.Reason == "Replication" {
		s.post(admin, "/v1/requests/"+id+"/cancel", nil, &object{})
	}
	return r.Status == awaitingApproval || (r.Status == "Queued" && r.Waiting.RequestID != "" && s.awaitsPerson(r.Waiting.RequestID))
}

// quiet reports whether nothing moves until someone acts, or a term runs out.
func (s *scenario) quiet() bool {
	return !slices.ContainsFunc(s.open, func(id string) bool { return !s.awaitsPerson(id) }) &&
		!slices.ContainsFunc(s.rollouts, s.moves)
}

// observe waits for a quiet moment, and returns all that has happened since the last.
func (s *scenario) observe() *oracle.Turn {
	turn := &oracle.Turn{}
	s.await("every request has ended or awaits a person", func() bool {
		if s.readEvents(); !s.quiet() {
			return false
		}
		turn.Calls, turn.Azure = s.writes(), s.azure()
		// An expiry can start at any time, and its first event comes before its first call.
		return !s.readEvents()
	})
	s.seenWrites += len(turn.Calls)
	for _, id := range s.ended {
		turn.Runs = append(turn.Runs, s.runOf(s.record(id)))
	}
	turn.Logged, s.ended, s.logged = s.logged, nil, nil
	return turn
}

// endTurn has the oracle check all that has happened since the last turn.
func (s *scenario) endTurn() { s.check(s.observe()) }

func (s *scenario) check(turn *oracle.Turn) {
	for _, call := range turn.Calls {
		s.note("  ARM: %s %s %d", call.Method, call.Path, call.Status)
		s.counts.add(writeChecked)
	}
	for _, run := range turn.Runs {
		s.noteEnd(run)
	}
	if violations := s.oracle.Check(turn); len(violations) > 0 {
		s.fail(violations...)
	}
}

func (s *scenario) noteEnd(run *oracle.Run) {
	r := &run.Record
	s.note("  %s %s of %s: %s %s %.200s", r.ID, run, run.Caller+r.RequestedBy.System, r.Status, r.Error.Code, r.Error.Message)
	s.counts.addRun(run)
}

// writes returns the PUTs and DELETEs of this turn.
func (s *scenario) writes() []oracle.Call { return s.allWrites()[s.seenWrites:] }

func (s *scenario) allWrites() (calls []oracle.Call) {
	for _, call := range s.rig.Writes() {
		path, _, _ := strings.Cut(call.URL, "?")
		calls = append(calls, oracle.Call{Method: call.Method, Path: path, Status: call.Status, Body: call.Body, At: call.At})
	}
	return calls
}

func (s *scenario) azure() (objects []json.RawMessage) {
	for _, armType := range oracle.Types {
		objects = append(objects, s.rig.Sim.Resources(armType)...)
	}
	return objects
}

func (s *scenario) await(what string, condition func() bool) {
	for deadline, pause := time.Now().Add(patience), 10*time.Millisecond; !condition(); pause = min(pause+5*time.Millisecond, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			s.noteOpen()
			s.fail("gave up waiting until " + what)
		}
		time.Sleep(pause)
	}
}

func (s *scenario) noteOpen() {
	for _, id := range s.open {
		r := s.record(id)
		s.note("%s %s (%s) is %s: %+v %+v", id, r.Reference, r.Kind, r.Status, r.Waiting, r.Error)
	}
}

// letTermsRunOut waits until every short term is over, and fails if what it allowed stays in Azure.
func (s *scenario) letTermsRunOut() {
	time.Sleep(time.Until(s.oracle.LastShortEnd()))
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		due := s.someHoldEndsSoon()
		s.settle()
		late := s.oracle.PastTheirEnd(time.Now())
		if !due && len(late) == 0 {
			return
		}
		if time.Now().After(deadline) {
			s.fail(append(late, "a term did not run out")...)
		}
	}
}

func (s *scenario) someHoldEndsSoon() bool {
	for _, a := range s.held() {
		for _, hold := range a.Holds {
			if !hold.ExpiresAt.IsZero() && time.Until(hold.ExpiresAt) < shortTerm {
				return true
			}
		}
	}
	return false
}

// awaitConfirmation gives writes a moment to be read back, and returns the assignments whose writes were not.
// It reads the database because the API does not list a blueprint's stacks or a delegation's offer.
func (s *scenario) awaitConfirmation() (unconfirmed []string) {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(40 * time.Millisecond) {
		all, _, err := s.rig.App.Store().Assignments(s.t.Context(), store.Everything, store.AssignmentFilter{Auxiliary: true}, store.Page{Limit: 1000})
		require.NoError(s.t, err)
		unconfirmed = nil
		recent := false
		for _, a := range all {
			if a.Live() && a.ConfirmedAt.IsZero() {
				unconfirmed, recent = append(unconfirmed, a.ID.String()), recent || time.Since(a.WrittenAt) < 2*time.Second
			}
		}
		if !recent || time.Now().After(deadline) {
			return unconfirmed
		}
	}
}
