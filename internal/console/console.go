// Package console serves the web pages under /console/. It is a client of the
// API's own handlers, called in process as the signed-in user, so it can show
// and do nothing that the API would refuse.
package console

//go:generate go tool -modfile=../../tools/go.mod templ generate

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
	"github.com/tenantry/tenantry/internal/store"
)

// Path is where the console must be mounted.
const Path = "/console"

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options configures the console. Only ClientSecret may be left out.
type Options struct {
	API api.StrictServerInterface
	// Store is only for sessions.
	Store *store.Store
	// PublicURL is the address at which browsers reach the service.
	PublicURL string
	// Entra gives the authority and its certificates.
	Entra                  auth.TokenConfig
	ClientID, ClientSecret string
	// Tenants are those whose users may sign in.
	Tenants    []uuid.UUID
	SessionKey []byte
	Limiter    edge.Limiter
	Logger     *slog.Logger
	// Refused is told of a form that the API's schemas refuse.
	Refused func(ctx context.Context, caller governance.Caller, operation string, p *governance.Problem)
}

type console struct {
	Options
	cookies *jar
	client  *http.Client
	origins *http.CrossOriginProtection
	// recentNames has the names of the tenants and subscriptions that each user last listed.
	recentNames cache.Cache[governance.Principal, map[uuid.UUID]string]
}

// New returns the console's routes. It calls Entra only when someone signs in.
func New(opts Options) (http.Handler, error) {
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	c := &console{Options: opts, origins: http.NewCrossOriginProtection()}
	c.recentNames = cache.New[governance.Principal, map[uuid.UUID]string](namedUsers, namesLife)
	var err error
	if c.cookies, err = newJar(opts.SessionKey, strings.HasPrefix(opts.PublicURL, "https://")); err != nil {
		return nil, err
	}
	if c.client, err = opts.Entra.Client(); err != nil {
		return nil, err
	}

	mux := chi.NewRouter()
	mux.Use(secure)
	mux.Get("/static/{file}", serveStatic)
	mux.Get("/sign-in", c.open((*visit).signIn))
	mux.Get("/callback", c.open((*visit).callback))
	mux.Post("/sign-out", c.open((*visit).signOut))
	mux.Get("/signed-out", c.open(func(v *visit) error { return v.render(signedOutPage(v)) }))
	for path, show := range map[string]page{
		"/":                                     naming((*visit).approvals),
		"/requests":                             listing((*visit).requests),
		"/requests/new":                         listing((*visit).roleForm),
		"/requests/{id}":                        naming((*visit).request),
		"/requests/{id}/template":               (*visit).customerTemplate,
		"/rollouts":                             (*visit).rollouts,
		"/rollouts/{id}":                        naming((*visit).rollout),
		"/rollouts/{id}/targets/{subscription}": naming((*visit).target),
		"/access":                               listing((*visit).access),
		"/access.csv":                           (*visit).accessCSV,
		"/tenants":                              listing((*visit).tenants),
		"/tenants/{id}":                         listing((*visit).tenant),
		"/blueprints":                           (*visit).blueprints,
		"/blueprints/{id}":                      (*visit).blueprint,
	} {
		mux.Get(path, c.signedIn(show))
	}
	mux.Post("/requests/new", c.signedIn(act((*visit).submitRole, listing((*visit).roleForm))))
	mux.Post("/requests/{id}/{action}", c.signedIn(act((*visit).decideRequest, naming((*visit).request))))
	mux.Post("/rollouts/{id}/{action}", c.signedIn(act((*visit).steerRollout, naming((*visit).rollout))))
	mux.NotFound(c.signedIn(func(*visit) error { return errNoPage }))
	mux.MethodNotAllowed(mux.NotFoundHandler())
	return mux, nil
}

var errNoPage = governance.NoSuch("page")

func secure(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", securityPolicy)
		h.Set("Cache-Control", "no-store")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}

//go:embed static
var static embed.FS

// asset returns a static file's address, which changes with its content.
func asset(name string) string {
	content, _ := fs.ReadFile(static, "static/"+name) // A wrong name shows as a 404 in the browser test.
	sum := sha256.Sum256(content)
	return Path + "/static/" + name + "?v=" + hex.EncodeToString(sum[:6])
}

var stylesheet, script, icon = asset("console.css"), asset("console.js"), asset("icon.svg")

func serveStatic(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, an old replica must not have its file kept under the new address.
	if name := chi.URLParam(r, "file"); r.URL.RequestURI() == asset(name) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, static, "static/"+chi.URLParam(r, "file"))
}
