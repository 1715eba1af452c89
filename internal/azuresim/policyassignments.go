package azuresim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

const invalidAssignment = "InvalidCreatePolicyAssignmentRequest"

type policyAssignment struct {
	envelope
	Identity   identity                   `json:"identity,omitzero"`
	Location   string                     `json:"location,omitempty"`
	Properties policyAssignmentProperties `json:"properties"`
	SystemData systemData                 `json:"systemData,omitzero"`
}

type policyAssignmentProperties struct {
	DisplayName     string    `json:"displayName,omitempty"`
	Description     string    `json:"description,omitempty"`
	DefinitionID    string    `json:"policyDefinitionId"`
	Version         string    `json:"definitionVersion,omitempty"`
	Scope           string    `json:"scope"`
	NotScopes       []string  `json:"notScopes,omitzero"`
	Parameters      arguments `json:"parameters,omitzero"`
	Metadata        metadata  `json:"metadata,omitzero"`
	EnforcementMode string    `json:"enforcementMode"`
	Messages        []struct {
		Message     string `json:"message"`
		ReferenceID string `json:"policyDefinitionReferenceId,omitempty"`
	} `json:"nonComplianceMessages,omitzero"`
	Overrides         []override         `json:"overrides,omitzero"`
	ResourceSelectors []resourceSelector `json:"resourceSelectors,omitzero"`
	AssignmentType    string             `json:"assignmentType,omitempty"`
	SelfServe         json.RawMessage    `json:"selfServeExemptionSettings,omitempty"`
}

type override struct {
	Kind      string     `json:"kind"`
	Value     string     `json:"value"`
	Selectors []selector `json:"selectors,omitzero"`
}

type resourceSelector struct {
	Name      string     `json:"name"`
	Selectors []selector `json:"selectors"`
}

type selector struct {
	Kind     string          `json:"kind"`
	In       []string        `json:"in,omitzero"`
	NotIn    []string        `json:"notIn,omitzero"`
	Progress json.RawMessage `json:"progress,omitempty"`
}

func (s selector) malformed() bool {
	return s.In != nil && s.NotIn != nil || len(s.In)+len(s.NotIn) > 50
}

func putPolicyAssignment(c *call) *reply {
	var sent, old policyAssignment
	if refusal := c.read(&sent); refusal != nil {
		return refusal
	}
	p, stored := &sent.Properties, c.stored()
	if stored != nil {
		old = *view[policyAssignment](stored)
	}
	if sent.Identity.Type == "" && c.world.opts.Readings.OmittedIdentityStays {
		sent.Identity = old.Identity
	}
	p.EnforcementMode, sent.Location = cmp.Or(p.EnforcementMode, "Default"), region(sent.Location)
	refusal := cmp.Or(c.checkAssignmentShape(&sent), checkAssignmentChange(&sent, &old), c.checkQuota("PolicyAssignment", 200), c.checkAssigned(&sent))
	if refusal != nil {
		return refusal
	}
	if sent.Identity, refusal = c.completeIdentity(sent.Identity, old.Identity); refusal != nil {
		return refusal
	}
	sent.envelope, sent.SystemData = envelopeOf(c.ownID(typePolicyAssignment), typePolicyAssignment), c.stampSystemData(stored)
	p.Scope, p.Metadata = c.scope, c.stampMetadata(p.Metadata, stored)
	p.Version = cmp.Or(p.Version, view[definition](c.world.definition(c.at.tenant, p.DefinitionID)).floatingVersion())
	o := newObject(sent.ID, sent)
	c.world.write(c.at, o)
	return o.reply(http.StatusCreated)
}

func (c *call) checkAssignmentShape(sent *policyAssignment) *reply {
	p, longestName := sent.Properties, 64
	if c.at.sub == nil {
		longestName = 24
	}
	outside := func(id string) bool {
		return keyOf(id) == c.scopeKey() || !c.world.contains(c.at.tenant, c.scopeKey(), parsePath(id))
	}
	var selectors []selector
	for _, o := range p.Overrides {
		selectors = append(selectors, o.Selectors...)
	}
	for _, s := range p.ResourceSelectors {
		selectors = append(selectors, s.Selectors...)
	}
	switch {
	case c.at.sub == nil && !parsePath(c.scope).is(typeManagementGroup):
		return invalid(invalidAssignment, "A policy cannot be assigned at the scope '%s'.", c.shownScope())
	case !containsFold([]string{"Default", "DoNotEnforce", "Enroll"}, p.EnforcementMode):
		return invalid("InvalidRequestContent", "The enforcementMode '%s' is unknown.", p.EnforcementMode)
	case len(p.NotScopes) > 400 || slices.ContainsFunc(p.NotScopes, outside):
		return invalid("InvalidPolicyAssignmentNotScopes", "An assignment has at most 400 notScopes, all under its scope.")
	case len(p.Overrides) > 10 || len(p.ResourceSelectors) > 10 || slices.ContainsFunc(selectors, selector.malformed):
		return invalid(invalidAssignment, "There are at most 10 overrides and 10 resource selectors; a selector has either in or notIn, of at most 50 values.")
	case sent.Identity.wanted() && sent.Location == "":
		return invalid("LocationRequired", "A policy assignment with an identity needs a location.")
	}
	return c.checkPolicyTexts("PolicyAssignment", longestName, p.DisplayName, p.Description)
}

func checkAssignmentChange(sent, old *policyAssignment) *reply {
	switch {
	case old.ID != "" && !strings.EqualFold(old.Properties.DefinitionID, sent.Properties.DefinitionID):
		return invalid("InvalidPolicyDefinitionIdUpdate", "The policy definition of an assignment cannot be changed.")
	case old.Location != "" && region(old.Location) != sent.Location:
		return invalid("InvalidLocationUpdate", "The location of an assignment cannot be changed from '%s'.", old.Location)
	}
	return nil
}

// checkAssigned checks an assignment against what it assigns.
func (c *call) checkAssigned(sent *policyAssignment) *reply {
	p := sent.Properties
	o := c.world.definition(c.at.tenant, p.DefinitionID)
	if o == nil {
		return missingDefinition(http.StatusBadRequest, parsePath(p.DefinitionID))
	}
	if !c.at.covers(o.scopeKey(), c.key) {
		return invalid(invalidAssignment, "The policy definition '%s' is out of the assignment's scope.", o.id)
	}
	assigned := view[definition](o)
	if assigned.serves(p.Version) {
		if refusal := assigned.Properties.Parameters.checkPolicyArguments(p.Parameters, o.name); refusal != nil {
			return refusal
		}
	}
	for _, message := range p.Messages {
		if message.ReferenceID != "" && !assigned.hasMember(message.ReferenceID) {
			return invalid(invalidAssignment, "A non-compliance message names the unknown reference id '%s'.", message.ReferenceID)
		}
	}
	for _, policy := range c.world.appliedPolicies(c.at.tenant, sent) {
		if refusal := policy.checkPassedOn(p.Parameters); refusal != nil {
			return refusal
		}
		needsIdentity := policy.remediates() || c.world.opts.Readings.IdentityWhateverTheEffect && len(policy.roles) > 0
		if needsIdentity && !sent.Identity.wanted() {
			return invalid("ResourceIdentityRequired", "The policy '%s' deploys or modifies, so its assignment needs an identity.", policy.definition.Name)
		}
	}
	return nil
}

func listPolicyAssignments(c *call) *reply {
	f, refusal := c.filter("atScope", "atExactScope", "policyDefinitionId")
	if refusal != nil {
		return refusal
	}
	if c.at.sub == nil && len(f) == 0 {
		return invalid("FilterNotFound", "A list at a management group needs a $filter.")
	}
	return c.list(slices.DeleteFunc(c.around(typePolicyAssignment, f), func(o *object) bool {
		return !f.allows("policyDefinitionId", view[policyAssignment](o).Properties.DefinitionID)
	}), policyPage, asStored)
}
