package kinds

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

const thePolicy = "The policy"

type parsedDetails struct {
	*blueprint.PolicyDetails
	size int
}

// detailsByDigest serves all tenants, since a rollout has the same definitions in each. It is bounded by the bytes parsed.
var detailsByDigest = sync.OnceValue(func() cache.Cache[string, parsedDetails] {
	return cache.Weighed[string](16<<20, func(parsed parsedDetails) int { return parsed.size })
})

// detailsOf is nil for a built-in, and for a definition that has no details.
func detailsOf(policy *azure.Policy) *blueprint.PolicyDetails {
	if policy.Details == nil {
		return nil
	}
	parsed, ok := detailsByDigest().Get(policy.Digest)
	if !ok {
		parsed = parsedDetails{blueprint.ParsePolicyDetails(policy.Details), len(policy.Details)}
		detailsByDigest().Set(policy.Digest, parsed)
	}
	return parsed.PolicyDetails
}

// privilege says why it is privileged to give the policy an identity, or returns "".
// It does not go by the effect, which a parameter or an override can change.
func (u *policyUse) privilege() string {
	for _, member := range u.members {
		switch details := detailsOf(member.Policy); {
		case details != nil && details.Deploys:
			return "its identity deploys the template of the custom definition " + member.ID.Name + ", which can do anything"
		case details != nil && details.Modifies:
			return "its identity changes more than tags, as the custom definition " + member.ID.Name + " tells it to"
		case !member.served && (isCustom(member.ID) || isCustom(u.policy.ID) && !u.policy.served):
			return "its identity works for a version of a custom definition that Azure does not show"
		}
	}
	return ""
}

// acting returns the members that can change resources.
func (u *policyUse) acting() (acting []blueprint.ActingPolicy) {
	for _, member := range u.members {
		details := detailsOf(member.Policy)
		if len(member.Roles) > 0 || remediating(member.Effect) || details != nil && (details.Deploys || details.Modifies) {
			acting = append(acting, blueprint.ActingPolicy{
				Name: cmp.Or(member.referenceID, member.ID.Name), Details: details, Declared: member.Parameters, Passed: member.passed,
			})
		}
	}
	return acting
}

// surveyPolicy returns what a policy reaches outside the scope at which it is assigned. Late values count as not known.
func (p *planning) surveyPolicy(field string, at armid.Scope, use *policyUse, late []governance.LateValue) *reach {
	values := params.Values{}
	for _, declared := range use.policy.Parameters.All() {
		if !slices.ContainsFunc(late, func(value governance.LateValue) bool { return value.Pointer == parameterPointer(declared.Name) }) {
			values[declared.Name], _ = use.policy.Parameters.Effective(use.values, declared.Name)
		}
	}
	r := &reach{Survey: blueprint.SurveyPolicies(at, p.Tenant.ID, values, use.acting()), subject: thePolicy, field: field}
	r.Reaches, r.Mentions = outside(at, r.Reaches), outside(at.Container(), r.Mentions)
	return r
}

// holdAssignedPolicy holds what an assignment's identity will do to the tenant and the rules.
func (p *planning) holdAssignedPolicy(use *policyUse, identity policyIdentity, step *governance.Step) {
	r := p.surveyPolicy("/policyDefinitionId", step.Scope, use, step.Late)
	r.given, step.Privilege = use.values, cmp.Or(step.Privilege, use.privilege())
	p.holdToTenant(r)
	p.holdToRules(r, step)
	// Where the identity gets a role, the plan has a step that shows it.
	p.showReaches(thePolicy, slices.DeleteFunc(slices.Clone(step.Reaches), func(reached armid.Scope) bool {
		return slices.ContainsFunc(identity.grants, func(g scopedRole) bool { return g.scope.Equal(reached) })
	}))
}

// latePolicyReach returns what the late values of a policy with an identity name, once they are known.
func latePolicyReach(_ uuid.UUID, step *governance.Step) (scopes []armid.Scope) {
	if normalIdentity(membersOf(step.Body)["identity"]) == nil {
		return nil
	}
	values := membersOf(open[assignedPolicy](step.Body).Properties.Parameters)
	for _, late := range step.Late {
		name := pointerUnescapes.Replace(path.Base(late.Pointer))
		survey := blueprint.SurveyValue(name, params.Unwrap(values[name]))
		scopes = slices.Concat(scopes, survey.Reaches, survey.Mentions)
	}
	return scopes
}

// holdDefinition holds a changed definition or initiative to the tenant and the rules, since it
// acts at once through the identities of its assignments. A new one is held when it is assigned.
func (p *planning) holdDefinition(replaced *azure.Policy, step *governance.Step) {
	wanted, err := azure.ParsePolicy(step.ID(), step.Body)
	if err != nil {
		p.fail(err)
		return
	}
	if replaced.Digest == wanted.Digest {
		return
	}
	// With its defaults, it stands for the assignments that Tenantry does not look after.
	assignments := append(p.assignmentsUsing(step.ID()), api.PolicyAssignment{Scope: step.Scope.String(), PolicyDefinitionID: step.ID().String()})
	for i := 0; i < len(assignments) && p.ok(); i++ {
		r := p.surveyWith(wanted, &assignments[i])
		p.holdToTenant(r)
		p.holdToRules(r, step)
	}
	p.showReaches(thePolicy, step.Reaches)
}

// assignmentsUsing returns Tenantry's assignments of a definition, or of an initiative that has it, that have an identity.
func (p *planning) assignmentsUsing(id armid.ID) (assignments []api.PolicyAssignment) {
	used := p.tracked(id)
	if used == nil {
		return nil
	}
	for _, user := range used.Users() {
		var assigned api.PolicyAssignment
		switch a, err := p.Held(p.ctx, user); {
		case err != nil:
			p.fail(err)
		case !a.Live():
		case a.Resource == armid.PolicySetDefinition:
			assignments = append(assignments, p.assignmentsUsing(a.Object.ID())...)
		case a.Resource == armid.PolicyAssignment && json.Unmarshal(a.Spec, &assigned) == nil && assigned.Identity != nil:
			assignments = append(assignments, assigned)
		}
	}
	return assignments
}

// surveyWith surveys an assignment as it would be with a new body for a definition that it uses.
func (p *planning) surveyWith(replacement *azure.Policy, assigned *api.PolicyAssignment) *reach {
	// The assignment's faults and warnings are not this request's.
	trial := *p
	trial.plan, trial.faults, trial.replacement = governance.Plan{}, nil, replacement
	r, scope := &reach{}, trial.scope("", assigned.Scope)
	if policy := trial.assignedDefinition("", scope, assigned); policy != nil {
		use, _ := trial.applyPolicy("", policy, assigned)
		r = trial.surveyPolicy("", scope, use, nil)
	}
	if trial.err != nil {
		p.fail(trial.err)
	}
	return r
}
