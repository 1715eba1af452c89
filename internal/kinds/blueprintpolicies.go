package kinds

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

const (
	// partKey is the metadata that ties a policy assignment to its artifact, whatever name it has.
	partKey = "tenantryBlueprintPart"
	// ARM's limits for a policy assignment, which are below those for an artifact.
	longestDisplayName, longestDescription = 128, 512
)

// fetchPolicies reads the built-in definitions at the same time, so that each artifact finds its own cached.
func (b *assigning) fetchPolicies(nodes []blueprint.Node) {
	var ids []armid.ID
	for i := range nodes {
		if id, err := armid.ParseID(nodes[i].PolicyDefinitionID, armid.PolicyDefinition, armid.PolicySetDefinition); err == nil && !isCustom(id) {
			ids = append(ids, id)
		}
	}
	b.policies("/version", ids...)
}

// addPolicy adds a policy artifact's assignment, and its identity's grants.
func (b *assigning) addPolicy(n *blueprint.Node, scope armid.Scope, part governance.Step) {
	pinned := b.assignedDefinition("/version", scope, &api.PolicyAssignment{PolicyDefinitionID: n.PolicyDefinitionID})
	if pinned == nil {
		return
	}
	policy, id := pinned.Policy, pinned.ID
	// ARM cannot change an assignment's definition, so another definition is another part.
	key := b.partName(n.Name, id.Key())
	in := api.PolicyAssignment{
		Name: key, PolicyDefinitionID: n.PolicyDefinitionID, Metadata: encode(members{partKey: encode(key)}), Parameters: api.Parameters{},
		DisplayName: new(clip(cmp.Or(n.DisplayName, n.Name), longestDisplayName)),
	}
	if n.Description != "" {
		in.Description = new(clip(n.Description, longestDescription))
	}
	for name, value := range n.Parameters {
		in.Parameters[name] = encode(members{"value": value})
	}
	placeholders := b.latePolicyParameters(n, policy, &in, &part)
	var location string
	if there := b.standingFor(n, scope, policy, key); there != nil {
		in.Name, location = there.Name, there.Location
	}
	if b.needsIdentity(policy) {
		in.Identity, in.Location = b.in.Identity, cmp.Or(location, b.site.Location)
	}
	b.sources[n.Name] = source{Known: encode(map[string]string{
		"policyAssignmentId": armid.ID{Scope: scope, Type: armid.PolicyAssignment, Name: in.Name}.String(), "policyAssignmentName": in.Name, "policyDefinitionId": id.String(),
	})}

	b.need("/scope", scope, string(armid.PolicyAssignment)+"/write")
	position, ok := b.assignPolicy(scope, in, part)
	if !ok {
		return
	}
	step := &b.plan.Steps[position]
	for name, text := range placeholders {
		// With no spec of its own, the assignment takes one from the body as it turns out.
		step.Body, step.Spec = setMember(step.Body, strings.Split(parameterPointer(name), "/")[1:], encode(members{"value": encode(text)})), nil
	}
	b.shareGrants(n, position)
}

func clip(text string, longest int) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), longest)])
}

func parameterPointer(name string) string { return governance.Pointer("/properties/parameters", name) }

// needsIdentity reports whether ARM may demand an identity for a policy, whatever its parameters.
func (b *assigning) needsIdentity(policy *azure.Policy) bool {
	ids := make([]armid.ID, len(policy.Members))
	for i, member := range policy.Members {
		ids[i] = member.Definition
	}
	definitions, _ := b.policies("/version", ids...)
	return slices.ContainsFunc(append(definitions, policy), func(d *azure.Policy) bool { return d != nil && (len(d.Roles) > 0 || remediating(d.Effect)) })
}

// latePolicyParameters gives each parameter that is not known yet a stand-in, with which the rest can
// be checked, and a late value that is checked when it comes. It returns what the plan shows in their place.
func (b *assigning) latePolicyParameters(n *blueprint.Node, policy *azure.Policy, in *api.PolicyAssignment, part *governance.Step) map[string]string {
	placeholders := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(n.Deferred)) {
		declared, ok := policy.Parameters.Lookup(name)
		if !ok {
			b.parameterFaults("/parameters", []params.Fault{policy.Parameters.Unknown(name)})
			continue
		}
		placeholders[declared.Name] = placeholderFor(n.Deferred[name])
		in.Parameters[name] = encode(members{"value": standIn(declared, placeholders[declared.Name])})
		part.Late = append(part.Late, b.lateValue(parameterPointer(declared.Name), lateInput{
			Node: blueprint.Node{Name: n.Name, Kind: n.Kind, Deferred: map[string]blueprint.Deferred{declared.Name: n.Deferred[name]}},
			Declared: encode(map[string]any{declared.Name: struct {
				Type          string            `json:"type"`
				AllowedValues []json.RawMessage `json:"allowedValues,omitempty"`
				Schema        json.RawMessage   `json:"schema,omitempty"`
			}{declared.TypeName(), declared.AllowedValues, declared.Schema}}),
		}))
		if declared.AssignPermissions {
			b.warn("A plan must show every grant, and %s is not known yet. So the identity gets its roles at the policy's scope only.", declared.Name)
		}
	}
	return placeholders
}

// standIn returns a value that fits a declaration, and that names no scope at which roles would be granted.
func standIn(declared *params.Declaration, text string) json.RawMessage {
	candidates := slices.Concat(declared.AllowedValues, []json.RawMessage{encode(text)}, []json.RawMessage{
		declared.Default, json.RawMessage(`[]`), json.RawMessage(`{}`), json.RawMessage(`0`), json.RawMessage(`false`), json.RawMessage(`"2000-01-01T00:00:00Z"`),
	})
	for _, candidate := range candidates {
		if candidate != nil && declared.Check(candidate) == nil {
			return candidate
		}
	}
	return encode(text)
}

// standingPolicy is a policy assignment that is in Azure.
type standingPolicy struct {
	envelope[assignedPolicy]
	object json.RawMessage
}

func (s *standingPolicy) part() (key string) {
	_ = json.Unmarshal(membersOf(s.Properties.Metadata)[partKey], &key) // no key is ""
	return key
}

// standingFor returns the assignment that an artifact has already or is to take over, or nil.
// Azure's service gave them names that cannot be worked out, so they are matched by scope and content.
func (b *assigning) standingFor(n *blueprint.Node, scope armid.Scope, policy *azure.Policy, key string) *standingPolicy {
	for _, held := range b.parts {
		if held.Resource != armid.PolicyAssignment || !held.Scope.Equal(scope) {
			continue
		}
		if there := (&standingPolicy{envelope: open[assignedPolicy](held.Body)}); there.part() == key {
			there.Name = held.Name
			return there
		}
	}
	standing := b.standingAt(n, scope)
	// It was released, or the database was restored.
	if i := slices.IndexFunc(standing, func(s standingPolicy) bool { return s.part() == key }); i >= 0 {
		return &standing[i]
	}
	others := func(s standingPolicy) bool {
		return metadataMark(s.object) == "" && strings.EqualFold(s.Properties.PolicyDefinitionID, policy.ID.String())
	}
	i := slices.IndexFunc(standing, func(s standingPolicy) bool { return others(s) && sameEffect(n, policy, &s) })
	switch near := slices.IndexFunc(standing, others); {
	case i >= 0 && b.plan.Adopt:
		match := standing[i]
		b.standing[scope.Key()] = slices.Delete(standing, i, i+1) // no other artifact may take it too
		b.warn(takesOver, match.ID)
		return &match
	case i >= 0:
		b.warn("%s assigns the same policy with the same values. Ask with adopt to take it over, or there will be two.", standing[i].ID)
	case near >= 0 && b.plan.Adopt:
		b.warn("%s assigns the same policy with other settings, so it is not taken over, and stays beside the new one.", standing[near].ID)
	}
	return nil
}

// standingAt lists the policy assignments at exactly a node's scope, once.
func (b *assigning) standingAt(n *blueprint.Node, scope armid.Scope) []standingPolicy {
	standing, listed := b.standing[scope.Key()]
	if listed || (n.ResourceGroup != "" && b.site.Groups[strings.ToLower(n.ResourceGroup)] == "") {
		return standing
	}
	objects, err := b.arm.RecentList(b.ctx, azure.Query{Type: armid.PolicyAssignment, Scope: scope, AtScope: true}, b.maxAge)
	b.answered("/scope", err)
	for _, object := range objects {
		standing = append(standing, standingPolicy{open[assignedPolicy](object), object})
	}
	b.standing[scope.Key()] = standing
	return standing
}

// sameEffect reports whether an assignment of a policy does what an artifact would, as far as that is known yet.
func sameEffect(n *blueprint.Node, policy *azure.Policy, there *standingPolicy) bool {
	have := &there.Properties
	if len(have.NotScopes)+len(have.Overrides)+len(have.ResourceSelectors) > 0 ||
		!strings.EqualFold(cmp.Or(string(have.EnforcementMode), "Default"), "Default") {
		return false
	}
	wanted, actual := map[string]json.RawMessage{}, membersOf(parameterValues(have.Parameters))
	for name, value := range n.Parameters {
		wanted[strings.ToLower(name)] = value
	}
	for name := range n.Deferred {
		wanted[strings.ToLower(name)] = actual[strings.ToLower(name)]
	}
	return !slices.ContainsFunc(policy.Parameters.All(), func(declared *params.Declaration) bool {
		effective := func(values map[string]json.RawMessage) json.RawMessage {
			if value := values[strings.ToLower(declared.Name)]; value != nil {
				return value
			}
			return declared.Default
		}
		return !params.Equal(effective(wanted), effective(actual))
	})
}
