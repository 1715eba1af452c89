package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/sandbox"
)

func TestTheDocumentedRequestSucceeds(t *testing.T) {
	t.Parallel()
	box := startSandbox(t, sandbox.Options{})
	env := []string{"TENANTRY_URL=" + box.Info.API, "TENANTRY_TOKEN=" + box.Info.Tokens["requester"]}
	printed := shell(t, box.Dir, env, strings.Join(documented(t, "requests.md", ""), ""))
	require.Contains(t, printed, `"status":"Succeeded"`)
	require.Contains(t, printed, ",roleAssignment,Reader for user ")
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
