package embeddedpg

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Not parallel: a fork elsewhere would hold these scripts open for writing,
// and they could not be run.
func TestInstalledPicksTheVersion(t *testing.T) {
	install := func(version string, programs ...string) string {
		prefix := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(prefix, "bin"), 0o700))
		for _, program := range programs {
			script := "#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n"
			require.NoError(t, os.WriteFile(filepath.Join(prefix, "bin", program), []byte(script), 0o700))
		}
		return prefix
	}
	all := []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"}
	v14, v15, v17 := install("14.2", all...), install("15.1 (Debian 15.1-1)", all...), install("17beta1", all...)
	prefixes := []string{v14, v17, install("18.0", "postgres"), v15}

	for major, want := range map[int]string{anyVersion: v17, 15: v15, 17: v17} {
		found, ok := installed(t.Context(), nil, prefixes, major)
		require.True(t, ok, major)
		require.Equal(t, filepath.Join(want, "bin"), found.dir)
	}
	for _, major := range []int{14, 16, 18} {
		_, ok := installed(t.Context(), nil, prefixes, major)
		require.False(t, ok, major)
	}
}

func TestOfflineOnlyLooksInTheCache(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for major := oldestVersion; major <= newestVersion; major++ {
		_, err := download(t.Context(), nil, major, true)
		require.ErrorContains(t, err, "is not cached")
	}
}

func TestOpenToAllGrantsNoWriting(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	entry := filepath.Join(cache, "entry")
	program, data := filepath.Join(entry, "program"), filepath.Join(entry, "data")
	require.NoError(t, os.Mkdir(entry, 0o700))
	require.NoError(t, os.WriteFile(program, nil, 0o700))
	require.NoError(t, os.WriteFile(data, nil, 0o600))

	require.NoError(t, openToAll(cache, entry))

	for path, want := range map[string]fs.FileMode{cache: 0o755, entry: 0o755, program: 0o755, data: 0o644} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), path)
	}
}
