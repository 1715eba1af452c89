// Package rawjson inspects and compares JSON values without rounding a digit.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Kind is one of JSON's types, spelled for use in a message.
type Kind string

// The kinds of value. Invalid stands for no value at all.
const (
	Invalid Kind = "nothing"
	Null    Kind = "null"
	Boolean Kind = "a boolean"
	Number  Kind = "a number"
	String  Kind = "a string"
	Array   Kind = "an array"
	Object  Kind = "an object"
)

// KindOf tells the kind of a well-formed value from its first character.
func KindOf(v json.RawMessage) Kind {
	if v = bytes.TrimSpace(v); len(v) == 0 {
		return Invalid
	}
	switch v[0] {
	case 'n':
		return Null
	case 't', 'f':
		return Boolean
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// Absent reports whether v was left out or is null.
func Absent(v json.RawMessage) bool {
	kind := KindOf(v)
	return kind == Invalid || kind == Null
}

func as[T any](v json.RawMessage, kind Kind) (T, bool) {
	var out T
	ok := KindOf(v) == kind && json.Unmarshal(v, &out) == nil
	return out, ok
}

// Text returns v if it is a string.
func Text(v json.RawMessage) (string, bool) { return as[string](v, String) }

// Elements returns v if it is an array.
func Elements(v json.RawMessage) ([]json.RawMessage, bool) { return as[[]json.RawMessage](v, Array) }

// Members returns v if it is an object.
func Members(v json.RawMessage) (map[string]json.RawMessage, bool) {
	return as[map[string]json.RawMessage](v, Object)
}

// Find looks a key up as ARM does, without regard to case, and returns it as
// the map spells it. The exact spelling wins.
func Find[V any](m map[string]V, key string) (spelled string, value V, ok bool) {
	if value, ok = m[key]; ok {
		return key, value, true
	}
	for k, v := range m {
		if strings.EqualFold(k, key) && (!ok || k < spelled) {
			spelled, value, ok = k, v, true
		}
	}
	return spelled, value, ok
}

// Decode reads one value, keeping its numbers as json.Number.
func Decode(v json.RawMessage) (any, error) {
	if !json.Valid(v) {
		return nil, errors.New("not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(v))
	decoder.UseNumber()
	var tree any
	err := decoder.Decode(&tree)
	return tree, err
}

// Encode writes compact JSON with sorted keys and no HTML escapes. It is for
// values that are known to be encodable, and panics on others.
func Encode(v any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(fmt.Sprintf("rawjson: encoding %T: %v", v, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer builds a JSON pointer from its steps.
func Pointer(steps ...string) string {
	var out strings.Builder
	for _, step := range steps {
		out.WriteString("/" + pointerEscaper.Replace(step))
	}
	return out.String()
}

// Brief shortens text for a message.
func Brief[T ~string | ~[]byte](text T) string {
	end := 100
	if len(text) <= end {
		return string(text)
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "…"
}
