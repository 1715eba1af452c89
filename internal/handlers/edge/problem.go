package edge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	maxFaults = 100
	// statusClientGone is nginx's status for a call that its client gave up.
	statusClientGone = 499
)

var statuses = map[governance.Class]int{
	governance.Unauthenticated: http.StatusUnauthorized,
	governance.Malformed:       http.StatusBadRequest,
	governance.TooLarge:        http.StatusRequestEntityTooLarge,
	governance.Forbidden:       http.StatusForbidden,
	governance.NotFound:        http.StatusNotFound,
	governance.TooMany:         http.StatusTooManyRequests,
	governance.Unavailable:     http.StatusServiceUnavailable,
	governance.Invalid:         http.StatusUnprocessableEntity,
	governance.Conflict:        http.StatusConflict,
}

// Status returns the HTTP status of a class of problems.
func Status(class governance.Class) int { return statuses[class] }

// WriteProblem answers with the governance.Problem in err. Any other error is
// logged, and the client learns nothing of it. If part of an answer has been
// sent, WriteProblem does not return: it aborts the handler and the connection,
// so that the part cannot pass for the whole.
func WriteProblem(w http.ResponseWriter, r *http.Request, err error) {
	ctx := r.Context()
	c, problem := callOf(ctx), governance.AsProblem(err)
	gone := c.response.broken || ctx.Err() != nil && errors.Is(err, context.Canceled)
	known := problem != nil && Status(problem.Class) != 0 && !c.response.begun
	if !gone && !known {
		trace.SpanFromContext(ctx).RecordError(err)
		c.logger.ErrorContext(ctx, "call failed", "method", r.Method, "route", r.Pattern, "error", err)
	}
	switch {
	case c.response.begun:
		c.response.Flush()
		panic(http.ErrAbortHandler)
	case known:
		writeRefusal(w, r, problem)
	case gone:
		w.WriteHeader(statusClientGone)
	default:
		writeFault(w, http.StatusInternalServerError, "InternalError", "Something went wrong in the service. Its log says what.")
	}
}

func writeRefusal(w http.ResponseWriter, r *http.Request, problem *governance.Problem) {
	status := Status(problem.Class)
	switch status {
	case http.StatusUnauthorized:
		challenge := `Bearer realm="tenantry"`
		if r.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := max(1, (problem.RetryAfter+time.Second-1)/time.Second)
		w.Header().Set("Retry-After", strconv.Itoa(int(seconds)))
	}
	faults := problem.Faults
	if more := len(faults) - maxFaults; more > 0 {
		faults = slices.Clone(faults[:maxFaults])
		faults.Add("", "MoreFaults", "And %d more. Fix these to see them.", more)
	}
	write(w, status, problem.Error(), faults)
}

func writeFault(w http.ResponseWriter, status int, code, detail string) {
	write(w, status, detail, governance.Faults{{Code: code, Detail: detail}})
}

func write(w http.ResponseWriter, status int, detail string, faults governance.Faults) {
	// These may have been set for an answer that then failed.
	w.Header().Del("Content-Length")
	w.Header().Del("Content-Disposition")
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(api.Problem{ // It fails only if the client is gone.
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: faults[0].Code, Detail: detail, Errors: faults,
	})
}

func malformed(pointer, code, format string, args ...any) *governance.Problem {
	return governance.Refuse(governance.Malformed, pointer, code, format, args...)
}

func malformedIfAny(faults governance.Faults) *governance.Problem {
	return governance.AsProblem(faults.Err(governance.Malformed))
}
