package governance

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// CodeOffboarded is the code of work that an offboarding has stopped.
const CodeOffboarded = "Offboarded"

// WholeTenant stands in for a principal where a tenant itself is offboarded.
var WholeTenant = uuid.Nil

// Offboarding is the last time that a principal, or a whole tenant, was offboarded. Its zero value is never.
type Offboarding struct {
	At time.Time
	// Lifted says that a direct request has granted something since.
	Lifted bool
}

// direct reports whether someone asked for exactly this request, at the time when it was made.
func (r *Request) direct() bool { return r.Rollout.IsZero() && r.RetryOf.IsZero() && !r.Plan.Restore }

// askedAt is when someone last asked for what the request does.
func (r *Request) askedAt() time.Time {
	switch {
	case !r.Rollout.IsZero():
		return time.Unix(r.Rollout.Key.Time().UnixTime())
	case !r.RetryOf.IsZero():
		return time.Unix(r.RetryOf.Key.Time().UnixTime())
	default:
		return r.CreatedAt
	}
}

// stops reports whether the offboarding keeps the request from granting.
func (o Offboarding) stops(r *Request) bool {
	return !o.At.IsZero() && (!r.askedAt().After(o.At) || (!o.Lifted && !r.direct()))
}

var guids = regexp.MustCompile(`[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`)

// MayGrantTo returns the principals whom the object gives access. A template may give it to any id that it names.
func (o *Object) MayGrantTo() []uuid.UUID {
	if o.Resource != armid.DeploymentStack {
		return o.Principals
	}
	var named []uuid.UUID
	for _, text := range slices.Compact(guids.FindAllString(string(o.Body), -1)) {
		named = append(named, uuid.MustParse(text))
	}
	return without(named, WholeTenant)
}

// Barred returns why an offboarding keeps the whole request from running, or nil. What ends access always runs.
func Barred(l Ledger, r *Request) *Problem {
	if tenant := l.Tenant(r.ID.Tenant); tenant == nil || !tenant.HasOffboardings || r.EndsAccess() {
		return nil
	}
	if problem := BarredAuthor(l, r); problem != nil || r.Plan.Removal != nil {
		return problem
	}
	if o := l.Offboarding(r.ID.Tenant, WholeTenant); o.stops(r) {
		return o.refusal("The tenant")
	}
	for i := range r.Plan.Steps {
		if step := &r.Plan.Steps[i]; !step.standsAlone() {
			if problem := barredGrant(l, r, step); problem != nil {
				return problem
			}
		}
	}
	return nil
}

// UndoesOffboarding reports whether the request keeps a principal in its target whom an unfinished offboarding is
// taking out. Whatever else it drops, it then grants: as a narrowing it would take that offboarding's place.
func (r *Request) UndoesOffboarding(l Ledger) bool {
	target := l.Assignment(r.Plan.Target)
	if target == nil || r.Plan.Offboards {
		return false
	}
	return slices.ContainsFunc(slices.Concat(target.Line, target.Awaiting), func(id RequestID) bool {
		other := l.Request(id)
		if !other.Plan.Offboards || other.Plan.Target != target.ID {
			return false
		}
		staying := other.Step(other.TargetPosition()).Principals
		return slices.ContainsFunc(r.Step(r.TargetPosition()).Principals, func(principal uuid.UUID) bool {
			return !slices.Contains(staying, principal) && !l.Offboarding(r.ID.Tenant, principal).At.IsZero()
		})
	})
}

// BarredAuthor returns why the request may not run for the sake of whoever submitted it, or nil.
func BarredAuthor(l Ledger, r *Request) *Problem {
	for _, author := range []uuid.UUID{r.Caller.ObjectID, r.Requester().ObjectID} {
		o := l.Offboarding(r.ID.Tenant, author)
		// What they ask for afterwards is for the rules to decide. A repair acts on what they asked for before.
		if author != WholeTenant && !o.At.IsZero() && (!r.askedAt().After(o.At) || (r.IsRepair() && !o.Lifted)) {
			return o.refusal("Its requester " + author.String())
		}
	}
	return nil
}

// standsAlone reports whether the step is a grant that the rest of its request can do without.
func (s *Step) standsAlone() bool { return !s.Holder.IsZero() && KindOf(s.Kind).Access == AccessForOne }

func barredGrant(l Ledger, r *Request, step *Step) *Problem {
	for _, principal := range step.MayGrantTo() {
		if o := l.Offboarding(r.ID.Tenant, principal); o.stops(r) {
			return o.refusal("The principal " + principal.String())
		}
	}
	return nil
}

func (o Offboarding) refusal(who string) *Problem {
	return Refuse(Conflict, "", CodeOffboarded, "%s was offboarded at %s. Only a new request, sent by itself or in a batch, can grant again.", who, o.At.Format(time.RFC3339))
}

// Withheld says why an offboarding has a step skipped, or returns "". Only a role that is part of something else is skipped by itself.
func (r *Request) Withheld(l Ledger, step *Step) string {
	if step.Goal != Present || !step.standsAlone() {
		return ""
	}
	if problem := barredGrant(l, r, step); problem != nil {
		return skipped(step, problem)
	}
	return ""
}

func skipped(step *Step, why *Problem) string {
	return fmt.Sprintf("%s is skipped. %s", step.Summary, why.Error())
}

// SkipAll has a rollout's request do nothing more, and warn of it.
func (r *Request) SkipAll(why *Problem) {
	r.Endings, r.Progress, r.Unwound = nil, r.Progress[:len(r.Plan.Steps)], true
	for position := range r.Plan.Steps {
		if progress := &r.Progress[position]; progress.Status != api.StepStatusSucceeded {
			*progress = Skipped(skipped(r.Step(position), why))
		}
	}
}

// StopBarred has a request that is under way grant no more. A rollout's then succeeds, so that the rollout goes on.
func StopBarred(r *Request, why *Problem) {
	if r.skippable() {
		r.SkipAll(why)
	} else if r.Stop == nil {
		r.Stop = new(Canceled(api.Actor{}, CodeOffboarded, why.Error()))
	}
}

func (r *Request) skippable() bool {
	return !r.Rollout.IsZero() && r.Plan.Removal == nil && !r.Unwound && !r.Busy()
}

// SkipBarred ends a rollout's request that an offboarding bars, and reports whether it did. Canceled, it would count as the rollout's failure.
func SkipBarred(l Ledger, r *Request) bool {
	if !r.skippable() {
		return false
	}
	why := Barred(l, r)
	if why != nil {
		r.SkipAll(why)
		Finish(l, r, Outcome{Status: api.RequestStatusSucceeded})
	}
	return why != nil
}

// Skipped is the progress of a step that does nothing. The warning may be empty.
func Skipped(warning string) Progress {
	return Progress{Status: api.StepStatusSucceeded, Effect: Effect{Action: api.ActionNone}, Withheld: warning}
}

// Lifts returns the principals whose offboarding the step would lift, WholeTenant included.
func (r *Request) Lifts(l Ledger, step *Step) (lifted []uuid.UUID) {
	if !l.Tenant(r.ID.Tenant).HasOffboardings || !r.direct() || r.Narrows || step.Goal != Present {
		return nil
	}
	for _, principal := range append([]uuid.UUID{WholeTenant}, step.MayGrantTo()...) {
		if o := l.Offboarding(r.ID.Tenant, principal); !o.At.IsZero() && !o.Lifted && !o.stops(r) {
			lifted = append(lifted, principal)
		}
	}
	return lifted
}

// liftOffboardings lets rollouts and repairs grant again, once a direct request has.
func liftOffboardings(l Ledger, r *Request, step *Step) {
	for _, principal := range r.Lifts(l, step) {
		l.SetOffboarding(r.ID.Tenant, principal, Offboarding{At: l.Offboarding(r.ID.Tenant, principal).At, Lifted: true})
		event := r.Event(OffboardingLifted)
		event.Data.Summary = NameOffboarded(principal)
		l.Record(event)
	}
}

// NameOffboarded names what was offboarded, for a message.
func NameOffboarded(principal uuid.UUID) string {
	if principal == WholeTenant {
		return "the tenant"
	}
	return "the principal " + principal.String()
}
