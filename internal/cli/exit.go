package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tenantry/tenantry/client"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitInput       = 2
	exitRefused     = 3
	exitUnfinished  = 4
	exitUnavailable = 5
	exitChanges     = 6
	exitInterrupted = 130
)

// errChanges only sets the exit code. Nothing went wrong.
var errChanges = errors.New("the plan would change something")

// exitError is an error that knows its exit code.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return e.cause.Error() }
func (e *exitError) Unwrap() error { return e.cause }

func exitWith(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

// report prints an error, each cause once, and returns the exit code.
func (s *session) report(err error) int {
	if err == nil {
		return exitOK
	}
	if errors.Is(err, errChanges) {
		return exitChanges
	}
	code := exitCode(err)
	if stopped := s.ctx.Err(); errors.Is(stopped, context.DeadlineExceeded) {
		code, err = exitUnfinished, fmt.Errorf("gave up after %s; whatever was accepted goes on", s.Timeout)
	} else if stopped != nil {
		code, err = exitInterrupted, errors.New("interrupted; whatever was accepted goes on")
	}
	out := s.writingTo(s.Stderr).printer()
	out.causes("error", out.grouped(findingsOf(err)), unlimited)
	return code
}

// findingsOf returns the single errors within err. Only the service's faults say whom they are about.
func findingsOf(err error) (found causes) {
	for _, one := range flatten(err) {
		if f, ok := errors.AsType[*finding](one); ok {
			found = append(found, *f)
		} else {
			found.addTexts(subject{}, one.Error())
		}
	}
	return found
}

func exitCode(err error) int {
	if known, ok := errors.AsType[*exitError](err); ok {
		return known.code
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		if problem.Status >= http.StatusInternalServerError || problem.Code == client.CodeUnexpectedAnswer ||
			problem.Status == http.StatusUnauthorized || problem.Status == http.StatusTooManyRequests {
			return exitUnavailable
		}
		return exitRefused
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return exitUnavailable
	}
	return exitInput
}

// flatten returns the single errors within joined ones.
func flatten(err error) (all []error) {
	switch e := err.(type) { //nolint:errorlint // It walks the tree of errors itself.
	case *exitError:
		return flatten(e.cause)
	case interface{ Unwrap() []error }:
		for _, one := range e.Unwrap() {
			all = append(all, flatten(one)...)
		}
	case *client.Problem:
		for _, fault := range faultsOf(e) {
			all = append(all, unlocated(fault))
		}
	default:
		all = append(all, err)
	}
	return all
}

// unlocated is a fault that belongs to no file.
func unlocated(fault client.Fault) error {
	if fault.Pointer != "" {
		fault.Detail = fault.Pointer + ": " + fault.Detail
	}
	return errors.New(describeFault(fault))
}

func faultsOf(problem *client.Problem) []client.Fault {
	if len(problem.Errors) == 0 {
		return []client.Fault{{Code: problem.Code, Detail: problem.Detail}}
	}
	return problem.Errors
}

func describeFault(fault client.Fault) string { return fault.Detail + " [" + fault.Code + "]" }
