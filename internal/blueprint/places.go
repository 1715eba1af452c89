package blueprint

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// In a sketch of a value, unknown stands for any text, and unknownName for text without a slash.
const (
	unknown     = "\uFFFD"
	unknownName = "\uFFFC"
)

// placer works out which subscriptions a template reaches. Only the start of an
// id decides that, so it sketches values of which the rest is not known.
type placer struct {
	*templateReader
	survey *Survey
	home   string
	// at is the pointer of what is being looked at.
	at string
}

func newPlacer(target Target, survey *Survey) *placer {
	p := &placer{templateReader: newTemplateReader(target), survey: survey, home: "/subscriptions/" + target.SubscriptionID}
	p.evaluator.Unknown = rawjson.Encode(unknown)
	funcs := p.evaluator.Funcs
	for _, name := range []string{"contains", "empty", "equals"} {
		funcs[name] = ifKnown(funcs[name])
	}
	for _, name := range []string{"uniquestring", "guid", "copyindex"} {
		funcs[name] = sketching(func([]string) string { return unknownName })
	}
	funcs["tolower"] = sketching(func(args []string) string { return strings.ToLower(args[0]) })
	funcs["format"] = sketching(func(args []string) string {
		start, _, more := strings.Cut(args[0], "{")
		if more {
			return start + unknown
		}
		return start
	})
	// A subscription can be named only before a resource group, and before a type.
	funcs["resourceid"], funcs["subscriptionresourceid"] = p.resourceID(2), p.resourceID(1)
	funcs["extensionresourceid"] = sketching(func(args []string) string { return args[0] })
	funcs["tenantresourceid"] = sketching(func([]string) string { return "/" })
	funcs["managementgroupresourceid"] = funcs["tenantresourceid"]
	funcs["resourcegroup"] = constant(object{"id": p.home, "name": unknownName, "location": unknownName})
	funcs["deployment"] = constant(object{"name": unknownName})
	funcs["createobject"] = func(args []expr.Value) (expr.Value, error) {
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
	return p
}

func certain(sketch string) bool { return !strings.ContainsAny(sketch, unknown+unknownName) }

func sketchOf(value json.RawMessage) string {
	if text, ok := rawjson.Text(value); ok {
		return text
	}
	return unknown
}

func constant(value object) expr.Func {
	return func([]expr.Value) (expr.Value, error) { return expr.Value{JSON: rawjson.Encode(value)}, nil }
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

// resourceID sketches a function whose type comes at a position if a subscription comes first, and else earlier.
func (p *placer) resourceID(typeAt int) expr.Func {
	return sketching(func(args []string) string {
		if len(args) < typeAt+2 || slices.ContainsFunc(args[:typeAt], func(arg string) bool { return strings.Contains(arg, "/") }) {
			return p.home + "/" + unknown
		}
		return "/subscriptions/" + args[0] + "/" + unknown
	})
}

// follow notes what a resource reaches: where it is deployed, the vaults that it takes secrets from, and what it reads.
func (p *placer) follow(scope *templateScope, resource, properties object, deployment bool, at string) {
	for key, value := range resource {
		if !strings.EqualFold(key, "resources") && (!deployment || !strings.EqualFold(key, "properties")) {
			p.followReads(scope, value, at)
		}
	}
	p.at = at
	p.place(p.sketch(scope, resource.get("scope")))
	if subscription := p.sketch(scope, resource.get("subscriptionId")); subscription != "" {
		p.place("/subscriptions/" + subscription)
	}
	if !deployment {
		return
	}
	p.followReads(scope, properties.get("parameters"), at)
	passed := decodeObject(p.evaluate(scope, properties.get("parameters")))
	if properties.get("parametersLink") != nil || passed == nil && properties.get("parameters") != nil {
		p.place(unknown)
	}
	for _, wrapper := range passed {
		if reference := asObject(wrapper).get("reference"); reference != nil || asObject(wrapper) == nil {
			p.place(sketchOf(rawjson.Encode(asObject(reference).object("keyVault").get("id"))))
		}
	}
}

func (p *placer) followGrant(scope *templateScope, properties object, at string) {
	p.at = at
	p.place(p.sketch(scope, properties.get("scope")))
	p.place(p.sketch(scope, properties.get("delegatedManagedIdentityResourceId")))
}

// reading matches the functions with which ARM reads any resource, and its keys, with the deployer's token.
var reading = regexp.MustCompile(`(?i)\b(list\w*|reference)\s*\(`)

// followReads notes the resources that the expressions in a tree read.
func (p *placer) followReads(scope *templateScope, tree any, at string) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, member := range tree {
			p.followReads(scope, member, at)
		}
	case []any:
		for _, element := range tree {
			p.followReads(scope, element, at)
		}
	case string:
		if !expr.Is(tree) || !reading.MatchString(tree) {
			return
		}
		for _, call := range reading.FindAllStringSubmatch(tree, -1) {
			p.evaluator.Funcs[strings.ToLower(call[1])] = sketching(func(args []string) string {
				p.place(args[0])
				return unknown
			})
		}
		if p.at = at; p.evaluate(scope, tree) == nil {
			p.place(unknown)
		}
	}
}

// sketch is empty for a field that is not there.
func (p *placer) sketch(scope *templateScope, field any) string {
	if field == nil {
		return ""
	}
	return sketchOf(p.evaluate(scope, field))
}

// place notes where the sketch of an id leads. One that is relative stays in the deployment's own scope.
func (p *placer) place(id string) {
	first, rest, more := strings.Cut(strings.TrimLeft(strings.ToLower(id), "/ "), "/")
	second, _, _ := strings.Cut(rest, "/")
	start := first
	if cut := strings.IndexAny(first, unknown+unknownName); cut >= 0 {
		start = first[:cut]
	}
	mayBe := func(word string) bool { return first == word || !certain(first) && strings.HasPrefix(word, start) }
	switch {
	case id == "", strings.EqualFold("/"+first+"/"+second, p.home), !more && first != "" && !strings.Contains(first, unknown):
	case first == "subscriptions" && guid.MatchString(second):
		p.survey.Reaches = append(p.survey.Reaches, "/subscriptions/"+second)
	case first == "", first == "providers", first == "microsoft.management":
		p.survey.Above = append(p.survey.Above, p.at)
	case slices.ContainsFunc([]string{"subscriptions", "providers", "microsoft.management"}, mayBe):
		p.survey.Unplaced = append(p.survey.Unplaced, p.at)
	}
}
