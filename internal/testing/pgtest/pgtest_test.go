package pgtest_test

import (
	"context"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestEachDatabaseIsEmpty(t *testing.T) {
	t.Parallel()
	for range 2 {
		conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
		require.NoError(t, err)
		_, err = conn.Exec(t.Context(), "CREATE TABLE only_once ()")
		require.NoError(t, err)
		require.NoError(t, conn.Close(t.Context()))
	}
}

func TestDatabaseIsDroppedThoughStillInUse(t *testing.T) {
	t.Parallel()
	var (
		url  string
		conn *pgx.Conn
	)
	// Cleanups run last to first, so this one follows the drop.
	t.Cleanup(func() {
		require.Error(t, conn.Ping(context.Background()))
		_, err := pgx.Connect(context.Background(), url)
		var refusal *pgconn.PgError
		require.ErrorAs(t, err, &refusal)
		require.Equal(t, pgerrcode.InvalidCatalogName, refusal.Code)
	})
	url = pgtest.Database(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
}
