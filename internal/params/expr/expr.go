// Package expr parses and evaluates ARM-style expressions, such as
// "[concat(parameters('prefix'), '-rg')]", wherever they stand in a JSON value.
// The caller supplies the functions; only if, which is lazy, is built in.
package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const (
	// MaxDepth limits the nesting of an expression, and of the JSON around it.
	MaxDepth = 64
	// MaxSize limits a value in bytes, before and after evaluation.
	MaxSize = 1 << 20
	// MaxWork limits the bytes of all the results, intermediate ones included,
	// that one Evaluator produces.
	MaxWork = 16 << 20
)

var (
	errTooDeep  = fmt.Errorf("it is nested more than %d deep", MaxDepth)
	errTooLarge = fmt.Errorf("the value is larger than %d bytes", MaxSize)
	errTooMuch  = fmt.Errorf("the expressions produce more than %d bytes in all", MaxWork)
)

type op int

const (
	opLiteral op = iota
	opCall       // name(args...)
	opAccess     // args[0][args[1]]
	opArray      // the JSON array of args
	opObject     // the JSON object of keys and args
)

type node struct {
	op    op
	value Value
	name  string
	keys  []string
	args  []*node
}

func literal(v any) *node { return &node{value: Value{JSON: rawjson.Encode(v)}} }

// Template is a JSON value whose strings may be expressions. It never changes,
// so it is safe for concurrent use.
type Template struct{ root *node }

// Is reports whether a string is an expression.
func Is(text string) bool { return bracketed(text) && text[1] != '[' }

func bracketed(text string) bool {
	return strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
}

// Compile parses every expression in a JSON value. Object keys are plain text.
func Compile(raw json.RawMessage) (*Template, error) {
	if len(raw) > MaxSize {
		return nil, errTooLarge
	}
	if !bytes.Contains(raw, []byte(`"[`)) && !bytes.Contains(raw, []byte(`"\u005`)) && json.Valid(raw) {
		return &Template{&node{value: Value{JSON: raw}}}, nil
	}
	tree, err := rawjson.Decode(raw)
	if err != nil {
		return nil, err
	}
	root, err := compile(tree, 0)
	if err != nil {
		return nil, err
	}
	return &Template{root}, nil
}

func compile(tree any, depth int) (*node, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	var container node
	var children []any
	switch v := tree.(type) {
	case string:
		if Is(v) {
			return parse(v)
		}
		if bracketed(v) {
			v = v[1:]
		}
		return literal(v), nil
	case []any:
		container.op, children = opArray, v
	case map[string]any:
		container.op, container.keys = opObject, slices.Sorted(maps.Keys(v))
		for _, key := range container.keys {
			children = append(children, v[key])
		}
	default:
		return literal(v), nil
	}
	for _, child := range children {
		compiled, err := compile(child, depth+1)
		if err != nil {
			return nil, err
		}
		container.args = append(container.args, compiled)
	}
	return &container, nil
}

// Call is one use of a function.
type Call struct {
	Name string // in lower case
	Args int
	// Subject is the first argument if that is written out as a string, as in
	// parameters('x'); otherwise it is empty.
	Subject string
	// Path holds the properties read from the result, as far as they are written out.
	Path []string
	// PassedTo is the function that takes the result, after Path, as an argument.
	PassedTo string
}

// Calls lists the uses of functions, outermost first.
func (t *Template) Calls() []Call {
	var calls []Call
	var visit func(n *node, path []string, passedTo string)
	visit = func(n *node, path []string, passedTo string) {
		if n.op == opAccess {
			if key, ok := rawjson.Text(n.args[1].value.JSON); ok {
				visit(n.args[0], append([]string{key}, path...), passedTo)
				return
			}
		}
		if n.op == opCall {
			call := Call{Name: n.name, Args: len(n.args), Path: path, PassedTo: passedTo}
			if len(n.args) > 0 {
				call.Subject, _ = rawjson.Text(n.args[0].value.JSON)
			}
			calls = append(calls, call)
		}
		for _, arg := range n.args {
			visit(arg, nil, n.name)
		}
	}
	visit(t.root, nil, "")
	return calls
}

// Whole returns the call that the template consists of, if it is nothing more.
func (t *Template) Whole() (Call, bool) {
	if t.root.op != opCall {
		return Call{}, false
	}
	return t.Calls()[0], true
}

// Value returns the template's value if nothing is left to evaluate.
func (t *Template) Value() (Value, bool) { return t.root.value, t.root.op == opLiteral }

// Source writes the template back as JSON that compiles to the same meaning.
// A substituted value that is not a string or a plain integer is written as a
// call of json, so evaluating the source needs that function.
func (t *Template) Source() json.RawMessage { return rawjson.Encode(t.root.source()) }

func (n *node) source() any {
	switch n.op {
	case opLiteral:
		tree, _ := rawjson.Decode(n.value.JSON)
		return escape(tree)
	case opArray, opObject:
		return assemble(n, (*node).source)
	default:
		return "[" + n.text() + "]"
	}
}

// assemble builds an array or object node's container from its children.
func assemble(n *node, child func(*node) any) any {
	elements, members := make([]any, len(n.args)), map[string]any{}
	for i, arg := range n.args {
		elements[i] = child(arg)
	}
	if n.op == opArray {
		return elements
	}
	for i, key := range n.keys {
		members[key] = elements[i]
	}
	return members
}

func escape(tree any) any {
	switch v := tree.(type) {
	case string:
		if bracketed(v) {
			return "[" + v
		}
	case []any:
		for i := range v {
			v[i] = escape(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = escape(v[key])
		}
	}
	return tree
}

func (n *node) text() string {
	switch n.op {
	case opCall:
		args := make([]string, len(n.args))
		for i, arg := range n.args {
			args[i] = arg.text()
		}
		return n.name + "(" + strings.Join(args, ", ") + ")"
	case opAccess:
		if key, ok := rawjson.Text(n.args[1].value.JSON); ok && key != "" && identifierAt(key) == key {
			return n.args[0].text() + "." + key
		}
		return n.args[0].text() + "[" + n.args[1].text() + "]"
	default:
		if text, ok := rawjson.Text(n.value.JSON); ok {
			return quote(text)
		}
		if number, err := strconv.ParseInt(string(n.value.JSON), 10, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
		return "json(" + quote(string(n.value.JSON)) + ")"
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
