package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/cli"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// shell runs the client with an environment and standard input of its own.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

func signIn(t *testing.T, r *rig.Rig, user string) shell {
	return at(t, r.Info.API, r.Info.Tokens[user])
}

func at(t *testing.T, url, token string) shell {
	return shell{t: t, env: map[string]string{"TENANTRY_URL": url, "TENANTRY_TOKEN": token}}
}

func (s shell) pipe(stdin string) shell {
	s.stdin = stdin
	return s
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (s shell) run(args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := cli.Run(s.t.Context(), args, cli.Process{
		Stdin: strings.NewReader(s.stdin), Stdout: &stdout, Stderr: &stderr, Getenv: func(name string) string { return s.env[name] },
	})
	return outcome{code, stdout.String(), stderr.String()}
}

// exits runs a command that must end with this code.
func (s shell) exits(code int, args ...string) outcome {
	s.t.Helper()
	o := s.run(args...)
	require.Equal(s.t, code, o.code, "%v\n%.3000s\n%s", args, o.stdout, o.stderr)
	return o
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	return s.exits(0, args...).stdout
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// requests runs a command with --output json, and returns the requests that it prints.
func (s shell) requests(code int, args ...string) []client.Request {
	s.t.Helper()
	return decode[client.RequestList](s.t, s.exits(code, append(args, "--output", "json")...).stdout).Value
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// grant is a request in YAML for a role for the nth principal in tailspin.
func grant(n int, role string) string {
	return fmt.Sprintf(`tenantId: %s
roleAssignment:
  scope: %s
  principalId: 99999999-0000-4000-8000-%012d
  principalType: User
  roleName: %s
`, rig.Tailspin.ID(), rig.Tailspin.Group("rg-app"), n, role)
}

func tagPolicy(tag string) string {
	return fmt.Sprintf(`tenantId: %s
policyAssignment:
  scope: %s
  name: tag
  policyDefinitionId: %s
  identity: {type: SystemAssigned}
  parameters:
    tagName: %s
`, rig.Tailspin.ID(), rig.Tailspin.Group("rg-app"), rig.InheritTag, tag)
}
