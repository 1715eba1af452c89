package console

import (
	"slices"

	"github.com/go-chi/chi/v5"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// gridSize bounds the targets on one page, each of which costs the API its requests.
const gridSize = 300

func (v *visit) listRollouts(params api.ListRolloutsParams) (api.RolloutList, error) {
	list, err := as[api.ListRollouts200JSONResponse](v.API.ListRollouts(v.ctx, api.ListRolloutsRequestObject{Params: params}))
	return api.RolloutList(list), err
}

func (v *visit) rollouts() error {
	status, err := statusFilter[api.RolloutStatus](v)
	if err != nil {
		return err
	}
	list, err := v.listRollouts(api.ListRolloutsParams{Status: status, Limit: pageSize, Cursor: v.query("cursor")})
	if err != nil {
		return err
	}
	return v.render(rolloutsPage(v, list))
}

// grid is a rollout with one page of its targets.
type grid struct {
	*api.Rollout
	// waves has the page's targets by wave, from 1.
	waves     map[int][]api.RolloutTarget
	nextLink  string
	plans     []distinctPlan
	morePlans bool
	// reviewing says that the user is asked to approve.
	reviewing bool
}

func (v *visit) rollout() error {
	status, err := statusFilter[api.RolloutTargetStatus](v)
	if err != nil {
		return err
	}
	found, err := as[api.GetRollout200JSONResponse](v.API.GetRollout(v.ctx, api.GetRolloutRequestObject{ID: v.id()}))
	if err != nil {
		return err
	}
	targets, err := as[api.ListRolloutTargets200JSONResponse](v.API.ListRolloutTargets(v.ctx, api.ListRolloutTargetsRequestObject{
		ID: found.ID, Params: api.ListRolloutTargetsParams{Status: status, Limit: gridSize, Cursor: v.query("cursor")},
	}))
	if err != nil {
		return err
	}
	g := grid{Rollout: new(api.Rollout(found)), waves: map[int][]api.RolloutTarget{}, nextLink: targets.NextLink}
	for _, target := range targets.Value {
		g.waves[target.Wave] = append(g.waves[target.Wave], target)
	}
	g.reviewing = g.awaitsApproval() && v.mayReview(g.RequestedBy, g.Approval)
	if g.plans, g.morePlans, err = v.distinctPlans(g.ID, g.reviewing); err != nil {
		return err
	}
	v.learn(found.RequestedBy)
	return v.render(rolloutPage(v, g))
}

func (v *visit) target() error {
	subscription, err := armid.ParseGUID(chi.URLParam(v.r, "subscription"))
	if err != nil {
		return errNoPage
	}
	found, err := as[api.GetRolloutTarget200JSONResponse](v.API.GetRolloutTarget(v.ctx, api.GetRolloutTargetRequestObject{ID: v.id(), SubscriptionID: subscription}))
	if err != nil {
		return err
	}
	return v.render(targetPage(v, api.RolloutTarget(found)))
}

func (v *visit) steerRollout() (next string, err error) {
	id := v.id()
	switch chi.URLParam(v.r, "action") {
	case "approve":
		in := api.ApproveRolloutRequestObject{ID: id}
		if in.Body, err = v.approval("approveRollout"); err == nil {
			_, err = v.API.ApproveRollout(v.ctx, in)
		}
	case "reject":
		in := api.RejectRolloutRequestObject{ID: id}
		if in.Body, err = v.rejection("rejectRollout"); err == nil {
			_, err = v.API.RejectRollout(v.ctx, in)
		}
	case "pause":
		_, err = v.API.PauseRollout(v.ctx, api.PauseRolloutRequestObject{ID: id})
	case "resume":
		_, err = v.API.ResumeRollout(v.ctx, api.ResumeRolloutRequestObject{ID: id, Params: api.ResumeRolloutParams{IdempotencyKey: v.onceKey()}})
	case "cancel":
		_, err = v.API.CancelRollout(v.ctx, api.CancelRolloutRequestObject{ID: id})
	case "retry":
		_, err = v.API.RetryRollout(v.ctx, api.RetryRolloutRequestObject{ID: id, Params: api.RetryRolloutParams{IdempotencyKey: v.onceKey()}})
	case "rollback":
		var made api.RollbackRollout202JSONResponse
		made, err = as[api.RollbackRollout202JSONResponse](v.API.RollbackRollout(v.ctx, api.RollbackRolloutRequestObject{
			ID: id, Params: api.RollbackRolloutParams{IdempotencyKey: v.onceKey()},
		}))
		id = made.Body.ID
	default:
		err = errNoPage
	}
	return link("rollouts", id), err
}

func (g grid) ended() bool {
	return slices.Contains([]api.RolloutStatus{api.RolloutStatusSucceeded, api.RolloutStatusFailed, api.RolloutStatusCanceled}, g.Status)
}

func (g grid) awaitsApproval() bool { return g.Status == api.RolloutStatusAwaitingApproval }

// reversible allows for a rollout that awaits another approval after some targets have run.
func (g grid) reversible() bool {
	ran := !g.awaitsApproval() || g.Counts.Succeeded+g.Counts.Running > 0
	return g.RollbackOf == "" && g.RolledBackBy == "" && ran
}

func (g grid) retryable() bool {
	return g.Counts.Failed > 0 && g.RolledBackBy == "" && !g.awaitsApproval() && g.Status != api.RolloutStatusCanceled
}

// sameLife reports whether all of the rollout's requests last equally long.
func (g grid) sameLife() bool {
	return !slices.ContainsFunc(g.Requests, func(r api.RolloutRequest) bool {
		return r.ExpiresIn != g.Requests[0].ExpiresIn || !r.ExpiresAt.Equal(g.Requests[0].ExpiresAt)
	})
}

func (g grid) sent() fields {
	sent := fields{"requests": g.Requests}
	if len(g.Overrides) > 0 {
		sent["overrides"] = g.Overrides
	}
	return sent
}

// waveState says where a wave, from 1, stands.
func (g grid) waveState(wave int) string {
	switch {
	case wave > g.Wave:
		return "not started"
	case wave == g.Wave && g.awaitsApproval():
		return "awaits approval"
	case wave < g.Wave || g.ended():
		return "ended"
	default:
		return "current"
	}
}

type tally struct {
	status api.RolloutTargetStatus
	n      int
}

func tallies(c api.RolloutCounts) []tally {
	return []tally{
		{api.RolloutTargetStatusSucceeded, c.Succeeded}, {api.RolloutTargetStatusFailed, c.Failed}, {api.RolloutTargetStatusRunning, c.Running},
		{api.RolloutTargetStatusPending, c.Pending}, {api.RolloutTargetStatusCanceled, c.Canceled},
	}
}

// before is how many targets the tallies ahead of the nth have, which is where its part of a bar starts.
func before(c api.RolloutCounts, n int) (sum int) {
	for _, t := range tallies(c)[:n] {
		sum += t.n
	}
	return sum
}

func (v *visit) targetLabel(t api.RolloutTarget) string {
	label := t.TenantName + " / " + v.name(t.SubscriptionID) + ": " + string(t.Status)
	if privileged(t.Steps) {
		label += ", privileged"
	}
	return label
}
