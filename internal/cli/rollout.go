//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"fmt"
	"net/http"

	"github.com/tenantry/tenantry/client"
)

type rolloutCommand struct {
	Plan     rolloutPlan     `cmd:"" help:"Show what a rollout file would change on each target."`
	Apply    rolloutApply    `cmd:"" help:"Submit a rollout file or a saved plan, and follow it."`
	List     rolloutList     `cmd:"" help:"List rollouts, newest first."`
	Show     rolloutShow     `cmd:"" help:"Show a rollout's progress, and its failures by cause."`
	Targets  rolloutTargets  `cmd:"" help:"List a rollout's targets."`
	Wait     rolloutWait     `cmd:"" help:"Follow a rollout until it is final or needs a person."`
	Approve  rolloutApprove  `cmd:"" help:"Show a rollout's plan, and approve it."`
	Reject   rolloutReject   `cmd:"" help:"Reject a rollout that awaits approval."`
	Pause    rolloutPause    `cmd:"" help:"Start no more targets."`
	Resume   rolloutResume   `cmd:"" help:"Go on after a pause, accepting the failures so far."`
	Cancel   rolloutCancel   `cmd:"" help:"Cancel the targets that have not ended."`
	Retry    rolloutRetry    `cmd:"" help:"Run the failed targets again."`
	Rollback rolloutRollback `cmd:"" help:"Put back what each target had before."`
}

func (rolloutCommand) Help() string {
	return `Examples:

  tenantry rollout plan baseline.yaml --out plan.json
  tenantry rollout apply plan.json
  tenantry rollout targets rol_3xo53xia --status Failed
  tenantry rollout retry rol_3xo53xia`
}

type rolloutPlan struct {
	rolloutFile
	planning
}

func (c rolloutPlan) Run(s *session) error {
	return c.run(s, []string{c.File}, func() (*planned, error) {
		e, err := c.read(s)
		if err != nil {
			return nil, err
		}
		return s.planRollout(e)
	})
}

type rolloutApply struct {
	rolloutFile
	asking
	waiting
}

func (c rolloutApply) Run(s *session) error {
	e, err := c.read(s)
	if err != nil {
		return err
	}
	if c.Ask {
		if err := s.review(s.planRollout(e)); err != nil {
			return err
		}
	}
	rollout, err := s.submitRollout(e)
	if err != nil {
		return err
	}
	return s.followRollout(rollout, c.waiting)
}

type rolloutList struct{ listing }

func (c rolloutList) Run(s *session) error {
	return list(s, c.listing, func() (*http.Response, error) {
		return s.api.ListRollouts(s.ctx, &client.ListRolloutsParams{Limit: c.page()})
	}, "ID\tSTATUS\tCREATED\tBY\tTARGETS\tSUCCEEDED\tFAILED\tREASON", func(r client.Rollout) []any {
		return []any{r.ID, r.Status, r.CreatedAt, r.RequestedBy, r.Counts.Total, r.Counts.Succeeded, r.Counts.Failed, r.Reason}
	})
}

type rolloutArgument struct {
	ID string `arg:"" help:"The rollout's id."`
}

func (s *session) showRollout(response *http.Response, err error) error {
	rollout, err := client.Decode[client.Rollout](response, err)
	if err != nil {
		return err
	}
	return s.show(rollout, func() {
		s.printRollout(rollout)
		s.fields("Plan", forecastOf(rollout).planned(), "Privileged", optional(rollout.Plan.Privileged))
	})
}

func (s *session) thenFollow(w waiting, call func() (*http.Response, error)) error {
	rollout, err := client.Decode[client.Rollout](call())
	if err != nil {
		return err
	}
	return s.followRollout(rollout, w)
}

type rolloutShow struct{ rolloutArgument }

func (c rolloutShow) Run(s *session) error { return s.showRollout(s.api.GetRollout(s.ctx, c.ID, nil)) }

type rolloutPause struct{ rolloutArgument }

func (c rolloutPause) Run(s *session) error {
	return s.showRollout(s.api.PauseRollout(s.ctx, c.ID, nil))
}

type rolloutCancel struct{ rolloutArgument }

func (c rolloutCancel) Run(s *session) error {
	return s.showRollout(s.api.CancelRollout(s.ctx, c.ID, nil))
}

type rolloutReject struct {
	rolloutArgument
	Reason string `required:"" help:"Why, for the requester."`
}

func (c rolloutReject) Run(s *session) error {
	return s.showRollout(s.api.RejectRollout(s.ctx, c.ID, nil, client.RejectionInput{Reason: c.Reason}))
}

type rolloutWait struct{ rolloutArgument }

func (c rolloutWait) Run(s *session) error {
	return s.thenFollow(waiting{}, func() (*http.Response, error) { return s.api.GetRollout(s.ctx, c.ID, nil) })
}

type rolloutResume struct {
	rolloutArgument
	waiting
}

func (c rolloutResume) Run(s *session) error {
	return s.thenFollow(c.waiting, func() (*http.Response, error) { return s.api.ResumeRollout(s.ctx, c.ID, nil) })
}

type rolloutRetry struct {
	rolloutArgument
	waiting
}

func (c rolloutRetry) Run(s *session) error {
	return s.thenFollow(c.waiting, func() (*http.Response, error) { return s.api.RetryRollout(s.ctx, c.ID, nil) })
}

type rolloutRollback struct {
	rolloutArgument
	consent
	waiting
}

func (c rolloutRollback) Run(s *session) error {
	if err := s.confirm(c.consent, fmt.Sprintf("Undo %s on every target?", c.ID)); err != nil {
		return err
	}
	return s.thenFollow(c.waiting, func() (*http.Response, error) { return s.api.RollbackRollout(s.ctx, c.ID, nil) })
}

type rolloutTargets struct {
	rolloutArgument
	Status client.RolloutTargetStatus `help:"Only this status, such as Failed."`
	listing
}

func (c rolloutTargets) Run(s *session) error {
	return list(s, c.listing, func() (*http.Response, error) {
		return s.api.ListRolloutTargets(s.ctx, c.ID, &client.ListRolloutTargetsParams{Status: optional(c.Status), Limit: c.page()})
	}, "SUBSCRIPTION\tTENANT\tWAVE\tSTATUS\tERROR", func(t client.RolloutTarget) []any {
		return []any{t.SubscriptionID, t.TenantName, t.Wave, t.Status, t.Error}
	})
}

// fewPlans is a page of distinct plans, each of which has the bodies of all its steps.
const fewPlans = 20

type rolloutApprove struct {
	rolloutArgument
	approval
}

func (c rolloutApprove) Run(s *session) error {
	rollout, err := client.Decode[client.Rollout](s.api.GetRollout(s.ctx, c.ID, nil))
	if err != nil {
		return err
	}
	var distinct []client.DistinctPlan
	for one, err := range client.All[client.DistinctPlan](s.ctx, s.api, func() (*http.Response, error) {
		return s.api.ListRolloutPlans(s.ctx, c.ID, &client.ListRolloutPlansParams{Limit: new(fewPlans)})
	}) {
		if err != nil {
			return err
		}
		distinct = append(distinct, one)
	}
	s.Verbose = true // Nothing is approved unseen.
	s.aside().printPlan(planOfRollout(rollout, distinct))
	input, err := c.agree(s, rollout.Plan.Hash)
	if err != nil {
		return err
	}
	if rollout, err = client.Decode[client.Rollout](s.api.ApproveRollout(s.ctx, c.ID, nil, input)); err != nil {
		return err
	}
	return s.show(rollout, func() { s.say("Approved the plan %s.\n%s", input.PlanHash, rolloutLine(rollout)) })
}
