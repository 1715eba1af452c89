// Package blueprint reads, checks and evaluates blueprints in Azure's format.
//
// Parse and ReadDir give a Definition that holds no secret. Compile checks all
// that does not depend on a target, and Bind turns the result into the nodes of
// one assignment.
package blueprint

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The limits of one definition, well above those of Azure's samples.
const (
	MaxArtifacts      = 500
	MaxParameters     = 1000
	MaxResourceGroups = 200
	// MaxTemplateSize is ARM's limit, in bytes.
	MaxTemplateSize = 4 << 20
)

// Kind is the kind of an artifact or a node.
type Kind string

// The kinds. Only a node can be a resource group.
const (
	KindResourceGroup    Kind = "resourceGroup"
	KindRoleAssignment   Kind = "roleAssignment"
	KindPolicyAssignment Kind = "policyAssignment"
	KindTemplate         Kind = "template"
)

// Definition is a draft or a version of a blueprint. Store its JSON encoding,
// never the JSON that it was parsed from, which may hold secrets.
type Definition struct {
	Properties Properties          `json:"properties"`
	Artifacts  map[string]Artifact `json:"artifacts"`
	// Notes tell the author what Parse changed to keep secrets out, and what
	// looks like a secret but is not declared as one.
	Notes []Fault `json:"-"`
}

// Properties are the content of blueprint.json.
type Properties struct {
	DisplayName    string                   `json:"displayName,omitempty"`
	Description    string                   `json:"description,omitempty"`
	TargetScope    string                   `json:"targetScope,omitempty"`
	Parameters     json.RawMessage          `json:"parameters,omitempty"`
	ResourceGroups map[string]ResourceGroup `json:"resourceGroups,omitempty"`
}

// ResourceGroup is a placeholder. What it leaves out comes from the assignment.
type ResourceGroup struct {
	Name        string          `json:"name,omitempty"`
	Location    string          `json:"location,omitempty"`
	Description string          `json:"description,omitempty"`
	Tags        json.RawMessage `json:"tags,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	DependsOn   []string        `json:"dependsOn,omitempty"`
}

// Artifact is a role assignment, a policy assignment or a template.
type Artifact struct {
	Kind       Kind               `json:"kind"`
	Properties ArtifactProperties `json:"properties"`
}

// ArtifactProperties has the fields of all three kinds.
type ArtifactProperties struct {
	DisplayName string          `json:"displayName,omitempty"`
	Description string          `json:"description,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	DependsOn   []string        `json:"dependsOn,omitempty"`
	// ResourceGroup names a placeholder; without it the target is the subscription.
	ResourceGroup      string          `json:"resourceGroup,omitempty"`
	RoleDefinitionID   string          `json:"roleDefinitionId,omitempty"`
	PrincipalIDs       json.RawMessage `json:"principalIds,omitempty"`
	PolicyDefinitionID string          `json:"policyDefinitionId,omitempty"`
	Template           json.RawMessage `json:"template,omitempty"`
	// Parameters are each {"value": ...} or {"reference": ...}.
	Parameters map[string]json.RawMessage `json:"parameters,omitempty"`
}

// The codes of faults and notes, beside those of package params.
const (
	CodeMalformed            = "BlueprintMalformed"
	CodeInvalid              = "BlueprintInvalid"
	CodeTooLarge             = "BlueprintTooLarge"
	CodeInvalidExpression    = "BlueprintInvalidExpression"
	CodeUnknownReference     = "BlueprintUnknownReference"
	CodeCycle                = "BlueprintCycle"
	CodeSecretExposed        = "BlueprintSecretExposed"
	CodeSecretDropped        = "BlueprintSecretDropped"
	CodeSecretSuspected      = "BlueprintSecretSuspected"
	CodeInvalidResourceGroup = "BlueprintInvalidResourceGroup"
	CodeInvalidPrincipal     = "BlueprintInvalidPrincipal"
)

// Fault is one thing wrong, at a JSON pointer: into the definition or, from
// Bind, into the request's blueprintAssignment.
type Fault struct {
	Pointer string `json:"pointer"`
	Code    string `json:"code"`
	Detail  string `json:"detail"`
}

func (f Fault) Error() string { return f.Pointer + ": " + f.Detail }

// Sentence is the detail as the API words its faults. A first word that may be a name keeps its case.
func (f Fault) Sentence() string {
	detail := strings.TrimSuffix(f.Detail, ".")
	if first, _, _ := strings.Cut(detail, " "); slices.Contains([]string{"a", "an", "the", "there", "these", "it", "in", "with"}, first) {
		detail = strings.ToUpper(detail[:1]) + detail[1:]
	}
	if strings.HasSuffix(detail, "?") {
		return detail
	}
	return detail + "."
}

type faults []Fault

func (f *faults) add(pointer, code, format string, args ...any) {
	*f = append(*f, Fault{pointer, code, fmt.Sprintf(format, args...)})
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
