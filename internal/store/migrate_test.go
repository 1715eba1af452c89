package store

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/migrations"
)

// nextRelease returns today's migrations, and one more that runs these statements.
func nextRelease(t *testing.T, statements string) fs.FS {
	const next = migrations.Version + 1
	files := fstest.MapFS{
		fmt.Sprintf("%05d_next.sql", next): {Data: fmt.Appendf(nil, "-- +goose Up\nCALL stop_older_releases(%d);\n%s\n", next, statements)},
	}
	for name, text := range migrationTexts(t) {
		files[name] = &fstest.MapFile{Data: text}
	}
	return files
}

func migrationTexts(t *testing.T) map[string][]byte {
	names, err := fs.Glob(migrations.Files, "*.sql")
	require.NoError(t, err)
	texts := map[string][]byte{}
	for _, name := range names {
		texts[name], err = fs.ReadFile(migrations.Files, name)
		require.NoError(t, err)
	}
	return texts
}

func TestEveryMigrationStopsOlderReleases(t *testing.T) {
	t.Parallel()
	texts := migrationTexts(t)
	require.Len(t, texts, migrations.Version)
	for name, text := range texts {
		number, err := goose.NumericComponent(name)
		require.NoError(t, err)
		if number > 6 {
			require.Contains(t, string(text), fmt.Sprintf("-- +goose Up\nCALL stop_older_releases(%d);", number), name)
		}
	}
}

func TestAMigrationOfDataReachesEveryTenant(t *testing.T) {
	t.Parallel()
	for _, superuser := range []bool{false, true} {
		url := pgtest.Database(t)
		if !superuser {
			url = newRole(t, url, true)
		}
		s := open(t, Options{URL: url})
		register(t, s)
		register(t, s)
		require.NoError(t, upgrade(t.Context(), url, nextRelease(t, `
			WITH changed AS (UPDATE tenants SET paused = true RETURNING 1) SELECT count(*) AS rows INTO migrated FROM changed;`)))
		var rows int
		require.NoError(t, connectTo(t, url).QueryRow(t.Context(), "SELECT rows FROM migrated").Scan(&rows))
		require.Equal(t, 2, rows, "superuser: %t", superuser)
	}
}

func connectTo(t *testing.T, url string) *pgx.Conn {
	conn, err := connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func TestAReplicaStopsWorkingOnceTheSchemaHasMoved(t *testing.T) {
	t.Parallel()
	url, ctx := pgtest.OwnedDatabase(t), t.Context()
	s := open(t, Options{URL: url})
	tenant := register(t, s)
	work := map[string]func() error{
		"a change": func() error { return s.Record(ctx, governance.Event{Data: api.EventData{TenantID: tenant}}) },
		"a read":   func() error { _, err := s.Tenant(ctx, tenant); return err },
		"a heartbeat": func() error {
			_, err := s.Heartbeat(ctx, "replica", nil, 0)
			return err
		},
		"taking a job": func() error {
			_, err := s.pool.Exec(ctx, "UPDATE river_job SET state = 'running'")
			return classify(err)
		},
		"staging a rollout": func() error {
			return s.StageRollout(ctx, governance.RolloutID{Tenant: tenant, Key: uuid.New()}, &api.RolloutInput{})
		},
	}
	for name, do := range work {
		require.NoError(t, do(), name)
	}
	require.NoError(t, s.Ping(ctx))

	require.NoError(t, upgrade(ctx, url, nextRelease(t, "")))
	for name, do := range work {
		err := do()
		require.ErrorContains(t, err, "a newer release", name)
		require.Equal(t, governance.Unavailable, governance.AsProblem(err).Class, "callers are told to try again")
	}
	require.ErrorIs(t, s.Ping(ctx), ErrNewerSchema)
}

// The first release names no schema. It is told from an operator's pg_dump by its settings.
func TestTheFirstReleaseIsStoppedAndAnOperatorIsNot(t *testing.T) {
	t.Parallel()
	url, ctx := pgtest.OwnedDatabase(t), t.Context()
	register(t, open(t, Options{URL: url}))
	require.NoError(t, upgrade(ctx, url, nextRelease(t, "")))
	conn := connectTo(t, url)
	_, err := conn.Exec(ctx, "SET tenantry.tenants = '*'; SET ROLE "+conn.Config().User)
	require.NoError(t, err)
	statements := []string{"SELECT * FROM tenants", "UPDATE tenants SET paused = true", "DELETE FROM river_job", "DELETE FROM blueprints"}
	for _, statement := range statements {
		_, err := conn.Exec(ctx, statement)
		require.NoError(t, err, statement)
	}
	_, err = conn.Exec(ctx, "SET idle_in_transaction_session_timeout = '4s'")
	require.NoError(t, err)
	for _, statement := range statements {
		_, err := conn.Exec(ctx, statement)
		require.ErrorContains(t, err, "a newer release", statement)
	}
}
