package kinds

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
)

const tagsOutput = "tags"

// resourceGroup is what a write of a resource group replaces.
type resourceGroup struct {
	Location  string            `json:"location"`
	ManagedBy string            `json:"managedBy,omitzero"`
	Tags      map[string]string `json:"tags"`
}

func groupOf(object json.RawMessage) resourceGroup {
	var group resourceGroup
	if _ = json.Unmarshal(object, &group); group.Tags == nil { // what does not fit is left zero
		group.Tags = map[string]string{}
	}
	return group
}

var resourceGroups = &Resource{
	Type:     armid.ResourceGroupType,
	Strategy: shared{},
	fields: []field{
		{name: "location", top: true, normal: region, immutable: true},
		{name: "tags", top: true, givesOutputs: true},
	},
	// A write replaces all tags, whose names ARM matches without case.
	merge: func(want, have json.RawMessage) json.RawMessage {
		wanted, merged := groupOf(want), groupOf(have)
		spelled := map[string]string{}
		for name := range merged.Tags {
			spelled[strings.ToLower(name)] = name
		}
		for name, value := range wanted.Tags {
			if existing, ok := spelled[strings.ToLower(name)]; ok {
				name = existing
			}
			merged.Tags[name] = value
		}
		merged.Location = wanted.Location
		return encode(merged)
	},
	learn: func(_ *governance.Object, object json.RawMessage) api.Outputs {
		return api.Outputs{tagsOutput: encode(groupOf(object).Tags)}
	},
}

// addGroup adds a resource group, and its lock if the assignment has locks.
func (b *assigning) addGroup(n *blueprint.Node, scope armid.Scope, part governance.Step) {
	existing := b.site.Groups[strings.ToLower(n.ResourceGroup)]
	if existing != "" && existing != n.Location {
		b.fault(governance.Pointer("/resourceGroups", n.Name), "ResourceGroupElsewhere",
			"%s exists in %s, and Azure cannot move it to %s. Ask for that location, or for another name.", n.ResourceGroup, existing, n.Location)
	}
	if existing == "" || len(n.Tags) > 0 || b.in.Locks != nil {
		b.need("/scope", scope, blueprint.GroupWrite)
	}
	wanted := resourceGroup{Location: n.Location, Tags: map[string]string{}}
	maps.Copy(wanted.Tags, n.Tags)
	step := part
	// As a prerequisite it can serve several blueprints, each with tags of its own.
	step.Prerequisite, step.Object = true, governance.Object{
		Kind: api.KindBlueprintAssignment, Resource: armid.ResourceGroupType, Scope: b.subscription, Name: n.ResourceGroup,
		Body: encode(wanted), Summary: "Resource group " + n.ResourceGroup, Auxiliary: true,
	}
	if position := b.add(step); b.in.Locks != nil {
		b.lockGroup(n, part, position)
	}
}

// keepShared corrects the forecast of a request's endings: what is shared is let go, and never deleted.
func keepShared(r *governance.Request) {
	for position, step := range r.Steps() {
		if step.Goal == governance.Absent && ResourceOf(step.Resource).Shared() {
			r.Progress[position].Action = api.ActionNone
		}
	}
}
