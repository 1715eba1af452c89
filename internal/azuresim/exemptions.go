package azuresim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

type exemption struct {
	envelope
	Properties struct {
		AssignmentID      string             `json:"policyAssignmentId"`
		ReferenceIDs      []string           `json:"policyDefinitionReferenceIds,omitzero"`
		Category          string             `json:"exemptionCategory"`
		ExpiresOn         time.Time          `json:"expiresOn,omitzero"`
		DisplayName       string             `json:"displayName,omitempty"`
		Description       string             `json:"description,omitempty"`
		Metadata          metadata           `json:"metadata,omitzero"`
		ResourceSelectors []resourceSelector `json:"resourceSelectors,omitzero"`
		ScopeValidation   string             `json:"assignmentScopeValidation,omitempty"`
	} `json:"properties"`
	SystemData systemData `json:"systemData,omitzero"`
}

func (e *exemption) expired(now time.Time) bool {
	return !e.Properties.ExpiresOn.IsZero() && !now.Before(e.Properties.ExpiresOn)
}

// linkedAssignment finds the policy assignment that a body names, and what it assigns.
func (c *call) linkedAssignment(id string) (*object, *definition, *reply) {
	o := c.world.find(c.at.tenant, id)
	if o == nil || !o.is(typePolicyAssignment) {
		return nil, nil, invalid("PolicyAssignmentNotFound", "The policy assignment '%s' is not found.", id)
	}
	if assigned := c.world.definition(c.at.tenant, view[policyAssignment](o).Properties.DefinitionID); assigned != nil {
		return o, view[definition](assigned), nil
	}
	return o, &definition{}, nil
}

func putExemption(c *call) *reply {
	var sent exemption
	if refusal := cmp.Or(c.read(&sent), c.checkQuota("PolicyExemption", 1000)); refusal != nil {
		return refusal
	}
	if refusal := c.checkExemption(&sent); refusal != nil {
		return refusal
	}
	old := c.stored()
	sent.envelope, sent.SystemData = envelopeOf(c.ownID(typeExemption), typeExemption), c.stampSystemData(old)
	sent.Properties.ExpiresOn = sent.Properties.ExpiresOn.UTC()
	o := newObject(sent.ID, sent)
	c.world.write(c.at, o)
	return o.reply(createdOrOK(old))
}

func (c *call) checkExemption(sent *exemption) *reply {
	const code = "InvalidCreatePolicyExemptionRequest"
	p, old := sent.Properties, c.stored()
	assignment, assigned, refusal := c.linkedAssignment(p.AssignmentID)
	switch {
	case refusal != nil:
		return refusal
	case !containsFold([]string{"Waiver", "Mitigated"}, p.Category):
		return invalid(code, "The exemptionCategory is Waiver or Mitigated.")
	case !strings.EqualFold(p.ScopeValidation, "DoNotValidate") && !c.at.covers(assignment.scopeKey(), c.key):
		return invalid(code, "An exemption lies at or under its assignment's scope.")
	case slices.ContainsFunc(p.ReferenceIDs, func(id string) bool { return !assigned.hasMember(id) }):
		return invalid(code, "A reference id is not one of the assigned initiative's.")
	case old != nil && keyOf(view[exemption](old).Properties.AssignmentID) != assignment.key:
		return invalid("InvalidPolicyAssignmentIdUpdate", "The assignment of an exemption cannot be changed.")
	}
	return cmp.Or(c.checkPolicyTexts("PolicyExemption", 64, p.DisplayName, p.Description),
		c.requireLinked(typePolicyAssignment+"/exempt/action", assignment.path))
}

func listExemptions(c *call) *reply {
	f, refusal := c.filter("atScope", "atExactScope", "excludeExpired", "policyAssignmentId")
	if refusal != nil {
		return refusal
	}
	return c.list(slices.DeleteFunc(c.around(typeExemption, f), func(o *object) bool {
		e := view[exemption](o)
		return !f.allows("policyAssignmentId", e.Properties.AssignmentID) || f.has("excludeExpired") && e.expired(c.world.now)
	}), policyPage, asStored)
}

// exempt reports whether a live exemption covers a policy state.
func (w *world) exempt(in *tenant, state *object) bool {
	at, _ := w.locate(in, state.path)
	s := view[policyState](state).Properties
	return slices.ContainsFunc(at.above(selection{armType: typeExemption}, state.scopeKey()), func(o *object) bool {
		e := view[exemption](o)
		return strings.EqualFold(e.Properties.AssignmentID, s.AssignmentID) && !e.expired(w.now) &&
			(len(e.Properties.ReferenceIDs) == 0 || containsFold(e.Properties.ReferenceIDs, s.ReferenceID))
	})
}
