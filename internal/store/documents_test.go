package store

import (
	"cmp"
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/migrations"
)

var update = flag.Bool("update", false, "write the stored fields of the newest schema to testdata/documents")

// documents is the type of each JSON column. Raw JSON is stored as it came.
var documents = map[string]reflect.Type{
	"assignments.document":          reflect.TypeFor[governance.Assignment](),
	"blueprint_versions.definition": reflect.TypeFor[json.RawMessage](),
	"blueprint_versions.summary":    reflect.TypeFor[api.BlueprintVersion](),
	"blueprints.definition":         reflect.TypeFor[json.RawMessage](),
	"blueprints.summary":            reflect.TypeFor[api.Blueprint](),
	"deliveries.record":             reflect.TypeFor[api.Delivery](),
	"events.data":                   reflect.TypeFor[api.EventData](),
	"holds.record":                  reflect.TypeFor[api.HoldRecord](),
	"requests.content":              reflect.TypeFor[governance.Content](),
	"requests.state":                reflect.TypeFor[governance.State](),
	"rollout_targets.document":      reflect.TypeFor[TargetState](),
	"rollout_targets.failure":       reflect.TypeFor[api.Failure](),
	"rollout_targets.plans":         reflect.TypeFor[TargetPlans](),
	"rollouts.content":              reflect.TypeFor[RolloutContent](),
	"rollouts.input":                reflect.TypeFor[api.RolloutInput](),
	"rollouts.state":                reflect.TypeFor[RolloutState](),
	"tenants.settings":              reflect.TypeFor[api.TenantInput](),
	"webhooks.owner":                reflect.TypeFor[governance.Caller](),
	"webhooks.settings":             reflect.TypeFor[WebhookSettings](),
}

// migratedFields are the beginnings of the paths that a migration has moved, each with that migration.
var migratedFields = map[string]int{}

func TestEveryJSONColumnHasItsType(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.Database(t)})
	columns, err := collect(t.Context(), s, Visible{}, pgx.RowTo[string], `
		SELECT table_name || '.' || column_name FROM information_schema.columns
		WHERE table_schema = current_schema() AND data_type IN ('json', 'jsonb') AND table_name NOT LIKE 'river%'`)
	require.NoError(t, err)
	require.ElementsMatch(t, slices.Collect(maps.Keys(documents)), columns)
}

// A released schema's file is never edited. Files of schemas that were never released are deleted.
func TestAStoredFieldChangesOnlyWithAMigration(t *testing.T) {
	t.Parallel()
	var today []string
	for column, typ := range documents {
		today = append(today, fieldsOf(column, typ)...)
	}
	slices.Sort(today)
	newest := filepath.Join("testdata", "documents", fmt.Sprintf("%05d.txt", migrations.Version))
	if *update {
		require.NoError(t, os.WriteFile(newest, []byte(strings.Join(today, "\n")+"\n"), 0o644))
	}
	require.Equal(t, linesOf(t, newest), today,
		"An older replica would lose a new field. Add a migration unless the last is unreleased, and run this test with -update.")

	files, err := filepath.Glob(filepath.Join("testdata", "documents", "*.txt"))
	require.NoError(t, err)
	require.Greater(t, len(files), 1, "the released schemas' files are missing")
	for _, file := range files {
		lost := slices.DeleteFunc(linesOf(t, file), func(field string) bool { return slices.Contains(today, field) || isMigrated(field) })
		require.Empty(t, lost, "%s stores these fields. Keep them, or migrate them and list them in migratedFields.", file)
	}
}

func isMigrated(field string) bool {
	for prefix := range migratedFields {
		if strings.HasPrefix(field, prefix) {
			return true
		}
	}
	return false
}

func linesOf(t *testing.T, file string) []string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// fieldsOf returns the path and the JSON type of each value that a type encodes.
func fieldsOf(path string, typ reflect.Type) (fields []string) {
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		return fieldsOf(path, typ.Elem())
	case typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case typ == reflect.TypeFor[json.RawMessage]():
		return []string{path + " any"}
	case kind == reflect.Slice:
		return fieldsOf(path+"[]", typ.Elem())
	case kind == reflect.Map:
		return fieldsOf(path+"{}", typ.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-" || !field.IsExported():
		case name == "" && field.Anonymous:
			fields = append(fields, fieldsOf(path, field.Type)...)
		default:
			fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}

func TestADocumentWithAnUnknownFieldIsNotReadInPart(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{URL: pgtest.Database(t)}), t.Context()
	tenant := register(t, s)
	_, err := collect(ctx, s, Everything, pgx.RowTo[int], `UPDATE tenants SET settings = settings || '{"formerName": "x"}' RETURNING 1`)
	require.NoError(t, err)
	_, err = s.Tenant(ctx, tenant)
	require.ErrorContains(t, err, `unknown field "formerName"`)
}
