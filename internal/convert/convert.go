// Package convert turns the files that Azure's tools write into requests.
//
// A file is read into a tree that remembers where each value came from. Its
// form is recognized and its fields are moved into a request; only then are
// placeholders looked for, so that just those that would be sent are refused.
package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// Options say where the requests go, and give what the files leave open.
type Options struct {
	Tenant uuid.UUID
	Scope  armid.Scope
	// Set replaces each text by its value. A text set to itself is no placeholder.
	Set map[string]string
	// Name is for a file that names nothing.
	Name string
	// Blueprint and BlueprintVersion take the place of a blueprint assignment's.
	Blueprint, BlueprintVersion string
}

// Result is what the files came to.
type Result struct {
	// Requests are in an order in which each finds what it needs.
	Requests []json.RawMessage
	// Notes tell of all that was left out or moved, beyond ARM's read-only fields.
	Notes []string
}

type request struct {
	kind   client.Kind
	fields *node
}

type converter struct {
	Options
	fill     *filler
	requests []request
	notes    []string
	faults   []error
}

// Convert returns the requests for the documents. Its error joins one
// *textfile.Error for each fault.
func Convert(documents []*textfile.Document, options Options) (*Result, error) {
	c := &converter{Options: options, fill: newFiller(options.Set)}
	roots := make([]*node, len(documents))
	for i, document := range documents {
		roots[i] = place{document: document}.parse(document.JSON)
		c.fill.apply(roots[i])
	}
	templates, used := pairTemplates(roots)
	for _, root := range roots {
		switch {
		case used[root]:
		case isParameterFile(root):
			c.parameterFile(root, templates[root])
		case isTemplate(root):
			c.template(root, nil)
		default:
			c.anything(root)
		}
	}
	requests := c.finish()
	if len(c.faults) > 0 {
		return nil, errors.Join(c.faults...)
	}
	if len(requests) == 0 {
		return nil, errors.New("the files hold nothing to convert; built-in definitions are left out")
	}
	for _, text := range c.fill.unused() {
		c.notes = append(c.notes, fmt.Sprintf("--set %q matches nothing in these files", text))
	}
	return &Result{Requests: requests, Notes: c.notes}, nil
}

func (c *converter) fault(n *node, format string, args ...any) {
	c.faults = append(c.faults, n.errorf(format, args...))
}

func (c *converter) note(n *node, format string, args ...any) {
	c.notes = append(c.notes, n.errorf(format, args...).Error())
}

// add makes a request of a kind's fields, at a scope.
func (c *converter) add(kind client.Kind, scope armid.Scope, fields *node) {
	fields.set("scope", fields.with(scope.String()))
	if fields.get("name").empty() && c.Name != "" {
		fields.set("name", fields.with(c.Name))
	}
	c.conform(fields, governance.KindOf(api.Kind(kind)).ContentType())
	c.requests = append(c.requests, request{kind, fields})
}

func (c *converter) finish() []json.RawMessage {
	slices.SortStableFunc(c.requests, func(a, b request) int {
		return governance.BuildOrder(governance.KindOf(api.Kind(a.kind)), governance.KindOf(api.Kind(b.kind)))
	})
	var encoded []json.RawMessage
	seen := map[string]*node{}
	for _, r := range c.requests {
		c.refusePlaceholders(r)
		name := r.fields.get("name").text()
		key := strings.ToLower(fmt.Sprint(r.kind, " ", r.fields.get("scope").text(), " ", name))
		switch first := seen[key]; {
		case name == "":
			c.fault(r.fields, "the %s has no name; give one with --name", r.kind)
		case first == nil:
			seen[key] = r.fields
			encoded = append(encoded, fmt.Appendf(nil, `{"tenantId":"%s","%s":%s}`, c.Tenant, r.kind, r.fields.json()))
		case !rawjson.Equal(first.json(), r.fields.json()):
			c.fault(r.fields, "%s:%d has another %s named %q, and one scope can hold only one; convert them separately",
				first.document.File, first.document.Line(first.pointer), r.kind, name)
		}
	}
	return encoded
}
