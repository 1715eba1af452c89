package released_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// shortDoubt is how long after it is put right a write in doubt is read once more.
const shortDoubt = 2 * time.Second

// load returns an ordinary owner's URL for a database that is as the release left it.
func (r *release) load() string {
	url := pgtest.OwnedDatabase(r.t)
	conn, err := pgx.Connect(r.t.Context(), url)
	require.NoError(r.t, err)
	defer conn.Close(r.t.Context())
	_, err = conn.Exec(r.t.Context(), string(r.file("database.sql")))
	require.NoError(r.t, err)
	return url
}

// upgrade starts today's service on the database, with no workers, and with Azure as the release left it.
func (r *release) upgrade(url string) *rig.Rig {
	// A sandbox saves its tenants as it starts, which would overwrite the release's. So it starts on a database of its own.
	box := rig.Start(r.t, rig.NoWorkers, rig.Config(r.configure), rig.Simulator(func(o *azuresim.Options) { o.Subscriptions = r.Subscriptions }))
	r.plant(box)

	box.Config.Database.URL = url
	service, err := app.Start(r.t.Context(), box.Config, app.Options{LogWriter: r.t.Output()})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, service.Close()) })
	box.Info.API, box.Info.DatabaseURL = service.URL(), url
	box.Admin = box.As("admin")
	return box
}

func (r *release) configure(c *config.Config) {
	c.InstallationID = r.InstallationID
	c.Webhooks.EncryptionKey = config.Key(r.WebhookKey)
	c.Limits.RoleAssignmentsPerSubscription = r.RoleAssignmentLimit
	c.Timing.Doubt = shortDoubt
}

func (r *release) plant(box *rig.Rig) {
	type change struct {
		Plant  json.RawMessage
		Remove string
	}
	for _, c := range lines[change](r, "azure.jsonl") {
		if c.Remove != "" {
			box.Sim.Remove(c.Remove)
		} else {
			box.Plant(string(c.Plant))
		}
	}
}

// query runs a statement as the owner, across all tenants.
func query[T any](t *testing.T, url string, scan pgx.RowToFunc[T], sql string) []T {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "SET tenantry.tenants = '*'")
	require.NoError(t, err)
	rows, err := conn.Query(t.Context(), sql)
	require.NoError(t, err)
	values, err := pgx.CollectRows(rows, scan)
	require.NoError(t, err, sql)
	return values
}
