// Package kinds turns requests into steps, and knows the resources that steps are
// about. A kind only expands. A resource compares, and has a strategy that writes it.
//
// docs/adding-a-kind.md has the recipe for a new kind.
package kinds

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// Planner plans requests.
type Planner struct {
	Azure *azure.Connector
	// Installation seeds the names of what Tenantry makes, and marks it as its own.
	Installation uuid.UUID
	Blueprints   Blueprints
	// Rules say what a caller may learn of other tenants.
	Rules *auth.Source
	// Held reads an assignment, or nil, without its lock: enough to warn, to forecast,
	// and to stand in for what Azure does not show yet.
	Held func(context.Context, governance.AssignmentID) (*governance.Assignment, error)
	// HeldIn reads all that a tenant holds in a subscription, in the same way.
	HeldIn func(context.Context, uuid.UUID, armid.Scope) ([]*governance.Assignment, error)
}

// Order is one request to plan.
type Order struct {
	Tenant *governance.Tenant
	Input  *api.RequestInput
	// Offboarding says that it is one of many that end everything, in a working order.
	Offboarding bool
}

// Planned is what an order comes to, or why it cannot be done.
type Planned struct {
	Kind api.Kind
	Plan governance.Plan
	Err  error
}

// Readable returns the tenant in which a subscription is at home, if the caller
// may read there, and otherwise nil. It tries the given tenant first.
type Readable func(ctx context.Context, first *governance.Tenant, subscription uuid.UUID) (*governance.Tenant, error)

// provides returns the key under which later requests of a batch find what this one makes.
func provides(kind *governance.Kind, in *api.RequestInput) string {
	scope, _ := armid.ParseScope(kind.Text(in, "scope")) // a bad scope is refused when its request is planned
	if kind.Access == governance.AccessForManager {
		return delegationKey(scope)
	}
	return armid.ID{Scope: scope, Type: kind.Resource.Type, Name: strings.TrimSpace(kind.Text(in, "name"))}.Key()
}

// readPatience is how long planning waits for ARM's read budget before it tells the caller to come back.
const readPatience = 15 * time.Second

// Plan checks each order against Azure and expands it. Orders are planned at the
// same time, but one that uses what an earlier one makes waits for that plan.
func (p *Planner) Plan(ctx context.Context, readable Readable, orders ...Order) []Planned {
	b := &batch{planned: make([]Planned, len(orders)), providers: map[provision][]provider{}}
	plannings := make([]*planning, len(orders))
	for i, order := range orders {
		one := &planning{Planner: p, Order: order, ctx: azure.Patient(ctx, readPatience), readable: readable, batch: b, position: i}
		plannings[i], one.kinds = one, governance.KindsIn(order.Input)
		if len(one.kinds) == 1 && len(orders) > 1 {
			one.done = make(chan struct{})
			key := provision{order.Tenant.ID, provides(one.kinds[0], order.Input)}
			b.providers[key] = append(b.providers[key], provider{i, one.done})
		}
	}
	var running sync.WaitGroup
	for _, one := range plannings[1:] {
		running.Go(one.run)
	}
	plannings[0].run()
	running.Wait()
	return b.planned
}

// batch lets a request use what an earlier one makes.
type batch struct {
	planned   []Planned
	providers map[provision][]provider
}

type provision struct {
	tenant uuid.UUID
	key    string
}

type provider struct {
	position int
	done     chan struct{}
}

// earlier returns the plans of the batch's earlier requests that provide key, in
// order. If one was refused, the batch is, and so this request says no more.
func (p *planning) earlier(key string) (plans []*governance.Plan) {
	for _, provider := range p.batch.providers[provision{p.Tenant.ID, key}] {
		if provider.position >= p.position {
			break
		}
		<-provider.done
		planned := &p.batch.planned[provider.position]
		if planned.Err != nil {
			p.fail(governance.Refuse(governance.Invalid, p.root, "DependencyRefused",
				"It builds on request %d of this batch, which was refused.", provider.position))
			return nil
		}
		plans = append(plans, &planned.Plan)
	}
	return plans
}

func kindNames(kinds []*governance.Kind) string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = string(k.Name)
	}
	return strings.Join(names, " and ")
}
