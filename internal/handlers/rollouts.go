package handlers

import (
	"context"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/rollout"
	"github.com/tenantry/tenantry/internal/store"
)

// Rollouts serves /v1/rollouts.
type Rollouts struct {
	core     *Core
	rollouts *rollout.Service
}

// NewRollouts returns the handlers of rollouts.
func NewRollouts(core *Core, rollouts *rollout.Service) *Rollouts { return &Rollouts{core, rollouts} }

// SubmitRollout implements api.StrictServerInterface.
func (h *Rollouts) SubmitRollout(ctx context.Context, in api.SubmitRolloutRequestObject) (api.SubmitRolloutResponseObject, error) {
	ctx = h.core.Intake.Planner.For(ctx, edge.Caller(ctx))
	if in.Params.DryRun {
		view, err := h.rollouts.DryRun(ctx, edge.Caller(ctx), in.Body)
		return api.SubmitRollout200JSONResponse(view), err
	}
	view, err := h.shown(ctx, in.Params.Prefer)(h.rollouts.Submit(ctx, edge.Caller(ctx), in.Body, key(ctx, in.Params.IdempotencyKey)))
	return api.SubmitRollout202JSONResponse{Body: view, Headers: rolloutLocation(ctx, &view)}, err
}

// ListRollouts implements api.StrictServerInterface.
func (h *Rollouts) ListRollouts(ctx context.Context, in api.ListRolloutsRequestObject) (api.ListRolloutsResponseObject, error) {
	p := in.Params
	rollouts, cursor, err := h.rollouts.List(ctx, edge.Caller(ctx), p.Status, p.Approvable, store.Page{Limit: p.Limit, Cursor: p.Cursor})
	views, shown := make([]api.Rollout, len(rollouts)), h.core.concealing(ctx)
	for i, r := range rollouts {
		views[i] = shown.rollout(rollout.Summary(r))
	}
	return api.ListRollouts200JSONResponse{Value: views, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetRollout implements api.StrictServerInterface.
func (h *Rollouts) GetRollout(ctx context.Context, in api.GetRolloutRequestObject) (api.GetRolloutResponseObject, error) {
	view, err := h.shown(ctx, in.Params.Prefer)(h.rollouts.Get(ctx, edge.Caller(ctx), rolloutID(in.ID)))
	return api.GetRollout200JSONResponse(view), err
}

// ListRolloutTargets implements api.StrictServerInterface.
func (h *Rollouts) ListRolloutTargets(ctx context.Context, in api.ListRolloutTargetsRequestObject) (api.ListRolloutTargetsResponseObject, error) {
	p := in.Params
	targets, cursor, err := h.rollouts.Targets(ctx, edge.Caller(ctx), rolloutID(in.ID), p.Status, store.Page{Limit: p.Limit, Cursor: p.Cursor})
	shown := h.core.concealing(ctx)
	for i := range targets {
		targets[i] = shown.target(targets[i])
	}
	return api.ListRolloutTargets200JSONResponse{Value: targets, NextLink: edge.NextLink(ctx, cursor)}, err
}

// ListRolloutPlans implements api.StrictServerInterface.
func (h *Rollouts) ListRolloutPlans(ctx context.Context, in api.ListRolloutPlansRequestObject) (api.ListRolloutPlansResponseObject, error) {
	plans, cursor, err := h.rollouts.Plans(ctx, edge.Caller(ctx), rolloutID(in.ID), store.Page{Limit: in.Params.Limit, Cursor: in.Params.Cursor})
	shown := h.core.concealing(ctx)
	for i := range plans {
		plans[i].Steps = shown.steps(plans[i].Steps)
	}
	return api.ListRolloutPlans200JSONResponse{Value: plans, NextLink: edge.NextLink(ctx, cursor)}, err
}

// GetRolloutTarget implements api.StrictServerInterface.
func (h *Rollouts) GetRolloutTarget(ctx context.Context, in api.GetRolloutTargetRequestObject) (api.GetRolloutTargetResponseObject, error) {
	target, err := h.rollouts.Target(ctx, edge.Caller(ctx), rolloutID(in.ID), in.SubscriptionID)
	return api.GetRolloutTarget200JSONResponse(h.core.concealing(ctx).target(target)), err
}

// ApproveRollout implements api.StrictServerInterface.
func (h *Rollouts) ApproveRollout(ctx context.Context, in api.ApproveRolloutRequestObject) (api.ApproveRolloutResponseObject, error) {
	view, err := h.shown(ctx, "")(h.rollouts.Approve(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey), *in.Body))
	return api.ApproveRollout200JSONResponse(view), err
}

// RejectRollout implements api.StrictServerInterface.
func (h *Rollouts) RejectRollout(ctx context.Context, in api.RejectRolloutRequestObject) (api.RejectRolloutResponseObject, error) {
	view, err := h.shown(ctx, "")(h.rollouts.Reject(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey), in.Body.Reason))
	return api.RejectRollout200JSONResponse(view), err
}

// PauseRollout implements api.StrictServerInterface.
func (h *Rollouts) PauseRollout(ctx context.Context, in api.PauseRolloutRequestObject) (api.PauseRolloutResponseObject, error) {
	view, err := h.shown(ctx, "")(h.rollouts.Pause(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey)))
	return api.PauseRollout200JSONResponse(view), err
}

// ResumeRollout implements api.StrictServerInterface.
func (h *Rollouts) ResumeRollout(ctx context.Context, in api.ResumeRolloutRequestObject) (api.ResumeRolloutResponseObject, error) {
	view, err := h.shown(ctx, "")(h.rollouts.Resume(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey)))
	return api.ResumeRollout200JSONResponse(view), err
}

// CancelRollout implements api.StrictServerInterface.
func (h *Rollouts) CancelRollout(ctx context.Context, in api.CancelRolloutRequestObject) (api.CancelRolloutResponseObject, error) {
	view, err := h.shown(ctx, "")(h.rollouts.Cancel(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey)))
	return api.CancelRollout200JSONResponse(view), err
}

// RetryRollout implements api.StrictServerInterface.
func (h *Rollouts) RetryRollout(ctx context.Context, in api.RetryRolloutRequestObject) (api.RetryRolloutResponseObject, error) {
	view, err := h.shown(ctx, in.Params.Prefer)(h.rollouts.Retry(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey)))
	return api.RetryRollout202JSONResponse{Body: view, Headers: api.RetryRollout202ResponseHeaders(rolloutLocation(ctx, &view))}, err
}

// RollbackRollout implements api.StrictServerInterface.
func (h *Rollouts) RollbackRollout(ctx context.Context, in api.RollbackRolloutRequestObject) (api.RollbackRolloutResponseObject, error) {
	view, err := h.shown(ctx, in.Params.Prefer)(h.rollouts.Rollback(ctx, rolloutCall(ctx, in.ID, in.Params.IdempotencyKey)))
	return api.RollbackRollout202JSONResponse{Body: view, Headers: api.RollbackRollout202ResponseHeaders(rolloutLocation(ctx, &view))}, err
}

// shown turns what a call returned into its answer, honouring Prefer: wait.
func (h *Rollouts) shown(ctx context.Context, prefer string) func(*store.Rollout, error) (api.Rollout, error) {
	return func(r *store.Rollout, err error) (api.Rollout, error) {
		if err != nil {
			return api.Rollout{}, err
		}
		view, err := h.rollouts.View(ctx, edge.Caller(ctx), h.rollouts.Await(ctx, r, edge.Wait(prefer), h.core.Stopping))
		return h.core.concealing(ctx).rollout(view), err
	}
}

// rolloutID reads an id from a path. Text that is none gives the zero id, which no rollout has.
func rolloutID(text string) (id governance.RolloutID) {
	id.Parse(text)
	return id
}

func rolloutCall(ctx context.Context, id, idempotencyKey string) rollout.Call {
	return rollout.Call{Caller: edge.Caller(ctx), Rollout: rolloutID(id), Key: key(ctx, idempotencyKey)}
}

func rolloutLocation(ctx context.Context, view *api.Rollout) api.SubmitRollout202ResponseHeaders {
	url := edge.URL(ctx, "/v1/rollouts/"+view.ID)
	return api.SubmitRollout202ResponseHeaders{Location: url, OperationLocation: url}
}
