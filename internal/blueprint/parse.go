package blueprint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

const parametersPointer = "/properties/parameters"

func parameterPointer(name string) string { return parametersPointer + rawjson.Pointer(name) }
func groupPointer(name string) string     { return rawjson.Pointer("properties", "resourceGroups", name) }
func artifactPointer(name string) string  { return rawjson.Pointer("artifacts", name) }

// Parse reads {"properties", "artifacts"} and takes the secrets out; the
// definition's Notes say what that changed. It judges only shape and size, so a
// draft may be unfinished. With faults the definition is nil.
func Parse(raw json.RawMessage) (*Definition, []Fault) {
	var r reader
	if err := checkNesting(raw); err != nil {
		r.add("", CodeMalformed, "%v", err)
		return nil, r.faults
	}
	def := r.definition(raw)
	// Removing secrets adds parameters, so the size is checked on both sides of it.
	for _, step := range []func() faults{def.checkSize, def.removeSecrets, def.checkSize} {
		if len(r.faults) == 0 {
			r.faults = step()
		}
	}
	if len(r.faults) > 0 {
		return nil, r.faults
	}
	return def, nil
}

// checkNesting refuses what is not JSON, or is nested deeper than a file may be.
func checkNesting(raw json.RawMessage) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	for {
		switch _, err := decoder.ReadToken(); {
		case err != nil:
			return err
		case decoder.StackDepth() > textfile.MaxDepth:
			return fmt.Errorf("it is nested more than %d deep", textfile.MaxDepth)
		case decoder.StackDepth() == 0:
			return nil
		}
	}
}

// reader fills structs from JSON, with a pointer for every fault.
type reader struct{ faults }

// fields maps each known key to where its value goes, or to nil to ignore it.
type fields map[string]any

// withEnvelope also ignores what ARM puts around any resource.
func (f fields) withEnvelope() fields {
	for _, key := range []string{"$schema", "id", "name", "type", "systemData"} {
		if _, wanted := f[key]; !wanted {
			f[key] = nil
		}
	}
	return f
}

// object refuses unknown keys, since ignoring one such as a role's condition
// would grant more than its author meant.
func (r *reader) object(pointer string, raw json.RawMessage, known fields) {
	members, ok := rawjson.Members(raw)
	if !ok && !rawjson.Absent(raw) {
		r.add(pointer, CodeMalformed, "it must be an object, not %s", rawjson.KindOf(raw))
	}
	seen := map[string]bool{}
	for _, key := range sortedKeys(members) {
		at := pointer + rawjson.Pointer(key)
		name, target, ok := rawjson.Find(known, key)
		switch {
		case !ok:
			r.add(at, CodeMalformed, "there is no such field; %s", params.Suggest(key, sortedKeys(known)))
		case seen[name]:
			r.add(at, CodeMalformed, "%s is given under two spellings; keep one", name)
		case target == nil || rawjson.Absent(members[key]):
		case json.Unmarshal(members[key], target) != nil:
			r.add(at, CodeMalformed, "it must be %s", shapeOf(target))
		}
		seen[name] = true
	}
}

func shapeOf(target any) string {
	switch target.(type) {
	case *string, *Kind:
		return "a string"
	case *[]string:
		return "an array of strings"
	}
	return "an object"
}

func (r *reader) definition(raw json.RawMessage) *Definition {
	def := &Definition{Artifacts: map[string]Artifact{}}
	p := &def.Properties
	var properties json.RawMessage
	var artifacts, groups map[string]json.RawMessage
	r.object("", raw, fields{"properties": &properties, "artifacts": &artifacts}.withEnvelope())
	if properties == nil {
		r.add("/properties", CodeMalformed, `a blueprint needs "properties", which holds its parameters and resourceGroups`)
	}
	r.object("/properties", properties, fields{
		"displayName": &p.DisplayName, "description": &p.Description, "targetScope": &p.TargetScope,
		"parameters": &p.Parameters, "resourceGroups": &groups,
		"status": nil, "layout": nil, "versions": nil, "blueprintName": nil, "changeNotes": nil,
	})
	if len(groups) > 0 {
		p.ResourceGroups = map[string]ResourceGroup{}
	}
	for _, name := range sortedKeys(groups) {
		var g ResourceGroup
		r.object(groupPointer(name), groups[name], fields{
			"name": &g.Name, "location": &g.Location, "description": &g.Description,
			"tags": &g.Tags, "metadata": &g.Metadata, "dependsOn": &g.DependsOn,
		})
		p.ResourceGroups[name] = g
	}
	for _, name := range sortedKeys(artifacts) {
		def.Artifacts[name] = r.artifact(artifactPointer(name), artifacts[name])
	}
	return def
}

func (r *reader) artifact(pointer string, raw json.RawMessage) Artifact {
	var a Artifact
	p := &a.Properties
	var properties json.RawMessage
	r.object(pointer, raw, fields{"kind": &a.Kind, "properties": &properties}.withEnvelope())
	r.object(pointer+"/properties", properties, fields{
		"displayName": &p.DisplayName, "description": &p.Description, "metadata": &p.Metadata,
		"dependsOn": &p.DependsOn, "resourceGroup": &p.ResourceGroup, "parameters": &p.Parameters,
		"roleDefinitionId": &p.RoleDefinitionID, "principalIds": &p.PrincipalIDs,
		"policyDefinitionId": &p.PolicyDefinitionID, "template": &p.Template,
	})
	a.Kind = spelledAs(a.Kind, artifactKinds)
	for name, value := range p.Parameters {
		p.Parameters[name], _ = wrap(value)
	}
	return a
}

// spelledAs returns the choice that a word names in any case, or else the word.
func spelledAs[T ~string](word T, choices []T) T {
	if i := slices.IndexFunc(choices, func(c T) bool { return strings.EqualFold(string(c), string(word)) }); i >= 0 {
		return choices[i]
	}
	return word
}

// wrap returns a parameter's value as {"value": ...} or {"reference": ...}, and
// whether it had a wrapper. Azure's files put notes beside the value, and its
// CLI a null in place of the other key.
func wrap(raw json.RawMessage) (json.RawMessage, bool) {
	members, _ := rawjson.Members(raw)
	for _, key := range []string{"metadata", "description"} {
		delete(members, key)
	}
	for _, key := range []string{"reference", "value"} {
		if len(members) == 2 && rawjson.KindOf(members[key]) == rawjson.Null && members["reference"] != nil && members["value"] != nil {
			delete(members, key)
		}
	}
	if len(members) == 1 && (members["value"] != nil || members["reference"] != nil) {
		return rawjson.Encode(members), true
	}
	return rawjson.Encode(map[string]json.RawMessage{"value": raw}), false
}

func (def *Definition) checkSize() faults {
	var f faults
	limit := func(pointer, what string, count, most int) {
		if count > most {
			f.add(pointer, CodeTooLarge, "it has %d %s, and the limit is %d", count, what, most)
		}
	}
	parameters, _ := rawjson.Members(def.Properties.Parameters)
	limit(parametersPointer, "parameters", len(parameters), MaxParameters)
	limit("/properties/resourceGroups", "resource groups", len(def.Properties.ResourceGroups), MaxResourceGroups)
	limit("/artifacts", "artifacts", len(def.Artifacts), MaxArtifacts)
	for _, name := range sortedKeys(def.Properties.ResourceGroups) {
		limit(groupPointer(name)+"/dependsOn", "entries", len(def.Properties.ResourceGroups[name].DependsOn), MaxArtifacts)
	}
	for _, name := range sortedKeys(def.Artifacts) {
		p := def.Artifacts[name].Properties
		limit(artifactPointer(name)+"/properties/dependsOn", "entries", len(p.DependsOn), MaxArtifacts)
		limit(artifactPointer(name)+"/properties/template", "bytes", len(p.Template), MaxTemplateSize)
		limit(artifactPointer(name)+"/properties/parameters", "parameters", len(p.Parameters), MaxParameters)
	}
	return f
}
