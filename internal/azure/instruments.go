package azure

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const instrumentationName = "github.com/tenantry/tenantry/internal/azure"

// instruments trace and count calls. Their labels come from fixed sets, never from a tenant.
type instruments struct {
	tracer           trace.Tracer
	calls, throttled metric.Int64Counter
	duration         metric.Float64Histogram
	remaining        metric.Int64Histogram
}

func newInstruments(options Options) (*instruments, error) {
	tracers, meters := options.TracerProvider, options.MeterProvider
	if tracers == nil {
		tracers = otel.GetTracerProvider()
	}
	if meters == nil {
		meters = otel.GetMeterProvider()
	}
	meter := meters.Meter(instrumentationName)
	calls, callsErr := meter.Int64Counter("tenantry.arm.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls sent to ARM, by resource type, verb and class of status."))
	throttled, throttledErr := meter.Int64Counter("tenantry.arm.throttled", metric.WithUnit("{call}"),
		metric.WithDescription("Calls turned away by ARM or held back by the budget."))
	duration, durationErr := meter.Float64Histogram("tenantry.arm.duration", metric.WithUnit("s"),
		metric.WithDescription("How long ARM took to answer."),
		metric.WithExplicitBucketBoundaries(0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 70))
	remaining, remainingErr := meter.Int64Histogram("tenantry.arm.remaining", metric.WithUnit("{call}"),
		metric.WithDescription("How many calls ARM said were left in its budget, by the bucket charged."),
		metric.WithExplicitBucketBoundaries(0, 5, 10, 25, 50, 100, 150, 200, 250))
	return &instruments{tracers.Tracer(instrumentationName), calls, throttled, duration, remaining},
		errors.Join(callsErr, throttledErr, durationErr, remainingErr)
}

// measure starts a call's span, and returns what ends it.
func (i *instruments) measure(request *http.Request, c *call) (end func(status int, failure *Error)) {
	started := time.Now()
	ctx, span := i.tracer.Start(request.Context(), "ARM "+request.Method+" "+string(c.typ), trace.WithSpanKind(trace.SpanKindClient),
		// The query is left out, since that of a polling link is signed.
		trace.WithAttributes(
			attribute.String("http.request.method", request.Method),
			attribute.String("server.address", request.URL.Hostname()),
			attribute.String("url.path", request.URL.Path),
			attribute.String("tenantry.tenant", c.tenant.String())))
	return func(status int, failure *Error) {
		defer span.End()
		class := "none"
		if status != 0 {
			class = strconv.Itoa(status/100) + "xx"
			span.SetAttributes(attribute.Int("http.response.status_code", status))
		}
		if failure != nil && status != http.StatusNotFound {
			span.SetStatus(codes.Error, failure.Error())
			span.SetAttributes(attribute.String("azure.correlation_id", failure.CorrelationID))
		}
		if failure != nil && !failure.Sent {
			return
		}
		typ, verb := attribute.String("type", string(c.typ)), attribute.String("verb", request.Method)
		i.calls.Add(ctx, 1, metric.WithAttributes(typ, verb, attribute.String("status", class)))
		i.duration.Record(ctx, time.Since(started).Seconds(), metric.WithAttributes(typ, verb))
		if status == http.StatusTooManyRequests {
			i.countThrottled(ctx, c, "arm")
		}
	}
}

func (i *instruments) recordRemaining(ctx context.Context, b bucket, remaining float64) {
	i.remaining.Record(ctx, int64(remaining), metric.WithAttributes(attribute.String("bucket", path.Base(b.key))))
}

func (i *instruments) countThrottled(ctx context.Context, c *call, by string) {
	i.throttled.Add(ctx, 1, metric.WithAttributes(attribute.String("type", string(c.typ)), attribute.String("by", by)))
}
