// Package released_test opens a database that a released commit wrote, as an upgrade would.
//
// The files under testdata are never written again, since they stand for databases
// that are in use. If a change fails here, give it a migration or take it back.
package released_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// release is the files of schema 1, with every time in them moved by the same amount.
type release struct {
	t     *testing.T
	shift time.Duration

	DumpedAt            time.Time
	InstallationID      uuid.UUID
	Subscriptions       int
	RoleAssignmentLimit int
	WebhookKey          string
	WebhookURL          string
	WebhookSecrets      []string
	IdempotencyKey      string
	IdempotentBody      string
}

// stoppedAgo returns the release as if its service had stopped that long ago.
func stoppedAgo(t *testing.T, ago time.Duration) *release {
	r := &release{t: t}
	require.NoError(t, json.Unmarshal(r.file("settings.json"), r))
	// Whole seconds leave each time's fraction as it was written.
	r.shift = (time.Since(r.DumpedAt) - ago).Truncate(time.Second)
	return r
}

// timestamp matches a time up to its seconds, as JSON or PostgreSQL writes it.
var timestamp = regexp.MustCompile(`20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d`)

func (r *release) file(name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", "schema1", name))
	require.NoError(r.t, err)
	return timestamp.ReplaceAllFunc(content, func(text []byte) []byte {
		layout := time.DateOnly + string(text[len(time.DateOnly)]) + time.TimeOnly
		at, err := time.Parse(layout, string(text))
		require.NoError(r.t, err)
		return at.Add(r.shift).AppendFormat(nil, layout)
	})
}

// lines decodes a file that has one JSON value on each line.
func lines[T any](r *release, name string) (all []T) {
	for line := range bytes.Lines(r.file(name)) {
		var value T
		require.NoError(r.t, json.Unmarshal(line, &value))
		all = append(all, value)
	}
	require.NotEmpty(r.t, all, name)
	return all
}
