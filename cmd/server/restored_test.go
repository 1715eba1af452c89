package main

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/embeddedpg"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

// TestBackupAndRestore works as an owner that row-level security binds, as on a managed PostgreSQL.
func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	postgres, err := embeddedpg.Start(t.Context(), embeddedpg.Options{Dir: dir, Offline: pgtest.Offline(), NoSync: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, postgres.Stop()) })
	path := searchPath(install(t), postgres.BinDir())
	shell(t, dir, []string{path, "URL=" + postgres.URL()},
		`psql "$URL" -c "CREATE ROLE owner LOGIN PASSWORD 'secret'" -c 'CREATE DATABASE live OWNER owner' -c 'CREATE DATABASE fresh OWNER owner'`)
	database, err := url.Parse(postgres.URL())
	require.NoError(t, err)
	database.User, database.Path = url.UserPassword("owner", "secret"), "live"
	box := startSandbox(t, sandbox.Options{DatabaseURL: database.String()})
	env := []string{path, "DATABASE_URL=" + database.String(), "TENANTRY_URL=" + box.Info.API, "TENANTRY_TOKEN=" + box.Info.Tokens["admin"]}
	api := func(route, rest string) string {
		return shell(t, box.Dir, env, `curl -fsS -H "Authorization: Bearer $TENANTRY_TOKEN" -H 'Prefer: wait=60' "$TENANTRY_URL`+route+`" `+rest)
	}
	grant := func(principal string) (azureID string) {
		azureID = api("/v1/requests", fmt.Sprintf(`--json '{"tenantId": "dddddddd-0000-4000-8000-000000000000", "roleAssignment": {
			"scope": "/subscriptions/dddddddd-1111-4000-8000-000000000001", "principalId": %q, "principalType": "User", "roleName": "Reader"}}' | jq -j 'select(.status == "Succeeded") | .plan.steps[0].azureId'`, principal))
		require.Contains(t, azureID, "/roleAssignments/")
		return azureID
	}
	const kept, lost = "11111111-0000-4000-8000-000000000001", "11111111-0000-4000-8000-000000000002"
	steps := documented(t, "operations.md", "## Backup")
	require.Len(t, steps, 4)
	backup, restore, resume := steps[0], strings.Join(steps[1:3], ""), steps[3]

	inBackup := grant(kept)
	shell(t, box.Dir, env, backup)
	afterBackup := grant(lost)
	feed := strings.TrimPrefix(api("/v1/events", "| jq -j .nextLink"), box.Info.API)
	require.NoError(t, box.App.Close())

	database.Path = "fresh"
	env = append(env, "DATABASE_URL="+database.String(), "TENANTRY_DATABASE_URL="+database.String())
	differences := shell(t, box.Dir, env, restore)
	require.Contains(t, differences, afterBackup)
	require.NotContains(t, differences, inBackup)

	box.Config.Database.URL = database.String()
	replica, err := app.Start(t.Context(), box.Config, app.Options{LogWriter: t.Output()})
	require.NoError(t, err)
	defer func() { require.NoError(t, replica.Close()) }()
	env = append(env, "TENANTRY_URL="+replica.URL())
	require.Equal(t, kept+"\n", api("/v1/assignments", "| jq -r '.value[].roleAssignment.principalId'"))
	require.Equal(t, "true\n", api("/v1/installation", "| jq .halted"))
	shell(t, box.Dir, env, resume)
	require.NotEqual(t, "0\n", api(feed, "| jq '.value | length'"), "a reader of the feed misses nothing new")
	grant(lost)
}
