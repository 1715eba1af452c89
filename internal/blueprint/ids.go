package blueprint

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// idFinder finds the ids among a template's values, such as the workspace that a resource
// sends its logs to. Any value could be one, so it notes only what looks like one.
type idFinder struct {
	*templateReader
	survey *Survey
	// at is the pointer of what is being looked at.
	at string
}

func newIDFinder(reader *templateReader, survey *Survey) *idFinder {
	f := &idFinder{templateReader: reader, survey: survey}
	// An id may pass through a function that cannot be worked out, such as one side of an if.
	reader.evaluator.Skipped = func(args []expr.Value) {
		for _, arg := range args {
			f.inValue(arg.JSON)
		}
	}
	return f
}

// inTemplate looks at the parts of a template that are not its resources.
func (f *idFinder) inTemplate(scope *templateScope, template object, pointer string) {
	for name := range template.object("parameters") {
		f.at = pointer + rawjson.Pointer("parameters", name)
		f.inValue(rawjson.Encode(map[string]json.RawMessage{name: f.parameter(scope, name)}))
	}
	for _, section := range []string{"variables", "functions", "outputs"} {
		f.inTree(scope, template.get(section), pointer+"/"+section)
	}
}

// inResource leaves a resource's children, and a deployment's template, to their own turns.
func (f *idFinder) inResource(scope *templateScope, resource object, deployment bool, at string) {
	for key, value := range resource {
		switch key = strings.ToLower(key); {
		case key == "resources", key == "dependson", isRemark(key):
		case key == "properties" && deployment && asObject(value) != nil:
			f.inTree(scope, asObject(value).get("parameters"), at)
		default:
			f.inTree(scope, value, at)
		}
	}
}

// inTree looks at what the expressions in a tree come to.
func (f *idFinder) inTree(scope *templateScope, tree any, at string) {
	f.at = at
	eachText(tree, "", func(key, text string) {
		if !expr.Is(text) {
			f.inText(key, text)
		} else if value := f.evaluate(scope, text); value != nil {
			f.inMember(key, value)
		} else {
			f.survey.Hidden = append(f.survey.Hidden, at)
		}
	})
}

func (f *idFinder) inValue(value json.RawMessage) { f.inMember("", value) }

func (f *idFinder) inMember(key string, value json.RawMessage) {
	tree, _ := rawjson.Decode(value) // what is not known has no text
	eachText(tree, key, f.inText)
}

func (f *idFinder) inText(key, text string) {
	if subscription, err := armid.ParseGUID(text); err == nil && strings.HasSuffix(strings.ToLower(key), "subscriptionid") {
		f.survey.mention(armid.SubscriptionScope(subscription))
	}
	for _, id := range idsIn(text) {
		switch scope := knownScope(id); {
		case scope.Level() < armid.Subscription && hasPrefixFold(id, "providers/"):
			f.survey.reachAbove(scope, f.at)
		case scope.Level() < armid.Subscription:
			f.survey.Unplaced = append(f.survey.Unplaced, f.at)
		case definitionID.MatchString(id):
			f.survey.mention(scope)
		default:
			f.survey.reach(scope)
		}
	}
}

// mentionAll notes the subscriptions that are written out in a tree, even where they are not used. ARM is sent it all.
func (s *Survey) mentionAll(tree any) {
	for key, member := range asObject(tree) {
		if !isRemark(key) {
			s.mentionAll(key)
			s.mentionAll(member)
		}
	}
	elements, _ := tree.([]any)
	for _, element := range elements {
		s.mentionAll(element)
	}
	text, _ := tree.(string)
	for _, id := range idsIn(text) {
		s.mention(knownScope(id))
	}
}

// isRemark reports whether a key is for people, who write made-up ids there as examples.
func isRemark(key string) bool {
	return slices.Contains([]string{"metadata", "comments", "description"}, strings.ToLower(key))
}

// eachText visits each string in a tree with the key that it is under. Keys are visited too, since they can be ids.
func eachText(tree any, key string, visit func(key, text string)) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, member := range tree {
			visit("", key)
			eachText(member, key, visit)
		}
	case []any:
		for _, element := range tree {
			eachText(element, key, visit)
		}
	case string:
		visit(key, tree)
	}
}

var (
	// idStart matches up to the start of an id, which may be in a URL. Its groups are what comes before, and that start.
	idStart = regexp.MustCompile(`(?i)^(|.*?/)(subscriptions/(?:` + guidPattern + `|[^/]*[` + unknown + unknownName + `])|providers/Microsoft\.Management/managementGroups/)`)
	// definitionID matches what is only referred to. Nothing happens where it is stored.
	definitionID = regexp.MustCompile(`(?i)/providers/Microsoft\.Authorization/(role|policy|policySet)Definitions(/[^/]*)?$`)
	// typePath matches the start of a resource's path. Service Bus and API Management have subscriptions of their own there.
	typePath = regexp.MustCompile(`(?i)(^|/)(microsoft\.\w+|providers)/`)
)

// idsIn returns the ids of subscriptions, management groups and what is in them, without their first slash.
func idsIn(text string) (ids []string) {
	if lower := strings.ToLower(text); !strings.Contains(lower, "subscriptions/") && !strings.Contains(lower, "managementgroups/") {
		return nil
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"',;=?&|<>[]{}\`, r) }) {
		match := idStart.FindStringSubmatch(word)
		if match == nil || typePath.MatchString(match[1]) || !certain(match[1]) && !certain(match[2]) {
			continue
		}
		ids = append(ids, word[len(match[1]):])
	}
	return ids
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// knownScope returns the narrowest scope that is sure to hold what the sketch of an id names.
func knownScope(id string) armid.Scope {
	const mostSegments, guidLength = 32, 36
	segments := strings.Split(strings.Trim(id, "/"), "/")
	segments = segments[:min(len(segments), mostSegments)]
	// Whatever follows a whole GUID cannot make it another.
	if len(segments) > 1 && strings.EqualFold(segments[0], "subscriptions") && len(segments[1]) > guidLength {
		segments = []string{segments[0], segments[1][:guidLength]}
	}
	for n := len(segments); ; n-- {
		// A sketch's marks are in no scope, so they end it.
		if text := "/" + strings.Join(segments[:n], "/"); certain(text) {
			if scope, err := armid.ParseScope(text); err == nil {
				return scope
			}
		}
	}
}
