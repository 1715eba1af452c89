package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// book is what one transaction has read and is going to write. It keeps requests
// and assignments as JSON: each ledger decodes its own copy, so a change that
// fails leaves no trace, and comparing bytes shows which rows to write.
type book struct {
	ctx context.Context
	tx  pgx.Tx
	// broken is the error of a read on demand, which ends the transaction.
	broken error

	now          time.Time
	installation api.Installation
	tenants      map[uuid.UUID]*tenantRow
	requests     map[governance.RequestID]*requestRow
	assignments  map[governance.AssignmentID]*assignmentRow
	offboardings map[offboardingKey]governance.Offboarding
	effects
}

// effects are the writes that are not rows of the book.
type effects struct {
	events      []governance.Event
	jobs, wakes []river.InsertManyParams
	holdsTaken  []holdRow
	holdsEnded  []governance.HoldID
	statements  []statement
	// skipsEvents moves the events' numbers on before any is written.
	skipsEvents bool
}

func (e *effects) add(more *effects) {
	e.events = append(e.events, more.events...)
	e.jobs = append(e.jobs, more.jobs...)
	e.wakes = append(e.wakes, more.wakes...)
	e.holdsTaken = append(e.holdsTaken, more.holdsTaken...)
	e.holdsEnded = append(e.holdsEnded, more.holdsEnded...)
	e.statements = append(e.statements, more.statements...)
	e.skipsEvents = e.skipsEvents || more.skipsEvents
}

type statement struct {
	sql  string
	args []any
}

type tenantRow struct {
	governance.Tenant
	changed bool
}

// tenantState is what a change may alter of a tenant in place.
type tenantState struct {
	paused, halted, offboarded, hasOffboardings bool
	backlog                                     int
}

func stateOf(t *governance.Tenant) tenantState {
	return tenantState{t.Paused, t.Halted, t.Offboarded, t.HasOffboardings, t.Backlog}
}

// A row with no state or document is known not to exist.
type requestRow struct {
	content *governance.Content
	state   []byte
	// columns is set once the row has changed.
	columns *requestColumns
	isNew   bool
}

type assignmentRow struct {
	document []byte
	columns  *assignmentColumns
}

func openBook(ctx context.Context, tx pgx.Tx, group []*operation, lock bool) (*book, error) {
	b := &book{
		ctx: ctx, tx: tx, tenants: map[uuid.UUID]*tenantRow{}, offboardings: map[offboardingKey]governance.Offboarding{},
		requests: map[governance.RequestID]*requestRow{}, assignments: map[governance.AssignmentID]*assignmentRow{},
	}
	var all Change
	known := map[governance.RequestID]*governance.Content{}
	for _, op := range group {
		all.Tenants = append(all.Tenants, op.Tenants...)
		all.Requests = append(all.Requests, op.Requests...)
		all.Assignments = append(all.Assignments, op.Assignments...)
		if op.Content != nil {
			known[op.Requests[0]] = op.Content
		}
	}

	batch := Only(all.Tenants...).batch()
	// Locks are taken in one order everywhere, so they cannot deadlock.
	query := "SELECT " + tenantColumns + " FROM tenants WHERE tenant_id = ANY($1) ORDER BY tenant_id"
	if lock {
		query += " FOR NO KEY UPDATE"
	}
	batch.Queue(query, uuids(all.Tenants)).Query(func(rows pgx.Rows) error {
		tenants, err := pgx.CollectRows(rows, scanTenant)
		for _, tenant := range tenants {
			b.tenants[tenant.ID] = &tenantRow{Tenant: *tenant}
		}
		return err
	})
	batch.Queue("SELECT installation_id, paused, halted, clock_timestamp() FROM installation").QueryRow(func(row pgx.Row) error {
		return row.Scan(&b.installation.InstallationID, &b.installation.Paused, &b.installation.Halted, &b.now)
	})
	b.queueRequests(batch, all.Requests, known)
	b.queueAssignments(batch, all.Assignments)
	err := tx.SendBatch(ctx, batch).Close()
	b.now = b.now.UTC()
	return b, err
}

func (b *book) queueRequests(batch *pgx.Batch, ids []governance.RequestID, known map[governance.RequestID]*governance.Content) {
	var tenants, keys [][16]byte
	var wanted []bool
	for _, id := range ids {
		if b.requests[id] == nil {
			b.requests[id] = &requestRow{content: known[id]}
			tenants, keys, wanted = append(tenants, id.Tenant), append(keys, id.Key), append(wanted, known[id] == nil)
		}
	}
	if len(keys) == 0 {
		return
	}
	batch.Queue(`
		SELECT r.tenant_id, r.id, CASE WHEN k.wanted THEN r.content END, r.state
		FROM unnest($1::uuid[], $2::uuid[], $3::boolean[]) k (tenant_id, id, wanted) JOIN requests r USING (tenant_id, id)`,
		tenants, keys, wanted,
	).Query(func(rows pgx.Rows) error {
		var id governance.RequestID
		var content, state []byte
		_, err := pgx.ForEachRow(rows, []any{raw(&id.Tenant), raw(&id.Key), &content, &state}, func() error {
			row := b.requests[id]
			if row.state = state; row.content != nil {
				return nil
			}
			return decode(content, &row.content)
		})
		return err
	})
}

func (b *book) queueAssignments(batch *pgx.Batch, ids []governance.AssignmentID) {
	var tenants, keys [][16]byte
	for _, id := range ids {
		if b.assignments[id] == nil && !id.IsZero() {
			b.assignments[id] = &assignmentRow{}
			tenants, keys = append(tenants, id.Tenant), append(keys, id.Key)
		}
	}
	if len(keys) == 0 {
		return
	}
	batch.Queue(`
		SELECT a.tenant_id, a.id, a.document
		FROM unnest($1::uuid[], $2::uuid[]) k (tenant_id, id) JOIN assignments a USING (tenant_id, id)`, tenants, keys,
	).Query(func(rows pgx.Rows) error {
		var id governance.AssignmentID
		var document []byte
		_, err := pgx.ForEachRow(rows, []any{raw(&id.Tenant), raw(&id.Key), &document}, func() error {
			b.assignments[id].document = document
			return nil
		})
		return err
	})
}

// read runs whatever queue adds to a batch. If that fails, so does the transaction.
func (b *book) read(queue func(*pgx.Batch)) {
	batch := &pgx.Batch{}
	if queue(batch); batch.Len() == 0 {
		return
	}
	if b.broken = b.tx.SendBatch(b.ctx, batch).Close(); b.broken != nil {
		panic(b.broken)
	}
}
