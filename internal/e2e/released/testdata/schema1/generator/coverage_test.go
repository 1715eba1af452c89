package generator

import (
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/rig"
)

// query returns one column, read as a superuser.
func query[T any](w *world, sql string) []T {
	conn, err := pgx.Connect(w.t.Context(), w.Info.DatabaseURL)
	require.NoError(w.t, err)
	defer conn.Close(w.t.Context())
	rows, err := conn.Query(w.t.Context(), sql)
	require.NoError(w.t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(w.t, err)
	return values
}

func (w *world) count(from string) int {
	return query[int](w, "SELECT count(*) FROM "+from)[0]
}

func (w *world) awaitRow(from string) {
	rig.Eventually(w.t, "there is a row in "+from, func() bool { return w.count(from) > 0 })
}

func (w *world) requireEveryKindAndStatus() {
	lasting := []string{"roleAssignment", "delegation", "policyAssignment", "policyDefinition", "policySetDefinition", "policyExemption", "blueprintAssignment"}
	statuses := []string{"AwaitingApproval", "AwaitingCustomer", "Queued", "Running", "Succeeded", "Failed", "Canceled"}
	for column, values := range map[string][]string{
		"kind FROM requests":                   slices.Concat(lasting, []string{"remediation", "removal"}),
		"status FROM requests":                 statuses,
		"kind FROM assignments":                lasting,
		"status FROM assignments":              {"Pending", "Active", "Drifted", "Unreachable", "Removed", "Released"},
		"document->>'origin' FROM assignments": {"created", "found", "adopted"},
		"status FROM rollouts":                 slices.Concat(statuses, []string{"Paused"}),
		"status FROM rollout_targets":          {"Pending", "Running", "Succeeded", "Failed", "Canceled"},
		// A delivery is Failed only after a day of retries.
		"status FROM deliveries": {"Succeeded", "Retrying"},
	} {
		stored := query[string](w, "SELECT DISTINCT value FROM (SELECT "+column+") found (value) WHERE value IS NOT NULL")
		require.Subset(w.t, stored, values, column)
	}
}

func (w *world) requireEveryTable() {
	var empty []string
	for _, table := range query[string](w, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'") {
		if w.count(table) == 0 {
			empty = append(empty, table)
		}
	}
	// River never writes to this one on PostgreSQL, where it has NOTIFY.
	require.Equal(w.t, []string{"river_notification"}, empty)
}
