package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tenantry/tenantry/internal/governance"
)

// guard lets through to next only a call that is signed in, within its rate and
// well formed, with its input in normal form.
func (e *edge) guard(op *operation, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := callOf(r.Context())
		c.operation = op
		w.Header().Set("Cache-Control", "no-store")
		if err := e.admit(c, r); err != nil {
			WriteProblem(w, r, err)
			return
		}
		room := e.callersRoom
		if op.open {
			room = e.openRoom
		}
		body, leave, problem := room.receive(w, r, c.sender(), op.maxBody)
		defer leave()
		if problem.Passing() {
			WriteProblem(w, r, problem)
			return
		}
		if problem == nil {
			defer keepConnection(r.Context())()
			problem = c.takeBody(r, body)
		}
		if problem := c.readParameters(r).Join(problem); problem != nil {
			e.refuse(w, r, problem)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (e *edge) admit(c *call, r *http.Request) error {
	if c.operation.open {
		return e.rates.take(c.sender())
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return governance.Refuse(governance.Unauthenticated, "", "MissingToken", "Send an access token in the header Authorization: Bearer <token>.")
	}
	caller, err := e.Authenticate(r.Context(), token)
	if err != nil {
		return err
	}
	c.caller = caller
	return e.rates.take(c.sender())
}

func (c *call) sender() sender { return senderOf(c.caller.Principal, c.request.RemoteAddr) }

func (e *edge) refuse(w http.ResponseWriter, r *http.Request, problem *governance.Problem) {
	c := callOf(r.Context())
	if e.Refused != nil && r.Method == http.MethodPost && !c.operation.open && c.query.Get("dryRun") != "true" {
		e.Refused(r.Context(), c.caller, c.operation.id, problem)
	}
	WriteProblem(w, r, problem)
}

// unbound answers for input that the generated code could not put into its types.
func (e *edge) unbound(w http.ResponseWriter, r *http.Request, err error) {
	e.refuse(w, r, unfit(err))
}

// unfit is the problem of a value that its schema allows and its Go type cannot
// hold, such as a huge integer.
func unfit(err error) *governance.Problem {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return malformed("", "InvalidValue", "The value of %s is out of range or of the wrong type.", quote(mismatch.Field))
	}
	return malformed("", "InvalidValue", "The call cannot be read: %s.", clip(err.Error()))
}

func (c *call) takeBody(r *http.Request, body []byte) *governance.Problem {
	op := c.operation
	if !op.open {
		var problem *governance.Problem
		if body, problem = op.checkBody(body); problem != nil {
			return problem
		}
	}
	c.body = body
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return nil
}

func (op *operation) checkBody(body []byte) ([]byte, *governance.Problem) {
	switch {
	case !op.bodyRequired && len(bytes.TrimSpace(body)) == 0:
		return nil, nil
	case op.body != nil:
		return op.body.read(body)
	}
	// Many clients send one of these with every POST. Anything else was meant to
	// have an effect, and ignoring it could turn a dry run into a write.
	if text := string(bytes.TrimSpace(body)); text == "{}" || text == "null" {
		return nil, nil
	}
	return nil, malformed("", "UnexpectedBody", "This operation takes no body. Leave it out.")
}

func bodyTooLarge(limit int64) *governance.Problem {
	return governance.Refuse(governance.TooLarge, "", "BodyTooLarge", "The body is larger than %d MiB. Split it into smaller calls.", limit>>20)
}
