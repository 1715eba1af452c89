package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	subscription = "/subscriptions/dddddddd-1111-4000-8000-000000000001"
	rgApp        = subscription + "/resourceGroups/rg-app"
	inheritTag   = "/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54"
)

var (
	now = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

	home     = &governance.Tenant{ID: uuid.MustParse("aaaaaaaa-0000-4000-8000-000000000000")}
	tailspin = &governance.Tenant{ID: uuid.MustParse("dddddddd-0000-4000-8000-000000000000")}
	contoso  = &governance.Tenant{
		ID: uuid.MustParse("bbbbbbbb-0000-4000-8000-000000000000"), TenantInput: api.TenantInput{Labels: api.Labels{"tier": "gold", "fleet": "true"}},
	}

	reader      = uuid.MustParse("acdd72a7-3385-48ef-bd42-f606fba81ae7")
	contributor = uuid.MustParse("b24988ac-6180-42a0-ab88-20f7382dd24c")
	owner       = uuid.MustParse("8e3af657-a8ff-443c-a75c-2fe8c4bcb635")
	team        = uuid.MustParse("dddddddd-6666-4000-8000-000000000001")

	admin, auditor, outsider = user(home, 1), user(home, 2), user(home, 3)
	ann, bob, cy, dee        = user(tailspin, 1), user(tailspin, 2), user(tailspin, 3), user(tailspin, 4)

	// names lets a test's rules say $ann for her object id.
	names = strings.NewReplacer(
		"$home", home.ID.String(), "$tailspin", tailspin.ID.String(), "$contoso", contoso.ID.String(),
		"$reader", reader.String(), "$contributor", contributor.String(), "$owner", owner.String(), "$team", team.String(),
		"$admin", admin.ObjectID.String(), "$ann", ann.ObjectID.String(), "$bob", bob.ObjectID.String(),
		"$cy", cy.ObjectID.String(), "$dee", dee.ObjectID.String(), "$rgApp", rgApp, "$inheritTag", inheritTag,
	)
)

func user(t *governance.Tenant, n int) governance.Caller {
	id := uuid.MustParse(fmt.Sprintf("%.8s-3333-4000-8000-%012d", t.ID, n))
	return governance.Caller{Principal: governance.Principal{TenantID: t.ID, ObjectID: id}}
}

func inGroups(c governance.Caller, groups ...uuid.UUID) governance.Caller {
	c.Groups, c.GroupsKnown = groups, true
	return c
}

func parse(t *testing.T, text string) *Rules {
	t.Helper()
	rules, err := ParseRules("rules.yaml", []byte(names.Replace(text)))
	require.NoError(t, err)
	return rules
}

// fields are those of a request block. An empty value leaves the field out.
type fields map[string]string

// annMay is a rule for ann in every tenant, which allows any role assignment but for the changes given.
func annMay(changes fields, more ...string) string {
	request := fields{"kinds": "roleAssignment", "scopes": `"*"`, "roles": `"*"`, "principals": `"*"`, "maxDuration": "unlimited", "approval": "none"}
	maps.Copy(request, changes)
	text := "callers: {tenant: $tailspin, objectIds: $ann}\n    tenants: \"*\"\n    request:\n"
	for _, name := range slices.Sorted(maps.Keys(request)) {
		if request[name] != "" {
			text += fmt.Sprintf("      %s: %s\n", name, request[name])
		}
	}
	for _, line := range more {
		text += "    " + line + "\n"
	}
	return text
}

// file names its rules r1, r2 and so on.
func file(rules ...string) string {
	text := "rules:\n"
	for i, rule := range rules {
		text += fmt.Sprintf("  - name: r%d\n    %s\n", i+1, rule)
	}
	return text
}

type change func(*governance.Step)

func step(object governance.Object, changes []change) governance.Step {
	s := governance.Step{Object: object, Goal: governance.Present}
	at(rgApp)(&s)
	for _, apply := range changes {
		apply(&s)
	}
	return s
}

func role(id uuid.UUID, to governance.Caller, changes ...change) governance.Step {
	return step(governance.Object{Kind: api.KindRoleAssignment, Summary: "The role", Roles: []uuid.UUID{id}, Principals: []uuid.UUID{to.ObjectID}}, changes)
}

func policy(id string, changes ...change) governance.Step {
	return step(governance.Object{Kind: api.KindPolicyAssignment, Summary: "The policy", Policy: id}, changes)
}

func at(text string) change {
	scope, err := armid.ParseScope(text)
	if err != nil {
		panic(err)
	}
	return func(s *governance.Step) { s.Scope = scope }
}

func privileged(s *governance.Step)  { s.Privilege = "it can grant access" }
func absent(s *governance.Step)      { s.Goal = governance.Absent }
func others(s *governance.Step)      { s.Goal, s.Others = governance.Absent, true }
func derived(s *governance.Step)     { s.Goal, s.Derived = governance.Absent, true }
func toTeam(s *governance.Step)      { s.Principals, s.MaybeGroup = []uuid.UUID{team}, true }
func newIdentity(s *governance.Step) { s.Principals, s.NewIdentity = nil, true }
func latePrincipal(s *governance.Step) {
	s.Principals, s.Late = nil, []governance.LateValue{{Pointer: "/properties/principalId"}}
}

// ask is a request, with methods that each change one thing.
type ask struct{ *governance.Request }

func by(c governance.Caller, steps ...governance.Step) ask {
	req := &governance.Request{Content: governance.Content{Kind: api.KindRoleAssignment, Caller: c}}
	for _, s := range steps {
		if s.Goal == governance.Absent {
			req.Endings = append(req.Endings, s)
		} else {
			req.Plan.Steps = append(req.Plan.Steps, s)
		}
	}
	if len(req.Plan.Steps) == 0 {
		req.Kind, req.Plan.Removal = api.KindRemoval, &governance.Removal{}
	}
	return ask{req}
}

func (a ask) lasting(d time.Duration) ask { a.Plan.Term.For = d; return a }
func (a ask) until(d time.Duration) ask   { a.Plan.Term.Until = now.Add(d); return a }
func (a ask) adopting() ask               { a.Plan.Adopt = true; return a }
func (a ask) releasing() ask              { a.Plan.Removal.Release = true; return a }

func (a ask) approvedBy(approvers ...governance.Caller) ask { a.Approvers = approvers; return a }

func (a ask) onBehalfOf(c governance.Caller) ask {
	a.Input.OnBehalfOf = &api.OnBehalfOf{TenantID: c.TenantID, ObjectID: c.ObjectID}
	return a
}

// expect checks a verdict against the approvals missing, or against part of its refusal.
func expect[T int | string](want T) func(*testing.T, Verdict) {
	return func(t *testing.T, v Verdict) {
		t.Helper()
		if part, refused := any(want).(string); refused {
			require.NotNil(t, v.Refusal)
			require.Equal(t, governance.Forbidden, v.Refusal.Class)
			require.Contains(t, v.Refusal.Faults[0].Detail, names.Replace(part))
			return
		}
		require.Nil(t, v.Refusal)
		require.EqualValues(t, want, v.Missing)
	}
}

var allowed = expect(0)
