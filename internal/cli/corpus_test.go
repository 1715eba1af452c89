package cli_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/client"
	"github.com/tenantry/tenantry/internal/params/rawjson"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

const zeroGUID = "00000000-0000-0000-0000-000000000000"

// convertPolicies converts the whole corpus for a tenant's first subscription, and plants what its parameters name.
func convertPolicies(t *testing.T, r *rig.Rig, tenant rig.Tenant) string {
	subscription := tenant.Subscription(1)
	for _, path := range []string{
		"Microsoft.ManagedIdentity/userAssignedIdentities/adp-t-az-msi-x-001", "Microsoft.ManagedIdentity/userAssignedIdentities/rg-app",
		"Microsoft.OperationalInsights/workspaces/rg-app-la", "Microsoft.Insights/dataCollectionRules/rg-app",
	} {
		r.Plant(fmt.Sprintf(`{"id": "%s/providers/%s", "location": "westeurope", "properties": {"principalId": "%s", "tenantId": "%s"}}`,
			tenant.Group("rg-app"), path, tenant.User(9), tenant.ID()))
	}
	args := []string{"convert", shared.Path(t, "corpus", "policy-assignments"), shared.Path(t, "corpus", "policy-definitions"),
		"--tenant", tenant.ID().String(), "--scope", subscription}
	offline := at(t, "", "")
	refusal := offline.exits(2, args...)
	require.Empty(t, refusal.stdout)
	id := strings.TrimPrefix(subscription, "/subscriptions/")
	for text, value := range map[string]string{
		"${default_location}": "westeurope", "{enforcementMode}": "must", zeroGUID: id, "placeholder": "rg-app",
		"replace_me": "example.com", "<<namePrefix>>": "t", "<<subscriptionId>>": id,
	} {
		require.Contains(t, refusal.stderr, "the placeholder "+text+" is not filled")
		args = append(args, "--set", text+"="+value)
	}
	return offline.ok(append(args, "--set", "validation-rg=rg-app")...)
}

func TestThePolicyCorpusIsAppliedOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Catalog(t))
	admin := signIn(t, r, "admin").pipe(convertPolicies(t, r, rig.Tailspin))
	kinds := map[client.Kind]int{}
	for _, request := range admin.requests(0, "apply", "-") {
		require.Equal(t, client.RequestStatusSucceeded, request.Status)
		kinds[request.Kind]++
	}
	require.Equal(t, map[client.Kind]int{client.KindPolicyDefinition: 123, client.KindPolicySetDefinition: 36, client.KindPolicyAssignment: 72}, kinds)
	require.Len(t, r.Sim.Resources("Microsoft.Authorization/policyAssignments"), 72)

	r.Sim.ClearCalls()
	again := admin.ok("apply", "-")
	require.Empty(t, r.Writes())
	require.Equal(t, 231, strings.Count(again, "(unchanged)"), regexp.MustCompile(`.*\(unchanged\)\n`).ReplaceAllString(again, ""))
}

func TestThroughLighthouseEachPolicyIsAppliedOrRefusedForARole(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	r := rig.Start(t, rig.Catalog(t))
	admin := signIn(t, r, "admin")
	all := decode[map[string][]client.JSON](t, convertPolicies(t, r, rig.Contoso))["requests"]
	definitions, assignments := all[:159], all[159:]
	admin.pipe(string(rawjson.Encode(definitions))).ok("apply", "-")

	namesARole := regexp.MustCompile(`^error: stdin:\d+: .*\w \([0-9a-f-]{36}\).* \[RoleNotDeleg(ated|able)\]$`)
	var accepted []client.JSON
	for _, assignment := range assignments {
		if o := admin.pipe(string(assignment)).run("plan", "-"); o.code == 0 {
			accepted = append(accepted, assignment)
		} else {
			for line := range strings.SplitSeq(strings.TrimSpace(o.stderr), "\n") {
				require.Regexp(t, namesARole, line, "%.300s", assignment)
			}
		}
	}
	t.Logf("%d of %d assignments need only delegated roles", len(accepted), len(assignments))
	require.Less(t, len(accepted), 72)
	admin.pipe(string(rawjson.Encode(accepted))).ok("apply", "-")
	require.Len(t, r.Sim.Resources("Microsoft.Authorization/policyAssignments"), len(accepted))
}

func TestEachLighthouseFileIsAppliedOrRefusedForItsKnownFault(t *testing.T) {
	shared.SkipIfShort(t)
	t.Parallel()
	const dataAction = `(?i)Log Analytics Contributor.*data action`
	// By the end of the file's path: what convert refuses as published, and what apply refuses once that is filled.
	wanted := map[string][2]string{
		"rg/multiple-rg.parameters.json":                           {"<insert your managing tenant id>"},
		"rg/rg-managing-tenant-approvers.parameters.json":          {zeroGUID, dataAction},
		"subscription-managing-tenant-approvers.parameters.json":   {zeroGUID},
		"authorizations/subscription/subscription.parameters.json": {"<insert the managing tenant id>"},
		"rg/rg.parameters.json":                                    {"<insert managing tenant id>", dataAction},
		"management/subscription/subscription.parameters.json":     {"<insert managing tenant id>", dataAction},
		"ManagementGroup.parameters.json":                          {zeroGUID, dataAction},
		"marketplaceDelegatedResourceManagement.parameters.json":   {},
		"carml/parameters.json":                                    {},
		"lighthouse.base.parameters.json":                          {"role names in place of ids"},
		"lighthouse.standard.parameters.json":                      {"role names in place of ids"},
		"metavest/delegatedResourceManagement.parameters.json":     {"", dataAction},
		"paulfcollins/DelegatedResourceManagement.parameters.json": {"<ENTER YOUR TENANTID>"},
	}
	var files []string
	require.NoError(t, filepath.WalkDir(shared.Path(t, "corpus", "lighthouse"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "parameters.json") {
			files = append(files, filepath.ToSlash(path))
		}
		return err
	}))
	require.Len(t, files, len(wanted))

	r := rig.Start(t, rig.Catalog(t))
	admin, home := signIn(t, r, "admin"), rig.Home.ID().String()
	for _, group := range []string{"test", "test2", "test3"} {
		r.Plant(fmt.Sprintf(`{"id": "%s", "location": "westeurope"}`, rig.Fabrikam.Group(group)))
	}
	for _, file := range files {
		var faults [2]string
		for end, known := range wanted {
			if strings.HasSuffix(file, end) {
				faults = known
			}
		}
		args := []string{"convert", file, "--tenant", rig.Fabrikam.ID().String(), "--scope", rig.Fabrikam.Subscription(1)}
		if faults[0] == "" {
			admin.ok(args...)
		} else {
			require.Contains(t, admin.exits(2, args...).stderr, faults[0], file)
		}

		if strings.Contains(file, "cloud-direct") {
			args = slices.Insert(args, 1, filepath.Join(filepath.Dir(file), "lighthouse.json"))
		}
		for text, value := range map[string]string{
			zeroGUID: rig.Home.User(1).String(), "<AAD GROUP ID>": rig.Home.User(1).String(), "<ENTER AAD GROUP NAME>": "Support", "<ENTER YOUR MSPName>": "Offer",
			"ENTER SUBSCRIPTION ROLE ID": rig.Reader, "ENTER ADDITIONAL SUBSCRIPTION ROLE ID": rig.Contributor, "<ENTER YOUR TENANTID>": home,
			"<insert your managing tenant id>": home, "<insert the managing tenant id>": home, "<insert managing tenant id>": home,
		} {
			args = append(args, "--set", text+"="+value)
		}
		// Each file names its publisher's tenant, where the sandbox allows only its own.
		filled := admin.pipe(regexp.MustCompile(`("managedByTenantId": ")[^"]*`).ReplaceAllString(admin.ok(args...), "${1}"+home))
		if faults[1] != "" {
			require.Regexp(t, faults[1], filled.exits(3, "apply", "-").stderr, file)
			continue
		}
		for _, request := range filled.requests(0, "apply", "-") {
			admin.ok("assignments", "remove", *request.AssignmentID, "--yes")
		}
	}
}
