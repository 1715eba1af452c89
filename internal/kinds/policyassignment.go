package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// assignedPolicy is the properties of a policy assignment.
type assignedPolicy struct {
	PolicyDefinitionID    string                              `json:"policyDefinitionId"`
	DefinitionVersion     string                              `json:"definitionVersion,omitzero"`
	DisplayName           *string                             `json:"displayName,omitzero"`
	Description           *string                             `json:"description,omitzero"`
	Parameters            json.RawMessage                     `json:"parameters,omitzero"`
	Metadata              json.RawMessage                     `json:"metadata"`
	EnforcementMode       api.PolicyAssignmentEnforcementMode `json:"enforcementMode"`
	NotScopes             []string                            `json:"notScopes,omitzero"`
	NonComplianceMessages []api.NonComplianceMessage          `json:"nonComplianceMessages,omitempty"`
	Overrides             []api.Override                      `json:"overrides,omitempty"`
	ResourceSelectors     []api.ResourceSelector              `json:"resourceSelectors,omitempty"`
}

func planPolicyAssignment(p *planning) {
	in := *p.Input.PolicyAssignment
	scope := p.scope("/scope", in.Scope)
	if in.CopyFrom != "" && p.ok() {
		p.copyFrom(&in)
	}
	if p.ok() {
		if position, ok := p.assignPolicy(scope, in, governance.Step{}); ok {
			p.target(position)
		}
	}
}

// assignPolicy adds the steps of a policy assignment: itself, then its identity's
// grants. The assignment's step starts as base, which gives its holder and what it needs.
func (p *planning) assignPolicy(scope armid.Scope, in api.PolicyAssignment, base governance.Step) (position int, ok bool) {
	faults := len(p.faults)
	sound := func() bool { return p.err == nil && len(p.faults) == faults }

	longestName := longestPolicyName
	if p.checkPolicyScope(scope); scope.Level() == armid.ManagementGroup {
		longestName = 24
	}
	in.Scope, in.Name = scope.String(), p.policyName(in.Name, longestName)
	definitionID, _ := p.id("/policyDefinitionId", in.PolicyDefinitionID, armid.PolicyDefinition, armid.PolicySetDefinition)
	in.NotScopes = p.notScopes(scope, in.NotScopes)
	metadata := p.policyMetadata(in.Metadata)
	p.checkTargeting(&in)
	if !sound() || !p.atHome("/scope", scope) {
		return 0, false
	}
	p.actionDelegated("/scope", scope, string(armid.PolicyAssignment)+"/write")
	policy := p.assignedDefinition("/policyDefinitionId", scope, &in)
	if policy == nil {
		return 0, false
	}
	use, wrongValues := p.applyPolicy("/policyDefinitionId", policy, &in)
	p.parameterFaults("/parameters", wrongValues)
	p.checkMembersNamed(&in, use)
	identity := p.policyIdentity(&in, scope, use)
	if !sound() {
		return 0, false
	}

	in.PolicyDefinitionID, in.Parameters, in.CopyFrom, in.Metadata = definitionID.String(), use.requested(), "", callersMetadata(in.Metadata)
	wanted := assignedPolicy{
		PolicyDefinitionID: in.PolicyDefinitionID, DefinitionVersion: in.DefinitionVersion, DisplayName: in.DisplayName, Description: in.Description,
		Parameters: use.values.Wrapped(), Metadata: metadata, EnforcementMode: cmp.Or(in.EnforcementMode, api.PolicyAssignmentEnforcementModeDefault),
		NotScopes: in.NotScopes, NonComplianceMessages: in.NonComplianceMessages, Overrides: in.Overrides, ResourceSelectors: in.ResourceSelectors,
	}
	// What leaving the identity out does to one that exists is not known, so it is always sent.
	body := encode(struct {
		envelope[assignedPolicy]
		Identity api.Identity `json:"identity"`
	}{envelope[assignedPolicy]{Location: in.Location, Properties: wanted}, identity.Identity})
	remediate := in.Remediate
	if in.Remediate = false; isEmpty(in.Metadata) {
		in.Metadata = nil
	}

	step := base
	step.Object = governance.Object{
		Kind: api.KindPolicyAssignment, Resource: armid.PolicyAssignment, Scope: scope, Name: in.Name, Body: body, Spec: encode(in),
		Summary: fmt.Sprintf("Policy %q, assigned as %s", cmp.Or(policy.DisplayName, definitionID.Name), in.Name), Policy: in.PolicyDefinitionID,
	}
	if isCustom(definitionID) {
		step.Uses = append(slices.Clip(step.Uses), p.assignmentID(definitionID))
	}
	if identity.Type == api.IdentityTypeUserAssigned {
		step.Privilege = "it attaches an identity that exists, with whatever rights that has"
	}
	if identity.Type != api.IdentityTypeNone {
		p.holdAssignedPolicy(use, identity, &step)
	}
	position = p.add(step)
	grants := p.grantIdentity(position, identity)
	if remediate {
		p.remediateAssigned(position, grants, use.remediating(in.Overrides))
	}
	return position, sound()
}

var policyAssignments = &Resource{
	Type: armid.PolicyAssignment,
	fields: []field{
		{name: "policyDefinitionId", normal: caseless, immutable: true},
		{name: "definitionVersion", defaulted: true},
		{name: "displayName"},
		{name: "description"},
		{name: "parameters", normal: parameterValues},
		{name: "metadata", normal: callersMetadata},
		{name: "enforcementMode", absent: `"Default"`},
		{name: "notScopes", normal: unordered(caseless), set: true},
		{name: "nonComplianceMessages", normal: as[[]api.NonComplianceMessage]},
		{name: "overrides", normal: normalSelectors[api.Override]},
		{name: "resourceSelectors", normal: normalSelectors[api.ResourceSelector]},
		{name: "identity", top: true, normal: normalIdentity, givesOutputs: true},
		{name: "location", top: true, normal: region, sticky: true, immutable: true},
	},
	Strategy: markedInMetadata,
	// A location stays once it is set, and ARM refuses an update that drops it.
	merge: func(want, have json.RawMessage) json.RawMessage {
		if location := open[struct{}](have).Location; location != "" {
			return setMember(want, []string{"location"}, encode(location))
		}
		return want
	},
	learn: func(_ *governance.Object, object json.RawMessage) api.Outputs {
		if principal := identityOf(object).principal(); principal != "" {
			return api.Outputs{principalOutput: encode(principal)}
		}
		return nil
	},
	toSpec: func(scope armid.Scope, name string, object json.RawMessage) json.RawMessage {
		spec := membersOf(namedSpec[api.PolicyAssignment](armid.PolicyAssignment)(scope, name, object))
		if delete(spec, "identity"); normalIdentity(membersOf(object)["identity"]) != nil {
			spec["identity"] = encode(identityOf(object).asRequested())
		}
		return encode(spec)
	},
	weakens:   weakensPolicy,
	lateReach: latePolicyReach,
}

// weakensPolicy treats as weakening whatever cannot be shown not to: any
// parameter may be the effect, or a list of what is allowed.
func weakensPolicy(changes []api.Difference) string {
	for _, change := range changes {
		switch change.Field {
		case "parameters", "definitionVersion":
			return "it changes the " + change.Field + " of a policy in force, which can weaken it"
		case "overrides", "resourceSelectors":
			if change.Wanted != nil || change.Field == "overrides" {
				return "it changes the " + change.Field + " of a policy in force, which can weaken it"
			}
		case "enforcementMode":
			if !strings.Contains(string(change.Wanted), string(api.PolicyAssignmentEnforcementModeDefault)) {
				return "it stops a policy from being enforced"
			}
		case "identity":
			if change.Wanted == nil {
				return "it takes away the identity with which a policy remediates"
			}
		case "notScopes":
			var wanted, actual []string
			_, _ = json.Unmarshal(change.Wanted, &wanted), json.Unmarshal(change.Actual, &actual) // a side that is absent has none
			if slices.ContainsFunc(wanted, func(scope string) bool { return !slices.Contains(actual, scope) }) {
				return "it leaves more scopes out of a policy"
			}
		}
	}
	return ""
}
