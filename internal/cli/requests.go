//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
)

type requestsCommand struct {
	List     requestsList     `cmd:"" help:"List requests, newest first."`
	Show     requestsShow     `cmd:"" help:"Show a request and its plan."`
	Wait     requestsWait     `cmd:"" help:"Follow requests until they are final or need a person."`
	Approve  requestsApprove  `cmd:"" help:"Show a request's plan, and approve it."`
	Reject   requestsReject   `cmd:"" help:"Reject a request that awaits approval."`
	Cancel   requestsCancel   `cmd:"" help:"Stop a request before its next step."`
	Template requestsTemplate `cmd:"" help:"Print the ARM template that a customer deploys for a delegation."`
	Retry    requestsRetry    `cmd:"" help:"Submit a failed or canceled request again."`
}

func (requestsCommand) Help() string {
	return `Examples:

  tenantry requests list --approvable
  tenantry requests approve req_3xo53xia
  tenantry requests list --status Failed --reference CHG-1042`
}

type requestArgument struct {
	ID string `arg:"" help:"The request's id."`
}

type requestsList struct {
	Tenant     uuid.UUID            `placeholder:"ID" help:"Only this tenant."`
	Kind       client.Kind          `help:"Only this kind, such as roleAssignment."`
	Status     client.RequestStatus `help:"Only this status, such as Failed."`
	Reference  string               `help:"Only with this reference."`
	Rollout    string               `placeholder:"ID" help:"Only those of this rollout."`
	Mine       bool                 `help:"Only your own."`
	Approvable bool                 `help:"Only those that you can approve."`
	listing
}

func (c requestsList) Run(s *session) error {
	filter := &client.ListRequestsParams{
		TenantID: optional(c.Tenant), Kind: optional(c.Kind), Status: optional(c.Status), Reference: optional(c.Reference),
		RolloutID: optional(c.Rollout), Approvable: optional(c.Approvable), Limit: c.page(),
	}
	if c.Mine {
		filter.RequestedBy = new(client.ListRequestsParamsRequestedByMe)
	}
	return list(s, c.listing, func() (*http.Response, error) { return s.api.ListRequests(s.ctx, filter) },
		"ID\tSTATUS\tCREATED\tBY\tTENANT\tSUMMARY", func(r client.Request) []any {
			return []any{r.ID, r.Status, r.CreatedAt, r.RequestedBy, r.TenantID, summary(r)}
		})
}

type requestsShow struct{ requestArgument }

func (c requestsShow) Run(s *session) error {
	return s.showRequest(client.Decode[client.Request](s.api.GetRequest(s.ctx, c.ID, nil)))
}

func (s *session) showRequest(request *client.Request, err error) error {
	if err != nil {
		return err
	}
	return s.show(request, func() { s.printRequest(*request) })
}

func (s *session) printRequest(r client.Request) {
	behalf := ""
	if r.OnBehalfOf != nil {
		behalf = cell(r.OnBehalfOf.ObjectID) + " " + cell(r.OnBehalfOf.Name)
	}
	s.fields("Request", r.ID, "Kind", r.Kind, "Status", r.Status, "Waiting", whyWaiting(r), "Error", r.Error, "Tenant", r.TenantID,
		"Requested by", r.RequestedBy, "On behalf of", behalf, "Approvers", approversOf(r.Approval), "Approved by", orZero(r.Approval).ApprovedBy,
		"Reason", r.Reason, "Reference", r.Reference, "Created", r.CreatedAt, "Finished", r.FinishedAt, "Assignment", r.AssignmentID, "Retry of", r.RetryOf,
		"Rollout", r.RolloutID, "Adopt", r.Adopt, "On drift", r.OnDrift, "Plan hash", r.Plan.Hash)
	for _, one := range stepsOf(r) {
		progress := ""
		if one.Status != client.StepStatusPending {
			progress = " (" + string(one.Status) + ")"
		}
		s.printer().step(one, progress)
	}
	for _, warning := range r.Plan.Warnings {
		s.say("  warning: %s", warning)
	}
}

type requestsWait struct {
	IDs []string `arg:"" name:"id" help:"The requests' ids."`
}

func (c requestsWait) Run(s *session) error {
	requests := make([]client.Request, len(c.IDs))
	for i, id := range c.IDs {
		request, err := client.Decode[client.Request](s.api.GetRequest(s.ctx, id, nil))
		if err != nil {
			return err
		}
		requests[i] = *request
	}
	return s.seeThrough(requests, waiting{})
}

// approval is how a plan is agreed to.
type approval struct {
	PlanHash string `placeholder:"HASH" help:"Approve without asking, if this is the plan's hash."`
	Reason   string `help:"Why, for the audit trail."`
	consent
}

// agree returns the approval of the plan that was just shown, or of the one named.
func (a approval) agree(s *session, shown string) (client.ApprovalInput, error) {
	if a.PlanHash != "" {
		return client.ApprovalInput{PlanHash: a.PlanHash, Reason: optional(a.Reason)}, nil
	}
	return client.ApprovalInput{PlanHash: shown, Reason: optional(a.Reason)}, s.confirm(a.consent, "Approve the plan "+shown+"?")
}

type requestsApprove struct {
	requestArgument
	approval
}

func (c requestsApprove) Run(s *session) error {
	request, err := client.Decode[client.Request](s.api.GetRequest(s.ctx, c.ID, nil))
	if err != nil {
		return err
	}
	s.Verbose = true // Nothing is approved unseen.
	s.aside().printRequest(*request)
	input, err := c.agree(s, request.Plan.Hash)
	if err != nil {
		return err
	}
	if request, err = client.Decode[client.Request](s.api.ApproveRequest(s.ctx, c.ID, nil, input)); err != nil {
		return err
	}
	return s.show(request, func() { s.say("Approved the plan %s.\n%s", input.PlanHash, statusLine(*request)) })
}

type requestsReject struct {
	requestArgument
	Reason string `required:"" help:"Why, for the requester."`
}

func (c requestsReject) Run(s *session) error {
	return s.showRequest(client.Decode[client.Request](s.api.RejectRequest(s.ctx, c.ID, nil, client.RejectionInput{Reason: c.Reason})))
}

type requestsCancel struct{ requestArgument }

func (c requestsCancel) Run(s *session) error {
	return s.showRequest(client.Decode[client.Request](s.api.CancelRequest(s.ctx, c.ID, nil)))
}

type requestsRetry struct {
	requestArgument
	waiting
}

func (c requestsRetry) Run(s *session) error {
	request, err := client.Decode[client.Request](s.api.RetryRequest(s.ctx, c.ID, nil))
	if err != nil {
		return err
	}
	return s.seeThrough([]client.Request{*request}, c.waiting)
}

type requestsTemplate struct{ requestArgument }

func (c requestsTemplate) Run(s *session) error {
	template, err := client.Decode[client.JSONObject](s.api.GetRequestTemplate(s.ctx, c.ID))
	if err != nil {
		return err
	}
	return writeJSON(s.Stdout, template)
}
