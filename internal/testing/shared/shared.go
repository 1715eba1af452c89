// Package shared locates the recordings, swagger and corpus that some tests
// read. They are other people's files, so they live outside the repository.
package shared

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Dir returns the folder named by TENANTRY_SHARED, by default ../shared beside
// the repository. Without it the test is skipped, or in CI fails.
func Dir(t testing.TB) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("TENANTRY_SHARED"), filepath.Join("..", "shared"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(), dir)
	}
	if _, err := os.Stat(filepath.Join(dir, "corpus")); err != nil {
		lacking(t, "there is no shared material at "+dir+" (set TENANTRY_SHARED)")
	}
	return dir
}

// Programs skips the test, or in CI fails it, unless these programs are installed.
func Programs(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			lacking(t, name+" is not installed")
		}
	}
}

func lacking(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s", what)
	}
	t.Skipf("skipped: %s", what)
}

// Path returns a path under Dir.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	return filepath.Join(append([]string{Dir(t)}, elem...)...)
}

// SkipIfShort leaves a test on very large input out of a run with -short, which CI uses to stay within its time.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
}
