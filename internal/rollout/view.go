package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// Summary is the rollout as a list shows it.
func Summary(r *store.Rollout) api.Rollout { return viewWith(r, &r.Settings) }

// View is a rollout that the caller may see, with what was sent.
func (s *Service) View(ctx context.Context, caller governance.Caller, r *store.Rollout) (api.Rollout, error) {
	input, err := s.Store.RolloutInput(ctx, r.ID)
	view := viewWith(r, &input)
	// The selector can name tenants that are not targets, and so not the caller's to know of.
	if caller.Principal != r.Caller.Principal && !s.Rules.Rules().Tenants(caller, auth.Read).All {
		view.Targets = nil
	}
	return view, err
}

func viewWith(r *store.Rollout, input *api.RolloutInput) api.Rollout {
	settings := &r.Settings
	view := api.Rollout{
		ID: r.ID.String(), Status: r.Status, RequestedBy: r.Caller.Actor(), CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt,
		Plan: r.Plan, Counts: r.Counts, Failures: append([]api.RolloutFailure{}, r.Failures...), Wave: r.Wave + 1, WaveSizes: r.WaveSizes,
		Waiting: r.Waiting, Error: r.Failure, RollbackOf: r.RollbackOf.String(), RolledBackBy: r.RolledBackBy.String(),

		Requests: input.Requests, Overrides: input.Overrides, Waves: settings.Waves, MaxFailures: settings.MaxFailures,
		PauseBetweenWaves: settings.PauseBetweenWaves, ConfirmWaves: settings.ConfirmWaves, Reason: settings.Reason, Reference: settings.Reference,
	}
	if len(input.Requests) > 0 {
		view.Targets = &input.Targets
	}
	slices.SortStableFunc(view.Failures, func(a, b api.RolloutFailure) int { return cmp.Compare(b.Count, a.Count) })
	if r.ApprovalsRequired > 0 {
		view.Approval = &api.Approval{Required: r.ApprovalsRequired, Given: len(r.Approvers), LapsesAt: r.LapsesAt}
		for _, approver := range r.Approvers {
			view.Approval.ApprovedBy = append(view.Approval.ApprovedBy, approver.Actor())
		}
	}
	return view
}

// Targets returns a page of a rollout's targets. The status may be empty.
func (s *Service) Targets(ctx context.Context, caller governance.Caller, id governance.RolloutID, status api.RolloutTargetStatus, page store.Page) ([]api.RolloutTarget, string, error) {
	return s.targetViews(ctx, caller, id, store.TargetFilter{Status: status}, page)
}

// Target returns one target, with the bodies of its steps.
func (s *Service) Target(ctx context.Context, caller governance.Caller, id governance.RolloutID, subscription uuid.UUID) (api.RolloutTarget, error) {
	views, _, err := s.targetViews(ctx, caller, id, store.TargetFilter{Subscription: subscription, Plans: true}, store.Page{Limit: 1})
	if err != nil {
		return api.RolloutTarget{}, err
	}
	if len(views) == 0 || subscription == uuid.Nil {
		return api.RolloutTarget{}, governance.NoSuch("target")
	}
	return views[0], nil
}

func (s *Service) targetViews(ctx context.Context, caller governance.Caller, id governance.RolloutID, filter store.TargetFilter, page store.Page) ([]api.RolloutTarget, string, error) {
	r, err := s.Get(ctx, caller, id)
	if err != nil {
		return nil, "", err
	}
	targets, cursor, err := s.Store.RolloutTargets(ctx, id, filter, page)
	if err != nil {
		return nil, "", err
	}
	views := make([]api.RolloutTarget, 0, len(targets))
	for chunk := range slices.Chunk(targets, atOnce(r.BatchSize)) {
		var ids []governance.RequestID
		for _, t := range chunk {
			ids = append(ids, t.Latest...)
		}
		made, err := s.Store.RequestsByID(ctx, ids)
		if err != nil {
			return nil, "", err
		}
		for _, t := range chunk {
			shown := made[:len(t.Latest)]
			if made = made[len(t.Latest):]; len(shown) == 0 && t.Plans != nil {
				shown, t.Steps, t.Warnings = plannedRequests(r, t), nil, nil
			}
			for _, request := range shown {
				show(&t.TargetState, request, filter.Plans)
			}
			views = append(views, targetView(r, t))
		}
	}
	return views, cursor, nil
}

// show adds a request's steps and warnings to those of its target.
func show(t *store.TargetState, request *governance.Request, bodies bool) {
	plan, offset := request.View().Plan, len(t.Steps)
	for _, step := range plan.Steps {
		if step.Needs = each(step.Needs, func(position int) int { return position + offset }); !bodies {
			step.Body, step.LateValues = nil, nil
		}
		t.Steps = append(t.Steps, step)
	}
	t.Warnings = append(t.Warnings, plan.Warnings...)
}

func targetView(r *store.Rollout, t *store.RolloutTarget) api.RolloutTarget {
	wave, _ := slices.BinarySearch(r.WaveEnds, t.Position+1)
	view := api.RolloutTarget{
		TenantID: t.Tenant, TenantName: t.TenantName, SubscriptionID: t.Subscription, Wave: wave + 1, Status: t.Status, Error: t.Failure,
		Steps: t.Steps, Warnings: t.Warnings, RequestIds: make([]string, len(t.Requests)),
	}
	if view.Steps == nil {
		view.Steps = []api.Step{}
	}
	for i, id := range t.Requests {
		view.RequestIds[i] = id.String()
	}
	return view
}
