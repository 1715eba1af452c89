package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenantry/tenantry/internal/testing/shared"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestPlanThenApplyThenChange(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	file := write(t, "base.yaml", tagPolicy("project")+"---\n"+grant(1, "Owner"))

	plan := admin.ok("plan", file)
	require.Contains(t, plan, file+":1: policyAssignment in tenant")
	require.Contains(t, plan, `parameters.tagName.value: "project"`)
	require.Contains(t, plan, "Plan: 3 to create, 0 to update")
	require.Equal(t, 1, strings.Count(plan, "! PRIVILEGED"), plan)
	require.Empty(t, r.Writes())

	require.Contains(t, admin.ok("apply", filepath.Dir(file)), "2 requests, 2 Succeeded.")
	require.Len(t, r.Writes(), 3)
	require.Equal(t, 2, strings.Count(admin.ok("apply", file), "(unchanged)"))
	require.Len(t, r.Writes(), 3)

	require.Contains(t, admin.pipe(tagPolicy("owner")).ok("plan", "-"), `"project" -> "owner"`)
}

func TestEveryShapeOfFileIsTheSameRequest(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	wanted := admin.pipe(grant(1, "Reader")).requests(0, "plan", "-")[0]
	role, err := json.Marshal(wanted.RoleAssignment)
	require.NoError(t, err)
	one := fmt.Sprintf(`{"tenantId": "%s", "roleAssignment": %s}`, wanted.TenantID, role)
	for _, file := range []string{one, "\ufeff// A list.\r\n[" + one + ",]", `{"requests": [` + one + `]}`, "requests:\n- " + one} {
		planned := admin.pipe(file).requests(0, "plan", "-")
		require.Len(t, planned, 1)
		require.Equal(t, wanted.Plan.Hash, planned[0].Plan.Hash)
	}
	for file, message := range map[string]string{
		`{"requests": [], "tenantId": "x"}`: "nothing may stand beside requests", `{"properties": {}}`: "tenantry convert",
		`{"targets": {}, "requests": []}`: "tenantry rollout", `{"requests": 1}`: "it must be a request", "{\n,": "stdin:2: not valid JSON",
	} {
		require.Contains(t, admin.pipe(file).exits(2, "apply", "-").stderr, message)
	}
}

func TestFaultsNameFileLineAndField(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	good, bad := write(t, "good.yaml", grant(1, "Reader")), write(t, "bad.yaml", grant(2, "Reader")+"---\n"+grant(3, "Raeder"))
	require.Contains(t, signIn(t, r, "admin").exits(3, "apply", good, bad).stderr, "error: "+bad+":13: /roleAssignment/roleName: ")
	require.Empty(t, r.Writes())
}

func TestUnquotedYAMLTakesTheDeclaredType(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	definition := rig.Tailspin.Subscription(1) + "/providers/Microsoft.Authorization/policyDefinitions/typed"
	r.Plant(`{"id": "` + definition + `", "name": "typed", "properties": {"policyType": "Custom", "parameters": {
		"country": {"type": "String"}, "strict": {"type": "Boolean"}, "version": {"type": "String"}, "wrapped": {"type": "String"},
		"ratio": {"type": "Float"}, "word": {"type": "String"}, "list": {"type": "Array", "defaultValue": []}},
		"policyRule": {"if": {"field": "type", "equals": "x"}, "then": {"effect": "audit"}}}}`)
	file := fmt.Sprintf(`tenantId: %s
reference: 1.10
adopt: no
policyAssignment:
  scope: %s
  name: 2027
  policyDefinitionId: %s
  parameters: {country: no, strict: no, version: 1.10, wrapped: {value: 1.20}, ratio: 1.10, word: True}
`, rig.Tailspin.ID(), rig.Tailspin.Subscription(1), definition)

	applied := admin.pipe(file).requests(0, "apply", "-")[0]
	require.Equal(t, "1.10", *applied.Reference)
	require.Equal(t, "2027", *applied.PolicyAssignment.Name)
	require.Len(t, r.Writes(), 1)
	require.JSONEq(t, `{"country": {"value": "no"}, "strict": {"value": false}, "version": {"value": "1.10"}, "wrapped": {"value": "1.20"},
		"ratio": {"value": 1.10}, "word": {"value": "True"}}`, string(rig.Field[json.RawMessage](t, r.Writes()[0].Body, "properties", "parameters")))

	require.Contains(t, admin.pipe(strings.Replace(file, "strict: no", `strict: "no"`, 1)).exits(3, "plan", "-").stderr, "parameters/strict")
	require.Contains(t, admin.pipe(strings.Replace(file, "word:", "list: 5, word:", 1)).exits(3, "plan", "-").stderr, "the value is a number")
}

func TestAFailureIsExitOneAndCanBeRetried(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest, Body: `{"error": {"code": "Nope", "message": "No\u001b[2J\nSucceeded\u202e"}}`})
	failed := admin.pipe(grant(1, "Reader")).exits(1, "apply", "-")
	require.Contains(t, failed.stdout, "Azure's Nope")
	id := *admin.requests(0, "requests", "list", "--status", "Failed")[0].ID
	for _, text := range []string{failed.stdout, admin.ok("requests", "show", id), admin.ok("requests", "show", id, "-o", "json")} {
		require.Contains(t, text, `\u202e`)
		require.NotRegexp(t, "[\x1b\u202e]|\nSucceeded", text)
	}
	require.Equal(t, id, *admin.requests(0, "requests", "retry", id)[0].RetryOf)
}

// through returns the address of a proxy to the service, whose handler may spoil calls.
func through(t *testing.T, r *rig.Rig, handle func(next http.Handler, w http.ResponseWriter, call *http.Request)) string {
	target, err := url.Parse(r.Info.API)
	require.NoError(t, err)
	next := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) { handle(next, w, call) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestALostReplyMakesOneRequest(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	var lost atomic.Bool
	address := through(t, r, func(next http.Handler, w http.ResponseWriter, call *http.Request) {
		if lost.CompareAndSwap(false, true) {
			next.ServeHTTP(httptest.NewRecorder(), call)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, call)
	})
	at(t, address, r.Info.Tokens["admin"]).pipe(grant(1, "Reader")).ok("apply", "-")
	require.Len(t, signIn(t, r, "admin").requests(0, "requests", "list"), 1)
}

func TestMoreThanOneBatchIsPlannedFirst(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	// The exemption, in the second batch, needs the assignment in the first.
	documents := []string{tagPolicy("project")}
	for n := range 1000 {
		documents = append(documents, grant(n%100+1, "Reader"))
	}
	many := strings.Join(documents, "---\n") + "---\n"

	require.Contains(t, admin.pipe(many+grant(0, "Raeder")).exits(3, "apply", "-").stderr, "stdin:7015: /roleAssignment/roleName")
	require.Empty(t, admin.requests(0, "requests", "list"))

	applied := admin.pipe(many+fmt.Sprintf(`{tenantId: %s, policyExemption: {scope: %[2]s, name: e, exemptionCategory: Waiver,
  policyAssignmentId: %[2]s/providers/Microsoft.Authorization/policyAssignments/tag}}`, rig.Tailspin.ID(), rig.Tailspin.Group("rg-app"))).requests(0, "apply", "-")
	require.Len(t, applied, 1002)
	require.Equal(t, client.KindPolicyExemption, applied[1001].Kind)
	require.Len(t, admin.requests(0, "requests", "list", "--limit", "0"), 1002)
}

func TestApplyStopsForAPerson(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, approver := signIn(t, r, "requester"), signIn(t, r, "approver")
	stopped := requester.pipe(grant(1, "Contributor")+"---\n"+grant(2, "Contributor")+"---\n"+grant(3, "Contributor")).exits(4, "apply", "-")
	require.Contains(t, stopped.stdout, "it needs 1 approval")
	waiting := approver.requests(0, "requests", "list", "--approvable")
	require.Len(t, waiting, 3)
	id, hash := *waiting[0].ID, waiting[0].Plan.Hash

	unasked := approver.exits(2, "requests", "approve", id)
	require.Contains(t, unasked.stdout, hash)
	require.Contains(t, unasked.stdout, "+ create Contributor")
	approver.exits(3, "requests", "approve", id, "--plan-hash", "another")
	require.Empty(t, r.Writes())
	require.Contains(t, approver.ok("requests", "approve", id, "--yes"), "Approved the plan "+hash)
	requester.ok("requests", "wait", id)
	require.Len(t, r.Writes(), 1)

	require.Contains(t, approver.ok("requests", "reject", *waiting[1].ID, "--reason", "Too much"), "Rejected")
	require.Contains(t, requester.ok("requests", "cancel", *waiting[2].ID), "Canceled")
	requester.exits(1, "requests", "wait", *waiting[2].ID)
}

func TestApplyStopsBehindACustomer(t *testing.T) {
	t.Parallel()
	scope := rig.Woodgrove.Subscription(1)
	batch, err := json.Marshal([]any{rig.Woodgrove.Delegate(scope, "Managed services"), rig.Woodgrove.TagPolicy(scope, "tags")})
	require.NoError(t, err)
	requests := signIn(t, rig.Start(t), "admin").pipe(string(batch)).requests(4, "apply", "-")
	require.Equal(t, requests[0].ID, requests[1].Waiting.RequestID)
}

func TestApplyStopsInAPausedTenantAndAtItsTimeout(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin").pipe(grant(1, "Reader"))
	admin.ok("tenants", "pause", rig.Tailspin.ID().String())
	held := admin.requests(4, "apply", "-")[0]
	require.Equal(t, "Paused", held.Waiting.Reason)
	require.Equal(t, "EarlierRequest", admin.requests(4, "apply", "-")[0].Waiting.Reason)
	admin.ok("tenants", "resume", rig.Tailspin.ID().String())
	admin.ok("requests", "wait", *held.ID)

	idle := signIn(t, rig.Start(t, rig.NoWorkers), "admin").pipe(grant(1, "Reader"))
	queued := idle.requests(0, "apply", "-", "--no-wait")[0]
	require.Equal(t, client.RequestStatusQueued, queued.Status)
	require.Contains(t, idle.exits(4, "requests", "wait", *queued.ID, "--timeout", "50ms").stderr, "gave up after 50ms")
}

func TestAHaltedTenantIsShownAndStopsApply(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin, tenant := signIn(t, r, "admin").pipe(grant(1, "Reader")), rig.Tailspin.ID().String()
	r.Halt(rig.Tailspin)
	require.Regexp(t, `Halted\W+(true|yes)`, admin.ok("tenants", "show", tenant))
	held := admin.requests(4, "apply", "-")[0]
	require.Equal(t, "Halted", held.Waiting.Reason)
	admin.ok("tenants", "resume", tenant)
	admin.ok("requests", "wait", *held.ID)
}
