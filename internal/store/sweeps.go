package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// held repeats the condition of the index assignments_held.
const held = "status IN ('Active', 'Drifted', 'Unreachable')"

// Containers returns a tenant's known subscriptions, and every other container in which it holds something.
func (s *Store) Containers(ctx context.Context, tenant uuid.UUID) ([]armid.Scope, error) {
	return collect(ctx, s, Only(tenant), func(row pgx.CollectableRow) (armid.Scope, error) {
		text, err := pgx.RowTo[string](row)
		if err != nil {
			return armid.Scope{}, err
		}
		return armid.ParseScope(text)
	}, `
		SELECT container FROM assignments WHERE tenant_id = $1 AND `+held+`
		UNION SELECT '/subscriptions/' || subscription_id FROM subscriptions WHERE tenant_id = $1 ORDER BY 1`, tenant)
}

// HeldIn returns the assignments that are held in a container, the pieces of others first.
func (s *Store) HeldIn(ctx context.Context, tenant uuid.UUID, container armid.Scope) ([]*governance.Assignment, error) {
	return collect(ctx, s, Only(tenant), scanAssignment,
		selectAssignments+" WHERE tenant_id = $1 AND container = $2 AND "+held+" ORDER BY auxiliary DESC", tenant, container.Key())
}

// A sweep that is further off than the interval was planned under a longer one.
const sweepDue = "(due_at <= now() OR due_at > clock_timestamp() + $1::interval)"

// DueSweeps returns some tenants whose sweep is due. A new tenant gets a random
// time within the interval, which spreads the sweeps out.
func (s *Store) DueSweeps(ctx context.Context, every time.Duration, limit int) ([]uuid.UUID, error) {
	batch := Everything.batch()
	batch.Queue(`
		INSERT INTO sweeps (tenant_id, due_at) SELECT tenant_id, now() + random() * $1::interval FROM tenants t
		WHERE NOT EXISTS (SELECT FROM sweeps s WHERE s.tenant_id = t.tenant_id) ORDER BY tenant_id ON CONFLICT DO NOTHING`, every)
	return send(ctx, s, batch, pgx.RowTo[uuid.UUID], "SELECT tenant_id FROM sweeps WHERE "+sweepDue+" OR early_at <= now() ORDER BY due_at LIMIT $2", []any{every, limit})
}

// ClaimSweep reports whether the tenant's sweep is still due, and if so plans the next.
func (l DriftLedger) ClaimSweep(tenant uuid.UUID, every time.Duration) bool {
	return l.alters("UPDATE sweeps SET due_at = now() + $1::interval WHERE tenant_id = $2 AND "+sweepDue, every, tenant)
}

// ClaimEarlySweep reports whether the sweep that follows an outage is still due. The tenant keeps its usual time.
func (l DriftLedger) ClaimEarlySweep(tenant uuid.UUID) bool {
	return l.alters("UPDATE sweeps SET early_at = NULL WHERE tenant_id = $1 AND early_at <= now()", tenant)
}

// SetUnreachable notes whether a subscription can be seen, and reports whether that is news. A loss
// is news again if something was read there at seenAt, since the last: it came back and went between two sweeps.
func (l DriftLedger) SetUnreachable(tenant, subscription uuid.UUID, unreachable bool, seenAt time.Time) bool {
	if !unreachable {
		return l.alters("UPDATE subscriptions SET unreachable = false WHERE tenant_id = $1 AND subscription_id = $2 AND unreachable", tenant, subscription)
	}
	return l.alters(`
		INSERT INTO subscriptions AS s (tenant_id, subscription_id, display_name, state, unreachable, lost_at) VALUES ($1, $2, '', '', true, now())
		ON CONFLICT (tenant_id, subscription_id) DO UPDATE SET unreachable = true, lost_at = now() WHERE NOT s.unreachable OR s.lost_at < $3`,
		tenant, subscription, seenAt)
}

// Lapsing returns some exemptions that lapse within the time ahead, and have had no notice of it.
func (s *Store) Lapsing(ctx context.Context, ahead time.Duration, limit int) ([]governance.AssignmentID, error) {
	return collect(ctx, s, Everything, scanID[governance.AssignmentID], `
		SELECT tenant_id, id FROM assignments a, CAST(CAST(document->>'lapsesAt' AS text) AS timestamptz) lapse
		WHERE kind = 'policyExemption' AND expires_at <= now() + $1::interval AND lapse <= now() + $1::interval
		AND NOT EXISTS (SELECT FROM lapse_notices n WHERE n.tenant_id = a.tenant_id AND n.id = a.id AND n.lapses_at = lapse) LIMIT $2`, ahead, limit)
}

// NoteLapse reports whether this is the first notice of the assignment's LapsesAt.
func (l DriftLedger) NoteLapse(a *governance.Assignment) bool {
	// As text, so that Postgres rounds it as it does the document's.
	return l.alters(`
		INSERT INTO lapse_notices AS n VALUES ($1, $2, $3::text::timestamptz)
		ON CONFLICT (tenant_id, id) DO UPDATE SET lapses_at = excluded.lapses_at WHERE n.lapses_at <> excluded.lapses_at`,
		a.ID.Tenant, a.ID.Key, a.LapsesAt.Format(time.RFC3339Nano))
}

// alters runs a statement, and reports whether it touched a row.
func (l DriftLedger) alters(sql string, args ...any) (touched bool) {
	l.query(func(batch *pgx.Batch) {
		batch.Queue(sql, args...).Exec(func(tag pgconn.CommandTag) error {
			touched = tag.RowsAffected() > 0
			return nil
		})
	})
	return touched
}
