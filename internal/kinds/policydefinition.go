package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

// Azure's limits.
const (
	longestPolicyName    = 64
	mostPolicyParameters = 20
	largestPolicyBody    = 1 << 20
)

// defined is the properties that a definition and an initiative share.
type defined struct {
	PolicyType  string          `json:"policyType"`
	DisplayName string          `json:"displayName,omitzero"`
	Description string          `json:"description,omitzero"`
	Version     string          `json:"version,omitzero"`
	Metadata    json.RawMessage `json:"metadata"`
	Parameters  json.RawMessage `json:"parameters,omitzero"`
}

type definedPolicy struct {
	defined
	Mode       string          `json:"mode"`
	PolicyRule json.RawMessage `json:"policyRule"`
}

var (
	policyMode   = regexp.MustCompile(`(?i)^(All|Indexed|Microsoft(\.\w+)+)$`)
	exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-\w+)?$`)
)

func planPolicyDefinition(p *planning) {
	in := p.Input.PolicyDefinition
	wanted := definedPolicy{
		defined{DisplayName: in.DisplayName, Description: in.Description, Version: in.Version, Metadata: in.Metadata, Parameters: in.Parameters},
		cmp.Or(strings.TrimSpace(in.Mode), "Indexed"), in.PolicyRule,
	}
	id, declared := p.definition(armid.PolicyDefinition, in.Scope, in.Name, &wanted.defined, mostPolicyParameters)
	if !policyMode.MatchString(wanted.Mode) {
		p.fault("/mode", "InvalidMode", "The mode is Indexed, All, or a provider's such as Microsoft.KeyVault.Data, and not %q.", in.Mode)
	}
	p.checkRule(in.PolicyRule, declared)
	if !p.ok() || !p.mayWrite(id) {
		return
	}
	p.addDefinition(api.KindPolicyDefinition, id, "Policy definition", in.DisplayName, encode(envelope[definedPolicy]{Properties: wanted}), p.replacedDefinition(id, declared), nil)
}

// definition checks and completes what a definition and an initiative share. The declarations are nil if they cannot be read.
func (p *planning) definition(typ armid.Type, scope, name string, wanted *defined, mostParameters int) (armid.ID, *params.Declarations) {
	id := armid.ID{Scope: p.scope("/scope", scope), Type: typ, Name: p.policyName(name, longestPolicyName)}
	if level := id.Scope.Level(); !id.Scope.IsZero() && level != armid.Subscription && level != armid.ManagementGroup {
		p.fault("/scope", "InvalidScope", "A definition is stored at a subscription or a management group, and can be assigned anywhere under that.")
	}
	if wanted.Version != "" && !exactVersion.MatchString(wanted.Version) {
		p.fault("/version", "InvalidVersion", "Write the version like 1.0.0, not %q.", wanted.Version)
	}
	wanted.PolicyType, wanted.Metadata = "Custom", p.policyMetadata(wanted.Metadata)

	declared, err := params.Parse(wanted.Parameters)
	if err != nil {
		p.fault("/parameters", params.CodeInvalidDeclaration, "The declarations cannot be read: %v.", err)
		return id, nil
	}
	if count := len(declared.All()); count > mostParameters {
		p.fault("/parameters", "TooManyParameters", "There are %d parameters, and Azure allows %d. Split the definition.", count, mostParameters)
		return id, nil
	}
	p.parameterFaults("/parameters", declared.Validate())
	return id, declared
}

// mayWrite reports whether an object's scope is the tenant's, and Tenantry may write its type there.
func (p *planning) mayWrite(id armid.ID) bool {
	return p.atHome("/scope", id.Scope) && p.actionDelegated("/scope", id.Scope, string(id.Type)+"/write")
}

// replacedDefinition returns what a definition would replace, or nil, and checks that Azure allows the change.
func (p *planning) replacedDefinition(id armid.ID, declared *params.Declarations) *azure.Policy {
	found, ok := p.policies("/name", id)
	delete(p.plan.ReliesOn, id.Key()) // its own step shows what it replaces
	if !ok || found[0] == nil {
		return nil
	}
	for _, old := range found[0].Parameters.All() {
		if _, kept := declared.Lookup(old.Name); !kept {
			p.fault("/parameters", "ParameterRemoved",
				"%s has the parameter %s, and Azure lets none be removed. Keep it, use another name, or remove the definition first.", id.Name, old.Name)
		}
	}
	for _, added := range declared.All() {
		if _, was := found[0].Parameters.Lookup(added.Name); was || !added.Required() {
			continue
		}
		if a := p.tracked(id); a != nil && len(a.Users()) > 0 {
			p.fault(governance.Pointer("/parameters", added.Name), "DefaultRequired", "%s is in use, so a parameter that is added to it needs a defaultValue.", id.Name)
		}
	}
	return found[0]
}

// addDefinition leaves the step's Spec to be derived, since a body can take a megabyte.
func (p *planning) addDefinition(kind api.Kind, id armid.ID, noun, displayName string, body json.RawMessage, replaced *azure.Policy, uses []governance.AssignmentID) {
	if len(body) > largestPolicyBody {
		p.fault("", "DefinitionTooLarge", "It takes %d bytes, and Azure allows %d. Split it.", len(body), largestPolicyBody)
	}
	step := governance.Step{Uses: uses, Object: governance.Object{
		Kind: kind, Resource: id.Type, Scope: id.Scope, Name: id.Name, Body: body, Policy: id.String(),
		Summary: fmt.Sprintf("%s %q", noun, cmp.Or(displayName, id.Name)),
	}}
	if replaced != nil && p.ok() {
		p.holdDefinition(replaced, &step)
	}
	p.target(p.add(step))
}

var policyDefinitions = definitionResource[api.PolicyDefinition](armid.PolicyDefinition,
	field{name: "mode", normal: caseless, absent: `"Indexed"`},
	field{name: "policyRule"},
)

// definitionResource is the resource of a definition or an initiative, whose kind's field is a T.
func definitionResource[T any](typ armid.Type, own ...field) *Resource {
	return &Resource{
		Type: typ,
		fields: slices.Concat([]field{
			{name: "displayName", cosmetic: true},
			{name: "description", cosmetic: true},
			{name: "metadata", normal: callersMetadata, cosmetic: true},
			{name: "version", defaulted: true},
			{name: "parameters", normal: normalDeclarations},
		}, own),
		Strategy: markedInMetadata,
		toSpec:   namedSpec[T](typ),
		// Whether it is in use cannot be known, since others' assignments may use it.
		weakens: func(changes []api.Difference) string {
			if ResourceOf(typ).Substantial(changes) {
				return "it changes a definition that may be in use"
			}
			return ""
		},
	}
}

// normalDeclarations undoes ARM's respelling of type names, and drops what says nothing. An empty default says something.
func normalDeclarations(value json.RawMessage) json.RawMessage {
	all := membersOf(value)
	for name, raw := range all {
		declaration := membersOf(raw)
		metadata := membersOf(declaration["metadata"])
		maps.DeleteFunc(metadata, func(_ string, value json.RawMessage) bool { return isEmpty(value) })
		declaration["type"], declaration["metadata"] = caseless(declaration["type"]), encode(metadata)
		maps.DeleteFunc(declaration, func(key string, value json.RawMessage) bool {
			return string(value) == "null" || (isEmpty(value) && !strings.EqualFold(key, "defaultValue"))
		})
		all[name] = encode(declaration)
	}
	return encode(all)
}
