package conform_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/conform"
)

type complaints []string

func (c *complaints) Errorf(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

func TestTransport(t *testing.T) {
	t.Parallel()
	const (
		plain, problem = "application/json", "application/problem+json"
		state          = `{"installationId":"6f1c2d3e-0000-4000-8000-000000000000","paused":false,"halted":false}`
		refusal        = `{"type":"about:blank","title":"Forbidden","status":403,"code":"No","detail":"No.","errors":[]}`
	)
	for name, c := range map[string]struct {
		path        string
		status      int
		contentType string
		body        string
		conforms    bool
	}{
		"an answer":            {"/v1/installation", 200, plain, state, true},
		"a refusal":            {"/v1/installation", 403, problem, refusal, true},
		"an export":            {"/v1/access", 200, "text/csv", "a,b\n1,2\n", true},
		"a page":               {"/docs", 200, "text/html", "<p>", true},
		"no such route":        {"/v1/nothing", 404, problem, refusal, true},
		"a missing field":      {"/v1/installation", 200, plain, `{"paused":false}`, false},
		"null for a list":      {"/v1/requests", 200, plain, `{"value":null}`, false},
		"an unlisted status":   {"/v1/installation", 201, problem, refusal, false},
		"the wrong type":       {"/v1/installation", 403, plain, refusal, false},
		"an undescribed route": {"/v1/nothing", 200, plain, state, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.contentType)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			var got complaints
			client := http.Client{Transport: conform.Transport(&got, server.Client().Transport)}
			response, err := client.Get(server.URL + c.path)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.Equal(t, c.body, string(body))
			require.Equal(t, c.conforms, len(got) == 0, got)
		})
	}
}
