package store

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/riverqueue/river"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

type requestColumns struct {
	status   api.RequestStatus
	lapsesAt time.Time
}

type assignmentColumns struct {
	position, principal, scope, azureID uuid.UUID
	expiresAt, dueAt, checkAt           time.Time
	auxiliary                           bool
	kind, status, resource, container   string
}

func columnsOf(a *governance.Assignment) *assignmentColumns {
	columns := &assignmentColumns{
		position: a.Position, principal: a.Grantee(), scope: digest(a.Scope.Key()), expiresAt: a.EndsAt(), dueAt: a.DueAt(),
		checkAt: governance.Earliest(a.CheckAt, a.DoubtUntil), auxiliary: a.Auxiliary,
		kind: string(a.Kind), status: string(a.Status), resource: string(a.Resource), container: a.Scope.Container().Key(),
	}
	if a.AzureID != "" {
		columns.azureID = digest(strings.ToLower(a.AzureID))
	}
	return columns
}

type holdRow struct {
	id     governance.HoldID
	record api.HoldRecord
}

// write sends everything that the book's changes did, one statement for each sort of row.
func (b *book) write(jobs *river.Client[pgx.Tx]) error {
	if err := b.writeJobs(jobs); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	b.writeTenants(batch)
	settled := b.writeRequests(batch)
	b.writeAssignments(batch)
	b.writeHolds(batch)
	for _, statement := range b.statements {
		batch.Queue(statement.sql, statement.args...)
	}
	b.writeEvents(batch, settled)
	if batch.Len() == 0 {
		return nil
	}
	return b.tx.SendBatch(b.ctx, batch).Close()
}

func (b *book) writeTenants(batch *pgx.Batch) {
	var ids [][16]byte
	var paused, halted, offboarded, hasOffboardings []bool
	var backlogs []int
	for id, row := range b.tenants {
		if row.changed {
			ids, paused, backlogs = append(ids, id), append(paused, row.Paused), append(backlogs, row.Backlog)
			halted, offboarded, hasOffboardings = append(halted, row.Halted), append(offboarded, row.Offboarded), append(hasOffboardings, row.HasOffboardings)
		}
	}
	if len(ids) > 0 {
		batch.Queue(`
			UPDATE tenants t SET paused = n.paused, halted = n.halted, offboarded = n.offboarded, has_offboardings = n.has_offboardings, backlog = n.backlog
			FROM unnest($1::uuid[], $2::boolean[], $3::boolean[], $4::boolean[], $5::boolean[], $6::integer[])
				n (tenant_id, paused, halted, offboarded, has_offboardings, backlog) WHERE t.tenant_id = n.tenant_id`,
			ids, paused, halted, offboarded, hasOffboardings, backlogs)
	}
}

// writeRequests returns the keys of the requests for which a waiting reader can now be answered.
func (b *book) writeRequests(batch *pgx.Batch) (settled []string) {
	type arrays struct {
		tenants, keys, callers      [][16]byte
		rollouts                    []pgtype.UUID
		lapses                      []pgtype.Timestamptz
		kinds, statuses, references []string
		contents, states            [][]byte
	}
	var added, changed arrays
	for id, row := range b.requests {
		if row.columns == nil {
			continue
		}
		to := &changed
		if content := row.content; row.isNew {
			to = &added
			to.callers, to.rollouts = append(to.callers, callerKey(content.Caller.Principal)), append(to.rollouts, nullUUID(content.Rollout.Key))
			to.kinds, to.references = append(to.kinds, string(content.Kind)), append(to.references, content.Input.Reference)
			to.contents = append(to.contents, mustEncode(content))
		} else if status := row.columns.status; governance.Final(status) || governance.AwaitsPerson(status) {
			settled = append(settled, id.Key.String())
		}
		to.tenants, to.keys, to.states = append(to.tenants, id.Tenant), append(to.keys, id.Key), append(to.states, row.state)
		to.statuses, to.lapses = append(to.statuses, string(row.columns.status)), append(to.lapses, nullTime(row.columns.lapsesAt))
	}
	if a := &added; len(a.keys) > 0 {
		batch.Queue(`
			INSERT INTO requests (tenant_id, id, caller, rollout, lapses_at, kind, status, reference, content, state)
			SELECT tenant_id, id, caller, rollout, lapses_at, kind, status, nullif(reference, ''), content, state
			FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::timestamptz[], $6::text[], $7::text[], $8::text[], $9::json[], $10::json[])
				n (tenant_id, id, caller, rollout, lapses_at, kind, status, reference, content, state)`,
			a.tenants, a.keys, a.callers, a.rollouts, a.lapses, a.kinds, a.statuses, a.references, a.contents, a.states)
	}
	if c := &changed; len(c.keys) > 0 {
		batch.Queue(`
			UPDATE requests r SET lapses_at = n.lapses_at, status = n.status, state = n.state
			FROM unnest($1::uuid[], $2::uuid[], $3::timestamptz[], $4::text[], $5::json[]) n (tenant_id, id, lapses_at, status, state)
			WHERE r.tenant_id = n.tenant_id AND r.id = n.id`,
			c.tenants, c.keys, c.lapses, c.statuses, c.states)
	}
	return settled
}

func (b *book) writeAssignments(batch *pgx.Batch) {
	var (
		tenants, keys, positions, scopes       [][16]byte
		principals, azureIDs                   []pgtype.UUID
		expiries, dues, checks                 []pgtype.Timestamptz
		auxiliary                              []bool
		kinds, statuses, resources, containers []string
		documents                              [][]byte
	)
	for id, row := range b.assignments {
		c := row.columns
		if c == nil {
			continue
		}
		tenants, keys, positions, scopes = append(tenants, id.Tenant), append(keys, id.Key), append(positions, c.position), append(scopes, c.scope)
		principals, azureIDs = append(principals, nullUUID(c.principal)), append(azureIDs, nullUUID(c.azureID))
		expiries, dues, checks = append(expiries, nullTime(c.expiresAt)), append(dues, nullTime(c.dueAt)), append(checks, nullTime(c.checkAt))
		kinds, statuses, resources, containers = append(kinds, c.kind), append(statuses, c.status), append(resources, c.resource), append(containers, c.container)
		auxiliary, documents = append(auxiliary, c.auxiliary), append(documents, row.document)
	}
	if len(keys) == 0 {
		return
	}
	batch.Queue(`
		INSERT INTO assignments (tenant_id, id, position, scope_key, principal_id, azure_key, expires_at, due_at, check_at,
			auxiliary, kind, status, resource, container, document)
		SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::uuid[], $6::uuid[], $7::timestamptz[], $8::timestamptz[],
			$9::timestamptz[], $10::boolean[], $11::text[], $12::text[], $13::text[], $14::text[], $15::json[])
		ON CONFLICT (tenant_id, id) DO UPDATE SET
			position = excluded.position, azure_key = excluded.azure_key, expires_at = excluded.expires_at, due_at = excluded.due_at,
			check_at = excluded.check_at, status = excluded.status, document = excluded.document`,
		tenants, keys, positions, scopes, principals, azureIDs, expiries, dues, checks, auxiliary, kinds, statuses, resources, containers, documents)
}

func (b *book) writeHolds(batch *pgx.Batch) {
	if len(b.holdsTaken) > 0 {
		var tenants, keys [][16]byte
		var principals []pgtype.UUID
		var kinds []string
		var records [][]byte
		var starts []time.Time
		for _, hold := range b.holdsTaken {
			tenants, keys, principals = append(tenants, hold.id.Tenant), append(keys, hold.id.Key), append(principals, nullUUID(hold.record.PrincipalID))
			kinds, records = append(kinds, string(hold.record.Kind)), append(records, mustEncode(&hold.record))
			starts = append(starts, hold.record.Since)
		}
		batch.Queue(`
			INSERT INTO holds (since, tenant_id, id, principal_id, kind, record)
			SELECT * FROM unnest($1::timestamptz[], $2::uuid[], $3::uuid[], $4::uuid[], $5::text[], $6::json[])`, starts, tenants, keys, principals, kinds, records)
	}
	if len(b.holdsEnded) > 0 {
		tenants, keys := split(b.holdsEnded)
		batch.Queue(`
			UPDATE holds h SET ended_at = $1 FROM unnest($2::uuid[], $3::uuid[]) n (tenant_id, id)
			WHERE h.tenant_id = n.tenant_id AND h.id = n.id`, b.now, tenants, keys)
	}
}

// writeEvents comes last, because the lock that orders the log is held from here to the commit.
func (b *book) writeEvents(batch *pgx.Batch, settled []string) {
	if len(b.events) == 0 && len(settled) == 0 && !b.skipsEvents {
		return
	}
	var tenants [][16]byte
	var types, subjects []string
	var data [][]byte
	for i := range b.events {
		event := &b.events[i]
		tenants, types = append(tenants, event.Data.TenantID), append(types, string(event.Type))
		subjects, data = append(subjects, event.Subject), append(data, mustEncode(&event.Data))
	}
	notices := []string{""}
	if len(settled) > 0 {
		notices = nil
		for keys := range slices.Chunk(settled, keysPerNotice) {
			notices = append(notices, strings.Join(keys, ","))
		}
	}
	batch.Queue("SELECT pg_notify($1, unnest($2::text[])), pg_advisory_xact_lock($3)", noticeChannel, notices, eventLock)
	if b.skipsEvents { // under the lock, so that no other writer takes a number in between
		batch.Queue(`SELECT setval(s, greatest(nextval(s), (extract(epoch FROM now()) * 1e6)::bigint)) FROM pg_get_serial_sequence('events', 'sequence') s`)
	}
	batch.Queue(`
		INSERT INTO events (time, tenant_id, type, subject, data)
		SELECT $1, * FROM unnest($2::uuid[], $3::text[], $4::text[], $5::json[])`, b.now, tenants, types, subjects, data)
}
