package released_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// migrated names the fields that a migration moves or rewrites on purpose, as a failure
// prints them: "requests.state/progress/*/hold", or "GET /v1/webhooks/*/url" for an answer.
// An entry covers all that is under it. Say beside each which migration it is.
var migrated = []string{
	"webhooks.settings/shownUrl", "GET /v1/webhooks/*/url", // 00007 drops the path
}

func isMigrated(field string) bool {
	return slices.ContainsFunc(migrated, func(entry string) bool {
		return field == entry || strings.HasPrefix(field, entry+"/")
	})
}

// losses has, for each field that was dropped or changed, one example.
type losses map[string]string

// compare notes each leaf of before that after lacks, or has with another value. After may have more.
func (l losses) compare(field string, before, after any) {
	switch before := before.(type) {
	case nil: // null means absent
	case map[string]any:
		members, ok := after.(map[string]any)
		if !ok {
			l.note(field, before, after)
			return
		}
		for name, member := range before {
			l.compare(field+"/"+name, member, members[name])
		}
	case []any:
		elements, ok := after.([]any)
		if !ok || len(elements) < len(before) {
			l.note(field+"/*", before, after)
			return
		}
		for i, element := range before {
			l.compare(field+"/*", element, elements[i])
		}
	default:
		if before != after {
			l.note(field, before, after)
		}
	}
}

func (l losses) note(field string, before, after any) {
	l[field] = fmt.Sprintf("was %.100s, is %.100s", fmt.Sprint(before), fmt.Sprint(after))
}

func (l losses) excuseMigrated() {
	maps.DeleteFunc(l, func(field, _ string) bool { return isMigrated(field) })
}

func (l losses) report(t *testing.T) {
	t.Helper()
	for _, field := range slices.Sorted(maps.Keys(l)) {
		t.Errorf("%s: %s", field, l[field])
	}
}

// decode keeps numbers as they are spelled.
func decode(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

func TestALossIsWhatIsDroppedOrChangedAndNotWhatIsAdded(t *testing.T) {
	t.Parallel()
	before := `{"kept": 1, "dropped": false, "respelled": 1.50, "none": null, "holds": [{"renamed": "a"}], "shorter": [1, 2], "empty": {}}`
	after := `{"kept": 1, "added": true, "respelled": 1.5, "holds": [{"Renamed": "a"}, {}], "shorter": [1]}`
	lost := losses{}
	lost.compare("", decode(t, []byte(before)), decode(t, []byte(after)))
	require.Equal(t, []string{"/dropped", "/empty", "/holds/*/renamed", "/respelled", "/shorter/*"}, slices.Sorted(maps.Keys(lost)))
}
