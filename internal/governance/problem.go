package governance

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenantry/tenantry/internal/api"
)

// Class is the broad reason for a refusal. The HTTP layer maps each to a status.
type Class int

// The classes, from the one that must be reported first.
const (
	Unauthenticated Class = iota + 1
	Malformed
	TooLarge
	Forbidden
	NotFound
	TooMany
	Unavailable
	Invalid
	Conflict
)

// Problem is a refusal that the caller may see. It has at least one fault.
type Problem struct {
	Class      Class
	Faults     Faults
	RetryAfter time.Duration
}

// Refuse returns a problem with one fault. The pointer may be empty.
func Refuse(class Class, pointer, code, format string, args ...any) *Problem {
	problem := &Problem{Class: class}
	problem.Faults.Add(pointer, code, format, args...)
	return problem
}

// NoSuch is the answer both for what is absent and for what the caller may not see.
func NoSuch(thing string) *Problem {
	return Refuse(NotFound, "", "NotFound", "There is no such %s, or it is not yours to see.", thing)
}

// AsProblem returns the problem in err, or nil.
func AsProblem(err error) *Problem {
	problem, _ := errors.AsType[*Problem](err)
	return problem
}

func (p *Problem) Error() string {
	if more := len(p.Faults) - 1; more > 0 {
		return fmt.Sprintf("%s (And %d more.)", p.Faults[0].Detail, more)
	}
	return p.Faults[0].Detail
}

// Passing reports whether the problem is the service or Azure being busy or away, and no decision. It is false for nil.
func (p *Problem) Passing() bool { return p != nil && (p.Class == Unavailable || p.Class == TooMany) }

// Code is the code of the first fault.
func (p *Problem) Code() string { return p.Faults[0].Code }

// Failure is the problem as the end of a request or step.
func (p *Problem) Failure() *api.Failure { return &api.Failure{Code: p.Code(), Message: p.Error()} }

// WithoutDetails returns the problem as others may hear of it, if what was sent has not been
// vetted. Its details could quote another tenant's ids, or whatever the caller wrote.
func (p *Problem) WithoutDetails() *Problem {
	return Refuse(p.Class, "", p.Code(), "It was refused as %s. The details went to the caller alone.", p.Code())
}

// Under returns the problem with its pointers moved under prefix.
func (p *Problem) Under(prefix string) *Problem {
	moved := &Problem{Class: p.Class, RetryAfter: p.RetryAfter}
	for _, fault := range p.Faults {
		fault.Pointer = prefix + fault.Pointer
		moved.Faults = append(moved.Faults, fault)
	}
	return moved
}

// Join returns one problem with the faults of both, those of the graver class
// first. Either may be nil, and p may be reused.
func (p *Problem) Join(other *Problem) *Problem {
	switch {
	case other == nil:
		return p
	case p == nil:
		return other
	case other.Class < p.Class:
		p, other = other, p
	}
	return &Problem{p.Class, append(p.Faults, other.Faults...), max(p.RetryAfter, other.RetryAfter)}
}

// Faults collects what is wrong, so that all of it is reported at once.
type Faults []api.Fault

// Add notes one fault.
func (f *Faults) Add(pointer, code, format string, args ...any) {
	*f = append(*f, api.Fault{Pointer: pointer, Code: code, Detail: fmt.Sprintf(format, args...)})
}

// Err returns the faults as a problem, or nil if there are none.
func (f Faults) Err(class Class) error {
	if len(f) == 0 {
		return nil
	}
	return &Problem{Class: class, Faults: f}
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer returns the JSON pointer to a key or index under parent.
func Pointer[K string | int](parent string, key K) string {
	return parent + "/" + pointerEscapes.Replace(fmt.Sprint(key))
}
