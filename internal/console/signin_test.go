package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

var requester = governance.Caller{Principal: governance.Principal{TenantID: tailspin.ID(), ObjectID: tailspin.User(1)}, Name: "requester"}

func requireSignedOut(t *testing.T, v *visitor) {
	t.Helper()
	a := v.staying().get("/requests")
	require.Equal(t, http.StatusSeeOther, a.status)
	require.Contains(t, a.header.Get("Location"), "/console/sign-in?")
}

func TestSessions(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)

	t.Run("a link leads through sign-in and back", func(t *testing.T) {
		v := anonymous(t, r)
		entra := v.get("/requests?by=me").url
		for _, name := range []string{"state", "nonce", "code_challenge"} {
			require.NotEmpty(t, entra.Query().Get(name), name)
		}
		require.Equal(t, "/console/requests?by=me", v.get(entra.String()+"&login_hint=requester").url.RequestURI())

		elsewhere := &visitor{t, v.Client, r.Replica().URL() + "/console"}
		require.Contains(t, elsewhere.staying().page("/"), "requester")

		require.Contains(t, v.post("/sign-out", nil).text(), "You have signed out")
		requireSignedOut(t, v)
	})

	t.Run("it returns only to the console", func(t *testing.T) {
		v := anonymous(t, r).staying()
		for _, next := range []string{"https://other.invalid/console/x", "//other.invalid/console/x", `/\other.invalid`, "/console/../v1/me", "/console/%2e%2e/v1/me", "%"} {
			a := v.get("/sign-in?login_hint=admin&next=" + url.QueryEscape(next))
			a = v.get(v.get(a.header.Get("Location")).header.Get("Location"))
			require.Equal(t, "/console/", a.header.Get("Location"), next)
		}
	})

	t.Run("an answer to another sign-in is refused", func(t *testing.T) {
		for _, changed := range []string{"state", "nonce", "code_challenge"} {
			v := anonymous(t, r)
			entra := v.get("/").url
			query := entra.Query()
			query.Set(changed, "another")
			query.Set("login_hint", "admin")
			entra.RawQuery = query.Encode()
			require.Equal(t, http.StatusUnauthorized, v.get(entra.String()).status, changed)
			requireSignedOut(t, v)
		}
		started := anonymous(t, r).get("/").url
		require.Equal(t, http.StatusUnauthorized, anonymous(t, r).get(started.String()+"&login_hint=admin").status)
	})

	t.Run("an altered or expired cookie is no session", func(t *testing.T) {
		v := holding(t, r, requester, time.Hour)
		v.staying().page("/")
		cookie := v.Jar.Cookies(v.site())[0]
		cookie.Value, cookie.Path = cookie.Value[:40]+strings.Repeat("A", 20)+cookie.Value[60:], "/"
		v.Jar.SetCookies(v.site(), []*http.Cookie{cookie})
		requireSignedOut(t, v)

		late := holding(t, r, requester, -time.Second)
		requireSignedOut(t, late)
		a := late.post("/requests/new", roleForm("Reader", "PT1H"))
		require.Equal(t, http.StatusUnauthorized, a.status)
		require.Contains(t, a.html, "next=%2Fconsole%2Frequests%2Fnew")
	})

	t.Run("all of Entra's 200 groups fit", func(t *testing.T) {
		member := requester
		for range 200 {
			member.Groups = append(member.Groups, uuid.New())
		}
		holding(t, r, member, time.Hour).staying().page("/")
	})

	t.Run("forms are taken only from the console, and only so large", func(t *testing.T) {
		v, form := signIn(t, r, "requester"), roleForm("Reader", "PT1H")
		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://other.invalid"} {
			require.Equal(t, http.StatusForbidden, v.do(http.MethodPost, "/requests/new", form, name, value).status)
			require.Equal(t, http.StatusForbidden, v.do(http.MethodPost, "/sign-out", nil, name, value).status)
		}
		form.Set("reason", strings.Repeat("x", 70_000))
		require.Equal(t, http.StatusRequestEntityTooLarge, v.post("/requests/new", form).status)
		require.Empty(t, rig.List[api.Request](r.Admin, "/v1/requests"))
	})

	t.Run("every answer has the headers", func(t *testing.T) {
		v := signIn(t, r, "admin").staying()
		for _, path := range []string{"/", "/nowhere", "/sign-in", "/signed-out"} {
			header := v.get(path).header
			require.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
			require.NotContains(t, header.Get("Content-Security-Policy"), "unsafe")
			require.Equal(t, "no-store", header.Get("Cache-Control"))
			require.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
		}
	})
}

func TestOnlyConfiguredTenantsSignIn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers, rig.Config(func(c *config.Config) { c.Console.TenantIDs = []uuid.UUID{rig.Home.ID()} }))
	signIn(t, r, "admin")
	v := anonymous(t, r)
	require.Equal(t, http.StatusUnauthorized, v.get("/sign-in?login_hint=requester").status)
	require.Equal(t, http.StatusUnauthorized, v.get("/sign-in?tenant="+tailspin.ID().String()).status)
	requireSignedOut(t, v)
	requireSignedOut(t, holding(t, r, requester, time.Hour))
}

// copyOf returns another browser with the same cookies, at a replica of its own choosing.
func copyOf(t *testing.T, r *rig.Rig, v *visitor, replica string) *visitor {
	other := anonymous(t, r)
	other.base = replica + "/console"
	for _, cookie := range v.Jar.Cookies(v.site()) {
		cookie.Path = "/"
		other.Jar.SetCookies(other.site(), []*http.Cookie{cookie})
	}
	other.staying().page("/")
	return other
}

func TestSigningOutEndsEveryCopyOfThatSession(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	request := r.As("requester").Submit(tailspin.Grant(tailspin.Group("rg-app"), uuid.New(), rig.Contributor))
	v, otherSession := signIn(t, r, "approver"), signIn(t, r, "approver")
	copied := copyOf(t, r, v, r.Replica().URL())

	v.post("/sign-out", nil)
	requireSignedOut(t, copied)
	require.Equal(t, http.StatusUnauthorized, copied.post("/requests/"+request.ID+"/approve", url.Values{"planHash": {request.Plan.Hash}}).status)
	require.Equal(t, api.RequestStatusAwaitingApproval, r.Admin.Request(request.ID).Status)

	replaced := copyOf(t, r, otherSession, r.Info.API)
	otherSession.page("/sign-in?login_hint=requester")
	requireSignedOut(t, replaced)
}

func TestOffboardingEndsTheSessionsThatHadBegun(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	leaver, stayer := signIn(t, r, "requester").staying(), signIn(t, r, "approver").staying()
	offboard := "/v1/principals/" + requester.ObjectID.String() + "/offboard"
	require.Equal(t, http.StatusOK, r.Admin.Do(http.MethodPost, offboard+"?dryRun=true", nil).Status)
	leaver.page("/")

	require.Equal(t, http.StatusAccepted, r.Admin.Do(http.MethodPost, offboard, nil).Status)
	requireSignedOut(t, leaver)
	stayer.page("/")
	signIn(t, r, "requester").staying().page("/")
}
