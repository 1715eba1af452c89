package blueprint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// placer follows the fields and functions by which a template acts elsewhere.
// Their values are sure to be ids, so one that is not known may lead anywhere.
type placer struct {
	*templateReader
	survey *Survey
	// at is the pointer of what is being looked at.
	at string
}

// follow notes what a resource reaches: where it is deployed, the vaults that it takes secrets from, and what it reads.
// It returns where the resource goes, given where its template does.
func (p *placer) follow(scope *templateScope, to destination, resource, properties object, deployment bool, at string) destination {
	for key, value := range resource {
		if !strings.EqualFold(key, "resources") && (!deployment || !strings.EqualFold(key, "properties")) {
			p.followReads(scope, value, at)
		}
	}
	p.at = at
	p.place(p.sketch(scope, resource.get("scope")))
	if subscription, group := p.sketch(scope, resource.get("subscriptionId")), p.sketch(scope, resource.get("resourceGroup")); subscription+group != "" {
		if to.group = group; subscription != "" {
			to.subscription = subscription
		}
		p.place(to.id())
	}
	if !deployment {
		return to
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
	return to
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

// place notes where the sketch of an id leads. One that is relative stays in the deployment's own scope.
func (p *placer) place(id string) {
	path := strings.TrimLeft(id, "/ ")
	first, rest, more := strings.Cut(strings.ToLower(path), "/")
	second, _, _ := strings.Cut(rest, "/")
	start := first
	if cut := strings.IndexAny(first, unknown+unknownName); cut >= 0 {
		start = first[:cut]
	}
	mayBe := func(word string) bool { return first == word || !certain(first) && strings.HasPrefix(word, start) }
	switch {
	case id == "", !more && first != "" && !strings.Contains(first, unknown):
	case first == "subscriptions" && guid.MatchString(second):
		scope := knownScope(path)
		p.survey.reach(scope)
		p.survey.ActsIn = append(p.survey.ActsIn, scope.Container())
	case first == "microsoft.management":
		p.survey.reachAbove(knownScope("providers/"+path), p.at)
	case first == "", first == "providers":
		p.survey.reachAbove(knownScope(path), p.at)
	case slices.ContainsFunc([]string{"subscriptions", "providers", "microsoft.management"}, mayBe):
		p.survey.Unplaced = append(p.survey.Unplaced, p.at)
	}
}
