package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// Group is the assignments that one listing can show: those of one resource in
// one subscription, or at one scope above subscriptions.
type Group struct {
	Tenant    uuid.UUID  `json:"tenant"`
	Container string     `json:"container"`
	Resource  armid.Type `json:"resource"`
}

// DueGroup is a group with something to read back.
type DueGroup struct {
	Group
	// Since is when its first assignment fell due. Every check moves that on.
	Since time.Time `json:"since"`
}

// DueGroups returns the groups to read back, oldest first. One is held back for
// up to longest while more writes are likely to join it: while its tenant has
// requests under way, and until nothing in it has fallen due for the time of quiet.
func (s *Store) DueGroups(ctx context.Context, quiet, longest time.Duration, limit int) ([]DueGroup, error) {
	return collect(ctx, s, Everything, func(row pgx.CollectableRow) (due DueGroup, err error) {
		err = row.Scan(raw(&due.Tenant), &due.Container, &due.Resource, &due.Since)
		due.Since = due.Since.UTC()
		return due, err
	}, `
		WITH due AS MATERIALIZED (
			SELECT tenant_id, container, resource, check_at FROM assignments WHERE check_at <= now() ORDER BY check_at LIMIT $3)
		SELECT tenant_id, container, resource, min(check_at) FROM due GROUP BY 1, 2, 3
		HAVING min(check_at) <= now() - $2::interval OR (max(check_at) <= now() - $1::interval
			AND NOT EXISTS (SELECT FROM tenants t WHERE t.tenant_id = due.tenant_id AND backlog > 0))
		ORDER BY 4`, quiet, longest, limit)
}

// ToCheck returns a group's assignments that are due to be read back, or will be within the time ahead.
func (s *Store) ToCheck(ctx context.Context, g Group, ahead time.Duration, limit int) ([]*governance.Assignment, error) {
	// The limit stands outside, so that the order cannot draw the planner to the index of every tenant's checks.
	return collect(ctx, s, Only(g.Tenant), scanAssignment, `
		WITH unchecked AS MATERIALIZED (
			SELECT tenant_id, id, check_at, document FROM assignments
			WHERE tenant_id = $1 AND container = $2 AND resource = $3 AND check_at IS NOT NULL)
		SELECT tenant_id, id, document FROM unchecked WHERE check_at <= now() + $4::interval ORDER BY check_at LIMIT $5`,
		g.Tenant, g.Container, g.Resource, ahead, limit)
}
