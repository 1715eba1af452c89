package kinds

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

// digestTag stands for a stack's template, which ARM does not show again.
const digestTag = "tenantryDigest"

// stack is the body of a deployment stack.
type stack struct {
	envelope[stackProperties]
	Tags map[string]string `json:"tags"`
}

type stackProperties struct {
	Description      string          `json:"description"`
	DeploymentScope  string          `json:"deploymentScope,omitzero"`
	Template         json.RawMessage `json:"template"`
	Parameters       json.RawMessage `json:"parameters"`
	ActionOnUnmanage unmanageActions `json:"actionOnUnmanage"`
	DenySettings     denySettings    `json:"denySettings"`
}

// unmanageActions are the ones that Tenantry sets. ARM has defaults of its own for others.
type unmanageActions struct {
	ManagementGroups string `json:"managementGroups"`
	ResourceGroups   string `json:"resourceGroups"`
	Resources        string `json:"resources"`
}

var detachAll = unmanageActions{"detach", "detach", "detach"}

type denySettings struct {
	Mode               string   `json:"mode"`
	ExcludedPrincipals []string `json:"excludedPrincipals,omitempty"`
	ExcludedActions    []string `json:"excludedActions,omitempty"`
	ApplyToChildScopes bool     `json:"applyToChildScopes,omitzero"`
}

const denyNothing = "none"

// armExclusions are the actions that ARM adds to the excluded ones.
var armExclusions = []string{"*/read", "microsoft.authorization/locks/delete"}

// stackSpec ties a stack to its assignment.
type stackSpec struct {
	api.BlueprintAssignment
	// Keep names the outputs that are stored, as blueprint.Deferred.Reads does.
	Keep []string `json:"keep,omitempty"`
}

var stacks = &Resource{
	Type: armid.DeploymentStack,
	fields: []field{
		{name: "tags", top: true, givesOutputs: true, normal: func(tags json.RawMessage) json.RawMessage {
			return encode(members{digestTag: membersOf(tags)[digestTag]})
		}},
		{name: "location", top: true, normal: region, immutable: true},
		{name: "parameters", normal: stackParameters, givesOutputs: true},
		{name: "denySettings", normal: normalDeny},
		{name: "actionOnUnmanage", normal: func(value json.RawMessage) json.RawMessage { return caseless(as[unmanageActions](value)) }},
		// A stack whose deployment failed is there, and is not what was wanted.
		{name: "provisioningState", normal: caseless, absent: `"succeeded"`, state: true, givesOutputs: true},
	},
	Strategy: callerNamed{
		mark:     func(object json.RawMessage) string { return groupOf(object).Tags[markKey] },
		check:    checkTemplate,
		patience: 6 * time.Hour,
	},
	lateReach: func(tenant uuid.UUID, step *governance.Step) []armid.Scope { return surveyStack(tenant, step).Reaches },
	// Templates often put keys in outputs that are not marked secure, so only those that are read are kept.
	learn: func(wanted *governance.Object, object json.RawMessage) api.Outputs {
		var spec stackSpec
		_ = json.Unmarshal(wanted.Spec, &spec) // it was encoded here
		kept := api.Outputs{}
		for name, value := range membersOf(blueprint.TemplateOutputs(flatten(object).properties["outputs"])) {
			if slices.Contains(spec.Keep, strings.ToLower(name)) || slices.Contains(spec.Keep, "") {
				kept[name] = value
			}
		}
		return kept
	},
}

// stackParameters leaves out the type that ARM adds, and blank values, which it hides if they are secure.
func stackParameters(value json.RawMessage) json.RawMessage {
	normal := members{}
	for name, wrapped := range membersOf(value) {
		if parts := membersOf(wrapped); !isEmpty(parts["reference"]) {
			normal[strings.ToLower(name)] = caseless(as[params.Reference](parts["reference"]))
		} else if !isEmpty(parts["value"]) {
			normal[strings.ToLower(name)] = parts["value"]
		}
	}
	return encode(normal)
}

func normalDeny(value json.RawMessage) json.RawMessage {
	var deny denySettings
	if json.Unmarshal(caseless(value), &deny) != nil {
		return value
	}
	if deny.Mode == denyNothing {
		return nil
	}
	deny.ExcludedActions = slices.DeleteFunc(deny.ExcludedActions, func(action string) bool { return slices.Contains(armExclusions, action) })
	deny.ExcludedActions, deny.ExcludedPrincipals = sortedSet(deny.ExcludedActions), sortedSet(deny.ExcludedPrincipals)
	return encode(deny)
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
