package config

import (
	"encoding"
	"encoding/json"
	"log/slog"
	"maps"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/textfile"
)

// decoder fills a struct from a document. Unlike a library's, it goes on after
// a fault, gives each one its line, and never quotes the file, which holds secrets.
type decoder struct {
	document *textfile.Document
	// dir is what the paths in the file are relative to.
	dir    string
	faults faults
}

var (
	wantedOfType = map[reflect.Type]string{
		reflect.TypeFor[uuid.UUID]():     "a GUID",
		reflect.TypeFor[time.Duration](): "a duration with a unit, such as 90s or 1h",
		reflect.TypeFor[netip.Prefix]():  "a range of addresses, such as 10.0.0.0/8",
		reflect.TypeFor[slog.Level]():    "debug, info, warn or error",
	}
	wantedOfKind = map[reflect.Kind]string{
		reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Float64: "a number",
		reflect.String: "text", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
	}
)

func (d *decoder) decode(pointer string, raw json.RawMessage, into reflect.Value) {
	if string(raw) == "null" || d.fill(pointer, raw, into) {
		return
	}
	wanted, ok := wantedOfType[into.Type()]
	if !ok {
		wanted = wantedOfKind[into.Kind()]
	}
	d.faults.add(pointer, "write %s", wanted)
}

// fill reports whether raw has the right form.
func (d *decoder) fill(pointer string, raw json.RawMessage, into reflect.Value) bool {
	text, isText := d.document.Unquoted(pointer)
	if raw[0] == '"' {
		isText = json.Unmarshal(raw, &text) == nil
	}
	switch target := into.Addr().Interface().(type) {
	case *time.Duration:
		var err error
		*target, err = time.ParseDuration(strings.TrimSpace(text))
		return err == nil
	case encoding.TextUnmarshaler:
		return isText && target.UnmarshalText([]byte(strings.TrimSpace(text))) == nil
	}
	switch into.Kind() {
	case reflect.String:
		into.SetString(text)
		return isText
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(pointer, raw, into.Elem())
		return true
	case reflect.Slice:
		return d.fillList(pointer, raw, into)
	case reflect.Map, reflect.Struct:
		return d.fillMapping(pointer, raw, into)
	}
	if raw[0] == '"' {
		raw = []byte(text) // templates quote numbers and flags
	}
	return json.Unmarshal(raw, into.Addr().Interface()) == nil
}

// fillList also takes a single item with no brackets.
func (d *decoder) fillList(pointer string, raw json.RawMessage, into reflect.Value) bool {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		into.Set(reflect.MakeSlice(into.Type(), 1, 1))
		d.decode(pointer, raw, into.Index(0))
		return true
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(governance.Pointer(pointer, i), item, into.Index(i))
	}
	return true
}

func (d *decoder) fillMapping(pointer string, raw json.RawMessage, into reflect.Value) bool {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil {
		return false
	}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		at := governance.Pointer(pointer, key)
		if into.Kind() == reflect.Struct {
			d.fillField(at, key, members[key], into)
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(at, members[key], value)
		into.SetMapIndex(reflect.ValueOf(key), value)
	}
	return true
}

// fillField takes a field whose name ends in File or Dir for a path.
func (d *decoder) fillField(pointer, key string, raw json.RawMessage, parent reflect.Value) {
	var known []string
	for field, value := range parent.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		if known = append(known, name); name != key {
			continue
		}
		d.decode(pointer, raw, value)
		if isPath := strings.HasSuffix(name, "File") || strings.HasSuffix(name, "Dir"); isPath && !value.IsZero() && !filepath.IsAbs(value.String()) {
			value.SetString(filepath.Join(d.dir, value.String()))
		}
		return
	}
	d.faults.add(pointer, "there is no such field; the fields here are %s", strings.Join(known, ", "))
}
