package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/sosodev/duration"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

const wildcard = "*"

// reading is a file being read. A fault is noted and reading goes on, so that all are reported at once.
type reading struct {
	document *textfile.Document
	faults   []*textfile.Error
}

// value is one place in the file. Its raw is nil for a field that was left out.
type value struct {
	file    *reading
	pointer string
	raw     json.RawMessage
}

func (v value) fault(format string, args ...any) {
	v.file.faults = append(v.file.faults, v.file.document.Errorf(v.pointer, format, args...))
}

// expected notes that the value is not what the reader wants.
func (v value) expected(what string) {
	if v.given() {
		v.fault("write %s", what)
	} else {
		v.fault("this field is required; write %s", what)
	}
}

func (v value) given() bool { return v.raw != nil }

func (v value) is(kind rawjson.Kind) bool { return v.given() && rawjson.KindOf(v.raw) == kind }

// text returns a scalar as it was typed, without spaces around it, or "" for anything else.
func (v value) text() string {
	if v.is(rawjson.Boolean) || v.is(rawjson.Number) {
		typed, _ := v.file.document.Unquoted(v.pointer)
		return cmp.Or(typed, string(v.raw))
	}
	var text string
	_ = json.Unmarshal(v.raw, &text) // what is not text stays empty
	return strings.TrimSpace(text)
}

// says reports whether the value is this word, in any letter case.
func (v value) says(word string) bool { return strings.EqualFold(v.text(), word) }

// flag reads a field that is false if left out.
func (v value) flag() bool {
	if v.given() && !v.is(rawjson.Boolean) {
		v.expected("true or false")
	}
	return string(v.raw) == "true"
}

// mapping is a value with fields.
type mapping struct {
	value
	members map[string]json.RawMessage
}

// mapping reads a value with any keys. what describes it, for the fault.
func (v value) mapping(what string) (mapping, bool) {
	m := mapping{value: v}
	if json.Unmarshal(v.raw, &m.members) != nil || m.members == nil {
		v.expected(what)
		return m, false
	}
	return m, true
}

// fields reads a mapping that may have only these fields.
func (v value) fields(known []string) (mapping, bool) {
	names := strings.Join(known, ", ")
	m, ok := v.mapping("a mapping with the fields " + names)
	for _, key := range m.keys() {
		switch {
		case slices.Contains(known, key):
		case slices.Contains(limitFields, key):
			m.get(key).fault("this limit belongs directly under request, adopt or endHolds; the other rights apply to whole tenants")
		default:
			m.get(key).fault("there is no such field; the fields here are %s", names)
		}
	}
	return m, ok
}

func (m mapping) keys() []string { return slices.Sorted(maps.Keys(m.members)) }

func (m mapping) get(key string) value {
	return value{m.file, governance.Pointer(m.pointer, key), m.members[key]}
}

// elements returns a list's items. A single item needs no brackets.
func (v value) elements() []value {
	if !v.given() || v.is(rawjson.Null) {
		return nil
	}
	var raws []json.RawMessage
	if json.Unmarshal(v.raw, &raws) != nil {
		return []value{v}
	}
	items := make([]value, len(raws))
	for i, raw := range raws {
		items[i] = value{v.file, v.pointer + "/" + strconv.Itoa(i), raw}
	}
	return items
}

// some is elements for a list that must not be empty.
func (v value) some(what string) []value {
	items := v.elements()
	if len(items) == 0 {
		v.expected(what)
	}
	return items
}

func (v value) isWildcard() bool {
	items := v.elements()
	return len(items) == 1 && items[0].text() == wildcard
}

// readItems reads a list that must not be empty and has no wildcard.
func readItems[T any](v value, what string, parse func(string) (T, error)) (items []T) {
	for _, item := range v.some(what) {
		text := item.text()
		if text == "" {
			item.expected(what)
		} else if strings.Contains(text, wildcard) {
			item.fault(`"*" is no pattern, and cannot stand among other values; write %s`, what)
		} else if parsed, err := parse(text); err != nil {
			item.fault("%v; write %s", err, what)
		} else {
			items = append(items, parsed)
		}
	}
	return items
}

func readList[T comparable](v value, what string, parse func(string) (T, error)) list[T] {
	if v.isWildcard() {
		return list[T]{all: true}
	}
	return list[T]{items: readItems(v, what+`, or "*" alone for all`, parse)}
}

// parseID refuses the nil GUID, which is a placeholder left in by mistake.
func parseID(text string) (uuid.UUID, error) {
	id, err := armid.ParseGUID(text)
	if err == nil && id == uuid.Nil {
		return id, errors.New("a GUID of zeros names nothing")
	}
	return id, err
}

// duration reads a length of time. Months and years have no fixed length, and P1M is too easily meant as a minute.
func (v value) duration(otherwise string) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour
	if text := strings.ToUpper(v.text()); durationForm.MatchString(text) {
		if d, err := duration.Parse(text); err == nil && d.ToTimeDuration() > 0 && d.ToTimeDuration() <= longest {
			return d.ToTimeDuration()
		}
	}
	v.expected("an ISO 8601 duration such as PT30M, PT8H or P90D, without months or years" + otherwise)
	return 0
}

// durationForm bounds the digits, so that the sum fits a time.Duration.
var durationForm = regexp.MustCompile(`^P(\d{1,3}W)?(\d{1,5}D)?(T(\d{1,5}H)?(\d{1,6}M)?(\d{1,8}S)?)?$`)
