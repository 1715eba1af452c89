package store

import (
	"context"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	ofWebhook    = " WHERE tenant_id = $1 AND webhook = $2"
	selectEvents = "SELECT sequence, time, type, subject, data FROM events"
)

// Delivery is how sending one event to one webhook has gone.
type Delivery struct {
	api.Delivery
	Event       int64
	EventTenant uuid.UUID
	// Since is when the event was first tried, or last replayed.
	Since time.Time
}

const selectDeliveries = "SELECT record, status, retry_at, event, event_tenant, since FROM deliveries"

func scanDelivery(row pgx.CollectableRow) (d Delivery, err error) {
	var status api.DeliveryStatus
	var retryAt pgtype.Timestamptz
	err = row.Scan(&d.Delivery, &status, &retryAt, &d.Event, raw(&d.EventTenant), &d.Since)
	d.Status, d.NextAttemptAt = status, retryAt.Time.UTC()
	return d, err
}

// Deliveries returns a page of a webhook's deliveries of events that v sees, newest first, and the next page's cursor.
func (s *Store) Deliveries(ctx context.Context, id governance.WebhookID, v Visible, status api.DeliveryStatus, page Page) ([]Delivery, string, error) {
	before, err := strconv.ParseInt(page.Cursor, 10, 64)
	if page.Cursor != "" && err != nil {
		return nil, "", ErrBadCursor
	}
	q, size := searchIn(Only(id.Tenant)), page.Size()
	q.where(true, "webhook = $%d", id.Key)
	q.where(!v.all, "event_tenant = ANY($%d)", uuids(v.ids))
	q.where(status != "", "status = $%d", status)
	q.where(page.Cursor != "", "event < $%d", before)
	deliveries, err := find(ctx, s, q, scanDelivery, selectDeliveries, "event DESC", size+1)
	if len(deliveries) <= size {
		return deliveries, "", err
	}
	return deliveries[:size], deliveries[size-1].EventID, err
}

// ClaimWebhook makes a job the one that delivers, unless a later job has taken over.
func (s *Store) ClaimWebhook(ctx context.Context, id governance.WebhookID, job int64) error {
	batch := Only(id.Tenant).batch()
	batch.Queue("UPDATE webhooks SET job = $3"+thisWebhook+" AND job < $3", id.Tenant, id.Key, job)
	return classify(s.pool.SendBatch(ctx, batch).Close())
}

// Round is a webhook as one round of deliveries found it.
type Round struct {
	Webhook
	Now time.Time
	// Head is the sequence of the newest event.
	Head int64
	// RetryAt is when the next retry is due, or zero.
	RetryAt       time.Time
	job, revision int64
}

// BeginRound returns nil if the webhook is gone, or is no longer this job's.
func (s *Store) BeginRound(ctx context.Context, id governance.WebhookID, job int64) (*Round, error) {
	return one(ctx, s, Everything, func(row pgx.CollectableRow) (*Round, error) {
		r := &Round{job: job}
		var retryAt pgtype.Timestamptz
		err := r.scan(row, &r.revision, &r.Now, &r.Head, &retryAt)
		r.Now, r.RetryAt = r.Now.UTC(), retryAt.Time
		return r, err
	}, "SELECT "+webhookColumns+", revision, now(), "+lastEvent+`,
		(SELECT min(retry_at) FROM deliveries WHERE webhook = $2 AND event <= last_event) FROM webhooks`+thisWebhook+" AND job = $3", id.Tenant, id.Key, job)
}

// NewEvents returns the first events that the webhook has yet to try. No types means all.
func (s *Store) NewEvents(ctx context.Context, r *Round, v Visible, types []string, limit int) ([]governance.Event, error) {
	if r.LastEvent >= r.Head {
		return nil, nil
	}
	q := searchIn(v)
	q.where(true, "sequence > $%d", r.LastEvent)
	q.where(true, "sequence <= $%d", r.Head)
	q.where(len(types) > 0, "type = ANY($%d)", types)
	return find(ctx, s, q, scanEvent, selectEvents, "sequence", limit)
}

// DueDeliveries returns the retries that have been due longest, and those of their events that v sees.
func (s *Store) DueDeliveries(ctx context.Context, r *Round, v Visible, limit int) ([]Delivery, []governance.Event, error) {
	if r.RetryAt.IsZero() || r.RetryAt.After(r.Now) {
		return nil, nil, nil
	}
	// What a replay has put ahead of the cursor is sent from there.
	due, err := collect(ctx, s, Only(r.ID.Tenant), scanDelivery, selectDeliveries+ofWebhook+" AND retry_at <= $3 AND event <= $4 ORDER BY retry_at LIMIT $5",
		r.ID.Tenant, r.ID.Key, r.Now, r.LastEvent, limit)
	if err != nil {
		return nil, nil, err
	}
	sequences := make([]int64, len(due))
	for i := range due {
		sequences[i] = due[i].Event
	}
	q := searchIn(v)
	q.where(true, "sequence = ANY($%d)", sequences)
	events, err := find(ctx, s, q, scanEvent, selectEvents, "sequence", limit)
	return due, events, err
}

// RoundResult is what came of a round.
type RoundResult struct {
	WebhookProgress
	Deliveries []Delivery
	// Withheld are the events of retries that the owner may no longer read.
	Withheld []int64
	// Recovered makes every retry due.
	Recovered bool
	// Keep, if set, trims the log to that many of each status.
	Keep map[api.DeliveryStatus]int
}

// EndRound stores a result, unless the webhook has been deleted, replayed or taken over since the round began.
func (s *Store) EndRound(ctx context.Context, r *Round, result RoundResult) error {
	const unchanged = thisWebhook + " AND job = $3 AND revision = $4"
	const current = " AND EXISTS (SELECT FROM webhooks" + unchanged + ")"
	batch := Only(r.ID.Tenant).batch()
	queue := func(sql string, args ...any) {
		batch.Queue(sql, append([]any{r.ID.Tenant, r.ID.Key, r.job, r.revision}, args...)...)
	}
	// A result lost in a crash only means that its events are sent again.
	batch.Queue("SELECT set_config('synchronous_commit', 'off', true)")
	queue("UPDATE webhooks SET last_event = $5, failures = $6, resume_at = $7"+unchanged, result.LastEvent, result.Failures, nullTime(result.ResumeAt))
	if result.Recovered {
		queue("UPDATE deliveries SET retry_at = now()" + ofWebhook + " AND retry_at > now()" + current)
	}
	if len(result.Withheld) > 0 {
		queue("DELETE FROM deliveries"+ofWebhook+" AND event = ANY($5)"+current, result.Withheld)
	}
	if len(result.Deliveries) > 0 {
		queue(`
			INSERT INTO deliveries (tenant_id, webhook, event, event_tenant, since, retry_at, status, record)
			SELECT $1::uuid, $2::uuid, * FROM unnest($5::bigint[], $6::uuid[], $7::timestamptz[], $8::timestamptz[], $9::text[], $10::json[]) WHERE true`+current+`
			ON CONFLICT (tenant_id, webhook, event) DO UPDATE SET
				since = excluded.since, retry_at = excluded.retry_at, status = excluded.status, record = excluded.record`, deliveryArrays(result.Deliveries)...)
	}
	for status, keep := range result.Keep {
		queue("DELETE FROM deliveries"+ofWebhook+" AND status = $5 AND event <= (SELECT event FROM deliveries"+ofWebhook+
			" AND status = $5 ORDER BY event DESC OFFSET $6 LIMIT 1)"+current, status, keep)
	}
	return classify(s.pool.SendBatch(ctx, batch).Close())
}

func deliveryArrays(deliveries []Delivery) []any {
	var (
		events   []int64
		tenants  [][16]byte
		since    []time.Time
		retries  []pgtype.Timestamptz
		statuses []string
		records  [][]byte
	)
	for i := range deliveries {
		d := &deliveries[i]
		events, tenants, since = append(events, d.Event), append(tenants, d.EventTenant), append(since, d.Since)
		retries, statuses, records = append(retries, nullTime(d.NextAttemptAt)), append(statuses, string(d.Status)), append(records, mustEncode(&d.Delivery))
	}
	return []any{events, tenants, since, retries, statuses, records}
}

// News says that the log has new events of one type in one tenant.
type News struct {
	Tenant uuid.UUID
	Type   string
	// Webhook is the id of the webhook that they are about, if any.
	Webhook string
	// Last is the sequence of the newest of them.
	Last int64
}

// NewsAfter sums up the events after a sequence.
func (s *Store) NewsAfter(ctx context.Context, sequence int64) ([]News, error) {
	return collect(ctx, s, Everything, func(row pgx.CollectableRow) (news News, err error) {
		err = row.Scan(raw(&news.Tenant), &news.Type, &news.Webhook, &news.Last)
		return news, err
	}, `
		WITH recent AS MATERIALIZED (SELECT tenant_id, type, subject, sequence FROM events WHERE sequence > $1 ORDER BY sequence)
		SELECT tenant_id, type, CASE WHEN starts_with(subject, 'whk_') THEN subject ELSE '' END, max(sequence) FROM recent GROUP BY 1, 2, 3`, sequence)
}
