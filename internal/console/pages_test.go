package console_test

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestRequests(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	asker, approver := signIn(t, r, "requester"), signIn(t, r, "approver")

	t.Run("faults show at their fields, and the input stays", func(t *testing.T) {
		for field, value := range map[string]string{"role": "Raeder", "principalId": "alice", "expiresIn": "", "group": "a/b", "subscription": ""} {
			form := roleForm("Reader", "PT1H")
			form.Set("reason", "Incident 7")
			form.Set(field, value)
			a := asker.post("/requests/new", form)
			require.Contains(t, []int{400, 422}, a.status, field)
			require.Contains(t, a.html, `id="`+field+`-help"><p class="fault">`, a.text())
			require.Contains(t, a.html, `value="Incident 7"`)
		}
		require.Equal(t, http.StatusForbidden, asker.post("/requests/new", roleForm("Owner", "PT1H")).status)
		require.Contains(t, signIn(t, r, "admin").post("/requests/new", roleForm("Reader", "PT1H")).text(), "signed in to another tenant")
		require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
	})

	t.Run("reject, retry, cancel and approve", func(t *testing.T) {
		form := roleForm(" contributor ", "PT4H")
		form.Set("once", "one showing")
		id := path.Base(asker.post("/requests/new", form).url.Path)
		require.Equal(t, id, path.Base(asker.post("/requests/new", form).url.Path), "a double click asks once")
		first, hash := "/requests/"+id, r.Admin.Request(id).Plan.Hash

		inbox := approver.page("/")
		require.Regexp(t, `Contributor for .*requester.* 4 hours .* / rg-app`, inbox)
		require.NotContains(t, inbox, "dddddddd")
		require.Contains(t, asker.page("/"), "Nothing waits for you")
		require.Equal(t, http.StatusForbidden, asker.post(first+"/approve", url.Values{"planHash": {hash}}).status)

		stale := approver.post(first+"/approve", url.Values{"planHash": {strings.Repeat("0", len(hash))}, "reason": {"Looks fine"}})
		require.Equal(t, http.StatusConflict, stale.status)
		require.Contains(t, stale.html, `value="Looks fine"`)
		require.Equal(t, http.StatusBadRequest, approver.post(first+"/reject", nil).status)
		require.Contains(t, approver.post(first+"/reject", url.Values{"reason": {"Too wide"}}).text(), "Rejected: Too wide")

		second := "/requests/" + path.Base(asker.post(first+"/retry", nil).url.Path)
		require.Contains(t, asker.post(second+"/cancel", nil).text(), "The request was canceled")

		third := r.Admin.Request(path.Base(asker.post(second+"/retry", nil).url.Path))
		require.Contains(t, approver.post("/requests/"+third.ID+"/approve", url.Values{"planHash": {third.Plan.Hash}}).text(), "Approved by approver")
		r.Admin.Succeeded(third)
		require.Contains(t, asker.page("/access?tenant="+tailspin.ID().String()), tailspin.User(1).String()+" Contributor")
		export := asker.get("/access.csv?tenant=" + tailspin.ID().String())
		require.Contains(t, export.html, tailspin.User(1).String()+",User,,"+rig.Contributor)
		require.Contains(t, export.header.Get("Content-Disposition"), "attachment")
	})

	t.Run("a delegation is privileged, and names its roles", func(t *testing.T) {
		asked, admin := r.Admin.Run(rig.Woodgrove.Delegate(rig.Woodgrove.Subscription(1), "managed")), signIn(t, r, "admin")
		require.Regexp(t, `User Access Administrator .* may grant Contributor .* Privileged`, admin.page("/requests/"+asked.ID))
		require.Contains(t, admin.page("/requests/"+asked.ID+"/template"), "registrationDefinitions")
	})

	t.Run("a bad address is refused in words", func(t *testing.T) {
		for _, address := range []string{"/requests?status=x", "/requests?tenant=x", "/requests?cursor=x", "/rollouts?status=x", "/access?principal=x", "/blueprints/a%00", "/blueprints/%ff"} {
			require.Equal(t, http.StatusBadRequest, asker.get(address).status, address)
		}
		for _, address := range []string{"/requests/x", "/rollouts/x", "/rollouts/x/targets/y", "/tenants/x", "/static/x", "/access.csv"} {
			require.Equal(t, http.StatusNotFound, asker.get(address).status, address)
		}
	})
}

var square = regexp.MustCompile(`/targets/[^"]*" title=`)

func squares(a answer) int { return len(square.FindAllString(a.html, -1)) }

func TestRollouts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, func(o *sandbox.Options) { o.Subscriptions = 4 })
	asker, approver := signIn(t, r, "requester"), signIn(t, r, "approver")
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Times: 2, Status: 400, Body: `{"error":{"code":"RoleAssignmentLimitExceeded","message":"No more."}}`})
	input := grantEverywhere(rig.Contributor)
	input.Waves, input.MaxFailures, input.ConfirmWaves = []string{"2"}, 2, true
	rollout := rollOut(r.As("requester"), input)
	at := "/rollouts/" + rollout.ID
	press := func(v *visitor, action string, form url.Values, ending api.RolloutStatus) {
		t.Helper()
		a := v.post(at+"/"+action, form)
		require.Equal(t, http.StatusOK, a.status, a.text())
		now := rig.As[api.Rollout](r.Admin.Do(http.MethodGet, "/v1/rollouts/"+path.Base(a.url.Path), nil, "Prefer", "wait=60"), http.StatusOK)
		require.Equal(t, ending, now.Status, action)
	}

	require.Contains(t, approver.get("/").html, at)
	require.Contains(t, approver.get(at).html, rollout.Plan.Hash)
	press(approver, "approve", url.Values{"planHash": {rollout.Plan.Hash}}, api.RolloutStatusPaused)
	require.Regexp(t, `Failures by cause 2 targets .*RoleAssignmentLimitExceeded.* Wave 1 .* Wave 2`, asker.page(at))
	require.Equal(t, 4, squares(asker.get(at)))
	require.Equal(t, 2, squares(asker.get(at+"?status=Failed")))
	require.Equal(t, http.StatusForbidden, approver.post(at+"/cancel", nil).status)

	press(asker, "pause", nil, api.RolloutStatusPaused)
	press(asker, "resume", nil, api.RolloutStatusFailed)
	press(asker, "retry", nil, api.RolloutStatusSucceeded)
	press(asker, "rollback", nil, api.RolloutStatusSucceeded)
	require.Contains(t, asker.page("/rollouts"), "Rollback of 4 subscriptions")

	at = "/rollouts/" + rollOut(r.As("requester"), input).ID
	press(approver, "reject", url.Values{"reason": {"Not now"}}, api.RolloutStatusCanceled)
	at = "/rollouts/" + rollOut(r.As("requester"), input).ID
	press(asker, "cancel", nil, api.RolloutStatusCanceled)
}

const hostile = `"'><img src=x>`

// furnish fills every field that a page shows with markup, and returns the pages that show some.
func furnish(t *testing.T, r *rig.Rig) []string {
	admin, asker := r.AsWith("admin", map[string]any{"name": hostile}), r.AsWith("requester", map[string]any{"name": hostile})
	tenant := rig.Get[api.Tenant](admin, tailspin.Path())
	rig.As[api.Tenant](admin.Do(http.MethodPut, tailspin.Path(), api.TenantInput{
		DisplayName: hostile, Access: tenant.Access, Credential: tenant.Credential, Location: tenant.Location, Labels: api.Labels{hostile: hostile},
	}), http.StatusOK)

	grant := tailspin.Grant(tailspin.Vault(), tailspin.User(7), rig.Contributor)
	grant.Reason, grant.Reference, grant.RoleAssignment.Description = hostile, hostile, hostile
	asker.Submit(grant)
	rejected := asker.Submit(grant)
	rig.As[api.Request](admin.Do(http.MethodPost, "/v1/requests/"+rejected.ID+"/reject", api.RejectionInput{Reason: hostile}), http.StatusOK)
	grant.OnBehalfOf = &api.OnBehalfOf{ObjectID: tailspin.User(8), Name: hostile}
	granted := admin.Apply(grant)
	rig.Eventually(t, "the grant is confirmed", func() bool { return !admin.Assignment(granted.AssignmentID).ConfirmedAt.IsZero() })
	r.Sim.Remove(granted.Plan.Steps[0].AzureID)
	rig.Eventually(t, "its loss is found", func() bool {
		return rig.As[api.SweepReport](admin.Do(http.MethodPost, tailspin.Path()+"/sweep", nil), http.StatusOK).Drifted == 1
	})

	offer := rig.Woodgrove.Delegate(rig.Woodgrove.Subscription(1), hostile)
	offer.Delegation.Authorizations[0].PrincipalIDDisplayName = hostile
	delegation := admin.Run(offer)

	quoted, err := json.Marshal(hostile)
	require.NoError(t, err)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Status: 400, Body: `{"error":{"code":` + string(quoted) + `,"message":` + string(quoted) + `}}`})
	input := grantEverywhere(rig.Reader)
	input.Reason, input.Reference, input.MaxFailures = hostile, hostile, 1
	rollout := "/rollouts/" + rollOut(admin, input).ID

	draft := `{"properties":{"targetScope":"subscription","displayName":` + string(quoted) + `},"artifacts":{"reader":{"kind":"roleAssignment","properties":{"displayName":` +
		string(quoted) + `,"roleDefinitionId":"/providers/Microsoft.Authorization/roleDefinitions/` + rig.Reader + `","principalIds":["` + tailspin.User(7).String() + `"]}}}}`
	rig.As[api.Blueprint](admin.Do(http.MethodPut, "/v1/blueprints/base", draft), http.StatusCreated)
	rig.As[api.BlueprintVersion](admin.Do(http.MethodPost, "/v1/blueprints/base/versions", api.BlueprintVersionInput{Version: "1.0", ChangeNotes: hostile}), http.StatusCreated)

	return []string{
		"/", "/requests", "/requests/new", "/requests/" + rejected.ID, "/requests/" + granted.ID, "/requests/" + delegation.ID,
		"/rollouts", rollout, rollout + "/targets/" + path.Base(tailspin.Subscription(1)), "/access", "/tenants", "/tenants?name=" + url.QueryEscape(hostile),
		"/tenants/" + tailspin.ID().String(), "/blueprints", "/blueprints/base", "/blueprints/base?version=1.0",
	}
}

func TestEveryPage(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	workers := r.Replica()
	pages, admin := furnish(t, r), signIn(t, r, "admin")

	t.Run("text stays text", func(t *testing.T) {
		form := url.Values{}
		for _, name := range []string{"group", "role", "principalId", "reason", "reference"} {
			form.Set(name, hostile)
		}
		answers := []answer{admin.post("/requests/new", form), admin.get("/access?principal=" + url.QueryEscape(hostile))}
		for _, page := range pages {
			answers = append(answers, admin.get(page))
		}
		for _, a := range answers {
			require.Contains(t, a.html, html.EscapeString(hostile), a.url)
			require.NotContains(t, a.html, "<img src=x", a.url)
			require.NotContains(t, a.html, " style=", a.url)
		}
	})

	t.Run("drift shows", func(t *testing.T) {
		require.Contains(t, admin.page("/tenants"), "1 drifted")
		require.Regexp(t, `Drifted Contributor for .* / rg-app / kv-app`, admin.page("/tenants/"+tailspin.ID().String()))
	})

	t.Run("a user sees only what the API shows them", func(t *testing.T) {
		secret := rig.Home.Grant(rig.Home.Subscription(1), rig.Home.User(5), rig.Reader)
		secret.Reason = "Confidential"
		home, hidden := rig.Home.ID().String(), r.Admin.Apply(secret)
		rollout := grantEverywhere(rig.Reader)
		rollout.Targets.TenantIds, rollout.Reason = []api.GUID{rig.Home.ID()}, secret.Reason
		asker, outsider := signIn(t, r, "requester"), signIn(t, r, "outsider")
		for _, page := range []string{"/requests/" + hidden.ID, "/rollouts/" + rollOut(r.Admin, rollout).ID, "/tenants/" + home, "/access?tenant=" + home, "/access.csv?tenant=" + home} {
			admin.page(page)
			require.Equal(t, http.StatusNotFound, asker.get(page).status, page)
		}
		for _, page := range pages {
			require.NotRegexp(t, "Confidential|"+home+"|"+hidden.ID, asker.get(page).html, page)
			refused := outsider.get(page)
			require.Equal(t, http.StatusForbidden, refused.status, page)
			require.NotContains(t, refused.text(), hostile, page)
		}
	})

	t.Run("only the access page calls Azure", func(t *testing.T) {
		// With no worker running and nothing cached, every call is a page's.
		require.NoError(t, workers.Close())
		cfg := *r.Config
		cfg.Listen, cfg.PublicURL, cfg.Workers = "127.0.0.1:0", "", 0
		cold, err := app.Start(t.Context(), &cfg, app.Options{LogWriter: io.Discard})
		require.NoError(t, err)
		defer cold.Close()
		v := &visitor{t, admin.staying().Client, cold.URL() + "/console"}
		r.Sim.ClearCalls()
		for _, page := range pages {
			v.page(page)
		}
		require.Empty(t, r.Sim.Calls())
		v.page("/access?tenant=" + tailspin.ID().String())
		require.NotEmpty(t, r.Sim.Calls())
	})
}

func TestAHaltedTenantIsShown(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Halt(rig.Tailspin)
	admin := signIn(t, r, "admin")
	for _, page := range []string{"/tenants", "/tenants/" + rig.Tailspin.ID().String()} {
		require.Contains(t, admin.page(page), "Halted")
	}
}
