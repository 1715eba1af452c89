package kinds

import (
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
)

// implementation is how a kind that governance declares is planned, and the resources that its steps bring in.
type implementation struct {
	plan      func(*planning)
	resources []*Resource
}

var (
	implementations map[api.Kind]implementation
	resources       = map[armid.Type]*Resource{}
)

// Planning looks resources up, so the list cannot be an initialiser.
func init() {
	implementations = map[api.Kind]implementation{
		api.KindRoleAssignment:      {planRoleAssignment, []*Resource{roleAssignments}},
		api.KindDelegation:          {planDelegation, []*Resource{registrationDefinitions, registrationAssignments, resourceProviders}},
		api.KindPolicyAssignment:    {planPolicyAssignment, []*Resource{policyAssignments}},
		api.KindPolicyDefinition:    {planPolicyDefinition, []*Resource{policyDefinitions}},
		api.KindPolicySetDefinition: {planPolicySetDefinition, []*Resource{policySetDefinitions}},
		api.KindPolicyExemption:     {planPolicyExemption, []*Resource{policyExemptions}},
		api.KindRemediation:         {planRemediation, []*Resource{remediations, resourceProviders}},
		api.KindBlueprintAssignment: {planBlueprintAssignment, []*Resource{blueprintAssignments, resourceGroups, stacks}},
		api.KindRemoval:             {planRemoval, nil},
	}
	for _, kind := range implementations {
		for _, resource := range kind.resources {
			resources[resource.Type] = resource
		}
	}
}

// ResourceOf returns the resource of a type that a step or assignment names.
func ResourceOf(typ armid.Type) *Resource { return resources[typ] }
