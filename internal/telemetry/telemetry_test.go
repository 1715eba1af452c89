package telemetry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tenantry/tenantry/internal/telemetry"
)

// setEnvironment leaves these as the only OTEL_* variables. Tests that call it
// cannot run in parallel.
func setEnvironment(t *testing.T, variables map[string]string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func setup(t *testing.T, logs io.Writer) *telemetry.Telemetry {
	t.Helper()
	setEnvironment(t, nil)
	tel, err := telemetry.Setup(t.Context(), telemetry.Options{Version: "1.2.3", LogWriter: logs})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tel.Shutdown(context.Background())) })
	return tel
}

func count(t *testing.T, tel *telemetry.Telemetry, name string) {
	t.Helper()
	counter, err := tel.MeterProvider.Meter("test").Int64Counter(name)
	require.NoError(t, err)
	counter.Add(t.Context(), 3)
}

func scrape(t *testing.T, tel *telemetry.Telemetry) string {
	t.Helper()
	answer := httptest.NewRecorder()
	tel.MetricsHandler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, answer.Code)
	return answer.Body.String()
}

func TestUnrecordedTraceCanBeStoredAndContinued(t *testing.T) {
	tracer := setup(t, io.Discard).TracerProvider.Tracer("test")
	ctx, first := tracer.Start(t.Context(), "accept")
	stored := propagation.MapCarrier{}
	otel.GetTextMapPropagator().Inject(ctx, stored)

	_, second := tracer.Start(otel.GetTextMapPropagator().Extract(t.Context(), stored), "work")

	require.False(t, first.IsRecording())
	require.True(t, first.SpanContext().IsValid())
	require.Contains(t, stored["traceparent"], first.SpanContext().TraceID().String())
	require.Equal(t, first.SpanContext().TraceID(), second.SpanContext().TraceID())
	require.NotEqual(t, first.SpanContext().SpanID(), second.SpanContext().SpanID())
}

func TestLogsNameTheirSpan(t *testing.T) {
	var logs bytes.Buffer
	tel := setup(t, &logs)
	ctx, span := tel.TracerProvider.Tracer("test").Start(t.Context(), "accept")

	tel.Logger.DebugContext(ctx, "below the level")
	tel.Logger.With("tenant", "contoso").InfoContext(ctx, "accepted")
	tel.Logger.Info("started")

	var inSpan, outside map[string]string
	lines := json.NewDecoder(&logs)
	require.NoError(t, lines.Decode(&inSpan))
	require.NoError(t, lines.Decode(&outside))
	delete(inSpan, "time")
	require.Equal(t, map[string]string{
		"level": "INFO", "msg": "accepted", "tenant": "contoso",
		"trace_id": span.SpanContext().TraceID().String(), "span_id": span.SpanContext().SpanID().String(),
	}, inSpan)
	require.NotContains(t, outside, "trace_id")
}

func TestInstancesKeepTheirMetricsApart(t *testing.T) {
	one, other := setup(t, io.Discard), setup(t, io.Discard)

	count(t, one, "tenantry.requests")

	require.Contains(t, scrape(t, one), "\ntenantry_requests_total 3\n")
	require.Contains(t, scrape(t, one), `service_version="1.2.3"`)
	require.Contains(t, scrape(t, other), "\ngo_goroutine_count ")
	require.NotContains(t, scrape(t, other), "tenantry_requests_total")
	require.NotEqual(t, other.MeterProvider, otel.GetMeterProvider())
	require.NotEqual(t, other.TracerProvider, otel.GetTracerProvider())
	require.NotSame(t, other.Logger, slog.Default())
}

func TestHostHeaderMakesNoSeries(t *testing.T) {
	tel := setup(t, io.Discard)
	handler := otelhttp.NewHandler(http.NotFoundHandler(), "api", otelhttp.WithMeterProvider(tel.MeterProvider))

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://made-up.test:1234/", nil))

	require.Contains(t, scrape(t, tel), "http_server_request_duration_seconds_count")
	require.NotContains(t, scrape(t, tel), "made-up.test")
	require.NotContains(t, scrape(t, tel), "server_port")
}

func TestExportFollowsTheEnvironment(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
	// Protobuf keeps strings as they are, so a body can be searched for them.
	marks := map[string]string{"/v1/traces": "the-span", "/v1/metrics": "the.counter", "/v1/logs": "the-record"}
	for name, c := range map[string]struct {
		variables map[string]string
		want      []string
	}{
		"one endpoint for all": {map[string]string{endpoint: "URL"}, []string{"/v1/traces", "/v1/metrics", "/v1/logs"}},
		"one signal turned off": {
			map[string]string{endpoint: "URL", "OTEL_LOGS_EXPORTER": "none"}, []string{"/v1/traces", "/v1/metrics"},
		},
		"one signal's endpoint": {map[string]string{"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "URL/v1/logs"}, []string{"/v1/logs"}},
		"a sampler": {
			map[string]string{endpoint: "URL", "OTEL_TRACES_SAMPLER": "always_off"}, []string{"/v1/metrics", "/v1/logs"},
		},
		"all disabled": {map[string]string{endpoint: "URL", "OTEL_SDK_DISABLED": "TRUE"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			received := map[string]string{}
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				mu.Lock()
				defer mu.Unlock()
				received[r.URL.Path] += string(body)
			}))
			variables := map[string]string{"OTEL_SERVICE_NAME": "renamed"}
			for name, value := range c.variables {
				variables[name] = strings.Replace(value, "URL", collector.URL, 1)
			}
			setEnvironment(t, variables)
			tel, err := telemetry.Setup(t.Context(), telemetry.Options{LogLevel: slog.LevelWarn, LogWriter: io.Discard})
			require.NoError(t, err)

			ctx, span := tel.TracerProvider.Tracer("test").Start(t.Context(), "the-span")
			tel.Logger.WarnContext(ctx, "the-record")
			tel.Logger.InfoContext(ctx, "below the level")
			count(t, tel, "the.counter")
			span.End()
			require.NoError(t, tel.Shutdown(t.Context()))
			collector.Close()

			require.Len(t, received, len(c.want))
			for _, path := range c.want {
				require.Contains(t, received[path], marks[path])
				require.Contains(t, received[path], "renamed")
				require.NotContains(t, received[path], "below the level")
			}
		})
	}
}

// An exporter refuses this protocol as it is built, so Setup succeeds only if it
// builds none.
func TestNoExporterIsBuiltUnlessAsked(t *testing.T) {
	setEnvironment(t, map[string]string{"OTEL_EXPORTER_OTLP_PROTOCOL": "unknown"})
	tel, err := telemetry.Setup(t.Context(), telemetry.Options{})
	require.NoError(t, err)
	require.NoError(t, tel.Shutdown(t.Context()))

	t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
	_, err = telemetry.Setup(t.Context(), telemetry.Options{})
	require.ErrorContains(t, err, "OTEL_EXPORTER_OTLP_PROTOCOL")
}

func TestBadVariableIsNamed(t *testing.T) {
	for _, name := range []string{"OTEL_TRACES_EXPORTER", "OTEL_METRICS_EXPORTER", "OTEL_LOGS_EXPORTER", "OTEL_RESOURCE_ATTRIBUTES"} {
		t.Run(name, func(t *testing.T) {
			setEnvironment(t, map[string]string{name: "nonsense"})
			_, err := telemetry.Setup(t.Context(), telemetry.Options{})
			require.ErrorContains(t, err, name)
		})
	}
}
