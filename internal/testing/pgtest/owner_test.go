package pgtest_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestAnOwnerMakesTablesAndIsBoundByTheirSecurity(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), pgtest.OwnedDatabase(t))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `
		CREATE TABLE hidden AS SELECT 1 AS one;
		ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
	require.NoError(t, err)

	var seen int
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM hidden").Scan(&seen))
	require.Zero(t, seen)
}
