package azure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/throttle"
)

func eachProtocol(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Helper()
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, http2)
		})
	}
}

func TestTokensGoOnlyToARM(t *testing.T) {
	t.Parallel()
	var strayed atomic.Int32
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	t.Cleanup(elsewhere.Close)
	w := sandbox(t)
	// Both servers have the same certificate, so only the check of the origin keeps the call from the other.
	w.script(true, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut:
			w.Header().Set("Azure-AsyncOperation", elsewhere.URL)
			w.WriteHeader(http.StatusCreated)
		case r.URL.Path == "/subscriptions":
			fmt.Fprintf(w, `{"value":[],"nextLink":%q}`, elsewhere.URL)
		default:
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}
	})
	client, stack := w.client("home"), refOf(homeSub, armid.DeploymentStack, "s")
	_, err := client.Subscriptions(t.Context())
	require.Equal(t, CodeInvalidCall, failed(t, err).Code)
	started, err := client.Put(t.Context(), stack, jsonf(`{}`))
	require.NoError(t, err)
	_, err = client.Poll(t.Context(), stack, started.Resume)
	require.Equal(t, CodeInvalidCall, failed(t, err).Code)
	_, err = client.Get(t.Context(), stack)
	require.Equal(t, http.StatusTemporaryRedirect, failed(t, err).Status)
	require.Zero(t, strayed.Load())

	origin := func(link string) string {
		u, err := url.Parse(link)
		require.NoError(t, err)
		return originOf(u)
	}
	require.Equal(t, origin("https://arm.invalid"), origin("https://ARM.invalid:443/page"))
	require.NotEqual(t, origin("https://arm.invalid"), origin("http://arm.invalid:443"))
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, http2 bool) {
		w := sandbox(t)
		var writes atomic.Int32
		server := w.script(http2, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				writes.Add(1)
				panic(http.ErrAbortHandler)
			}
			http.NotFound(w, r)
		})
		client := w.client("home")
		for _, write := range []func() (Result, error){
			func() (Result, error) { return client.Put(t.Context(), newGrant(homeSub), grantBody(homePrincipal)) },
			func() (Result, error) { return client.Delete(t.Context(), newGrant(homeSub)) },
		} {
			_, err := client.Get(t.Context(), newGrant(homeSub)) // Go resends only on a connection that it has used.
			require.NoError(t, err)
			_, err = write()
			require.True(t, failed(t, err).Unknown && failed(t, err).Sent)
			require.EqualValues(t, 1, writes.Swap(0))
		}
		server.Close()
		w.connector.Close()
		_, err := client.Delete(t.Context(), newGrant(homeSub))
		require.Equal(t, Unavailable, failed(t, err).Cause)
		require.False(t, failed(t, err).Unknown || failed(t, err).Sent, "there was no connection to send it on")
	})
}

// retrying is a transport that, like Go's, asks for a second connection after writing on the first.
type retrying struct{ conn httptrace.GotConnInfo }

func (r retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	hooks := httptrace.ContextClientTrace(request.Context())
	hooks.GotConn(r.conn)
	hooks.WroteHeaders()
	hooks.GotConn(r.conn)
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestOnlyAReadMayMoveToAnotherConnection(t *testing.T) {
	t.Parallel()
	conn, _ := net.Pipe()
	w := &wire{Options: Options{CallTimeout: time.Hour}, transport: retrying{httptrace.GotConnInfo{Conn: conn}}}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodDelete, "/", nil)
	_, _, failure := w.exchange(request, false) //nolint:bodyclose // exchange closes it.
	require.Nil(t, failure)
	_, _, failure = w.exchange(request, true) //nolint:bodyclose // There is none.
	require.True(t, failure.Unknown)
}

func TestAWritePastItsDeadlineStaysHere(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, http2 bool) {
		w := sandbox(t)
		var writes atomic.Int32
		w.script(http2, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				writes.Add(1)
			}
			_, _ = io.WriteString(w, "{}")
		})
		client, late := w.client("home"), SendBy(t.Context(), time.Now().Add(-time.Second))
		for range 20 {
			_, err := client.Delete(late, newGrant(homeSub))
			require.Equal(t, Unavailable, failed(t, err).Cause)
			require.False(t, failed(t, err).Sent || failed(t, err).Unknown)
			_, err = client.Get(late, newGrant(homeSub))
			require.NoError(t, err, "reads are not fenced")
		}
		_, err := client.Delete(SendBy(t.Context(), time.Now().Add(time.Hour)), newGrant(homeSub))
		require.NoError(t, err)
		require.EqualValues(t, 1, writes.Load())
	})
}

func TestGivingUpOnACall(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	cancels := make(chan context.CancelFunc, 1)
	w.script(true, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case cancel := <-cancels:
			cancel()
		default:
		}
		<-r.Context().Done()
	})
	cancelledInFlight := func() context.Context {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		return ctx
	}
	client := w.client("home")
	_, err := client.Get(cancelledInFlight(), newGrant(homeSub))
	require.ErrorIs(t, err, context.Canceled)
	ctx := cancelledInFlight()
	_, err = client.Put(ctx, newGrant(homeSub), grantBody(homePrincipal))
	require.True(t, failed(t, err).Unknown)
	_, err = client.Put(ctx, newGrant(homeSub), grantBody(homePrincipal))
	require.ErrorIs(t, err, context.Canceled, "it was never sent")

	w.connect(Options{CallTimeout: 50 * time.Millisecond})
	_, err = w.client("home").Get(t.Context(), newGrant(homeSub))
	require.Equal(t, Unavailable, failed(t, err).Cause)
	require.ErrorContains(t, err, "longer than 50ms")
}

func TestAThousandSlowWritesOverlap(t *testing.T) {
	t.Parallel()
	const writes = 1000
	w := sandbox(t)
	var arrived atomic.Int32
	all := make(chan struct{})
	w.script(true, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == writes {
			close(all)
		}
		select {
		case <-all:
			w.WriteHeader(http.StatusNoContent)
		case <-r.Context().Done():
		}
	})
	client := w.client("home")
	together(t, writes, func(int) error {
		_, err := client.Delete(t.Context(), newGrant(homeSub))
		return err
	})
}

func TestCallsDrawOnTheirBucket(t *testing.T) {
	t.Parallel()
	budget := &ledger{}
	w := newWorld(t, azuresim.Options{}, Options{Budget: budget})
	client, grant := w.client("home"), newGrant(homeSub)
	_, putErr := client.Put(t.Context(), grant, grantBody(uuid.New()))
	_, deleteErr := client.Delete(t.Context(), grant)
	_, getErr := client.Get(t.Context(), newGrant(platform))
	require.NoError(t, errors.Join(putErr, deleteErr, getErr))
	inSubscription := homePrincipal.String() + strings.Replace(homeSub, "subscriptions", "subscription", 1)
	require.Equal(t, []bucket{
		{inSubscription + "/writes", 200, 10}, {inSubscription + "/deletes", 200, 10},
		{homePrincipal.String() + "/tenant/" + homeTenant.String() + "/reads", 250, 25},
	}, budget.taken)
	require.Equal(t, []float64{199, 199, 249}, budget.observed)

	w.answer(http.StatusNotFound, "NotFound", map[string]string{
		"x-ms-ratelimit-remaining-subscription-reads": "240", "x-ms-ratelimit-remaining-subscription-resource-requests": "3",
	})
	_, err := client.Get(t.Context(), grant)
	require.NoError(t, err)
	require.EqualValues(t, 240, budget.observed[3], "a provider's own limit is not ARM's")
	require.Empty(t, budget.asked, "a provider that has refused nothing costs no visit to the database")

	w.answer(http.StatusTooManyRequests, "SubscriptionRequestsThrottled", map[string]string{"Retry-After": "300"})
	w.answer(http.StatusTooManyRequests, "ResourceRequestsThrottled", nil)
	w.answer(http.StatusTooManyRequests, "RetryableError", map[string]string{"Retry-After": "9"})
	w.AddFault(azuresim.Fault{Status: http.StatusTooManyRequests, Body: "<html>"})
	for _, wait := range []time.Duration{300 * time.Second, defaultThrottleWait, 9 * time.Second, defaultThrottleWait} {
		_, err := client.Delete(t.Context(), grant)
		require.Equal(t, wait, failed(t, err).RetryAfter)
	}
	require.Equal(t, []time.Duration{300 * time.Second}, budget.blocked, "neither a provider nor a busy resource blocks ARM's bucket")
	require.Equal(t, []time.Duration{defaultThrottleWait}, budget.learned)

	budget.asked = nil
	ending := WithPriority(t.Context(), throttle.Ending)
	for range 2 {
		_, err = client.Get(ending, grant)
		require.NoError(t, err)
	}
	require.Len(t, budget.asked, 2)
	require.Equal(t, throttle.Ending, budget.asked[0].Priority)
	require.Equal(t, []bool{false, true}, []bool{budget.asked[0].Begun, budget.asked[1].Begun})
}

func TestOnlyPatientReadsWaitForTheBudget(t *testing.T) {
	t.Parallel()
	budget := &ledger{}
	w := newWorld(t, azuresim.Options{}, Options{Budget: budget})
	client, patient := w.client("home"), Patient(t.Context(), time.Minute)

	budget.waits = []time.Duration{time.Millisecond, time.Millisecond, time.Hour}
	_, impatient := client.Get(t.Context(), newGrant(homeSub))
	_, write := client.Delete(patient, newGrant(homeSub))
	_, tooLong := client.Get(patient, newGrant(homeSub))
	for _, err := range []error{impatient, write, tooLong} {
		require.Equal(t, Throttled, failed(t, err).Cause)
		require.False(t, failed(t, err).Sent)
	}
	budget.err = errors.New("the database is down")
	_, err := client.Delete(t.Context(), newGrant(homeSub))
	require.Equal(t, Unavailable, failed(t, err).Cause)
	require.Empty(t, w.Calls())

	budget.err, budget.waits = nil, []time.Duration{time.Millisecond, time.Millisecond}
	_, err = client.Get(patient, newGrant(homeSub))
	require.NoError(t, err)
	budget.waits = []time.Duration{2 * time.Millisecond, 2 * time.Millisecond}
	_, err = client.Get(Patient(t.Context(), 3*time.Millisecond), newGrant(homeSub))
	require.Equal(t, Throttled, failed(t, err).Cause, "patience is for all waits together")
}

func TestCallsAreTracedCountedAndCorrelated(t *testing.T) {
	t.Parallel()
	spans, metrics := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	w := newWorld(t, azuresim.Options{}, Options{Budget: &ledger{}, TracerProvider: tracers, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))})
	ctx, parent := tracers.Tracer("test").Start(t.Context(), "step")
	id := uuid.NewString()
	w.answer(http.StatusTooManyRequests, "TenantRequestsThrottled", map[string]string{"x-ms-ratelimit-remaining-subscription-deletes": "3"})
	_, err := w.client("home").Delete(WithCorrelation(ctx, id), newGrant(homeSub))
	require.Equal(t, id, failed(t, err).CorrelationID)

	require.Len(t, spans.Ended(), 1)
	require.Equal(t, "ARM DELETE Microsoft.Authorization/roleAssignments", spans.Ended()[0].Name())
	require.Equal(t, parent.SpanContext().SpanID(), spans.Ended()[0].Parent().SpanID())
	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(ctx, &collected))
	got := map[string]string{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		got[m.Name] = m.Unit
		if sum, ok := m.Data.(metricdata.Sum[int64]); ok {
			got[m.Name] = fmt.Sprint(sum.DataPoints[0].Value, " ", sum.DataPoints[0].Attributes.Encoded(attribute.DefaultEncoder()))
		}
		if counts, ok := m.Data.(metricdata.Histogram[int64]); ok {
			got[m.Name] = fmt.Sprint(counts.DataPoints[0].Sum, " ", counts.DataPoints[0].Attributes.Encoded(attribute.DefaultEncoder()))
		}
	}
	require.Equal(t, map[string]string{
		"tenantry.arm.calls":     "1 status=4xx,type=Microsoft.Authorization/roleAssignments,verb=DELETE",
		"tenantry.arm.throttled": "1 by=arm,type=Microsoft.Authorization/roleAssignments",
		"tenantry.arm.duration":  "s",
		"tenantry.arm.remaining": "3 bucket=deletes",
	}, got)
}
