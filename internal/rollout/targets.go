package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	maxTargets = 20_000
	// maxRequests bounds the targets times the requests for each.
	maxRequests = 250_000

	listsAtOnce  = 64
	listPatience = 30 * time.Second
)

// place is a subscription that has been chosen. It is zero for a tenant in which none can be seen.
type place struct {
	tenant       *governance.Tenant
	subscription uuid.UUID
}

// fleet is the tenants in which a caller has any right. No other exists for their rollout.
type fleet struct {
	tenants       map[uuid.UUID]*governance.Tenant
	subscriptions map[uuid.UUID][]api.Subscription
	homes         map[uuid.UUID]*governance.Tenant
	// unlisted says why a tenant's subscriptions could not be listed just now.
	unlisted map[uuid.UUID]error
}

func (s *Service) fleetOf(ctx context.Context, known governance.TenantSelection) (*fleet, error) {
	visible, err := s.Store.Select(ctx, known)
	if err != nil {
		return nil, err
	}
	tenants, err := s.Store.AllTenants(ctx, visible)
	if err != nil {
		return nil, err
	}
	f := &fleet{tenants: byID(tenants), homes: map[uuid.UUID]*governance.Tenant{}, unlisted: map[uuid.UUID]error{}}
	f.subscriptions, err = s.Store.Subscriptions(ctx, visible)
	for _, tenant := range tenants {
		for _, subscription := range f.subscriptions[tenant.ID] {
			if id := subscription.SubscriptionID; f.homes[id] == nil || !subscription.Unreachable {
				f.homes[id] = tenant
			}
		}
	}
	return f, err
}

// choose returns a rollout's targets, in the order in which they run.
func (s *Service) choose(ctx context.Context, f *fleet, b *baseline) ([]place, error) {
	selector := &b.Targets
	var faults governance.Faults
	excluded := map[uuid.UUID]bool{}
	for _, id := range selector.Exclude {
		excluded[id] = true
	}
	tenants := slices.DeleteFunc(f.selected(selector, &faults), func(t *governance.Tenant) bool { return excluded[t.ID] || t.Offboarded })
	toList := tenants
	if slices.ContainsFunc(selector.SubscriptionIds, func(id uuid.UUID) bool { return f.homes[id] == nil }) {
		toList = slices.Collect(maps.Values(f.tenants))
	}
	if err := s.refresh(ctx, f, toList); err != nil {
		return nil, err
	}

	var places []place
	taken, targeted := map[place]bool{}, map[uuid.UUID]bool{}
	add := func(p place) {
		if !taken[p] && !excluded[p.tenant.ID] && !excluded[p.subscription] && !p.tenant.Offboarded {
			taken[p], targeted[p.tenant.ID], places = true, true, append(places, p)
		}
	}
	for i, id := range selector.SubscriptionIds {
		if f.homes[id] == nil {
			faults.Add(governance.Pointer("/targets/subscriptionIds", i), "TargetNotFound", "The subscription %s is not seen in any tenant in which you have a right.", id)
			continue
		}
		add(place{f.homes[id], id})
	}
	for _, tenant := range tenants {
		if len(f.subscriptions[tenant.ID]) == 0 {
			add(place{tenant: tenant})
		}
		for _, subscription := range f.subscriptions[tenant.ID] {
			add(place{tenant, subscription.SubscriptionID})
		}
	}

	// A mistyped exclusion would let the change land where it was not meant to.
	for i, id := range selector.Exclude {
		if f.tenants[id] == nil && f.homes[id] == nil {
			faults.Add(governance.Pointer("/targets/exclude", i), "TargetNotFound", "%s is no tenant or subscription in which you have a right.", id)
		}
	}
	for _, tenant := range slices.SortedFunc(maps.Keys(b.overrides), compareIDs) {
		if !targeted[tenant] && (f.tenants[tenant] == nil || !f.tenants[tenant].Offboarded) {
			faults.Add(b.overrides[tenant].pointer, "OverrideUnused", "No target is in this tenant. Add it to the targets, or leave its override out.")
		}
	}
	if len(places) == 0 && len(faults) == 0 {
		faults.Add("/targets", "NoTargets", "The targets select no subscription. GET /v1/tenants shows your tenants and their labels. Those that are offboarded are never selected.")
	} else if len(places) > maxTargets || len(places)*len(b.Requests) > maxRequests {
		faults.Add("/targets", "TooManyTargets", "A rollout has at most %d targets and %d requests in all, and this has %d targets of %d each. Split it.",
			maxTargets, maxRequests, len(places), len(b.Requests))
	}
	return places, faults.Err(governance.Invalid)
}

// selected returns the tenants named, then those that have the labels.
func (f *fleet) selected(selector *api.RolloutSelector, faults *governance.Faults) (tenants []*governance.Tenant) {
	for i, id := range selector.TenantIds {
		if f.tenants[id] == nil {
			faults.Add(governance.Pointer("/targets/tenantIds", i), "TargetNotFound", "The tenant %s is not registered, or you have no right in it.", id)
			continue
		}
		tenants = append(tenants, f.tenants[id])
	}
	if len(selector.Labels) == 0 {
		return tenants
	}
	named := len(tenants)
	for _, id := range slices.SortedFunc(maps.Keys(f.tenants), compareIDs) {
		if f.tenants[id].HasLabels(selector.Labels) {
			tenants = append(tenants, f.tenants[id])
		}
	}
	if len(tenants) == named {
		faults.Add("/targets/labels", "NoTargets", "No tenant in which you have a right has all of these labels. GET /v1/tenants shows theirs.")
	}
	return tenants
}

func compareIDs(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) }

// refresh adds the subscriptions that have appeared in these tenants. One list
// serves all the customers that a credential reaches through Lighthouse.
func (s *Service) refresh(ctx context.Context, f *fleet, tenants []*governance.Tenant) error {
	type token struct {
		credential string
		tenant     uuid.UUID
	}
	groups := map[token][]*governance.Tenant{}
	for _, tenant := range tenants {
		key := token{credential: tenant.Credential}
		if !tenant.Lighthouse() {
			key.tenant = tenant.ID
		}
		groups[key] = append(groups[key], tenant)
	}
	var mu sync.Mutex
	var lists, saves errgroup.Group
	lists.SetLimit(listsAtOnce)
	for _, group := range groups {
		lists.Go(func() error {
			listed, err := s.list(ctx, group)
			mu.Lock()
			defer mu.Unlock()
			for _, tenant := range group {
				if f.unlisted[tenant.ID] = err; f.learn(tenant, listed[tenant.ID]) {
					saves.Go(func() error { return s.Store.SaveSubscriptions(ctx, tenant.ID, listed[tenant.ID]) })
				}
			}
			return nil
		})
	}
	_ = lists.Wait() // a list's failure is noted on its tenants
	return saves.Wait()
}

// list returns the subscriptions by tenant that the token of these tenants sees.
func (s *Service) list(ctx context.Context, tenants []*governance.Tenant) (listed map[uuid.UUID][]api.Subscription, err error) {
	ctx, cancel := context.WithTimeout(azure.Patient(ctx, listPatience), listPatience)
	defer cancel()
	var arm *azure.Client
	for _, tenant := range tenants {
		if arm, err = s.Planner.Azure.For(tenant); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	visible, err := arm.VisibleSubscriptions(ctx)
	listed = map[uuid.UUID][]api.Subscription{}
	for _, subscription := range visible {
		listed[subscription.TenantID] = append(listed[subscription.TenantID], subscription.View())
	}
	return listed, err
}

// learn notes a tenant's subscriptions, and reports whether any was new.
func (f *fleet) learn(tenant *governance.Tenant, listed []api.Subscription) (news bool) {
	for _, subscription := range listed {
		if id := subscription.SubscriptionID; f.homes[id] != tenant {
			f.homes[id], f.subscriptions[tenant.ID], news = tenant, append(f.subscriptions[tenant.ID], subscription), true
		}
	}
	return news
}

// target is a place before it is planned.
func (f *fleet) target(position int, p place) *store.RolloutTarget {
	t := &store.RolloutTarget{Position: position, Tenant: p.tenant.ID, Subscription: p.subscription, TenantName: p.tenant.DisplayName, Status: api.RolloutTargetStatusPending}
	if err := f.unlisted[t.Tenant]; err != nil {
		t.Warnings = []string{fmt.Sprintf("The tenant's subscriptions could not be listed, so any new ones are not targets: %v", err)}
	}
	return t
}

var errNoSubscription = governance.Refuse(governance.Invalid, "/targets", "NoSubscription",
	"No subscription could be seen in this tenant at submission. Delegate one and submit the rollout again, or exclude the tenant.")
