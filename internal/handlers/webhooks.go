package handlers

import (
	"context"
	"strconv"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/store"
	"github.com/tenantry/tenantry/internal/webhooks"
)

// Webhooks serves the routes of outbound webhooks and inbound hooks.
type Webhooks struct {
	outbound *webhooks.Service
	inbound  *webhooks.Inbound
}

// NewWebhooks returns the handlers of both directions.
func NewWebhooks(outbound *webhooks.Service, inbound *webhooks.Inbound) *Webhooks {
	return &Webhooks{outbound, inbound}
}

// CreateWebhook implements api.StrictServerInterface.
func (h *Webhooks) CreateWebhook(ctx context.Context, in api.CreateWebhookRequestObject) (api.CreateWebhookResponseObject, error) {
	webhook, err := h.outbound.Create(ctx, edge.Caller(ctx), *in.Body, key(ctx, in.Params.IdempotencyKey))
	return api.CreateWebhook201JSONResponse(webhook), err
}

// ListWebhooks implements api.StrictServerInterface.
func (h *Webhooks) ListWebhooks(ctx context.Context, in api.ListWebhooksRequestObject) (api.ListWebhooksResponseObject, error) {
	list, cursor, err := h.outbound.List(ctx, edge.Caller(ctx), store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	return api.ListWebhooks200JSONResponse{Value: list, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetWebhook implements api.StrictServerInterface.
func (h *Webhooks) GetWebhook(ctx context.Context, in api.GetWebhookRequestObject) (api.GetWebhookResponseObject, error) {
	webhook, err := h.outbound.Get(ctx, edge.Caller(ctx), webhookID(in.ID))
	return api.GetWebhook200JSONResponse(webhook), err
}

// DeleteWebhook implements api.StrictServerInterface.
func (h *Webhooks) DeleteWebhook(ctx context.Context, in api.DeleteWebhookRequestObject) (api.DeleteWebhookResponseObject, error) {
	return api.DeleteWebhook204Response{}, h.outbound.Delete(ctx, edge.Caller(ctx), webhookID(in.ID))
}

// RotateWebhookSecret implements api.StrictServerInterface.
func (h *Webhooks) RotateWebhookSecret(ctx context.Context, in api.RotateWebhookSecretRequestObject) (api.RotateWebhookSecretResponseObject, error) {
	webhook, err := h.outbound.Rotate(ctx, edge.Caller(ctx), webhookID(in.ID), key(ctx, in.Params.IdempotencyKey))
	return api.RotateWebhookSecret200JSONResponse(webhook), err
}

// PingWebhook implements api.StrictServerInterface.
func (h *Webhooks) PingWebhook(ctx context.Context, in api.PingWebhookRequestObject) (api.PingWebhookResponseObject, error) {
	delivery, err := h.outbound.Ping(ctx, edge.Caller(ctx), webhookID(in.ID))
	return api.PingWebhook200JSONResponse(delivery), err
}

// ReplayWebhook implements api.StrictServerInterface.
func (h *Webhooks) ReplayWebhook(ctx context.Context, in api.ReplayWebhookRequestObject) (api.ReplayWebhookResponseObject, error) {
	from, _ := strconv.ParseInt(in.Params.From, 10, 64) // the edge lets through only a number, or nothing
	webhook, err := h.outbound.Replay(ctx, edge.Caller(ctx), webhookID(in.ID), from, key(ctx, in.Params.IdempotencyKey))
	return api.ReplayWebhook202JSONResponse(webhook), err
}

// ListDeliveries implements api.StrictServerInterface.
func (h *Webhooks) ListDeliveries(ctx context.Context, in api.ListDeliveriesRequestObject) (api.ListDeliveriesResponseObject, error) {
	p := in.Params
	list, cursor, err := h.outbound.Deliveries(ctx, edge.Caller(ctx), webhookID(in.ID), p.Status, store.Page{Limit: p.Limit, Cursor: p.Cursor})
	return api.ListDeliveries200JSONResponse{Value: list, NextLink: edge.NextLink(ctx, cursor)}, err
}

// webhookID reads an id from a path. Text that is none gives the zero id, which no webhook has.
func webhookID(text string) (id governance.WebhookID) {
	id.Parse(text)
	return id
}
