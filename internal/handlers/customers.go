package handlers

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/customers"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

// Customers answers for onboarding and verifying customers.
type Customers struct {
	core    *Core
	service *customers.Service
}

// NewCustomers returns the handlers.
func NewCustomers(core *Core, service *customers.Service) *Customers {
	return &Customers{core, service}
}

// GetRequestTemplate implements api.StrictServerInterface.
func (c *Customers) GetRequestTemplate(ctx context.Context, in api.GetRequestTemplateRequestObject) (api.GetRequestTemplateResponseObject, error) {
	r, err := c.core.Intake.Request(ctx, edge.Caller(ctx), requestID(in.ID))
	if err != nil {
		return nil, err
	}
	template, err := c.service.Template(ctx, r)
	return templateResponse(template), err
}

// VerifyTenant implements api.StrictServerInterface.
func (c *Customers) VerifyTenant(ctx context.Context, in api.VerifyTenantRequestObject) (api.VerifyTenantResponseObject, error) {
	tenant, err := c.core.Tenants.Authorize(ctx, edge.Caller(ctx), in.TenantID, auth.Read, auth.ManageTenants)
	if err != nil {
		return nil, err
	}
	if in.Body == nil {
		in.Body = &api.VerifyInput{}
	}
	verification, err := c.service.Verify(c.service.Planner.For(ctx, edge.Caller(ctx)), tenant, *in.Body)
	return api.VerifyTenant200JSONResponse(verification), err
}

// templateResponse stands in for the generated response, which would encode the JSON as bytes.
type templateResponse json.RawMessage

func (t templateResponse) VisitGetRequestTemplateResponse(w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "application/json")
	_, err := w.Write(t)
	return err
}
