package handlers

import (
	"context"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/intake"
	"github.com/tenantry/tenantry/internal/store"
)

// SubmitRequest implements api.StrictServerInterface.
func (c *Core) SubmitRequest(ctx context.Context, in api.SubmitRequestRequestObject) (api.SubmitRequestResponseObject, error) {
	requests, err := c.Intake.Submit(ctx, intake.Submission{
		Caller: edge.Caller(ctx), Inputs: []api.RequestInput{*in.Body}, DryRun: in.Params.DryRun, Key: key(ctx, in.Params.IdempotencyKey),
	})
	if err != nil {
		return nil, err
	}
	if in.Params.DryRun {
		return api.SubmitRequest200JSONResponse{OneRequestJSONResponse: c.oneRequest(ctx, requests[0])}, nil
	}
	c.await(ctx, in.Params.Prefer, requests)
	return api.SubmitRequest202JSONResponse{AcceptedJSONResponse: accepted(ctx, c.concealing(ctx).request(requests[0]))}, nil
}

// SubmitBatch implements api.StrictServerInterface.
func (c *Core) SubmitBatch(ctx context.Context, in api.SubmitBatchRequestObject) (api.SubmitBatchResponseObject, error) {
	requests, err := c.Intake.Submit(ctx, intake.Submission{
		Caller: edge.Caller(ctx), Inputs: in.Body.Requests, Batch: true, DryRun: in.Params.DryRun, Key: key(ctx, in.Params.IdempotencyKey),
	})
	if err != nil {
		return nil, err
	}
	if in.Params.DryRun {
		return api.SubmitBatch200JSONResponse{ManyRequestsJSONResponse: c.manyRequests(ctx, requests, "")}, nil
	}
	c.await(ctx, in.Params.Prefer, requests)
	return api.SubmitBatch202JSONResponse(c.manyRequests(ctx, requests, "")), nil
}

// GetRequest implements api.StrictServerInterface.
func (c *Core) GetRequest(ctx context.Context, in api.GetRequestRequestObject) (api.GetRequestResponseObject, error) {
	r, err := c.Intake.Request(ctx, edge.Caller(ctx), requestID(in.ID))
	if err != nil {
		return nil, err
	}
	requests := []*governance.Request{r}
	c.await(ctx, in.Params.Prefer, requests)
	return api.GetRequest200JSONResponse{OneRequestJSONResponse: c.oneRequest(ctx, requests[0])}, nil
}

// ListRequests implements api.StrictServerInterface.
func (c *Core) ListRequests(ctx context.Context, in api.ListRequestsRequestObject) (api.ListRequestsResponseObject, error) {
	p, caller := in.Params, edge.Caller(ctx)
	filter, page := store.RequestFilter{Kind: p.Kind, Status: p.Status, Reference: p.Reference}, store.Page{Limit: p.Limit, Cursor: p.Cursor}
	if p.RolloutID != "" && !filter.Rollout.Parse(p.RolloutID) {
		return nil, governance.Refuse(governance.Malformed, "", "InvalidId", "rolloutId is not a rollout's id, which starts with rol_.")
	}
	rights := []auth.Right{auth.Read}
	if p.RequestedBy != "" {
		filter.Caller, rights = caller.Principal, nil // one's own need no right to read
	}
	list := c.Store.Requests
	if p.Approvable {
		rights = []auth.Right{auth.Approve}
		list = func(ctx context.Context, v store.Visible, filter store.RequestFilter, page store.Page) ([]*governance.Request, string, error) {
			return c.Intake.Approvable(ctx, caller, v, filter, page)
		}
	}
	visible, err := c.visible(ctx, p.TenantID, rights...)
	if err != nil {
		return nil, err
	}
	requests, cursor, err := list(ctx, visible, filter, page)
	return api.ListRequests200JSONResponse{ManyRequestsJSONResponse: c.manyRequests(ctx, requests, edge.NextLink(ctx, cursor))}, err
}

// CancelRequest implements api.StrictServerInterface.
func (c *Core) CancelRequest(ctx context.Context, in api.CancelRequestRequestObject) (api.CancelRequestResponseObject, error) {
	r, err := c.Intake.Cancel(ctx, call(ctx, in.ID, in.Params.IdempotencyKey))
	if err != nil {
		return nil, err
	}
	return api.CancelRequest200JSONResponse{OneRequestJSONResponse: c.oneRequest(ctx, r)}, nil
}

// ApproveRequest implements api.StrictServerInterface.
func (c *Core) ApproveRequest(ctx context.Context, in api.ApproveRequestRequestObject) (api.ApproveRequestResponseObject, error) {
	r, err := c.Intake.Approve(ctx, call(ctx, in.ID, in.Params.IdempotencyKey), *in.Body)
	if err != nil {
		return nil, err
	}
	return api.ApproveRequest200JSONResponse{OneRequestJSONResponse: c.oneRequest(ctx, r)}, nil
}

// RejectRequest implements api.StrictServerInterface.
func (c *Core) RejectRequest(ctx context.Context, in api.RejectRequestRequestObject) (api.RejectRequestResponseObject, error) {
	r, err := c.Intake.Reject(ctx, call(ctx, in.ID, in.Params.IdempotencyKey), in.Body.Reason)
	if err != nil {
		return nil, err
	}
	return api.RejectRequest200JSONResponse{OneRequestJSONResponse: c.oneRequest(ctx, r)}, nil
}

// RetryRequest implements api.StrictServerInterface.
func (c *Core) RetryRequest(ctx context.Context, in api.RetryRequestRequestObject) (api.RetryRequestResponseObject, error) {
	r, err := c.Intake.Retry(ctx, call(ctx, in.ID, in.Params.IdempotencyKey))
	if err != nil {
		return nil, err
	}
	requests := []*governance.Request{r}
	c.await(ctx, in.Params.Prefer, requests)
	return api.RetryRequest202JSONResponse{AcceptedJSONResponse: accepted(ctx, c.concealing(ctx).request(requests[0]))}, nil
}

// requestID reads an id from a path. Text that is none gives the zero id, which no request has.
func requestID(text string) (id governance.RequestID) {
	id.Parse(text)
	return id
}

func call(ctx context.Context, id, idempotencyKey string) intake.Call {
	return intake.Call{Caller: edge.Caller(ctx), Request: requestID(id), Key: key(ctx, idempotencyKey)}
}

// await honours Prefer: wait, and leaves the requests as they last were. They
// are stored whatever happens here, so a failure to read them only ends the wait.
func (c *Core) await(ctx context.Context, prefer string, requests []*governance.Request) {
	patience := edge.Wait(prefer)
	if patience == 0 {
		return
	}
	timeUp := time.After(patience)
	for waiting := true; waiting; {
		var ids []governance.RequestID
		places := map[governance.RequestID]int{}
		for i, r := range requests {
			if !settled(r) {
				ids, places[r.ID] = append(ids, r.ID), i
			}
		}
		if len(ids) == 0 {
			return
		}
		// The last is likely to end last, so that few rounds are needed.
		waiting = c.awaitOne(ctx, ids[len(ids)-1], timeUp)
		fresh, err := c.Store.RequestsByID(ctx, ids)
		if err != nil {
			return
		}
		for _, r := range fresh {
			requests[places[r.ID]] = r
		}
	}
}

// awaitOne reports whether the request settled in time.
func (c *Core) awaitOne(ctx context.Context, id governance.RequestID, timeUp <-chan time.Time) bool {
	changed, stop := c.Store.WatchRequest(id)
	defer stop()
	if r, err := c.Store.Request(ctx, id); err != nil || settled(r) {
		return err == nil
	}
	select {
	case <-changed:
		return true
	case <-timeUp:
	case <-c.Stopping:
	case <-ctx.Done():
	}
	return false
}

func settled(r *governance.Request) bool {
	return governance.Final(r.Status) || governance.AwaitsPerson(r.Status)
}

func (c *Core) oneRequest(ctx context.Context, r *governance.Request) api.OneRequestJSONResponse {
	return api.OneRequestJSONResponse(c.concealing(ctx).request(r))
}

func (c *Core) manyRequests(ctx context.Context, requests []*governance.Request, nextLink string) api.ManyRequestsJSONResponse {
	views, shown := make([]api.Request, len(requests)), c.concealing(ctx)
	for i, r := range requests {
		views[i] = shown.request(r)
	}
	return api.ManyRequestsJSONResponse{Value: views, NextLink: nextLink}
}

func accepted(ctx context.Context, view api.Request) api.AcceptedJSONResponse {
	url := edge.URL(ctx, "/v1/requests/"+view.ID)
	return api.AcceptedJSONResponse{Body: view, Headers: api.AcceptedResponseHeaders{Location: url, OperationLocation: url}}
}
