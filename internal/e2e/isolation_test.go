package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestIdsCursorsAndKeysOfOneTenantGiveNothingInAnother(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	requester, input := r.As("requester"), contoso.TagPolicy(contoso.Group("rg-app"), "tags")
	theirs := r.Admin.Succeeded(rig.As[api.Request](r.Admin.Post(input, "Idempotency-Key", "k"), http.StatusAccepted))
	r.Admin.Apply(contoso.TagPolicy(contoso.Group("rg-data"), "tags"))

	// Their ids, and their keys under the requester's own tenant.
	var request governance.RequestID
	var assignment governance.AssignmentID
	require.True(t, request.Parse(theirs.ID) && assignment.Parse(theirs.AssignmentID))
	request.Tenant, assignment.Tenant = tailspin.ID(), tailspin.ID()
	absent := requester.Do(http.MethodGet, "/v1/requests/req_nothing", nil)
	for _, id := range []string{theirs.ID, request.String()} {
		require.Equal(t, absent.Body, requester.Do(http.MethodGet, "/v1/requests/"+id, nil).Body)
		for _, verb := range []string{"/cancel", "/retry"} {
			require.Equal(t, absent.Body, post(requester, "/v1/requests/"+id+verb, nil).Body)
		}
		require.Equal(t, http.StatusNotFound, r.As("approver").Approve(api.Request{ID: id, Plan: theirs.Plan}).Status)
	}
	for _, id := range []string{theirs.AssignmentID, assignment.String()} {
		require.Equal(t, http.StatusNotFound, requester.Do(http.MethodGet, "/v1/assignments/"+id, nil).Status)
		for _, u := range []*rig.User{requester, r.Admin} {
			u.Post(api.RequestInput{TenantID: tailspin.ID(), Removal: &api.Removal{AssignmentID: id}}).Problem(http.StatusNotFound, "AssignmentNotFound")
		}
	}
	copied := api.RequestInput{TenantID: tailspin.ID(), PolicyAssignment: &api.PolicyAssignment{Scope: tailspin.Group("rg-app"), CopyFrom: theirs.Plan.Steps[0].AzureID}}
	require.NotContains(t, string(requester.Post(copied).Body), "Inherit")

	filter := "?limit=1&tenantId=" + contoso.ID().String()
	for _, list := range []string{"/v1/requests", "/v1/assignments", "/v1/events", "/v1/access/history"} {
		next := rig.Get[struct{ NextLink string }](r.Admin, list+filter).NextLink
		require.NotEmpty(t, next)
		parsed, err := url.Parse(next)
		require.NoError(t, err)
		for _, path := range []string{list, list + filter, next, list + "?cursor=" + parsed.Query().Get("cursor")} {
			answer := requester.Do(http.MethodGet, path, nil)
			require.Equal(t, http.StatusOK, answer.Status)
			require.NotContains(t, string(rig.Field[json.RawMessage](t, answer.Body, "value")), "bbbbbbbb-0000", path)
		}
	}
	require.Empty(t, rig.List[api.Event](requester, "/v1/events?subject="+theirs.ID))
	require.Len(t, rig.List[api.Tenant](requester, "/v1/tenants"), 1)
	require.Equal(t, http.StatusForbidden, requester.Post(input, "Idempotency-Key", "k").Status)
}

func TestBadTokensAreRefusedAndNewKeysNeedNoRestart(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	me := func(u *rig.User) int { return u.Do(http.MethodGet, "/v1/me", nil).Status }
	require.Equal(t, http.StatusOK, me(r.AsWith("admin", map[string]any{"ver": "1.0"})))
	for name, claims := range map[string]map[string]any{
		"issuer":   {"iss": "https://login.example/" + home.ID().String() + "/v2.0"},
		"audience": {"aud": "https://management.core.windows.net/"},
		"expired":  {"exp": time.Now().Add(-time.Hour).Unix()},
		"early":    {"nbf": time.Now().Add(time.Hour).Unix()},
		"tenant":   {"tid": uuid.NewString()},
	} {
		require.Equal(t, http.StatusUnauthorized, me(r.AsWith("admin", claims)), name)
	}
	parts := strings.Split(r.Admin.Token, ".")
	require.Equal(t, http.StatusUnauthorized, me(r.WithToken("eyJhbGciOiJub25lIn0."+parts[1]+".")), "alg none")
	// The admin's object id in another tenant is someone else.
	require.Equal(t, http.StatusForbidden, r.AsWith("requester", map[string]any{"oid": home.User(1)}).Post(reader()).Status)

	r.Sim.RotateKeys()
	rig.Eventually(t, "a token under the new key is accepted", func() bool { return me(r.AsWith("admin", nil)) == http.StatusOK })
}

func TestATenantsLabelsSelectItsRules(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	editRules(t, r, "    tenants: [*tailspin]\n    read: true", "    tenants: {labels: {open: \"yes\"}}\n    read: true")
	requester, input := r.As("requester"), timed(home.Grant(home.Subscription(1), uuid.New(), rig.Reader), "PT1H")
	require.Equal(t, http.StatusForbidden, requester.Post(input).Status)

	was := rig.Get[api.Tenant](r.Admin, home.Path())
	settings := api.TenantInput{DisplayName: was.DisplayName, Access: was.Access, Credential: was.Credential, Labels: api.Labels{"open": "yes", "tier": "gold"}}
	require.Equal(t, http.StatusForbidden, requester.Do(http.MethodPut, home.Path(), settings).Status)
	require.Equal(t, http.StatusOK, r.Admin.Do(http.MethodPut, home.Path(), settings).Status)
	requester.Apply(input)
	require.Len(t, rig.List[api.Assignment](requester, "/v1/assignments"), 1)

	settings.Labels = nil
	require.Equal(t, http.StatusOK, r.Admin.Do(http.MethodPut, home.Path(), settings).Status)
	require.Equal(t, http.StatusForbidden, requester.Post(input).Status, "at once, whatever is cached")
	require.Empty(t, rig.List[api.Assignment](requester, "/v1/assignments"))
}

func TestATenantIsDiscoveredAndRegistered(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	u := r.Admin
	was := rig.Get[api.Tenant](u, contoso.Path())
	require.Empty(t, rig.Get[api.Discovery](u, "/v1/discovery").Tenants)
	require.Equal(t, http.StatusNoContent, u.Do(http.MethodDelete, contoso.Path(), nil).Status)
	u.Post(contoso.TagPolicy(contoso.Group("rg-app"), "tags")).Problem(http.StatusUnprocessableEntity, "TenantNotFound")

	found := rig.Get[api.Discovery](u, "/v1/discovery")
	require.Contains(t, found.Credentials, api.DiscoveredCredential{Name: was.Credential, TenantID: home.ID(), PrincipalID: rig.Tenantry})
	require.Equal(t, []api.DiscoveredTenant{{TenantID: contoso.ID(), Access: api.AccessLighthouse, Credential: was.Credential, Subscriptions: was.Subscriptions}}, found.Tenants)

	settings := api.TenantInput{DisplayName: "Contoso", Access: api.AccessDirect, Credential: was.Credential}
	require.Equal(t, http.StatusUnprocessableEntity, u.Do(http.MethodPut, contoso.Path(), settings).Status, "the configuration does not let that credential serve it so")
	settings.Access = api.AccessLighthouse
	require.Len(t, rig.As[api.Tenant](u.Do(http.MethodPut, contoso.Path(), settings), http.StatusCreated).Subscriptions, 2)
	u.Post(contoso.TagPolicy(contoso.Group("rg-app"), "tags")).Problem(http.StatusUnprocessableEntity, "LocationRequired")
	settings.Location = "West Europe"
	require.Equal(t, http.StatusOK, u.Do(http.MethodPut, contoso.Path(), settings).Status)
	u.Apply(contoso.TagPolicy(contoso.Group("rg-app"), "tags"))
}
