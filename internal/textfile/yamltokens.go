package textfile

import (
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// The YAML parser's time grows with the square of a mapping's keys and of a
// document's empty values, so both are bounded before it runs.
const (
	// MaxYAMLSize limits a YAML file in bytes.
	MaxYAMLSize = 2 << 20
	// MaxYAMLTokens limits the keys, values and punctuation of one document.
	MaxYAMLTokens = 100_000
	// MaxYAMLKeys limits the keys of one YAML mapping.
	MaxYAMLKeys = 5000
)

// splitYAML returns the tokens of each document. The parser is given one at a
// time because it drops every document after an empty one.
func (f file) splitYAML(text []byte) ([]token.Tokens, error) {
	if len(text) > MaxYAMLSize {
		return nil, f.errorf(0, "a YAML file may have at most %d MiB; split it, or use JSON", MaxYAMLSize>>20)
	}
	all := lexer.Tokenize(string(text))
	if invalid := all.InvalidToken(); invalid != nil {
		return nil, f.errorf(invalid.Position.Line, "not valid YAML: %s", invalid.Error)
	}
	var documents []token.Tokens
	var current token.Tokens
	for _, tk := range append(all, &token.Token{Type: token.DocumentEndType}) {
		switch {
		case tk.Type == token.CommentType:
		case tk.Type != token.DocumentHeaderType && tk.Type != token.DocumentEndType:
			current = append(current, tk)
		case len(current) > 0 && (current[0].Type != token.DirectiveType || tk.Type == token.DocumentEndType):
			documents, current = append(documents, current), nil
		default:
			current = nil // nothing, or directives such as %YAML
		}
	}
	return documents, nil
}

// checkShape bounds a document's size, its nesting and the keys of its block
// mappings, which it tells from their columns.
func (f file) checkShape(tokens token.Tokens) error {
	if len(tokens) > MaxYAMLTokens {
		return f.errorf(tokens[0].Position.Line, "the document has more than %d keys, values and marks; split it, or use JSON", MaxYAMLTokens)
	}
	type block struct{ column, keys int }
	var open []block
	enter := func(column int) *block {
		for len(open) > 0 && open[len(open)-1].column > column {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || open[len(open)-1].column < column {
			open = append(open, block{column: column})
		}
		return &open[len(open)-1]
	}
	flow := 0
	for i, tk := range tokens {
		switch kind := tk.Type; {
		case kind == token.SequenceStartType, kind == token.MappingStartType:
			flow++
		case kind == token.SequenceEndType, kind == token.MappingEndType:
			flow--
		case kind == token.SequenceEntryType, kind == token.MappingKeyType:
			enter(tk.Position.Column)
		case kind == token.MappingValueType && flow == 0 && i > 0:
			mapping := enter(tokens[i-1].Position.Column)
			if mapping.keys++; mapping.keys > MaxYAMLKeys {
				return f.errorf(tk.Position.Line, "a mapping has more than %d keys; use JSON", MaxYAMLKeys)
			}
		}
		if flow+len(open) > MaxDepth {
			return f.tooDeep(tk.Position.Line)
		}
	}
	return nil
}
