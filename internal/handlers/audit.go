package handlers

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/store"
)

// ListEvents implements api.StrictServerInterface.
func (c *Core) ListEvents(ctx context.Context, in api.ListEventsRequestObject) (api.ListEventsResponseObject, error) {
	p := in.Params
	visible, err := c.visible(ctx, p.TenantID, auth.Read)
	if err != nil {
		return nil, err
	}
	events, cursor, err := c.Store.Events(ctx, visible, p.Subject, store.Page{Limit: p.Limit, Cursor: p.Cursor})
	views, shown := make([]api.Event, len(events)), c.concealing(ctx)
	for i, event := range events {
		views[i] = shown.event(event)
	}
	return api.ListEvents200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, err
}

// ListAccess implements api.StrictServerInterface.
func (c *Core) ListAccess(ctx context.Context, in api.ListAccessRequestObject) (api.ListAccessResponseObject, error) {
	p := in.Params
	from, err := strconv.ParseUint(p.Cursor, 10, 31)
	if p.Cursor != "" && err != nil {
		return nil, store.ErrBadCursor
	}
	entries, err := c.Tenants.Access(ctx, edge.Caller(ctx), p.TenantID, p.PrincipalID)
	if err != nil {
		return nil, err
	}
	if wantsCSV(p.Format, p.Accept) {
		header := []string{"principalId", "principalType", "principalName", "roleDefinitionId", "roleName", "scope", "source", "condition", "azureId"}
		return api.ListAccess200TextCsvResponse{Body: edge.CSV(header, func(yield func([]string, error) bool) {
			for _, e := range entries {
				if !yield([]string{
					e.PrincipalID.String(), e.PrincipalType, e.PrincipalName, e.RoleDefinitionID.String(), e.RoleName, e.Scope, string(e.Source), e.Condition, e.AzureID,
				}, nil) {
					return
				}
			}
		})}, nil
	}
	page := api.ListAccess200JSONResponse{Value: append([]api.AccessEntry{}, entries[min(int(from), len(entries)):]...)}
	if size := (store.Page{Limit: p.Limit}).Size(); len(page.Value) > size {
		page.Value, page.NextLink = page.Value[:size], edge.NextLink(ctx, strconv.Itoa(int(from)+size))
	}
	return page, nil
}

// ListAccessHistory implements api.StrictServerInterface.
func (c *Core) ListAccessHistory(ctx context.Context, in api.ListAccessHistoryRequestObject) (api.ListAccessHistoryResponseObject, error) {
	p := in.Params
	visible, err := c.visible(ctx, p.TenantID, auth.Read)
	if err != nil {
		return nil, err
	}
	list := func(page store.Page) ([]api.HoldRecord, string, error) {
		return c.Store.Holds(ctx, visible, store.HoldFilter{Principal: p.PrincipalID, Kind: p.Kind, At: p.At}, page)
	}
	if !wantsCSV(p.Format, p.Accept) {
		records, cursor, err := list(store.Page{Limit: p.Limit, Cursor: p.Cursor})
		return api.ListAccessHistory200JSONResponse{Value: append([]api.HoldRecord{}, records...), NextLink: edge.NextLink(ctx, cursor)}, err
	}
	return api.ListAccessHistory200TextCsvResponse{Body: edge.CSV(holdColumns, func(yield func([]string, error) bool) {
		for record, err := range store.Each(list) {
			if !yield(holdCells(&record), err) {
				return
			}
		}
	})}, nil
}

func wantsCSV(format api.ExportFormat, accept string) bool {
	return format == api.ExportFormatCsv || (format == "" && strings.HasPrefix(strings.ToLower(strings.TrimSpace(accept)), "text/csv"))
}

var holdColumns = []string{
	"tenantId", "kind", "summary", "scope", "principalId", "roleDefinitionId", "since", "expiresAt", "endedAt",
	"requestedBy", "onBehalfOf", "approvedBy", "reason", "reference", "requestId", "assignmentId", "heldBy", "unconfirmed",
}

func holdCells(h *api.HoldRecord) []string {
	var onBehalfOf api.Actor
	if user := h.OnBehalfOf; user != nil {
		onBehalfOf = api.Actor{ObjectID: user.ObjectID, Name: user.Name}
	}
	approvers := make([]string, len(h.ApprovedBy))
	for i, approver := range h.ApprovedBy {
		approvers[i] = actorCell(approver)
	}
	return []string{
		guidCell(h.TenantID), string(h.Kind), h.Summary, h.Scope, guidCell(h.PrincipalID), guidCell(h.RoleDefinitionID),
		timeCell(h.Since), timeCell(h.ExpiresAt), timeCell(h.EndedAt),
		actorCell(h.RequestedBy), actorCell(onBehalfOf), strings.Join(approvers, "; "), h.Reason, h.Reference, h.RequestID, h.AssignmentID, h.HeldBy,
		strconv.FormatBool(h.Unconfirmed),
	}
}

func actorCell(actor api.Actor) string {
	return strings.TrimSpace(actor.System + guidCell(actor.ObjectID) + " " + actor.Name)
}

func guidCell(id uuid.UUID) string {
	if id == uuid.Nil {
		return ""
	}
	return id.String()
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
