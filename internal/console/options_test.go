package console_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/console"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

func TestCookiesAreSecureAndCallsAreLimited(t *testing.T) {
	t.Parallel()
	pages, err := console.New(console.Options{PublicURL: "https://tenantry.invalid", SessionKey: make([]byte, 32), Limiter: edge.NewLimiter(1, 1)})
	require.NoError(t, err)
	call := func() *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		pages.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/sign-in", nil))
		return w
	}
	require.Regexp(t, `^__Host-[^;]+; Path=/; HttpOnly; Secure; SameSite=Lax$`, call().Header().Get("Set-Cookie"))

	last := call()
	for tries := 0; last.Code != http.StatusTooManyRequests && tries < 1000; tries++ {
		last = call()
	}
	require.Equal(t, http.StatusTooManyRequests, last.Code)
	require.NotEmpty(t, last.Header().Get("Retry-After"))
}
