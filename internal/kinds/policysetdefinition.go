package kinds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const mostInitiativeParameters = 400

type definedInitiative struct {
	defined
	Members []api.PolicySetMember `json:"policyDefinitions"`
	Groups  []json.RawMessage     `json:"policyDefinitionGroups,omitempty"`
}

// policyGroup is a heading under which an initiative's members are reported.
type policyGroup struct {
	Name                 string `json:"name"`
	DisplayName          string `json:"displayName,omitzero"`
	Category             string `json:"category,omitzero"`
	Description          string `json:"description,omitzero"`
	AdditionalMetadataID string `json:"additionalMetadataId,omitzero"`
}

func memberField(i int, name string) string {
	return governance.Pointer("/policyDefinitions", i) + "/" + name
}

func planPolicySetDefinition(p *planning) {
	in := p.Input.PolicySetDefinition
	wanted := definedInitiative{
		defined{DisplayName: in.DisplayName, Description: in.Description, Version: in.Version, Metadata: in.Metadata, Parameters: in.Parameters},
		slices.Clone(in.PolicyDefinitions), in.PolicyDefinitionGroups,
	}
	id, declared := p.definition(armid.PolicySetDefinition, in.Scope, in.Name, &wanted.defined, mostInitiativeParameters)
	p.checkGroups(&wanted)
	ids, references := make([]armid.ID, len(wanted.Members)), map[string]bool{}
	for i := range wanted.Members {
		member := &wanted.Members[i]
		ids[i], _ = p.id(memberField(i, "policyDefinitionId"), member.PolicyDefinitionID, armid.PolicyDefinition)
		member.PolicyDefinitionID, member.Parameters = ids[i].String(), wrapEach(member.Parameters)
		p.checkPin(memberField(i, "definitionVersion"), member.DefinitionVersion)
		reference := strings.ToLower(member.PolicyDefinitionReferenceID)
		if references[reference] {
			p.fault(memberField(i, "policyDefinitionReferenceId"), "DuplicateMember", "Another member has the reference id %q. Give each its own.", member.PolicyDefinitionReferenceID)
		}
		references[reference] = reference != ""
	}
	if !p.ok() || !p.mayWrite(id) {
		return
	}
	uses := p.checkMembers(id.Scope, ids, wanted.Members, declared)
	replaced := p.replacedDefinition(id, declared)
	nameMembers(wanted.Members, ids, references, replaced)
	p.addDefinition(api.KindPolicySetDefinition, id, "Initiative", in.DisplayName, encode(envelope[definedInitiative]{Properties: wanted}), replaced, uses)
}

// wrapEach returns bare or wrapped values as ARM takes them.
func wrapEach(given api.Parameters) api.Parameters {
	wrapped := make(api.Parameters, len(given))
	for name, value := range given {
		wrapped[name] = encode(members{"value": params.Unwrap(value)})
	}
	return wrapped
}

func (p *planning) checkGroups(wanted *definedInitiative) {
	names := map[string]bool{}
	for i, raw := range wanted.Groups {
		var group policyGroup
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&group); err != nil || group.Name == "" || names[strings.ToLower(group.Name)] {
			p.fault(governance.Pointer("/policyDefinitionGroups", i), "InvalidGroup",
				"A group has a name of its own, and may have the texts displayName, category, description and additionalMetadataId.")
		}
		names[strings.ToLower(group.Name)] = true
	}
	for i, member := range wanted.Members {
		for j, name := range member.GroupNames {
			if !names[strings.ToLower(name)] {
				p.fault(governance.Pointer(memberField(i, "groupNames"), j), "GroupNotFound", "Add the group %q to policyDefinitionGroups.", name)
			}
		}
	}
}

// checkMembers checks what each member is passed against its definition, and returns the custom definitions among them.
func (p *planning) checkMembers(scope armid.Scope, ids []armid.ID, given []api.PolicySetMember, declared *params.Declarations) (uses []governance.AssignmentID) {
	reads := newParameterReads(declared)
	for i, id := range ids {
		reads.scan(encode(given[i].Parameters))
		if p.usableAt(memberField(i, "policyDefinitionId"), id, scope) && isCustom(id) && !slices.Contains(uses, p.assignmentID(id)) {
			uses = append(uses, p.assignmentID(id))
		}
	}
	if !p.ok() {
		return nil
	}
	p.refuseUnread(reads)
	definitions, ok := p.policies("/policyDefinitions", ids...)
	if !ok {
		return nil
	}
	for i, current := range definitions {
		if current == nil {
			p.policyNotFound(memberField(i, "policyDefinitionId"), ids[i])
		} else if definition, served := p.atVersion(memberField(i, "definitionVersion"), current, given[i].DefinitionVersion); served {
			p.parameterFaults(memberField(i, "parameters"), params.CompileMember(given[i].Parameters, definition.Parameters).Validate(declared))
		}
	}
	return uses
}

// nameMembers gives a reference id to each member that has none, since one that ARM
// invents could not be named by the rest of the batch. Exemptions refer to these
// ids, so a member keeps the one that it has in the initiative replaced.
func nameMembers(all []api.PolicySetMember, ids []armid.ID, taken map[string]bool, replaced *azure.Policy) {
	offer := func(i int, reference string) {
		if all[i].PolicyDefinitionReferenceID == "" && !taken[strings.ToLower(reference)] {
			all[i].PolicyDefinitionReferenceID, taken[strings.ToLower(reference)] = reference, true
		}
	}
	// One definition may be a member several times, and then its values tell which is which.
	withValues := func(id armid.ID, values members) string {
		return id.Key() + rawjson.Key(parameterValues(encode(values)))
	}
	before := map[string][]string{}
	if replaced != nil {
		for _, old := range replaced.Members {
			for _, key := range []string{withValues(old.Definition, old.Parameters), old.Definition.Key()} {
				before[key] = append(before[key], old.ReferenceID)
			}
		}
	}
	for i, id := range ids {
		for _, reference := range before[withValues(id, members(all[i].Parameters))] {
			offer(i, reference)
		}
	}
	for i, id := range ids {
		for _, reference := range before[id.Key()] {
			offer(i, reference)
		}
		offer(i, id.Name)
		for n := 2; all[i].PolicyDefinitionReferenceID == ""; n++ {
			offer(i, fmt.Sprintf("%s-%d", id.Name, n))
		}
	}
}

var policySetDefinitions = definitionResource[api.PolicySetDefinition](armid.PolicySetDefinition,
	field{name: "policyDefinitions", normal: normalMembers, undefault: withoutAddedVersions},
	field{name: "policyDefinitionGroups", normal: as[[]policyGroup]},
)

func membersIn(value json.RawMessage) (all []api.PolicySetMember) {
	_ = json.Unmarshal(value, &all) // what does not fit compares as absent
	return all
}

func normalMembers(value json.RawMessage) json.RawMessage {
	all := membersIn(value)
	for i := range all {
		member := &all[i]
		member.PolicyDefinitionID, member.PolicyDefinitionReferenceID = strings.ToLower(member.PolicyDefinitionID), strings.ToLower(member.PolicyDefinitionReferenceID)
		member.Parameters = api.Parameters(membersOf(parameterValues(encode(member.Parameters))))
	}
	return encode(all)
}

// withoutAddedVersions drops the major version that ARM gives a member that pins none.
func withoutAddedVersions(wanted, actual json.RawMessage) json.RawMessage {
	unpinned := map[string]bool{}
	for _, member := range membersIn(wanted) {
		unpinned[member.PolicyDefinitionReferenceID] = member.DefinitionVersion == ""
	}
	all := membersIn(actual)
	for i := range all {
		if member := &all[i]; unpinned[member.PolicyDefinitionReferenceID] && strings.Contains(member.DefinitionVersion, ".*.*") {
			member.DefinitionVersion = ""
		}
	}
	return encode(all)
}
