package store

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestADocumentWithAnUnknownFieldIsNotReadInPart(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), t.Context()
	tenant := register(t, s)
	_, err := collect(ctx, s, Everything, pgx.RowTo[int], `UPDATE tenants SET settings = settings || '{"formerName": "x"}' RETURNING 1`)
	require.NoError(t, err)
	_, err = s.Tenant(ctx, tenant)
	require.ErrorContains(t, err, `unknown field "formerName"`)
}
