package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// QuotaTrust is how long a count may refuse requests. Others may have made room since.
const QuotaTrust = 3 * time.Minute

// QuotaKey names one of Azure's limits at one place.
type QuotaKey struct {
	Resource armid.Type
	// Scope is in lower case.
	Scope string
}

// QuotaKeyOf returns the limit that an object counts against. Role assignments
// are counted by subscription, and all else at its own scope.
func QuotaKeyOf(resource armid.Type, scope armid.Scope) QuotaKey {
	if resource == armid.RoleAssignment {
		scope = scope.Container()
	}
	return QuotaKey{resource, scope.Key()}
}

// FixedLimit returns Azure's limit on a type at each scope of a container. That on a subscription's role assignments is configured.
func FixedLimit(resource armid.Type, container armid.Scope) (allowed int, fixed bool) {
	allowed = governance.KindAbout(resource).Resource.Limit
	return allowed, allowed > 0 && (resource != armid.RoleAssignment || container.Level() == armid.ManagementGroup)
}

// Quota is a count that is near its limit.
type Quota struct {
	Scope         string
	Kind          api.Kind
	Used, Allowed int
	Warning       string
}

// SaveQuotas replaces a group's counts, and returns those that were not near their limit before.
func (l DriftLedger) SaveQuotas(g Group, quotas []Quota) (news []Quota) {
	const ofGroup = "tenant_id = $1 AND container = $2 AND resource = $3"
	known := map[string]bool{}
	l.query(func(batch *pgx.Batch) {
		batch.Queue("DELETE FROM quotas WHERE "+ofGroup+" RETURNING scope", g.Tenant, g.Container, g.Resource).Query(func(rows pgx.Rows) error {
			var scope string
			_, err := pgx.ForEachRow(rows, []any{&scope}, func() error { known[scope] = true; return nil })
			return err
		})
		for _, q := range quotas {
			batch.Queue(`
				INSERT INTO quotas (tenant_id, container, resource, scope_key, scope, kind, used, allowed, warning, seen_at, sequence)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, now(), (SELECT coalesce(max(sequence), 0) FROM events WHERE tenant_id = $1))`,
				g.Tenant, g.Container, g.Resource, digest(q.Scope), q.Scope, q.Kind, q.Used, q.Allowed, q.Warning)
		}
		batch.Queue("UPDATE tenants SET crowded = NOT crowded WHERE tenant_id = $1 AND crowded <> EXISTS (SELECT FROM quotas WHERE tenant_id = $1)", g.Tenant)
		batch.Queue(`
			UPDATE subscriptions SET warnings = ARRAY(SELECT warning FROM quotas WHERE tenant_id = $1 AND container = $2 ORDER BY resource, scope)
			WHERE tenant_id = $1 AND '/subscriptions/' || subscription_id = $2`, g.Tenant, g.Container)
	})
	for _, q := range quotas {
		if !known[q.Scope] {
			news = append(news, q)
		}
	}
	return news
}

// Quota returns how much of one of Azure's limits is taken, if that is known to be
// near. Only a tenant that is near one, or a large batch, costs a read.
func (l IntakeLedger) Quota(tenant uuid.UUID, key QuotaKey, container armid.Scope) (used, allowed int, known bool) {
	if l.Tenant(tenant).Crowded {
		if used, allowed, known = l.countedQuota(tenant, key, container); known {
			return used, allowed, true
		}
	}
	return l.ownQuota(tenant, key, container)
}

// countedQuota returns how much of a limit is taken, if a recent count found it near.
// That count is brought up to date with what Tenantry has removed since, has
// written and not yet listed, and has accepted in this change.
func (l *ledger) countedQuota(tenant uuid.UUID, key QuotaKey, container armid.Scope) (used, allowed int, known bool) {
	l.query(func(batch *pgx.Batch) {
		batch.Queue(`
			SELECT allowed, used + (
				SELECT count(*) FROM assignments a
				WHERE a.tenant_id = $1 AND a.container = $2 AND a.resource = $3 AND a.check_at IS NOT NULL
				AND a.status = 'Active' AND (a.check_at <= now()) IS TRUE AND ($5 OR a.scope_key = $4)
			) - (
				SELECT count(*) FROM events e WHERE e.tenant_id = $1 AND e.sequence > q.sequence AND CASE WHEN e.type = $6 THEN
					e.data->>'kind' = q.kind AND (lower(e.data->>'scope') = q.scope OR ($5 AND starts_with(lower(e.data->>'scope'), q.scope || '/'))) END
			)
			FROM quotas q WHERE tenant_id = $1 AND container = $2 AND resource = $3 AND scope_key = $4 AND seen_at > now() - $7::interval`,
			tenant, container.Key(), key.Resource, digest(key.Scope), key.Resource == armid.RoleAssignment, governance.AssignmentRemoved, QuotaTrust,
		).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, []any{&allowed, &used}, func() error { known = true; return nil })
			return err
		})
	})
	if !known {
		return 0, 0, false
	}
	return used + l.pending(tenant, key), allowed, true
}

// ownQuota is countedQuota by what Tenantry itself has, which is never too much. It reads only once this change has
// accepted a tenth of a fixed limit, since less cannot pass one that was not near.
func (l *ledger) ownQuota(tenant uuid.UUID, key QuotaKey, container armid.Scope) (used, allowed int, known bool) {
	allowed, fixed := FixedLimit(key.Resource, container)
	if !fixed {
		return 0, 0, false
	}
	pending := l.pending(tenant, key)
	if pending < allowed/10 {
		return 0, 0, false
	}
	l.query(func(batch *pgx.Batch) {
		batch.Queue("SELECT count(*) FROM assignments WHERE tenant_id = $1 AND container = $2 AND resource = $3 AND scope_key = $4 AND status = 'Active'",
			tenant, container.Key(), key.Resource, digest(key.Scope)).QueryRow(func(row pgx.Row) error { return row.Scan(&used) })
	})
	return used + pending, allowed, true
}

// pending counts what this change knows to be on its way.
func (l *ledger) pending(tenant uuid.UUID, key QuotaKey) (count int) {
	for _, a := range l.assignments {
		if a.Status == api.AssignmentStatusPending && a.Resource == key.Resource && a.ID.Tenant == tenant && QuotaKeyOf(a.Resource, a.Scope) == key {
			count++
		}
	}
	return count
}

// Counted returns the groups with a count that is near its limit, and older than age.
func (s *Store) Counted(ctx context.Context, age time.Duration) ([]Group, error) {
	return collect(ctx, s, Everything, pgx.RowToStructByPos[Group],
		"SELECT DISTINCT tenant_id, container, resource FROM quotas WHERE seen_at < now() - $1::interval", age)
}
