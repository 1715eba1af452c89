// Package telemetry sets up logs, traces and metrics.
//
// Logs always go to a writer as JSON, and metrics can always be scraped. A
// signal is exported only if the standard OTEL_* variables name an exporter or
// an OTLP endpoint for it.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/google/uuid"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const serviceName = "tenantry"

// Options configures Setup.
type Options struct {
	Version  string
	LogLevel slog.Level
	// LogWriter receives one JSON object a line. Nil means standard error.
	LogWriter io.Writer
}

// Telemetry belongs to one instance of the service. Its providers are not
// global, so give them to each library that is instrumented.
type Telemetry struct {
	// Logger adds trace_id and span_id from the context of a call.
	Logger *slog.Logger
	// TracerProvider's spans have ids even when nothing records them.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// MetricsHandler serves the metrics to Prometheus.
	MetricsHandler http.Handler

	shutdowns []func(context.Context) error
}

// Setup reads the environment and starts the exporters that it asks for. The one
// global it sets is the propagator: W3C trace context, without baggage, which
// would carry a caller's text on to Azure and to webhooks.
func Setup(ctx context.Context, opts Options) (*Telemetry, error) {
	res, err := resource.New(ctx,
		resource.WithAttributes(
			semconv.ServiceName(serviceName),
			semconv.ServiceVersion(opts.Version),
			semconv.ServiceInstanceID(uuid.NewString())),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES, a list of key=value: %w", err)
	}
	t := &Telemetry{}
	err = errors.Join(t.setupTraces(ctx, res), t.setupMetrics(ctx, res), t.setupLogs(ctx, res, opts))
	if err != nil {
		return nil, errors.Join(err, t.Shutdown(ctx))
	}
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return t, nil
}

// Shutdown sends what is still buffered. Give ctx a deadline: a collector that
// is down is tried until then.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	// All at once, so that one slow signal does not use up the others' time.
	results := make(chan error)
	for _, shutdown := range t.shutdowns {
		go func() { results <- shutdown(ctx) }()
	}
	var err error
	for range t.shutdowns {
		err = errors.Join(err, <-results)
	}
	return err
}

func (t *Telemetry) setupTraces(ctx context.Context, res *resource.Resource) error {
	export := sdktrace.WithSampler(sdktrace.NeverSample())
	if traces.exported() {
		exporter, err := autoexport.NewSpanExporter(ctx)
		if err != nil {
			return traces.misconfigured(err)
		}
		export = sdktrace.WithBatcher(exporter)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(res), export)
	t.TracerProvider = provider
	t.shutdowns = append(t.shutdowns, provider.Shutdown)
	return nil
}

// signal is a kind of telemetry, as the OTEL_* variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
	logs    signal = "LOGS"
)

func (s signal) exporterVariable() string { return "OTEL_" + string(s) + "_EXPORTER" }

// exported departs from the SDK's default, which is to try localhost.
func (s signal) exported() bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false
	}
	if exporter := os.Getenv(s.exporterVariable()); exporter != "" {
		return exporter != "none"
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_"+string(s)+"_ENDPOINT") != ""
}

func (s signal) misconfigured(err error) error {
	return fmt.Errorf("check %s (otlp, console or none) and OTEL_EXPORTER_OTLP_PROTOCOL (http/protobuf or grpc): %w", s.exporterVariable(), err)
}
