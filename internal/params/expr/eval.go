package expr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Value is the result of an expression.
type Value struct {
	JSON json.RawMessage
	// Origin is a label that a function may put on its result. It stays with the
	// data through if, concat and accesses, but does not pass through a condition.
	Origin string
}

// Func is a function that expressions may call.
type Func func(args []Value) (Value, error)

// Funcs holds functions by their names in lower case.
type Funcs map[string]Func

// ErrLater is what a Func returns when its result is not known yet.
var ErrLater = errors.New("the value is not known yet")

// Evaluator evaluates templates within one budget of MaxWork. It is not safe
// for concurrent use.
type Evaluator struct {
	Funcs Funcs
	// Unknown, if set, stands for each part that cannot be worked out, so that the rest can be.
	Unknown json.RawMessage
	// Skipped, if set, hears of the arguments of each call for which Unknown stands.
	Skipped func(args []Value)
	work    int
}

// Eval returns a template's value, or ErrLater if part of it is not known yet.
func (e *Evaluator) Eval(t *Template) (Value, error) {
	reduced, err := e.Reduce(t)
	if err != nil {
		return Value{}, err
	}
	if value, known := reduced.Value(); known {
		return value, nil
	}
	return Value{}, ErrLater
}

// Reduce evaluates all that can be known now, and returns what is left.
func (e *Evaluator) Reduce(t *Template) (*Template, error) {
	root, err := e.reduce(t.root)
	if err != nil {
		return nil, err
	}
	return &Template{root}, nil
}

func pending(n *node) bool { return n.op != opLiteral }

func (e *Evaluator) reduce(n *node) (*node, error) {
	if !pending(n) {
		return n, nil
	}
	conditional := n.op == opCall && n.name == "if"
	if conditional && len(n.args) != 3 {
		return nil, errors.New("if: it takes a condition and two values")
	}
	rest := &node{op: n.op, name: n.name, keys: n.keys, args: make([]*node, len(n.args))}
	for i, arg := range n.args {
		var err error
		if rest.args[i], err = e.reduce(arg); err != nil {
			return nil, err
		}
		if conditional && !pending(rest.args[0]) && !bytes.Equal(rest.args[0].value.JSON, e.Unknown) {
			return e.choose(rest.args[0].value.JSON, n.args[1], n.args[2])
		}
	}
	if slices.ContainsFunc(rest.args, pending) {
		return rest, nil
	}
	if e.work > MaxWork {
		return nil, errTooMuch
	}
	value, err := e.apply(rest)
	if err != nil && e.Unknown != nil {
		if e.Skipped != nil && rest.op == opCall {
			e.Skipped(rest.values())
		}
		value, err = Value{JSON: e.Unknown}, nil
	}
	if errors.Is(err, ErrLater) {
		return rest, nil
	}
	if err != nil {
		return nil, err
	}
	if e.work += len(value.JSON); len(value.JSON) > MaxSize {
		return nil, errTooLarge
	}
	return &node{value: value}, nil
}

func (e *Evaluator) choose(condition json.RawMessage, then, otherwise *node) (*node, error) {
	if kind := rawjson.KindOf(condition); kind != rawjson.Boolean {
		return nil, fmt.Errorf("if: the condition is %s, not a boolean", kind)
	}
	if rawjson.Equal(condition, json.RawMessage("true")) {
		return e.reduce(then)
	}
	return e.reduce(otherwise)
}

// values returns the arguments of a node, which must all be known.
func (n *node) values() []Value {
	args := make([]Value, len(n.args))
	for i, arg := range n.args {
		args[i] = arg.value
	}
	return args
}

// apply computes a node whose arguments are all known.
func (e *Evaluator) apply(n *node) (Value, error) {
	args := n.values()
	switch n.op {
	case opCall:
		function, ok := e.Funcs[n.name]
		if !ok {
			return Value{}, fmt.Errorf("there is no function %s here", rawjson.Brief(n.name))
		}
		value, err := function(args)
		if err != nil {
			return Value{}, fmt.Errorf("%s: %w", n.name, err)
		}
		return value, nil
	case opAccess:
		part, err := access(args[0].JSON, args[1].JSON)
		return Value{part, args[0].Origin}, err
	default:
		container := assemble(n, func(child *node) any { return child.value.JSON })
		return Value{rawjson.Encode(container), originOf(args)}, nil
	}
}

func originOf(args []Value) (origin string) {
	for _, arg := range args {
		origin = cmp.Or(origin, arg.Origin)
	}
	return origin
}

func access(target, key json.RawMessage) (json.RawMessage, error) {
	if name, ok := rawjson.Text(key); ok {
		members, _ := rawjson.Members(target)
		if _, member, found := rawjson.Find(members, name); found {
			return member, nil
		}
		return nil, fmt.Errorf("the value is %s with no property %q", rawjson.KindOf(target), rawjson.Brief(name))
	}
	elements, _ := rawjson.Elements(target)
	if i, err := strconv.Atoi(string(key)); err == nil && i >= 0 && i < len(elements) {
		return elements[i], nil
	}
	return nil, fmt.Errorf("the value is %s with no element %s", rawjson.KindOf(target), rawjson.Brief(key))
}
