package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/console"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const tailspin = rig.Tailspin

// visitor is a browser with no script.
type visitor struct {
	t *testing.T
	*http.Client
	base string
}

type answer struct {
	status int
	header http.Header
	url    *url.URL
	html   string
}

func anonymous(t *testing.T, r *rig.Rig) *visitor {
	client := r.Sim.Client()
	client.Jar, _ = cookiejar.New(nil)
	return &visitor{t, client, r.Info.API + "/console"}
}

func signIn(t *testing.T, r *rig.Rig, user string) *visitor {
	v := anonymous(t, r)
	require.Contains(t, v.get("/sign-in?login_hint="+user).html, "Sign out")
	return v
}

// holding returns a visitor with a session that is made for them.
func holding(t *testing.T, r *rig.Rig, caller governance.Caller, life time.Duration) *visitor {
	v := anonymous(t, r)
	cookies, err := console.Session(r.Config.Console.SessionKey.Bytes(), caller, time.Now().Add(life))
	require.NoError(t, err)
	for _, cookie := range cookies {
		require.Less(t, len(cookie.String()), 4096)
	}
	v.Jar.SetCookies(v.site(), cookies)
	return v
}

func (v *visitor) site() *url.URL {
	site, err := url.Parse(v.base)
	require.NoError(v.t, err)
	return site
}

// staying returns the same visitor, following no redirect.
func (v *visitor) staying() *visitor {
	client := *v.Client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &visitor{v.t, &client, v.base}
}

func (v *visitor) get(path string) answer { return v.do(http.MethodGet, path, nil) }

func (v *visitor) post(path string, form url.Values) answer { return v.do(http.MethodPost, path, form) }

// page returns a page that must be there.
func (v *visitor) page(path string) string {
	v.t.Helper()
	a := v.get(path)
	require.Equal(v.t, http.StatusOK, a.status, "%s: %s", path, a.text())
	return a.text()
}

func (v *visitor) do(method, path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = v.base + path
	}
	request, err := http.NewRequestWithContext(v.t.Context(), method, path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, response.Request.URL, string(body)}
}

var tag = regexp.MustCompile(`<[^>]*>`)

// text is what a reader sees.
func (a answer) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tag.ReplaceAllString(a.html, " ")), " "))
}

func roleForm(role, lasting string) url.Values {
	return url.Values{
		"subscription": {tailspin.ID().String() + "/" + strings.TrimPrefix(tailspin.Subscription(1), "/subscriptions/")},
		"group":        {"rg-app"}, "role": {role}, "expiresIn": {lasting}, "principalType": {"User"},
	}
}

// rollOut submits a rollout, and returns it once it has ended or needs a person.
func rollOut(u *rig.User, input api.RolloutInput) api.Rollout {
	return rig.As[api.Rollout](u.Do(http.MethodPost, "/v1/rollouts", input, "Prefer", "wait=60"), http.StatusAccepted)
}

func grantEverywhere(role string) api.RolloutInput {
	return api.RolloutInput{
		Targets:  api.RolloutSelector{TenantIds: []api.GUID{tailspin.ID()}},
		Requests: []api.RolloutRequest{{RoleAssignment: tailspin.Grant("/subscriptions/{subscriptionId}", tailspin.User(9), role).RoleAssignment}},
	}
}
