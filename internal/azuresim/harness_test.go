package azuresim

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

const (
	homeSub      = "/subscriptions/aaaaaaaa-1111-4000-8000-000000000001"
	contosoSub   = "/subscriptions/bbbbbbbb-1111-4000-8000-000000000001"
	fabrikamSub  = "/subscriptions/cccccccc-1111-4000-8000-000000000001"
	tailspinSub  = "/subscriptions/dddddddd-1111-4000-8000-000000000001"
	contoso      = "bbbbbbbb-0000-4000-8000-000000000000"
	platform     = "/providers/Microsoft.Management/managementGroups/platform"
	rgApp        = "/resourceGroups/rg-app"
	vault        = rgApp + "/providers/Microsoft.KeyVault/vaults/kv-app"
	inheritTag   = "/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54"
	locations    = "/providers/Microsoft.Authorization/policyDefinitions/e56962a6-4747-49cd-b67b-bf8b01975c4c"
	logAnalytics = "92aaf0da-9dab-42b6-94a3-d43ce8d16293"
	someone      = "12345678-0000-4000-8000-000000000001"
)

type obj = map[string]any

// sandbox is a simulator whose clock moves only when a test moves it.
type sandbox struct {
	*Simulator
	t       *testing.T
	elapsed atomic.Int64
}

func start(t *testing.T, opts Options) *sandbox {
	t.Helper()
	s, began := &sandbox{t: t}, time.Now()
	opts.now = func() time.Time { return began.Add(time.Duration(s.elapsed.Load())) }
	var err error
	s.Simulator, err = Start(opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func (s *sandbox) advance(d time.Duration) { s.elapsed.Add(int64(d)) }

func (s *sandbox) plant(resource obj) {
	s.t.Helper()
	require.NoError(s.t, s.Plant(encode(resource)))
}

func (s *sandbox) credential(tenant string) *Credential {
	for _, t := range s.Tenants() {
		if t.Name == tenant {
			return t.Credential
		}
	}
	return nil
}

// client calls the simulator with one token, or with none.
type client struct {
	*sandbox
	token string
}

func (s *sandbox) as(tenant string) client {
	s.t.Helper()
	app := s.credential(tenant)
	got := s.form("/"+app.TenantID+"/oauth2/v2.0/token", url.Values{
		"grant_type": {"client_credentials"}, "client_id": {app.ClientID}, "client_secret": {app.ClientSecret},
		"scope": {"https://management.azure.com/.default"},
	})
	return client{s, got.is(200).text("access_token")}
}

func (s *sandbox) form(path string, values url.Values) response {
	s.t.Helper()
	got, err := s.Client().PostForm(s.URL()+path, values)
	require.NoError(s.t, err)
	defer got.Body.Close()
	return s.received(got)
}

type response struct {
	t      *testing.T
	status int
	header http.Header
	raw    string
	body   value
}

func (s *sandbox) received(got *http.Response) response {
	raw, err := io.ReadAll(got.Body)
	require.NoError(s.t, err)
	return response{s.t, got.StatusCode, got.Header, string(raw), *decodeLeniently[value](raw)}
}

func (c client) try(method, target string, body any) (response, error) {
	target = strings.TrimPrefix(target, c.URL())
	if !strings.Contains(target, "api-version") && !strings.HasPrefix(target, "/sim/") {
		if !strings.Contains(target, "?") {
			target += "?"
		}
		target += "&api-version=2024-05-01"
	}
	var sent json.RawMessage
	if body != nil {
		sent = encode(body)
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL()+strings.ReplaceAll(target, " ", "%20"), bytes.NewReader(sent))
	require.NoError(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	got, err := c.Client().Do(request)
	if err != nil {
		return response{}, err
	}
	defer got.Body.Close()
	return c.received(got), nil
}

func (c client) do(method, target string, body any) response {
	c.t.Helper()
	got, err := c.try(method, target, body)
	require.NoError(c.t, err)
	return got
}

func (c client) get(target string) response           { return c.do(http.MethodGet, target, nil) }
func (c client) put(target string, body any) response { return c.do(http.MethodPut, target, body) }
func (c client) post(target string) response          { return c.do(http.MethodPost, target, nil) }
func (c client) delete(target string) response        { return c.do(http.MethodDelete, target, nil) }

func (r response) is(status int) response {
	r.t.Helper()
	require.Equal(r.t, status, r.status, r.raw)
	return r
}

func (r response) fails(status int, code string) response {
	r.t.Helper()
	require.Equal(r.t, code, r.is(status).text("error", "code"), r.raw)
	return r
}

func (r response) text(names ...string) string { return textOf(field(r.body, names...)) }

// each collects one field of every entry of a list.
func (r response) each(names ...string) []string {
	r.t.Helper()
	texts := []string{}
	for _, entry := range field(r.is(200).body, "value").([]value) {
		texts = append(texts, textOf(field(entry, names...)))
	}
	return texts
}

// with adds name and value pairs to an object.
func with(fields obj, pairs ...any) obj {
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i].(string)] = pairs[i+1]
	}
	return fields
}

func properties(pairs ...any) obj { return obj{"properties": with(obj{}, pairs...)} }

func fresh(scope, armType string) string { return resourceID(scope, armType, uuid.NewString()) }

func grantOf(principal, role string, pairs ...any) obj {
	return properties(append(pairs, "principalId", principal, "roleDefinitionId", resourceID("", typeRoleDefinition, role))...)
}

func wrapped(pairs ...any) obj {
	parameters := with(obj{}, pairs...)
	for name, v := range parameters {
		parameters[name] = obj{"value": v}
	}
	return parameters
}

func tagPolicy() obj {
	return with(properties("policyDefinitionId", inheritTag, "parameters", wrapped("tagName", "project")),
		"identity", obj{"type": "SystemAssigned"}, "location", "westeurope")
}
