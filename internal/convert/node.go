package convert

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// place is where a value stood in a file.
type place struct {
	document *textfile.Document
	pointer  string
}

// node is a JSON value that keeps its place when it is moved. A nil node is an
// absent value, and can be read like any other.
type node struct {
	place
	// value is an object, a []*node, a string, a json.Number, a bool or nil.
	value any
}

type object = map[string]*node

func (p place) errorf(format string, args ...any) *textfile.Error {
	return p.document.Errorf(p.pointer, format, args...)
}

// with returns a new value at this place.
func (p place) with(value any) *node { return &node{p, value} }

func (p place) inside(step string) place { return place{p.document, p.pointer + rawjson.Pointer(step)} }

// parse takes JSON that is known to be valid.
func (p place) parse(raw json.RawMessage) *node {
	value, _ := rawjson.Decode(raw)
	return p.tree(value)
}

func (p place) tree(value any) *node {
	switch v := value.(type) {
	case map[string]any:
		members := make(object, len(v))
		for key, member := range v {
			members[key] = p.inside(key).tree(member)
		}
		return p.with(members)
	case []any:
		elements := make([]*node, len(v))
		for i, element := range v {
			elements[i] = p.inside(strconv.Itoa(i)).tree(element)
		}
		return p.with(elements)
	}
	return p.with(value)
}

func (n *node) json() json.RawMessage { return rawjson.Encode(n.plain()) }

func (n *node) plain() any {
	switch v := n.value.(type) {
	case object:
		members := make(map[string]any, len(v))
		for key, member := range v {
			members[key] = member.plain()
		}
		return members
	case []*node:
		elements := make([]any, len(v))
		for i, element := range v {
			elements[i] = element.plain()
		}
		return elements
	}
	return n.value
}

func as[T any](n *node) (value T) {
	if n != nil {
		value, _ = n.value.(T)
	}
	return value
}

func (n *node) members() object   { return as[object](n) }
func (n *node) elements() []*node { return as[[]*node](n) }
func (n *node) text() string      { return strings.TrimSpace(as[string](n)) }
func (n *node) keys() []string    { return slices.Sorted(maps.Keys(n.members())) }

// empty reports whether leaving the value out would lose nothing.
func (n *node) empty() bool {
	return n == nil || n.value == nil || n.value == "" ||
		n.members() != nil && len(n.members()) == 0 || n.elements() != nil && len(n.elements()) == 0
}

// get finds a member in any letter case, as ARM does. Null counts as absent.
func (n *node) get(key string) *node {
	if _, member, ok := rawjson.Find(n.members(), key); ok && member.value != nil {
		return member
	}
	return nil
}

// take removes and returns the member with the first of the keys that has one.
func (n *node) take(keys ...string) *node {
	for _, key := range keys {
		if spelled, member, ok := rawjson.Find(n.members(), key); ok {
			if delete(n.members(), spelled); member.value != nil {
				return member
			}
		}
	}
	return nil
}

func (n *node) drop(keys ...string) {
	for _, key := range keys {
		n.take(key)
	}
}

func (n *node) dropNulls() {
	maps.DeleteFunc(n.members(), func(_ string, member *node) bool { return member.value == nil })
}

// set puts a member in place of any of that name. It ignores an absent value.
func (n *node) set(key string, value *node) {
	if value != nil && n.members() != nil {
		n.take(key)
		n.members()[key] = value
	}
}

// rename moves the member with the first of the other names that has one.
func (n *node) rename(key string, others ...string) {
	if n.get(key) == nil {
		n.set(key, n.take(others...))
	}
}

// walk visits the value and all within it, in a fixed order.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, key := range n.keys() {
		n.members()[key].walk(visit)
	}
	for _, element := range n.elements() {
		element.walk(visit)
	}
}

func (n *node) clone() *node {
	switch v := n.value.(type) {
	case object:
		members := make(object, len(v))
		for key, member := range v {
			members[key] = member.clone()
		}
		return n.with(members)
	case []*node:
		elements := make([]*node, len(v))
		for i, element := range v {
			elements[i] = element.clone()
		}
		return n.with(elements)
	}
	return n.with(n.value)
}
