package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tenantry/tenantry/internal/governance"
)

// Webhook is a subscription to the event log.
type Webhook struct {
	ID governance.WebhookID
	// Owner is whose right to read limits what is sent, as their token showed them at OwnerAt.
	Owner   governance.Caller
	OwnerAt time.Time
	WebhookSettings
	// Secrets are sealed, newest first, and SecretsSince says when each was made.
	Secrets      [][]byte
	SecretsSince []time.Time
	WebhookProgress
}

// WebhookSettings never change.
type WebhookSettings struct {
	// ShownURL is only the scheme and the host, since a path or a query often holds a credential.
	ShownURL  string      `json:"shownUrl"`
	SealedURL []byte      `json:"sealedUrl"`
	Types     []string    `json:"types,omitempty"`
	TenantIDs []uuid.UUID `json:"tenantIds,omitempty"`
	CreatedAt time.Time   `json:"createdAt"`
}

// WebhookProgress is how far delivery has come.
type WebhookProgress struct {
	// LastEvent is the sequence up to which every event has been tried or was not wanted.
	LastEvent int64
	// Failures counts those since the last success. Nothing is sent before ResumeAt.
	Failures int
	ResumeAt time.Time
}

const (
	webhookColumns = "tenant_id, id, owner, owner_at, settings, secrets, secrets_since, last_event, failures, resume_at"
	thisWebhook    = " WHERE tenant_id = $1 AND id = $2"
	// lastEvent needs to see every tenant. As commits keep the order of sequences, no event before it is still to come.
	lastEvent = "(SELECT coalesce(max(sequence), 0) FROM events)"
)

func (w *Webhook) scan(row pgx.CollectableRow, more ...any) error {
	var resumeAt pgtype.Timestamptz
	err := row.Scan(append([]any{
		raw(&w.ID.Tenant), raw(&w.ID.Key), &w.Owner, &w.OwnerAt, &w.WebhookSettings, &w.Secrets, &w.SecretsSince, &w.LastEvent, &w.Failures, &resumeAt,
	}, more...)...)
	w.ResumeAt = resumeAt.Time
	return err
}

func scanWebhook(row pgx.CollectableRow) (*Webhook, error) {
	w := &Webhook{}
	return w, w.scan(row)
}

// Webhook returns a webhook, or nil.
func (s *Store) Webhook(ctx context.Context, id governance.WebhookID) (*Webhook, error) {
	return one(ctx, s, Only(id.Tenant), scanWebhook, "SELECT "+webhookColumns+" FROM webhooks"+thisWebhook, id.Tenant, id.Key)
}

// Webhooks returns a page of one owner's webhooks or, for nil, of everybody's, and the next page's cursor.
func (s *Store) Webhooks(ctx context.Context, owner *governance.Principal, page Page) ([]*Webhook, string, error) {
	q := searchIn(Everything)
	if owner != nil {
		q = searchIn(Only(owner.TenantID))
		q.where(true, "caller = $%d", callerKey(*owner))
	}
	return newestFirst(ctx, s, q, page, scanWebhook, "SELECT "+webhookColumns+" FROM webhooks", "id", func(w *Webhook) uuid.UUID { return w.ID.Key })
}

// CountWebhooks returns how many webhooks one owner has, and how many there are.
func (s *Store) CountWebhooks(ctx context.Context, owner governance.Principal) (own, all int, err error) {
	counts, err := one(ctx, s, Everything, pgx.RowToStructByPos[struct{ Own, All int }],
		"SELECT count(*) FILTER (WHERE caller = $1), count(*) FROM webhooks", callerKey(owner))
	return counts.Own, counts.All, err
}

// LastEvent returns the sequence of the newest event.
func (s *Store) LastEvent(ctx context.Context) (int64, error) {
	return one(ctx, s, Everything, pgx.RowTo[int64], "SELECT "+lastEvent)
}

// AddWebhook stores a new webhook.
func (l WebhookLedger) AddWebhook(w *Webhook) {
	l.all.exec("INSERT INTO webhooks (tenant_id, id, caller, owner, settings, secrets, secrets_since, last_event) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
		w.ID.Tenant, w.ID.Key, callerKey(w.Owner.Principal), mustEncode(&w.Owner), mustEncode(&w.WebhookSettings), w.Secrets, w.SecretsSince, w.LastEvent)
}

// RenewWebhook notes what the owner's token says now.
func (s *Store) RenewWebhook(ctx context.Context, w *Webhook, owner governance.Caller) error {
	w.Owner, w.OwnerAt = owner, time.Now()
	batch := Only(w.ID.Tenant).batch()
	batch.Queue("UPDATE webhooks SET owner = $3, owner_at = now()"+thisWebhook, w.ID.Tenant, w.ID.Key, mustEncode(&owner))
	return classify(s.pool.SendBatch(ctx, batch).Close())
}

// RotateWebhook puts a sealed secret first, and keeps that many in all.
func (l WebhookLedger) RotateWebhook(id governance.WebhookID, secret []byte, keep int) {
	l.all.exec(`UPDATE webhooks SET secrets = ($3::bytea || secrets)[:$5], secrets_since = ($4::timestamptz || secrets_since)[:$5]`+thisWebhook,
		id.Tenant, id.Key, secret, l.Now(), keep)
}

// ReplayWebhook makes due every delivery that has not succeeded, and goes back to the event from, unless that is zero.
func (l WebhookLedger) ReplayWebhook(id governance.WebhookID, from int64) {
	l.all.exec("UPDATE webhooks SET last_event = least(last_event, nullif($3::bigint, 0) - 1), revision = revision + 1, resume_at = NULL"+thisWebhook, id.Tenant, id.Key, from)
	l.all.exec("UPDATE deliveries SET status = 'Retrying', since = $3, retry_at = $3, record = jsonb_set(record::jsonb, '{attempts}', '0')::json"+
		ofWebhook+" AND status <> 'Succeeded'", id.Tenant, id.Key, l.Now())
}

// DeleteWebhook deletes a webhook and its deliveries.
func (l WebhookLedger) DeleteWebhook(id governance.WebhookID) {
	l.all.exec("DELETE FROM webhooks"+thisWebhook, id.Tenant, id.Key)
}
