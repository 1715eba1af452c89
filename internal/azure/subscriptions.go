package azure

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
)

// So many different subscriptions, asked about with no pause, are read by one list.
const manyHomes, homePause = 4, time.Second

// Subscription is what ARM says of a subscription.
type Subscription struct {
	ID uuid.UUID `json:"subscriptionId"`
	// TenantID is where it is at home.
	TenantID    uuid.UUID `json:"tenantId"`
	DisplayName string    `json:"displayName"`
	State       string    `json:"state"`
}

func parseSubscription(object json.RawMessage) (s Subscription, err error) {
	if json.Unmarshal(object, &s) != nil || s.ID == uuid.Nil || s.TenantID == uuid.Nil {
		return s, errors.New("a subscription lacks its id or its tenant")
	}
	s.DisplayName, s.State = clean(s.DisplayName), clean(s.State)
	return s, nil
}

// homeKey is the same for all tenants that one token reaches, so that one list serves them all.
func (c *Client) homeKey(subscription uuid.UUID) cacheKey {
	return cacheKey{route: route{session: c.session}, guid: subscription}
}

// Home returns a scope's subscription if recent evidence shows it at home in the client's tenant.
// Otherwise the error's code is CodeSubscriptionNotVisible, with the cause AuthorizationLag.
// Only under RevealWrongTenant does another tenant's subscription give CodeWrongTenant.
// Above subscriptions, a direct tenant's scope is its own.
func (c *Client) Home(ctx context.Context, scope armid.Scope) (Subscription, error) {
	id, inSubscription := scope.Subscription()
	if !inSubscription {
		return Subscription{}, c.reaches(scope)
	}
	if known, ok := c.knownHome(id); ok {
		return known, nil
	}
	key := cacheKey{route: c.route, guid: id}
	found, err := share(ctx, c, &c.connector.caches.homes.loads, key.String(), func(ctx context.Context) (Subscription, error) {
		return c.findHome(ctx, id)
	})
	switch {
	case err != nil:
		return Subscription{}, err
	case found.TenantID == c.tenant:
		return found, nil
	}
	c.connector.caches.notAtHome.Set(key, struct{}{})
	if found.TenantID != uuid.Nil && RevealsWrongTenant(ctx) {
		return Subscription{}, wrongTenant(id)
	}
	return Subscription{}, notVisible(id)
}

// recheckHome asks Home again before a call in a subscription that it has refused.
// Work may go on without seeing a subscription, as a delegation does, and ARM would answer for another customer's.
func (c *Client) recheckHome(ctx context.Context, path string) error {
	rest, inSubscription := strings.CutPrefix(path, "/subscriptions/")
	text, _, below := strings.Cut(rest, "/")
	id, _ := armid.ParseGUID(text) // what is no GUID has not been refused
	key := cacheKey{route: c.route, guid: id}
	if _, refused := c.connector.caches.notAtHome.Get(key); !refused || !inSubscription || !below {
		return nil
	}
	_, err := c.Home(ctx, armid.SubscriptionScope(id))
	if err == nil {
		c.connector.caches.notAtHome.Delete(key)
	}
	return err
}

// HomeNow is Home for a caller who has reason to doubt the recent evidence.
func (c *Client) HomeNow(ctx context.Context, scope armid.Scope) (Subscription, error) {
	if id, inSubscription := scope.Subscription(); inSubscription {
		c.connector.caches.homes.entries.Delete(c.homeKey(id))
	}
	return c.Home(ctx, scope)
}

func (c *Client) knownHome(id uuid.UUID) (Subscription, bool) {
	known, ok := c.connector.caches.homes.peek(c.homeKey(id))
	return known, ok && known.TenantID == c.tenant
}

// findHome returns a subscription in whichever tenant it is, or zero if ARM hides it.
func (c *Client) findHome(ctx context.Context, id uuid.UUID) (Subscription, error) {
	homes, demand := c.connector.caches.homes, &c.session.homes
	if demand.pays(1, manyHomes, homePause, homes.lifetime) {
		// The list is the token's, not one tenant's, so all share its failure and fall back on their own reads.
		lister := c.tokensClient()
		_ = demand.meet(ctx, lister, homes.lifetime, func(ctx context.Context) error {
			_, err := lister.VisibleSubscriptions(ctx)
			return err
		})
	}
	if known, ok := c.knownHome(id); ok {
		return known, nil
	}

	at, call := time.Now(), c.newCall(subscriptionType, anyCall)
	err := c.send(ctx, call, http.MethodGet, c.address(subscriptionType, armid.SubscriptionScope(id).String(), nil), nil)
	if isHidden(err) {
		return Subscription{}, nil
	}
	if err != nil {
		return Subscription{}, err
	}
	found, err := parseSubscription(call.body)
	if err != nil {
		return Subscription{}, call.unreadable(err)
	}
	homes.put(c.homeKey(id), found, at)
	return found, nil
}
