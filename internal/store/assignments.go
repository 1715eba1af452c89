package store

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

const selectAssignments = "SELECT tenant_id, id, document FROM assignments"

func scanAssignment(row pgx.CollectableRow) (*governance.Assignment, error) {
	var id governance.AssignmentID
	a := &governance.Assignment{}
	err := row.Scan(raw(&id.Tenant), raw(&id.Key), a)
	a.ID = id
	return a, err
}

// Assignment returns an assignment, or nil.
func (s *Store) Assignment(ctx context.Context, id governance.AssignmentID) (*governance.Assignment, error) {
	return one(ctx, s, Only(id.Tenant), scanAssignment, selectAssignments+" WHERE tenant_id = $1 AND id = $2", id.Tenant, id.Key)
}

// AssignmentFilter narrows a list of assignments. Zero fields match all.
type AssignmentFilter struct {
	Kind          api.Kind
	Status        api.AssignmentStatus
	Principal     uuid.UUID
	Scope         armid.Scope
	AzureID       string
	ExpiresBefore time.Time
	// Current leaves out what is removed or released.
	Current bool
	// InDoubt adds to Current what a late write may yet bring back.
	InDoubt bool
	// Auxiliary includes the pieces of other assignments.
	Auxiliary bool
}

// Assignments returns a page of assignments, newest first, and the next page's cursor.
func (s *Store) Assignments(ctx context.Context, v Visible, filter AssignmentFilter, page Page) ([]*governance.Assignment, string, error) {
	q := searchIn(v)
	q.where(!filter.Auxiliary, "auxiliary = $%d", false)
	q.where(filter.Kind != "", "kind = $%d", filter.Kind)
	q.where(filter.Status != "", "status = $%d", filter.Status)
	ended := []string{string(api.AssignmentStatusRemoved), string(api.AssignmentStatusReleased)}
	q.where(filter.Current && !filter.InDoubt, "status <> ALL($%d)", ended)
	q.where(filter.Current && filter.InDoubt, "(status <> ALL($%d) OR check_at IS NOT NULL)", ended)
	q.where(filter.Principal != uuid.Nil, "principal_id = $%d", filter.Principal)
	q.where(!filter.Scope.IsZero(), "scope_key = $%d", digest(filter.Scope.Key()))
	q.where(filter.AzureID != "", "azure_key = $%d", digest(strings.ToLower(filter.AzureID)))
	q.where(!filter.ExpiresBefore.IsZero(), "expires_at < $%d", filter.ExpiresBefore)
	return newestFirst(ctx, s, q, page, scanAssignment, selectAssignments, "position", func(a *governance.Assignment) uuid.UUID { return a.Position })
}

// Expired returns some assignments with a hold whose time has come.
func (s *Store) Expired(ctx context.Context, limit int) ([]governance.AssignmentID, error) {
	return collect(ctx, s, Everything, scanID[governance.AssignmentID],
		"SELECT tenant_id, id FROM assignments WHERE due_at <= now() ORDER BY due_at LIMIT $1", limit)
}

// HoldFilter narrows the history of holds. Zero fields match all.
type HoldFilter struct {
	Principal uuid.UUID
	Kind      api.Kind
	// At keeps the holds that were in force then.
	At time.Time
}

// Holds returns a page of the history of holds, newest first, and the next page's cursor.
func (s *Store) Holds(ctx context.Context, v Visible, filter HoldFilter, page Page) ([]api.HoldRecord, string, error) {
	q := searchIn(v)
	q.where(filter.Principal != uuid.Nil, "principal_id = $%d", filter.Principal)
	q.where(filter.Kind != "", "kind = $%d", filter.Kind)
	q.where(!filter.At.IsZero(), "since <= $%[1]d AND (ended_at IS NULL OR ended_at > $%[1]d)", filter.At)
	scan := func(row pgx.CollectableRow) (record api.HoldRecord, err error) {
		var ended pgtype.Timestamptz
		err = row.Scan(&record, &ended)
		record.EndedAt = ended.Time.UTC()
		return record, err
	}
	return newestFirst(ctx, s, q, page, scan, "SELECT record, ended_at FROM holds", "id", func(record api.HoldRecord) uuid.UUID {
		var id governance.HoldID
		id.Parse(record.HoldID)
		return id.Key
	})
}
