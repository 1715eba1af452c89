package handlers

import (
	"context"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// GetAssignment implements api.StrictServerInterface.
func (c *Core) GetAssignment(ctx context.Context, in api.GetAssignmentRequestObject) (api.GetAssignmentResponseObject, error) {
	var id governance.AssignmentID
	id.Parse(in.ID) // text that is no id gives one that no assignment has
	tenant, err := c.Intake.TenantAsJudged(ctx, id.Tenant)
	if err != nil {
		return nil, err
	}
	var a *governance.Assignment
	if c.Rules.Rules().Has(edge.Caller(ctx), tenant, auth.Read) {
		if a, err = c.Store.Assignment(ctx, id); err != nil {
			return nil, err
		}
	}
	if a == nil {
		return nil, governance.NoSuch("assignment")
	}
	view, err := a.View(time.Now())
	view.Compliance = c.Tenants.Compliance(ctx, tenant, a)
	return api.GetAssignment200JSONResponse(view), err
}

// ListAssignments implements api.StrictServerInterface.
func (c *Core) ListAssignments(ctx context.Context, in api.ListAssignmentsRequestObject) (api.ListAssignmentsResponseObject, error) {
	p := in.Params
	visible, err := c.visible(ctx, p.TenantID, auth.Read)
	if err != nil {
		return nil, err
	}
	filter := store.AssignmentFilter{Kind: p.Kind, Status: p.Status, Principal: p.PrincipalID, ExpiresBefore: p.ExpiresBefore}
	var faults governance.Faults
	if p.Scope != "" {
		if filter.Scope, err = armid.ParseScope(p.Scope); err != nil {
			faults.Add("", "InvalidScope", "The parameter scope is not a scope: %v.", err)
		}
	}
	if p.AzureID != "" {
		text, customer, qualified := strings.Cut(p.AzureID, "|")
		id, err := armid.ParseScope(text)
		if filter.AzureID = id.String(); err != nil {
			faults.Add("", "InvalidId", "The parameter azureId is not an ARM id: %v.", err)
		}
		if tenant, err := armid.ParseGUID(customer); qualified && err != nil {
			faults.Add("", "InvalidId", "In the parameter azureId, the tenant %v.", err)
		} else {
			visible = visible.Within(tenant)
		}
	}
	if err := faults.Err(governance.Malformed); err != nil {
		return nil, err
	}

	assignments, cursor, err := c.Store.Assignments(ctx, visible, filter, store.Page{Limit: p.Limit, Cursor: p.Cursor})
	if err != nil {
		return nil, err
	}
	views, now := make([]api.Assignment, len(assignments)), time.Now()
	for i, a := range assignments {
		if views[i], err = a.View(now); err != nil {
			return nil, err
		}
	}
	return api.ListAssignments200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, nil
}

// OffboardPrincipal implements api.StrictServerInterface.
func (c *Core) OffboardPrincipal(ctx context.Context, in api.OffboardPrincipalRequestObject) (api.OffboardPrincipalResponseObject, error) {
	submission := intake.Submission{Caller: edge.Caller(ctx), DryRun: in.Params.DryRun, Key: key(ctx, in.Params.IdempotencyKey)}
	done, err := c.Intake.OffboardPrincipal(ctx, submission, in.PrincipalID)
	answer := c.offboarded(ctx, done)
	if in.Params.DryRun {
		return api.OffboardPrincipal200JSONResponse{ManyRequestsJSONResponse: answer}, err
	}
	return api.OffboardPrincipal202JSONResponse(answer), err
}

func (c *Core) offboarded(ctx context.Context, done intake.Offboarding) api.ManyRequestsJSONResponse {
	answer := c.manyRequests(ctx, done.Requests, "")
	answer.Warnings = done.Warnings
	return answer
}
