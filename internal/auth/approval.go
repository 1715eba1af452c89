package auth

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

// approval says who approves a rule's requests, and how many of them.
type approval struct {
	count int
	by    callerSet
	// otherTenants accepts approvers whose stake in a request cannot be checked.
	otherTenants bool
	lapse        time.Duration
}

// MayApprove returns nil if the approver's approval would count towards one that
// is missing. If a waiting request has come to need none, because the rules changed
// or its end drew near, any of its approvers may move it on.
func (r *Rules) MayApprove(approver governance.Caller, req *governance.Request, t *governance.Tenant, now time.Time) *governance.Problem {
	j := r.judging(req, t, now)
	if problem := j.stake(&approver); problem != nil {
		return problem
	}
	notNamed := forbid("NotAnApprover", "No rule names you as an approver of this request.")
	if !r.Has(approver, t, Approve) {
		return notNamed
	}
	if slices.ContainsFunc(req.Approvers, func(c governance.Caller) bool { return c.Principal == approver.Principal }) {
		return governance.Refuse(governance.Conflict, "", "AlreadyApproved", "You have approved this request already.")
	}
	verdict := r.Judge(req, t, now)
	if verdict.Refusal != nil {
		return forbid("NoLongerAllowed", "The rules no longer allow this request, so it cannot be approved.").Join(verdict.Refusal)
	}

	stranded := verdict.Missing == 0 && req.Status == api.RequestStatusAwaitingApproval
	problem := notNamed
	for step := range req.Judged() {
		d := j.demand(step)
		wanted := stranded || j.cover(&d).missing > 0
		for g := range r.grants(&req.Caller, Request) {
			switch {
			case g.approval == nil || !g.covers(&d.question) || !g.approval.by.has(&approver):
			case !j.canCheck(g.approval, &approver):
				problem = forbid("ApproverFromAnotherTenant",
					"You sign in to another tenant than the request's or the requester's, and its rule does not say otherTenants: true.")
			case wanted:
				return nil
			default:
				problem = governance.Refuse(governance.Conflict, "", "ApprovalNotNeeded", "The steps that you may approve need no further approval.")
			}
		}
	}
	return problem
}

func forbid(code, detail string) *governance.Problem {
	return governance.Refuse(governance.Forbidden, "", code, "%s", detail)
}

// stake returns why the approver may have an interest in the request, or nil.
func (j *judgement) stake(approver *governance.Caller) *governance.Problem {
	if approver.Principal == j.req.Caller.Principal || approver.Principal == j.req.Requester() {
		return forbid("SelfApproval", "You cannot approve your own request.")
	}
	for _, step := range j.req.Steps() {
		if problem := j.benefit(approver, step); problem != nil {
			return problem
		}
	}
	if j.bound != nil {
		return j.benefit(approver, j.bound)
	}
	return nil
}

func (j *judgement) benefit(approver *governance.Caller, step *governance.Step) *governance.Problem {
	isApprover := func(id uuid.UUID) bool { return id == approver.ObjectID || slices.Contains(approver.Groups, id) }
	switch {
	case step.NewIdentity || (step.Goal == governance.Absent && !j.releases()):
	case slices.ContainsFunc(step.Principals, isApprover):
		return forbid("BeneficiaryApproval", "You cannot approve access for yourself, or for a group that you are in.")
	case step.MaybeGroup && !approver.GroupsKnown:
		return forbid("GroupsUnknown", "This request may grant access to a group, and your token does not list your groups. "+
			"Add the groups claim to Tenantry's app registration, or ask an approver who is in fewer than 200 groups.")
	}
	return nil
}

// canCheck reports whether stake can be trusted for this approver, or the rule does without.
// One person has another object id in each tenant.
func (j *judgement) canCheck(a *approval, approver *governance.Caller) bool {
	return a.otherTenants || (approver.TenantID == j.tenant.ID && approver.TenantID == j.req.Requester().TenantID)
}

// missingUnder counts the approvals that the request lacks under one rule.
func (j *judgement) missingUnder(a *approval) int {
	missing := a.count
	for _, approver := range j.impartialApprovers() {
		if a.by.has(approver) && j.canCheck(a, approver) {
			missing--
		}
	}
	return max(missing, 0)
}

func (j *judgement) impartialApprovers() []*governance.Caller {
	if j.vetted {
		return j.impartial
	}
	j.vetted = true
	for i := range j.req.Approvers {
		approver := &j.req.Approvers[i]
		repeated := slices.ContainsFunc(j.impartial, func(c *governance.Caller) bool { return c.Principal == approver.Principal })
		if !repeated && j.stake(approver) == nil {
			j.impartial = append(j.impartial, approver)
		}
	}
	return j.impartial
}

func (j *judgement) noteApprovers(d *demand) {
	for g := range j.rules.grants(&j.req.Caller, Request) {
		if g.approval != nil && !slices.Contains(j.wanted, g.approval) && g.covers(&d.question) {
			j.wanted = append(j.wanted, g.approval)
		}
	}
}

// approvers returns whom the wanted approvals name, less the people who are known not to count.
func (j *judgement) approvers() (approvers []api.Approver) {
	for _, wanted := range j.wanted {
		for name := range wanted.by {
			person := governance.Caller{Principal: governance.Principal{TenantID: name.tenant, ObjectID: name.object}, GroupsKnown: true}
			hasApproved := slices.ContainsFunc(j.req.Approvers, func(c governance.Caller) bool { return c.Principal == person.Principal })
			if j.canCheck(wanted, &person) && (name.object == uuid.Nil || (j.stake(&person) == nil && !hasApproved)) {
				approvers = append(approvers, api.Approver{TenantID: name.tenant, ObjectID: name.object, GroupID: name.group, AppRole: name.appRole})
			}
		}
	}
	return SortedApprovers(approvers)
}

// SortedApprovers returns each approver once, in a fixed order.
func SortedApprovers(approvers []api.Approver) []api.Approver {
	slices.SortFunc(approvers, func(a, b api.Approver) int {
		return cmp.Or(bytes.Compare(a.TenantID[:], b.TenantID[:]), bytes.Compare(a.ObjectID[:], b.ObjectID[:]),
			bytes.Compare(a.GroupID[:], b.GroupID[:]), cmp.Compare(a.AppRole, b.AppRole))
	})
	return slices.Compact(approvers)
}
