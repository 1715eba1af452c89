package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/governance"
)

// Awaited is a request that awaits a customer.
type Awaited struct {
	ID governance.RequestID
	// Left is the time until it lapses.
	Left time.Duration
}

// AwaitingCustomers returns the requests that await a customer, oldest first.
func (s *Store) AwaitingCustomers(ctx context.Context) ([]Awaited, error) {
	return collect(ctx, s, Everything, func(row pgx.CollectableRow) (awaited Awaited, err error) {
		err = row.Scan(raw(&awaited.ID.Tenant), raw(&awaited.ID.Key), &awaited.Left)
		return awaited, err
	}, "SELECT tenant_id, id, lapses_at - now() FROM requests WHERE status = 'AwaitingCustomer' ORDER BY id")
}
