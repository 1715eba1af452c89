package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
)

// exemption is the properties of a policy exemption.
type exemption struct {
	PolicyAssignmentID string                                       `json:"policyAssignmentId"`
	Category           api.PolicyExemptionExemptionCategory         `json:"exemptionCategory"`
	ReferenceIDs       []string                                     `json:"policyDefinitionReferenceIds,omitempty"`
	ExpiresOn          time.Time                                    `json:"expiresOn,omitzero"`
	DisplayName        string                                       `json:"displayName,omitzero"`
	Description        string                                       `json:"description,omitzero"`
	Metadata           json.RawMessage                              `json:"metadata"`
	ResourceSelectors  []api.ResourceSelector                       `json:"resourceSelectors,omitempty"`
	ScopeValidation    api.PolicyExemptionAssignmentScopeValidation `json:"assignmentScopeValidation,omitzero"`
}

func planPolicyExemption(p *planning) {
	in := p.Input.PolicyExemption
	id := armid.ID{Scope: p.policyScope(in.Scope), Type: armid.PolicyExemption, Name: p.policyName(in.Name, longestPolicyName)}
	assignmentID, _ := p.id(assignmentField, in.PolicyAssignmentID, armid.PolicyAssignment)
	wanted := exemption{
		PolicyAssignmentID: assignmentID.String(), Category: in.ExemptionCategory, ReferenceIDs: in.PolicyDefinitionReferenceIds,
		ExpiresOn: in.ExpiresOn.UTC().Truncate(time.Microsecond), DisplayName: in.DisplayName, Description: in.Description,
		Metadata: p.policyMetadata(in.Metadata), ResourceSelectors: in.ResourceSelectors, ScopeValidation: in.AssignmentScopeValidation,
	}
	if !in.ExpiresOn.IsZero() && !in.ExpiresOn.After(time.Now()) {
		p.fault("/expiresOn", "InvalidExpiry", "%s has passed, so the exemption would exempt nothing. Give a later time.", in.ExpiresOn.Format(time.RFC3339))
	}
	p.checkResourceSelectors(in.ResourceSelectors)
	if in.AssignmentScopeValidation != api.PolicyExemptionAssignmentScopeValidationDoNotValidate {
		p.underAssignment(id.Scope, assignmentID)
	}
	if !p.ok() || !p.mayWrite(id) {
		return
	}
	assigned, ok := p.linkedAssignment(assignmentID)
	if !ok {
		return
	}
	p.actionDelegated(assignmentField, assignmentID.Scope, string(armid.PolicyAssignment)+"/exempt/action")
	if len(wanted.ReferenceIDs) > 0 {
		if policy := p.assignedDefinition(assignmentField, assignmentID.Scope, &assigned); policy != nil {
			for i, reference := range wanted.ReferenceIDs {
				p.memberNamed(governance.Pointer("/policyDefinitionReferenceIds", i), policy, reference)
			}
		}
	}
	p.target(p.add(governance.Step{Uses: []governance.AssignmentID{p.assignmentID(assignmentID)}, Object: governance.Object{
		Kind: api.KindPolicyExemption, Resource: id.Type, Scope: id.Scope, Name: id.Name, Body: encode(envelope[exemption]{Properties: wanted}),
		Summary: fmt.Sprintf("Exemption %q from %s", cmp.Or(in.DisplayName, id.Name), assignmentID.Name), Policy: assigned.PolicyDefinitionID,
		Privilege: "it exempts resources from a policy", LapsesAt: wanted.ExpiresOn,
	}}))
}

var policyExemptions = &Resource{
	Type: armid.PolicyExemption,
	fields: []field{
		{name: "policyAssignmentId", normal: caseless, immutable: true},
		{name: "exemptionCategory", normal: caseless},
		{name: "policyDefinitionReferenceIds", normal: unordered(caseless), set: true},
		{name: "expiresOn", normal: instant},
		{name: "displayName", cosmetic: true},
		{name: "description", cosmetic: true},
		{name: "metadata", normal: callersMetadata, cosmetic: true},
		{name: "resourceSelectors", normal: normalSelectors[api.ResourceSelector]},
		{name: "assignmentScopeValidation", normal: caseless, absent: `"Default"`},
	},
	Strategy: markedInMetadata,
	toSpec:   namedSpec[api.PolicyExemption](armid.PolicyExemption),
}

// instant is for a time, which ARM writes in UTC with up to seven decimals.
func instant(value json.RawMessage) json.RawMessage {
	var at time.Time
	if json.Unmarshal(value, &at) != nil {
		return value
	}
	return encode(at.UTC().Truncate(time.Microsecond))
}
