package blueprints_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// answers returns all that a caller can find out about version 1 of a blueprint, with its name taken out.
func answers(t *testing.T, u *rig.User, name string) (all []string) {
	input, path := assign(t, rig.Tailspin, name, "1", `"misspelled":1`), "/v1/blueprints/"+name
	rollout := api.RolloutInput{
		Targets: api.RolloutSelector{TenantIds: []uuid.UUID{rig.Tailspin.ID()}}, Requests: []api.RolloutRequest{{BlueprintAssignment: new(*input.BlueprintAssignment)}},
	}
	rollout.Requests[0].BlueprintAssignment.Scope = "/subscriptions/{subscriptionId}"
	got := []rig.Answer{u.Post(input), u.Do(http.MethodPost, "/v1/rollouts?dryRun=true", rollout)}
	for _, route := range []string{"/v1/blueprints", path, path + "/versions", path + "/versions/1", path + "/versions/1/schema", path + "/versions/1/diff?from=1"} {
		got = append(got, u.Do(http.MethodGet, route, nil))
	}
	for _, answer := range got {
		all = append(all, strings.ReplaceAll(string(answer.Body), name, "NAME"))
	}
	return all
}

// G10
func TestATenantsStaffLearnNothingOfAnotherTenantFromBlueprints(t *testing.T) {
	t.Parallel()
	r, deployer := withDeployer(t, rig.Tailspin, `"*"`)
	reader := r.As("requester")
	withDefault := func(value string) string {
		return definition(`"parameters":{"x":{"type":"string","defaultValue":` + quoted(value) + `}}`)
	}
	publish(r.Admin, "general", "1", withDefault(rig.Tailspin.Vault()))
	publish(r.Admin, "by-subscription", "1", withDefault(strings.ToUpper(rig.Contoso.Vault())))
	publish(r.Admin, "by-tenant", "1", withDefault(rig.Contoso.ID().String()))
	save(r.Admin, "general", withDefault("for contoso"))
	save(r.Admin, "unpublished", withDefault("for contoso"))

	for _, name := range []string{"by-subscription", "by-tenant", "unpublished"} {
		require.Equal(t, answers(t, deployer, "absent"), answers(t, deployer, name), name)
	}
	require.Equal(t, answers(t, reader, "absent"), answers(t, reader, "general"), "who may assign none sees none")
	require.NotRegexp(t, "contoso|by-tenant", strings.Join(answers(t, deployer, "general"), ""))
	require.NotRegexp(t, "general|by-tenant|unpublished", string(rig.Get[json.RawMessage](reader, "/v1/events")))

	require.NotEmpty(t, rig.Get[api.BlueprintVersion](deployer, "/v1/blueprints/general/versions/1").Properties)
	require.Contains(t, string(rig.Get[json.RawMessage](deployer, "/v1/blueprints/general/versions/1/schema")), "kv-app")
	deployer.Apply(assign(t, rig.Tailspin, "general", "1", ""))
	rig.Get[api.BlueprintVersion](r.As("auditor"), "/v1/blueprints/by-tenant/versions/1")
}

// G13
func TestAPlainDefaultForAPasswordReachesNoVersion(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const secret = "hunter2-do-not-keep"
	body := definition(`"parameters":{"adminPassword":{"type":"string","defaultValue":"` + secret + `"}}`)
	publish(r.Admin, "db", "1", body)

	db, err := pgx.Connect(t.Context(), r.Info.DatabaseURL)
	require.NoError(t, err)
	defer db.Close(t.Context())
	var rows string
	require.NoError(t, db.QueryRow(t.Context(), "SELECT b::text || v::text FROM blueprints b, blueprint_versions v").Scan(&rows))
	require.NotContains(t, rows, secret)

	// An earlier release stored the draft and its version as they were sent.
	_, err = db.Exec(t.Context(), "UPDATE blueprints SET definition = $1", body)
	require.NoError(t, err)
	_, err = db.Exec(t.Context(), "INSERT INTO blueprint_versions SELECT gen_random_uuid(), blueprint, 'old', 'old', summary, $1 FROM blueprint_versions", body)
	require.NoError(t, err)
	publishDraft(r.Admin, "db", "2").Problem(http.StatusUnprocessableEntity, "BlueprintSecretExposed")
	rig.Get[api.BlueprintVersion](r.Admin, "/v1/blueprints/db/versions/old")
	r.Admin.DryRun(assign(t, rig.Tailspin, "db", "old", ""))
}
