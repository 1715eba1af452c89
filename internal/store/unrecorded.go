package store

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// NoteUnrecorded reports whether this is the first notice of an object. One that was made again under the same id is another.
func (l DriftLedger) NoteUnrecorded(tenant uuid.UUID, azureID string, createdOn time.Time) bool {
	key := digest(strings.ToLower(azureID) + " " + createdOn.UTC().Format(time.RFC3339))
	return l.alters("INSERT INTO unrecorded VALUES ($1, $2, now()) ON CONFLICT DO NOTHING", tenant, key)
}

// HaltedTenants returns the tenants that wait for an operator to resume them after a restore.
func (s *Store) HaltedTenants(ctx context.Context) ([]uuid.UUID, error) {
	return collect(ctx, s, Everything, pgx.RowTo[uuid.UUID], "SELECT tenant_id FROM tenants WHERE halted")
}

// SkipLostEvents moves the events' numbers past any that a restore has lost, or a reader would skip
// the new ones: to the microseconds since 1970, which no earlier life of the database has reached.
func (l DriftLedger) SkipLostEvents() { l.skipsEvents = true }
