package governance_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/memory"
)

func TestARemovalDeletesPartsFirstAndWhatItWasBuiltOnLast(t *testing.T) {
	l := memory.NewLedger()
	definition := l.Step(api.KindPolicyDefinition, "definition")
	policy, grant := policyWithGrant(l)
	policy.Uses = []governance.AssignmentID{definition.Assignment}
	l.Apply(l.Ask("ann", definition))
	l.Apply(l.Ask("ann", policy, grant))

	require.Empty(t, l.Apply(l.AskRemoval("ann", definition)), "the policy still needs it")
	require.Equal(t, []string{"grant", "policy", "definition"}, l.Apply(l.AskRemoval("ann", policy)))
}

func TestAPartThatARequestAlsoHoldsStays(t *testing.T) {
	l := memory.NewLedger()
	policy, grant := policyWithGrant(l)
	l.Apply(l.Ask("ann", policy, grant))
	l.Apply(l.Ask("bob", l.Step(api.KindRoleAssignment, "grant")))
	require.Equal(t, []string{"policy"}, l.Apply(l.AskRemoval("ann", policy)))
	require.Len(t, l.Assignment(grant.Assignment).Holds, 1)
}

func TestAnUpgradeDeletesThePartsThatItDrops(t *testing.T) {
	l := memory.NewLedger()
	policy, grant := policyWithGrant(l)
	l.Apply(l.Ask("ann", policy, grant))
	require.Equal(t, []string{"grant"}, l.Apply(l.Ask("ann", policy)))
	require.Empty(t, l.Assignment(policy.Assignment).Parts)
}

func TestAReleaseDeletesNothing(t *testing.T) {
	l := memory.NewLedger()
	policy, grant := policyWithGrant(l)
	l.Apply(l.Ask("ann", policy, grant))
	release := l.AskRemoval("ann", policy)
	release.Plan.Removal.Release = true
	require.Empty(t, l.Apply(release))
	require.Equal(t, api.AssignmentStatusReleased, l.Assignment(grant.Assignment).Status)
}

func TestWhichRemovalsArePrivileged(t *testing.T) {
	for _, c := range []struct {
		kind       api.Kind
		granted    string
		privileged bool
	}{
		{api.KindRoleAssignment, "", false},
		{api.KindRoleAssignment, "the role can grant access", true},
		{api.KindPolicyAssignment, "", true},
		{api.KindPolicyExemption, "it exempts resources", false},
		{"notDeclared", "", true},
	} {
		l := memory.NewLedger()
		step := l.Step(c.kind, "thing")
		step.Privilege = c.granted
		l.Apply(l.Ask("ann", step))
		removal := l.Queue(l.AskRemoval("ann", step))
		require.Equal(t, c.privileged, removal.Endings[0].Privilege != "", "%+v", c)
	}
}
