package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const selectRequests = "SELECT tenant_id, id, content, state FROM requests"

func scanRequest(row pgx.CollectableRow) (*governance.Request, error) {
	r := &governance.Request{}
	return r, row.Scan(raw(&r.ID.Tenant), raw(&r.ID.Key), &r.Content, &r.State)
}

func scanID[ID ~struct{ Tenant, Key uuid.UUID }](row pgx.CollectableRow) (ID, error) {
	var id struct{ Tenant, Key uuid.UUID }
	err := row.Scan(raw(&id.Tenant), raw(&id.Key))
	return ID(id), err
}

// Request returns a request, or nil.
func (s *Store) Request(ctx context.Context, id governance.RequestID) (*governance.Request, error) {
	return one(ctx, s, Only(id.Tenant), scanRequest, selectRequests+" WHERE tenant_id = $1 AND id = $2", id.Tenant, id.Key)
}

// RequestsByID returns those of the requests that exist, in the order given.
func (s *Store) RequestsByID(ctx context.Context, ids []governance.RequestID) ([]*governance.Request, error) {
	var visible Visible
	for _, id := range ids {
		visible.ids = append(visible.ids, id.Tenant)
	}
	tenants, keys := split(ids)
	return collect(ctx, s, visible, scanRequest, selectRequests+`
		JOIN unnest($1::uuid[], $2::uuid[]) WITH ORDINALITY k (tenant_id, id, place) USING (tenant_id, id) ORDER BY place`, tenants, keys)
}

// RequestFilter narrows a list of requests. Zero fields match all.
type RequestFilter struct {
	Kind      api.Kind
	Status    api.RequestStatus
	Reference string
	Rollout   governance.RolloutID
	Caller    governance.Principal
}

// Requests returns a page of requests, newest first, and the next page's cursor.
func (s *Store) Requests(ctx context.Context, v Visible, filter RequestFilter, page Page) ([]*governance.Request, string, error) {
	q := searchIn(v)
	q.where(filter.Kind != "", "kind = $%d", filter.Kind)
	q.where(filter.Status != "", "status = $%d", filter.Status)
	q.where(filter.Reference != "", "reference = $%d", filter.Reference)
	q.where(!filter.Rollout.IsZero(), "rollout = $%d", filter.Rollout.Key)
	q.where(filter.Caller != governance.Principal{}, "caller = $%d", callerKey(filter.Caller))
	return newestFirst(ctx, s, q, page, scanRequest, selectRequests, "id", func(r *governance.Request) uuid.UUID { return r.ID.Key })
}

// CursorAfter is the cursor of the page that starts after r.
func CursorAfter(r *governance.Request) string { return r.ID.Key.String() }

// Lapsed returns some requests that have awaited a person for too long.
func (s *Store) Lapsed(ctx context.Context, limit int) ([]governance.RequestID, error) {
	return collect(ctx, s, Everything, scanID[governance.RequestID],
		"SELECT tenant_id, id FROM requests WHERE lapses_at <= now() ORDER BY lapses_at LIMIT $1", limit)
}

// Running returns the requests that have begun and not ended.
func (s *Store) Running(ctx context.Context, v Visible) ([]governance.RequestID, error) {
	q := searchIn(v)
	q.where(true, "status = $%d", api.RequestStatusRunning)
	return find(ctx, s, q, scanID[governance.RequestID], "SELECT tenant_id, id FROM requests", "id", 1<<31)
}

// Backlog is the work that the whole installation has not finished.
type Backlog struct {
	Requests int64
	// OldestAge is that of the oldest request that is queued or running.
	OldestAge time.Duration
	// Overdue counts the assignments that should have expired and still stand.
	Overdue int64
	Drifted int64
	// Halted counts tenants, and Unrecorded the objects that were first seen in the last day.
	Halted, Unrecorded int64
}

// Backlog measures the unfinished work.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	return one(ctx, s, Everything, func(row pgx.CollectableRow) (backlog Backlog, err error) {
		var oldest *uuid.UUID
		if err = row.Scan(&backlog.Requests, &oldest, &backlog.Overdue, &backlog.Drifted, &backlog.Halted, &backlog.Unrecorded); oldest != nil {
			backlog.OldestAge = time.Since(time.Unix(oldest.Time().UnixTime()))
		}
		return backlog, err
	}, `SELECT
		(SELECT count(*) FROM requests WHERE status IN ('Queued', 'Running')),
		least((SELECT id FROM requests WHERE status = 'Queued' ORDER BY id LIMIT 1), (SELECT id FROM requests WHERE status = 'Running' ORDER BY id LIMIT 1)),
		(SELECT count(*) FROM assignments WHERE expires_at < now() - $1::interval AND due_at IS NOT NULL),
		(SELECT count(*) FROM assignments WHERE status = 'Drifted'),
		(SELECT count(*) FROM tenants WHERE halted),
		(SELECT count(*) FROM unrecorded WHERE seen_at > now() - interval '1 day')`, governance.OverdueAfter)
}
