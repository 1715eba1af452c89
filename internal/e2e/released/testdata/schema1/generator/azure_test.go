package generator

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenantry/tenantry/internal/testing/rig"
)

var armTypes = []string{
	"Microsoft.Resources/providers", "Microsoft.Resources/resourceGroups", "Microsoft.Resources/deploymentStacks",
	"Microsoft.Authorization/roleAssignments", "Microsoft.Authorization/policyAssignments", "Microsoft.Authorization/policyExemptions",
	"Microsoft.Authorization/policyDefinitions", "Microsoft.Authorization/policySetDefinitions", "Microsoft.PolicyInsights/remediations",
	"Microsoft.ManagedServices/registrationDefinitions", "Microsoft.ManagedServices/registrationAssignments",
}

// change is one difference from a simulator that has just started.
type change struct {
	Plant  json.RawMessage `json:"plant,omitempty"`
	Remove string          `json:"remove,omitempty"`
}

// objects returns what the simulator holds, by id.
func (w *world) objects() map[string]json.RawMessage {
	byID := map[string]json.RawMessage{}
	for _, armType := range armTypes {
		for _, object := range w.Sim.Resources(armType) {
			byID[rig.Field[string](w.t, object, "id")] = object
		}
	}
	return byID
}

func (w *world) changesSince(seeded map[string]json.RawMessage) (changes []any) {
	now := w.objects()
	for _, id := range slices.Sorted(maps.Keys(seeded)) {
		if now[id] == nil {
			changes = append(changes, change{Remove: id})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(now)) {
		if !bytes.Equal(now[id], seeded[id]) {
			changes = append(changes, change{Plant: now[id]})
		}
	}
	return changes
}
