package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

// The events of rollouts.
const (
	Accepted     governance.EventType = "tenantry.rollout.accepted"
	Planned      governance.EventType = "tenantry.rollout.planned"
	Approved     governance.EventType = "tenantry.rollout.approved"
	Paused       governance.EventType = "tenantry.rollout.paused"
	Resumed      governance.EventType = "tenantry.rollout.resumed"
	Retried      governance.EventType = "tenantry.rollout.retried"
	Stopping     governance.EventType = "tenantry.rollout.stopping"
	Succeeded    governance.EventType = "tenantry.rollout.succeeded"
	Failed       governance.EventType = "tenantry.rollout.failed"
	Canceled     governance.EventType = "tenantry.rollout.canceled"
	TargetFailed governance.EventType = "tenantry.rollout.targetFailed"
)

// Why a rollout waits.
const (
	waitPaused   = "Paused"
	waitFailures = "TooManyFailures"
	waitConfirm  = "ConfirmWave"
	waitBetween  = "BetweenWaves"
	waitStopping = "Stopping"
)

// mostNamed is how many tenants are named for one cause of failure.
const mostNamed = 10

func final(r *store.Rollout) bool { return governance.Final(api.RequestStatus(r.Status)) }

// atRest reports whether nothing happens to the rollout until someone acts.
func atRest(r *store.Rollout) bool {
	return final(r) || governance.AwaitsPerson(api.RequestStatus(r.Status)) || (r.Status == api.RolloutStatusPaused && r.Counts.Running == 0)
}

func waitsFor(r *store.Rollout, reason string) bool {
	return r.Waiting != nil && r.Waiting.Reason == reason
}

// event is about the whole rollout. Unless that has one tenant it is the
// installation's, which only those who may read every tenant see.
func event(r *store.Rollout, typ governance.EventType, by api.Actor) governance.Event {
	c := r.Counts
	return governance.Event{Type: typ, Subject: r.ID.String(), Data: api.EventData{
		TenantID: r.Tenant, RolloutID: r.ID.String(), Status: string(r.Status), Actor: by, Error: r.Failure,
		Reason: r.Settings.Reason, Reference: r.Settings.Reference, PlanHash: r.Plan.Hash,
		Summary: fmt.Sprintf("Of %d targets, %d have succeeded and %d have failed.", c.Total, c.Succeeded, c.Failed),
	}}
}

// targetFailed is for one tenant's readers, and so says nothing of the whole.
func targetFailed(r *store.Rollout, t *store.RolloutTarget) governance.Event {
	data := api.EventData{
		TenantID: t.Tenant, RolloutID: r.ID.String(), Status: string(t.Status), Actor: r.Caller.Actor(), Error: t.Failure,
		Reason: r.Settings.Reason, Reference: r.Settings.Reference,
	}
	// What refused a target before it had requests may quote ids that are another tenant's.
	if len(t.Requests) == 0 {
		data.Error = &api.Failure{Code: t.Failure.Code, AzureCode: t.Failure.AzureCode, Message: "Nothing was done here. The rollout's target says why."}
	}
	if t.Subscription != uuid.Nil {
		data.Scope = "/subscriptions/" + t.Subscription.String()
	}
	return governance.Event{Type: TargetFailed, Subject: r.ID.String(), Data: data}
}

func counter(r *store.Rollout, status api.RolloutTargetStatus) *int {
	return map[api.RolloutTargetStatus]*int{
		api.RolloutTargetStatusPending: &r.Counts.Pending, api.RolloutTargetStatusRunning: &r.Counts.Running,
		api.RolloutTargetStatusSucceeded: &r.Counts.Succeeded, api.RolloutTargetStatusFailed: &r.Counts.Failed,
		api.RolloutTargetStatusCanceled: &r.Counts.Canceled,
	}[status]
}

// moved returns the target with another status, and counts it so. The target
// itself is left as it is, since a change may run more than once.
func moved(r *store.Rollout, t store.RolloutTarget, to api.RolloutTargetStatus, failure *api.Failure) *store.RolloutTarget {
	*counter(r, t.Status)--
	*counter(r, to)++
	if t.Status, t.Failure = to, failure; to != api.RolloutTargetStatusFailed {
		return &t
	}
	if failure.Code == governance.CodePlanStale {
		r.Stale++
	}
	at := slices.IndexFunc(r.Failures, func(f api.RolloutFailure) bool { return f.Code == failure.Code && f.AzureCode == failure.AzureCode })
	if at < 0 {
		at, r.Failures = len(r.Failures), append(r.Failures, api.RolloutFailure{Code: failure.Code, AzureCode: failure.AzureCode, Message: failure.Message})
	}
	cause := &r.Failures[at]
	if cause.Count++; len(cause.TenantIds) < mostNamed && !slices.Contains(cause.TenantIds, t.Tenant) {
		cause.TenantIds = append(cause.TenantIds, t.Tenant)
	}
	return &t
}

// failures counts against maxFailures. A target whose plan was stale says nothing about the change.
func failures(r *store.Rollout) int { return r.Counts.Failed - r.Stale }

// save writes what a change did to the rollout and to some targets, with all that follows from it.
func save(l store.RolloutLedger, r *store.Rollout, targets ...*store.RolloutTarget) {
	for _, t := range targets {
		if t.Status == api.RolloutTargetStatusFailed {
			l.Record(targetFailed(r, t))
		}
	}
	switch c, by := r.Counts, r.Caller.Actor(); {
	case final(r):
	case r.Stop != nil:
		if c.Running == 0 {
			finish(l, r, Canceled, *r.Stop)
		}
	case c.Succeeded == c.Total:
		finish(l, r, Succeeded, governance.Outcome{Status: api.RequestStatusSucceeded, By: by})
	case c.Pending+c.Running == 0:
		message := fmt.Sprintf("%d of its %d targets failed. Put their causes right, and retry it.", c.Failed, c.Total)
		finish(l, r, Failed, governance.Outcome{Status: api.RequestStatusFailed, By: by, Failure: &api.Failure{Code: "TargetsFailed", Message: message}})
	case failures(r) > r.Tolerated && c.Pending > 0 && !waitsFor(r, waitFailures):
		pause(l, r, itself, waitFailures, "More targets have failed than it tolerates. Retry them, resume without them, cancel, or roll back.")
	}
	l.SaveRollout(r, targets...)
}

// itself is who acts when a rollout pauses with nobody asking.
var itself = api.Actor{System: "rollout"}

func finish(l governance.Ledger, r *store.Rollout, typ governance.EventType, outcome governance.Outcome) {
	r.Status, r.Failure, r.FinishedAt = api.RolloutStatus(outcome.Status), outcome.Failure, l.Now()
	r.Stop, r.Waiting, r.LapsesAt = nil, nil, time.Time{}
	l.Record(event(r, typ, outcome.By))
}

func pause(l governance.Ledger, r *store.Rollout, by api.Actor, reason, detail string) {
	r.Status, r.Waiting = api.RolloutStatusPaused, &api.Waiting{Reason: reason, Detail: detail}
	paused := event(r, Paused, by)
	paused.Data.Summary += " " + detail
	l.Record(paused)
}

// run sets the rollout going, as far as the pause between two waves allows.
func run(r *store.Rollout, now time.Time) {
	r.Status, r.Waiting, r.Failure, r.FinishedAt = api.RolloutStatusRunning, nil, nil, time.Time{}
	if r.NotBefore.After(now) {
		r.Waiting = &api.Waiting{Reason: waitBetween, Detail: fmt.Sprintf("Wave %d has not begun.", r.Wave+1), Until: r.NotBefore}
	}
}

// stop cancels the targets that have not started. The job cancels those that have.
func stop(l store.RolloutLedger, r *store.Rollout, outcome governance.Outcome) {
	if r.Stop != nil {
		return
	}
	l.MoveTargets(r.ID, api.RolloutTargetStatusPending, api.RolloutTargetStatusCanceled)
	r.Stop, r.Counts.Canceled, r.Counts.Pending = &outcome, r.Counts.Canceled+r.Counts.Pending, 0
	if r.Counts.Running > 0 {
		r.Status, r.Waiting = api.RolloutStatusRunning, &api.Waiting{Reason: waitStopping, Detail: "It ends once Azure is done with the steps that have begun."}
		l.Record(event(r, Stopping, outcome.By))
	}
}

// nextWave moves on from a wave whose targets have all ended.
func nextWave(l governance.Ledger, r *store.Rollout) {
	r.Wave, r.NotBefore, r.Starting = r.Wave+1, l.Now().Add(r.Pause), true
	if run(r, l.Now()); r.Settings.ConfirmWaves {
		pause(l, r, itself, waitConfirm, fmt.Sprintf("Wave %d has ended. Resume to start the next.", r.Wave))
	}
}
