package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonFile is JSON text that is ready for hujson.
type jsonFile struct {
	file
	text       []byte
	lineStarts []int // offsets in text, from the second line on
	// firstMultiline is the line of the first string that spans lines, or 0.
	firstMultiline int
}

func (f file) parseJSON(text []byte) ([]*node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	j := &jsonFile{file: f}
	// The line end closes a comment on the last line.
	if err := j.prepare(append(bytes.TrimRight(text, "\n"), '\n')); err != nil {
		return nil, err
	}
	value, err := hujson.Parse(j.text)
	if err != nil {
		return nil, j.syntaxError(err)
	}
	root, err := j.convert(value)
	return []*node{root}, err
}

// prepare does the two things that hujson does not: it bounds the nesting, and
// it takes the strings that span lines, which ARM templates may have.
func (j *jsonFile) prepare(text []byte) error {
	for depth := 0; len(text) > 0; {
		length := 1
		switch {
		case text[0] == '"':
			text = j.copyString(text)
			continue
		case bytes.HasPrefix(text, []byte("//")):
			length = lengthThrough(text, "\n")
		case bytes.HasPrefix(text, []byte("/*")):
			length = lengthThrough(text, "*/")
		case text[0] == '}', text[0] == ']':
			depth--
		case text[0] == '{', text[0] == '[':
			if depth++; depth > MaxDepth {
				return j.tooDeep(j.line(len(j.text)))
			}
		}
		j.copy(text[:length])
		text = text[length:]
	}
	return nil
}

// lengthThrough measures the comment at the start of text.
func lengthThrough(text []byte, end string) int {
	_, rest, _ := bytes.Cut(text[2:], []byte(end))
	return len(text) - len(rest)
}

func (j *jsonFile) copy(text []byte) {
	for _, b := range text {
		if j.text = append(j.text, b); b == '\n' {
			j.lineStarts = append(j.lineStarts, len(j.text))
		}
	}
}

var rawSpace = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// copyString escapes the line ends in a string and repeats them after it, so
// that what follows keeps its line. It returns the rest of the text.
func (j *jsonFile) copyString(text []byte) []byte {
	end := 1
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
			// Escaping this character would silently cancel the backslash.
			if end < len(text) && text[end] < ' ' {
				j.copy(text)
				return nil
			}
		}
	}
	end = min(end+1, len(text))
	breaks := bytes.Count(text[:end], []byte("\n"))
	if breaks > 0 && j.firstMultiline == 0 {
		j.firstMultiline = j.line(len(j.text))
	}
	j.text = append(j.text, rawSpace.Replace(string(text[:end]))...)
	j.copy(bytes.Repeat([]byte("\n"), breaks))
	return text[end:]
}

func (j *jsonFile) line(offset int) int {
	before, _ := slices.BinarySearch(j.lineStarts, offset+1)
	return before + 1
}

func (j *jsonFile) syntaxError(err error) error {
	var line int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d,", &line); scanErr != nil {
		return j.errorf(0, "not valid JSON")
	}
	reason := errors.Unwrap(err).Error()
	if strings.HasPrefix(reason, "invalid literal") {
		reason = `a value is malformed; text goes in "double quotes", with \\ for a backslash, and true, false and null in lower case`
	}
	if j.firstMultiline > 0 && j.firstMultiline <= line {
		reason += fmt.Sprintf(" (the string that opens at line %d may lack its closing quote)", j.firstMultiline)
	}
	return j.errorf(min(line, len(j.lineStarts)), "not valid JSON: %s", reason)
}

func (j *jsonFile) convert(value hujson.Value) (*node, error) {
	line := j.line(value.StartOffset)
	switch v := value.Value.(type) {
	case *hujson.Object:
		object := newObject(line)
		for _, member := range v.Members {
			converted, err := j.convert(member.Value)
			if err != nil {
				return nil, err
			}
			key, _ := member.Name.Value.(hujson.Literal)
			if err := j.set(object, child{key.String(), j.line(member.Name.StartOffset), converted}); err != nil {
				return nil, err
			}
		}
		return object, nil
	case *hujson.Array:
		array := newArray(line)
		for _, element := range v.Elements {
			converted, err := j.convert(element)
			if err != nil {
				return nil, err
			}
			array.append(child{line: converted.line, value: converted})
		}
		return array, nil
	default:
		literal, _ := v.(hujson.Literal)
		return newScalar(line, literal), nil
	}
}
