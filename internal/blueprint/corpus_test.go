package blueprint_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/blueprint/blueprinttest"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/testing/shared"
	"github.com/tenantry/tenantry/internal/textfile"
)

func corpusFolder(t *testing.T, name string) (fs.FS, *blueprint.Folder) {
	t.Helper()
	fsys := os.DirFS(shared.Path(t, "corpus", "blueprints", name))
	folder, err := blueprint.ReadDir(fsys)
	require.NoError(t, err, name)
	return fsys, folder
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	defects := map[string]struct {
		first string
		count int
	}{
		"azsec-app-sql":     {"blueprint.json:140: /properties/parameters/g_emailAddress/defaultValue: ", 1},
		"azsec-boilerplate": {"artifacts/artifact.log-analytics.json:7: /properties/resourceGroup: there is no resource group", 1},
		"azsec-foundation":  {"artifacts/artifact.vnet.json:197: /properties/parameters/appGatewaySubnetPrefix: ", 8},
	}
	builtins := paramstest.ReadBuiltins(t, shared.Path(t, "corpus", "builtin", "policy-definitions.jsonl.gz"))
	maps.Copy(builtins, paramstest.ReadBuiltins(t, shared.Path(t, "corpus", "builtin", "policy-set-definitions.jsonl.gz")))
	entries, err := os.ReadDir(shared.Path(t, "corpus", "blueprints"))
	require.NoError(t, err)
	require.Len(t, entries, 27)

	var custom []string
	kinds := map[blueprint.Kind]int{}
	for _, entry := range entries {
		name := entry.Name()
		_, folder := corpusFolder(t, name)
		def := folder.Definition
		for _, artifact := range def.Artifacts {
			kinds[artifact.Kind]++
		}
		requireRoundTrip(t, def)
		if defect, ok := defects[name]; ok {
			require.ErrorContains(t, folder.Validate(), defect.first)
			require.Len(t, blueprint.Validate(def), defect.count)
			continue
		}
		require.NoError(t, folder.Validate(), name)
		values, groups := blueprinttest.Inputs(t, def)
		nodes, faults := compiled(t, def).Bind(target, values, groups)
		require.Empty(t, faults, name)
		require.Len(t, nodes, len(def.Artifacts)+len(def.Properties.ResourceGroups), name)
		requireOrdered(t, nodes)
		for _, n := range nodes {
			if n.Kind != blueprint.KindPolicyAssignment {
				continue
			}
			builtin := builtins[strings.ToLower(path.Base(n.PolicyDefinitionID))]
			if builtin == nil {
				custom = append(custom, name)
				continue
			}
			checked, faults := builtin.Declared.Check(n.Parameters)
			require.Empty(t, faults, "%s: %s", name, n.Name)
			for _, member := range builtin.Properties.PolicyDefinitions {
				declared := builtins[strings.ToLower(path.Base(member.PolicyDefinitionID))].Declared
				_, faults := params.CheckMember(builtin.Declared, checked, member.Parameters, declared)
				require.Empty(t, faults, "%s: %s", name, n.Name)
			}
		}
	}
	require.Equal(t, map[blueprint.Kind]int{"policyAssignment": 168, "template": 60, "roleAssignment": 12}, kinds)
	require.Equal(t, []string{"ignite2018-Contoso-Global-Blueprint", "ignite2018-DeepDive01"}, custom)
}

// requireRoundTrip takes a definition through a folder and through JSON.
func requireRoundTrip(t *testing.T, def *blueprint.Definition) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, def.WriteDir(dir))
	require.ErrorContains(t, def.WriteDir(dir), "not empty")
	folder, err := blueprint.ReadDir(os.DirFS(dir))
	require.NoError(t, err)
	for _, again := range []*blueprint.Definition{folder.Definition, parse(t, string(rawjson.Encode(def)))} {
		require.True(t, rawjson.Equal(rawjson.Encode(def), rawjson.Encode(again)))
	}
}

func TestCorpusAssignments(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct{ blueprint, version, refusal string }{
		"101-boilerplate":              {blueprint: "101-boilerplate", version: "20191209.154237.STBL"},
		"az-cli-import-with-artifacts": {},
		"azsec-app-sql":                {blueprint: "app_blueprint"},
		"azsec-boilerplate":            {blueprint: "azsec_foundation"},
		"201-vnet-peering":             {refusal: "assign.json:2: /todo: the file is neither"},
	} {
		fsys, folder := corpusFolder(t, name)
		require.Len(t, folder.Others, 1)
		data, err := fs.ReadFile(fsys, folder.Others[0])
		require.NoError(t, err)
		document, err := textfile.ReadOne(folder.Others[0], strings.NewReader(string(data)))
		require.NoError(t, err)
		a, err := blueprint.ReadAssignment(document)
		if want.refusal != "" {
			require.ErrorContains(t, err, want.refusal)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, []string{want.blueprint, want.version}, []string{a.Blueprint, a.Version})
		if !strings.HasPrefix(name, "azsec") {
			_, groups := blueprinttest.Inputs(t, folder.Definition)
			maps.Copy(groups, a.ResourceGroups)
			_, faults := compiled(t, folder.Definition).Bind(target, a.Parameters, groups)
			require.Empty(t, faults, name)
		}
	}
}
