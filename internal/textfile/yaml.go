package textfile

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"github.com/tailscale/hujson"
)

type yamlFile struct {
	file
	anchors map[string]*node
	aliased int // the bytes that aliases have stood for so far
}

func (f file) parseYAML(text []byte) ([]*node, error) {
	documents, err := f.splitYAML(text)
	if err != nil {
		return nil, err
	}
	y := &yamlFile{file: f}
	var roots []*node
	for _, tokens := range documents {
		if err := f.checkShape(tokens); err != nil {
			return nil, err
		}
		parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			return nil, f.errorf(syntax.GetToken().Position.Line, "not valid YAML: %s", syntax.GetMessage())
		} else if err != nil {
			return nil, f.errorf(tokens[0].Position.Line, "the document is not valid YAML")
		}
		for _, document := range parsed.Docs {
			y.anchors = map[string]*node{}
			root, err := y.convert(document.Body, tokens[0].Position.Line)
			if err != nil {
				return nil, err
			}
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// convert takes the line of what holds the value, for a value that has none.
func (y *yamlFile) convert(value ast.Node, line int) (*node, error) {
	if value == nil {
		return newScalar(line, []byte("null")), nil
	}
	line = value.GetToken().Position.Line
	switch v := value.(type) {
	case *ast.MappingNode:
		return y.mapping(v.Values, line)
	case *ast.SequenceNode:
		array := newArray(line)
		for _, element := range v.Values {
			converted, err := y.convert(element, line)
			if err != nil {
				return nil, err
			}
			array.append(child{line: converted.line, value: converted})
		}
		return array, y.checkHeight(array)
	case *ast.MappingKeyNode:
		return y.convert(v.Value, line)
	case *ast.AnchorNode:
		converted, err := y.convert(v.Value, line)
		y.anchors[v.Name.GetToken().Value] = converted
		return converted, err
	case *ast.AliasNode:
		return y.alias(v.Value.GetToken().Value, line)
	case *ast.TagNode:
		return y.tagged(v, line)
	case *ast.LiteralNode:
		return newScalar(line, hujson.String(v.Value.Value)), nil
	case ast.ScalarNode:
		return scalar(v.GetToken()), nil
	default:
		return nil, y.errorf(line, "a YAML %s has no meaning here", value.Type().YAMLName())
	}
}

func (y *yamlFile) checkHeight(n *node) error {
	if n.height > MaxDepth {
		return y.tooDeep(n.line)
	}
	return nil
}

// scalar makes a number only of what JSON spells the same way, and a boolean
// only of true and false. So no, 007 and 0x1F are text, and 1.10 keeps its zero.
func scalar(tk *token.Token) *node {
	encoded, line := hujson.String(tk.Value), tk.Position.Line
	switch {
	case tk.Type == token.SingleQuoteType, tk.Type == token.DoubleQuoteType:
		return newScalar(line, encoded)
	case tk.Type == token.NullType, tk.Type == token.ImplicitNullType:
		return newScalar(line, []byte("null"))
	case tk.Type == token.BoolType:
		encoded = []byte(strings.ToLower(tk.Value))
	case hujson.Literal(tk.Value).IsValid() && hujson.Literal(tk.Value).Kind() == '0':
		encoded = []byte(tk.Value)
	}
	n := newScalar(line, encoded)
	n.unquoted = tk.Value
	return n
}

// text returns a scalar as text, the way it was typed.
func (n *node) text() (string, bool) {
	if n.unquoted != "" {
		return n.unquoted, true
	}
	return n.scalar.String(), n.kind() == '"'
}

func (y *yamlFile) alias(name string, line int) (*node, error) {
	target, ok := y.anchors[name]
	if !ok {
		return nil, y.errorf(line, "an alias names no earlier anchor; if it is text that starts with *, put it in quotes")
	}
	if y.aliased += target.size; y.aliased > MaxSize {
		return nil, y.errorf(line, "the aliases stand for more than %d MiB", MaxSize>>20)
	}
	return target, nil
}

func (y *yamlFile) tagged(tag *ast.TagNode, line int) (*node, error) {
	value, err := y.convert(tag.Value, line)
	if err != nil {
		return nil, err
	}
	if text, ok := value.text(); ok && tag.Start.Value == "!!str" {
		return newScalar(line, hujson.String(text)), nil
	}
	kinds := map[string]string{"!!int": "0", "!!float": "0", "!!bool": "tf", "!!null": "n", "!!seq": "[", "!!map": "{"}
	if !strings.ContainsRune(kinds[tag.Start.Value], rune(value.kind())) {
		return nil, y.errorf(line, "a YAML tag is unknown or does not fit its value; if it is text that starts with !, put it in quotes")
	}
	return value, nil
}

func (y *yamlFile) mapping(pairs []*ast.MappingValueNode, line int) (*node, error) {
	object := newObject(line)
	var merged []child
	for _, pair := range pairs {
		keyLine := pair.Key.GetToken().Position.Line
		key, err := y.convert(pair.Key, keyLine)
		if err != nil {
			return nil, err
		}
		value, err := y.convert(pair.Value, keyLine)
		if err != nil {
			return nil, err
		}
		name, named := key.text()
		switch {
		case pair.Key.IsMergeKey() && value.kind() == '[':
			merged = append(merged, value.children...)
		case pair.Key.IsMergeKey():
			merged = append(merged, child{line: keyLine, value: value})
		case !named:
			return nil, y.errorf(keyLine, "a key must be text; put it in quotes")
		default:
			if err := y.set(object, child{name, keyLine, value}); err != nil {
				return nil, err
			}
		}
	}
	for _, source := range merged {
		if source.value.index == nil {
			return nil, y.errorf(source.line, "<< takes a mapping or a list of mappings")
		}
		for _, member := range source.value.children {
			if _, own := object.index[member.key]; !own {
				object.append(member)
			}
		}
	}
	return object, y.checkHeight(object)
}
