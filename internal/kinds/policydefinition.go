package kinds

import "github.com/tenantry/tenantry/internal/armid"

var (
	policyDefinitions    = &Resource{Type: armid.PolicyDefinition}
	policySetDefinitions = &Resource{Type: armid.PolicySetDefinition}
	policyResources      = []*Resource{policyDefinitions, policySetDefinitions}
)

func (p *planning) unsupported() { p.fault("", "KindNotSupported", "This kind is not supported yet.") }

func planPolicyDefinition(p *planning)    { p.unsupported() }
func planPolicySetDefinition(p *planning) { p.unsupported() }
func planPolicyExemption(p *planning)     { p.unsupported() }
func planRemediation(p *planning)         { p.unsupported() }

func (p *planning) remediateAssigned(int, []int, *policyUse) { p.unsupported() }
