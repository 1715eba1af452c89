package robust

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
	"github.com/tenantry/tenantry/internal/textfile"
)

const blueprintName = "landing-zone"

func examples(t *testing.T, pattern string) map[string]any {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(shared.Root(), "examples", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	all := map[string]any{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		document, err := textfile.ReadOne(file, strings.NewReader(string(text)))
		require.NoError(t, err)
		all[strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))] = clone(document.JSON)
	}
	return all
}

// goodBodies are the files under examples/ and the document's example of each kind, by operation.
func goodBodies(t *testing.T, doc *openapi3.T) map[string][]any {
	t.Helper()
	requests := []any{examples(t, "blueprints/*.yaml")[blueprintName]}
	var batches []any
	files := examples(t, "*.yaml")
	delete(files, "rules")
	for _, name := range sorted(files) {
		if inBatch, ok := files[name].(map[string]any)["requests"].([]any); ok {
			requests, batches = append(requests, inBatch...), append(batches, files[name])
		} else {
			requests = append(requests, files[name])
		}
	}
	input := doc.Components.Schemas["RequestInput"].Value
	for _, kind := range doc.Components.Schemas["Kind"].Value.Enum {
		example := inner(input, kind.(string)).Examples[0]
		tenant := rig.Tailspin
		if scope, ok := example.(map[string]any)["scope"].(string); ok {
			tenant = rig.Tenant(strings.TrimPrefix(scope, "/subscriptions/")[:1])
		}
		requests = append(requests, map[string]any{"tenantId": tenant.ID(), kind.(string): example})
	}
	draft := examples(t, "blueprints/"+blueprintName+"/*.json")["blueprint"].(map[string]any)
	draft["artifacts"] = examples(t, "blueprints/"+blueprintName+"/artifacts/*.json")
	return map[string][]any{
		"submitRequest": requests, "submitBatch": batches, "putBlueprint": {draft},
		"submitRollout": {examples(t, "rollouts/*.yaml")["baseline"]},
	}
}

// prepare gives a round a blueprint to assign and a request to approve.
func (r *run) prepare(box *rig.Rig) {
	r.admin.Do(http.MethodPut, "/v1/blueprints/"+blueprintName, r.bodies["putBlueprint"][0])
	r.admin.Do(http.MethodPost, "/v1/blueprints/"+blueprintName+"/versions", `{"version": "1.0"}`)
	r.learn(box.As("requester").Post(rig.Tailspin.Grant(rig.Tailspin.Group("rg-data"), rig.Tailspin.User(1), rig.Contributor)))
}
