package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/google/uuid"
)

// TokenSource gives the bearer token for a call. It may be called concurrently.
type TokenSource func(ctx context.Context) (string, error)

// StaticToken is the source that always gives this token.
func StaticToken(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// New returns a client of the service at baseURL, which must be HTTPS unless it
// is on loopback. The token goes to that origin only, and no redirect is followed.
//
// A call is repeated for about half a minute after 429, 502, 503, 504 or a lost
// reply. Every POST gets an Idempotency-Key if it has none, so it happens once.
func New(baseURL string, token TokenSource, options ...ClientOption) (*Client, error) {
	c, err := NewClient(strings.TrimSpace(baseURL), options...)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(c.Server)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" || base.User != nil || base.RawQuery != "":
		return nil, errors.New("the service's URL must be like https://tenantry.example")
	case base.Scheme == "http" && !isLoopback(base.Hostname()):
		return nil, fmt.Errorf("a token sent to %s over plain HTTP could be read on the way; use https", base.Host)
	}
	s := &session{base: base, token: token}
	w := &wire{next: c.Client}
	if plain, ok := c.Client.(*http.Client); ok {
		direct := *plain
		direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		w.next = &direct
	}
	s.retries = runtime.NewPipeline("tenantry", "v1", runtime.PipelineOptions{}, &policy.ClientOptions{
		Transport: w,
		Retry:     policy.RetryOptions{MaxRetries: 6, RetryDelay: 250 * time.Millisecond, TryTimeout: 5 * time.Minute, ShouldRetry: w.shouldRetry},
	})
	c.Client = s
	return c, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// session signs calls, and makes them safe to repeat.
type session struct {
	base    *url.URL
	token   TokenSource
	retries runtime.Pipeline
}

func (s *session) Do(call *http.Request) (*http.Response, error) {
	if call.URL.Scheme != s.base.Scheme || !strings.EqualFold(call.URL.Host, s.base.Host) {
		return nil, fmt.Errorf("the token is for %s, and is not sent to %s://%s", s.base, call.URL.Scheme, call.URL.Host)
	}
	token, err := s.token(call.Context())
	if err != nil {
		return nil, err
	}
	call = call.Clone(call.Context())
	call.Header.Set("Authorization", "Bearer "+token)
	if call.Method == http.MethodPost && call.Header.Get("Idempotency-Key") == "" {
		call.Header.Set("Idempotency-Key", uuid.NewString())
	}
	repeatable, err := runtime.NewRequestFromRequest(call)
	if err != nil {
		return nil, err
	}
	return s.retries.Do(repeatable)
}

// wire makes one attempt at a call.
type wire struct {
	next    HttpRequestDoer
	reached atomic.Bool
}

// Do reads the whole body, since azcore would not repeat a POST whose reply broke off.
func (w *wire) Do(call *http.Request) (*http.Response, error) {
	response, err := w.next.Do(call)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	w.reached.Store(true)
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, &url.Error{Op: call.Method, URL: call.URL.String(), Err: err}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

var passingStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func (w *wire) shouldRetry(response *http.Response, err error) bool {
	if err == nil {
		return slices.Contains(passingStatuses, response.StatusCode)
	}
	// Until the service has answered once, anything but a broken connection is likely a wrong URL.
	failure, onNetwork := errors.AsType[*net.OpError](err)
	return w.reached.Load() || errors.Is(err, io.EOF) || onNetwork && (failure.Op == "read" || failure.Op == "write")
}
