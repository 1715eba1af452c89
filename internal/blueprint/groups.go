package blueprint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// requested is a placement, and its placeholder as the request spelled it.
type requested struct {
	Placement
	key string
}

func (b *binder) readPlacements(groups map[string]Placement) {
	for _, key := range sortedKeys(groups) {
		at := rawjson.Pointer("resourceGroups", key)
		_, group, ok := rawjson.Find(b.groups, key)
		if !ok {
			b.add(at, CodeInvalidResourceGroup, "the blueprint has no such placeholder; %s", params.Suggest(key, sortedKeys(b.groups)))
		} else if first, twice := b.placements[group]; twice {
			b.add(at, CodeInvalidResourceGroup, "%q is the same placeholder; give it once", first.key)
		} else {
			b.placements[group] = requested{groups[key], key}
		}
	}
}

// groupField is the name or the location of a resource group.
type groupField struct {
	name, rule string
	valid      namePattern
	normalize  func(string) string
}

var (
	nameField = groupField{
		"name", "1 to 90 letters, digits and _ - . ( ), not ending in a dot",
		namePattern{regexp.MustCompile(`^[\pL\pN_().-]*[\pL\pN_()-]$`), 90}, strings.TrimSpace,
	}
	locationField = groupField{
		"location", "an Azure region, such as westeurope", namePattern{regexp.MustCompile(`^[a-z0-9]+$`), 64},
		func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) },
	}
)

// place works out where a resource group is, once. It returns nil for no group,
// and for one that is not known.
func (b *binder) place(group *unit) *Placement {
	if _, done := b.placed[group]; !done && group != nil {
		b.placed[group] = nil
		asked := b.placements[group]
		name, usual := b.field(group, nameField, asked.Name, ""), ""
		if b.target != nil {
			usual = cmp.Or(b.target.Groups[strings.ToLower(name)], b.target.Location)
		}
		if location := b.field(group, locationField, asked.Location, usual); name != "" && location != "" {
			b.placed[group] = &Placement{name, location}
		}
	}
	return b.placed[group]
}

func (b *binder) groupValue(group *unit) (expr.Value, error) {
	if place := b.place(group); place != nil {
		return expr.Value{JSON: rawjson.Encode(place)}, nil
	}
	return expr.Value{}, expr.ErrLater
}

// field returns the blueprint's value, the request's or the usual one, or "" if it is
// not known. Which of the first two Azure preferred is not documented, so they must agree.
func (b *binder) field(group *unit, f groupField, asked, usual string) string {
	asked = f.normalize(asked)
	request := rawjson.Pointer("resourceGroups", cmp.Or(b.placements[group].key, group.name), f.name)
	template, fixed := group.fields[f.name]
	if !fixed {
		if b.target == nil {
			return ""
		}
		if asked = cmp.Or(asked, f.normalize(usual)); !f.valid.allows(asked) {
			b.add(request, CodeInvalidResourceGroup, "the blueprint leaves the %s of %s to the assignment; give %s", f.name, group.name, f.rule)
			return ""
		}
		return asked
	}
	at := group.pointer + "/" + f.name
	value, ok := known(b.reduce(at, template))
	text, _ := rawjson.Text(value.JSON)
	switch text = f.normalize(text); {
	case !ok:
	case !f.valid.allows(text):
		b.blame(at, value.Origin, CodeInvalidResourceGroup, fmt.Sprintf("a resource group's %s must be %s, not %s", f.name, f.rule, rawjson.Brief(value.JSON)))
	case asked != "" && !strings.EqualFold(asked, text):
		wayOut := "leave it out"
		if value.Origin != "" {
			wayOut += ", or change the parameter " + value.Origin
		}
		b.add(request, CodeInvalidResourceGroup, "the blueprint sets this %s to %q; %s", f.name, text, wayOut)
	default:
		return text
	}
	return ""
}

func (b *binder) bindTags(n *Node, u *unit) {
	at := u.pointer + "/tags"
	if value, ok := known(b.reduce(at, u.fields["tags"])); ok && json.Unmarshal(value.JSON, &n.Tags) != nil {
		b.blame(at, value.Origin, CodeInvalidResourceGroup, "tags must be an object whose values are strings")
	}
}

// mergeGroups keeps one node for placeholders that name the same resource
// group. What waited for a later one waits for the first, and for all that the
// later one waited for.
func (b *binder) mergeGroups(nodes []Node) []Node {
	var kept []Node
	first, replaced := map[string]int{}, map[string][]string{}
	for _, n := range nodes {
		var needs []string
		for _, id := range n.DependsOn {
			if others, merged := replaced[id]; merged {
				needs = append(needs, others...)
			} else {
				needs = append(needs, id)
			}
		}
		slices.Sort(needs)
		n.DependsOn = slices.Compact(needs)
		if n.Kind == KindResourceGroup && n.ResourceGroup != "" {
			if i, twice := first[strings.ToLower(n.ResourceGroup)]; twice {
				b.mergeGroup(&kept[i], n)
				replaced[n.ID] = append(n.DependsOn, kept[i].ID)
				continue
			}
			first[strings.ToLower(n.ResourceGroup)] = len(kept)
		}
		kept = append(kept, n)
	}
	return kept
}

func (b *binder) mergeGroup(into *Node, other Node) {
	agree := into.Location == other.Location
	for _, tag := range sortedKeys(other.Tags) {
		if _, value, set := rawjson.Find(into.Tags, tag); set {
			agree = agree && value == other.Tags[tag]
		} else {
			put(&into.Tags, tag, other.Tags[tag])
		}
	}
	if !agree {
		b.add(rawjson.Pointer("resourceGroups", other.Name), CodeInvalidResourceGroup,
			"%s and %s are both named %s, but differ in location or tags; give them different names", into.Name, other.Name, other.ResourceGroup)
	}
}
