package azure

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"
)

// A list of so many subscriptions is too dear to repeat for each tenant in it.
const longList = 100

// subscriptionList is one listing of all that a token sees. ARM cannot list one
// customer's alone, so a listing for each of a fleet would take the square of its size.
type subscriptionList struct {
	// number says how many of the token's listings had begun, this one included.
	number   uint64
	at       time.Time
	all      []Subscription
	byTenant map[uuid.UUID][]Subscription
}

// subscriptionLists runs one token's listings, one at a time.
type subscriptionLists struct {
	begun   atomic.Uint64
	running singleflight.Group
	last    atomic.Pointer[subscriptionList]
}

// Subscriptions asks ARM for the subscriptions that are at home in the client's tenant.
func (c *Client) Subscriptions(ctx context.Context) ([]Subscription, error) {
	list, err := c.freshList(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Clone(list.byTenant[c.tenant]), nil
}

// RecentSubscriptions is Subscriptions, but takes them from a long list of the last HomeLifetime if that had any.
func (c *Client) RecentSubscriptions(ctx context.Context) ([]Subscription, error) {
	list := c.session.subscriptions.last.Load()
	if list != nil && len(list.all) >= longList && time.Since(list.at) < c.connector.options.HomeLifetime && len(list.byTenant[c.tenant]) > 0 {
		return slices.Clone(list.byTenant[c.tenant]), nil
	}
	return c.Subscriptions(ctx)
}

// VisibleSubscriptions asks ARM for all that the token sees, in whichever tenant. They are not for a caller's eyes.
func (c *Client) VisibleSubscriptions(ctx context.Context) ([]Subscription, error) {
	list, err := c.freshList(ctx)
	if err != nil {
		return nil, err
	}
	return list.all, nil
}

// freshList returns a listing that began after it was called. All who ask while one runs share the next.
func (c *Client) freshList(ctx context.Context) (*subscriptionList, error) {
	lists, lister := &c.session.subscriptions, c.tokensClient()
	tooOld := lists.begun.Load()
	for {
		list, err := share(ctx, lister, &lists.running, "", func(ctx context.Context) (*subscriptionList, error) {
			if last := lists.last.Load(); last != nil && last.number > tooOld {
				return last, nil
			}
			return lister.listSubscriptions(ctx)
		})
		// A listing's failure is as much out of date as its content.
		if list == nil || list.number > tooOld {
			return list, err
		}
	}
}

// tokensClient is the client of the token's own tenant, for what is the same in all tenants that the token reaches.
func (c *Client) tokensClient() *Client {
	return c.connector.client(route{c.session, c.session.tenant})
}

// listSubscriptions returns the listing's number even if it fails.
func (c *Client) listSubscriptions(ctx context.Context) (list *subscriptionList, err error) {
	lists := &c.session.subscriptions
	list = &subscriptionList{number: lists.begun.Add(1), at: time.Now(), byTenant: map[uuid.UUID][]Subscription{}}
	if list.all, err = gather(c.pages(ctx, subscriptionType, "/subscriptions", nil), parseSubscription); err != nil {
		return list, err
	}
	for _, s := range list.all {
		c.connector.caches.homes.put(c.homeKey(s.ID), s, list.at)
		list.byTenant[s.TenantID] = append(list.byTenant[s.TenantID], s)
	}
	lists.last.Store(list)
	return list, nil
}
