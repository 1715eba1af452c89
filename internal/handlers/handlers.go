// Package handlers turns the API's operations into calls, and their results into
// answers. Package edge has checked each call against the OpenAPI document, and
// writes any error as a problem.
package handlers

import (
	"context"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/tenants"
)

// Core is what the handlers of every feature work with.
type Core struct {
	Store   *store.Store
	Rules   *auth.Source
	Intake  *intake.Intake
	Tenants *tenants.Service
	// Stopping is closed when calls that wait should be answered at once.
	Stopping <-chan struct{}
}

// Server implements api.StrictServerInterface.
type Server struct {
	*Core
	*Blueprints
	*Customers
	*Drift
	*Rollouts
	*Webhooks
}

var errNoRule = governance.Refuse(governance.Forbidden, "", "Forbidden", "No rule gives you any right.")

// visible returns the tenants in which the caller has one of the rights or, given
// none, any. The filter may be zero. A caller whom no rule names gets no answer at all.
func (c *Core) visible(ctx context.Context, filter uuid.UUID, rights ...auth.Right) (store.Visible, error) {
	rules, caller := c.Rules.Rules(), edge.Caller(ctx)
	if rules.Tenants(caller).IsEmpty() {
		return store.Visible{}, errNoRule
	}
	v, err := c.Store.Select(ctx, rules.Tenants(caller, rights...))
	return v.Within(filter), err
}

// key returns the call's idempotency key.
func key(ctx context.Context, name string) store.Key {
	if name == "" {
		return store.Key{}
	}
	return store.Key{Caller: edge.Caller(ctx), Name: name, Fingerprint: edge.Fingerprint(ctx)}
}

// GetMe implements api.StrictServerInterface.
func (c *Core) GetMe(ctx context.Context, _ api.GetMeRequestObject) (api.GetMeResponseObject, error) {
	caller := edge.Caller(ctx)
	return api.GetMe200JSONResponse{
		TenantID: caller.TenantID, ObjectID: caller.ObjectID, Name: caller.Name, Groups: caller.Groups, Roles: caller.Roles,
		Rights: c.Rules.Rules().Entitlements(caller),
	}, nil
}
