package intake

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Call is someone acting on a request that exists.
type Call struct {
	Caller  governance.Caller
	Request governance.RequestID
	Key     store.Key
}

// Approve adds the caller's approval of the plan with this hash.
func (in *Intake) Approve(ctx context.Context, call Call, approval api.ApprovalInput) (*governance.Request, error) {
	return in.decide(ctx, call, func(l governance.Ledger, r *governance.Request, tenant *governance.Tenant) *governance.Problem {
		if problem := in.mayApprove(l, call.Caller, r, tenant); problem != nil {
			return problem
		}
		if approval.PlanHash != r.Plan.Hash {
			return governance.Refuse(governance.Conflict, "/planHash", "PlanHashMismatch", "That is not this request's plan. Read the request again, and review the plan that it shows.")
		}
		r.Approvers = append(slices.Clip(r.Approvers), call.Caller)
		verdict := in.Rules.Rules().Judge(r, tenant, l.Now())
		if verdict.Refusal != nil {
			return verdict.Refusal
		}
		r.MayApprove = verdict.Approvers
		if r.ApprovalsRequired = len(r.Approvers) + verdict.Missing; verdict.Missing == 0 {
			governance.Approved(l, r)
		}
		event := r.Event(governance.RequestApproved)
		event.Data.Actor, event.Data.OnBehalfOf, event.Data.Reason, event.Data.PlanHash = call.Caller.Actor(), nil, approval.Reason, r.Plan.Hash
		l.Record(event)
		return nil
	})
}

// Reject ends a request that the caller could have approved.
func (in *Intake) Reject(ctx context.Context, call Call, reason string) (*governance.Request, error) {
	return in.decide(ctx, call, func(l governance.Ledger, r *governance.Request, tenant *governance.Tenant) *governance.Problem {
		problem := in.mayApprove(l, call.Caller, r, tenant)
		if problem == nil {
			governance.Finish(l, r, governance.Canceled(call.Caller.Actor(), "Rejected", "Rejected: "+reason))
		}
		return problem
	})
}

func (in *Intake) mayApprove(l governance.Ledger, caller governance.Caller, r *governance.Request, tenant *governance.Tenant) *governance.Problem {
	if r.Status != api.RequestStatusAwaitingApproval {
		return governance.Refuse(governance.Conflict, "", "NotAwaitingApproval", "The request is %s, and awaits no approval.", r.Status)
	}
	if !r.LapsesAt.After(l.Now()) {
		return governance.Refuse(governance.Conflict, "", "Lapsed", "The request has lapsed. Its requester can retry it.")
	}
	return in.Rules.Rules().MayApprove(caller, r, tenant, l.Now())
}

// Cancel stops a request before its next step.
func (in *Intake) Cancel(ctx context.Context, call Call) (*governance.Request, error) {
	return in.decide(ctx, call, func(l governance.Ledger, r *governance.Request, tenant *governance.Tenant) *governance.Problem {
		switch {
		case !in.Rules.Rules().MayCancel(call.Caller, r, tenant):
			return governance.Refuse(governance.Forbidden, "", "Forbidden", "Only its requester, or someone who may end others' holds there, can cancel a request.")
		case r.Status == api.RequestStatusCanceled:
			return nil
		case governance.Final(r.Status):
			return governance.Refuse(governance.Conflict, "", "AlreadyFinal", "The request has already ended as %s. To undo it, submit a removal.", r.Status)
		}
		governance.Cancel(l, r, governance.Canceled(call.Caller.Actor(), "Canceled", "The request was canceled."))
		return nil
	})
}

// decide runs one decision on a request under its tenant's lock, so that racing decisions have one outcome.
func (in *Intake) decide(ctx context.Context, call Call, decision func(governance.Ledger, *governance.Request, *governance.Tenant) *governance.Problem) (*governance.Request, error) {
	requests, err := in.once(ctx, call.Key, func() (decided []*governance.Request, err error) {
		err = in.Store.UpdateIntake(ctx, store.Of(call.Request), func(l store.IntakeLedger) error {
			r, tenant := l.Request(call.Request), l.Tenant(call.Request.Tenant)
			if tenant == nil {
				tenant = &governance.Tenant{ID: call.Request.Tenant}
			}
			if r == nil || !in.maySee(call.Caller, r, tenant) {
				return errNoRequest
			}
			if problem := decision(l, r, tenant); problem != nil {
				return problem
			}
			decided = []*governance.Request{r}
			l.Remember(call.Key, r.ID.String())
			return nil
		})
		if problem := governance.AsProblem(err); problem != nil && problem.Class == governance.Forbidden {
			in.Refused(ctx, api.EventData{TenantID: call.Request.Tenant, RequestID: call.Request.String(), Actor: call.Caller.Actor()}, call.Request.String(), problem)
		}
		return decided, err
	})
	if err != nil {
		return nil, err
	}
	return requests[0], nil
}

// Retry submits a request that did not succeed again, as the caller's own.
func (in *Intake) Retry(ctx context.Context, call Call) (*governance.Request, error) {
	original, err := in.Request(ctx, call.Caller, call.Request)
	switch {
	case err != nil:
		return nil, err
	case original.Status != api.RequestStatusFailed && original.Status != api.RequestStatusCanceled:
		return nil, governance.Refuse(governance.Conflict, "", "NotRetryable", "The request is %s. Only one that failed or was canceled can be retried.", original.Status)
	case original.Plan.Offboards:
		return nil, governance.Refuse(governance.Conflict, "", "NotRetryable", "The request is part of an offboarding. Offboard the principal again.")
	case original.Plan.Restore || original.Caller.System != "":
		return nil, governance.Refuse(governance.Conflict, "", "NotRetryable", "Tenantry made this request itself, and tries again by itself.")
	case !original.Rollout.IsZero():
		return nil, governance.Refuse(governance.Conflict, "", "NotRetryable",
			"The request belongs to a rollout, which must be able to roll it back. Retry that, with POST /v1/rollouts/%s/retry.", original.Rollout)
	}
	original.Input.PlanHash = "" // it is planned afresh
	again := Submission{Caller: call.Caller, Inputs: []api.RequestInput{original.Input}, Key: call.Key, RetryOf: original.ID}
	if removal := original.Plan.Removal; removal != nil {
		again.Force, again.After = removal.Force, map[int][]governance.AssignmentID{0: original.Plan.After}
	}
	requests, err := in.Submit(ctx, again)
	if err != nil {
		return nil, err
	}
	return requests[0], nil
}

// Approvable returns a page of the requests that wait for an approval that the caller can give.
func (in *Intake) Approvable(ctx context.Context, caller governance.Caller, v store.Visible, filter store.RequestFilter, page store.Page) (found []*governance.Request, cursor string, err error) {
	if filter.Status != "" && filter.Status != api.RequestStatusAwaitingApproval {
		return nil, "", nil
	}
	filter.Status = api.RequestStatusAwaitingApproval
	rules, size := in.Rules.Rules(), page.Size()
	for {
		awaiting, next, err := in.Store.Requests(ctx, v, filter, page)
		if err != nil {
			return nil, "", err
		}
		tenants, err := in.tenantsOf(ctx, awaiting)
		if err != nil {
			return nil, "", err
		}
		for _, r := range awaiting {
			if tenant := tenants[r.ID.Tenant]; tenant == nil || rules.MayApprove(caller, r, tenant, time.Now()) != nil {
				continue
			}
			if len(found) == size {
				return found, store.CursorAfter(found[size-1]), nil
			}
			found = append(found, r)
		}
		if page.Cursor = next; next == "" {
			return found, "", nil
		}
	}
}

func (in *Intake) tenantsOf(ctx context.Context, requests []*governance.Request) (map[uuid.UUID]*governance.Tenant, error) {
	ids := make([]uuid.UUID, len(requests))
	for i, r := range requests {
		ids[i] = r.ID.Tenant
	}
	tenants, err := in.Store.AllTenants(ctx, store.Only(ids...))
	byID := make(map[uuid.UUID]*governance.Tenant, len(tenants))
	for _, tenant := range tenants {
		byID[tenant.ID] = tenant
	}
	return byID, err
}
