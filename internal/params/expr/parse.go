package expr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// parser reads this grammar:
//
//	expression = (string | integer | name "(" [expression {"," expression}] ")") {"." name | "[" expression "]"}
//
// Its errors give a position and never quote the text, which may hold a secret.
type parser struct {
	whole string // without the closing bracket
	rest  string
}

func parse(text string) (*node, error) {
	whole := text[:len(text)-1]
	p := &parser{whole: whole, rest: whole[1:]}
	n, _, err := p.expression(0)
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.rest != "" {
		return nil, p.expected("the end")
	}
	return n, nil
}

func (p *parser) expected(what string) error {
	position := utf8.RuneCountInString(p.whole[:len(p.whole)-len(p.rest)]) + 1
	return fmt.Errorf("the expression needs %s at character %d; if it is plain text, start it with [[", what, position)
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func identifierAt(text string) string {
	end := strings.IndexFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '$'
	})
	if end < 0 {
		return text
	}
	return text[:end]
}

func (p *parser) identifier() string {
	p.skipSpace()
	name := identifierAt(p.rest)
	p.rest = p.rest[len(name):]
	return name
}

// expression returns a node and its height. A chain of accesses grows the tree
// without recursing here, so depth alone would not bound it.
func (p *parser) expression(depth int) (*node, int, error) {
	if depth > MaxDepth {
		return nil, 0, errTooDeep
	}
	n, height, err := p.operand(depth)
	for err == nil {
		if height > MaxDepth {
			return nil, 0, errTooDeep
		}
		var key *node
		var keyHeight int
		switch {
		case p.take("."):
			name := p.identifier()
			if name == "" {
				return nil, 0, p.expected("a property name")
			}
			key = literal(name)
		case p.take("["):
			if key, keyHeight, err = p.expression(depth + 1); err == nil && !p.take("]") {
				err = p.expected("]")
			}
		default:
			return n, height, nil
		}
		n, height = &node{op: opAccess, args: []*node{n, key}}, max(height, keyHeight)+1
	}
	return nil, 0, err
}

func (p *parser) operand(depth int) (*node, int, error) {
	for _, mark := range []string{"'", `"`} {
		if p.take(mark) {
			n, err := p.quoted(mark)
			return n, 0, err
		}
	}
	sign := ""
	if p.take("-") {
		sign = "-"
	}
	word := p.identifier()
	if number, err := strconv.ParseInt(sign+word, 10, 64); err == nil {
		return literal(number), 0, nil
	}
	if sign != "" || word == "" || !p.take("(") {
		return nil, 0, p.expected("a function call, a 'string' or an integer")
	}
	call, height := &node{op: opCall, name: strings.ToLower(word)}, 0
	for !p.take(")") {
		if len(call.args) > 0 && !p.take(",") {
			return nil, 0, p.expected("a comma or )")
		}
		arg, argHeight, err := p.expression(depth + 1)
		if err != nil {
			return nil, 0, err
		}
		call.args, height = append(call.args, arg), max(height, argHeight)
	}
	return call, height + 1, nil
}

// quoted reads the rest of a string, in which a doubled mark stands for one.
func (p *parser) quoted(mark string) (*node, error) {
	var text strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, mark)
		if p.rest = rest; !closed {
			return nil, p.expected("a closing " + mark)
		}
		text.WriteString(part)
		var doubled bool
		if p.rest, doubled = strings.CutPrefix(p.rest, mark); !doubled {
			return literal(text.String()), nil
		}
		text.WriteString(mark)
	}
}
