package convert

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

func (c *converter) blueprintAssignment(n *node) {
	assignment, err := readAssignment(n)
	if err != nil {
		c.faults = append(c.faults, err)
		return
	}
	properties := cmp.Or(n.get("properties"), n)
	assignment.Blueprint = cmp.Or(c.Blueprint, assignment.Blueprint)
	assignment.Name = cmp.Or(assignment.Name, c.Name, assignment.Blueprint)
	if assignment.Version = cmp.Or(c.BlueprintVersion, assignment.Version); assignment.Version == "" {
		c.fault(cmp.Or(properties.get("blueprintId"), n), "it names no version of the blueprint; give one with --blueprint-version")
	}
	for _, key := range []string{"displayName", "description"} {
		if text := properties.get(key); text.text() != "" {
			c.note(text, "it is left out, since a blueprint assignment has no %s here", key)
		}
	}

	fields := n.parse(rawjson.Encode(assignment))
	for key, field := range fields.members() {
		origin := cmp.Or(properties.get(key), n.get(key), properties.get("blueprintId"), n)
		fields.members()[key] = origin.parse(field.json())
	}
	c.add(client.KindBlueprintAssignment, c.Scope, fields)
}

// readAssignment reads a value that may be one of a list, with its placeholders
// filled, and gives each fault its place in the original file.
func readAssignment(n *node) (*blueprint.Assignment, error) {
	document, err := textfile.ReadOne(n.document.File, bytes.NewReader(n.json()))
	if err != nil {
		return nil, err
	}
	assignment, err := blueprint.ReadAssignment(document)
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return assignment, err
	}
	for _, failure := range joined.Unwrap() {
		if located, ok := errors.AsType[*textfile.Error](failure); ok {
			*located = *n.document.Errorf(n.pointer+located.Pointer, "%s", located.Reason)
		}
	}
	return nil, err
}
