package store

import (
	"bytes"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// ledger is one change's view of its tenants. It implements governance.Ledger.
type ledger struct {
	book         *book
	tenants      map[uuid.UUID]*governance.Tenant
	requests     map[governance.RequestID]*governance.Request
	assignments  map[governance.AssignmentID]*governance.Assignment
	offboardings map[offboardingKey]governance.Offboarding
	effects
	// hasSavepoint says that the change has run SQL of its own, which its failure must undo.
	hasSavepoint bool
}

func newLedger(b *book, tenants []uuid.UUID) *ledger {
	l := &ledger{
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
func (l *ledger) Now() time.Time { return l.book.now }

// Installation is the state shared by all tenants.
func (l *ledger) Installation() api.Installation { return l.book.installation }

// Tenant returns one of the change's tenants, or nil if it is not registered.
// Changes to its Paused, Halted and Backlog are kept.
func (l *ledger) Tenant(id uuid.UUID) *governance.Tenant {
	tenant, named := l.tenants[id]
	if !named {
		// The transaction may hold other changes' tenants, so row-level security would not catch this.
		panic(fmt.Sprintf("a change reached into the tenant %s, which it did not name", id))
	}
	return tenant
}

// Request returns a request, or nil. Changes to its State are kept.
func (l *ledger) Request(id governance.RequestID) *governance.Request {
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
func (l *ledger) PreloadRequests(ids ...governance.RequestID) {
	for _, id := range ids {
		l.Tenant(id.Tenant)
	}
	l.book.read(func(batch *pgx.Batch) { l.book.queueRequests(batch, ids, nil) })
}

// Assignment returns an assignment, or nil. Changes to it are kept.
func (l *ledger) Assignment(id governance.AssignmentID) *governance.Assignment {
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
func (l *ledger) Preload(ids ...governance.AssignmentID) {
	l.book.read(func(batch *pgx.Batch) { l.book.queueAssignments(batch, ids) })
}

// AddRequest stores a new request.
func (l *ledger) AddRequest(r *governance.Request) { l.requests[r.ID] = r }

// AddAssignment stores an assignment that Assignment did not find.
func (l *ledger) AddAssignment(a *governance.Assignment) { l.assignments[a.ID] = a }

// Record appends to the event log.
func (l *ledger) Record(event governance.Event) { l.events = append(l.events, event) }

// HoldTaken adds a hold to the history.
func (l *ledger) HoldTaken(id governance.HoldID, record api.HoldRecord) {
	l.holdsTaken = append(l.holdsTaken, holdRow{id, record})
}

// HoldEnded closes a hold in the history.
func (l *ledger) HoldEnded(id governance.HoldID) { l.holdsEnded = append(l.holdsEnded, id) }

// query runs statements at once, so that later changes in the transaction see
// what they write. They run behind a savepoint, so a change that fails leaves no trace.
func (l *ledger) query(queue func(*pgx.Batch)) {
	l.book.read(func(batch *pgx.Batch) {
		if !l.hasSavepoint {
			batch.Queue("SAVEPOINT change")
		}
		queue(batch)
	})
	// Only now, or a panic in queue would roll back to the savepoint of the change before.
	l.hasSavepoint = true
}

// discard undoes what query has written.
func (l *ledger) discard() {
	if l.hasSavepoint && l.book.broken == nil {
		_, l.book.broken = l.book.tx.Exec(l.book.ctx, "ROLLBACK TO SAVEPOINT change")
	}
}

// exec runs a statement when the change is written, after its rows.
func (l *ledger) exec(sql string, args ...any) {
	l.statements = append(l.statements, statement{sql, args})
}

// merge gives the book what the change did.
func (l *ledger) merge() {
	b := l.book
	// Encoding is all that can fail, so it comes before the book is touched.
	states := make(map[governance.RequestID][]byte, len(l.requests))
	for id, r := range l.requests {
		states[id] = mustEncode(&r.State)
	}
	documents := make(map[governance.AssignmentID]assignmentRow, len(l.assignments))
	for id, a := range l.assignments {
		if document := mustEncode(a); !bytes.Equal(document, b.assignments[id].document) {
			documents[id] = assignmentRow{document, columnsOf(a)}
		}
	}

	for id, tenant := range l.tenants {
		if row := b.tenants[id]; tenant != nil && stateOf(&row.Tenant) != stateOf(tenant) {
			row.Tenant, row.changed = *tenant, true
		}
	}
	maps.Copy(b.offboardings, l.offboardings)
	for id, r := range l.requests {
		row := b.requests[id]
		if row == nil || row.state == nil {
			row = &requestRow{content: &r.Content, isNew: true}
			b.requests[id] = row
		}
		if !bytes.Equal(states[id], row.state) {
			row.state, row.columns = states[id], &requestColumns{r.Status, r.LapsesAt}
		}
	}
	for id, row := range documents {
		*b.assignments[id] = row
	}
	b.add(&l.effects)
}
