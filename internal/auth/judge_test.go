package auth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const bobApproves = "{count: 1, by: {tenant: $tailspin, objectIds: $bob}}"

func delegation(manager *governance.Tenant, to governance.Caller, roles ...uuid.UUID) governance.Step {
	return step(governance.Object{
		Kind: api.KindDelegation, Roles: roles, Principals: []uuid.UUID{to.ObjectID},
		Spec: fmt.Appendf(nil, `{"managedByTenantId": %q}`, manager.ID),
	}, nil)
}

func TestJudge(t *testing.T) {
	t.Parallel()
	may := func(changes fields, more ...string) string { return file(annMay(changes, more...)) }
	policies := func(list string) fields {
		return fields{"kinds": "policyAssignment", "policies": list, "roles": "", "principals": ""}
	}
	var (
		nothing   = "rules: []"
		anyRole   = may(nil)
		inRG      = may(fields{"scopes": "$rgApp"})
		self      = may(fields{"principals": "self"})
		short     = may(fields{"maxDuration": "PT8H"}, "endHolds: true")
		portal    = may(fields{"principals": "self", "onBehalfOf": "{tenant: $tailspin, objectIds: [$bob]}"})
		guarded   = may(fields{"approval": bobApproves, "privileged": "true"}, "endHolds: true")
		remover   = may(fields{"kinds": "removal", "policies": `"*"`, "roles": "$reader"}, "endHolds: true")
		delegator = may(fields{"kinds": "delegation", "principals": "self", "roles": "$reader"})
		annAtHome = governance.Caller{Principal: governance.Principal{TenantID: home.ID, ObjectID: ann.ObjectID}}
	)
	for name, c := range map[string]struct {
		rules  string
		ask    ask
		want   func(*testing.T, Verdict)
		tenant *governance.Tenant
	}{
		"no rule":                        {rules: nothing, ask: by(ann, role(reader, cy)), want: expect("no rule gives you")},
		"no rule and no step":            {rules: nothing, ask: by(ann), want: expect("No rule lets you make requests")},
		"same object id, another tenant": {rules: anyRole, ask: by(annAtHome, role(reader, cy)), want: expect("no rule gives you")},
		"the system":                     {rules: nothing, ask: by(governance.Expiry, role(owner, cy, others, privileged)), want: allowed},
		"another kind":                   {rules: anyRole, ask: by(ann, policy(inheritTag)), want: expect("the kind policyAssignment")},

		"under the scope, in any case": {rules: inRG, ask: by(ann, role(reader, cy, at(subscription+"/resourcegroups/RG-APP/providers/a.b/c/d"))), want: allowed},
		"at the scope":                 {rules: inRG, ask: by(ann, role(reader, cy)), want: allowed},
		"a longer name":                {rules: inRG, ask: by(ann, role(reader, cy, at(rgApp+"2"))), want: expect("does not reach")},
		"above the scope":              {rules: inRG, ask: by(ann, role(reader, cy, at(subscription))), want: expect("does not reach")},
		"at the root":                  {rules: inRG, ask: by(ann, role(reader, cy, at("/"))), want: expect("does not reach")},

		"another role":         {rules: may(fields{"roles": "$reader"}), ask: by(ann, role(contributor, cy)), want: expect("the role $contributor")},
		"a role not known yet": {rules: may(fields{"roles": "$reader"}), ask: by(ann, role(reader, cy, func(s *governance.Step) { s.Roles = nil })), want: expect("not known yet")},
		"one role of several":  {rules: delegator, ask: by(ann, delegation(tailspin, ann, reader, contributor)), want: expect("the role $contributor")},
		"privileged, wildcard": {rules: anyRole, ask: by(ann, role(owner, cy, privileged)), want: expect("privileged: true")},
		"privileged, by name":  {rules: may(fields{"roles": "$owner"}), ask: by(ann, role(owner, cy, privileged)), want: expect("privileged: true")},
		"privileged, said so":  {rules: guarded, ask: by(ann, role(owner, cy, privileged)), want: expect(1)},

		"self":                         {rules: self, ask: by(ann, role(reader, ann)), want: allowed},
		"not self":                     {rules: self, ask: by(ann, role(reader, cy)), want: expect("the principal $cy")},
		"self elsewhere":               {rules: self, ask: by(ann, role(reader, ann)), tenant: contoso, want: expect("self only in the tenant")},
		"self in the managing tenant":  {rules: delegator, ask: by(ann, delegation(tailspin, ann, reader)), tenant: contoso, want: allowed},
		"self under another manager":   {rules: delegator, ask: by(ann, delegation(home, ann, reader)), want: expect("the principal $ann")},
		"a named principal":            {rules: may(fields{"principals": "[self, $cy]"}), ask: by(ann, role(reader, cy)), want: allowed},
		"a new identity is not self":   {rules: self, ask: by(ann, role(reader, cy, newIdentity)), want: expect("newIdentity")},
		"a new identity, said so":      {rules: may(fields{"principals": "newIdentity"}), ask: by(ann, role(reader, cy, newIdentity)), want: allowed},
		"newIdentity is nobody else":   {rules: may(fields{"principals": "newIdentity"}), ask: by(ann, role(reader, governance.Caller{})), want: expect("the principal")},
		"a late principal, by name":    {rules: may(fields{"principals": "[$cy, newIdentity]"}), ask: by(ann, role(reader, cy, latePrincipal)), want: expect("not known yet")},
		"a late principal, wildcard":   {rules: anyRole, ask: by(ann, role(reader, cy, latePrincipal)), want: allowed},
		"a policy, in any case":        {rules: may(policies("$inheritTag")), ask: by(ann, policy(strings.ToUpper(inheritTag))), want: allowed},
		"a custom policy of that name": {rules: may(policies("$inheritTag")), ask: by(ann, policy(subscription+inheritTag)), want: expect("the policy")},
		"a policy not known":           {rules: may(policies("$inheritTag")), ask: by(ann, policy("")), want: expect("the policy")},
		"a policy carries no role":     {rules: may(policies(`"*"`)), ask: by(ann, policy(inheritTag), role(reader, cy, newIdentity)), want: expect("The role is refused")},
		"a rule for each step": {
			rules: file(annMay(policies(`"*"`)), annMay(fields{"approval": bobApproves})), ask: by(ann, policy(inheritTag), role(reader, cy, newIdentity)), want: expect(1),
		},
		"two rules do not add up": {
			rules: file(annMay(fields{"roles": "$reader"}), annMay(fields{"maxDuration": "PT1H"})), ask: by(ann, role(contributor, cy)), want: expect("is refused"),
		},
		"the easier rule": {rules: file(annMay(fields{"approval": bobApproves}), annMay(nil)), ask: by(ann, role(reader, cy)), want: allowed},

		"as long as allowed": {rules: short, ask: by(ann, role(reader, cy)).lasting(8 * time.Hour), want: allowed},
		"a second longer":    {rules: short, ask: by(ann, role(reader, cy)).lasting(8*time.Hour + time.Second), want: expect("within PT8H")},
		"until soon":         {rules: short, ask: by(ann, role(reader, cy)).until(8 * time.Hour), want: allowed},
		"until too late":     {rules: short, ask: by(ann, role(reader, cy)).until(9 * time.Hour), want: expect("within PT8H")},
		"permanent":          {rules: short, ask: by(ann, role(reader, cy)), want: expect("within PT8H")},

		"adopting without the right": {rules: anyRole, ask: by(ann, role(reader, cy)).adopting(), want: expect(`"adopt"`)},
		"adopting":                   {rules: may(nil, "adopt: true"), ask: by(ann, role(reader, cy)).adopting(), want: allowed},
		"adopting past its limits": {
			rules: may(nil, `adopt: {kinds: roleAssignment, scopes: "*", roles: $reader, principals: "*"}`), ask: by(ann, role(contributor, cy)).adopting(), want: expect(`"adopt"`),
		},

		"for a user, with no rule for it": {rules: anyRole, ask: by(ann, role(reader, bob)).onBehalfOf(bob), want: expect("act for this user")},
		"for a user, who is then self":    {rules: portal, ask: by(ann, role(reader, bob)).onBehalfOf(bob), want: allowed},
		"the portal is then not self":     {rules: portal, ask: by(ann, role(reader, ann)).onBehalfOf(bob), want: expect("the principal $ann")},
		"for another user":                {rules: portal, ask: by(ann, role(reader, cy)).onBehalfOf(cy), want: expect("act for this user")},
		"for a user, under another rule": {
			rules: file(annMay(fields{"roles": "$reader", "onBehalfOf": `"*"`}), annMay(fields{"roles": "$contributor"})),
			ask:   by(ann, role(contributor, bob)).onBehalfOf(bob), want: expect("is refused"),
		},

		"giving up one's own":             {rules: nothing, ask: by(ann, role(owner, ann, others, privileged)), want: allowed},
		"the same id in another tenant":   {rules: nothing, ask: by(ann, role(reader, ann, others)), tenant: contoso, want: expect("Removing The role")},
		"giving up, through a portal":     {rules: portal, ask: by(ann, role(reader, bob, others)).onBehalfOf(bob), want: allowed},
		"a portal gives up no more":       {rules: portal, ask: by(ann, role(owner, bob, others, privileged)).onBehalfOf(bob), want: expect("privileged")},
		"posing as the holder":            {rules: anyRole, ask: by(ann, role(reader, bob, others)).onBehalfOf(bob), want: expect("act for this user")},
		"removing ignores duration":       {rules: short, ask: by(ann, role(reader, cy, absent)), want: allowed},
		"removing needs no approval":      {rules: guarded, ask: by(ann, role(reader, cy, absent)), want: allowed},
		"unless it is privileged":         {rules: guarded, ask: by(ann, role(owner, cy, absent, privileged)), want: expect(1)},
		"or another's":                    {rules: guarded, ask: by(ann, role(reader, cy, others)), want: expect(1)},
		"another's, without endHolds":     {rules: anyRole, ask: by(ann, role(reader, cy, others)), want: expect(`"endHolds"`)},
		"the kind removal":                {rules: remover, ask: by(ann, role(reader, cy, others)), want: allowed},
		"the kind removal has limits":     {rules: remover, ask: by(ann, role(contributor, cy, absent)), want: expect("the role $contributor")},
		"the kind removal grants nothing": {rules: remover, ask: by(ann, role(reader, cy)), want: expect("the kind roleAssignment")},
		"a derived step":                  {rules: remover, ask: by(ann, policy(inheritTag, absent), role(contributor, cy, derived)), want: allowed},
		"a privileged derived step":       {rules: remover, ask: by(ann, policy(inheritTag, absent), role(reader, cy, derived, privileged)), want: expect("privileged: true")},

		"releasing":                      {rules: guarded, ask: by(ann, role(reader, cy, absent)).releasing(), want: expect(1)},
		"releasing needs endHolds":       {rules: anyRole, ask: by(ann, role(reader, cy, absent)).releasing(), want: expect(`"endHolds"`)},
		"releasing one's own timed role": {rules: short, ask: by(ann, role(reader, ann, absent)).releasing().lasting(time.Hour), want: expect("nothing permanent")},
		"releasing is no removal":        {rules: remover, ask: by(ann, role(reader, cy, absent)).releasing(), want: expect("the kind roleAssignment")},
		"releasing judges the parts": {
			rules: may(fields{"roles": "$reader"}, "endHolds: true"), ask: by(ann, role(reader, cy, absent), role(contributor, cy, derived)).releasing(), want: expect("$contributor"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rules, tenant := parse(t, c.rules), cmp.Or(c.tenant, tailspin)
			verdict := rules.Judge(c.ask.Request, tenant, now)
			c.want(t, verdict)

			// The worker must agree with the way in.
			refused, missing := false, 0
			for _, step := range c.ask.Steps() {
				v := rules.JudgeStep(c.ask.Request, step, tenant, now)
				refused, missing = refused || v.Refusal != nil, max(missing, v.Missing)
			}
			if len(c.ask.Plan.Steps)+len(c.ask.Endings) > 0 {
				require.Equal(t, verdict.Refusal != nil, refused)
				require.Equal(t, verdict.Missing, missing)
			}
		})
	}
}

func TestARefusalIsBounded(t *testing.T) {
	t.Parallel()
	req := by(ann, slices.Repeat([]governance.Step{role(owner, cy, privileged)}, 50)...)
	faults := parse(t, file(annMay(nil))).Judge(req.Request, tailspin, now).Refusal.Faults
	require.Len(t, faults, mostRefusals+1)
	require.Equal(t, api.Fault{Pointer: "/roleAssignment", Code: "Forbidden", Detail: "30 more steps are refused."}, faults[mostRefusals])
}

func TestExplain(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(annMay(fields{"roles": "$contributor", "maxDuration": "PT8H"}), annMay(fields{"approval": bobApproves})))
	req := by(ann, role(reader, cy), role(owner, cy, privileged), role(reader, cy, derived))
	require.Equal(t, names.Replace(`Refused. The role is refused: of the rules that give you the right "request", the nearest is "r2", which does not say privileged: true (it can grant access).

1. The role: allowed by "r2" after 1 approval
   r1 (request): needs an expiry within PT8H; does not name the role $reader
   r2 (request): covers it after 1 approval

2. The role: refused, since no rule gives the right "request" over it
   r1 (request): does not say privileged: true (it can grant access); needs an expiry within PT8H; does not name the role $owner
   r2 (request): does not say privileged: true (it can grant access)

3. The role: allowed, since it follows from another step
`), rules.Explain(req.Request, tailspin, now).String())
}

func TestMayCancel(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(annMay(fields{"roles": "$reader"}, "endHolds: true")))
	require.True(t, rules.MayCancel(bob, by(bob, role(owner, cy)).Request, tailspin))
	require.True(t, rules.MayCancel(cy, by(bob, role(owner, cy)).onBehalfOf(cy).Request, tailspin))
	require.False(t, rules.MayCancel(cy, by(bob, role(reader, cy)).Request, tailspin))
	require.False(t, rules.MayCancel(cy, by(bob).Request, tailspin))
	require.True(t, rules.MayCancel(ann, by(bob, role(reader, cy)).Request, tailspin))
	require.False(t, rules.MayCancel(ann, by(bob, role(reader, cy), role(contributor, cy)).Request, tailspin))
	require.False(t, rules.MayCancel(ann, by(governance.Expiry, role(reader, ann, others)).Request, tailspin))
}

// manyRules has 500 rules that name ann, of which only the last covers Reader on rgApp.
func manyRules(t *testing.T, other func(n int) fields) *Rules {
	rules := make([]string, 500)
	for n := range rules {
		rules[n] = annMay(other(n))
	}
	rules[499] = annMay(fields{"roles": "$reader"})
	return parse(t, file(rules...))
}

// Not parallel, since allocations are counted for the whole process
func TestAllowingAllocatesNothingForEachRule(t *testing.T) {
	rules := manyRules(t, func(n int) fields { return fields{"scopes": fmt.Sprintf("$rgApp-%d", n)} })
	req := by(ann, role(reader, cy))
	allowed(t, rules.Judge(req.Request, tailspin, now))
	require.LessOrEqual(t, testing.AllocsPerRun(10, func() { rules.Judge(req.Request, tailspin, now) }), 2.0)
	require.Zero(t, testing.AllocsPerRun(10, func() { rules.Has(ann, tailspin, Read, Request) }))
}
