package tenants

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Discover returns Tenantry's own principals, and the tenants that its
// credentials see, may serve, and are not registered.
func (s *Service) Discover(ctx context.Context, caller governance.Caller) (api.Discovery, error) {
	found := api.Discovery{Credentials: []api.DiscoveredCredential{}, Tenants: []api.DiscoveredTenant{}}
	if !s.Rules.Rules().Tenants(caller, auth.Read, auth.ManageTenants).All {
		return found, governance.Refuse(governance.Forbidden, "", "Forbidden", "Discovery needs the right to read or manage all tenants.")
	}
	registered, err := s.Store.AllTenants(ctx, store.Everything)
	if err != nil {
		return found, err
	}
	known := map[uuid.UUID]bool{}
	for _, tenant := range registered {
		known[tenant.ID] = true
	}

	places := map[uuid.UUID]int{}
	for _, sighting := range s.Azure.Discover(ctx) {
		credential := api.DiscoveredCredential{Name: sighting.Credential, TenantID: sighting.TenantID, PrincipalID: sighting.PrincipalID}
		if sighting.Err != nil {
			credential.Error = sighting.Err.Error()
		}
		found.Credentials = append(found.Credentials, credential)
		for _, subscription := range sighting.Subscriptions {
			route := api.TenantInput{Access: api.AccessLighthouse, Credential: sighting.Credential}
			if subscription.TenantID == sighting.TenantID {
				route.Access = api.AccessDirect
			}
			if known[subscription.TenantID] || len(s.Azure.CheckTenant(&governance.Tenant{ID: subscription.TenantID, TenantInput: route})) > 0 {
				continue
			}
			place, seen := places[subscription.TenantID]
			if !seen {
				place, places[subscription.TenantID] = len(found.Tenants), len(found.Tenants)
				found.Tenants = append(found.Tenants, api.DiscoveredTenant{TenantID: subscription.TenantID, Access: route.Access, Credential: route.Credential})
			}
			if tenant := &found.Tenants[place]; !slices.ContainsFunc(tenant.Subscriptions, func(s api.Subscription) bool { return s.SubscriptionID == subscription.ID }) {
				tenant.Subscriptions = append(tenant.Subscriptions, subscription.View())
			}
		}
	}
	return found, nil
}
