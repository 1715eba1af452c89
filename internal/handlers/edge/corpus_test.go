package edge

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func TestTheThousandLargestBuiltInPoliciesFitInOneBatch(t *testing.T) {
	t.Parallel()
	file, err := os.Open(shared.Path(t, "corpus", "builtin", "policy-definitions.jsonl.gz"))
	require.NoError(t, err)
	defer file.Close()
	lines, err := gzip.NewReader(file)
	require.NoError(t, err)
	var requests []api.RequestInput
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var builtIn struct {
			Name       string
			Properties struct{ PolicyRule, Parameters, Metadata json.RawMessage }
		}
		require.NoError(t, decoder.Decode(&builtIn))
		p := builtIn.Properties
		requests = append(requests, api.RequestInput{TenantID: uuid.MustParse(tenant), PolicyDefinition: &api.PolicyDefinition{
			Scope: "/subscriptions/" + tenant, Name: builtIn.Name, PolicyRule: p.PolicyRule, Parameters: p.Parameters, Metadata: p.Metadata,
		}})
	}
	size := func(r api.RequestInput) int {
		return len(r.PolicyDefinition.PolicyRule) + len(r.PolicyDefinition.Parameters)
	}
	slices.SortFunc(requests, func(a, b api.RequestInput) int { return size(b) - size(a) })
	body, err := json.MarshalIndent(api.Batch{Requests: requests[:1000]}, "", "  ")
	require.NoError(t, err)
	t.Logf("the batch has %d bytes", len(body))

	var batch api.Batch
	require.NoError(t, DecodeBody("Batch", body, &batch))
	require.Len(t, batch.Requests, 1000)
	require.JSONEq(t, string(requests[0].PolicyDefinition.PolicyRule), string(batch.Requests[0].PolicyDefinition.PolicyRule))
}
