// Package customers is for tenants that Tenantry reaches through Lighthouse: it
// hands them templates, watches for what they deploy, and verifies what they have allowed.
package customers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// LookEvery is how often Azure is asked about a request that has just begun to wait.
	LookEvery = 2 * time.Second
	// The pause doubles up to rarestLook, keeping under a share of the time waited.
	rarestLook = 64 * LookEvery
	waitShare  = 30

	readsAtOnce = 8
)

// Service works for callers whose rights have been checked.
type Service struct {
	Store   *store.Store
	Planner *kinds.Planner
}

// Watcher returns the chore that moves on the requests whose customers have acted. Any number of replicas may run it.
func (s *Service) Watcher() func(context.Context) error {
	var last time.Time
	return func(ctx context.Context) error {
		awaited, err := s.Store.AwaitingCustomers(ctx)
		if err != nil {
			return err
		}
		now := time.Now()
		var ids []governance.RequestID
		for _, one := range awaited {
			if due(governance.CustomerPatience-one.Left, last, now) {
				ids = append(ids, one.ID)
			}
		}
		if last = now; len(ids) == 0 {
			return nil
		}
		return s.look(ctx, ids)
	}
}

// due reports whether a request's turn has come since the last round. Turns fall
// on the clock's multiples of the pause, so that requests share one list of subscriptions.
func due(waited time.Duration, last, now time.Time) bool {
	pause := LookEvery
	for pause < rarestLook && 2*pause*waitShare <= waited {
		pause *= 2
	}
	return now.Truncate(pause).After(last)
}

// homes says in which tenant each subscription that a token sees is at home.
type homes func() (map[uuid.UUID]uuid.UUID, error)

func listHomes(ctx context.Context, arm *azure.Client) homes {
	return sync.OnceValues(func() (map[uuid.UUID]uuid.UUID, error) {
		visible, err := arm.VisibleSubscriptions(ctx)
		found := make(map[uuid.UUID]uuid.UUID, len(visible))
		for _, subscription := range visible {
			found[subscription.ID] = subscription.TenantID
		}
		return found, err
	})
}

func (s *Service) look(ctx context.Context, ids []governance.RequestID) error {
	requests, err := s.Store.RequestsByID(ctx, ids)
	if err != nil {
		return err
	}
	byTenant := map[uuid.UUID][]*governance.Request{}
	var tenantIDs []uuid.UUID
	for _, r := range requests {
		if byTenant[r.ID.Tenant] = append(byTenant[r.ID.Tenant], r); len(byTenant[r.ID.Tenant]) == 1 {
			tenantIDs = append(tenantIDs, r.ID.Tenant)
		}
	}
	tenants, err := s.Store.AllTenants(ctx, store.Only(tenantIDs...))
	if err != nil {
		return err
	}

	type token struct {
		credential string
		// direct is the tenant of the token, unless it is the credential's own.
		direct uuid.UUID
	}
	lists := map[token]homes{}
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, tenant := range tenants {
		arm, routeErr := s.Planner.Azure.For(tenant)
		if err = errors.Join(err, routeErr); routeErr != nil {
			continue
		}
		key := token{credential: tenant.Credential}
		if !tenant.Lighthouse() {
			key.direct = tenant.ID
		}
		if lists[key] == nil {
			lists[key] = listHomes(ctx, arm)
		}
		list := lists[key]
		// One tenant's requests go in turn, so that two for one delegation are queued in their order.
		group.Go(func() (err error) {
			for _, r := range byTenant[tenant.ID] {
				err = errors.Join(err, s.record(ctx, r, observe(s.Planner.For(ctx, r.Caller), arm, list, r)))
			}
			return err
		})
	}
	return errors.Join(err, group.Wait())
}

// finding is what a look at Azure means for a request. Its zero value is no news.
type finding struct {
	deployed bool
	failure  *api.Failure
	detail   string
}

func observe(ctx context.Context, arm *azure.Client, list homes, r *governance.Request) finding {
	scope := r.Step(r.TargetPosition()).Scope
	subscription, _ := scope.Subscription()
	found, err := list()
	var sighting kinds.Sighting
	// For any other caller, another tenant's subscription stays unseen until the request lapses, as an unknown one does.
	if home, visible := found[subscription]; visible && home != r.ID.Tenant && azure.RevealsWrongTenant(ctx) {
		return finding{failure: &api.Failure{Code: azure.CodeWrongTenant, Message: fmt.Sprintf(
			"The subscription %s has turned up in another tenant than this request's. If the template was deployed there, that delegation stands, and Tenantry does not look after it.", subscription)}}
	} else if home == r.ID.Tenant {
		sighting, err = kinds.Sight(ctx, arm, r)
	}
	switch refusal := azure.AsError(err); {
	case refusal != nil && (refusal.Cause == azure.Credential || refusal.Cause == ""):
		return finding{detail: fmt.Sprintf("Tenantry cannot see whether the customer has deployed the template (%s). POST /v1/tenants/%s/verify says more.", refusal.Failure().Code, r.ID.Tenant)}
	case err != nil: // it passes, and the next look will tell
		return finding{}
	case sighting.Standing != nil && sighting.Standing.InForce() && len(sighting.Differences) == 0:
		return finding{deployed: true}
	default:
		return finding{detail: describe(r, sighting)}
	}
}

func (s *Service) record(ctx context.Context, seen *governance.Request, f finding) error {
	if f == (finding{}) || (seen.Waiting != nil && f == finding{detail: seen.Waiting.Detail}) {
		return nil
	}
	return s.Store.Update(ctx, store.Of(seen.ID), func(l governance.Ledger) error {
		switch r := l.Request(seen.ID); {
		case r.Status != api.RequestStatusAwaitingCustomer || !r.LapsesAt.After(l.Now()):
		case f.deployed:
			governance.Enqueue(l, r)
		case f.failure != nil:
			governance.Finish(l, r, governance.Failed(f.failure))
		default:
			r.Waiting.Detail = f.detail
		}
		return nil
	})
}
