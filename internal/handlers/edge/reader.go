package edge

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// maxDepth fits ARM's 512 nested conditions, each an object and an array.
	maxDepth = 1100
	// maxValues and maxCheckedValues bound the memory that a body of tiny values takes.
	maxValues        = 2_000_000
	maxCheckedValues = 250_000
	maxNumberLength  = 400
	maxExponent      = 400
	// maxKeyLength bounds the work of pointing at each fault under a map's key.
	maxKeyLength = 4096
)

// reader makes one pass over a body. It holds the body to the limits, builds
// the tree that is validated, and notes the edits that put it in normal form.
// An error ends the pass; faults are collected.
type reader struct {
	text    []byte
	decoder *jsontext.Decoder
	faults  governance.Faults
	edits   []edit
	members []member // of all the objects that are open

	values, checkedValues int
}

// edit replaces a range of the text.
type edit struct {
	start, end int
	with       []byte
}

type member struct{ name, value []byte }

func newReader(text []byte) *reader {
	return &reader{text: text, decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))}
}

func (r *reader) offset() int { return int(r.decoder.InputOffset()) }

// pointer is that of the name or value last read.
func (r *reader) pointer() string { return shortPointer(r.decoder.StackPointer()) }

func (r *reader) fault(code, predicate string) {
	at := r.pointer()
	r.faults.Add(at, code, "%s %s.", subject(at), predicate)
}

// edited returns the text with its edits, which were noted in order.
func (r *reader) edited() []byte {
	if len(r.edits) == 0 {
		return r.text
	}
	out, done := make([]byte, 0, len(r.text)), 0
	for _, e := range r.edits {
		out = append(append(out, r.text[done:e.start]...), e.with...)
		done = e.end
	}
	return append(out, r.text[done:]...)
}

// keep counts a value that goes into the tree.
func (r *reader) keep() error {
	if r.checkedValues++; r.checkedValues > maxCheckedValues {
		return tooManyValues(maxCheckedValues, "values outside its free-form parts")
	}
	return nil
}

func tooManyValues(limit int, what string) error {
	return governance.Refuse(governance.TooLarge, "", "TooManyValues", "The body has more than %d %s. Split it into smaller calls.", limit, what)
}

// value reads the next value. If it is opaque, only its type is kept.
func (r *reader) value(s *shape) (any, error) {
	if r.values++; r.values > maxValues {
		return nil, tooManyValues(maxValues, "values")
	}
	kind := r.decoder.PeekKind()
	if kind == '{' || kind == '[' {
		if _, err := r.decoder.ReadToken(); err != nil {
			return nil, err
		}
		if r.decoder.StackDepth() > maxDepth {
			return nil, malformed(r.pointer(), "TooDeep", "Values are nested more than %d deep at %s. Flatten them.", maxDepth, position(r.text, r.offset()-1))
		}
		if kind == '{' {
			return r.object(s)
		}
		return r.array(s)
	}
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	switch kind {
	case '"':
		return r.string(s, raw)
	case '0':
		return r.number(s, raw)
	case 'n':
		return nil, nil
	default:
		return kind == 't', nil
	}
}

// unquote returns the content of the string last read.
func (r *reader) unquote(raw []byte) ([]byte, error) {
	if bytes.IndexByte(raw, '\\') < 0 {
		return r.text[r.offset()-len(raw)+1 : r.offset()-1], nil
	}
	content, err := jsontext.AppendUnquote(nil, raw)
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, malformed(r.pointer(), "InvalidCharacter", `The text at %s has the character \u0000, which cannot be stored. Take it out.`, position(r.text, r.offset()-len(raw)))
	}
	return content, err
}

func (r *reader) string(s *shape, raw []byte) (any, error) {
	content, err := r.unquote(raw)
	if err != nil || s == opaque {
		return "", err
	}
	text := string(content)
	normal := s.normalText(text)
	if normal != text {
		quoted, err := jsontext.AppendQuote(nil, normal)
		r.edits = append(r.edits, edit{r.offset() - len(raw), r.offset(), quoted})
		return normal, err
	}
	return text, nil
}

func (r *reader) number(s *shape, raw []byte) (any, error) {
	if !sensibleNumber(raw) {
		return nil, malformed(r.pointer(), "InvalidNumber", "The number at %s has more than %d characters, or an exponent beyond %d. Send it as a string.",
			position(r.text, r.offset()-len(raw)), maxNumberLength, maxExponent)
	}
	normal := s.normalNumber(string(raw))
	if string(normal) != string(raw) {
		r.edits = append(r.edits, edit{r.offset() - len(raw), r.offset(), []byte(normal)})
	}
	return normal, nil
}

// sensibleNumber refuses what Postgres and exact arithmetic would spell out in full.
func sensibleNumber(number []byte) bool {
	if len(number) > maxNumberLength {
		return false
	}
	e := bytes.IndexAny(number, "eE")
	if e < 0 {
		return true
	}
	exponent, err := strconv.Atoi(string(number[e+1:]))
	return err == nil && -maxExponent <= exponent && exponent <= maxExponent
}

func (r *reader) array(s *shape) (any, error) {
	var items []any
	for r.decoder.PeekKind() != ']' {
		item, err := r.value(s.inner)
		if err != nil {
			return nil, err
		}
		if s != opaque {
			items = append(items, item)
			if err := r.keep(); err != nil {
				return nil, err
			}
		}
	}
	_, err := r.decoder.ReadToken()
	return items, err
}

func (r *reader) object(s *shape) (any, error) {
	var object map[string]any
	if s != opaque {
		object = map[string]any{}
	}
	first, kept := len(r.members), 0
	for r.decoder.PeekKind() != '}' {
		start := r.offset() // before the comma, if there is one
		raw, err := r.decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		name, err := r.unquote(raw)
		if err != nil {
			return nil, err
		}
		afterName := r.offset()
		if kept == 0 && len(r.members) > first && !r.isAbsent(s, name) {
			// The members before this one were dropped, so its comma goes too.
			r.edits = append(r.edits, edit{start: start, end: afterName - len(raw)})
		}
		if r.isAbsent(s, name) {
			_, err = r.value(opaque)
			r.edits = append(r.edits, edit{start: start, end: r.offset()})
		} else {
			kept++
			err = r.member(s, name, object)
		}
		if err != nil {
			return nil, err
		}
		r.members = append(r.members, member{name, r.text[afterName:r.offset()]})
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return nil, err
	}
	err := r.checkDuplicates(r.members[first:])
	r.members = r.members[:first]
	return object, err
}

// isAbsent tells whether the value to come is a field's null, which means absent.
func (r *reader) isAbsent(s *shape, name []byte) bool {
	field := s.fields[string(name)]
	return field != nil && r.decoder.PeekKind() == 'n' && !field.is("null")
}

// member reads the value of the member whose name was last read.
func (r *reader) member(s *shape, rawName []byte, object map[string]any) error {
	if s == opaque {
		_, err := r.value(opaque)
		return err
	}
	if err := r.keep(); err != nil {
		return err
	}
	name := string(rawName)
	inner, isField := s.fields[name]
	switch {
	case isField:
	case s.refuses(name):
		r.unknownField(s, name)
		_, err := r.value(opaque)
		return err
	case len(name) > maxKeyLength:
		return malformed(r.pointer(), "TooLong", "The key %s is longer than %d bytes. Shorten it.", quote(name), maxKeyLength)
	default:
		inner = s.inner
	}
	// The library checks keys too, but can report the wrong place for them.
	if s.keys != nil {
		for _, v := range violations(s.keys.Validate(name)) {
			r.faults.Add(r.pointer(), v.code, "The key %s %s.", quote(name), v.predicate)
		}
	}
	value, err := r.value(inner)
	if isField && inner.passesForAbsent(value) && !slices.Contains(s.required, name) {
		r.fault("InvalidFormat", errZeroGUID.Error())
	}
	object[name] = value
	return err
}

func (r *reader) unknownField(s *shape, name string) {
	advice := "Leave it out"
	switch {
	case name == "properties":
		advice = "ARM's properties are flattened here: move what it holds up one level"
	case len(r.faults) < maxFaults: // No advice is worked out for faults that nobody is shown.
		advice = suggest(name, s.names)
	}
	r.faults.Add(r.pointer(), "UnknownField", "There is no field %s here. %s.", quote(name), advice)
}

// checkDuplicates refuses a key that the object last read has with two values.
func (r *reader) checkDuplicates(members []member) error {
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	for i := 1; i < len(members); i++ {
		a, b := members[i-1], members[i]
		if bytes.Equal(a.name, b.name) && !sameValue(a.value, b.value) {
			name := clip(string(a.name))
			return malformed(governance.Pointer(r.pointer(), name), "DuplicateKey", "The key %q is given twice, with different values. Keep one.", name)
		}
	}
	return nil
}

// sameValue compares what follows two names: a colon and a value.
func sameValue(a, b []byte) bool {
	a, b = bytes.TrimLeft(a, ": \t\r\n"), bytes.TrimLeft(b, ": \t\r\n")
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}
