// Package memory is a ledger with no database, for quick tests of holds, order and removal.
package memory

import (
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Ledger implements governance.Ledger for one tenant. A change that fails is not undone.
type Ledger struct {
	// Clock moves only when a test moves it.
	Clock  time.Time
	Global api.Installation
	Home   *governance.Tenant
	Events []governance.Event
	// Woken are the requests that a worker has been asked to take up, in order.
	Woken []governance.RequestID
	// History has the holds that are in force.
	History map[governance.HoldID]api.HoldRecord

	offboardings map[uuid.UUID]governance.Offboarding
	requests     map[governance.RequestID]*governance.Request
	assignments  map[governance.AssignmentID]*governance.Assignment
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{
		Clock:        time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		Home:         &governance.Tenant{ID: uuid.New()},
		History:      map[governance.HoldID]api.HoldRecord{},
		offboardings: map[uuid.UUID]governance.Offboarding{},
		requests:     map[governance.RequestID]*governance.Request{},
		assignments:  map[governance.AssignmentID]*governance.Assignment{},
	}
}

func (l *Ledger) Now() time.Time                                      { return l.Clock }
func (l *Ledger) Installation() api.Installation                      { return l.Global }
func (l *Ledger) Tenant(uuid.UUID) *governance.Tenant                 { return l.Home }
func (l *Ledger) Request(id governance.RequestID) *governance.Request { return l.requests[id] }
func (l *Ledger) Assignment(id governance.AssignmentID) *governance.Assignment {
	return l.assignments[id]
}
func (l *Ledger) Preload(...governance.AssignmentID)                    {}
func (l *Ledger) PreloadRequests(...governance.RequestID)               {}
func (l *Ledger) AddRequest(r *governance.Request)                      { l.requests[r.ID] = r }
func (l *Ledger) AddAssignment(a *governance.Assignment)                { l.assignments[a.ID] = a }
func (l *Ledger) Record(event governance.Event)                         { l.Events = append(l.Events, event) }
func (l *Ledger) HoldTaken(id governance.HoldID, record api.HoldRecord) { l.History[id] = record }
func (l *Ledger) HoldEnded(id governance.HoldID)                        { delete(l.History, id) }
func (l *Ledger) Wake(r *governance.Request)                            { l.Woken = append(l.Woken, r.ID) }

func (l *Ledger) Offboarding(_, principal uuid.UUID) governance.Offboarding {
	return l.offboardings[principal]
}

func (l *Ledger) SetOffboarding(_, principal uuid.UUID, o governance.Offboarding) {
	l.Home.HasOffboardings, l.offboardings[principal] = true, o
}
