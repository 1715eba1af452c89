package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

func TestTheManualsRequestFileAndCommandsExist(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(shared.Root(), "docs", "cli.md"))
	require.NoError(t, err)
	admin := signIn(t, rig.Start(t), "admin")
	example := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindSubmatch(manual)
	require.NotNil(t, example)
	admin.pipe(string(example[1])).ok("apply", "-")

	rows := regexp.MustCompile("(?m)^\\| `(requests|assignments|tenants|blueprint|rollout) ([a-z`, ]+)` \\|").FindAllStringSubmatch(string(manual), -1)
	require.NotEmpty(t, rows)
	for _, row := range rows {
		for command := range strings.SplitSeq(row[2], "`, `") {
			require.Contains(t, admin.ok(row[1], command, "--help"), " "+command+" ")
		}
	}
}
