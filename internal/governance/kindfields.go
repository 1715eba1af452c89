package governance

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"github.com/tenantry/tenantry/internal/api"
)

// The generated types have one field for each kind. These functions find it by
// its JSON name, so that no code lists the kinds again.

// carrier is a generated type with a field for each kind.
type carrier interface {
	api.RequestInput | api.RolloutRequest | api.Request | api.Assignment
}

// KindsIn returns the kinds that a request names. A valid one names exactly one.
func KindsIn[T carrier](request *T) []*Kind {
	return KindsWhere(func(kind *Kind) bool {
		field := fieldNamed(reflect.ValueOf(request).Elem(), string(kind.Name))
		return field.IsValid() && !field.IsNil()
	})
}

// CopyKinds gives one request the kinds' fields of another.
func CopyKinds[To, From carrier](to *To, from *From) {
	for _, kind := range KindsIn(from) {
		name := string(kind.Name)
		fieldNamed(reflect.ValueOf(to).Elem(), name).Set(fieldNamed(reflect.ValueOf(from).Elem(), name))
	}
}

// Text returns a text field, such as scope, of the kind in a request. It is "" if the kind has no such field.
func (k *Kind) Text(in *api.RequestInput, name string) string {
	if field := fieldNamed(k.content(in).Elem(), name); field.IsValid() {
		return field.String()
	}
	return ""
}

// Parameters returns where a request keeps the values that overrides replace, or nil.
func (k *Kind) Parameters(in *api.RequestInput) *api.Parameters {
	if !k.Overridable {
		return nil
	}
	return fieldNamed(k.content(in).Elem(), "parameters").Addr().Interface().(*api.Parameters)
}

// ContentType is the generated type of the kind's field.
func (k *Kind) ContentType() reflect.Type { return k.content(&api.RequestInput{}).Type().Elem() }

// EditIDs replaces the scope and each of the kind's IDs in a request. What the request shared with others is left as it was.
func (k *Kind) EditIDs(in *api.RequestInput, edit func(string) string) {
	for _, path := range append([]string{"scope"}, k.IDs...) {
		editAt(k.content(in), strings.Split(path, "."), edit)
	}
}

func (k *Kind) content(in *api.RequestInput) reflect.Value {
	return fieldNamed(reflect.ValueOf(in).Elem(), string(k.Name))
}

// editAt edits the texts at a path of JSON names, and copies all that lies on the way.
func editAt(value reflect.Value, path []string, edit func(string) string) {
	if !value.IsValid() || value.IsZero() {
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		copied := reflect.New(value.Type().Elem())
		copied.Elem().Set(value.Elem())
		value.Set(copied)
		editAt(copied.Elem(), path, edit)
	case reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		for i := range value.Len() {
			editAt(value.Index(i), path, edit)
		}
	case reflect.Struct:
		editAt(fieldNamed(value, path[0]), path[1:], edit)
	case reflect.Map: // parameters, or identities by their ids
		edited := map[string]json.RawMessage{}
		for key, raw := range value.Seq2() {
			edited[edit(key.String())] = json.RawMessage(edit(string(raw.Bytes())))
		}
		value.Set(reflect.ValueOf(edited))
	default:
		value.SetString(edit(value.String()))
	}
}

// fieldIndexes has, for each struct type, the index of each field by its JSON name.
var fieldIndexes sync.Map

// fieldNamed returns a struct's field by its JSON name, or the zero Value.
func fieldNamed(object reflect.Value, name string) reflect.Value {
	indexes, known := fieldIndexes.Load(object.Type())
	if !known {
		byName := map[string]int{}
		for field := range object.Type().Fields() {
			jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			byName[jsonName] = field.Index[0]
		}
		indexes, _ = fieldIndexes.LoadOrStore(object.Type(), byName)
	}
	if index, found := indexes.(map[string]int)[name]; found {
		return object.Field(index)
	}
	return reflect.Value{}
}
