package azure

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
)

func TestAGrantAtEveryFormOfScope(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, ctx := w.client("home"), t.Context()
	_, err := client.Put(ctx, refOf(homeSub, armid.ResourceGroupType, "grün_(1)"), jsonf(`{"location":"westeurope"}`))
	require.NoError(t, err)
	odd := homeSub + "/resourceGroups/grün_(1)/providers/Microsoft.Web/sites/a b+c&d;é"
	require.NoError(t, w.Plant(jsonf(`{"id":%q}`, odd)))
	for _, scope := range []string{
		"/", platform, homeSub, homeSub + "/resourceGroups/grün_(1)", odd,
		homeSub + "/resourceGroups/rg-app/providers/Microsoft.Network/virtualNetworks/vnet-app/subnets/default",
	} {
		grant, principal := newGrant(scope), uuid.New()
		made, err := client.Put(ctx, grant, grantBody(principal))
		require.NoError(t, err, scope)
		require.Empty(t, made.Resume)
		require.Contains(t, string(made.Object), `"condition":null`, "the answer is ARM's own JSON")
		read, err := client.Get(ctx, grant)
		require.NoError(t, err)
		require.NotNil(t, resourceIn(read, idOf(scope, armid.RoleAssignment, scopeOf(grant.ID).Name())), "%s", read)
		require.Equal(t, []string{grant.ID}, listed(t, client.List(ctx, Query{Type: armid.RoleAssignment, Scope: scopeOf(scope), Principal: principal})))
		for range 2 {
			_, err = client.Delete(ctx, grant)
			require.NoError(t, err)
		}
		read, err = client.Get(ctx, grant)
		require.NoError(t, err)
		require.Nil(t, read)
	}
	_, err = client.Delete(ctx, newGrant(homeSub+"/resourceGroups/gone"))
	require.NoError(t, err)
}

func TestAGrantAcrossTenants(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, ctx := w.client("contoso"), t.Context()
	definition, assignment := refOf(contosoSub, armid.PolicyDefinition, "d"), refOf(contosoSub, armid.PolicyAssignment, "a")
	_, err := client.Put(ctx, definition, definitionBody("d"))
	require.NoError(t, err)
	assigned, err := client.Put(ctx, assignment, jsonf(`{"location":"westeurope","identity":{"type":"SystemAssigned"},"properties":{"policyDefinitionId":%q}}`, definition.ID))
	require.NoError(t, err)
	require.Empty(t, assigned.Resume, "a 201 with no state is done")
	var policy struct{ Identity struct{ PrincipalID string } }
	require.NoError(t, json.Unmarshal(assigned.Object, &policy))

	w.ClearCalls()
	grant := newGrant(contosoSub)
	grant.CrossTenant = true
	_, err = client.Put(ctx, grant, jsonf(`{"properties":{"principalId":%q,"principalType":"ServicePrincipal","roleDefinitionId":%q,"delegatedManagedIdentityResourceId":%q}}`,
		policy.Identity.PrincipalID, armid.RoleID(scopeOf(contosoSub), reader), assignment.ID))
	require.NoError(t, err)
	read, err := client.Get(ctx, grant)
	require.NoError(t, err)
	require.NotNil(t, read)
	require.Contains(t, listed(t, client.List(ctx, Query{Type: armid.RoleAssignment, Scope: scopeOf(contosoSub), CrossTenant: true})), grant.ID)
	_, err = client.Delete(ctx, grant)
	require.NoError(t, err)
	_, err = client.Get(ctx, Ref{Type: grant.Type, ID: grant.ID})
	require.NoError(t, err)
	var carried []bool
	for _, call := range w.Calls() {
		carried = append(carried, strings.Contains(call.URL, "tenantId="+client.Tenant().String()))
	}
	require.Equal(t, []bool{false, true, true, true, false}, carried)
}

func TestNoCallIsAimedAtTheWrongThing(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, ctx := w.client("contoso"), t.Context()
	grant := "/providers/Microsoft.Authorization/roleAssignments/" + uuid.NewString()
	for ref, code := range map[Ref]string{
		{Type: armid.RoleAssignment, ID: contosoSub + "/resourceGroups/a#b" + grant}:       CodeInvalidCall,
		{Type: armid.RoleAssignment, ID: contosoSub + "/resourceGroups/a?b" + grant}:       CodeInvalidCall,
		{Type: armid.RoleAssignment, ID: contosoSub + "/../.." + homeSub + grant}:          CodeInvalidCall,
		{Type: armid.RoleAssignment, ID: contosoSub + "/resourceGroups/rg-app"}:            CodeInvalidCall,
		{Type: armid.ResourceProvider, ID: contosoSub + "/providers/../.."}:                CodeInvalidCall,
		{Type: "Microsoft.Web/sites", ID: contosoSub + "/providers/Microsoft.Web/sites/a"}: CodeInvalidCall,
		{Type: armid.RoleAssignment}:                       CodeInvalidCall,
		{Type: armid.RoleAssignment, ID: platform + grant}: CodeWrongTenant,
		{Type: armid.RoleAssignment, ID: grant}:            CodeWrongTenant,
	} {
		_, getErr := client.Get(ctx, ref)
		_, putErr := client.Put(ctx, ref, grantBody(homePrincipal))
		_, deleteErr := client.Delete(ctx, ref)
		_, pollErr := client.Poll(ctx, ref, FollowResource)
		for _, err := range []error{getErr, putErr, deleteErr, pollErr} {
			require.Equal(t, code, failed(t, err).Code, ref)
		}
	}
	_, err := client.Post(ctx, armid.Remediation, contosoSub+"/resourceGroups/a#b/cancel", nil)
	require.Equal(t, CodeInvalidCall, failed(t, err).Code)
	_, err = client.Policies(ctx, idOf(contosoSub, armid.PolicyDefinition, ".."))
	require.Equal(t, CodeInvalidCall, failed(t, err).Code)
	_, err = client.Policies(ctx, idOf(platform, armid.PolicyDefinition, "ours"))
	require.Equal(t, CodeWrongTenant, failed(t, err).Code)
	_, err = gather(client.List(ctx, Query{Type: armid.RoleAssignment}), ParseRole)
	require.Equal(t, CodeInvalidCall, failed(t, err).Code)
	require.Empty(t, w.Calls())
}

func TestListing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{PageSize: 1}, Options{})
	client, ctx, principal := w.client("home"), t.Context(), uuid.New()
	above, at, below := newGrant(platform), newGrant(homeSub), newGrant(homeSub+"/resourceGroups/rg-app")
	for _, grant := range []Ref{above, at, below} {
		_, err := client.Put(ctx, grant, grantBody(principal))
		require.NoError(t, err)
	}
	grants := Query{Type: armid.RoleAssignment, Scope: scopeOf(homeSub), Principal: principal}
	require.ElementsMatch(t, []string{above.ID, at.ID, below.ID}, listed(t, client.List(ctx, grants)))
	grants.AtScope = true
	require.ElementsMatch(t, []string{above.ID, at.ID}, listed(t, client.List(ctx, grants)))

	inherited, own := refOf(platform, armid.PolicyDefinition, "inherited"), refOf(homeSub, armid.PolicyDefinition, "own")
	for _, definition := range []Ref{inherited, own} {
		_, err := client.Put(ctx, definition, definitionBody("d"))
		require.NoError(t, err)
	}
	definitions := Query{Type: armid.PolicyDefinition, Scope: scopeOf(homeSub)}
	require.ElementsMatch(t, []string{inherited.ID, own.ID}, listed(t, client.List(ctx, definitions)))
	definitions.AtScope = true
	require.Equal(t, []string{own.ID}, listed(t, client.List(ctx, definitions)))

	var errs []error
	for _, err := range client.List(ctx, Query{Type: armid.RoleAssignment, Scope: scopeOf(homeSub)}) {
		errs = append(errs, err)
		w.answer(http.StatusServiceUnavailable, "", nil)
	}
	require.Len(t, errs, 2)
	require.Equal(t, Unavailable, failed(t, errs[1]).Cause)
}

// exchange is one scripted answer. "ARM" in it stands for the server's address.
type exchange struct {
	status       int
	header, body string
}

// replay answers calls with the exchanges in turn, and notes what was asked.
func (w *world) replay(exchanges ...exchange) *[]string {
	var asked []string
	w.script(false, func(rw http.ResponseWriter, r *http.Request) {
		next := exchanges[len(asked)]
		asked = append(asked, r.Method+" "+r.URL.RequestURI())
		if next.header != "" {
			rw.Header().Set(next.header, "https://"+r.Host+"/operation?s=a%2Bb")
		}
		rw.Header().Set("Retry-After", map[bool]string{true: "15"}[next.status < 300])
		rw.WriteHeader(next.status)
		_, _ = io.WriteString(rw, strings.ReplaceAll(next.body, "ARM", "https://"+r.Host))
	})
	return &asked
}

func TestAnEmptyPageIsFollowed(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	asked := w.replay(exchange{200, "", `{"value":[],"nextLink":"ARM/next?$filter=a b&t=%2B"}`}, exchange{200, "", `{"value":[{"id":"last"}],"nextLink":null}`})
	require.Equal(t, []string{"last"}, listed(t, w.client("home").List(t.Context(), Query{Type: armid.PolicyAssignment, Scope: scopeOf(homeSub)})))
	require.Equal(t, "GET /next?$filter=a%20b&t=%2B", (*asked)[1])
}

func TestLongOperations(t *testing.T) {
	t.Parallel()
	const async, location = "Azure-AsyncOperation", "Location"
	state := func(status int, state string) exchange {
		return exchange{status, "", fmt.Sprintf(`{"properties":{"provisioningState":%q}}`, state)}
	}
	status := func(status string) exchange { return exchange{200, "", fmt.Sprintf(`{"status":%q}`, status)} }
	accepted := exchange{201, async, state(201, "initializing").body}
	outputs := exchange{200, "", `{"properties":{"provisioningState":"succeeded","outputs":{"n":9007199254740993}}}`}
	for name, row := range map[string]struct {
		remove    bool
		exchanges []exchange
		// want is the outcome of the write, and then of each poll.
		want []string
	}{
		"a stack": {false, []exchange{accepted, status("deploying"), {500, "", ""}, {400, "", ""}, status("succeeded"), {404, "", ""}, status("succeeded"), outputs},
			[]string{"running", "running", "poll: Unavailable", "poll: ", "poll: Replication", outputs.body}},
		"a failed stack": {false, []exchange{accepted, {200, "", `{"status":"failed","error":{"code":"AuthorizationFailed","message":"No.","details":[{"code":"Inner","message":"Why."}]}}`}},
			[]string{"running", "ended: AuthorizationFailed: No. Inner: Why."}},
		"done at once": {false, []exchange{{200, async, outputs.body}}, []string{outputs.body}},
		"a remediation": {false, []exchange{state(201, "Accepted"), {404, "", ""}, {200, "", ""}, state(200, "Evaluating"), state(200, "Complete")},
			[]string{"running", "poll: Replication", "poll: Unavailable", "running", state(200, "Complete").body}},
		"a cancelled remediation": {false, []exchange{state(201, "Accepted"), state(200, "Canceled")},
			[]string{"running", "ended: Azure ended the operation as canceled, and gave no reason."}},
		"a removal": {true, []exchange{{202, location, ""}, {202, "", ""}, {403, "", `{"error":{"code":"AuthorizationFailed"}}`}, {401, "", ""}, {429, "", ""}, status("Succeeded")},
			[]string{"running", "running", "poll: AuthorizationLag", "poll: Credential", "poll: Throttled", ""}},
		"a refused removal": {true, []exchange{{202, location, ""}, {409, "", `{"error":{"code":"ScopeLocked","message":"Locked."}}`}},
			[]string{"running", "ended: ScopeLocked: Locked."}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := sandbox(t)
			asked := w.replay(row.exchanges...)
			client, ref := w.client("home"), refOf(homeSub, armid.DeploymentStack, "s")
			var got []string
			var resume string
			for i := range row.want {
				var result Result
				var err error
				switch {
				case i > 0:
					result, err = client.Poll(t.Context(), ref, resume)
				case row.remove:
					result, err = client.Delete(t.Context(), ref)
					require.Equal(t, 3, strings.Count((*asked)[0], "=detach"))
				default:
					result, err = client.Put(t.Context(), ref, jsonf(`{}`))
				}
				switch {
				case err != nil && failed(t, err).Ended:
					require.Empty(t, failed(t, err).Cause)
					got = append(got, "ended: "+err.Error())
				case err != nil:
					got = append(got, "poll: "+string(failed(t, err).Cause))
				case result.Resume != "":
					require.Equal(t, 15*time.Second, result.RetryAfter)
					got, resume = append(got, "running"), result.Resume
				default:
					got = append(got, string(result.Object))
				}
			}
			require.Equal(t, row.want, got)
			require.Len(t, *asked, len(row.exchanges))
		})
	}
}

func TestRegisteringAProvider(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client, provider := w.client("home"), refOf(homeSub, armid.ResourceProvider, "Microsoft.ManagedServices")
	require.NoError(t, w.Plant(jsonf(`{"id":%q,"registrationState":"NotRegistered"}`, provider.ID)))
	started, err := client.Put(t.Context(), provider, nil)
	require.NoError(t, err)
	require.NotEmpty(t, started.Resume)
	require.Contains(t, string(finish(t, client, provider, started).Object), `"Registered"`)
}

func TestASummaryIsARead(t *testing.T) {
	t.Parallel()
	budget := &ledger{}
	w := newWorld(t, azuresim.Options{}, Options{Budget: budget})
	asked := w.replay(exchange{200, "", `{"value":[]}`})
	path := homeSub + "/providers/Microsoft.PolicyInsights/policyStates/latest/summarize"
	summary, err := w.client("home").Post(t.Context(), PolicyStates, path, url.Values{"$filter": {"a eq 'b&c'"}})
	require.NoError(t, err)
	require.JSONEq(t, `{"value":[]}`, string(summary))
	require.Equal(t, []string{"POST " + path + "?%24filter=a%20eq%20%27b%26c%27&api-version=2024-10-01"}, *asked)
	require.True(t, strings.HasSuffix(budget.taken[0].key, "/reads"))
}
