package paramstest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/params"
)

// Builtin is a policy or an initiative, as far as its parameters go.
type Builtin struct {
	ID, Name   string
	Properties struct {
		Parameters        json.RawMessage
		PolicyDefinitions []struct {
			PolicyDefinitionID string
			Parameters         map[string]json.RawMessage
		}
	}
	Declared *params.Declarations `json:"-"`
}

// ReadBuiltins reads a gzipped file of one definition a line, and returns them
// by name in lower case.
func ReadBuiltins(t testing.TB, file string) map[string]*Builtin {
	t.Helper()
	packed, err := os.ReadFile(file)
	require.NoError(t, err)
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	all := map[string]*Builtin{}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var b Builtin
		require.NoError(t, decoder.Decode(&b))
		b.Declared, err = params.Parse(b.Properties.Parameters)
		require.NoError(t, err, b.Name)
		all[strings.ToLower(b.Name)] = &b
	}
	return all
}
