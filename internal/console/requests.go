package console

import (
	"github.com/go-chi/chi/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
)

const approvalsAtOnce = 20

func (v *visit) listRequests(params api.ListRequestsParams) (api.RequestList, error) {
	params.Cursor = v.query("cursor")
	list, err := as[api.ListRequests200JSONResponse](v.API.ListRequests(v.ctx, api.ListRequestsRequestObject{Params: params}))
	return api.RequestList(list.ManyRequestsJSONResponse), err
}

func (v *visit) approvals() error {
	requests, err := v.listRequests(api.ListRequestsParams{Approvable: true, Limit: approvalsAtOnce})
	if err != nil {
		return err
	}
	var rollouts api.RolloutList
	if v.has(auth.Approve) {
		if rollouts, err = v.listRollouts(api.ListRolloutsParams{Approvable: true, Limit: approvalsAtOnce}); err != nil {
			return err
		}
	}
	return v.render(approvalsPage(v, requests, rollouts))
}

func (v *visit) requests() (err error) {
	params := api.ListRequestsParams{Limit: pageSize}
	if params.Status, err = statusFilter[api.RequestStatus](v); err != nil {
		return err
	}
	if params.TenantID, err = v.guid("tenant"); err != nil {
		return err
	}
	if v.query("by") == "me" || !v.has(auth.Read) {
		params.RequestedBy = api.ListRequestsParamsRequestedByMe
	}
	list, err := v.listRequests(params)
	if err != nil {
		return err
	}
	return v.render(requestsPage(v, list))
}

func (v *visit) request() error {
	found, err := as[api.GetRequest200JSONResponse](v.API.GetRequest(v.ctx, api.GetRequestRequestObject{ID: v.id()}))
	if err != nil {
		return err
	}
	request := api.Request(found.OneRequestJSONResponse)
	events, err := as[api.ListEvents200JSONResponse](v.API.ListEvents(v.ctx, api.ListEventsRequestObject{
		Params: api.ListEventsParams{TenantID: request.TenantID, Subject: request.ID, Limit: maxEvents},
	}))
	if err != nil {
		return err
	}
	return v.render(requestPage(v, &request, events.Value))
}

const maxEvents = 200

// retryable leaves out a rollout's request, which only its rollout can retry, and Tenantry's own.
func retryable(r *api.Request) bool {
	ended := r.Status == api.RequestStatusFailed || r.Status == api.RequestStatusCanceled
	return ended && r.RolloutID == "" && r.RequestedBy.System == ""
}

func (v *visit) customerTemplate() error {
	template, err := v.API.GetRequestTemplate(v.ctx, api.GetRequestTemplateRequestObject{ID: v.id()})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Disposition", `attachment; filename="delegation.json"`)
	return template.VisitGetRequestTemplateResponse(v.w)
}

func (v *visit) decideRequest() (next string, err error) {
	id := v.id()
	switch chi.URLParam(v.r, "action") {
	case "approve":
		in := api.ApproveRequestRequestObject{ID: id}
		if in.Body, err = v.approval("approveRequest"); err == nil {
			_, err = v.API.ApproveRequest(v.ctx, in)
		}
	case "reject":
		in := api.RejectRequestRequestObject{ID: id}
		if in.Body, err = v.rejection("rejectRequest"); err == nil {
			_, err = v.API.RejectRequest(v.ctx, in)
		}
	case "cancel":
		_, err = v.API.CancelRequest(v.ctx, api.CancelRequestRequestObject{ID: id})
	case "retry":
		var made api.RetryRequest202JSONResponse
		made, err = as[api.RetryRequest202JSONResponse](v.API.RetryRequest(v.ctx, api.RetryRequestRequestObject{
			ID: id, Params: api.RetryRequestParams{IdempotencyKey: v.onceKey()},
		}))
		id = made.Body.ID
	default:
		err = errNoPage
	}
	return link("requests", id), err
}
