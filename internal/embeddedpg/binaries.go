package embeddedpg

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	anyVersion    = 0
	oldestVersion = 15
	newestVersion = 18 // of the downloads; an installed one may be newer

	// rootCacheDir is outside root's home, where the account can run what it holds.
	rootCacheDir = "/var/cache/tenantry-postgres"
)

var downloads = map[int]embeddedpostgres.PostgresVersion{
	15: embeddedpostgres.V15,
	16: embeddedpostgres.V16,
	17: embeddedpostgres.V17,
	18: embeddedpostgres.V18,
}

// installPatterns match the places where packagers put PostgreSQL, off the PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*",
	"/usr/pgsql-*",
	"/opt/homebrew/opt/postgresql@*",
	"/usr/local/opt/postgresql@*",
	"/Applications/Postgres.app/Contents/Versions/*",
	`C:\Program Files\PostgreSQL\*`,
}

// binaries is one installation of PostgreSQL.
type binaries struct {
	dir     string
	release func() error // set if it is leased from the download cache
}

func (b binaries) program(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(b.dir, name)
}

// findBinaries prefers an installed PostgreSQL to a download.
func findBinaries(ctx context.Context, user *account, major int, offline bool) (binaries, error) {
	if found, ok := installed(ctx, user, installPrefixes(), major); ok {
		return found, nil
	}
	if err := ctx.Err(); err != nil {
		return binaries{}, err
	}
	wanted := fmt.Sprintf("the data needs PostgreSQL %d", major)
	if major == anyVersion {
		wanted, major = fmt.Sprintf("PostgreSQL %d or later is needed", oldestVersion), newestVersion
	}
	found, err := download(ctx, user, major, offline)
	if err != nil {
		return binaries{}, fmt.Errorf("%s: install it and put its programs on the PATH, as it could not be downloaded: %w", wanted, err)
	}
	return found, nil
}

func installPrefixes() []string {
	var prefixes []string
	if path, err := exec.LookPath("postgres"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			prefixes = append(prefixes, filepath.Dir(filepath.Dir(path)))
		}
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		prefixes = append(prefixes, matches...)
	}
	return prefixes
}

// installed returns the installation of that major version, or for anyVersion
// the newest. It passes over those that are incomplete or that user cannot run.
func installed(ctx context.Context, user *account, prefixes []string, major int) (best binaries, ok bool) {
	newest := oldestVersion - 1
	for _, prefix := range prefixes {
		installation, err := embeddedpostgres.LocalProvider(prefix).Acquire(ctx, embeddedpostgres.BinaryRequest{})
		if err != nil {
			continue
		}
		candidate := binaries{dir: filepath.Join(installation.Dir, "bin")}
		banner, err := user.command(candidate.program("postgres"), "--version").Output()
		if err != nil {
			continue
		}
		var version int
		if _, err := fmt.Sscanf(string(banner), "postgres (PostgreSQL) %d", &version); err != nil {
			continue
		}
		if version > newest && (major == anyVersion || major == version) {
			best, ok, newest = candidate, true, version
		}
	}
	return best, ok
}

// download fetches a release, checked against its pinned SHA-256, into a cache
// that all state directories share. Offline, it only looks in that cache.
func download(ctx context.Context, user *account, major int, offline bool) (binaries, error) {
	version, ok := downloads[major]
	if !ok {
		return binaries{}, fmt.Errorf("only versions %d to %d are offered", oldestVersion, newestVersion)
	}
	provider := embeddedpostgres.DownloadProvider{Offline: offline}
	if user != nil {
		provider.CacheDir = rootCacheDir
	}
	installation, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return binaries{}, err
	}
	if user != nil {
		if err := openToAll(rootCacheDir, filepath.Dir(installation.Dir)); err != nil {
			_ = installation.Release()
			return binaries{}, err
		}
	}
	return binaries{dir: filepath.Join(installation.Dir, "bin"), release: installation.Release}, nil
}

// openToAll lets every user read and run one entry of the cache, which the
// provider creates for its owner alone.
func openToAll(cache, entry string) error {
	if err := os.Chmod(cache, 0o755); err != nil {
		return err
	}
	return filepath.WalkDir(entry, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() == fs.ModeSymlink {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		readAndRun := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()|readAndRun>>3|readAndRun>>6)
	})
}
