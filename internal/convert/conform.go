package convert

import (
	"reflect"
	"strings"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// conform spells a value's fields as the API does, drops the empty ones that it
// does not have, and refuses any other. Judging values is left to the service.
func (c *converter) conform(n *node, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer:
		c.conform(n, t.Elem())
	case reflect.String:
		if typed, ok := n.document.Unquoted(n.pointer); ok && as[string](n) == "" {
			n.value = typed
		}
	case reflect.Slice:
		if t != reflect.TypeFor[client.JSON]() {
			for _, element := range n.elements() {
				c.conform(element, t.Elem())
			}
		}
	case reflect.Struct:
		c.conformFields(n, t)
	}
}

func (c *converter) conformFields(n *node, t reflect.Type) {
	declared := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		declared[name] = field.Type
	}
	if n.members() == nil {
		c.fault(n, "it must be an object")
		return
	}
	kept := object{}
	for _, key := range n.keys() {
		member := n.members()[key]
		switch name, fieldType, known := rawjson.Find(declared, key); {
		case member.value == nil, !known && member.empty():
		case !known:
			c.fault(member, "a request has no place for the field %q; correct its name, or delete it if it can go", rawjson.Brief(key))
		case kept[name] != nil:
			c.fault(member, "%s is given twice; keep one", name)
		default:
			c.conform(member, fieldType)
			kept[name] = member
		}
	}
	n.value = kept
}
