package cli_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

const baseline = `targets: {labels: {fleet: true}}
waves: [1, 100%]
requests:
- policyAssignment:
    scope: /subscriptions/{subscriptionId}
    name: tag
    policyDefinitionId: ` + rig.InheritTag + `
    identity: {type: SystemAssigned}
    parameters: {tagName: 1.10}
`

func (s shell) rollout(code int, args ...string) client.Rollout {
	s.t.Helper()
	return decode[client.Rollout](s.t, s.exits(code, append(append([]string{"rollout"}, args...), "--output", "json")...).stdout)
}

func threeCustomers(options *sandbox.Options) { options.Customers = 3 }

func TestRolloutIsPlannedRetriedAndRolledBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers)
	admin := signIn(t, r, "admin").pipe(baseline)
	plan := admin.ok("rollout", "plan", "-")
	require.Equal(t, 2, strings.Count(plan, "+ create"), plan)
	require.Contains(t, plan, "Plan 1 of 1, for 3 targets: customer-1, customer-2, customer-3\n")
	require.Empty(t, r.Writes())

	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest, Body: `{"error": {"code": "Nope", "message": "No."}}`})
	id := *admin.rollout(1, "apply", "-").ID
	require.Contains(t, admin.ok("rollout", "show", id), "1 target: ")
	require.Contains(t, admin.ok("rollout", "targets", id, "--status", "Failed"), "Azure's Nope")
	require.Equal(t, 3, admin.rollout(0, "retry", id).Counts.Succeeded)
	assignments := r.Sim.Resources(string(armid.PolicyAssignment))
	require.Len(t, assignments, 3)
	require.Equal(t, "1.10", rig.Field[string](t, assignments[0], "properties", "parameters", "tagName", "value"))
	require.Contains(t, admin.ok("rollout", "plan", "-", "--detailed-exitcode"), "for 3 targets: customer-1, customer-2, customer-3\n  = nothing changes")

	admin.exits(2, "rollout", "rollback", id)
	require.Equal(t, id, *admin.rollout(0, "rollback", id, "--yes").RollbackOf)
	require.Empty(t, r.Sim.Resources(string(armid.PolicyAssignment)))
	require.Contains(t, admin.ok("rollout", "list"), id)
}

func TestRolloutStopsForAPerson(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := signIn(t, r, "requester").pipe(fmt.Sprintf(`targets: {tenantIds: [%s]}
waves: [1]
confirmWaves: yes
requests:
- roleAssignment: {scope: "/subscriptions/{subscriptionId}", principalId: %s, principalType: User, roleName: Contributor}
`, rig.Tailspin.ID(), rig.Tailspin.User(9))), signIn(t, r, "approver")

	require.Equal(t, client.RolloutStatusCanceled, approver.rollout(0, "reject", *requester.rollout(4, "apply", "-").ID, "--reason", "No").Status)
	require.Equal(t, client.RolloutStatusCanceled, requester.rollout(0, "cancel", *requester.rollout(4, "apply", "-").ID).Status)

	rollout := requester.rollout(4, "apply", "-")
	shown := approver.ok("rollout", "approve", *rollout.ID, "--yes")
	require.Regexp(t, `(?s)Plan 1 of 1, for 2 targets: tailspin\n  \+ create Contributor.*principalType: "User".*Approvers: .*Lapses after: P`, shown)
	require.Contains(t, shown, "Approved the plan "+rollout.Plan.Hash)
	require.Equal(t, client.RolloutStatusPaused, requester.rollout(4, "wait", *rollout.ID).Status)
	require.Len(t, r.Writes(), 1)
	require.Equal(t, 2, requester.rollout(0, "resume", *rollout.ID).Counts.Succeeded)
}

func TestRolloutCanBePaused(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t, threeCustomers, rig.NoWorkers), "admin").pipe(baseline)
	id := *admin.rollout(0, "apply", "-", "--no-wait").ID
	require.Equal(t, client.RolloutStatusPaused, admin.rollout(0, "pause", id).Status)
}

func TestExportAdoptsWithoutAWriteAndSweepSeesDrift(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin, tailspin := signIn(t, r, "admin"), rig.Tailspin.ID().String()
	plantLocations(r, "uksouth")
	export := []string{"export", "--tenant", tailspin, "--kind", "policyAssignment"}
	require.Contains(t, admin.ok(export...), `"adopt": true`)
	dir := filepath.Join(t.TempDir(), "adopted")
	admin.ok(append(export, "--dir", dir)...)
	admin.exits(2, append(export, "--dir", dir)...)

	adopted := admin.requests(0, "apply", dir)
	require.Len(t, adopted, 1)
	require.Empty(t, r.Writes())
	require.JSONEq(t, `{"requests": []}`, admin.ok(export...))

	admin.ok("tenants", "sweep", tailspin)
	plantLocations(r, "eastus")
	rig.Eventually(t, "the sweep to see the change", func() bool { return admin.run("tenants", "sweep", tailspin).code == 1 })
	require.Contains(t, admin.ok("assignments", "show", *adopted[0].AssignmentID), `"eastus" -> "uksouth"`)
}

func TestOverridesTakeTheDeclaredTypeToo(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers)
	signIn(t, r, "admin").pipe(baseline+"overrides: {F0000002-0000-4000-8000-000000000000: {TagName: {value: 2.50}}}").ok("rollout", "apply", "-")
	var tags []string
	for _, assignment := range r.Sim.Resources(string(armid.PolicyAssignment)) {
		tags = append(tags, rig.Field[string](t, assignment, "properties", "parameters", "tagName", "value"))
	}
	require.ElementsMatch(t, []string{"1.10", "2.50", "1.10"}, tags)
}
