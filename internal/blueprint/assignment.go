package blueprint

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

// Assignment has the fields of a request's blueprintAssignment. Azure's files
// often lack the first four, which the caller then supplies.
type Assignment struct {
	Scope          string                     `json:"scope,omitempty"`
	Name           string                     `json:"name,omitempty"`
	Blueprint      string                     `json:"blueprint,omitempty"`
	Version        string                     `json:"version,omitempty"`
	Identity       *Identity                  `json:"identity,omitempty"`
	Location       string                     `json:"location,omitempty"`
	Parameters     map[string]json.RawMessage `json:"parameters,omitempty"`
	ResourceGroups map[string]Placement       `json:"resourceGroups,omitempty"`
	Locks          *Locks                     `json:"locks,omitempty"`
}

// Identity is a managed identity, without what ARM adds when it is read.
type Identity struct {
	Type                   string              `json:"type"`
	UserAssignedIdentities map[string]struct{} `json:"userAssignedIdentities,omitempty"`
}

// Locks protect what an assignment's templates deploy.
type Locks struct {
	Mode               string   `json:"mode"`
	ExcludedPrincipals []string `json:"excludedPrincipals,omitempty"`
	ExcludedActions    []string `json:"excludedActions,omitempty"`
}

var (
	blueprintID  = regexp.MustCompile(`(?i)providers/Microsoft\.Blueprint/blueprints/([^/]+)(?:/versions/([^/]+))?/?$`)
	assignmentID = regexp.MustCompile(`(?i)^(/subscriptions/[^/]+)/providers/Microsoft\.Blueprint/blueprintAssignments/`)
)

// IsAssignment reports whether a document is an assignment that names its blueprint.
func IsAssignment(document *textfile.Document) bool {
	content := decodeObject(document.JSON)
	return content.get("blueprintId") != nil || content.object("properties").get("blueprintId") != nil
}

// ReadAssignment reads an assignment as ARM takes or returns it, as the Azure
// CLI flattens it, or as a bare map of wrapped parameter values. Its error joins
// one *textfile.Error for each fault.
func ReadAssignment(document *textfile.Document) (*Assignment, error) {
	var r reader
	a := &Assignment{}
	if IsAssignment(document) {
		r.assignment(a, document.JSON)
	} else if a.Parameters, _ = rawjson.Members(document.JSON); len(a.Parameters) == 0 {
		r.add("", CodeMalformed, "it is not a blueprint assignment, which has properties.blueprintId")
	}
	for _, name := range sortedKeys(a.Parameters) {
		var wrapped bool
		if a.Parameters[name], wrapped = wrap(a.Parameters[name]); !wrapped && a.Blueprint == "" && len(r.faults) == 0 {
			r.add(rawjson.Pointer(name), CodeMalformed,
				`the file is neither a blueprint assignment, which has properties.blueprintId, nor a map of {"value": ...}`)
		}
	}
	var failures []error
	for _, fault := range r.faults {
		failures = append(failures, document.Errorf(fault.Pointer, "%s", fault.Detail))
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return a, nil
}

func (r *reader) assignment(a *Assignment, raw json.RawMessage) {
	var id, definition string
	var properties, identity, locks json.RawMessage
	var groups map[string]json.RawMessage
	inner := fields{
		"blueprintId": &definition, "scope": &a.Scope, "parameters": &a.Parameters, "resourceGroups": &groups, "locks": &locks,
		"displayName": nil, "description": nil, "status": nil, "provisioningState": nil,
	}
	outer := fields{"id": &id, "name": &a.Name, "location": &a.Location, "identity": &identity, "properties": &properties}.withEnvelope()
	for key, target := range inner {
		outer[key] = target
	}
	r.object("", raw, outer)
	r.object("/properties", properties, inner)
	at := ""
	if properties != nil {
		at = "/properties"
	}

	if parts := blueprintID.FindStringSubmatch(strings.TrimSpace(definition)); parts != nil {
		a.Blueprint, a.Version = parts[1], parts[2]
	} else {
		r.add(at+"/blueprintId", CodeMalformed, "it must end in providers/Microsoft.Blueprint/blueprints/NAME/versions/VERSION")
	}
	if parts := assignmentID.FindStringSubmatch(id); parts != nil {
		a.Scope = cmp.Or(a.Scope, parts[1])
	}
	for _, name := range sortedKeys(groups) {
		var place Placement
		r.object(at+rawjson.Pointer("resourceGroups", name), groups[name], fields{"name": &place.Name, "location": &place.Location})
		put(&a.ResourceGroups, name, place)
	}
	a.Identity, a.Locks = r.identity(identity), r.locks(at+"/locks", locks)
}

// oneOf returns a word in the contract's spelling, since ARM answers in another.
func (r *reader) oneOf(pointer, word string, choices ...string) string {
	if word = spelledAs(word, choices); !slices.Contains(choices, word) {
		r.add(pointer, CodeMalformed, "it must be one of %s", strings.Join(choices, ", "))
	}
	return word
}

func (r *reader) identity(raw json.RawMessage) *Identity {
	var identity Identity
	r.object("/identity", raw, fields{
		"type": &identity.Type, "userAssignedIdentities": &identity.UserAssignedIdentities, "principalId": nil, "tenantId": nil,
	})
	if identity.Type == "" && len(identity.UserAssignedIdentities) == 0 {
		return nil
	}
	identity.Type = r.oneOf("/identity/type", identity.Type, "SystemAssigned", "UserAssigned", "None")
	return &identity
}

func (r *reader) locks(pointer string, raw json.RawMessage) *Locks {
	var locks Locks
	r.object(pointer, raw, fields{"mode": &locks.Mode, "excludedPrincipals": &locks.ExcludedPrincipals, "excludedActions": &locks.ExcludedActions})
	if locks.Mode == "" && len(locks.ExcludedPrincipals)+len(locks.ExcludedActions) == 0 {
		return nil
	}
	locks.Mode = r.oneOf(pointer+"/mode", locks.Mode, "None", "AllResourcesDoNotDelete", "AllResourcesReadOnly")
	return &locks
}
