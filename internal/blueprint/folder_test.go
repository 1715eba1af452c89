package blueprint_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/textfile"
)

type files map[string]string

func (f files) read() (*blueprint.Folder, error) {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return blueprint.ReadDir(fsys)
}

func artifactFile(name, more string) string {
	return `{"name":"` + name + `","kind":"Template","properties":{` + more + `"template":{"parameters":{"x":{"type":"object","defaultValue":{}}},"resources":[]}}}`
}

func TestArtifactsGoByAnyOfTheirNames(t *testing.T) {
	t.Parallel()
	folder, err := files{
		"01-Blueprint.json":           `{"properties":{"resourceGroups":{"G":{"dependsOn":["file"]}}}}`,
		"Artifacts/file.json":         artifactFile("inner", ""),
		"Artifacts/copy.json":         artifactFile("original", ""),
		"Artifacts/original.json":     artifactFile("original", ""),
		"Artifacts/more/cut.off.json": artifactFile("", ""),
		"Artifacts/._file.json":       "\x00",
		"artifact.flat.json":          artifactFile("guid", ""),
		"last.json": artifactFile("", `"dependsOn":["inner","FILE","copy","original","cut","guid","artifact.flat"],
			"parameters":{"x":{"value":"[artifacts('flat').outputs]"}},`),
		"assign.json":    `{}`,
		"scripts/x.json": "not read",
	}.read()
	require.NoError(t, err)
	require.NoError(t, folder.Validate())
	require.Len(t, folder.Definition.Artifacts, 6)
	require.Equal(t, []string{"inner", "inner", "copy", "original", "cut.off", "flat", "flat"}, folder.Definition.Artifacts["last"].Properties.DependsOn)
	require.Equal(t, []string{"inner"}, folder.Definition.Properties.ResourceGroups["G"].DependsOn)
	require.Equal(t, []string{"assign.json"}, folder.Others)
}

func TestReadDirRefusals(t *testing.T) {
	t.Parallel()
	const empty = `{"properties":{}}`
	for want, folder := range map[string]files{
		"blueprint.json: the folder has no such file":        {"sub/blueprint.json": empty},
		"blueprint.json:1: 01-blueprint.json is a blueprint": {"01-blueprint.json": empty, "blueprint.json": empty},
		"blueprint.json:1: it must be an object":             {"blueprint.json": "[]"},
		"a.json:2: not valid JSON":                           {"blueprint.json": empty, "a.json": "{\n\"kind\""},
		"a.json:1: /kind: it must be roleAssignment":         {"blueprint.json": empty, "a.json": `{"properties":{"template":{}}}`},
		"artifacts/a.json:1: an artifact must be an object":  {"blueprint.json": empty, "artifacts/a.json": `[]`},
		"another artifact has the same name":                 {"blueprint.json": empty, "a.json": artifactFile("", ""), "artifacts/a.json": artifactFile("", "")},
		`a.json:2: /properties/dependOn: there is no such field; did you mean "dependsOn"?`: {
			"blueprint.json": empty, "a.json": artifactFile("a", "\n\"dependOn\":[],"),
		},
	} {
		read, err := folder.read()
		if err == nil {
			err = read.Validate()
		}
		require.ErrorContains(t, err, want)
	}
}

func TestExportStaysInItsFolder(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, parse(t, definition("", policy("../../x", ""))).WriteDir(t.TempDir()), "cannot be a file")
}

func TestReadAssignment(t *testing.T) {
	t.Parallel()
	const outer = `"id":"/subscriptions/s/providers/Microsoft.Blueprint/blueprintAssignments/a","name":"a","location":"westus",
		"identity":{"type":"userAssigned","tenantId":"t","userAssignedIdentities":{"/id":{"principalId":"p"}}}`
	const inner = `"blueprintId":"/subscriptions/s/providers/microsoft.blueprint/blueprints/b/versions/1.0","provisioningState":"succeeded",
		"parameters":{"n":{"value":9007199254740993,"reference":null},"e":{"value":null}},"resourceGroups":{"G":{"name":"g"}},"locks":{"mode":"allResourcesReadOnly"}`
	read := func(text string) (*blueprint.Assignment, error) {
		document, err := textfile.ReadOne("a.json", strings.NewReader(text))
		require.NoError(t, err)
		return blueprint.ReadAssignment(document)
	}
	for _, text := range []string{`{` + outer + `,"properties":{` + inner + `}}`, `{` + outer + `,` + inner + `}`} {
		a, err := read(text)
		require.NoError(t, err)
		require.Equal(t, `{"scope":"/subscriptions/s","name":"a","blueprint":"b","version":"1.0",`+
			`"identity":{"type":"UserAssigned","userAssignedIdentities":{"/id":{}}},"location":"westus",`+
			`"parameters":{"e":{"value":null},"n":{"value":9007199254740993}},"resourceGroups":{"G":{"name":"g"}},"locks":{"mode":"AllResourcesReadOnly"}}`,
			string(rawjson.Encode(a)))
		_, err = read(strings.Replace(text, "allResourcesReadOnly", "readOnly", 1))
		require.ErrorContains(t, err, "/locks/mode: it must be one of")
	}
}
