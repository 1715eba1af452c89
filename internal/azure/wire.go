package azure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantry/tenantry/internal/armid"
)

const (
	// maxAnswer is well above ARM's own limit of 8 MB.
	maxAnswer         = 32 << 20
	correlationHeader = "X-Ms-Correlation-Request-Id"
)

// call carries a client's intent through the SDK to the wire, and the wire's
// verdict back, which the SDK would otherwise reword or replace.
type call struct {
	route
	typ   armid.Type
	reach reach

	// These describe the last exchange.
	response *http.Response
	body     json.RawMessage
	err      error
}

func (c *call) writes() bool { return c.reach != anyCall }

func (c *call) in(ctx context.Context) context.Context { return context.WithValue(ctx, callKey{}, c) }

// verdict is the outcome of the last exchange, given the error that the SDK made of it.
func (c *call) verdict(sdkErr error) error {
	switch {
	case c.err != nil, sdkErr == nil:
		return c.err
	case c.response == nil:
		return invalidCall("The call to Azure cannot be made: %v.", sdkErr)
	case errors.Is(sdkErr, context.Canceled), errors.Is(sdkErr, context.DeadlineExceeded):
		// The caller gave up only after the whole answer had come.
		if !c.writes() {
			return sdkErr
		}
	}
	return c.unreadable(sdkErr)
}

func (c *call) unreadable(why error) *Error {
	e := unreadable(why)
	e.Status, e.Unknown, e.CorrelationID = c.response.StatusCode, c.writes(), correlationOf(c.response.Header)
	return e
}

func correlationOf(header http.Header) string {
	return truncate(clean(header.Get(correlationHeader)), maxCode)
}

// wire is the SDK's transport, and so the gate that every call to ARM passes,
// those to paging and polling links included. It follows no redirect.
type wire struct {
	Options
	origin      string
	transport   http.RoundTripper
	instruments *instruments
	// providers has a *provider for each principal and namespace, of which there are few.
	providers sync.Map
}

func originOf(u *url.URL) string {
	return strings.ToLower(u.Scheme + "://" + u.Hostname() + ":" + cmp.Or(u.Port(), "443"))
}

// Do implements policy.Transporter.
func (w *wire) Do(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	c := ctx.Value(callKey{}).(*call)
	for {
		c.response, c.body = nil, nil
		c.err = w.attempt(request, c)
		if c.writes() || !sleptOff(ctx, c.err) {
			break
		}
	}
	if c.response == nil {
		return nil, c.err
	}
	return c.response, nil
}

func (w *wire) attempt(request *http.Request, c *call) error {
	ctx := request.Context()
	if originOf(request.URL) != w.origin {
		return invalidCall("Azure sent a link to %s, which is not the configured ARM address, so it was not followed.", originOf(request.URL))
	}
	bearer, err := c.session.bearer(ctx)
	if err != nil {
		return err
	}
	bucket, to := bucketOf(request, c, bearer), w.providerCallOf(request, c, bearer)
	if err := w.take(ctx, c, bucket, to); err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+bearer.value)
	defer request.Header.Del("Authorization")
	if id, ok := ctx.Value(correlationKey{}).(string); ok {
		request.Header.Set(correlationHeader, id)
	}

	started, end := time.Now(), w.instruments.measure(request, c)
	response, body, failure := w.exchange(request, c.writes()) //nolint:bodyclose // exchange has read and closed it.
	if failure != nil {
		failure.CorrelationID = correlationOf(request.Header)
		end(0, failure)
		if ctx.Err() != nil && !failure.Unknown {
			return ctx.Err()
		}
		return failure
	}

	c.response = response
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		failure = refusal(response, []byte(redact(string(body), bearer.value)), c.reach)
		failure.CorrelationID = cmp.Or(correlationOf(response.Header), correlationOf(request.Header))
	case len(body) == 0:
	case json.Valid(body):
		c.body = body
	default:
		failure = c.unreadable(errors.New("it is not JSON"))
	}
	end(response.StatusCode, failure)
	w.account(ctx, bucket, to, response.Header, failure, started)
	if failure == nil {
		return nil
	}
	switch failure.Cause {
	case Credential:
		bearer.rejected.Store(true)
	case AuthorizationLag:
		bearer.outdated.Store(true)
	}
	return failure
}

// exchange sends one request and reads its whole answer.
func (w *wire) exchange(request *http.Request, write bool) (*http.Response, []byte, *Error) {
	ctx, abort := context.WithCancelCause(request.Context())
	defer abort(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, w.CallTimeout, fmt.Errorf("it took longer than %s", w.CallTimeout))
	defer cancel()

	// The hooks run when the request has its connection, which is the last moment to hold it back.
	var sent, written atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { written.Store(true) },
		GotConn: func(got httptrace.GotConnInfo) {
			switch {
			case write && ctx.Err() != nil:
			case write && written.Load():
				abort(errors.New("the connection was lost"))
			case write && tooLate(ctx):
				abort(errors.New("its turn had passed"))
			default:
				sent.Store(true)
				return
			}
			// HTTP/2 looks at the context before it writes. HTTP/1.1 does not.
			if conn, ok := got.Conn.(*tls.Conn); !ok || conn.ConnectionState().NegotiatedProtocol != "h2" {
				_ = got.Conn.Close()
			}
		},
	})
	// The transport may still read its copy's headers after an early return.
	response, err := w.transport.RoundTrip(request.Clone(traced))
	var body []byte
	if err == nil {
		body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
		_ = response.Body.Close()
	}
	if err == nil {
		response.Body, response.Request = io.NopCloser(bytes.NewReader(body)), request
		return response, body, nil
	}
	failure := &Error{Cause: Unavailable, Sent: sent.Load()}
	failure.Unknown = write && failure.Sent
	outcome := "The call was not sent to Azure"
	if failure.Sent {
		outcome = "Azure's answer did not arrive"
	}
	failure.Message = clean(fmt.Sprintf("%s: %v.", outcome, cmp.Or(context.Cause(ctx), err)))
	return nil, nil, failure
}
