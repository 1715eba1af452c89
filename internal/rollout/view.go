package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/sosodev/duration"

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

		Requests: input.Requests, Overrides: input.Overrides, Waves: settings.Waves, MaxFailures: settings.MaxFailures, PlanHash: settings.PlanHash,
		PauseBetweenWaves: settings.PauseBetweenWaves, ConfirmWaves: settings.ConfirmWaves, Reason: settings.Reason, Reference: settings.Reference,
	}
	if len(input.Requests) > 0 {
		view.Targets = &input.Targets
	}
	slices.SortStableFunc(view.Failures, func(a, b api.RolloutFailure) int { return cmp.Compare(b.Count, a.Count) })
	if r.ApprovalsRequired > 0 {
		view.Approval = approvalView(r)
	}
	return view
}

// approvalView shows the round that is awaited, or else the last in which anyone approved.
func approvalView(r *store.Rollout) *api.Approval {
	view := &api.Approval{Required: r.ApprovalsRequired, LapsesAt: r.LapsesAt}
	if r.ApprovalLasts > 0 {
		view.LapsesAfter = duration.Format(r.ApprovalLasts)
	}
	approvers := r.Approvers
	if r.Status == api.RolloutStatusAwaitingApproval {
		view.Approvers = r.MayApprove
	} else {
		for _, round := range rounds(r) {
			if len(round.Approvers) > 0 {
				approvers = round.Approvers
			}
		}
	}
	if view.LapsesAt.IsZero() && !final(r) {
		view.LapsesAt = approvalLapsesAt(r)
	}
	for _, approver := range approvers {
		view.Given, view.ApprovedBy = view.Given+1, append(view.ApprovedBy, approver.Actor())
	}
	return view
}

// Plans returns a page of a rollout's distinct plans. While it awaits approval they are those that the approval is for.
func (s *Service) Plans(ctx context.Context, caller governance.Caller, id governance.RolloutID, page store.Page) ([]api.DistinctPlan, string, error) {
	r, err := s.Get(ctx, caller, id)
	if err != nil {
		return nil, "", err
	}
	var filter store.TargetFilter
	if r.Status == api.RolloutStatusAwaitingApproval {
		filter = awaitingApproval(r)
	}
	groups, cursor, err := s.Store.PlanGroups(ctx, id, filter, page)
	if err != nil {
		return nil, "", err
	}
	plans := make([]api.DistinctPlan, 0, len(groups))
	for chunk := range slices.Chunk(groups, atOnce(r)) {
		firsts := store.TargetFilter{Plans: true}
		for _, group := range chunk {
			firsts.Positions = append(firsts.Positions, group.First)
		}
		examples, _, err := s.Store.RolloutTargets(ctx, id, firsts, store.Page{Limit: len(chunk)})
		if err != nil {
			return nil, "", err
		}
		for i, example := range examples {
			plans = append(plans, distinctPlan(r, chunk[i], example))
		}
	}
	return plans, cursor, nil
}

func distinctPlan(r *store.Rollout, group store.PlanGroup, example *store.RolloutTarget) api.DistinctPlan {
	shown := plannedSteps(r, example)
	return api.DistinctPlan{
		Key: group.Key, Count: group.Count, TenantNames: slices.Compact(slices.Sorted(slices.Values(group.TenantNames))),
		SubscriptionID: example.Subscription, Steps: shown.Steps, Warnings: shown.Warnings,
	}
}

// plannedSteps returns a target's plans as they are shown, with their bodies.
func plannedSteps(r *store.Rollout, t *store.RolloutTarget) store.TargetState {
	shown := store.TargetState{Steps: []api.Step{}, Warnings: append([]string{}, t.Plans.Warnings...)}
	for _, request := range plannedRequests(r, t) {
		show(&shown, request, true)
	}
	return shown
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
	for chunk := range slices.Chunk(targets, atOnce(r)) {
		var ids []governance.RequestID
		for _, t := range chunk {
			ids = append(ids, t.Made()...)
		}
		made, err := s.Store.RequestsByID(ctx, ids)
		if err != nil {
			return nil, "", err
		}
		byID := make(map[governance.RequestID]*governance.Request, len(made))
		for _, request := range made {
			byID[request.ID] = request
		}
		for _, t := range chunk {
			showTarget(r, t, byID)
			views = append(views, targetView(r, t))
		}
	}
	return views, cursor, nil
}

// showTarget gives a target the steps of its requests or, until it has started, of its plans.
func showTarget(r *store.Rollout, t *store.RolloutTarget, requests map[governance.RequestID]*governance.Request) {
	bodies := t.Plans != nil
	if len(t.Latest) == 0 || t.Status == api.RolloutTargetStatusPending {
		if bodies {
			shown := plannedSteps(r, t)
			t.Steps, t.Warnings = shown.Steps, shown.Warnings
		}
		return
	}
	t.Steps, t.Warnings = nil, slices.Clone(t.Withheld)
	for position, id := range t.Latest {
		if id.IsZero() {
			showSteps(&t.TargetState, t.Unchanged[position], bodies)
		} else {
			show(&t.TargetState, requests[id], bodies)
		}
	}
}

// show adds a request's steps and warnings to those of its target.
func show(t *store.TargetState, request *governance.Request, bodies bool) {
	plan := request.View().Plan
	showSteps(t, plan.Steps, bodies)
	t.Warnings = append(t.Warnings, plan.Warnings...)
}

func showSteps(t *store.TargetState, steps []api.Step, bodies bool) {
	offset := len(t.Steps)
	for _, step := range steps {
		if step.Needs = each(step.Needs, func(position int) int { return position + offset }); !bodies {
			step.Body, step.LateValues = nil, nil
		}
		t.Steps = append(t.Steps, step)
	}
}

func targetView(r *store.Rollout, t *store.RolloutTarget) api.RolloutTarget {
	wave, _ := slices.BinarySearch(r.WaveEnds, t.Position+1)
	view := api.RolloutTarget{
		TenantID: t.Tenant, TenantName: t.TenantName, SubscriptionID: t.Subscription, Wave: wave + 1, PlanKey: t.PlanKey, Status: t.Status, Error: t.Failure,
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
