package azuresim

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"strings"
)

type tenantReference struct {
	TenantID string `json:"tenantId"`
}

type subscriptionAnswer struct {
	ID                  string            `json:"id"`
	SubscriptionID      string            `json:"subscriptionId"`
	TenantID            string            `json:"tenantId"`
	DisplayName         string            `json:"displayName"`
	State               string            `json:"state"`
	AuthorizationSource string            `json:"authorizationSource"`
	ManagedByTenants    []tenantReference `json:"managedByTenants"`
	Policies            map[string]string `json:"subscriptionPolicies"`
}

var subscriptionPolicies = map[string]string{"locationPlacementId": "Public_2014-09-01", "quotaId": "PayAsYouGo_2014-09-01", "spendingLimit": "Off"}

func (w *world) describe(sub *subscription) subscriptionAnswer {
	managers := []tenantReference{}
	for _, id := range w.managers(sub) {
		managers = append(managers, tenantReference{id})
	}
	return subscriptionAnswer{"/subscriptions/" + sub.id, sub.id, sub.tenant.id, sub.name, sub.state, "RoleBased", managers, subscriptionPolicies}
}

// sees reports whether the caller holds any role above or inside a subscription.
func (c *call) sees(sub *subscription) bool {
	at, key := c.world.siteOf(sub), "/subscriptions/"+sub.id
	return c.world.subscriptions[sub.id] == sub &&
		slices.ContainsFunc(c.world.rights(c.caller, at), func(r right) bool { return within(r.scope, key) || at.covers(r.scope, key) })
}

func listSubscriptions(c *call) *reply {
	page, reach := c.pager(largestPage), c.at.tenant.reach
	for _, sub := range reach[sort.Search(len(reach), func(i int) bool { return reach[i].id > page.after }):] {
		if c.sees(sub) && !page.offer(sub.id, encode(c.world.describe(sub))) {
			break
		}
	}
	return page.reply()
}

func getSubscription(c *call) *reply {
	if c.at.sub == nil || !c.sees(c.at.sub) {
		return c.forbidden(c.action(), c.id)
	}
	return answer(http.StatusOK, c.world.describe(c.at.sub))
}

// listTenants lists the caller's own tenant, then those that it manages.
func listTenants(c *call) *reply {
	describe := func(t *tenant, category string) map[string]string {
		return map[string]string{"id": "/tenants/" + t.id, "tenantId": t.id, "displayName": t.name, "tenantCategory": category, "tenantType": "AAD"}
	}
	tenants, listed := []map[string]string{describe(c.at.tenant, "Home")}, map[*tenant]bool{c.at.tenant: true}
	if strings.EqualFold(c.query.Get("$includealltenantcategories"), "true") {
		for _, sub := range c.at.tenant.reach {
			if !listed[sub.tenant] && c.sees(sub) {
				tenants, listed[sub.tenant] = append(tenants, describe(sub.tenant, "ProjectedBy")), true
			}
		}
	}
	return listOf(tenants)
}

const registered = "Registered"

type provider struct {
	ID                string     `json:"id"`
	Namespace         string     `json:"namespace"`
	RegistrationState string     `json:"registrationState"`
	ResourceTypes     []struct{} `json:"resourceTypes"`
	Authorizations    []struct{} `json:"authorizations"`
}

// provider returns a namespace's registration. All are registered unless planted otherwise.
func (c *call) provider(namespace string) provider {
	id := c.subscriptionID() + "/providers/" + namespace
	state := registered
	if planted := c.at.shelf().get(parsePath(id)); planted != nil {
		state = cmp.Or(view[provider](planted).RegistrationState, "NotRegistered")
	}
	return provider{id, namespace, state, []struct{}{}, []struct{}{}}
}

func getProvider(c *call) *reply { return answer(http.StatusOK, c.provider(c.name)) }

func listProviders(c *call) *reply {
	var providers []provider
	for _, name := range []string{"Authorization", "KeyVault", "ManagedIdentity", "ManagedServices", "Network", "PolicyInsights", "Resources"} {
		providers = append(providers, c.provider("Microsoft."+name))
	}
	return listOf(providers)
}

func registerProvider(c *call) *reply {
	p := c.provider(c.namespace())
	if p.RegistrationState != registered {
		done := p
		p.RegistrationState, done.RegistrationState = "Registering", registered
		c.world.put(c.at, newObject(p.ID, p))
		c.world.after(c.world.timing.operation, func() { c.world.put(c.at, newObject(p.ID, done)) })
	}
	return answer(http.StatusOK, p)
}

// checkRegistered refuses to create anything of a provider that is not registered.
func (c *call) checkRegistered() *reply {
	if c.method != http.MethodPut || c.provider(c.namespace()).RegistrationState == registered {
		return nil
	}
	cause := armError{Code: "MissingSubscriptionRegistration", Message: "The subscription is not registered to use namespace '" + c.namespace() + "'."}
	detail := cause
	detail.Target = c.namespace()
	cause.Details = []armError{detail}
	return cause.reply(http.StatusConflict)
}
