package released_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// table is one of the release's tables, with the columns of its primary key.
type table struct {
	Name string
	Key  []string
}

func TestMigrationKeepsEveryStoredValue(t *testing.T) {
	t.Parallel()
	released := stoppedAgo(t, 0)
	url := released.load()
	tables := query(t, url, pgx.RowToStructByPos[table], `
		SELECT conrelid::regclass::text, array_agg(attname::text) FROM pg_constraint
		JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE contype = 'p' AND connamespace = 'public'::regnamespace GROUP BY 1`)
	require.Len(t, tables, len(tableNames(t, url)), "rows are matched by their primary keys")
	before := snapshot(t, url, tables)
	require.NotEmpty(t, before["requests"], "row-level security hides the rows from this test")

	released.upgrade(url)

	after := snapshot(t, url, tables)
	lost := losses{}
	for name, rows := range before {
		for key, row := range rows {
			lost.compareRows(name, row, after[name][key])
		}
	}
	lost.excuseMigrated()
	lost.report(t)
}

type row = map[string]any

func (l losses) compareRows(table string, before, after row) {
	if after == nil {
		l.note(table, before, "gone")
		return
	}
	for column, value := range before {
		l.compare(table+"."+column, value, after[column])
	}
}

func tableNames(t *testing.T, url string) []string {
	return query(t, url, pgx.RowTo[string], "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
}

// snapshot returns the rows of those tables that exist, by table and key.
func snapshot(t *testing.T, url string, tables []table) map[string]map[string]row {
	existing := tableNames(t, url)
	all := map[string]map[string]row{}
	for _, table := range tables {
		if !slices.Contains(existing, table.Name) {
			continue
		}
		all[table.Name] = map[string]row{}
		for _, text := range query(t, url, pgx.RowTo[string], "SELECT row_to_json(t)::text FROM "+table.Name+" t") {
			values := decode(t, []byte(text)).(row)
			all[table.Name][table.keyOf(values)] = values
		}
	}
	return all
}

func (t table) keyOf(values row) (key string) {
	for _, column := range t.Key {
		key += fmt.Sprintln(values[column])
	}
	return key
}
