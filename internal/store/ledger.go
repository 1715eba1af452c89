package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// Ledger is one change's view of its tenants. It implements governance.Ledger.
type Ledger struct {
	book        *book
	tenants     map[uuid.UUID]*governance.Tenant
	requests    map[governance.RequestID]*governance.Request
	assignments map[governance.AssignmentID]*governance.Assignment
	effects
}

func newLedger(b *book, tenants []uuid.UUID) *Ledger {
	l := &Ledger{
		book: b, tenants: make(map[uuid.UUID]*governance.Tenant, len(tenants)),
		requests: map[governance.RequestID]*governance.Request{}, assignments: map[governance.AssignmentID]*governance.Assignment{},
	}
	for _, id := range tenants {
		l.tenants[id] = nil
		if row := b.tenants[id]; row != nil {
			l.tenants[id] = new(row.Tenant)
		}
	}
	return l
}

// Now is the database's time when the tenants were locked.
func (l *Ledger) Now() time.Time { return l.book.now }

// Installation is the state shared by all tenants.
func (l *Ledger) Installation() api.Installation { return l.book.installation }

// Tenant returns one of the change's tenants, or nil if it is not registered.
// Changes to its Paused and Backlog are kept.
func (l *Ledger) Tenant(id uuid.UUID) *governance.Tenant {
	tenant, named := l.tenants[id]
	if !named {
		// The transaction may hold other changes' tenants, so row-level security would not catch this.
		panic(fmt.Sprintf("a change reached into the tenant %s, which it did not name", id))
	}
	return tenant
}

// Request returns a request, or nil. Changes to its State are kept.
func (l *Ledger) Request(id governance.RequestID) *governance.Request {
	if r, ok := l.requests[id]; ok || id.IsZero() {
		return r
	}
	l.PreloadRequests(id)
	row := l.book.requests[id]
	if row.state == nil {
		return nil
	}
	r := &governance.Request{ID: id, Content: *row.content}
	mustDecode(row.state, &r.State)
	l.requests[id] = r
	return r
}

// PreloadRequests reads many requests at once, ahead of their use.
func (l *Ledger) PreloadRequests(ids ...governance.RequestID) {
	for _, id := range ids {
		l.Tenant(id.Tenant)
	}
	l.book.read(func(batch *pgx.Batch) { l.book.queueRequests(batch, ids, nil) })
}

// Assignment returns an assignment, or nil. Changes to it are kept.
func (l *Ledger) Assignment(id governance.AssignmentID) *governance.Assignment {
	if a, ok := l.assignments[id]; ok || id.IsZero() {
		return a
	}
	l.Tenant(id.Tenant)
	l.Preload(id)
	row := l.book.assignments[id]
	if row.document == nil {
		return nil
	}
	a := &governance.Assignment{ID: id}
	mustDecode(row.document, a)
	l.assignments[id] = a
	return a
}

// Preload reads many assignments at once, ahead of their use.
func (l *Ledger) Preload(ids ...governance.AssignmentID) {
	l.book.read(func(batch *pgx.Batch) { l.book.queueAssignments(batch, ids) })
}

// AddRequest stores a new request.
func (l *Ledger) AddRequest(r *governance.Request) { l.requests[r.ID] = r }

// AddAssignment stores an assignment that Assignment did not find.
func (l *Ledger) AddAssignment(a *governance.Assignment) { l.assignments[a.ID] = a }

// Record appends to the event log.
func (l *Ledger) Record(event governance.Event) { l.events = append(l.events, event) }

// HoldTaken adds a hold to the history.
func (l *Ledger) HoldTaken(id governance.HoldID, record api.HoldRecord) {
	l.holdsTaken = append(l.holdsTaken, holdRow{id, record})
}

// HoldEnded closes a hold in the history.
func (l *Ledger) HoldEnded(id governance.HoldID) { l.holdsEnded = append(l.holdsEnded, id) }

// Schedule inserts a job with the change.
func (l *Ledger) Schedule(args river.JobArgs, opts *river.InsertOpts) {
	l.jobs = append(l.jobs, river.InsertManyParams{Args: args, InsertOpts: opts})
}

// exec runs a statement when the change is written, after its rows.
func (l *Ledger) exec(sql string, args ...any) {
	l.statements = append(l.statements, statement{sql, args})
}

// merge gives the book what the change did.
func (l *Ledger) merge() {
	b := l.book
	for id, tenant := range l.tenants {
		if row := b.tenants[id]; tenant != nil && (row.Paused != tenant.Paused || row.Backlog != tenant.Backlog) {
			row.Paused, row.Backlog, row.changed = tenant.Paused, tenant.Backlog, true
		}
	}
	for id, r := range l.requests {
		row := b.requests[id]
		if row == nil || row.state == nil {
			row = &requestRow{content: &r.Content, isNew: true}
			b.requests[id] = row
		}
		if state := mustEncode(&r.State); !bytes.Equal(state, row.state) {
			row.state, row.columns = state, &requestColumns{r.Status, r.LapsesAt}
		}
	}
	for id, a := range l.assignments {
		row := b.assignments[id]
		if document := mustEncode(a); !bytes.Equal(document, row.document) {
			row.document, row.columns = document, columnsOf(a)
		}
	}
	b.events, b.jobs, b.statements = append(b.events, l.events...), append(b.jobs, l.jobs...), append(b.statements, l.statements...)
	b.wakes, b.holdsTaken, b.holdsEnded = append(b.wakes, l.wakes...), append(b.holdsTaken, l.holdsTaken...), append(b.holdsEnded, l.holdsEnded...)
}

// mustEncode and mustDecode handle the store's own documents, for which a failure is a bug.
func mustEncode[T any](value *T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func mustDecode[T any](document []byte, into *T) {
	if err := json.Unmarshal(document, into); err != nil {
		panic(err)
	}
}
