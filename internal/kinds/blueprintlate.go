package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params"
)

// source is where an artifact's outputs come from. It has one of the three.
type source struct {
	// Known are a policy's outputs, which the plan decides.
	Known json.RawMessage `json:"known,omitzero"`
	// Stack is a template's step, and Grants are a role's.
	Stack  int   `json:"stack,omitzero"`
	Grants []int `json:"grants,omitzero"`
}

// lateInput is the expression of a late value: all that it takes to work the value out and check it.
type lateInput struct {
	// Node is an artifact with nothing but the one deferred value and, for a template, its declaration.
	Node blueprint.Node `json:"node"`
	// Declared is the declaration of a policy's parameter.
	Declared json.RawMessage   `json:"declared,omitzero"`
	Sources  map[string]source `json:"sources"`
}

// noteReads finds the outputs that artifacts read from each other.
func (b *assigning) noteReads(nodes []blueprint.Node) {
	for i := range nodes {
		all := slices.Collect(maps.Values(nodes[i].Deferred))
		if principals := nodes[i].DeferredPrincipals; principals != nil {
			all = append(all, *principals)
		}
		for _, deferred := range all {
			for artifact, outputs := range deferred.Reads() {
				b.reads[artifact] = append(b.reads[artifact], outputs...)
			}
		}
	}
}

func (b *assigning) lateValue(pointer string, input lateInput) governance.LateValue {
	late := governance.LateValue{Pointer: pointer}
	input.Sources = map[string]source{}
	for _, artifact := range input.Node.Needs() {
		from := b.sources[artifact]
		input.Sources[artifact], late.Step = from, slices.Max(slices.Concat(from.Grants, []int{from.Stack, late.Step}))
	}
	late.Expression = encode(input)
	return late
}

// placeholderFor is what a plan shows in place of a value that is not known yet.
func placeholderFor(deferred blueprint.Deferred) string {
	return "(from the outputs of " + strings.Join(deferred.Needs, " and ") + ")"
}

// evaluateLate works out a late value, and makes the checks that planning would have made of it.
func evaluateLate(expression json.RawMessage, outputsOf func(int) api.Outputs) (json.RawMessage, error) {
	var input lateInput
	if err := json.Unmarshal(expression, &input); err != nil {
		return nil, err
	}
	outputs := blueprint.Outputs{}
	for artifact, from := range input.Sources {
		outputs[artifact] = from.outputs(outputsOf)
	}
	n, err := input.Node.Finish(outputs)
	if err != nil {
		return nil, err
	}
	if n.Kind == blueprint.KindRoleAssignment {
		if len(n.PrincipalIDs) != 1 {
			return nil, fmt.Errorf("artifact %s has one grant in the plan, and its output gave %d principals; list each by an entry of its own", n.Name, len(n.PrincipalIDs))
		}
		return encode(n.PrincipalIDs[0]), nil
	}
	wrapped := membersOf(n.WrappedParameters())
	if n.Kind == blueprint.KindPolicyAssignment {
		declared, err := params.Parse(input.Declared)
		if err != nil {
			return nil, err
		}
		if _, faults := declared.Check(wrapped); len(faults) > 0 {
			return nil, fmt.Errorf("artifact %s: %s", n.Name, strings.TrimSuffix(faults[0].Detail, "."))
		}
	}
	for _, value := range wrapped {
		return value, nil
	}
	return nil, errors.New("it names no parameter")
}

// outputs returns an artifact's outputs, or nil if they are not known. A role
// with any number of principals but one has a list under each name.
func (s source) outputs(outputsOf func(int) api.Outputs) json.RawMessage {
	steps := s.Grants
	if s.Known != nil {
		return s.Known
	} else if steps == nil {
		steps = []int{s.Stack}
	}
	lists := map[string][]json.RawMessage{}
	for _, step := range steps {
		if outputsOf(step) == nil {
			return nil
		}
		for name, value := range outputsOf(step) {
			lists[name] = append(lists[name], value)
		}
	}
	if len(steps) == 1 {
		return encode(outputsOf(steps[0]))
	}
	return encode(lists)
}
