package azuresim

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// object is a stored resource. It never changes: a write stores a new one.
type object struct {
	path
	raw json.RawMessage
	// effective is when a role assignment or a delegation starts to give access.
	effective time.Time
	// attachment is what only a POST shows: a stack's template, or a remediation's deployments.
	attachment json.RawMessage

	once    sync.Once
	decoded any
}

// envelope is the part that all resources have.
type envelope struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Type string `json:"type"`
}

func envelopeOf(id, armType string) envelope {
	return envelope{ID: id, Name: id[strings.LastIndex(id, "/")+1:], Type: armType}
}

func newObject(id string, body any) *object { return &object{path: parsePath(id), raw: encode(body)} }

// view decodes an object once. The result is shared: copy it before changing it.
// A planted object of the wrong shape gives the fields that fit.
func view[T any](o *object) *T {
	o.once.Do(func() { o.decoded = decodeLeniently[T](o.raw) })
	if decoded, ok := o.decoded.(*T); ok {
		return decoded
	}
	return decodeLeniently[T](o.raw)
}

func decodeLeniently[T any](raw []byte) *T {
	decoded := new(T)
	_ = decode(raw, decoded)
	return decoded
}

// decode keeps the digits of free-form numbers.
func decode(raw []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// encode is for the simulator's own types, which always marshal.
func encode(value any) json.RawMessage {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return raw
}

// shelf holds the objects of one subscription, or those of a tenant that are
// in no subscription.
type shelf struct {
	byType map[string]map[string]*object
	// grants indexes role assignments by principal.
	grants map[string][]*object
	// stale holds what reads still see of keys written lately; nil is "not there yet".
	stale map[string]*object
}

func (s *shelf) ofType(armType string) map[string]*object { return s.byType[strings.ToLower(armType)] }

func (s *shelf) get(p path) *object { return s.ofType(p.armType)[p.key] }

// seen is get as a lagging replica answers it.
func (s *shelf) seen(p path) *object {
	if old, ok := s.stale[p.key]; ok {
		return old
	}
	return s.get(p)
}

// selection is the objects of a type or, more narrowly, one principal's role assignments.
type selection struct{ armType, principal string }

// allSeen lists a selection as a lagging replica does.
func (s *shelf) allSeen(wanted selection) iter.Seq[*object] {
	current := maps.Values(s.ofType(wanted.armType))
	if wanted.principal != "" {
		current = slices.Values(s.grants[wanted.principal])
	}
	return func(yield func(*object) bool) {
		for o := range current {
			if _, lags := s.stale[o.key]; !lags && !yield(o) {
				return
			}
		}
		for _, old := range s.stale {
			if old != nil && old.is(wanted.armType) && (wanted.principal == "" || view[roleAssignment](old).principal() == wanted.principal) && !yield(old) {
				return
			}
		}
	}
}

func (s *shelf) countAt(armType, scopeKey string) int {
	n := 0
	for _, o := range s.ofType(armType) {
		if strings.EqualFold(o.scope, scopeKey) {
			n++
		}
	}
	return n
}

func (s *shelf) add(o *object) {
	kind := strings.ToLower(o.armType)
	if s.byType == nil {
		s.byType, s.grants, s.stale = map[string]map[string]*object{}, map[string][]*object{}, map[string]*object{}
	}
	if s.byType[kind] == nil {
		s.byType[kind] = map[string]*object{}
	}
	s.byType[kind][o.key] = o
	if o.is(typeRoleAssignment) {
		principal := view[roleAssignment](o).principal()
		s.grants[principal] = append(s.grants[principal], o)
	}
}

func (s *shelf) drop(o *object) {
	delete(s.ofType(o.armType), o.key)
	if o.is(typeRoleAssignment) {
		principal := view[roleAssignment](o).principal()
		s.grants[principal] = slices.DeleteFunc(s.grants[principal], func(other *object) bool { return other == o })
		if len(s.grants[principal]) == 0 {
			delete(s.grants, principal)
		}
	}
}
