//nolint:bodyclose // client.Decode closes every answer.
package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
)

func serve(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, client.StaticToken("secret"))
	require.NoError(t, err)
	return c
}

func TestNewTakesPlainHTTPOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	for address, allowed := range map[string]bool{
		"https://tenantry.example/api": true, "http://127.0.0.1:8080": true, "http://[::1]:8080": true, "http://LOCALHOST/": true,
		"http://tenantry.example": false, "http://localhost.example": false, "http://127.0.0.1.example": false, "HTTP://192.0.2.1": false,
		"tenantry.example": false, "ftp://localhost": false, "https://user:word@tenantry.example": false, "": false,
	} {
		_, err := client.New(address, client.StaticToken("secret"))
		require.Equal(t, allowed, err == nil, "%q: %v", address, err)
	}
}

func TestTheTokenStaysAtItsOrigin(t *testing.T) {
	t.Parallel()
	var strayCalls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayCalls.Add(1) }))
	defer other.Close()
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v1/me":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case r.URL.Query().Get("cursor") == "2" && r.Header.Get("Authorization") == "Bearer secret":
			fmt.Fprint(w, `{"value": [{"displayName": "b"}]}`)
		default:
			fmt.Fprintf(w, `{"value": [{"displayName": "a"}], "nextLink": "%s/v1/tenants?cursor=2"}`, other.URL)
		}
	})

	var names []string
	for tenant, err := range client.All[client.Tenant](t.Context(), c, func() (*http.Response, error) { return c.ListTenants(t.Context(), nil) }) {
		require.NoError(t, err)
		names = append(names, tenant.DisplayName)
	}
	require.Equal(t, []string{"a", "b"}, names)

	_, err := client.Decode[client.Me](c.GetMe(t.Context()))
	require.ErrorContains(t, err, client.CodeUnexpectedAnswer)

	c.Server = other.URL
	_, err = client.Decode[client.Me](c.GetMe(t.Context()))
	require.ErrorContains(t, err, "is not sent to")
	require.Zero(t, strayCalls.Load())
}

func TestAPostIsRepeatedWithOneKeyAndBody(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]http.HandlerFunc{
		"429":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"503":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"no reply": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"half a body": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			fmt.Fprint(w, `{"id"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			calls := make(chan [2]string, 9)
			c := serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if calls <- [2]string{r.Header.Get("Idempotency-Key"), string(body)}; len(calls) == 1 {
					fail(w, r)
					return
				}
				fmt.Fprint(w, `{"id": "req_1"}`)
			})
			request, err := client.Decode[client.Request](c.SubmitRequest(t.Context(), nil, client.RequestInput{Reason: new("once")}))
			require.NoError(t, err)
			require.Equal(t, "req_1", *request.ID)
			require.Len(t, calls, 2)
			first := <-calls
			require.NotEmpty(t, first[0])
			require.Contains(t, first[1], "once")
			require.Equal(t, first, <-calls)
		})
	}
}

func TestWaitEndsWhenAPersonIsNeeded(t *testing.T) {
	t.Parallel()
	preferences := make(chan string, 9)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		preferences <- r.Header.Get("Prefer")
		fmt.Fprintf(w, `{"status": %q}`, []string{"Running", "AwaitingCustomer"}[len(preferences)-1])
	})
	request, err := c.Wait(t.Context(), "req_1")
	require.NoError(t, err)
	require.Equal(t, client.RequestStatusAwaitingCustomer, request.Status)
	require.Equal(t, "wait=30", <-preferences)
}

func TestAllEnds(t *testing.T) {
	t.Parallel()
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"value": [], "nextLink": "/?cursor=1"}`) })
	for _, err := range client.All[client.Event](t.Context(), c, func() (*http.Response, error) { return c.ListEvents(t.Context(), nil) }) {
		require.Fail(t, "the log is empty", err)
	}
	var last error
	for _, err := range client.All[client.Tenant](t.Context(), c, func() (*http.Response, error) { return c.ListTenants(t.Context(), nil) }) {
		last = err
	}
	require.ErrorContains(t, last, "does not advance")
}
