package auth

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/sosodev/duration"

	"github.com/tenantry/tenantry/internal/governance"
)

// Explanation is a verdict with its reasons. Its String is for people.
type Explanation struct {
	Verdict Verdict
	Steps   []StepExplanation
}

// StepExplanation says what becomes of one step.
type StepExplanation struct {
	Summary string
	Outcome string
	// Rules are those that give the caller a right that the step takes.
	Rules []RuleExplanation
}

// RuleExplanation says how one rule bears on a step.
type RuleExplanation struct {
	Rule  string
	Right Right
	// Lacks is empty if the rule covers the step.
	Lacks     []string
	Approvals int
}

// Explain judges the request, and says why each rule does or does not cover each step.
func (r *Rules) Explain(req *governance.Request, t *governance.Tenant, now time.Time) Explanation {
	explanation := Explanation{Verdict: r.Judge(req, t, now)}
	if req.Caller.System != "" {
		return explanation
	}
	j := r.judging(req, t, now)
	for step := range req.Judged() {
		d := j.demand(step)
		explained := StepExplanation{Summary: step.Summary, Outcome: outcome(&d, j.cover(&d))}
		if d.exempt == "" {
			for _, g := range r.held(&req.Caller, append(d.also(), Request)...) {
				entry := RuleExplanation{Rule: g.rule.name, Right: g.right, Lacks: g.lacks(&d.question)}
				if g.approval != nil && d.approved {
					entry.Approvals = g.approval.count
				}
				explained.Rules = append(explained.Rules, entry)
			}
		}
		explanation.Steps = append(explanation.Steps, explained)
	}
	return explanation
}

func outcome(d *demand, c cover) string {
	switch {
	case d.exempt != "":
		return "allowed, since " + d.exempt
	case c.lacks != "":
		return fmt.Sprintf("refused, since no rule gives the right %q over it", c.lacks)
	default:
		return fmt.Sprintf("allowed by %q%s", c.grant.rule.name, after(c.required))
	}
}

func after(approvals int) string {
	switch approvals {
	case 0:
		return ""
	case 1:
		return " after 1 approval"
	default:
		return fmt.Sprintf(" after %d approvals", approvals)
	}
}

func (e Explanation) String() string {
	var text strings.Builder
	if e.Verdict.Refusal != nil {
		fmt.Fprintf(&text, "Refused. %s\n", e.Verdict.Refusal)
	} else {
		fmt.Fprintf(&text, "Allowed%s.\n", after(e.Verdict.Missing))
	}
	for i, step := range e.Steps {
		fmt.Fprintf(&text, "\n%d. %s: %s\n", i+1, step.Summary, step.Outcome)
		for _, rule := range step.Rules {
			finding := "covers it" + after(rule.Approvals)
			if len(rule.Lacks) > 0 {
				finding = strings.Join(rule.Lacks, "; ")
			}
			fmt.Fprintf(&text, "   %s (%s): %s\n", rule.Rule, rule.Right, finding)
		}
	}
	return text.String()
}

// refusal names the step, and what the caller's nearest rule in this tenant lacks.
func (j *judgement) refusal(d *demand, right Right) string {
	var nearest *grant
	var fewest int
	for _, g := range j.rules.held(&j.req.Caller, right) {
		if !g.meets(&d.question, byTenant) {
			continue
		}
		if distance := g.distance(&d.question); nearest == nil || distance < fewest {
			nearest, fewest = g, distance
		}
	}
	subject := d.step.Summary
	switch {
	case d.removes:
		subject = "Removing " + subject
	case d.step.Goal == governance.Absent:
		subject = "Releasing " + subject
	case right == EndHolds:
		subject = "Changing " + subject + ", which someone else asked for,"
	}
	if nearest == nil {
		return fmt.Sprintf("%s is refused: no rule gives you the right %q in this tenant.", subject, right)
	}
	return fmt.Sprintf("%s is refused: of the rules that give you the right %q, the nearest is %q, which %s.",
		subject, right, nearest.rule.name, strings.Join(nearest.lacks(&d.question), ", and "))
}

// distance counts the conditions not met. A rule for another kind is further than any other.
func (g *grant) distance(q *question) (distance int) {
	for c := range conditions {
		switch {
		case g.meets(q, c):
		case c == byKind:
			distance += int(conditions)
		default:
			distance++
		}
	}
	return distance
}

func (g *grant) lacks(q *question) (lacks []string) {
	for c := range conditions {
		if !g.meets(q, c) {
			lacks = append(lacks, g.lack(q, c))
		}
	}
	return lacks
}

func (g *grant) lack(q *question, c condition) string {
	switch step := q.step; c {
	case byPrivilege:
		return fmt.Sprintf("does not say privileged: true (%s)", step.Privilege)
	case byDuration:
		if step.Goal == governance.Absent {
			return "allows nothing permanent"
		}
		return fmt.Sprintf("needs an expiry within %s", duration.Format(g.maxDuration))
	case byRepair:
		return "does not say repair: true (the request has onDrift: repair)"
	case byReason:
		return "requires a reason"
	case byRole:
		return notNamed("role", step.Roles, g.roles.has)
	case byTenant:
		return "does not select this tenant"
	case byKind:
		return fmt.Sprintf("does not name the kind %s", step.Kind)
	case byScope:
		if g.hasScope(scopePrefix(step.Scope)) {
			return fmt.Sprintf("does not cover the scope %s, in which it also acts", g.beyondScopes(step))
		}
		return fmt.Sprintf("does not reach the scope %s", step.Scope)
	case byPolicy:
		return strings.TrimSpace("does not name the policy " + step.Policy)
	case byPrincipal:
		return g.lackOfPrincipal(q)
	default:
		return "does not let you act for this user"
	}
}

func (g *grant) lackOfPrincipal(q *question) string {
	switch {
	case q.step.NewIdentity:
		return "does not list newIdentity among its principals"
	case g.self && q.requester.TenantID != q.tenant.ID && governance.KindOf(q.step.Kind).Access == governance.AccessForOne:
		return "allows self only in the tenant in which the requester signs in"
	}
	return notNamed("principal", q.step.Principals, func(id uuid.UUID) bool { return g.principals.has(id) || (g.self && q.isRequester(id)) })
}

func notNamed(noun string, ids []uuid.UUID, named func(uuid.UUID) bool) string {
	for _, id := range ids {
		if !named(id) {
			return fmt.Sprintf("does not name the %s %s", noun, id)
		}
	}
	return fmt.Sprintf("cannot cover a %s that is not known yet", noun)
}
