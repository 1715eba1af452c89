package blueprint

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const deploymentType = "Microsoft.Resources/deployments"

// object is a decoded part of an ARM template, whose keys ARM reads without
// regard to case. A nil object reads as empty.
type object map[string]any

func asObject(tree any) object {
	members, _ := tree.(map[string]any)
	return members
}

func decodeObject(raw json.RawMessage) object {
	tree, _ := rawjson.Decode(raw)
	return asObject(tree)
}

func (o object) get(key string) any {
	_, value, _ := rawjson.Find(o, key)
	return value
}

func (o object) object(key string) object { return asObject(o.get(key)) }

func (o object) text(key string) string {
	text, _ := o.get(key).(string)
	return text
}

// remove deletes a key in all its spellings.
func (o object) remove(key string) {
	for spelled := range o {
		if strings.EqualFold(spelled, key) {
			delete(o, spelled)
		}
	}
}

func (o object) set(key string, value any) {
	o.remove(key)
	o[key] = value
}

// ensure returns the object at a key, adding one if need be.
func (o object) ensure(key string) object {
	if o.object(key) == nil {
		o.set(key, map[string]any{})
	}
	return o.object(key)
}

// eachResource visits a template's resources and their children, but not those
// of its nested templates. Resources come as an array or by symbolic name.
func eachResource(parent object, pointer string, visit func(resource object, pointer string)) {
	step := func(tree any, key string) {
		if resource := asObject(tree); resource != nil {
			at := pointer + rawjson.Pointer("resources", key)
			visit(resource, at)
			eachResource(resource, at, visit)
		}
	}
	list, _ := parent.get("resources").([]any)
	for i, resource := range list {
		step(resource, strconv.Itoa(i))
	}
	named := parent.object("resources")
	for _, name := range sortedKeys(named) {
		step(named[name], name)
	}
}

func isSecure(declaration object) bool {
	return strings.HasPrefix(strings.ToLower(declaration.text("type")), "secure")
}
