package released_test

import (
	"cmp"
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/migrations"
)

var update = flag.Bool("update", false, "write the stored fields of the newest schema to testdata/fields")

// The lists have every field that a schema can store, even those that the released database has no case of.
// A released schema's file is never edited. Files of schemas that were never released are deleted.
func TestAStoredFieldChangesOnlyWithAMigration(t *testing.T) {
	t.Parallel()
	var today []string
	for column, typ := range documents {
		today = append(today, fieldsOf(column, typ)...)
	}
	slices.Sort(today)
	newest := filepath.Join("testdata", "fields", fmt.Sprintf("%05d.txt", migrations.Version))
	if *update {
		require.NoError(t, os.WriteFile(newest, []byte(strings.Join(today, "\n")+"\n"), 0o644))
	}
	require.Equal(t, linesOf(t, newest), today,
		"An older replica would lose a new field. Add a migration unless the last is unreleased, and run this test with -update.")

	files, err := filepath.Glob(filepath.Join("testdata", "fields", "*.txt"))
	require.NoError(t, err)
	require.Greater(t, len(files), 1, "the released schemas' files are missing")
	for _, file := range files {
		lost := slices.DeleteFunc(linesOf(t, file), func(line string) bool {
			field, _, _ := strings.Cut(line, " ")
			return slices.Contains(today, line) || isMigrated(field)
		})
		require.Empty(t, lost, "%s stores these fields. Keep them, or migrate them and list them in migrated.", file)
	}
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
	case kind == reflect.Slice, kind == reflect.Array:
		return fieldsOf(path+"/*", typ.Elem())
	case kind == reflect.Map:
		return fieldsOf(path+"/*", typ.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-" || !field.IsExported():
		case name == "" && field.Anonymous:
			fields = append(fields, fieldsOf(path, field.Type)...)
		default:
			fields = append(fields, fieldsOf(path+"/"+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}
