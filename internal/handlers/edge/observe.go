package edge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/go-chi/chi/v5"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// writeTimeout is how long a client may leave one write unread.
const writeTimeout = time.Minute

func (e *edge) instrument() func(http.Handler) http.Handler {
	return otelhttp.NewMiddleware("HTTP",
		otelhttp.WithTracerProvider(e.TracerProvider),
		otelhttp.WithMeterProvider(e.MeterProvider),
		otelhttp.WithPropagators(propagation.TraceContext{}),
		// Otherwise each Host header that anyone sends makes a new metric series.
		otelhttp.WithServerName("tenantry:443"),
		otelhttp.WithFilter(func(r *http.Request) bool { return r.URL.Path != healthPath && r.URL.Path != readyPath }),
		otelhttp.WithSpanNameFormatter(func(unrouted string, r *http.Request) string {
			if r.Pattern == "" {
				return unrouted
			}
			return r.Method + " " + r.Pattern
		}),
	)
}

// observe starts a call, survives its panics and logs its end.
func (e *edge) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, outer *http.Request) {
		start := time.Now()
		c := &call{response: response{ResponseWriter: w}, logger: e.Logger, publicURL: e.PublicURL}
		ctx := context.WithValue(outer.Context(), callKey{}, c)
		c.request = outer.WithContext(ctx)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		defer func() {
			// otelhttp names spans and labels metrics by the pattern of the request that it passed on.
			outer.Pattern = chi.RouteContext(ctx).RoutePattern()
			trace.SpanFromContext(ctx).SetAttributes(attribute.String("http.route", outer.Pattern))
			if e.Logger.Enabled(ctx, slog.LevelDebug) {
				e.Logger.DebugContext(ctx, "call", "method", outer.Method, "route", outer.Pattern,
					"status", c.response.status, "duration", time.Since(start), "caller", c.caller.ObjectID)
			}
		}()
		c.serve(next)
		c.response.begin()
	})
}

func (c *call) serve(next http.Handler) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			panic(cause)
		default:
			WriteProblem(&c.response, c.request, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	next.ServeHTTP(&c.response, c.request)
}

// response holds the status back until the first byte of the body, so that an
// export which fails at once can still be answered with a problem.
type response struct {
	http.ResponseWriter
	status int
	begun  bool
	broken bool // a write failed, so the client is gone
}

func (r *response) WriteHeader(status int) {
	if !r.begun {
		r.status = status
	}
}

func (r *response) begin() {
	// Only a writer without a connection, as in a test, takes no deadline.
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
	if !r.begun {
		r.begun, r.status = true, cmp.Or(r.status, http.StatusOK)
		r.ResponseWriter.WriteHeader(r.status)
	}
}

func (r *response) Write(p []byte) (int, error) {
	r.begin()
	n, err := r.ResponseWriter.Write(p)
	r.broken = r.broken || err != nil
	return n, err
}

func (r *response) Flush() {
	r.begin()
	_ = http.NewResponseController(r.ResponseWriter).Flush() // The next write reports a lost client.
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }
