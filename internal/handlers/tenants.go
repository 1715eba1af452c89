package handlers

import (
	"context"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// ListTenants implements api.StrictServerInterface.
func (c *Core) ListTenants(ctx context.Context, in api.ListTenantsRequestObject) (api.ListTenantsResponseObject, error) {
	visible, err := c.visible(ctx, uuid.Nil)
	if err != nil {
		return nil, err
	}
	views, cursor, err := c.Tenants.List(ctx, visible, store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	return api.ListTenants200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetTenant implements api.StrictServerInterface.
func (c *Core) GetTenant(ctx context.Context, in api.GetTenantRequestObject) (api.GetTenantResponseObject, error) {
	view, err := c.Tenants.Get(ctx, edge.Caller(ctx), in.TenantID)
	return api.GetTenant200JSONResponse{OneTenantJSONResponse: api.OneTenantJSONResponse(view)}, err
}

// PutTenant implements api.StrictServerInterface.
func (c *Core) PutTenant(ctx context.Context, in api.PutTenantRequestObject) (api.PutTenantResponseObject, error) {
	view, created, err := c.Tenants.Put(ctx, edge.Caller(ctx), in.TenantID, *in.Body)
	if created {
		return api.PutTenant201JSONResponse(view), err
	}
	return api.PutTenant200JSONResponse{OneTenantJSONResponse: api.OneTenantJSONResponse(view)}, err
}

// DeleteTenant implements api.StrictServerInterface.
func (c *Core) DeleteTenant(ctx context.Context, in api.DeleteTenantRequestObject) (api.DeleteTenantResponseObject, error) {
	return api.DeleteTenant204Response{}, c.Tenants.Delete(ctx, edge.Caller(ctx), in.TenantID)
}

// PauseTenant implements api.StrictServerInterface.
func (c *Core) PauseTenant(ctx context.Context, in api.PauseTenantRequestObject) (api.PauseTenantResponseObject, error) {
	view, err := c.Tenants.SetPaused(ctx, edge.Caller(ctx), in.TenantID, true)
	return api.PauseTenant200JSONResponse{OneTenantJSONResponse: api.OneTenantJSONResponse(view)}, err
}

// ResumeTenant implements api.StrictServerInterface.
func (c *Core) ResumeTenant(ctx context.Context, in api.ResumeTenantRequestObject) (api.ResumeTenantResponseObject, error) {
	view, err := c.Tenants.SetPaused(ctx, edge.Caller(ctx), in.TenantID, false)
	return api.ResumeTenant200JSONResponse{OneTenantJSONResponse: api.OneTenantJSONResponse(view)}, err
}

// OffboardTenant implements api.StrictServerInterface.
func (c *Core) OffboardTenant(ctx context.Context, in api.OffboardTenantRequestObject) (api.OffboardTenantResponseObject, error) {
	caller := edge.Caller(ctx)
	tenant, err := c.Tenants.Authorize(ctx, caller, in.TenantID, auth.ManageTenants)
	if err != nil {
		return nil, err
	}
	submission := intake.Submission{Caller: caller, DryRun: in.Params.DryRun, Key: key(ctx, in.Params.IdempotencyKey)}
	done, err := c.Intake.OffboardTenant(ctx, submission, tenant, *in.Body)
	if in.Params.DryRun {
		return api.OffboardTenant200JSONResponse{ManyRequestsJSONResponse: c.offboarded(ctx, done)}, err
	}
	return api.OffboardTenant202JSONResponse(c.offboarded(ctx, done)), err
}

// GetDiscovery implements api.StrictServerInterface.
func (c *Core) GetDiscovery(ctx context.Context, _ api.GetDiscoveryRequestObject) (api.GetDiscoveryResponseObject, error) {
	found, err := c.Tenants.Discover(ctx, edge.Caller(ctx))
	return api.GetDiscovery200JSONResponse(found), err
}

// GetInstallation implements api.StrictServerInterface.
func (c *Core) GetInstallation(ctx context.Context, _ api.GetInstallationRequestObject) (api.GetInstallationResponseObject, error) {
	if c.Rules.Rules().Tenants(edge.Caller(ctx)).IsEmpty() {
		return nil, errNoRule
	}
	state, err := c.Store.Installation(ctx)
	return api.GetInstallation200JSONResponse{InstallationStateJSONResponse: api.InstallationStateJSONResponse(state)}, err
}

// PauseInstallation implements api.StrictServerInterface.
func (c *Core) PauseInstallation(ctx context.Context, _ api.PauseInstallationRequestObject) (api.PauseInstallationResponseObject, error) {
	state, err := c.Tenants.SetAllPaused(ctx, edge.Caller(ctx), true)
	return api.PauseInstallation200JSONResponse{InstallationStateJSONResponse: api.InstallationStateJSONResponse(state)}, err
}

// ResumeInstallation implements api.StrictServerInterface.
func (c *Core) ResumeInstallation(ctx context.Context, _ api.ResumeInstallationRequestObject) (api.ResumeInstallationResponseObject, error) {
	state, err := c.Tenants.SetAllPaused(ctx, edge.Caller(ctx), false)
	return api.ResumeInstallation200JSONResponse{InstallationStateJSONResponse: api.InstallationStateJSONResponse(state)}, err
}
