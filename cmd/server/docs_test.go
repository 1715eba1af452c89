package main

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

// documented returns the shell blocks of a page, from a heading to the page's end.
func documented(t *testing.T, page, heading string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	require.NoError(t, err)
	_, rest, ok := strings.Cut(string(text), "\n"+heading)
	require.True(t, ok, heading)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(rest, -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// shell runs a script that must not fail, and returns what it printed. Its background jobs end with it.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	shared.Programs(t, "bash", "curl", "jq", "openssl")
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", "trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT\n"+script)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Minute
	require.NoError(t, command.Run(), "%s\n%s", &stdout, &stderr)
	return stdout.String()
}

func searchPath(dirs ...string) string {
	return "PATH=" + strings.Join(append(dirs, os.Getenv("PATH")), string(os.PathListSeparator))
}

// standInCLI answers `az account get-access-token` from the simulator: a user's
// token for the API, and for ARM that of the tenant's own application.
const standInCLI = `#!/bin/sh
case "$*" in
*api://*) echo "$USER_TOKEN" ;;
*) curl -fsS --cacert "$CA" "$SIM/$TENANT/oauth2/v2.0/token" -d grant_type=client_credentials -d "scope=$SIM/.default" \
	-d "client_id=$APP" -d "client_secret=$APP_SECRET" | jq '{accessToken: .access_token, expires_on: (now + 3000 | floor)}' ;;
esac
`

// aimAtSimulator changes a configuration that would call the real Azure, and makes sure that it no longer does.
func aimAtSimulator(t *testing.T, path string, sim *azuresim.Simulator, ca, listen string) {
	t.Helper()
	cfg, err := config.Load(path)
	require.NoError(t, err)
	cfg.Listen, cfg.Auth.Authority, cfg.Auth.CAFile = listen, sim.URL(), ca
	cfg.Azure.Cloud = azure.CloudConfig{Name: azure.CloudCustom, ARM: sim.URL(), Authority: sim.URL(), CAFile: ca}
	text, err := yaml.Marshal(cfg)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, text, 0o600))
	loaded, err := config.Load(path)
	require.NoError(t, err)
	require.Equal(t, cfg, loaded)
}

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	const client, colleague = "22222222-2222-4222-8222-222222222222", "aaaaaaaa-3333-4000-8000-000000000002"
	sim, err := azuresim.Start(azuresim.Options{})
	require.NoError(t, err)
	defer sim.Close()
	home, me, ca := sim.Tenants()[0], sim.Users()[0], writeFile(t, "ca.pem", string(sim.CertPEM()))
	token, err := sim.Token(me.Name, map[string]any{"aud": client})
	require.NoError(t, err)
	bin := install(t)
	require.NoError(t, os.WriteFile(filepath.Join(bin, "az"), []byte(standInCLI), 0o700))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())

	steps, dir := documented(t, "getting-started.md", "### 5. "), t.TempDir()
	env := []string{
		searchPath(bin), "TENANT=" + home.ID, "ME=" + me.ObjectID, "CLIENT=" + client, "COLLEAGUE=" + colleague,
		"SCOPE=/subscriptions/" + home.Subscriptions[0] + "/resourceGroups/rg-app",
		"USER_TOKEN=" + token, "SIM=" + sim.URL(), "CA=" + ca, "APP=" + home.Credential.ClientID, "APP_SECRET=" + home.Credential.ClientSecret,
	}
	shell(t, dir, env, steps[0])
	dir = filepath.Join(dir, "trial")
	aimAtSimulator(t, filepath.Join(dir, "tenantry.yaml"), sim, ca, address)
	out := shell(t, dir, env, strings.ReplaceAll(strings.Join(steps[1:], ""), "127.0.0.1:8080", address))

	require.Equal(t, 2, strings.Count(out, `"Succeeded"`), out)
	require.Contains(t, out, "tenantry.request.succeeded")
	var writes []string
	for _, call := range sim.Calls() {
		if call.Method != http.MethodGet {
			writes = append(writes, call.Method)
		}
	}
	require.Equal(t, []string{"PUT", "DELETE"}, writes)
}
