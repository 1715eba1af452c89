package policy

import (
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

// G7
func TestTheLandingZonesLibraryStillPlans(t *testing.T) {
	t.Parallel()
	file, err := os.Open(shared.Path(t, "libraries", "alz-rollout.json.gz"))
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	body, err := io.ReadAll(unpacked)
	require.NoError(t, err)

	r := rig.Start(t, rig.Catalog(t), func(opts *sandbox.Options) { opts.Customers = 1 })
	planned := rig.As[api.Rollout](r.Admin.Do(http.MethodPost, "/v1/rollouts?dryRun=true", string(body)), http.StatusOK)
	require.Empty(t, planned.Failures)
	require.Equal(t, 1, planned.Counts.Pending)
	require.NotZero(t, planned.Plan.Privileged, "some of its own definitions deploy templates")
}
