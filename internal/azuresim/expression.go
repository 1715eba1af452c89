package azuresim

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value is decoded JSON, with numbers as json.Number.
type value = any

// unknown stands for what only a real deployment could work out. Anything
// computed from it is unknown too.
type unknown struct{}

// functions answers the calls that depend on where an expression stands, such
// as parameters(). The name is in lower case.
type functions func(name string, args []value) value

const deepestExpression = 64

// evaluate works out the expressions in a value, as far as it simply can.
func evaluate(v value, context functions) value {
	switch v := v.(type) {
	case string:
		if !isExpression(v) {
			if strings.HasPrefix(v, "[[") {
				return v[1:]
			}
			return v
		}
		p := expressionParser{rest: v[1 : len(v)-1], context: context}
		if result := p.expression(); !p.broken && strings.TrimSpace(p.rest) == "" {
			return result
		}
		return unknown{}
	case []value:
		items := make([]value, len(v))
		for i, item := range v {
			items[i] = evaluate(item, context)
		}
		return items
	case map[string]value:
		fields := make(map[string]value, len(v))
		for name, field := range v {
			fields[name] = evaluate(field, context)
		}
		return fields
	}
	return v
}

func isExpression(text string) bool {
	return strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "[[") && strings.HasSuffix(text, "]")
}

// walk visits every scalar in a value.
func walk(v value, visit func(value)) {
	switch v := v.(type) {
	case []value:
		for _, item := range v {
			walk(item, visit)
		}
	case map[string]value:
		for _, field := range v {
			walk(field, visit)
		}
	default:
		visit(v)
	}
}

func known(v value) bool {
	all := true
	walk(v, func(scalar value) { all = all && scalar != unknown{} })
	return all
}

// field follows names through objects, giving unknown where one is missing.
func field(v value, names ...string) value {
	for _, name := range names {
		fields, _ := v.(map[string]value)
		var ok bool
		if v, ok = lookupFold(fields, name); !ok {
			return unknown{}
		}
	}
	return v
}

func textOf(v value) string {
	text, _ := v.(string)
	return text
}

var (
	stringToken = regexp.MustCompile(`^'(?:[^']|'')*'`)
	numberToken = regexp.MustCompile(`^-?\d+`)
	nameToken   = regexp.MustCompile(`^[A-Za-z_]\w*`)
)

// expressionParser evaluates as it reads.
type expressionParser struct {
	rest    string
	context functions
	depth   int
	broken  bool
}

func (p *expressionParser) token(pattern *regexp.Regexp) string {
	p.rest = strings.TrimSpace(p.rest)
	text := pattern.FindString(p.rest)
	p.rest = p.rest[len(text):]
	return text
}

func (p *expressionParser) take(symbol string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), symbol)
	return ok
}

func (p *expressionParser) expect(symbol string) { p.broken = !p.take(symbol) || p.broken }

func (p *expressionParser) expression() value {
	p.depth++
	defer func() { p.depth-- }()
	if p.broken = p.broken || p.depth > deepestExpression; p.broken {
		return unknown{}
	}
	if text := p.token(stringToken); text != "" {
		return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
	}
	if digits := p.token(numberToken); digits != "" {
		return json.Number(digits)
	}
	result := p.call()
	for !p.broken {
		switch {
		case p.take("."):
			result = field(result, p.token(nameToken))
		case p.take("["):
			result = index(result, p.expression())
			p.expect("]")
		default:
			return result
		}
	}
	return unknown{}
}

func (p *expressionParser) call() value {
	name := strings.ToLower(p.token(nameToken))
	p.expect("(")
	var args []value
	for !p.broken && !p.take(")") {
		if len(args) > 0 {
			p.expect(",")
		}
		args = append(args, p.expression())
	}
	switch {
	case name == "if" && len(args) == 3 && args[0] == true:
		return args[1]
	case name == "if" && len(args) == 3 && args[0] == false:
		return args[2]
	case p.broken || !known(args):
		return unknown{}
	}
	if result, ok := pureFunction(name, args); ok {
		return result
	}
	return p.context(name, args)
}

func index(v, key value) value {
	if items, ok := v.([]value); ok {
		if i, err := strconv.Atoi(fmt.Sprint(key)); err == nil && i >= 0 && i < len(items) {
			return items[i]
		}
	}
	return field(v, textOf(key))
}

func pureFunction(name string, args []value) (value, bool) {
	switch name + "/" + strconv.Itoa(len(args)) {
	case "true/0", "false/0":
		return name == "true", true
	case "not/1":
		return args[0] == false, true
	case "equals/2":
		return reflect.DeepEqual(args[0], args[1]), true
	case "tolower/1":
		return strings.ToLower(textOf(args[0])), true
	case "toupper/1":
		return strings.ToUpper(textOf(args[0])), true
	case "empty/1":
		return args[0] == nil || slices.Contains([]string{`""`, "[]", "{}"}, string(encode(args[0]))), true
	case "contains/2":
		if items, ok := args[0].([]value); ok {
			return containsValue(items, args[1]), true
		}
		return strings.Contains(textOf(args[0]), textOf(args[1])) || known(field(args[0], textOf(args[1]))), true
	}
	if len(args) > 0 && name == "concat" {
		return concat(args), true
	}
	if len(args) > 0 && name == "format" {
		text := textOf(args[0])
		for i, arg := range args[1:] {
			text = strings.ReplaceAll(text, "{"+strconv.Itoa(i)+"}", fmt.Sprint(arg))
		}
		return text, true
	}
	return nil, false
}

func concat(args []value) value {
	var text strings.Builder
	items := []value{}
	for _, arg := range args {
		if more, ok := arg.([]value); ok {
			items = append(items, more...)
		} else {
			fmt.Fprint(&text, arg)
		}
	}
	if _, lists := args[0].([]value); lists {
		return items
	}
	return text.String()
}

func containsValue(items []value, wanted value) bool {
	return slices.ContainsFunc(items, func(item value) bool { return reflect.DeepEqual(item, wanted) })
}
