package blueprints_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestDraftsAndVersions(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const path = "/v1/blueprints/base"
	granting := func(id string) string {
		return definition(`"displayName":"Base","parameters":{"who":{"type":"string"}}`, role("r", id, `"[parameters('who')]"`, ""))
	}

	rig.As[api.Blueprint](save(r.Admin, "Base", definition("", role("r", rig.Reader, `"[parameters('nobody')]"`, ""))), http.StatusCreated)
	unfinished := publishDraft(r.Admin, "base", "1").Problem(http.StatusUnprocessableEntity, "BlueprintUnknownReference")
	require.Equal(t, "/artifacts/r/properties/principalIds", unfinished.Errors[0].Pointer)
	save(r.Admin, "base", `{"properties":{"params":{}}}`).Problem(http.StatusBadRequest, "BlueprintMalformed")

	require.Equal(t, "Base", rig.As[api.Blueprint](save(r.Admin, "base", granting(rig.Reader)), http.StatusOK).Name)
	first := rig.As[api.BlueprintVersion](publishDraft(r.Admin, "base", "v1", "Idempotency-Key", "k"), http.StatusCreated)
	require.Equal(t, first, rig.As[api.BlueprintVersion](publishDraft(r.Admin, "BASE", "V1"), http.StatusOK))
	save(r.Admin, "base", granting(rig.Contributor))
	publishDraft(r.Admin, "base", "v1").Problem(http.StatusConflict, "VersionExists")
	require.Equal(t, first, rig.As[api.BlueprintVersion](publishDraft(r.Admin, "base", "v1", "Idempotency-Key", "k"), http.StatusCreated))
	rig.As[api.BlueprintVersion](publishDraft(r.Admin, "base", "v2"), http.StatusCreated)

	reader := r.As("auditor")
	require.Equal(t, first, rig.Get[api.BlueprintVersion](reader, path+"/versions/v1"))
	require.Equal(t, "v2", rig.List[api.Blueprint](reader, "/v1/blueprints")[0].LatestVersion)
	versions := rig.List[api.BlueprintVersion](reader, path+"/versions?limit=1")
	require.Equal(t, []string{"v2", "v1"}, []string{versions[0].Version, versions[1].Version})
	require.Equal(t, []string{"who"}, rig.Get[struct{ Required []string }](reader, path+"/versions/v1/schema").Required)
	changes := rig.Get[api.BlueprintDiff](reader, path+"/versions/v2/diff?from=v1").Changes
	require.Len(t, changes, 1)
	require.Equal(t, "/artifacts/r/properties/roleDefinitionId", changes[0].Pointer)
	require.Contains(t, string(changes[0].After), rig.Contributor)

	for _, route := range []string{"/v1/blueprints", path, path + "/versions", path + "/versions/v1", path + "/versions/v1/schema", path + "/versions/v1/diff?from=v2"} {
		r.As("outsider").Do(http.MethodGet, route, nil).Problem(http.StatusForbidden, "Forbidden")
	}
	for _, answer := range []rig.Answer{save(reader, "base", granting(rig.Owner)), publishDraft(r.As("requester"), "base", "v3"), reader.Do(http.MethodDelete, path, nil)} {
		answer.Problem(http.StatusForbidden, "Forbidden")
	}

	input := assign(t, rig.Tailspin, "base", "v1", `"who":`+quoted(someone))
	made := r.Admin.Apply(input)
	r.Admin.Do(http.MethodDelete, path, nil).Problem(http.StatusConflict, "BlueprintInUse")
	r.Admin.Apply(rig.Remove(made))
	require.Equal(t, http.StatusNoContent, r.Admin.Do(http.MethodDelete, path, nil).Status)
	r.Admin.Do(http.MethodGet, path+"/versions/v1", nil).Problem(http.StatusNotFound, "NotFound")
	r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "BlueprintNotFound")

	var types []string
	for _, event := range rig.List[api.Event](r.Admin, "/v1/events?subject=Base") {
		types = append(types, strings.TrimPrefix(event.Type, "tenantry.blueprint."))
	}
	require.Equal(t, []string{"saved", "saved", "published", "saved", "published", "deleted"}, types)

	// The name and the version are used again, and must not mean what they did.
	publish(r.Admin, "base", "v1", granting(rig.TagContributor))
	require.Contains(t, string(stepsOf(r.Admin.DryRun(input), armid.RoleAssignment)[0].Body), rig.TagContributor)
}

func TestOneOfManyAtOnceCreates(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, call := range []func() rig.Answer{
		func() rig.Answer { return save(r.Admin, "base", definition("")) },
		func() rig.Answer { return publishDraft(r.Admin, "base", "1") },
	} {
		statuses := make([]int, 6)
		var calls sync.WaitGroup
		for i := range statuses {
			calls.Go(func() { statuses[i] = call().Status })
		}
		calls.Wait()
		require.ElementsMatch(t, []int{201, 200, 200, 200, 200, 200}, statuses)
	}
}

func TestNoSecretIsKept(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const secret = "hunter2-do-not-keep"
	body := definition(`"parameters":{"password":{"type":"secureString","defaultValue":"`+secret+`"}}`,
		template("db", `"parameters":{"password":{"type":"securestring"},"empty":{"type":"securestring"}},"resources":[],`+
			`"outputs":{"key":{"type":"string","value":"[concat('hunter2', '-do-not-keep')]"}}`,
			`,"parameters":{"password":{"value":"[parameters('password')]"},"empty":{"value":""}}`))
	saved := save(r.Admin, "db", body)
	require.Equal(t, "BlueprintSecretDropped", rig.As[api.Blueprint](saved, http.StatusCreated).Notes[0].Code)
	rig.As[api.BlueprintVersion](publishDraft(r.Admin, "db", "1"), http.StatusCreated)

	shown := string(saved.Body)
	for _, given := range []string{`"password":"%"`, `"password":{"value":"%"}`, `"pasword":"%"`, `"password":{"reference":"%"}`} {
		refused := r.Admin.Post(assign(t, rig.Tailspin, "db", "1", strings.ReplaceAll(given, "%", secret)))
		require.Equal(t, http.StatusUnprocessableEntity, refused.Status)
		shown += string(refused.Body)
	}
	// One token reaches the vaults of both tenants.
	foreign := r.Admin.Post(assign(t, rig.Contoso, "db", "1", `"password":`+secretIn(rig.Home)))
	require.Equal(t, []string{"WrongTenant /parameters/password"}, pointers(rig.As[api.Problem](foreign, http.StatusUnprocessableEntity)))

	input := assign(t, rig.Contoso, "db", "1", `"password":`+secretIn(rig.Contoso))
	stack := stepsOf(r.Admin.Apply(input), armid.DeploymentStack)[0]
	require.JSONEq(t, secretIn(rig.Contoso), string(rig.Field[json.RawMessage](t, stack.Body, "properties", "parameters", "password")))
	require.Contains(t, string(r.Object(armid.DeploymentStack, stack.AzureID)), secret, "the output must be there to be left out")
	requireNoWrite(t, r, input)

	db, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), "SET tenantry.tenants = '*'")
	require.NoError(t, err)
	for _, table := range []string{"blueprints", "blueprint_versions", "requests", "assignments", "events"} {
		var rows string
		require.NoError(t, db.QueryRow(t.Context(), "SELECT string_agg(t::text, '') FROM "+table+" t").Scan(&rows))
		require.NotContains(t, rows, secret, table)
	}
	require.NotContains(t, shown+r.Log(), secret)
}
