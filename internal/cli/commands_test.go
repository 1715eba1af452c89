package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestListShowAndRemove(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin, tailspin := signIn(t, r, "admin"), rig.Tailspin.ID().String()
	applied := admin.pipe(grant(1, "Reader")+"---\n"+grant(2, "Reader")).requests(0, "apply", "-")
	id := *applied[0].AssignmentID

	require.Contains(t, admin.ok("assignments", "list", "--tenant", tailspin, "--status", "Active"), id)
	require.Contains(t, admin.exits(0, "assignments", "list", "--limit", "1").stderr, "There are more")
	require.Contains(t, admin.ok("assignments", "show", id), *applied[0].ID)
	require.Contains(t, admin.ok("events", "--subject", *applied[0].ID), "tenantry.request.succeeded")
	require.Contains(t, admin.ok("whoami"), rig.Home.User(1).String())
	require.JSONEq(t, `{"value": []}`, admin.ok("requests", "list", "--reference", "none", "-o", "json"))

	require.Contains(t, admin.exits(2, "assignments", "remove", id).stdout, "- delete Reader")
	admin.ok("assignments", "remove", id, "--dry-run", "--yes")
	require.Len(t, r.Writes(), 2)
	admin.ok("assignments", "remove", id, "--yes")
	require.Len(t, r.Writes(), 3)

	admin.exits(3, "tenants", "remove", tailspin, "--yes")
	require.Contains(t, admin.run("tenants", "offboard", tailspin, "--mode", "release", "--dry-run").stderr, "keeps its own roles")
	require.Len(t, admin.requests(0, "tenants", "offboard", tailspin, "--mode", "release", "--yes"), 1)
	require.Len(t, r.Writes(), 3)
	require.NotNil(t, r.Object(armid.RoleAssignment, *applied[1].Plan.Steps[0].AzureID))
}

func TestARemovalIsAcceptedWhileAzureCannotBeRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	id := *admin.pipe(grant(1, "Reader")).requests(0, "apply", "-")[0].AssignmentID
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodGet, URLContains: "roleAssignments", Times: 1000, Status: http.StatusServiceUnavailable})
	require.Contains(t, admin.exits(0, "assignments", "remove", id, "--yes", "--no-wait").stderr, "going on without a plan")
	require.Len(t, admin.requests(0, "requests", "list", "--kind", "removal"), 1)
}

func TestDiscoveredTenantsAreRegisteredAtOnce(t *testing.T) {
	t.Parallel()
	admin, contoso := signIn(t, rig.Start(t), "admin"), rig.Contoso.ID().String()
	admin.ok("tenants", "remove", contoso, "--yes")
	require.NotContains(t, admin.ok("tenants", "list"), contoso)
	require.Contains(t, admin.ok("tenants", "discover"), contoso)
	require.Contains(t, admin.ok("tenants", "discover", "--register", "--location", "uksouth", "--label", "a=1", "--label", "b=2"), "Registered 1 tenant.")

	admin.ok("tenants", "set", contoso, "--name", "Contoso", "--label", "c=3", "--remove-label", "a")
	tenant := decode[client.Tenant](t, admin.ok("tenants", "show", contoso, "-o", "json"))
	require.Equal(t, "Contoso", tenant.DisplayName)
	require.Equal(t, client.AccessLighthouse, tenant.Access)
	require.Equal(t, "uksouth", *tenant.Location)
	require.Equal(t, client.Labels{"b": "2", "c": "3"}, tenant.Labels)
}

func TestVerifyPrintsTheDelegationThatFixesIt(t *testing.T) {
	t.Parallel()
	admin, woodgrove := signIn(t, rig.Start(t), "admin"), rig.Woodgrove.ID().String()
	require.Contains(t, admin.ok("tenants", "verify", rig.Contoso.ID().String()), "assignPolicy")

	verify := []string{"tenants", "verify", woodgrove, "--subscription", strings.TrimPrefix(rig.Woodgrove.Subscription(1), "/subscriptions/")}
	require.Contains(t, admin.exits(1, verify...).stderr, "--fix")
	delegation := admin.pipe(admin.ok(append(verify, "--fix")...)).requests(4, "apply", "-")[0]
	require.Equal(t, client.RequestStatusAwaitingCustomer, delegation.Status)
	require.Contains(t, admin.ok("requests", "template", *delegation.ID), "Microsoft.ManagedServices/registrationAssignments")
}

func TestBlueprintsRoundTrip(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	definition := func(tag string) string {
		return `{"properties": {"targetScope": "subscription", "parameters": {"tag": {"type": "string", "defaultValue": ` + tag + `}}}}`
	}
	folder := func(tag string) string { return filepath.Dir(write(t, "blueprint.json", definition(tag))) }
	require.Contains(t, admin.ok("blueprint", "import", folder(`"a"`), "--name", "base", "--publish", "1.10"), "Published base 1.10")
	admin.ok("blueprint", "import", folder(`"b"`), "--name", "base", "--publish", "2")
	broken := folder("5")
	require.Contains(t, admin.exits(2, "blueprint", "import", broken, "--name", "base", "--publish", "3").stderr, filepath.Join(broken, "blueprint.json")+":1: ")

	require.Contains(t, admin.ok("blueprint", "list"), "base")
	require.Contains(t, admin.ok("blueprint", "list", "base"), "1.10")
	require.Contains(t, admin.ok("blueprint", "diff", "base", "1.10", "2"), `"a" -> "b"`)
	for tag, flags := range map[string][]string{`"a"`: {"--version", "1.10"}, `"b"`: nil} {
		dir := t.TempDir()
		admin.ok(append([]string{"blueprint", "export", "base", dir}, flags...)...)
		exported, err := os.ReadFile(filepath.Join(dir, "blueprint.json"))
		require.NoError(t, err)
		require.JSONEq(t, definition(tag), string(exported))
	}
}

func TestSigningInWithTheAzureCLI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for az is a shell script")
	}
	r := rig.Start(t)
	answer, err := json.Marshal(map[string]any{"accessToken": r.Info.Tokens["auditor"], "expires_on": 4e9})
	require.NoError(t, err)
	dir := t.TempDir()
	calls := filepath.Join(dir, "calls")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "az"), fmt.Appendf(nil, "#!/bin/sh\necho \"$@\" >>'%s'\necho '%s'\n", calls, answer), 0o700))
	t.Setenv("PATH", dir)

	user := at(t, r.Info.API, "")
	require.Contains(t, user.exits(5, "whoami").stderr, "TENANTRY_SCOPE")
	user.env["TENANTRY_SCOPE"] = "api://tenantry/.default"
	require.Contains(t, user.ok("tenants", "list", "--limit", "1"), "NAME")
	asked, err := os.ReadFile(calls)
	require.NoError(t, err)
	require.Equal(t, "account get-access-token -o json --resource api://tenantry\n", string(asked))

	require.NoError(t, os.Remove(filepath.Join(dir, "az")))
	require.Contains(t, user.exits(5, "whoami").stderr, "az login")
	at(t, r.Info.API, "not a token").exits(5, "whoami")
}

func TestWithoutAService(t *testing.T) {
	t.Parallel()
	nowhere := at(t, "", "")
	require.Contains(t, nowhere.ok(), "Exit codes")
	require.Contains(t, nowhere.ok("apply", "--help"), "tenantry apply baseline.yaml")
	require.Contains(t, nowhere.ok("version"), "tenantry ")
	require.Contains(t, nowhere.ok("completion", "bash"), "complete -C tenantry")
	require.Contains(t, nowhere.exits(2, "whoami").stderr, "TENANTRY_URL")
	require.Contains(t, nowhere.exits(2, "aply").stderr, `did you mean "apply"`)
	require.Contains(t, nowhere.exits(2, "convert", "-", "--tenant", rig.Home.ID().String(), "--scope", "/subscriptions/x").stderr, "--scope")

	closed := httptest.NewServer(nil)
	closed.Close()
	at(t, closed.URL, "token").exits(5, "whoami")
}

func TestCompletion(t *testing.T) {
	t.Setenv("COMP_LINE", "tenantry requests app")
	require.Equal(t, "approve\n", at(t, "", "").ok())
}
