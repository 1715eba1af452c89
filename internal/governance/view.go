package governance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

// View is the request as the API shows it.
func (r *Request) View() api.Request {
	in := &r.Input
	view := api.Request{
		ID: r.ID.String(), Kind: r.Kind, Status: r.Status, RequestedBy: r.Caller.Actor(), CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt,
		AssignmentID: r.Plan.Target.String(), RetryOf: r.RetryOf.String(), RolloutID: r.Rollout.String(), Waiting: r.Waiting, Error: r.Failure,
		Plan: api.Plan{Hash: r.Plan.Hash, Warnings: append([]string{}, r.Plan.Warnings...), Steps: make([]api.Step, len(r.Progress))},

		TenantID: in.TenantID, Reason: in.Reason, Reference: in.Reference, OnBehalfOf: in.OnBehalfOf,
		ExpiresIn: in.ExpiresIn, ExpiresAt: in.ExpiresAt, Adopt: in.Adopt, OnDrift: in.OnDrift, PlanHash: in.PlanHash,
	}
	CopyKinds(&view, in)
	if r.ApprovalsRequired > 0 {
		view.Approval = &api.Approval{Required: r.ApprovalsRequired, Given: len(r.Approvers), ApprovedBy: r.approvedBy()}
		if r.Status == api.RequestStatusAwaitingApproval {
			view.Approval.LapsesAt, view.Approval.Approvers = r.LapsesAt, r.MayApprove
		}
	}
	for i, step := range r.Steps() {
		view.Plan.Steps[i] = step.view(&r.Progress[i])
	}
	view.Plan.Warnings = append(view.Plan.Warnings, r.WithheldWarnings()...)
	return view
}

// WithheldWarnings say which steps an offboarding has had skipped.
func (r *Request) WithheldWarnings() (warnings []string) {
	for i := range r.Progress {
		if warning := r.Progress[i].Withheld; warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (r *Request) approvedBy() (actors []api.Actor) {
	for _, approver := range r.Approvers {
		actors = append(actors, approver.Actor())
	}
	return actors
}

func (s *Step) view(p *Progress) api.Step {
	privilege := cmp.Or(s.Privilege, p.Privilege)
	view := api.Step{
		Action: p.Action, Resource: string(s.Resource), Scope: s.Scope.String(), Summary: s.Summary, AzureID: p.AzureID,
		AssignmentID: p.Assignment.String(), Body: s.Body, Changes: p.Changes, Adopts: p.Adopts, Term: p.Term, Needs: s.Needs,
		Privileged: privilege != "", PrivilegedBecause: privilege, Status: p.Status, Outputs: p.Outputs, Error: p.Failure,
	}
	if p.Withheld != "" {
		view.Status = api.StepStatusSkipped
	}
	if p.Bound != nil {
		view.Body = p.Bound
	}
	for _, late := range s.Late {
		view.LateValues = append(view.LateValues, late.Pointer)
	}
	return view
}

// View is the assignment as the API shows it.
func (a *Assignment) View(now time.Time) (api.Assignment, error) {
	view := api.Assignment{
		ID: a.ID.String(), TenantID: a.ID.Tenant, Kind: a.Kind, Scope: a.Scope.String(), Summary: a.Summary, Status: a.Status,
		Origin: a.Origin, OnDrift: a.OnDrift, AzureID: a.AzureID, QualifiedID: a.AzureID, Outputs: a.Outputs, Drift: a.Drift,
		ConfirmedAt: a.ConfirmedAt, ExpiresAt: a.EndsAt(), Holds: make([]api.Hold, len(a.Holds)),
	}
	view.Overdue = a.Overdue(now)
	if a.CrossTenant && a.AzureID != "" {
		view.QualifiedID += "|" + a.ID.Tenant.String()
	}
	for i, hold := range a.Holds {
		view.Holds[i] = api.Hold{
			ID: hold.ID.String(), RequestID: hold.Request.String(), HeldBy: hold.HeldBy.String(),
			RequestedBy: hold.RequestedBy, Since: hold.Since, ExpiresAt: hold.ExpiresAt,
		}
	}
	return view, json.Unmarshal(a.kindField(), &view)
}

// Input returns a request for the object as it is.
func (a *Assignment) Input() (api.RequestInput, error) {
	input := api.RequestInput{TenantID: a.ID.Tenant, OnDrift: a.OnDrift}
	return input, json.Unmarshal(a.kindField(), &input)
}

// kindField is a JSON object with the spec under its kind's name.
func (o *Object) kindField() []byte {
	if o.Spec == nil {
		return []byte("{}")
	}
	return fmt.Appendf(nil, "{%q:%s}", o.Kind, o.Spec)
}
