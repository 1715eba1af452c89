package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
	"github.com/tenantry/tenantry/internal/textfile"
)

func TestEveryExampleRunsInTheSandbox(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(shared.Root(), "examples", "*.[jy][sa][om][nl]"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		if filepath.Base(file) == "rules.yaml" {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.Open(file)
			require.NoError(t, err)
			defer text.Close()
			document, err := textfile.ReadOne(file, text)
			require.NoError(t, err)
			batch := string(document.JSON)
			if rig.Field[[]api.RequestInput](t, document.JSON, "requests") == nil {
				batch = `{"requests": [` + batch + `]}`
			}

			u := rig.Start(t).Admin
			for _, request := range rig.As[api.RequestList](post(u, "/v1/requests/batch", batch), http.StatusAccepted).Value {
				if request.Status != api.RequestStatusAwaitingCustomer {
					u.Succeeded(request)
				}
			}
		})
	}
}
