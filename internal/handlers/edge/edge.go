// Package edge is everything between the socket and the generated strict
// server: signing in, limits, reading and validating input, and writing
// problems. The OpenAPI document drives all of it.
package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/swaggest/swgui/v5emb"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	openapi "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	healthPath   = "/healthz"
	readyPath    = "/readyz"
	documentPath = "/openapi.yaml"
	docsPath     = "/docs"
)

// Options configures the edge. Only Authenticate is required.
type Options struct {
	// Authenticate returns a governance.Problem for a token that it refuses.
	Authenticate func(ctx context.Context, bearer string) (governance.Caller, error)
	// PublicURL is the base of absolute links, by default the request's own.
	PublicURL string
	// RatePerSecond and Burst limit each caller on this replica.
	RatePerSecond, Burst int
	Logger               *slog.Logger
	TracerProvider       trace.TracerProvider
	MeterProvider        metric.MeterProvider
	Ready                func(ctx context.Context) error
	// Refused is told when the edge refuses the input of a signed-in caller's
	// POST, unless it is a dry run. Calls past the rate limit are left out,
	// because recording each would be the load that the limit is there to shed.
	Refused func(ctx context.Context, caller governance.Caller, operationID string, p *governance.Problem)

	roomWait    time.Duration
	uploadBytes int
}

type edge struct {
	Options
	rates *rates
	// Those without a token have a room of their own, so that they cannot fill the callers'.
	callersRoom, openRoom *room
}

// New returns the router of the API, its document and the health probes. Routes
// that are mounted on it later get its telemetry and recovery, and nothing else.
func New(server api.StrictServerInterface, opts Options) (*chi.Mux, error) {
	if opts.Authenticate == nil {
		return nil, errors.New("edge: Authenticate is required")
	}
	if opts.RatePerSecond < 0 || opts.Burst < 0 {
		return nil, errors.New("edge: the rate and the burst cannot be negative")
	}
	doc, err := loadDocument()
	if err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	e := &edge{Options: opts, rates: newRates(opts.RatePerSecond, opts.Burst)}
	e.callersRoom, e.openRoom = newRoom(cmp.Or(opts.uploadBytes, callersUploads), opts.roomWait), newRoom(cmp.Or(opts.uploadBytes, openUploads), opts.roomWait)

	mux := chi.NewRouter()
	mux.Use(e.instrument(), e.observe)
	mux.NotFound(notFound)
	mux.MethodNotAllowed(methodNotAllowed(mux))
	docs := v5emb.New("Tenantry", documentPath, docsPath).ServeHTTP
	for path, handler := range map[string]http.HandlerFunc{
		healthPath: healthy, readyPath: e.ready, documentPath: serveDocument, docsPath: docs, docsPath + "/*": docs,
	} {
		mux.Get(path, handler)
		mux.Head(path, handler)
	}
	return mux, e.mount(mux, doc, server)
}

// mount puts a guard in front of each generated route. The generator's own
// middlewares would not do: they run after it has parsed the parameters.
func (e *edge) mount(mux *chi.Mux, doc *document, server api.StrictServerInterface) error {
	generated := chi.NewRouter()
	strict := api.NewStrictHandlerWithOptions(server, nil, api.StrictHTTPServerOptions{
		RequestErrorHandlerFunc: e.unbound, ResponseErrorHandlerFunc: WriteProblem,
	})
	api.HandlerWithOptions(strict, api.ChiServerOptions{BaseRouter: generated, ErrorHandlerFunc: e.unbound})
	return chi.Walk(generated, func(method, path string, next http.Handler, _ ...func(http.Handler) http.Handler) error {
		op := doc.operations[method+" "+path]
		if op == nil {
			return fmt.Errorf("edge: %s %s is not in the OpenAPI document; generate the server again", method, path)
		}
		mux.Method(method, path, e.guard(op, next))
		return nil
	})
}

func healthy(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write([]byte("ok\n"))
}

func (e *edge) ready(w http.ResponseWriter, r *http.Request) {
	if e.Ready != nil {
		if err := e.Ready(r.Context()); err != nil {
			e.Logger.WarnContext(r.Context(), "not ready", "error", err)
			WriteProblem(w, r, governance.Refuse(governance.Unavailable, "", "NotReady", "The service is not ready. Its log says why."))
			return
		}
	}
	healthy(w, r)
}

func serveDocument(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openapi.Document)
}

func notFound(w http.ResponseWriter, r *http.Request) {
	WriteProblem(w, r, governance.Refuse(governance.NotFound, "", "NoSuchRoute", "There is no such route. %s lists them all.", docsPath))
}

func methodNotAllowed(mux *chi.Mux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range methods {
			if mux.Match(chi.NewRouteContext(), method, cmp.Or(r.URL.RawPath, r.URL.Path)) {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			notFound(w, r)
			return
		}
		list := strings.Join(allowed, ", ")
		w.Header().Set("Allow", list)
		writeFault(w, http.StatusMethodNotAllowed, "MethodNotAllowed", "This route takes only "+list+".")
	}
}
