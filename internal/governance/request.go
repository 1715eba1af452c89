package governance

import (
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

// Request is one change asked for by one caller in one tenant.
type Request struct {
	ID RequestID
	Content
	State
}

// Content is the part of a request that never changes once it is accepted.
type Content struct {
	Kind      api.Kind         `json:"kind"`
	Input     api.RequestInput `json:"input"`
	Caller    Caller           `json:"caller"`
	CreatedAt time.Time        `json:"createdAt"`
	Plan      Plan             `json:"plan"`
	// Follows are earlier requests that must succeed before this one runs.
	Follows []RequestID `json:"follows,omitempty"`
	RetryOf RequestID   `json:"retryOf,omitzero"`
	Rollout RolloutID   `json:"rollout,omitzero"`
	// Pinned says that its plan was reviewed, so that its run may do less and never more.
	Pinned bool `json:"pinned,omitzero"`
	// ForAnyOwner marks a dry run for someone else to apply, which takes every hold for the caller's own.
	ForAnyOwner bool `json:"-"`
	// Bulk marks one of many, which yields to single requests.
	Bulk bool `json:"bulk,omitzero"`
	// TraceParent continues the caller's trace in the worker.
	TraceParent string `json:"traceParent,omitzero"`
}

// State is the part of a request that moves.
type State struct {
	Status api.RequestStatus `json:"status"`
	// Endings are the Absent steps, which come after the plan's own. They are a
	// forecast until Unwound, when they are worked out from the holds of that moment.
	Endings []Step `json:"endings,omitempty"`
	Unwound bool   `json:"unwound,omitzero"`
	// Progress has an entry for each step of the plan, then for each ending.
	Progress []Progress `json:"progress"`

	ApprovalsRequired int       `json:"approvalsRequired,omitzero"`
	Approvers         []Caller  `json:"approvers,omitempty"`
	LapsesAt          time.Time `json:"lapsesAt,omitzero"`
	// MayApprove is whom the rules name, while it awaits approval.
	MayApprove []api.Approver `json:"mayApprove,omitempty"`

	// Lines are the assignments in whose line it stands.
	Lines []AssignmentID `json:"lines,omitempty"`
	// Narrows says that it is a change which only takes access away. It is cleared if a step turns out to add any.
	Narrows bool `json:"narrows,omitzero"`
	// Passing says that it waits in line for a request that it will pass if that is slow.
	Passing bool `json:"passing,omitzero"`
	// Followed counts the entries at the end of Follows that have succeeded.
	Followed int `json:"followed,omitzero"`
	// Followers move on when it takes its place in line, and when it ends.
	Followers []RequestID `json:"followers,omitempty"`
	// Woken says that a job is on its way, so that no second one is sent to fence it out.
	Woken bool `json:"woken,omitzero"`
	// Job is the fence: the newest job to have taken the request up. An older one may change nothing.
	Job int64 `json:"job,omitzero"`

	Waiting *api.Waiting `json:"waiting,omitzero"`
	// Stop is how it will end, once the steps that ARM is working on are over.
	Stop       *Outcome     `json:"stop,omitzero"`
	Failure    *api.Failure `json:"failure,omitzero"`
	QueuedAt   time.Time    `json:"queuedAt,omitzero"`
	FinishedAt time.Time    `json:"finishedAt,omitzero"`
}

// Outcome is a final status, with its reason and whoever brought it about.
type Outcome struct {
	Status  api.RequestStatus `json:"status"`
	Failure *api.Failure      `json:"failure,omitzero"`
	By      api.Actor         `json:"by,omitzero"`
}

// Failed is the outcome of a request that cannot go on.
func Failed(failure *api.Failure) Outcome {
	return Outcome{Status: api.RequestStatusFailed, Failure: failure}
}

// Canceled is the outcome of a request that is no longer wanted.
func Canceled(by api.Actor, code, message string) Outcome {
	return Outcome{api.RequestStatusCanceled, &api.Failure{Code: code, Message: message}, by}
}

// Phase says what ARM may be doing for a step. A step that may change its object has the assignment's lock.
type Phase string

// The phases of a step.
const (
	// Sending is recorded before a write is sent.
	Sending Phase = "sending"
	// Polling follows an operation that ARM has accepted.
	Polling Phase = "polling"
	// Verifying reads back until a delete shows, or a delegation works.
	Verifying Phase = "verifying"
)

// Progress is what has become of one step.
type Progress struct {
	Status api.StepStatus `json:"status"`
	// Effect, Assignment and AzureID are forecasts until the step runs.
	Effect
	Assignment AssignmentID `json:"assignment,omitzero"`
	AzureID    string       `json:"azureId,omitzero"`
	Outputs    api.Outputs  `json:"outputs,omitempty"`
	// Privilege says why the step turned out to be privileged, if its plan did not.
	Privilege string `json:"privilege,omitzero"`
	// Withheld says why an offboarding had the step skipped.
	Withheld string `json:"withheld,omitzero"`
	// Bound is the body where it is not the plan's: with its late values, or with the description that someone else gave.
	Bound json.RawMessage `json:"bound,omitzero"`
	// Replaced is the spec that the step replaced, for rollback.
	Replaced json.RawMessage `json:"replaced,omitzero"`
	// Hold is the hold that the step took, unless an equal one was there.
	Hold HoldID `json:"hold,omitzero"`

	Phase Phase `json:"phase,omitzero"`
	// Correlation is sent with the step's calls, so that a write can be traced even if no answer comes.
	Correlation string `json:"correlation,omitzero"`
	// Resume continues an operation while Polling, and Origin is what the assignment then gets.
	Resume string     `json:"resume,omitzero"`
	Origin api.Origin `json:"origin,omitzero"`
	// Wait is set from when a cause first held the step up until the step ends.
	Wait    *Wait        `json:"wait,omitzero"`
	Failure *api.Failure `json:"failure,omitzero"`
}

// Wait is why a step is held up.
type Wait struct {
	api.Waiting
	// Since is when each cause first did so. Deadlines count from there, even if causes take turns.
	Since map[string]time.Time `json:"since"`
}

// Final reports whether status never changes again.
func Final(status api.RequestStatus) bool {
	return status == api.RequestStatusSucceeded || status == api.RequestStatusFailed || status == api.RequestStatusCanceled
}

// AwaitsPerson reports whether nothing happens in status until someone acts.
func AwaitsPerson(status api.RequestStatus) bool {
	return status == api.RequestStatusAwaitingApproval || status == api.RequestStatusAwaitingCustomer
}

// Requester is whose request it is: the user for whom a portal acted, or else the caller.
func (r *Request) Requester() Principal { return r.Caller.ActingFor(r.Input.OnBehalfOf) }

// IsRepair reports whether Tenantry made the request to put Azure back as it is held. A rollback restores too, but someone asked for it.
func (r *Request) IsRepair() bool { return r.Plan.Restore && r.Rollout.IsZero() && !r.Plan.Offboards }

// Owns reports whether a hold is the requester's.
func (r *Request) Owns(hold *Hold) bool { return r.ForAnyOwner || hold.Owner == r.Requester() }

// Step returns the step at a position, among the plan's steps and then the endings.
func (r *Request) Step(position int) *Step {
	if position < len(r.Plan.Steps) {
		return &r.Plan.Steps[position]
	}
	return &r.Endings[position-len(r.Plan.Steps)]
}

// Steps yields every step with its position.
func (r *Request) Steps() iter.Seq2[int, *Step] {
	return func(yield func(int, *Step) bool) {
		for i := range len(r.Plan.Steps) + len(r.Endings) {
			if !yield(i, r.Step(i)) {
				return
			}
		}
	}
}

// Judged yields all that the rules judge: every step, and what each drops.
func (r *Request) Judged() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, step := range r.Steps() {
			for judged := range step.Judged() {
				if !yield(judged) {
					return
				}
			}
		}
	}
}

// Busy reports whether ARM may be working on one of the request's steps.
func (r *Request) Busy() bool {
	return slices.ContainsFunc(r.Progress, func(p Progress) bool { return p.Phase != "" })
}

// Sending reports whether a write of the request's may be on its way to ARM.
func (r *Request) Sending() bool {
	return slices.ContainsFunc(r.Progress, func(p Progress) bool { return p.Phase == Sending })
}

// Done counts the steps that have succeeded.
func (r *Request) Done() (done int) {
	for i := range r.Progress {
		if r.Progress[i].Status == api.StepStatusSucceeded {
			done++
		}
	}
	return done
}

// AwaitsOperator reports whether a step waits for the end of a pause or a halt.
func (r *Request) AwaitsOperator() bool {
	return slices.ContainsFunc(r.Progress, func(p Progress) bool { return p.Wait.ForOperator() })
}

// ForOperator reports whether the wait is for the end of a pause or a halt. It is false for nil.
func (w *Wait) ForOperator() bool {
	return w != nil && (w.Reason == WaitPaused || w.Reason == WaitHalted)
}
