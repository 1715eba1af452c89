package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

// strictSwagger loads a swagger file so that a misspelled or read-only property
// is an error, which swagger's own schemas would let through.
type strictSwagger struct{}

func (strictSwagger) Load(location string) (any, error) {
	file, err := jsonschema.FileLoader{}.ToFile(location)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	definitions, _ := document.(map[string]any)["definitions"].(map[string]any)
	for _, definition := range definitions {
		schema := definition.(map[string]any)
		properties, _ := schema["properties"].(map[string]any)
		for name, property := range properties {
			if property.(map[string]any)["readOnly"] == true {
				delete(properties, name)
			} else if name == "value" || name == "defaultValue" {
				delete(property.(map[string]any), "type") // swagger 2 has no word for "any JSON", and says "object"
			}
		}
		if _, open := schema["additionalProperties"]; properties != nil && !open {
			schema["additionalProperties"] = false
		}
	}
	return document, nil
}

func requireSwagger(t *testing.T, calls []azuresim.Call) {
	root := shared.Path(t, "azure", "specs", "specification")
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	compiler.UseLoader(strictSwagger{})
	checked := 0
	for _, call := range calls {
		if call.Method != http.MethodPut {
			continue
		}
		sent, err := url.Parse(call.URL)
		require.NoError(t, err)
		location := swagger[path.Base(path.Dir(sent.Path))]
		require.Contains(t, location, "/"+sent.Query().Get("api-version")+"/", call.URL)
		schema, err := compiler.Compile(root + "/" + location)
		require.NoError(t, err)
		validate := func(body string) error {
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
			require.NoError(t, err)
			return schema.Validate(value)
		}
		var compact bytes.Buffer
		require.NoError(t, json.Compact(&compact, call.Body))
		require.NoError(t, validate(compact.String()), "%s", call.Body)
		require.Error(t, validate(strings.Replace(compact.String(), `"properties":{`, `"properties":{"misspelled":1,`, 1)), "the check can fail")
		checked++
	}
	require.Positive(t, checked)
}
