package blueprint

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// A sketch is a value of which parts may not be known. The start of an id is enough to say where it leads.
// In a sketch, unknown stands for any text, and unknownName for text without a slash.
const (
	unknown     = "\uFFFD"
	unknownName = "\uFFFC"
)

// destination is where a template is deployed, in sketches. Its group is empty for a subscription.
type destination struct{ subscription, group string }

func (d destination) id() string {
	if d.group == "" {
		return "/subscriptions/" + d.subscription
	}
	return "/subscriptions/" + d.subscription + "/resourceGroups/" + d.group
}

// newSketcher returns a reader that gives sketches. A policy's field('id') comes to evaluatedID.
func newSketcher(target Target, evaluatedID string) *templateReader {
	r := newTemplateReader(target)
	r.evaluator.Unknown = rawjson.Encode(unknown)
	here := func() destination { return r.scopes[len(r.scopes)-1].destination }
	funcs := r.evaluator.Funcs
	for _, name := range []string{"contains", "empty", "equals"} {
		funcs[name] = ifKnown(funcs[name])
	}
	for _, name := range []string{"uniquestring", "guid", "copyindex"} {
		funcs[name] = sketching(func([]string) string { return unknownName })
	}
	funcs["concat"], funcs["split"], funcs["createobject"] = sketchConcat, sketchSplit, sketchObject
	funcs["tolower"] = sketching(func(args []string) string { return strings.ToLower(args[0]) })
	funcs["format"] = sketching(sketchFormat)
	funcs["resourceid"] = sketching(func(args []string) string { return sketchResourceID(here(), args) })
	funcs["subscriptionresourceid"] = sketching(func(args []string) string { return sketchSubscriptionResourceID(here(), args) })
	funcs["extensionresourceid"] = sketching(func(args []string) string { return args[0] + providerPath(args[1:]) })
	funcs["tenantresourceid"] = sketching(providerPath)
	funcs["managementgroupresourceid"] = sketching(func([]string) string { return "/" })
	funcs["field"] = sketching(func(args []string) string {
		if strings.EqualFold(args[0], "id") {
			return evaluatedID
		}
		return unknown
	})
	funcs["subscription"] = returning(func() object {
		return object{"id": "/subscriptions/" + here().subscription, "subscriptionId": here().subscription, "tenantId": target.TenantID, "displayName": unknownName}
	})
	funcs["resourcegroup"] = returning(func() object {
		group := destination{here().subscription, cmp.Or(here().group, unknownName)}
		return object{"id": group.id(), "name": group.group, "location": unknownName}
	})
	funcs["deployment"] = returning(func() object { return object{"name": unknownName} })
	return r
}

// sketch is empty for a field that is not there.
func (f *templateReader) sketch(scope *templateScope, field any) string {
	if field == nil {
		return ""
	}
	return sketchOf(f.evaluate(scope, field))
}

func certain(sketch string) bool { return !strings.ContainsAny(sketch, unknown+unknownName) }

func sketchOf(value json.RawMessage) string {
	if text, ok := rawjson.Text(value); ok {
		return text
	}
	if rawjson.KindOf(value) == rawjson.Number {
		return string(value)
	}
	return unknown
}

func returning(value func() object) expr.Func {
	return func([]expr.Value) (expr.Value, error) { return expr.Value{JSON: rawjson.Encode(value())}, nil }
}

func ifKnown(function expr.Func) expr.Func {
	return func(args []expr.Value) (expr.Value, error) {
		if slices.ContainsFunc(args, func(arg expr.Value) bool { return !certain(string(arg.JSON)) }) {
			return expr.Value{}, expr.ErrLater
		}
		return function(args)
	}
}

// sketching makes a Func of a function of sketches. It is given at least one.
func sketching(function func([]string) string) expr.Func {
	return func(args []expr.Value) (expr.Value, error) {
		sketches := make([]string, max(len(args), 1))
		for i, arg := range args {
			sketches[i] = sketchOf(arg.JSON)
		}
		return expr.Value{JSON: rawjson.Encode(function(sketches))}, nil
	}
}

func sketchConcat(args []expr.Value) (expr.Value, error) {
	if slices.ContainsFunc(args, func(arg expr.Value) bool { return rawjson.KindOf(arg.JSON) == rawjson.Array }) {
		return expr.Concat(args)
	}
	return sketching(func(parts []string) string { return strings.Join(parts, "") })(args)
}

// sketchSplit splits ids. It stops at unknown text, after which the positions are not known.
func sketchSplit(args []expr.Value) (expr.Value, error) {
	if len(args) != 2 || sketchOf(args[1].JSON) != "/" {
		return expr.Value{}, expr.ErrLater
	}
	parts := strings.Split(sketchOf(args[0].JSON), "/")
	if cut := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(part, unknown) }); cut >= 0 {
		parts = append(parts[:cut], unknown)
	}
	return expr.Value{JSON: rawjson.Encode(parts)}, nil
}

func sketchObject(args []expr.Value) (expr.Value, error) {
	members := map[string]json.RawMessage{}
	for i := 0; i+1 < len(args); i += 2 {
		key := sketchOf(args[i].JSON)
		if !certain(key) {
			return expr.Value{}, expr.ErrLater
		}
		members[key] = args[i+1].JSON
	}
	return expr.Value{JSON: rawjson.Encode(members)}, nil
}

var formatItem = regexp.MustCompile(`\{[^{}]*\}`)

func sketchFormat(args []string) string {
	room := expr.MaxSize
	return formatItem.ReplaceAllStringFunc(args[0], func(item string) string {
		i, err := strconv.Atoi(item[1 : len(item)-1])
		if err != nil || i < 0 || i >= len(args)-1 || len(args[i+1]) > room {
			return unknown
		}
		room -= len(args[i+1])
		return args[i+1]
	})
}

// beforeType counts the arguments that come before a resource type, of which there are at most so many.
// If the type is not known, it assumes as many as there could be.
func beforeType(args []string, most int) int {
	if at := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }); at >= 0 && at <= most {
		return at
	}
	return max(min(most, len(args)-2), 0)
}

// sketchResourceID is resourceId([subscription], [group], type, names...).
func sketchResourceID(here destination, args []string) string {
	before := beforeType(args, 2)
	if before == 2 {
		here.subscription = args[0]
	}
	if before > 0 {
		here.group = args[before-1]
	}
	return here.id() + providerPath(args[before:])
}

// sketchSubscriptionResourceID is subscriptionResourceId([subscription], type, names...).
func sketchSubscriptionResourceID(here destination, args []string) string {
	before := beforeType(args, 1)
	if here.group = ""; before == 1 {
		here.subscription = args[0]
	}
	return here.id() + providerPath(args[before:])
}

// providerPath joins a type such as Microsoft.Sql/servers/databases with the names that follow it.
func providerPath(args []string) string {
	if len(args) == 0 {
		return "/" + unknown
	}
	types := strings.Split(strings.Trim(args[0], "/"), "/")
	if len(types) != len(args) {
		return "/" + unknown
	}
	path := "/providers/" + types[0]
	for i := 1; i < len(types); i++ {
		path += "/" + types[i] + "/" + args[i]
	}
	return path
}
