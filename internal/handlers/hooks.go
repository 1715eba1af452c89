package handlers

import (
	"context"
	"net/http"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

// ReceiveHook implements api.StrictServerInterface.
func (h *Webhooks) ReceiveHook(ctx context.Context, in api.ReceiveHookRequestObject) (api.ReceiveHookResponseObject, error) {
	hook, err := h.inbound.Hook(in.Name)
	if err != nil {
		return nil, err
	}
	if hook.FromEventGrid() {
		receipt, err := h.inbound.EventGrid(ctx, hook, edge.Header(ctx), edge.Body(ctx))
		return api.ReceiveHook200JSONResponse(receipt), err
	}
	r, err := h.inbound.Signed(ctx, hook, edge.Header(ctx), edge.Body(ctx))
	if err != nil {
		return nil, err
	}
	return api.ReceiveHook202JSONResponse{AcceptedJSONResponse: accepted(ctx, concealing{}.request(r))}, nil
}

// ValidateHook implements api.StrictServerInterface.
func (h *Webhooks) ValidateHook(ctx context.Context, in api.ValidateHookRequestObject) (api.ValidateHookResponseObject, error) {
	hook, err := h.inbound.Hook(in.Name)
	if err != nil {
		return nil, err
	}
	return api.ValidateHook200Response{Headers: api.ValidateHook200ResponseHeaders{
		Allow: http.MethodPost, WebHookAllowedOrigin: in.Params.WebHookRequestOrigin, WebHookAllowedRate: "*",
	}}, hook.Consent(edge.Header(ctx))
}
