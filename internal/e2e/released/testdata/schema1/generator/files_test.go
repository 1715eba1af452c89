package generator

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"
)

// notSQL matches pg_dump's comments, its empty lines and its commands to psql.
var notSQL = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*)?\n`)

func (w *world) dump() []byte {
	command := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", w.Info.DatabaseURL)
	command.Env = append(os.Environ(), "PGTZ=UTC")
	command.Stderr = os.Stderr
	sql, err := command.Output()
	require.NoError(w.t, err)
	return notSQL.ReplaceAll(sql, nil)
}

func (w *world) write(name string, content []byte) {
	require.NotContains(w.t, string(content), os.TempDir(), "%s names a local path", name)
	require.NoError(w.t, os.WriteFile(filepath.Join("..", name), content, 0o644))
}

func (w *world) writeLines(name string, values []any) {
	var lines bytes.Buffer
	for _, value := range values {
		require.NoError(w.t, json.NewEncoder(&lines).Encode(value))
	}
	w.write(name, lines.Bytes())
}

func (w *world) writeSettings() {
	text, err := json.MarshalIndent(w.settings, "", "  ")
	require.NoError(w.t, err)
	w.write("settings.json", append(text, '\n'))
}
