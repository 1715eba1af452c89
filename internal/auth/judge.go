package auth

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// DefaultLapse is how long a request awaits approval, unless its rule says otherwise.
	DefaultLapse = 7 * 24 * time.Hour
	// mostRefusals bounds the faults in one refusal.
	mostRefusals = 20
)

// Verdict is what the rules say of a request or a step. It may run if Refusal
// is nil and Missing is zero.
type Verdict struct {
	Refusal *governance.Problem
	// Required is the fewest approvals that could do, and Missing the fewest still
	// lacking. Where steps have different approvers, Required can grow as they come in.
	Required, Missing int
	// Lapse is how long the request may await them.
	Lapse time.Duration
	// Approvers are those who could give a missing approval.
	Approvers []api.Approver
}

// Judge decides on every step of the request, whatever its forecast action.
func (r *Rules) Judge(req *governance.Request, t *governance.Tenant, now time.Time) Verdict {
	j := r.judging(req, t, now)
	if j.admits() {
		for step := range req.Judged() {
			j.add(step)
		}
	}
	return j.verdict()
}

// JudgeStep decides on one step, with its late values bound, just before it runs.
func (r *Rules) JudgeStep(req *governance.Request, step *governance.Step, t *governance.Tenant, now time.Time) Verdict {
	j := r.judging(req, t, now)
	j.bound = step
	if j.admits() {
		for judged := range step.Judged() {
			j.add(judged)
		}
	}
	return j.verdict()
}

// MayCancel reports whether c made the request, or may end others' holds on all of its steps.
func (r *Rules) MayCancel(c governance.Caller, req *governance.Request, t *governance.Tenant) bool {
	switch {
	case c.System != "":
		return true
	case req.Caller.System != "":
		// Canceling an expiry would extend access with no rule's say.
		return false
	case c.Principal == req.Caller.Principal || c.Principal == req.Requester():
		return true
	}
	for _, step := range req.Steps() {
		q := question{step: step, tenant: t, requester: c.Principal, removes: true}
		if r.covering(&c, EndHolds, &q) == nil {
			return false
		}
	}
	return r.Has(c, t, EndHolds)
}

func (r *Rules) covering(c *governance.Caller, right Right, q *question) *grant {
	for g := range r.grants(c, right) {
		if g.covers(q) {
			return g
		}
	}
	return nil
}

// judgement is one request being judged.
type judgement struct {
	rules  *Rules
	req    *governance.Request
	tenant *governance.Tenant
	now    time.Time
	lasts  time.Duration
	// bound is a step whose late values the plan does not show.
	bound *governance.Step

	// impartial are the approvers with no stake in the request, once vetted.
	impartial []*governance.Caller
	vetted    bool

	faults            governance.Faults
	refused           int
	required, missing int
	lapse             time.Duration
	// wanted are the approvals of which one is missing.
	wanted []*approval
}

func (r *Rules) judging(req *governance.Request, t *governance.Tenant, now time.Time) judgement {
	j := judgement{rules: r, req: req, tenant: t, now: now, lasts: forever}
	if req.Plan.Term.Timed() && req.Plan.Removal == nil {
		j.lasts = lengthOf(req.Plan.Term, now)
	}
	return j
}

func lengthOf(term governance.Term, now time.Time) time.Duration {
	if !term.Timed() {
		return forever
	}
	return term.End(now).Sub(now)
}

// revives reports whether what the step writes would outlast the request.
func (j *judgement) revives(step *governance.Step) bool {
	return step.Revives.Outlasts(j.req.Plan.Term, j.now)
}

// admits makes the checks that belong to no step, and reports whether the steps are to be judged.
func (j *judgement) admits() bool {
	switch req := j.req; {
	case req.Caller.System != "":
	case req.Input.OnBehalfOf != nil && !j.rules.MayActFor(req.Caller, req.Requester(), j.tenant):
		j.faults.Add("/onBehalfOf", "Forbidden", "No rule lets you act for this user in this tenant.")
	case j.bound == nil && len(req.Plan.Steps)+len(req.Endings) == 0 && !j.rules.Has(req.Caller, j.tenant, Request):
		j.faults.Add("", "Forbidden", "No rule lets you make requests in this tenant.")
	default:
		return true
	}
	return false
}

// MayActFor reports whether some rule lets c make requests for this user in t.
func (r *Rules) MayActFor(c governance.Caller, user governance.Principal, t *governance.Tenant) bool {
	for g := range r.grants(&c, Request) {
		if g.actsFor(user) && g.rule.tenants.selects(t) {
			return true
		}
	}
	return false
}

// demand is what a step takes.
type demand struct {
	question
	// exempt says why the step takes nothing, and is empty otherwise.
	exempt string
	// approved is set if the approvals of the covering rule apply.
	approved bool
	// adopts and endsOthers are set if it takes those rights besides Request.
	adopts, endsOthers bool
}

func (d *demand) also() (rights []Right) {
	if d.adopts {
		rights = append(rights, Adopt)
	}
	if d.endsOthers {
		rights = append(rights, EndHolds)
	}
	return rights
}

func (j *judgement) demand(step *governance.Step) demand {
	d := demand{approved: true, question: question{
		step: step, tenant: j.tenant, requester: j.req.Requester(), onBehalf: j.req.Input.OnBehalfOf != nil, lasts: j.lasts,
	}}
	switch {
	case step.Goal != governance.Absent:
		d.adopts, d.endsOthers = j.req.Plan.Adopt, step.Others
		if j.revives(step) {
			d.lasts = lengthOf(*step.Revives, j.now)
		}
		d.repairs = j.req.Plan.Repair && step.Goal == governance.Present
		d.unexplained = j.req.Plan.Removal == nil && strings.TrimSpace(j.req.Input.Reason) == ""
	case j.releases():
		// What is released stands for good, and so do its parts.
		d.endsOthers = true
	case step.Grantee() != uuid.Nil && d.isRequester(step.Grantee()):
		// A portal says who its user is, so it still needs a rule over the role.
		if d.removes, d.lasts, d.approved = true, 0, false; !d.onBehalf {
			d.exempt = "it gives up the requester's own access"
		}
	case step.Derived && step.Privilege == "":
		d.exempt = "it follows from another step"
	default:
		d.removes, d.lasts, d.approved = true, 0, step.Others || step.Privilege != ""
		d.endsOthers = step.Others
	}
	return d
}

func (j *judgement) releases() bool { return j.req.Plan.Removal != nil && j.req.Plan.Removal.Release }

// cover is the best that the rules do for a step.
type cover struct {
	// lacks is the right that no rule gives over the step, if any.
	lacks             Right
	grant             *grant
	required, missing int
}

// cover finds the rule with the fewest approvals still missing.
func (j *judgement) cover(d *demand) (best cover) {
	if d.exempt != "" {
		return cover{}
	}
	for g := range j.rules.grants(&j.req.Caller, Request) {
		if !g.covers(&d.question) {
			continue
		}
		if g.approval == nil || !d.approved {
			best = cover{grant: g}
			break
		}
		next := cover{grant: g, required: g.approval.count, missing: j.missingUnder(g.approval)}
		if best.grant == nil || cmp.Or(next.missing-best.missing, next.required-best.required, g.rule.position-best.grant.rule.position) < 0 {
			best = next
		}
	}
	if best.grant == nil {
		return cover{lacks: Request}
	}
	for _, right := range d.also() {
		if j.rules.covering(&j.req.Caller, right, &d.question) == nil {
			return cover{lacks: right}
		}
	}
	return best
}

func (j *judgement) add(step *governance.Step) {
	d := j.demand(step)
	switch c := j.cover(&d); {
	case c.lacks != "":
		if j.refused++; j.refused <= mostRefusals {
			refusal := j.refusal(&d, c.lacks)
			if j.revives(step) {
				refusal += " It " + step.Revives.Revival() + ", so it is judged as granted for that long. Have that hold removed first."
			}
			j.faults.Add("/"+string(j.req.Kind), "Forbidden", "%s", refusal)
		}
	case c.required > 0:
		j.required, j.missing = max(j.required, c.required), max(j.missing, c.missing)
		j.lapse = min(cmp.Or(j.lapse, forever), c.grant.approval.lapse)
		if c.missing > 0 {
			j.noteApprovers(&d)
		}
	}
}

func (j *judgement) verdict() Verdict {
	if more := j.refused - mostRefusals; more > 0 {
		j.faults.Add("/"+string(j.req.Kind), "Forbidden", "%d more steps are refused.", more)
	}
	if len(j.faults) > 0 {
		return Verdict{Refusal: &governance.Problem{Class: governance.Forbidden, Faults: j.faults}}
	}
	v := Verdict{Required: j.required, Missing: j.missing, Lapse: cmp.Or(j.lapse, DefaultLapse)}
	if v.Missing > 0 {
		v.Required = max(v.Required, len(j.req.Approvers)+v.Missing)
		v.Approvers = j.approvers()
	}
	return v
}
