package store

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/governance"
)

// Each feature changes the database through a ledger that has only what it needs.
// All keep Update's promise: the whole change is committed, or none of it.
type (
	// IntakeLedger takes requests in.
	IntakeLedger struct{ *ledger }
	// RolloutLedger changes rollouts, and takes their requests in.
	RolloutLedger struct{ IntakeLedger }
	// DriftLedger records what was read from Azure.
	DriftLedger struct{ *ledger }
	// TenantLedger registers, pauses and halts tenants and the installation.
	TenantLedger struct{ settingsLedger }
	// BlueprintLedger changes drafts and versions.
	BlueprintLedger struct{ settingsLedger }
	// WebhookLedger changes one webhook.
	WebhookLedger struct{ settingsLedger }
)

// settingsLedger is for features that touch no request and no assignment.
type settingsLedger struct{ all *ledger }

// Now is the database's time.
func (l settingsLedger) Now() time.Time { return l.all.Now() }

// Record appends to the event log.
func (l settingsLedger) Record(event governance.Event) { l.all.Record(event) }

// Update runs fn with the tenants locked, and commits what it did unless it
// returns an error. Others wait while it runs, so fn does no I/O but the
// ledger's. It may run more than once, so it changes nothing but the ledger.
func (s *Store) Update(ctx context.Context, change Change, fn func(governance.Ledger) error) error {
	return s.update(ctx, change, func(l *ledger) error { return fn(l) })
}

// UpdateIntake is Update for submissions and people's decisions.
func (s *Store) UpdateIntake(ctx context.Context, change Change, fn func(IntakeLedger) error) error {
	return s.update(ctx, change, func(l *ledger) error { return fn(IntakeLedger{l}) })
}

// Preview runs fn on a snapshot, with no lock, and keeps nothing.
func (s *Store) Preview(ctx context.Context, change Change, fn func(IntakeLedger) error) error {
	op := &operation{Change: change, ctx: ctx, fn: func(l *ledger) error { return fn(IntakeLedger{l}) }}
	if err := s.transact(ctx, []*operation{op}, false); err != nil {
		return classify(err)
	}
	return op.err
}

// UpdateRollout is Update for rollouts.
func (s *Store) UpdateRollout(ctx context.Context, change Change, fn func(RolloutLedger) error) error {
	return s.update(ctx, change, func(l *ledger) error { return fn(RolloutLedger{IntakeLedger{l}}) })
}

// UpdateDrift is Update for checks and sweeps.
func (s *Store) UpdateDrift(ctx context.Context, change Change, fn func(DriftLedger) error) error {
	return s.update(ctx, change, func(l *ledger) error { return fn(DriftLedger{l}) })
}

// UpdateTenant is Update for one tenant's settings or, given the zero id, the installation's.
func (s *Store) UpdateTenant(ctx context.Context, tenant uuid.UUID, fn func(TenantLedger) error) error {
	return s.update(ctx, Change{Tenants: []uuid.UUID{tenant, uuid.Nil}}, func(l *ledger) error { return fn(TenantLedger{settingsLedger{l}}) })
}

// UpdateBlueprints is Update for blueprints, which belong to the installation.
func (s *Store) UpdateBlueprints(ctx context.Context, fn func(BlueprintLedger) error) error {
	return s.update(ctx, Change{Tenants: []uuid.UUID{uuid.Nil}}, func(l *ledger) error { return fn(BlueprintLedger{settingsLedger{l}}) })
}

// UpdateWebhook is Update for one webhook, whose events belong to the installation.
func (s *Store) UpdateWebhook(ctx context.Context, id governance.WebhookID, fn func(WebhookLedger) error) error {
	return s.update(ctx, Change{Tenants: []uuid.UUID{id.Tenant, uuid.Nil}}, func(l *ledger) error { return fn(WebhookLedger{settingsLedger{l}}) })
}
