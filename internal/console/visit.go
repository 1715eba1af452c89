package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/handlers/edge"
)

const (
	maxForm  = 64 << 10
	pageSize = 50
	// liveHeader marks the script's polls, which must not start a sign-in.
	liveHeader = "Tenantry-Live"
)

// visit is one HTTP request to the console.
type visit struct {
	*console
	directory
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	session uuid.UUID
	caller  governance.Caller
	rights  []api.Entitlement
	// problem is shown on the page, and gives it its status.
	problem *governance.Problem
}

type page func(*visit) error

// open serves a page to anyone who is within the limits.
func (c *console) open(show page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, ctx: r.Context()}
		v.people = map[uuid.UUID]string{}
		err := v.admit()
		if err == nil {
			err = show(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

func (c *console) signedIn(show page) http.HandlerFunc {
	return c.open(func(v *visit) error {
		switch {
		case v.known():
		case v.r.Method == http.MethodGet && v.r.Header.Get(liveHeader) == "":
			return v.redirect(c.signInURL(v.r.URL.RequestURI()))
		default:
			return notSignedIn("Your session has ended, so nothing was done. Sign in, and try again.")
		}
		me, err := as[api.GetMe200JSONResponse](c.API.GetMe(v.ctx, api.GetMeRequestObject{}))
		if err != nil {
			return err
		}
		v.rights = me.Rights
		return show(v)
	})
}

func (v *visit) admit() error {
	session := v.sessionIn(v.r)
	if err := v.Limiter.Take(session.Caller.Principal, v.r.RemoteAddr); err != nil {
		return err
	}
	if err := v.resume(session); err != nil {
		return err
	}
	if v.origins.Check(v.r) != nil {
		return governance.Refuse(governance.Forbidden, "", "CrossOrigin", "This form was sent from another site, so nothing was done.")
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return governance.Refuse(governance.TooLarge, "", "BodyTooLarge", "The form is larger than %d KiB. Go back, and shorten it.", maxForm>>10)
	}
	address, _ := url.PathUnescape(v.r.URL.RequestURI()) // ParseForm has failed if this does.
	if err != nil || !utf8.ValidString(address) || strings.ContainsRune(address, 0) {
		return governance.Refuse(governance.Malformed, "", "InvalidQuery", "The address or the form cannot be read. Check the link.")
	}
	return nil
}

// act does what a form asks, and goes to the address that results. If the API
// refuses, it shows the form's page again, with the faults and what was typed.
func act(do func(*visit) (next string, err error), again page) page {
	return func(v *visit) error {
		next, err := do(v)
		if err == nil {
			return v.redirect(next)
		}
		if v.problem = governance.AsProblem(err); v.problem == nil {
			return err
		}
		return again(v)
	}
}

func (v *visit) fail(err error) {
	if v.ctx.Err() != nil {
		return // The browser is gone.
	}
	if v.problem = governance.AsProblem(err); v.problem == nil {
		v.Logger.ErrorContext(v.ctx, "console page failed", "route", chi.RouteContext(v.ctx).RoutePattern(), "error", err)
		v.problem = governance.Refuse(0, "", "InternalError", "Something went wrong in the service. Its log says what.")
	}
	_ = v.render(problemPage(v)) // It fails only if the browser is gone.
}

func (v *visit) status() int {
	switch {
	case v.problem == nil:
		return http.StatusOK
	case v.problem.Class == 0:
		return http.StatusInternalServerError
	default:
		return edge.Status(v.problem.Class)
	}
}

func (v *visit) render(content templ.Component) error {
	if status := v.status(); status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", strconv.Itoa(1+int(v.problem.RetryAfter.Seconds())))
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status())
	return content.Render(v.ctx, v.w)
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) known() bool { return v.caller.ObjectID != uuid.Nil }

// has reports whether the user has a right anywhere. It only hides buttons: the API decides.
func (v *visit) has(right auth.Right) bool {
	return slices.ContainsFunc(v.rights, func(e api.Entitlement) bool { return slices.Contains(e.Rights, string(right)) })
}

// sections are those of the navigation bar that the user can open.
func (v *visit) sections() []string {
	sections := []string{"Requests", "Rollouts", "Access", "Tenants"}
	if slices.ContainsFunc(v.rights, func(e api.Entitlement) bool {
		return e.AllTenants && (slices.Contains(e.Rights, string(auth.Read)) || slices.Contains(e.Rights, string(auth.PublishBlueprints)))
	}) {
		sections = append(sections, "Blueprints")
	}
	return sections
}

func (v *visit) is(actor api.Actor) bool {
	return v.caller.Principal == governance.Principal{TenantID: actor.TenantID, ObjectID: actor.ObjectID}
}

func (v *visit) mayReview(requester api.Actor, approval *api.Approval) bool {
	return v.has(auth.Approve) && !v.is(requester) && approval != nil && !slices.ContainsFunc(approval.ApprovedBy, v.is)
}

func (v *visit) maySteer(requester api.Actor) bool { return v.is(requester) || v.has(auth.EndHolds) }

func (v *visit) id() string               { return chi.URLParam(v.r, "id") }
func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }
func (v *visit) typed(name string) string { return strings.TrimSpace(v.r.PostForm.Get(name)) }

// guid reads a query parameter, which is zero if it is absent.
func (v *visit) guid(name string) (uuid.UUID, error) {
	if v.query(name) == "" {
		return uuid.Nil, nil
	}
	id, err := armid.ParseGUID(v.query(name))
	if err != nil {
		return id, governance.Refuse(governance.Malformed, "", "InvalidId", "The %s %v.", name, err)
	}
	return id, nil
}

// statusFilter reads the query's status, which is empty if it is absent.
func statusFilter[S interface {
	~string
	Valid() bool
}](v *visit) (S, error) {
	status := S(v.query("status"))
	if status != "" && !status.Valid() {
		return "", governance.Refuse(governance.Malformed, "", "InvalidValue", "There is no such status. Choose one on the page.")
	}
	return status, nil
}

// with returns this page's address from its start, with one parameter changed. An empty value removes it.
func (v *visit) with(name, value string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return v.here() + "?" + query.Encode()
}

// here is the page's path, also when it answers one of its own buttons.
func (v *visit) here() string {
	if action := chi.URLParam(v.r, "action"); action != "" {
		return strings.TrimSuffix(v.r.URL.EscapedPath(), "/"+action)
	}
	return v.r.URL.EscapedPath()
}

// fields is a JSON object made from a form.
type fields map[string]any

// fill adds the values that are not blank. Names and values come by turns.
func (f fields) fill(pairs ...string) fields {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			f[pair[0]] = pair[1]
		}
	}
	return f
}

// decode passes a form through the checks that the API gives a body.
func decode[T any](v *visit, operation, schema string, form fields) (*T, error) {
	body, err := json.Marshal(form)
	if err != nil {
		return nil, err
	}
	into := new(T)
	err = edge.DecodeBody(schema, body, into)
	if problem := governance.AsProblem(err); problem != nil {
		v.Refused(v.ctx, v.caller, operation, problem)
	}
	return into, err
}

func (v *visit) approval(operation string) (*api.ApprovalInput, error) {
	return decode[api.ApprovalInput](v, operation, "ApprovalInput", fields{}.fill("planHash", v.typed("planHash"), "reason", v.typed("reason")))
}

func (v *visit) rejection(operation string) (*api.RejectionInput, error) {
	return decode[api.RejectionInput](v, operation, "RejectionInput", fields{}.fill("reason", v.typed("reason")))
}

// as narrows what the strict server returns to the answer that the call asked for.
func as[T any](response any, err error) (T, error) {
	answer, ok := response.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the API answered with %T, not %T", response, answer)
	}
	return answer, err
}

func link(parts ...string) string {
	address := Path
	for _, part := range parts {
		address += "/" + url.PathEscape(part)
	}
	return address
}
