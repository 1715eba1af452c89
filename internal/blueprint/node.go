package blueprint

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/expr"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// MaxPrincipals limits the principals of one role artifact.
const MaxPrincipals = 200

// Node is one resource group or artifact of an assignment, with its values
// worked out. It survives a trip through JSON.
type Node struct {
	// ID is "resourceGroups/" and the placeholder, or ArtifactID of the artifact.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Name is the placeholder's or the artifact's.
	Name        string `json:"name"`
	DisplayName string `json:"displayName,omitempty"`
	Description string `json:"description,omitempty"`
	// DependsOn holds the ids of earlier nodes that must be done first.
	DependsOn []string `json:"dependsOn,omitempty"`

	// ResourceGroup is the name in Azure of the group that the node is or goes
	// into, and is empty for the subscription. Location is that group's.
	ResourceGroup string            `json:"resourceGroup,omitempty"`
	Location      string            `json:"location,omitempty"`
	Tags          map[string]string `json:"tags,omitempty"`

	RoleDefinitionID string `json:"roleDefinitionId,omitempty"`
	// PrincipalIDs are in lower case and without repeats. There may be none.
	PrincipalIDs       []string  `json:"principalIds,omitempty"`
	DeferredPrincipals *Deferred `json:"deferredPrincipals,omitempty"`

	PolicyDefinitionID string          `json:"policyDefinitionId,omitempty"`
	Template           json.RawMessage `json:"template,omitempty"`

	// Each parameter of a policy or a template is in one of these three. A
	// template's are checked; a policy's need its definition.
	Parameters params.Values               `json:"parameters,omitempty"`
	References map[string]params.Reference `json:"references,omitempty"`
	Deferred   map[string]Deferred         `json:"deferred,omitempty"`
	// Origins names the blueprint's parameter that a parameter was drawn from.
	Origins map[string]string `json:"origins,omitempty"`
}

// Deferred is a value that needs the outputs of artifacts. All else in it has
// been worked out, so it can be finished without the blueprint.
type Deferred struct {
	Expression json.RawMessage `json:"expression"`
	// Needs names artifacts, which are all among the node's DependsOn.
	Needs []string `json:"needs"`
}

// Outputs holds the outputs of artifacts by artifact name, each an object of
// bare values. A role's has roleAssignmentId, roleDefinitionId and principalId,
// and a policy's has policyAssignmentId, policyAssignmentName and policyDefinitionId.
type Outputs map[string]json.RawMessage

// TemplateOutputs turns ARM's {"name": {"type", "value"}} into bare values.
func TemplateOutputs(fromARM json.RawMessage) json.RawMessage {
	bare := map[string]any{}
	for name, output := range decodeObject(fromARM) {
		if !isSecure(asObject(output)) {
			bare[name] = asObject(output).get("value")
		}
	}
	return rawjson.Encode(bare)
}

// Finish works the value out.
func (d Deferred) Finish(outputs Outputs) (json.RawMessage, error) {
	template, err := expr.Compile(d.Expression)
	if err != nil {
		return nil, err
	}
	evaluator := expr.Evaluator{Funcs: expr.Funcs{
		"concat": expr.ConcatStrings,
		"json":   expr.JSON,
		"artifacts": expr.OfText(func(name string) (expr.Value, error) {
			_, found, ok := rawjson.Find(outputs, name)
			if !ok || !json.Valid(found) {
				return expr.Value{}, fmt.Errorf("the outputs of %s are not known", name)
			}
			return expr.Value{JSON: rawjson.Encode(Outputs{"outputs": found})}, nil
		}),
	}}
	value, err := evaluator.Eval(template)
	return value.JSON, err
}

// Reads returns the names of the outputs that the value is worked out from, in
// lower case and by artifact. A "" stands for all of an artifact's outputs.
func (d Deferred) Reads() map[string][]string {
	reads := map[string][]string{}
	template, err := expr.Compile(d.Expression)
	if err != nil {
		return reads // Bind has refused it
	}
	for _, call := range template.Calls() {
		if i := slices.IndexFunc(d.Needs, func(name string) bool { return strings.EqualFold(name, call.Subject) }); i >= 0 && call.Name == "artifacts" {
			output := ""
			if len(call.Path) > 1 {
				output = strings.ToLower(call.Path[1])
			}
			reads[d.Needs[i]] = append(reads[d.Needs[i]], output)
		}
	}
	return reads
}

// Grantees returns a role's principals that are known, and a value for each entry of its list that is not.
func (n Node) Grantees() (known []string, late []Deferred, err error) {
	if n.DeferredPrincipals == nil {
		return n.PrincipalIDs, nil, nil
	}
	entries, isList := rawjson.Elements(n.DeferredPrincipals.Expression)
	if !isList {
		return nil, []Deferred{*n.DeferredPrincipals}, nil
	}
	for _, entry := range entries {
		one := Deferred{Expression: entry, Needs: n.DeferredPrincipals.Needs}
		if one.Needs = sortedKeys(one.Reads()); len(one.Needs) > 0 {
			late = append(late, one)
			continue
		}
		finished, err := Node{Name: n.Name, DeferredPrincipals: &one}.Finish(nil)
		if err != nil {
			return nil, nil, err
		}
		known = append(known, finished.PrincipalIDs...)
	}
	return known, late, nil
}

// Only returns the least of a template's node that can finish and check one deferred parameter.
func (n Node) Only(parameter string) Node {
	declared := map[string]any{parameter: decodeObject(n.Template).object("parameters").get(parameter)}
	return Node{
		Kind: n.Kind, Name: n.Name, Deferred: map[string]Deferred{parameter: n.Deferred[parameter]},
		Template: rawjson.Encode(map[string]any{"parameters": declared}),
	}
}

// Needs names the artifacts whose outputs Finish needs. It is empty for a node
// that is ready.
func (n Node) Needs() []string {
	var needs []string
	if n.DeferredPrincipals != nil {
		needs = slices.Clone(n.DeferredPrincipals.Needs)
	}
	for _, deferred := range n.Deferred {
		needs = append(needs, deferred.Needs...)
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// Finish returns a copy of the node with nothing deferred, after the checks
// that Bind makes of values that it knows.
func (n Node) Finish(outputs Outputs) (Node, error) {
	if n.DeferredPrincipals != nil {
		value, err := n.DeferredPrincipals.Finish(outputs)
		if err == nil {
			n.PrincipalIDs, err = principals(value)
		}
		if err != nil {
			return Node{}, fmt.Errorf("artifact %s, principalIds: %w", n.Name, err)
		}
	}
	var template struct{ Parameters json.RawMessage }
	_ = json.Unmarshal(n.Template, &template) // a policy has none, and so declares nothing
	declared, err := params.ParseBlueprint(template.Parameters)
	if err != nil {
		return Node{}, fmt.Errorf("artifact %s: %w", n.Name, err)
	}
	deferred := n.Deferred
	n.Parameters, n.References, n.Deferred, n.DeferredPrincipals = maps.Clone(n.Parameters), maps.Clone(n.References), nil, nil
	for _, name := range sortedKeys(deferred) {
		value, err := deferred[name].Finish(outputs)
		if err != nil {
			return Node{}, fmt.Errorf("artifact %s, parameter %s: %w", n.Name, name, err)
		}
		to, _ := declared.Lookup(name)
		if fault := n.setParameter(name, value, to); fault != nil {
			return Node{}, fmt.Errorf("artifact %s: %s", n.Name, fault.Detail)
		}
	}
	return n, nil
}

// setParameter checks a value against a template's declaration, if there is one.
func (n *Node) setParameter(name string, value json.RawMessage, to *params.Declaration) *params.Fault {
	// An empty value is no secret, and is how templates say that there is none.
	if to != nil && (!to.Type.Secure() || !isBlank(value)) {
		if fault := to.Check(value); fault != nil {
			return fault
		}
		if reference, err := params.ParseReference(value); err == nil && to.Type.Secure() {
			put(&n.References, name, reference)
			return nil
		}
	}
	put(&n.Parameters, name, value)
	return nil
}

func put[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// WrappedParameters returns the known parameters as ARM takes them.
func (n Node) WrappedParameters() json.RawMessage {
	wrapped := map[string]map[string]any{}
	for name, value := range n.Parameters {
		wrapped[name] = map[string]any{"value": value}
	}
	for name, reference := range n.References {
		wrapped[name] = map[string]any{"reference": reference}
	}
	return rawjson.Encode(wrapped)
}

var guid = regexp.MustCompile(`^` + guidPattern + `$`)

// principals reads an object id, or a list of ids and of lists of ids, which
// is what ["[parameters('owners')]"] comes to.
func principals(value json.RawMessage) ([]string, error) {
	list := func(v json.RawMessage) []json.RawMessage {
		if elements, ok := rawjson.Elements(v); ok {
			return elements
		}
		return []json.RawMessage{v}
	}
	var ids []string
	for _, outer := range list(value) {
		for _, element := range list(outer) {
			text, _ := rawjson.Text(element)
			id := strings.ToLower(strings.TrimSpace(text))
			if !guid.MatchString(id) {
				return nil, errors.New(rawjson.Brief(element) + " is not a principal's object id, which is a GUID")
			}
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
			if len(ids) > MaxPrincipals {
				return nil, fmt.Errorf("there are more than %d principals; use a group", MaxPrincipals)
			}
		}
	}
	return ids, nil
}
