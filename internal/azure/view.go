package azure

import "github.com/tenantry/tenantry/internal/api"

// View is the subscription as the API shows it.
func (s Subscription) View() api.Subscription {
	return api.Subscription{SubscriptionID: s.ID, DisplayName: s.DisplayName, State: s.State}
}
