package sandbox

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	managingTenant = "home"
	// registeredAtOnce is large because the store commits changes that arrive together as one.
	registeredAtOnce = 1000
)

// register goes straight to the store, so the simulator has seen no call when the sandbox is ready.
func register(ctx context.Context, db *store.Store, tenants []azuresim.Tenant) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(registeredAtOnce)
	for _, tenant := range tenants {
		group.Go(func() error {
			id := uuid.MustParse(tenant.ID)
			err := db.UpdateTenant(ctx, id, func(ledger store.TenantLedger) error {
				ledger.SaveTenant(id, settings(tenant))
				return nil
			})
			// A customer's subscriptions cannot be seen until they are delegated.
			if err != nil || (settings(tenant).Access == api.AccessLighthouse && !tenant.Delegated) {
				return err
			}
			return db.SaveSubscriptions(ctx, id, subscriptions(tenant))
		})
	}
	return group.Wait()
}

func settings(tenant azuresim.Tenant) api.TenantInput {
	input := api.TenantInput{
		DisplayName: tenant.Name, Access: api.Access(tenant.Access), Credential: tenant.Name,
		Location: "westeurope", Labels: tenant.Labels,
	}
	if input.Access == api.AccessLighthouse {
		input.Credential = managingTenant
		if tenant.Credential != nil {
			input.CustomerCredential = tenant.Name
		}
	}
	return input
}

func subscriptions(tenant azuresim.Tenant) []api.Subscription {
	all := make([]api.Subscription, len(tenant.Subscriptions))
	for i, id := range tenant.Subscriptions {
		all[i] = api.Subscription{SubscriptionID: uuid.MustParse(id), DisplayName: fmt.Sprintf("%s-%d", tenant.Name, i+1), State: "Enabled"}
	}
	return all
}
