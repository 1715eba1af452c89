package edge

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	openapi "github.com/tenantry/tenantry/api"
	"github.com/tenantry/tenantry/internal/governance"
)

func TestEveryExampleIsValid(t *testing.T) {
	t.Parallel()
	c, err := newCompiler(openapi.Document)
	require.NoError(t, err)
	checked := 0
	check := func(schemaAt string, example any) {
		checked++
		s := c.schema(schemaAt)
		require.NoError(t, c.err)
		body, err := json.Marshal(example)
		require.NoError(t, err)
		// The rules alone judge the example as written. Reading adds the edge's own checks.
		if err := s.rules.Validate(example); err != nil {
			t.Errorf("%s: %v", schemaAt, err)
		} else if _, problem := s.read(body); problem != nil {
			t.Errorf("%s: %v", schemaAt, problem.Faults)
		}
	}
	var walk func(at string)
	walk = func(at string) {
		switch node := c.at(at).(type) {
		case []any:
			for i := range node {
				walk(governance.Pointer(at, i))
			}
		case map[string]any:
			for key, value := range node {
				list, isList := value.([]any)
				switch {
				case key == "example" && node["schema"] != nil:
					check(at+"/schema", value)
				case key == "examples" && node["schema"] != nil:
					for name := range c.object(at + "/examples") {
						check(at+"/schema", c.at(c.follow(governance.Pointer(at+"/examples", name))+"/value"))
					}
				case key == "examples" && isList:
					for _, example := range list {
						check(at, example)
					}
				default:
					walk(governance.Pointer(at, key))
				}
			}
		}
	}
	walk("")
	require.Greater(t, checked, 50)
}

func TestEveryOperationIsDescribed(t *testing.T) {
	t.Parallel()
	c, err := newCompiler(openapi.Document)
	require.NoError(t, err)
	ids := map[string]bool{}
	for _, section := range []string{"/paths", "/webhooks"} {
		for path := range c.object(section) {
			for _, method := range methods {
				at := governance.Pointer(section, path) + "/" + strings.ToLower(method)
				if c.at(at) == nil {
					continue
				}
				id := c.text(at + "/operationId")
				require.NotEmpty(t, id, at)
				require.NotContains(t, ids, id, at)
				require.NotEmpty(t, c.text(at+"/description"), at)
				ids[id] = true
			}
		}
	}
	require.Contains(t, ids, "submitRequest")
}
