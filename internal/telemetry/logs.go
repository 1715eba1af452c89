package telemetry

import (
	"context"
	"log/slog"
	"os"

	"go.opentelemetry.io/contrib/bridges/otelslog"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
)

func (t *Telemetry) setupLogs(ctx context.Context, res *resource.Resource, opts Options) error {
	if opts.LogWriter == nil {
		opts.LogWriter = os.Stderr
	}
	var handler slog.Handler = traceHandler{slog.NewJSONHandler(opts.LogWriter, &slog.HandlerOptions{Level: opts.LogLevel})}
	if logs.exported() {
		exporter, err := autoexport.NewLogExporter(ctx)
		if err != nil {
			return logs.misconfigured(err)
		}
		provider := sdklog.NewLoggerProvider(sdklog.WithResource(res),
			sdklog.WithProcessor(levelFilter{sdklog.NewBatchProcessor(exporter), opts.LogLevel}))
		t.shutdowns = append(t.shutdowns, provider.Shutdown)
		handler = slog.NewMultiHandler(handler, otelslog.NewHandler(serviceName, otelslog.WithLoggerProvider(provider)))
	}
	t.Logger = slog.New(handler)
	return nil
}

// traceHandler adds the ids of the context's span to each record.
type traceHandler struct{ slog.Handler }

func (h traceHandler) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h traceHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return traceHandler{h.Handler.WithAttrs(attrs)}
}

func (h traceHandler) WithGroup(name string) slog.Handler {
	return traceHandler{h.Handler.WithGroup(name)}
}

// levelFilter holds exported logs to the same level as written ones.
type levelFilter struct {
	sdklog.Processor
	level slog.Level
}

func (f levelFilter) Enabled(ctx context.Context, params sdklog.EnabledParameters) bool {
	return slog.Level(params.Severity-log.SeverityInfo) >= f.level && f.Processor.Enabled(ctx, params)
}
