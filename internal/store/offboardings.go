package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

type offboardingKey struct{ tenant, principal uuid.UUID }

// Offboarding returns the last offboarding of a principal in a tenant, or zero.
func (l *ledger) Offboarding(tenant, principal uuid.UUID) governance.Offboarding {
	key := offboardingKey{tenant, principal}
	if row := l.Tenant(tenant); row == nil || !row.HasOffboardings {
		return governance.Offboarding{}
	}
	if o, set := l.offboardings[key]; set {
		return o
	}
	o, known := l.book.offboardings[key]
	if !known {
		l.book.read(func(batch *pgx.Batch) {
			batch.Queue("SELECT at, lifted FROM offboardings WHERE tenant_id = $1 AND principal_id = $2", tenant, principal).Query(func(rows pgx.Rows) error {
				_, err := pgx.ForEachRow(rows, []any{&o.At, &o.Lifted}, func() error { return nil })
				return err
			})
		})
		o.At = o.At.UTC()
		l.book.offboardings[key] = o
	}
	return o
}

// SetOffboarding records an offboarding, or its lifting. The zero tenant stands for those that are registered later.
func (l *ledger) SetOffboarding(tenant, principal uuid.UUID, o governance.Offboarding) {
	if row := l.Tenant(tenant); row != nil {
		row.HasOffboardings = true
		if principal == governance.WholeTenant {
			row.Offboarded = !o.Lifted
		}
	}
	if l.offboardings == nil {
		l.offboardings = map[offboardingKey]governance.Offboarding{}
	}
	l.offboardings[offboardingKey{tenant, principal}] = o
	l.exec(`INSERT INTO offboardings VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant_id, principal_id) DO UPDATE SET at = excluded.at, lifted = excluded.lifted`, tenant, principal, o.At, o.Lifted)
}

// inheritOffboardings gives a new tenant the principals that were offboarded everywhere. Registering lifts the tenant's own offboarding.
func (l *ledger) inheritOffboardings(tenant uuid.UUID) {
	l.exec(`INSERT INTO offboardings SELECT $1, principal_id, at, false FROM offboardings WHERE tenant_id = $2
		ON CONFLICT (tenant_id, principal_id) DO UPDATE SET at = excluded.at, lifted = false WHERE offboardings.at < excluded.at`, tenant, uuid.Nil)
	l.exec("UPDATE offboardings SET lifted = true WHERE tenant_id = $1 AND principal_id = $2", tenant, governance.WholeTenant)
	l.exec("UPDATE tenants SET has_offboardings = EXISTS (SELECT FROM offboardings WHERE tenant_id = $1) WHERE tenant_id = $1", tenant)
}

// OffboardedAt returns when someone was last offboarded in the tenant to which they sign in, or everywhere. It is zero for never.
func (s *Store) OffboardedAt(ctx context.Context, who governance.Principal) (time.Time, error) {
	return one(ctx, s, Only(who.TenantID, uuid.Nil), pgx.RowTo[time.Time],
		"SELECT at FROM offboardings WHERE tenant_id = ANY($1) AND principal_id = $2 ORDER BY at DESC LIMIT 1",
		uuids([]uuid.UUID{who.TenantID, uuid.Nil}), who.ObjectID)
}

// UnfinishedNaming returns the requests that have not ended and have an id anywhere in them.
func (s *Store) UnfinishedNaming(ctx context.Context, v Visible, id uuid.UUID) ([]governance.RequestID, error) {
	q := searchIn(v)
	q.where(true, "status IN ('AwaitingApproval', 'AwaitingCustomer', 'Queued', 'Running') AND strpos(lower(content::text), $%d) > 0", id.String())
	return find(ctx, s, q, scanID[governance.RequestID], "SELECT tenant_id, id FROM requests", "id", 1<<31)
}

// HeldNaming returns the assignments of some types that are held and have an id anywhere in them.
func (s *Store) HeldNaming(ctx context.Context, v Visible, id uuid.UUID, types ...armid.Type) ([]*governance.Assignment, error) {
	q := searchIn(v)
	q.where(true, "status IN ('Active', 'Drifted', 'Unreachable') AND resource = ANY($%d)", types)
	q.where(true, "strpos(lower(document::text), $%d) > 0", id.String())
	return find(ctx, s, q, scanAssignment, selectAssignments, "position", 1<<31)
}
