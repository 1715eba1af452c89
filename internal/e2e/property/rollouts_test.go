package property

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// rollout is one that a caller submitted, or a rollback of one.
type rollout struct {
	id, caller string
	// status is as it was last read, and empty after someone has acted.
	status      string
	subject     subject
	submittedAt time.Time

	isRollback, rolledBack, approved, pinned, retried bool
	// plans has, by subscription, every step that was reviewed.
	plans map[string][]oracle.Step
}

// rolloutView is a rollout, or its dry run, as the API shows it.
type rolloutView struct {
	ID, Status string
	Plan       struct{ Hash string }
	Preview    []targetView
	Plans      []struct {
		Key, SubscriptionID string
		Steps               []oracle.Step
	}
}

type targetView struct {
	SubscriptionID, Status, PlanKey string
	RequestIDs                      []string
	Steps                           []oracle.Step
}

// shownSteps returns a dry run's steps by subscription. Their bodies are in the distinct plans, with one target's ids.
func (v *rolloutView) shownSteps() map[string][]oracle.Step {
	shown := map[string][]oracle.Step{}
	for _, target := range v.Preview {
		for _, plan := range v.Plans {
			for i, step := range plan.Steps {
				// Each policy's identity has a principal of its own.
				if plan.Key == target.PlanKey && step.Body != nil && !strings.Contains(string(step.Body), "ServicePrincipal") {
					target.Steps[i].Body = []byte(strings.ReplaceAll(string(step.Body), plan.SubscriptionID, target.SubscriptionID))
				}
			}
		}
		shown["/subscriptions/"+target.SubscriptionID] = target.Steps
	}
	return shown
}

func (s *scenario) rolloutWith(id string) *rollout {
	return s.rollouts[slices.IndexFunc(s.rollouts, func(r *rollout) bool { return r.id == id })]
}

// explain completes the run of one of the rollout's requests. Whoever steers a rollout, it acts as its caller.
func (r *rollout) explain(run *oracle.Run, a ask) {
	var subscription string
	if steps := run.Record.Plan.Steps; len(steps) > 0 {
		subscription = subscriptionOf(steps[0].Scope)
	}
	run.Caller, run.Approved, run.Plan, run.RolloutAt = r.caller, r.approved, r.plans[subscription], r.submittedAt
	// A retry plans again, and is reviewed only if its new plans need an approval.
	if run.Reviewed = r.approved || r.pinned; r.retried {
		run.Reviewed = run.Record.Approval.Given > 0
	}
	if r.isRollback {
		run.Cause = oracle.Rollback
	} else {
		run.Ask = a.in(subscription)
	}
}

func (r *rollout) underWay() bool {
	return r.status == "" || r.status == "Queued" || r.status == "Running"
}

// moves reports whether a rollout goes on with nobody acting. It does not while a target follows a request that awaits approval.
func (s *scenario) moves(r *rollout) bool {
	if r.underWay() {
		r.status = rig.Get[rolloutView](s.users[admin], "/v1/rollouts/"+r.id).Status
	}
	return r.underWay() && !slices.ContainsFunc(s.open, func(id string) bool { return s.record(id).RolloutID == r.id })
}

// randomRollout has a rollout's body, and the asks in it.
func (s *scenario) randomRollout() (object, []ask) {
	var asks []ask
	var requests []object
	for range 1 + s.IntN(3) {
		if a := s.askAbout(s.nextSubject()); a.kind != oracle.Remediation && !slices.ContainsFunc(asks, a.sameThing) {
			asks, requests = append(asks, a), append(requests, a.body)
		}
	}
	count := oneOf(s.dice, 1, 2, 2, 3)
	if slices.ContainsFunc(asks, func(a ask) bool { return a.kind == oracle.Delegation }) {
		count = min(count, 2)
	}
	var targets []string
	for _, subscription := range subscriptions[:count] {
		targets = append(targets, path.Base(subscription))
	}
	body := object{"targets": object{"subscriptionIds": targets}, "requests": requests, "maxFailures": s.IntN(3), "reference": "rollout"}
	if s.chance(60) {
		body["waves"], body["confirmWaves"] = []string{"1", "100%"}, s.chance(60)
	}
	for parameter, value := range map[string]any{"tagName": "costCentre", "tag": "costCentre", "listOfAllowedLocations": []string{"uksouth"}} {
		if strings.Contains(encode(requests), `"`+parameter+`":`) && len(asks)%2 == 1 {
			body["overrides"] = object{tenantOf(subscriptions[len(targets)-1]): object{parameter: value}}
		}
	}
	return body, asks
}

func (s *scenario) newRollout(asks []ask) *rollout {
	return &rollout{caller: s.callerFor(asks...), subject: asks[0].subject, plans: map[string][]oracle.Step{}}
}

// sendRollout reports whether the rollout was accepted.
func (s *scenario) sendRollout(r *rollout, body object) bool {
	var accepted rolloutView
	if !s.post(r.caller, "/v1/rollouts", body, &accepted) {
		return false
	}
	r.id, r.submittedAt, s.rollouts = accepted.ID, time.Now(), append(s.rollouts, r)
	for _, feature := range []string{"waves", "overrides"} {
		if body[feature] != nil {
			s.counts.add("rollout with " + feature)
		}
	}
	return true
}

func (s *scenario) startRollout() bool {
	body, asks := s.randomRollout()
	if len(asks) == 0 {
		return false
	}
	r := s.newRollout(asks)
	unconfirmed := s.awaitConfirmation()
	var shown rolloutView
	if !s.post(r.caller, "/v1/rollouts?dryRun=true", body, &shown) {
		return true
	}
	undisturbed := true
	if r.pinned = s.chance(30); r.pinned {
		body["planHash"], r.plans, undisturbed = shown.Plan.Hash, shown.shownSteps(), false
		s.perhapsInterfere()
	} else if s.chance(20) {
		s.refuseWrite()
		defer s.rig.Sim.ClearFaults()
		undisturbed = false
	}
	if !s.sendRollout(r, body) {
		return true
	}
	turn := s.observe()
	if undisturbed && (r.status == "Succeeded" || r.status == "Failed") {
		var steps []oracle.Step
		for _, target := range shown.shownSteps() {
			steps = append(steps, target...)
		}
		s.expectExactly(turn, steps, unconfirmed, func(run *oracle.Run) bool { return run.Record.RolloutID == r.id })
	}
	s.check(turn)
	return true
}

func (s *scenario) approveRollout() bool {
	r := lastOf(s.dice, s.rollouts, func(r *rollout) bool { return r.status == awaitingApproval })
	if r == nil {
		return false
	}
	at := "/v1/rollouts/" + r.id
	hash := rig.Get[rolloutView](s.users[approver], at).Plan.Hash
	for _, target := range rig.List[targetView](s.users[approver], at+"/targets?status=Pending") {
		subscription := "/subscriptions/" + target.SubscriptionID
		r.plans[subscription] = append(r.plans[subscription], rig.Get[targetView](s.users[approver], at+"/targets/"+target.SubscriptionID).Steps...)
	}
	s.subject = r.subject
	s.perhapsInterfere()
	if s.post(approver, at+"/approve", object{"planHash": hash}, &object{}) {
		r.approved, r.status = true, ""
	}
	return true
}

// steer returns the operation that does this to a rollout with one of these statuses.
func steer(action string, statuses ...string) func(*scenario) bool {
	return func(s *scenario) bool {
		r := lastOf(s.dice, s.rollouts, func(r *rollout) bool {
			return slices.Contains(statuses, r.status) && (action != "rollback" || (!r.isRollback && !r.rolledBack))
		})
		if r == nil {
			return false
		}
		s.subject = r.subject
		s.perhapsInterfere()
		var answer rolloutView
		if !s.post(oneOf(s.dice, r.caller, r.caller, r.caller, oneOf(s.dice, callers...)), "/v1/rollouts/"+r.id+"/"+action, nil, &answer) {
			return true
		}
		r.status, r.retried = "", r.retried || action == "retry"
		if answer.ID != r.id {
			r.rolledBack = true
			s.rollouts = append(s.rollouts, &rollout{id: answer.ID, caller: r.caller, subject: r.subject, submittedAt: time.Now(), isRollback: true, plans: map[string][]oracle.Step{}})
		}
		return true
	}
}
