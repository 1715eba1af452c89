package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/process"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestTheDocumentedRequestSucceeds(t *testing.T) {
	t.Parallel()
	box := startSandbox(t, sandbox.Options{})
	env := []string{"TENANTRY_URL=" + box.Info.API, "TENANTRY_TOKEN=" + box.Info.Tokens["requester"]}
	printed := shell(t, box.Dir, env, strings.Join(documented(t, "requests.md", ""), ""))
	require.Contains(t, printed, `"status":"Succeeded"`)
	require.Contains(t, printed, ",roleAssignment,Reader for user ")
}

func TestTheDocumentedCommandsWork(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	_, err := process.Build(t.Context(), bin, "tenantry")
	require.NoError(t, err)
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	examples, err := filepath.Abs("../../examples")
	require.NoError(t, err)
	rollout, err := os.ReadFile("../../docs/rollouts.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(rollout), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")

	for name, c := range map[string]struct {
		tenant  rig.Tenant
		script  string
		printed string
	}{
		"blueprints": {rig.Tailspin, documented(t, "blueprints.md", "")[0], "Succeeded"},
		"moving in":  {rig.Contoso, documented(t, "cli.md", "## Moving in")[0], "(unchanged)"},
		"onboarding": {rig.Woodgrove, "set +e\n" + documented(t, "lighthouse.md", "")[0] + "test $? = 4", "must deploy"},
		"webhooks":   {rig.Home, strings.ReplaceAll(documented(t, "webhooks.md", "")[0], "https://portal.example", receiver.URL), "whsec_"},
		"rollouts": {rig.Contoso, `tenantry tenants set "$TENANT" --label tier=gold
			tenantry rollout apply ` + writeFile(t, "rollout.yaml", example), "Succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := startSandbox(t, sandbox.Options{})
			require.NoError(t, os.Symlink(examples, filepath.Join(box.Dir, "examples")))
			env := []string{
				searchPath(bin), "TENANTRY_URL=" + box.Info.API, "TENANTRY_TOKEN=" + box.Info.Tokens["admin"],
				"TENANT=" + c.tenant.ID().String(), "SUBSCRIPTION=" + path.Base(c.tenant.Subscription(1)),
			}
			require.Contains(t, shell(t, box.Dir, env, c.script), c.printed)
		})
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	for _, page := range pages {
		require.Contains(t, string(readme), "docs/"+filepath.Base(page), "the README lists every page")
	}
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[)#]`).FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			require.NoError(t, err, page)
		}
	}
}
