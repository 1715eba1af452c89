package webhooks

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"code.dny.dev/ssrf"
	"github.com/stretchr/testify/require"
)

// These URLs are only parsed. Nothing is resolved or connected to.
func TestURLsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	strict := newGuard(nil, false)
	for text, want := range map[string]error{
		"https://portal.example/in?a=b":   nil,
		" HTTPS://Portal.Example:8443 \n": nil,
		"portal.example/in":               errNotURL,
		"https:///in":                     errNotURL,
		"https://portal.example:99999":    errNotURL,
		"https://portal.example/?a=b c":   errNotURL,
		"http://portal.example":           errNotHTTPS,
		"ftp://portal.example":            errNotHTTPS,
		"https://me:pw@portal.example":    errCredentials,
		"https://portal.example/#in":      errFragment,
		"https://LocalHost.":              errNotPublic,
		"https://app.localhost":           errNotPublic,
		"https://127.0.0.1":               errNotPublic,
		"https://2130706433":              errNotPublic,
		"https://0x7f.1":                  errNotPublic,
		"https://[::1]":                   errNotPublic,
		"https://[::ffff:127.0.0.1]":      errNotPublic,
		"https://[fd00::1]":               errNotPublic,
		"https://10.1.2.3":                errNotPublic,
		"https://169.254.0.1":             errNotPublic,
	} {
		_, err := strict.parse(text)
		require.Equal(t, want, err, text)
	}

	lenient := newGuard([]netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00::/8")}, true)
	for text, want := range map[string]error{"http://10.1.2.3": nil, "http://[fd00::1]": nil, "http://10.2.0.1": errNotPublic, "http://localhost": errNotPublic} {
		_, err := lenient.parse(text)
		require.Equal(t, want, err, text)
	}
	require.ErrorIs(t, strict.addresses.SafeAddr(azurePlatform.Addr()), ssrf.ErrProhibitedIP)
}

func TestEachConnectionIsJudged(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	own := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer own.Close()
	call := func(allowed ...netip.Prefix) error {
		transport := newGuard(allowed, true).transport()
		require.Nil(t, transport.Proxy)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, own.URL, nil)
		require.NoError(t, err)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	refusal := failureOf(call())
	require.Equal(t, "TargetNotAllowed", refusal.Code)
	require.NotContains(t, refusal.Message, "127.0.0.1")
	require.Zero(t, calls.Load())
	require.NoError(t, call(netip.MustParsePrefix("127.0.0.1/32")))
	require.EqualValues(t, 1, calls.Load())
}
