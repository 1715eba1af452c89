package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// locations is a request in YAML that allows one location in tailspin's first subscription.
func locations(location string) string {
	return fmt.Sprintf(`tenantId: %s
policyAssignment: {scope: %s, name: where, policyDefinitionId: %s, parameters: {listOfAllowedLocations: [%s]}}
`, rig.Tailspin.ID(), rig.Tailspin.Subscription(1), rig.AllowedLocations, location)
}

func plantLocations(r *rig.Rig, location string) {
	r.Plant(fmt.Sprintf(`{"id": "%s/providers/Microsoft.Authorization/policyAssignments/where",
		"properties": {"policyDefinitionId": %q, "parameters": {"listOfAllowedLocations": {"value": [%q]}}}}`,
		rig.Tailspin.Subscription(1), rig.AllowedLocations, location))
}

var adminNeedsApproval = rig.Rules(`rules:
  - name: reviewed
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000001]}
    tenants: "*"
    request:
      {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited,
        approval: {count: 1, otherTenants: true, by: [{tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}]}}
    read: true
`)

func customer(n int) string { return fmt.Sprintf("f%07d-0000-4000-8000-000000000000", n) }

// editInAzure changes the first policy assignment whose id has a text, as a customer might.
func editInAzure(t *testing.T, r *rig.Rig, inID, old, edited string) {
	t.Helper()
	for _, object := range r.Sim.Resources(string(armid.PolicyAssignment)) {
		if strings.Contains(rig.Field[string](t, object, "id"), inID) {
			require.Contains(t, string(object), old)
			r.Plant(strings.Replace(string(object), old, edited, 1))
			return
		}
	}
	t.Fatalf("no assignment has %s in its id", inID)
}

func TestAPlanShowsAnAdoptionAndWhatItOverwrites(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	plantLocations(r, "uksouth")

	require.Contains(t, admin.pipe(locations("eastus")).exits(3, "plan", "-", "--detailed-exitcode").stderr, "[MadeByAnother]")
	overwrite := admin.pipe(locations("eastus")+"adopt: true").exits(6, "plan", "-", "--detailed-exitcode")
	require.Regexp(t, `(?s)~ update Policy.*adopts what someone else made\n +parameters.listOfAllowedLocations: \["uksouth"\] -> \["eastus"\]\n`, overwrite.stdout)
	require.Empty(t, overwrite.stderr)

	same := admin.pipe(locations("uksouth") + "adopt: true")
	plan := same.exits(6, "plan", "-", "--detailed-exitcode").stdout
	require.Contains(t, plan, "~ adopt  Policy")
	require.Contains(t, plan, "0 to run, 0 unchanged, 1 to adopt.")
	require.Contains(t, same.ok("apply", "-"), "(unchanged)\nDone: 0 created, 0 updated, 0 deleted, 0 run, 0 unchanged, 1 adopted.")
	same.ok("plan", "-", "--detailed-exitcode")
	require.Empty(t, r.Writes())
}

func TestAPlanShowsHowAnEndMovesAndWhatIsReleased(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	short := admin.pipe(grant(1, "Reader") + "expiresIn: PT8H")
	require.Contains(t, short.ok("plan", "-", "-o", "markdown"), "expires: PT8H")
	id := *short.requests(0, "apply", "-")[0].AssignmentID

	longer := admin.pipe(grant(1, "Reader")+"expiresIn: P90D").exits(6, "plan", "-", "--detailed-exitcode").stdout
	require.Regexp(t, `(?s)~ expiry Reader.*expiry: \S+Z -> \S+Z\n +expires: P90D.*1 with a new expiry`, longer)
	require.Regexp(t, `expiry: \S+Z -> never`, admin.pipe(grant(1, "Reader")).ok("plan", "-"))

	removal := func(fields string) shell {
		return admin.pipe(fmt.Sprintf("tenantId: %s\nremoval: {assignmentId: %s%s}", rig.Tailspin.ID(), id, fields))
	}
	require.Contains(t, removal(", release: true").exits(6, "plan", "-", "--detailed-exitcode").stdout, "~ release Reader")
	require.Regexp(t, `(?s)- delete Reader.*principalId: "99999999-`, removal("").exits(6, "plan", "-", "--detailed-exitcode").stdout)
	removal("").ok("apply", "-")
	removal("").ok("plan", "-", "--detailed-exitcode")
}

func TestARolloutsPlanAndItsClosingSummaryFollowAzure(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers)
	admin := signIn(t, r, "admin").pipe(baseline)
	require.Contains(t, admin.ok("rollout", "apply", "-"), "Done: 6 created, 0 updated, 0 deleted, 0 run, 0 unchanged.")
	editInAzure(t, r, "f0000002", `"1.10"`, `"theirs"`)

	plan := admin.exits(6, "rollout", "plan", "-", "--detailed-exitcode").stdout
	require.Contains(t, plan, "Plan 1 of 2, for 2 targets: customer-1, customer-3\n  = nothing changes")
	require.Regexp(t, `(?s)Plan 2 of 2, for 1 target: customer-2\n  ~ update .*parameters.tagName: "theirs" -> "1.10"`, plan)
	require.Regexp(t, `changes parameters.tagName\n +in 1 target: customer-2\n`, admin.ok("rollout", "plan", "-", "--summary"))

	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest, Body: `{"error": {"code": "Nope", "message": "No."}}`})
	require.Contains(t, admin.exits(1, "rollout", "apply", "-").stdout, ": 0 created, 0 updated, 0 deleted")
	r.Sim.ClearCalls()
	require.Contains(t, admin.ok("rollout", "apply", "-"), "Done: 0 created, 1 updated, 0 deleted, 0 run, 5 unchanged.")
	require.Len(t, r.Writes(), 1)
}

func TestAnOverrideIsAPlanOfItsOwn(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t, threeCustomers), "admin").pipe(baseline + "  expiresIn: P30D\noverrides: {" + customer(2) + ": {tagName: other}}")
	plan := admin.ok("rollout", "plan", "-")
	require.Contains(t, plan, "Plan 2 of 2, for 1 target: customer-2")
	require.Contains(t, plan, "warning: An override sets tagName to \"other\" in: tag.\n  in 1 target: customer-2")
	require.Contains(t, plan, "expires: P30D, in 1 request: requests[0]")
	require.Regexp(t, `(?s)Plan 1 of 2.*tagName.value: "1.10".*Plan 2 of 2.*tagName.value: "other"`, plan)
}

func TestALongPlanKeepsToWhatChanges(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	var documents []string
	for n := range 51 {
		documents = append(documents, grant(n+1, "Reader"))
	}
	grants := admin.pipe(strings.Join(documents, "---\n"))
	plan := grants.ok("plan", "-")
	require.Equal(t, 51, strings.Count(plan, "+ create"))
	require.NotContains(t, plan, "principalId")
	require.Contains(t, plan, "The values of new and deleted resources are left out.")
	require.Equal(t, 51, strings.Count(grants.ok("plan", "-", "--verbose"), "principalId"))

	grants.ok("apply", "-")
	plan = admin.pipe(strings.Join(append(documents, locations("uksouth")), "---\n")).ok("plan", "-")
	require.NotContains(t, plan, "= none")
	require.Regexp(t, `(?s)create Policy.*"uksouth".*Not listed: 51 requests with no change.*51 unchanged`, plan)
}

func TestARollbacksApproverSeesItsDeletesAndTheTargetsLeftOut(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers, adminNeedsApproval)
	admin, approver := signIn(t, r, "admin"), signIn(t, r, "auditor")
	approved := func(file string) string {
		id := *admin.pipe(file).rollout(4, "apply", "-").ID
		approver.ok("rollout", "approve", id, "--yes")
		admin.ok("rollout", "wait", id)
		return id
	}
	first := approved(baseline)
	approved(strings.NewReplacer("labels: {fleet: true}", "tenantIds: ["+customer(2)+"]", "1.10", "later").Replace(baseline))

	back := decode[client.Rollout](t, admin.run("rollout", "rollback", first, "--yes", "-o", "json").stdout)
	shown := approver.exits(2, "rollout", "approve", *back.ID).stdout
	require.Regexp(t, `(?s)for 2 targets: customer-1, customer-3\n.*- delete Policy.*Failed: +1 target: .*\[Superseded\]`, shown)
}

func TestOneCauseIsReportedOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers)
	admin, requester := signIn(t, r, "admin"), signIn(t, r, "requester")
	twelve := func(role string) string {
		var documents []string
		for n := range 12 {
			documents = append(documents, grant(n+1, role))
		}
		return strings.Join(documents, "---\n")
	}

	t.Run("among requests that are refused", func(t *testing.T) {
		refused := requester.pipe(twelve("Owner"))
		printed := refused.exits(3, "plan", "-").stderr
		require.Equal(t, 1, strings.Count(printed, "error: "), printed)
		require.Contains(t, printed, "in 12 requests: stdin:2, stdin:9, ")
		require.Equal(t, 12, strings.Count(refused.exits(3, "plan", "-", "--verbose").stderr, "error: "))
		require.Contains(t, refused.exits(3, "plan", "-", "-o", "markdown").stdout, "**The plan has 1 error.**")

		typos := admin.pipe(grant(1, "Raeder")+"---\n"+grant(1, "Onwer")).exits(3, "plan", "-").stderr
		require.Equal(t, 2, strings.Count(typos, "error: "), typos)
	})

	t.Run("among the fields of one request", func(t *testing.T) {
		twice := admin.pipe(tagPolicy("project") + "  nonComplianceMessages: [{}, {}]")
		require.Contains(t, twice.exits(3, "plan", "-").stderr, "and 1 like it, in 1 request")
		require.Equal(t, 2, strings.Count(twice.exits(3, "plan", "-", "--verbose").stderr, "error: "))
	})

	t.Run("among requests that wait", func(t *testing.T) {
		require.Contains(t, requester.pipe(twelve("Contributor")).ok("plan", "-"), "waits: it needs 1 approval\n  in 12 requests: ")
	})

	t.Run("among customers", func(t *testing.T) {
		refused := admin.pipe(strings.Replace(baseline, "{subscriptionId}", "{subscriptionId}/resourceGroups/none", 1)).exits(3, "rollout", "plan", "-")
		require.Equal(t, 1, strings.Count(refused.stdout+refused.stderr, "ScopeNotFound"), refused.stdout)
		require.Regexp(t, `error: stdin:5: /requests/0/policyAssignment/scope: .*\n.* in all 3 targets`, refused.stdout)
	})

	t.Run("among requests that fail", func(t *testing.T) {
		r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 11, Status: http.StatusBadRequest, Body: `{"error": {"code": "Nope", "message": "Not today."}}`})
		printed := admin.pipe(twelve("Reader")).exits(1, "apply", "-").stdout
		require.Equal(t, 1, strings.Count(printed, "Not today."), printed)
		require.Contains(t, printed, "in 11 requests: req_")
		require.Contains(t, printed, "Done: 1 created, 0 updated")
	})
}

func TestFlagsThatDoNotGoTogether(t *testing.T) {
	t.Parallel()
	uncalled := httptest.NewServer(http.NotFoundHandler())
	defer uncalled.Close()
	user := at(t, uncalled.URL, "token").pipe(grant(1, "Reader"))
	require.Contains(t, user.exits(2, "apply", "-", "-o", "markdown").stderr, "goes with plan")
	require.Contains(t, user.exits(2, "plan", "-", "-o", "json", "--summary").stderr, "--summary")
}
