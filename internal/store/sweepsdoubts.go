package store

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// DoubtSince returns since when an assignment's doubt has been unreadable or, if blind is not set,
// readable and not settled. A doubt that a write has cast or renewed since the last look starts now.
func (l DriftLedger) DoubtSince(a *governance.Assignment, blind bool) (since time.Time) {
	l.query(func(batch *pgx.Batch) {
		batch.Queue("SELECT coalesce(min(since), $5) FROM doubts WHERE tenant_id = $1 AND id = $2 AND blind = $3 AND until = $4",
			a.ID.Tenant, a.ID.Key, blind, a.DoubtUntil, l.Now()).QueryRow(func(row pgx.Row) error { return row.Scan(&since) })
	})
	return since
}

// ProlongDoubt sets when a doubt is looked at again, and remembers its age.
func (l DriftLedger) ProlongDoubt(a *governance.Assignment, since time.Time, blind bool, until time.Time) {
	a.DoubtUntil = until
	l.exec(`
		INSERT INTO doubts (tenant_id, id, since, blind, until) SELECT tenant_id, $2, $3, $4, $5 FROM tenants WHERE tenant_id = $1
		ON CONFLICT (tenant_id, id) DO UPDATE SET since = excluded.since, blind = excluded.blind, until = excluded.until`,
		a.ID.Tenant, a.ID.Key, since, blind, until)
}

// EndDoubt ends an assignment's doubt.
func (l DriftLedger) EndDoubt(a *governance.Assignment) {
	governance.EndDoubt(l, a)
	l.exec("DELETE FROM doubts WHERE tenant_id = $1 AND id = $2", a.ID.Tenant, a.ID.Key)
}
