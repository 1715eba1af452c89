package kinds

import (
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
)

// checkTargeting checks the parts of an assignment that pick members or resources.
func (p *planning) checkTargeting(in *api.PolicyAssignment, policy *azure.Policy) {
	for i, message := range in.NonComplianceMessages {
		if message.PolicyDefinitionReferenceID != "" {
			p.memberNamed(governance.Pointer("/nonComplianceMessages", i)+"/policyDefinitionReferenceId", policy, message.PolicyDefinitionReferenceID)
		}
	}
}

// memberNamed reports whether an initiative has a member with this reference id.
func (p *planning) memberNamed(field string, policy *azure.Policy, reference string) bool {
	found := slices.ContainsFunc(policy.Members, func(m azure.Member) bool { return strings.EqualFold(m.ReferenceID, reference) })
	if !found {
		p.fault(field, "MemberNotFound", "%s has no member with the reference id %q. That is a name within an initiative, not a definition's id.", policy.ID, reference)
	}
	return found
}
