package blueprint

import (
	"encoding/json"
	"fmt"

	"github.com/wI2L/jsondiff"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// Change is one difference between two definitions, as a JSON Patch operation
// (add, remove or replace) that also has the value it replaces.
type Change struct {
	Op      string          `json:"op"`
	Pointer string          `json:"pointer"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
}

// Diff lists what changed from one definition to another. Key order does not count.
func Diff(from, to *Definition) ([]Change, error) {
	patch, err := jsondiff.CompareWithoutMarshal(from.tree(), to.tree())
	if err != nil {
		return nil, fmt.Errorf("comparing blueprints: %w", err)
	}
	changes := make([]Change, len(patch))
	for i, operation := range patch {
		changes[i] = Change{Op: operation.Type, Pointer: operation.Path}
		if operation.Type != jsondiff.OperationAdd {
			changes[i].Before = rawjson.Encode(operation.OldValue)
		}
		if operation.Type != jsondiff.OperationRemove {
			changes[i].After = rawjson.Encode(operation.Value)
		}
	}
	return changes, nil
}

// tree has every collection, even an empty one, so that a first or a last
// member shows under its own name.
func (def *Definition) tree() map[string]any {
	tree := decodeObject(rawjson.Encode(def))
	tree.ensure("artifacts")
	tree.ensure("properties").ensure("parameters")
	tree.ensure("properties").ensure("resourceGroups")
	return tree
}
