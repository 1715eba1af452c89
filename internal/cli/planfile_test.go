package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenantry/tenantry/internal/testing/shared"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// auditorOnlyPlans is the two identities of a pipeline.
var auditorOnlyPlans = rig.Rules(`rules:
  - name: pull-requests
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000002]}
    tenants: "*"
    plan: true
  - name: merges
    callers: {tenant: aaaaaaaa-0000-4000-8000-000000000000, objectIds: [aaaaaaaa-3333-4000-8000-000000000001]}
    tenants: "*"
    request: {kinds: "*", scopes: "*", roles: "*", principals: "*", policies: "*", privileged: true, maxDuration: unlimited, approval: none}
`)

// save runs a plan command with --out, and returns the file.
func (s shell) save(args ...string) string {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "plan.json")
	s.ok(append(args, "--out", file)...)
	return file
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

func TestOneIdentityPlansAndAnotherAppliesWhatWasSaved(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, auditorOnlyPlans)
	planner, applier := signIn(t, r, "auditor"), signIn(t, r, "admin")
	source := write(t, "base.yaml", tagPolicy("1.10")+"---\n"+grant(1, "Reader")+"expiresIn: PT8H\nreference: 1.10\n")
	saved := planner.save("plan", source)
	require.NoError(t, os.Remove(source))

	planner.exits(3, "apply", saved)
	require.Contains(t, planner.ok("plan", saved), source+":1: policyAssignment")
	require.Equal(t, "1.10", *applier.requests(0, "apply", saved)[1].Reference)
	require.Equal(t, "1.10", rig.Field[string](t, r.Sim.Resources(string(armid.PolicyAssignment))[0], "properties", "parameters", "tagName", "value"))
	require.Regexp(t, `base.yaml:1: /planHash: .*\[PlanStale\]`, applier.exits(3, "apply", saved).stderr)

	// The applier now holds both, which the planner does not.
	update := planner.pipe(tagPolicy("owner")+"---\n"+grant(1, "Reader")+"expiresIn: P90D").save("plan", "-")
	require.Contains(t, applier.pipe(read(t, update)).ok("apply", "-"), "1 updated, 0 deleted, 0 run, 1 unchanged, 1 with a new expiry.")

	applier.ok("apply", planner.pipe(`{"requests": []}`).save("plan", "-"))
}

func TestASavedPlanIsRefusedOnceAzureHasChanged(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	admin.pipe(tagPolicy("project")).ok("apply", "-")
	saved := admin.pipe(grant(1, "Reader")+"---\n"+tagPolicy("owner")).save("plan", "-")
	editInAzure(t, r, "/tag", `"project"`, `"hotfix"`)
	r.Sim.ClearCalls()
	require.Regexp(t, `stdin:8: .*"hotfix" to "owner".*\[PlanStale\]`, admin.exits(3, "apply", saved).stderr)
	require.Empty(t, r.Writes())
}

func TestASavedRolloutIsHeldToItsPlan(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, threeCustomers, auditorOnlyPlans)
	planner, applier := signIn(t, r, "auditor").pipe(baseline+"overrides: {"+customer(2)+": {tagName: 2.50}}"), signIn(t, r, "admin")
	saved := planner.save("rollout", "plan", "-")
	require.Contains(t, applier.exits(2, "apply", saved).stderr, "tenantry rollout apply")
	require.Contains(t, applier.exits(2, "rollout", "apply", planner.pipe(grant(1, "Reader")).save("plan", "-")).stderr, "give it to tenantry apply")
	require.Contains(t, applier.ok("rollout", "apply", saved), "Done: 6 created")

	saved = planner.save("rollout", "plan", "-")
	editInAzure(t, r, "f0000002", `"2.50"`, `"hotfix"`)
	r.Sim.ClearCalls()
	require.Contains(t, applier.exits(3, "rollout", "apply", saved).stderr, "[PlanStale]")
	require.Empty(t, r.Writes())
}

func TestASavedPlanSurvivesReformattingAndNothingElse(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	saved := admin.pipe(grant(1, "Reader")+"reason: Café <7>\n---\n"+grant(2, "Reader")).save("plan", "-")
	text := read(t, saved)
	rewritten := func(edit func(file map[string]any)) string {
		file := decode[map[string]any](t, text)
		edit(file)
		encoded, err := json.Marshal(file)
		require.NoError(t, err)
		return string(encoded)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, same := range []string{
		"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16, rewritten(func(map[string]any) {}),
		strings.Replace(text, `"tenantryPlan": 1`, `"tenantryPlan": 1.0`, 1),
	} {
		admin.ok("plan", write(t, "plan.yaml", same))
	}

	for name, edited := range map[string]string{
		"another reason":    strings.Replace(text, `Caf\u00e9`, "Tea", 1),
		"no hash":           strings.Replace(text, `"planHash"`, `"was"`, 1),
		"a dropped request": rewritten(func(file map[string]any) { file["requests"] = file["requests"].([]any)[:1] }),
		"no checksum":       rewritten(func(file map[string]any) { delete(file, "checksum") }),
		"cut short":         text[:len(text)/2],
		"twice":             text + text,
	} {
		require.Contains(t, admin.pipe(edited).exits(2, "apply", "-").stderr, "edited or cut short", name)
	}
	require.Contains(t, admin.pipe(rewritten(func(file map[string]any) { file["tenantryPlan"] = 2 })).exits(2, "apply", "-").stderr, "a newer tenantry")
	admin.pipe(rewritten(func(file map[string]any) { delete(file, "tenantryPlan") })).exits(2, "apply", "-")
	require.Contains(t, admin.exits(2, "apply", filepath.Dir(saved)).stderr, "name it alone")
	require.Contains(t, admin.exits(2, "apply", saved, write(t, "more.yaml", grant(3, "Owner"))).stderr, "name it alone")
	require.Empty(t, r.Writes())
}

func TestOutReplacesOnlyAPlanAndLeavesNoneAfterAFailure(t *testing.T) {
	t.Parallel()
	admin := signIn(t, rig.Start(t), "admin")
	source := write(t, "base.yaml", grant(1, "Reader"))
	require.Contains(t, admin.pipe(grant(1, "Reader")).exits(2, "plan", "-", "--out", source).stderr, "is not a saved plan")
	require.Equal(t, grant(1, "Reader"), read(t, source))

	saved := admin.save("plan", source)
	admin.exits(6, "plan", source, "--out", saved, "--detailed-exitcode")
	require.FileExists(t, saved)
	admin.pipe(grant(1, "Raeder")).exits(3, "plan", "-", "--out", saved)
	require.NoFileExists(t, saved)
}

func TestASavedPlanOfSeveralBatchesIsAppliedWhole(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	r := rig.Start(t)
	admin := signIn(t, r, "admin")
	scope := rig.Tailspin.Subscription(1)
	definition := fmt.Sprintf(`{tenantId: %s, policyDefinition: {scope: %s, name: d, mode: All,
  policyRule: {if: {field: type, equals: x}, then: {effect: audit}}}}
`, rig.Tailspin.ID(), scope)
	documents := []string{definition, tagPolicy("project")}
	for n := range 998 {
		documents = append(documents, grant(n%100+1, "Reader"))
	}
	// The second batch builds on the first, and repeats some of it.
	documents = append(documents, grant(1, "Reader"), tagPolicy("project"), fmt.Sprintf(`{tenantId: %s,
  policyAssignment: {scope: %s, name: a, policyDefinitionId: %[2]s/providers/Microsoft.Authorization/policyDefinitions/d}}
---
{tenantId: %[1]s, policyExemption: {scope: %[3]s, name: e, exemptionCategory: Waiver,
  policyAssignmentId: %[3]s/providers/Microsoft.Authorization/policyAssignments/tag}}
---
`, rig.Tailspin.ID(), scope, rig.Tailspin.Group("rg-app"))+locations("uksouth")+"adopt: true")
	saved := admin.save("plan", write(t, "many.yaml", strings.Join(documents, "---\n")), "--summary")

	plantLocations(r, "eastus")
	require.Contains(t, admin.exits(3, "apply", saved).stderr, "[PlanStale]")
	require.Empty(t, r.Writes(), "a stale request in the last batch stops the first")

	r.Sim.Remove(scope + "/providers/Microsoft.Authorization/policyAssignments/where")
	applied := admin.requests(0, "apply", saved)
	require.Len(t, applied, 1005)
	for _, request := range applied {
		require.NotNil(t, request.PlanHash)
	}
	require.Len(t, r.Writes(), 106)
}
