package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const tenantColumns = "tenant_id, position, settings, paused, halted, offboarded, has_offboardings, backlog, crowded"

func scanTenant(row pgx.CollectableRow) (*governance.Tenant, error) {
	t := &governance.Tenant{}
	return t, row.Scan(raw(&t.ID), raw(&t.Position), &t.TenantInput, &t.Paused, &t.Halted, &t.Offboarded, &t.HasOffboardings, &t.Backlog, &t.Crowded)
}

// Tenant returns a registered tenant, or nil.
func (s *Store) Tenant(ctx context.Context, id uuid.UUID) (*governance.Tenant, error) {
	return one(ctx, s, Only(id), scanTenant, "SELECT "+tenantColumns+" FROM tenants WHERE tenant_id = $1", id)
}

// TenantWith returns the tenant in which a subscription was last seen, or nil.
func (s *Store) TenantWith(ctx context.Context, v Visible, subscription uuid.UUID) (*governance.Tenant, error) {
	return one(ctx, s, v, scanTenant, "SELECT "+tenantColumns+`
		FROM tenants JOIN subscriptions USING (tenant_id) WHERE subscription_id = $1 AND NOT unreachable`, subscription)
}

// TenantsNamed returns the registered tenants whose own id, or a subscription's, is among these.
func (s *Store) TenantsNamed(ctx context.Context, ids []uuid.UUID) ([]uuid.UUID, error) {
	return collect(ctx, s, Everything, pgx.RowTo[uuid.UUID], `
		SELECT tenant_id FROM tenants WHERE tenant_id = ANY($1)
		UNION SELECT tenant_id FROM subscriptions WHERE subscription_id = ANY($1) AND NOT unreachable`, ids)
}

// Tenants returns a page of tenants, newest first, and the next page's cursor.
func (s *Store) Tenants(ctx context.Context, v Visible, page Page) ([]*governance.Tenant, string, error) {
	return newestFirst(ctx, s, searchIn(v), page, scanTenant, "SELECT "+tenantColumns+" FROM tenants", "position",
		func(t *governance.Tenant) uuid.UUID { return t.Position })
}

// AllTenants returns every tenant that v sees.
func (s *Store) AllTenants(ctx context.Context, v Visible) ([]*governance.Tenant, error) {
	return All(func(page Page) ([]*governance.Tenant, string, error) { return s.Tenants(ctx, v, page) })
}

// Tenant returns the change's tenant, or nil if it is not registered. A change to its Paused or Halted is kept.
func (l TenantLedger) Tenant(id uuid.UUID) *governance.Tenant { return l.all.Tenant(id) }

// SaveTenant registers a tenant or replaces its settings. The ledger goes on showing the old ones.
func (l TenantLedger) SaveTenant(id uuid.UUID, settings api.TenantInput) {
	if l.Tenant(id) != nil {
		l.all.exec("UPDATE tenants SET settings = $2 WHERE tenant_id = $1", id, settings)
		return
	}
	// There is no row to lock yet. Of two that register it at once, the second fails here.
	l.all.exec("INSERT INTO tenants (tenant_id, position, settings) VALUES ($1, $2, $3)", id, governance.NewKey(), settings)
	l.all.inheritOffboardings(id)
}

// DeleteTenant ends a tenant's registration.
func (l TenantLedger) DeleteTenant(id uuid.UUID) {
	l.all.exec("DELETE FROM tenants WHERE tenant_id = $1", id)
}

// HoldsAnything reports whether the tenant has an assignment that is held, or that a late write may yet bring back.
func (l TenantLedger) HoldsAnything(tenant uuid.UUID) (holds bool) {
	l.all.query(func(batch *pgx.Batch) {
		batch.Queue(`SELECT EXISTS (
			SELECT FROM assignments WHERE tenant_id = $1 AND (status NOT IN ('Removed', 'Released') OR check_at IS NOT NULL))`, tenant,
		).QueryRow(func(row pgx.Row) error { return row.Scan(&holds) })
	})
	return holds
}

// SaveSubscriptions notes subscriptions that ARM shows at home in a tenant, if that is still registered.
func (s *Store) SaveSubscriptions(ctx context.Context, tenant uuid.UUID, seen []api.Subscription) error {
	var ids [][16]byte
	var names, states []string
	for _, subscription := range seen {
		ids, names, states = append(ids, subscription.SubscriptionID), append(names, subscription.DisplayName), append(states, subscription.State)
	}
	return s.UpdateTenant(ctx, tenant, func(l TenantLedger) error {
		l.all.exec(`
			INSERT INTO subscriptions AS s (tenant_id, subscription_id, display_name, state)
			SELECT t.tenant_id, n.* FROM tenants t, unnest($2::uuid[], $3::text[], $4::text[]) n WHERE t.tenant_id = $1
			ON CONFLICT (tenant_id, subscription_id) DO UPDATE SET display_name = excluded.display_name, state = excluded.state
			WHERE (s.display_name, s.state) <> (excluded.display_name, excluded.state)`, tenant, ids, names, states)
		return nil
	})
}

// Subscriptions returns the subscriptions that have been seen in each tenant.
func (s *Store) Subscriptions(ctx context.Context, v Visible) (map[uuid.UUID][]api.Subscription, error) {
	byTenant := map[uuid.UUID][]api.Subscription{}
	scan := func(row pgx.CollectableRow) (none struct{}, err error) {
		var tenant uuid.UUID
		var sub api.Subscription
		err = row.Scan(raw(&tenant), raw(&sub.SubscriptionID), &sub.DisplayName, &sub.State, &sub.Unreachable, &sub.Warnings)
		byTenant[tenant] = append(byTenant[tenant], sub)
		return none, err
	}
	_, err := find(ctx, s, searchIn(v), scan,
		"SELECT tenant_id, subscription_id, display_name, state, unreachable, warnings FROM subscriptions", "tenant_id, subscription_id", 1<<31)
	return byTenant, err
}

// Installation returns the state shared by all tenants.
func (s *Store) Installation(ctx context.Context) (api.Installation, error) {
	return one(ctx, s, Visible{}, func(row pgx.CollectableRow) (i api.Installation, err error) {
		err = row.Scan(&i.InstallationID, &i.Paused, &i.Halted)
		return i, err
	}, "SELECT installation_id, paused, halted FROM installation")
}

// Pause makes grants wait in every tenant.
func (l TenantLedger) Pause() { l.all.exec("UPDATE installation SET paused = true") }

// Halt stops all writes to Azure after a restore, removals included. It also does what SkipLostEvents does.
func (l TenantLedger) Halt() {
	l.all.exec("UPDATE installation SET halted = true")
	l.all.skipsEvents = true
}

// Resume ends a pause and a halt.
func (l TenantLedger) Resume() { l.all.exec("UPDATE installation SET paused = false, halted = false") }
