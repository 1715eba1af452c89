package textfile

import (
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// node is a value of either format: a scalar, an object or an array.
type node struct {
	line     int
	scalar   hujson.Literal
	unquoted string
	index    map[string]int // of an object's children; nil for an array
	children []child
	// size estimates the bytes of JSON, and height counts the levels within.
	// They are kept because a YAML alias shares a node without copying it.
	size, height int
}

type child struct {
	key   string
	line  int
	value *node
}

func newScalar(line int, encoded []byte) *node {
	return &node{line: line, scalar: encoded, size: len(encoded)}
}

func newArray(line int) *node { return &node{line: line, size: 2, height: 1} }

func newObject(line int) *node { return &node{line: line, size: 2, height: 1, index: map[string]int{}} }

func (n *node) append(c child) {
	if n.index != nil {
		n.index[c.key] = len(n.children)
	}
	n.children = append(n.children, c)
	n.size += len(c.key) + c.value.size + len(`"":,`)
	n.height = max(n.height, c.value.height+1)
}

// set adds a member to an object. A repeated key must have an equal value.
func (f file) set(object *node, member child) error {
	i, repeated := object.index[member.key]
	if !repeated {
		object.append(member)
		return nil
	}
	first := object.children[i]
	if !first.value.equal(member.value) {
		return f.errorf(member.line, "the key %.100q has another value at line %d; keep one", member.key, first.line)
	}
	return nil
}

// kind is the first character of the value's JSON, and '0' for any number.
func (n *node) kind() hujson.Kind {
	switch {
	case n.scalar != nil:
		return n.scalar.Kind()
	case n.index != nil:
		return '{'
	}
	return '['
}

// equal ignores the order of keys. It tells 1.10 from 1.1, which may be text.
func (n *node) equal(other *node) bool {
	if n.kind() != other.kind() || n.scalar.String() != other.scalar.String() || len(n.children) != len(other.children) {
		return false
	}
	for i, c := range n.children {
		found := true
		if n.index != nil {
			i, found = other.index[c.key]
		}
		if !found || !c.value.equal(other.children[i].value) {
			return false
		}
	}
	return true
}

func (n *node) appendJSON(out []byte) []byte {
	if n.scalar != nil {
		return append(out, n.scalar...)
	}
	brackets := "[]"
	if n.index != nil {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, c := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.index != nil {
			out = append(append(out, hujson.String(c.key)...), ':')
		}
		out = c.value.appendJSON(out)
	}
	return append(out, brackets[1])
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// find returns the node at a pointer, or nil, and the last line on the way.
func (n *node) find(pointer string) (*node, int) {
	line := n.line
	for _, step := range strings.Split(pointer, "/")[1:] {
		i, ok := n.index[pointerUnescaper.Replace(step)]
		if n.index == nil {
			var err error
			i, err = strconv.Atoi(step)
			ok = err == nil && i >= 0 && i < len(n.children)
		}
		if !ok {
			return nil, line
		}
		n, line = n.children[i].value, n.children[i].line
	}
	return n, line
}
