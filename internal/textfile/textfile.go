// Package textfile reads JSON and YAML files as people save them, and turns
// them into standard JSON that remembers the line of every value.
package textfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize limits a file in bytes, and also what its YAML aliases stand for.
	MaxSize = 8 << 20
	// MaxDepth limits the nesting of objects and arrays.
	MaxDepth = 200
)

// Error is a fault at a place in a file. Its reason never quotes a value, which
// might be a secret.
type Error struct {
	File    string
	Line    int    // 0 if the fault is the whole file's
	Pointer string // the JSON pointer, if known
	Reason  string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Pointer != "" {
		place += ": " + e.Pointer
	}
	return place + ": " + e.Reason
}

// file is a file's name, as it appears in errors.
type file string

func (f file) errorf(line int, format string, args ...any) error {
	return &Error{File: string(f), Line: line, Reason: fmt.Sprintf(format, args...)}
}

func (f file) tooDeep(line int) error {
	return f.errorf(line, "values are nested more than %d deep", MaxDepth)
}

// Document is a JSON file, or one of the documents of a YAML file.
type Document struct {
	File string
	// JSON is compact and standard. Keys keep their order, numbers their spelling.
	JSON json.RawMessage
	root *node
}

// Read returns the documents of a file, at least one. The name's extension says
// whether it is JSON or YAML; without one, as for a pipe, its first character does.
func Read(name string, r io.Reader) ([]*Document, error) {
	f := file(name)
	text, err := f.text(r)
	if err != nil {
		return nil, err
	}
	parse := f.parseYAML
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml":
	case ".json", ".jsonc":
		parse = f.parseJSON
	default:
		if bytes.IndexAny(bytes.TrimSpace(text), "{[/") == 0 {
			parse = f.parseJSON
		}
	}
	roots, err := parse(text)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, f.errorf(0, "the file is empty")
	}
	documents := make([]*Document, len(roots))
	for i, root := range roots {
		documents[i] = &Document{File: name, JSON: root.appendJSON(nil), root: root}
	}
	return documents, nil
}

// ReadOne is Read for a file that must hold a single document.
func ReadOne(name string, r io.Reader) (*Document, error) {
	documents, err := Read(name, r)
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, documents[1].Errorf("", "a second document starts here, and this file takes only one")
	}
	return documents[0], nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// text returns the file as UTF-8 with \n for line ends.
func (f file) text(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, f.errorf(0, "%v", err)
	}
	if len(data) > MaxSize {
		return nil, f.errorf(0, "the file is larger than %d MiB; split it", MaxSize>>20)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, f.errorf(0, "%v", err)
	}
	text := []byte(lineEnds.Replace(string(decoded)))
	// Broken UTF-8 and broken UTF-16 both read as the replacement character,
	// which only a valid UTF-8 file is taken to mean.
	suspect := !utf8.Valid(data)
	if at := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || suspect && r == utf8.RuneError }); at >= 0 {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return nil, f.errorf(line, "the text is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8")
	}
	return text, nil
}

// Line returns the line of the value at a JSON pointer or, if there is none, of
// the nearest value around it. For an object's member it is the key's line.
func (d *Document) Line(pointer string) int {
	_, line := d.root.find(pointer)
	return line
}

// Unquoted returns a YAML scalar as it was typed, if it had no quotes and is
// not null. Where text is wanted, that is what 1.10 or True meant.
func (d *Document) Unquoted(pointer string) (text string, ok bool) {
	found, _ := d.root.find(pointer)
	if found == nil {
		return "", false
	}
	return found.unquoted, found.unquoted != ""
}

// Errorf returns an error that names the file, the line and the pointer.
func (d *Document) Errorf(pointer, format string, args ...any) *Error {
	return &Error{File: d.File, Line: d.Line(pointer), Pointer: pointer, Reason: fmt.Sprintf(format, args...)}
}
