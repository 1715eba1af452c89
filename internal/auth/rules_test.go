package auth

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const sandboxRules = "../../examples/rules.yaml"

func TestTheSandboxUsers(t *testing.T) {
	t.Parallel()
	source, err := OpenRules(sandboxRules)
	require.NoError(t, err)
	rules, requester, approver := source.Rules(), ann, bob
	rights := func(c governance.Caller, tenant *governance.Tenant) []Right {
		return slices.DeleteFunc(slices.Clone(allRights), func(right Right) bool { return !rules.Has(c, tenant, right) })
	}
	require.Equal(t, anyRight, rights(admin, tailspin))
	require.Equal(t, []Right{Read}, rights(auditor, contoso))
	require.Equal(t, []Right{Read, Request}, rights(requester, tailspin))
	require.Equal(t, []Right{Read, Request, Approve}, rights(approver, tailspin))
	require.True(t, rules.Tenants(outsider).IsEmpty())
	require.Equal(t, []api.Entitlement{}, rules.Entitlements(outsider))
	require.Equal(t, []uuid.UUID{home.ID, tailspin.ID}, rules.CallerTenants())

	judge := func(a ask) Verdict { return rules.Judge(a.Request, tailspin, now) }
	allowed(t, judge(by(admin, role(owner, cy, privileged), policy(inheritTag, others, privileged)).adopting().onBehalfOf(cy)))
	expect("no rule")(t, judge(by(auditor, role(reader, cy)).lasting(time.Hour)))
	for _, c := range []governance.Caller{requester, approver} {
		require.Equal(t, governance.TenantSelection{IDs: []uuid.UUID{tailspin.ID}}, rules.Tenants(c))
		allowed(t, judge(by(c, role(reader, cy)).lasting(8*time.Hour)))
		expect(1)(t, judge(by(c, role(reader, cy)).lasting(9*time.Hour)))
		expect(1)(t, judge(by(c, role(contributor, cy)).lasting(time.Hour)))
		expect(1)(t, judge(by(c, policy(inheritTag), role(contributor, cy, newIdentity))))
		expect("privileged")(t, judge(by(c, role(owner, cy, privileged))))
		expect(`"endHolds"`)(t, judge(by(c, role(reader, cy, others))))
		expect("no rule")(t, rules.Judge(by(c, role(reader, cy)).lasting(time.Hour).Request, contoso, now))
	}
	allowed(t, judge(by(requester, role(contributor, requester)).approvedBy(approver)))
	allowed(t, judge(by(approver, role(contributor, cy)).approvedBy(admin)))
	expect(1)(t, judge(by(approver, role(contributor, cy)).approvedBy(requester, approver, auditor)))
}

func TestCallersAndTenants(t *testing.T) {
	t.Parallel()
	rules := parse(t, file(
		"callers: {tenant: $tailspin, objectIds: $ann, groups: $team}\n    tenants: [$home]\n    read: true\n    manageTenants: true",
		"callers: {tenant: $tailspin, appRoles: Audit}\n    tenants: {labels: {tier: gold, fleet: true}}\n    read: true\n    publishBlueprints: true",
		"callers: {tenant: $contoso, objectIds: \"*\"}\n    tenants: \"*\"\n    read: true",
	))
	everyWay := inGroups(ann, team)
	everyWay.Roles = []string{"Other", "Audit"}
	require.Equal(t, []api.Entitlement{
		{Rule: "r1", Rights: []string{"read", "manageTenants"}, TenantIds: []uuid.UUID{home.ID}},
		{Rule: "r2", Rights: []string{"read", "publishBlueprints"}, Labels: contoso.Labels},
	}, rules.Entitlements(everyWay))
	require.Equal(t, governance.TenantSelection{IDs: []uuid.UUID{home.ID}, Labels: []api.Labels{contoso.Labels}}, rules.Tenants(everyWay))

	elsewhere := everyWay
	elsewhere.TenantID = home.ID
	halfLabelled := &governance.Tenant{ID: tailspin.ID, TenantInput: api.TenantInput{Labels: api.Labels{"tier": "gold"}}}
	for name, c := range map[string]struct {
		caller governance.Caller
		reads  []*governance.Tenant
	}{
		"by object id":                 {ann, []*governance.Tenant{home}},
		"by group":                     {inGroups(bob, team), []*governance.Tenant{home}},
		"a group is not an object":     {inGroups(bob, ann.ObjectID), nil},
		"by app role too":              {everyWay, []*governance.Tenant{home, contoso}},
		"the same from another tenant": {elsewhere, nil},
		"everyone in a tenant":         {user(contoso, 9), []*governance.Tenant{home, contoso, halfLabelled}},
		"the system":                   {governance.Expiry, []*governance.Tenant{home, contoso, halfLabelled}},
		"nobody":                       {governance.Caller{}, nil},
	} {
		for _, tenant := range []*governance.Tenant{home, contoso, halfLabelled} {
			want := slices.Contains(c.reads, tenant)
			require.Equal(t, want, rules.Has(c.caller, tenant, Read), name)
			require.Equal(t, want, rules.Tenants(c.caller, Read).Has(tenant), name)
		}
	}
}

func TestReload(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(names.Replace(text)), 0o600)) }
	_, err := OpenRules(path)
	require.ErrorIs(t, err, os.ErrNotExist)
	write("")
	_, err = OpenRules(path)
	require.ErrorContains(t, err, "empty")

	good := file(annMay(nil))
	write(good)
	source, err := OpenRules(path)
	require.NoError(t, err)
	first := source.Rules()
	stays := func(fault string) {
		t.Helper()
		changed, err := source.Reload()
		if fault != "" {
			require.False(t, changed)
			require.ErrorContains(t, err, fault)
			changed, err = source.Reload()
		}
		require.NoError(t, err)
		require.False(t, changed)
		require.Same(t, first, source.Rules())
	}
	stays("")
	write("rules: 3")
	stays("rules.yaml:1")
	require.NoError(t, os.Remove(path))
	stays("rules.yaml")
	write(good)
	stays("")

	write(strings.ReplaceAll(good, "$ann", "$bob"))
	changed, err := source.Reload()
	require.NoError(t, err)
	require.True(t, changed)
	require.NotEqual(t, first.Digest(), source.Rules().Digest())
	require.False(t, source.Rules().Has(ann, tailspin))
	require.True(t, source.Rules().Has(bob, tailspin))
}
