package handlers

import (
	"context"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/drift"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/store"
)

// Drift serves the routes that compare a tenant with Azure.
type Drift struct {
	core    *Core
	service *drift.Service
}

// NewDrift returns those routes' handlers.
func NewDrift(core *Core, service *drift.Service) *Drift { return &Drift{core, service} }

// SweepTenant implements api.StrictServerInterface.
func (d *Drift) SweepTenant(ctx context.Context, in api.SweepTenantRequestObject) (api.SweepTenantResponseObject, error) {
	tenant, err := d.core.Tenants.Authorize(ctx, edge.Caller(ctx), in.TenantID, auth.ManageTenants)
	if err != nil {
		return nil, err
	}
	// This notes new subscriptions. Those that are known can be swept even if it fails.
	_, listErr := d.core.Tenants.Subscriptions(ctx, tenant)
	report, err := d.service.Sweep(ctx, tenant)
	if listErr != nil {
		report.Unread = append(report.Unread, api.Unread{Scope: "/", Message: listErr.Error()})
	}
	return api.SweepTenant200JSONResponse(report), err
}

// ListUnmanaged implements api.StrictServerInterface.
func (d *Drift) ListUnmanaged(ctx context.Context, in api.ListUnmanagedRequestObject) (api.ListUnmanagedResponseObject, error) {
	tenant, err := d.core.Tenants.Authorize(ctx, edge.Caller(ctx), in.TenantID, auth.Read)
	if err != nil {
		return nil, err
	}
	list, cursor, err := d.service.Unmanaged(ctx, tenant, in.Params.Kind, store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	list.NextLink = edge.NextLink(ctx, cursor)
	return api.ListUnmanaged200JSONResponse(list), err
}
