package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/app"
	"github.com/tenantry/tenantry/internal/sandbox"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

// TestMain makes the test binary the program itself when it is called by the program's name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "server" {
		os.Exit(run(newSession(app.Options{Offline: pgtest.Offline(), NoSync: true}), os.Args[1:], os.Stderr))
	}
	pgtest.Main(m)
}

// install returns a folder that holds the program.
func install(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "server")))
	return bin
}

// server runs a command in this process, and returns all that it printed.
func server(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	options := app.Options{Version: "v1.2.3", LogWriter: t.Output(), Offline: pgtest.Offline(), NoSync: true}
	require.Equal(t, wantCode, run(&session{t.Context(), &out, options}, args, &out), out.String())
	return out.String()
}

func startSandbox(t *testing.T, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	if opts.LogWriter = t.Output(); opts.DatabaseURL == "" {
		opts.DatabaseURL = pgtest.Database(t)
	}
	box, err := sandbox.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, box.Close()) })
	return box
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestDemo(t *testing.T) {
	t.Parallel()
	out := server(t, 0, "demo")
	require.Equal(t, 2, strings.Count(out, "granted across tenants"), out)
	require.Contains(t, out, "Azure is as it was before the demo")
}

func TestDevPrintsAWorkingCurlAndDrains(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dev := exec.CommandContext(t.Context(), filepath.Join(install(t), "server"), "dev", "--listen=127.0.0.1:0", "--dir", dir)
	dev.Stderr = t.Output()
	stdout, err := dev.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, dev.Start())
	var printed string
	for lines := bufio.NewScanner(stdout); !strings.HasSuffix(printed, "}}'\n") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	_, pasted, ok := strings.Cut(printed, "grant a role:")
	require.True(t, ok, printed)
	require.Contains(t, shell(t, dir, nil, pasted), `"status":"Succeeded"`)
	require.Equal(t, "api caFile credentials databaseUrl hooks simulator tokens\n", shell(t, dir, nil, `jq -r 'keys | join(" ")' dev.json`))

	require.NoError(t, dev.Process.Signal(syscall.SIGTERM))
	_, err = io.Copy(io.Discard, stdout)
	require.NoError(t, err)
	require.NoError(t, dev.Wait())
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	require.Contains(t, server(t, 0, "version"), "server v1.2.3 (go")
	require.Contains(t, server(t, exitUsage), "server --help")
	require.Contains(t, server(t, exitUsage, "dev", "--latency=slow"), `"none","fixed","azure"`)
	require.Contains(t, server(t, exitFailure, "dev", "--listen=:0"), "only on loopback")
	require.Contains(t, server(t, exitFailure, "serve", "--config", writeFile(t, "a.yaml", "\nlisen: x")), "a.yaml:2: /lisen")
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	box := startSandbox(t, sandbox.Options{Workers: new(0)})
	good := server(t, 0, "check", "--config", box.ConfigFile)
	require.Contains(t, good, "ok      credential home: principal aaaaaaaa-2222-4000-8000-000000000000")

	text, err := os.ReadFile(box.ConfigFile)
	require.NoError(t, err)
	for failed, edit := range map[string][2]string{
		"credential tailspin": {box.Info.Credentials["tailspin"].ClientSecret, "hunter2"},
		"database":            {"postgres://tenantry:", "postgres://tenantry:hunter2"},
		"rules":               {box.Config.RulesFile, "absent.yaml"},
		"issuer":              {"\n  tenants:\n", "\n  tenants:\n  - 99999999-0000-4000-8000-000000000000\n"},
	} {
		out := server(t, exitFailure, "check", "--config", writeFile(t, "bad.yaml", strings.Replace(string(text), edit[0], edit[1], 1)))
		require.Contains(t, out, "these checks failed: "+failed+"\n")
		require.NotContains(t, out, "hunter2")
	}
}

func TestRulesCommands(t *testing.T) {
	t.Parallel()
	require.Contains(t, server(t, 0, "rules", "check", "../../examples/rules.yaml"), "is valid")
	require.Contains(t, server(t, exitFailure, "rules", "check", writeFile(t, "rules.yaml", "rules:\n  - nam: x")), "rules.yaml:2")
	require.True(t, json.Valid([]byte(server(t, 0, "rules", "schema"))))

	box := startSandbox(t, sandbox.Options{Workers: new(0)})
	explain := func(wantCode int, caller, expiresIn string) string {
		return server(t, wantCode, "rules", "explain", "--config", box.ConfigFile, "--caller", caller, writeFile(t, "request.yaml", fmt.Sprintf(`
tenantId: dddddddd-0000-4000-8000-000000000000
expiresIn: %s
roleAssignment:
  scope: /subscriptions/dddddddd-1111-4000-8000-000000000001
  principalId: dddddddd-3333-4000-8000-000000000001
  principalType: User
  roleName: Reader`, expiresIn)))
	}
	const requester = "dddddddd-0000-4000-8000-000000000000/dddddddd-3333-4000-8000-000000000001"
	require.Regexp(t, `(?i)^allowed`, explain(0, requester, "PT1H"))
	require.Regexp(t, `(?i)^.*approval(?s).*tailspin-short-reader`, explain(0, requester, "P1D"))
	require.Regexp(t, `(?i)^refused`, explain(0, "aaaaaaaa-0000-4000-8000-000000000000/aaaaaaaa-3333-4000-8000-000000000003", "PT1H"))
	require.Contains(t, explain(exitFailure, requester, "soon"), "request.yaml:3: /expiresIn")
	require.Contains(t, explain(exitUsage, "requester", "PT1H"), "with / between them")
}
