package cli_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

const githubLimit = 65_536

var fenceLine = regexp.MustCompile("^ {0,3}(`{3,})(.*)$")

// outsideCode returns the lines that CommonMark puts in no fenced block.
func outsideCode(t *testing.T, markdown string) string {
	var outside []string
	open := ""
	for line := range strings.SplitSeq(markdown, "\n") {
		switch fence := fenceLine.FindStringSubmatch(line); {
		case open == "" && fence != nil:
			open = fence[1]
		case open == "":
			outside = append(outside, line)
		case fence != nil && len(fence[1]) >= len(open) && strings.TrimSpace(fence[2]) == "":
			open = ""
		}
	}
	require.Empty(t, open, "a block is left open")
	return strings.Join(outside, "\n")
}

func TestUsersTextStaysTextInEveryFormOfAPlan(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t, threeCustomers), "admin")
	const markup = "</details> @everyone [x](y) | ```"
	admin.ok("tenants", "set", customer(1), "--name", markup)
	quoted := string(rawjson.Encode("\n```\n" + markup + "\u202e\x1b[2J"))
	rollout := fmt.Sprintf(`{"targets": {"labels": {"fleet": "true"}}, "reason": %q, "overrides": {%q: {"tagName": %s}}, "requests": [{"policyAssignment": {
		"scope": "/subscriptions/{subscriptionId}", "name": "tag", "displayName": %[1]q, "metadata": {%[3]s: 1}, "policyDefinitionId": %[4]q,
		"identity": {"type": "SystemAssigned"}, "parameters": {"tagName": "a"}}}]}`, markup, customer(1), quoted, rig.InheritTag)

	for _, flags := range [][]string{{}, {"--summary"}, {"--verbose"}} {
		plan := append([]string{"rollout", "plan", "-"}, flags...)
		comment := admin.pipe(rollout).ok(append(plan, "-o", "markdown")...)
		require.Contains(t, comment, markup)
		require.NotContains(t, outsideCode(t, comment), "everyone")
		require.NotRegexp(t, "[\x1b\u202e]|\n```\n<", comment+admin.pipe(rollout).ok(plan...))
	}
	refused := admin.pipe(grant(1, quoted)).exits(3, "plan", "-", "-o", "markdown").stdout
	require.Contains(t, refused, "everyone")
	require.NotContains(t, outsideCode(t, refused), "everyone")
}

func TestACommentThatIsCutKeepsWhatMattersAndSaysSo(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	long := strings.Repeat("x", 400)
	described := func(text string) string { return tagPolicy("project") + "  description: " + long + text + "\n" }
	admin.pipe(described("before")).ok("apply", "-")
	var documents []string
	for n := range 990 {
		documents = append(documents, grant(n+1, "Resource Policy Contributor"))
	}
	file := admin.pipe(strings.Join(append(documents, described("after"), grant(0, "Owner")), "---\n"))

	comment := file.ok("plan", "-", "-o", "markdown")
	require.Less(t, len(comment), githubLimit)
	require.Regexp(t, `(?s)991 to create, 1 to update.*no room for \d+ steps: \d+ to create; 0 privileged.*create Owner.*changes description`, comment)
	require.Regexp(t, `description: …x+before" -> …x+after"`, admin.pipe(described("after")).ok("plan", "-", "-o", "markdown"))
	require.Contains(t, outsideCode(t, comment), "</details>")

	summary := file.ok("plan", "-", "--summary")
	require.Regexp(t, `(?s)roleAssignments +991 +0 +1\n.*create Owner.*changes description.*Not listed: 990 changes`, summary)
	require.Less(t, strings.Count(summary, "\n"), 20, summary)
}

func TestTheLandingZoneLibraryFitsAComment(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	file, err := os.Open(shared.Path(t, "libraries", "alz-rollout.json.gz"))
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	rollout, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	admin := signIn(t, rig.Start(t, rig.Catalog(t), func(o *sandbox.Options) { o.Customers = 4 }), "admin")

	comment := admin.pipe(string(rollout)).ok("rollout", "plan", "-", "-o", "markdown")
	require.Less(t, len(comment), githubLimit)
	require.Equal(t, 320, strings.Count(comment, "\n+ create "))
	require.Less(t, strings.Count(outsideCode(t, comment), "\n"), 40)
	require.Equal(t, 1, strings.Count(comment, "is not a resource's id"))

	overrides := fmt.Sprintf(`{"overrides": {%q: {"logAnalytics": "a"}, %q: {"logAnalytics": "b"}},`, customer(2), customer(3))
	comment = admin.pipe(strings.Replace(string(rollout), "{", overrides, 1)).ok("rollout", "plan", "-", "-o", "markdown")
	require.Less(t, len(comment), githubLimit)
	require.Regexp(t, `(?s)no room for \d+ steps.*Plan 3 of 3, for 1 target.*# customer-3.*An override sets logAnalytics to "b"`, comment)
}
