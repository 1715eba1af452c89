package blueprints_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// echo is a template that gives back the blueprint's parameters as its outputs.
var echo = template("echo",
	`"parameters":{"who":{"type":"array"},"effect":{"type":"string"}},"resources":[],`+
		`"outputs":{"who":{"type":"array","value":"[parameters('who')]"},"effect":{"type":"string","value":"[parameters('effect')]"}}`,
	`,"parameters":{"who":"[parameters('who')]","effect":"[parameters('effect')]"}`)

const echoed = `"parameters":{"who":{"type":"array"},"effect":{"type":"string","defaultValue":"Audit"}}`

func TestLateValuesAreShownAndChecked(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	publish(r.Admin, "b", "1", definition(echoed, echo,
		role("r", rig.Reader, `[`+quoted(another)+`,"[artifacts('echo').outputs.who]"]`, ""),
		policy("p", rig.AllowedLocations, inEurope+`,"effect":"[artifacts('echo').outputs.effect]"`, ""),
		template("last", `"parameters":{"ids":{"type":"array"}},"resources":[]`,
			`,"parameters":{"ids":["[artifacts('r').outputs.roleAssignmentId[1]]","[artifacts('p').outputs.policyAssignmentId]"]}`)))
	seeded := count(r, armid.RoleAssignment)

	for given, why := range map[string]string{
		`"who":[` + quoted(someone) + `,` + quoted(another) + `]`: "gave 2 principals",
		`"who":["ann"]`: "is not a principal's object id",
		`"who":[` + quoted(someone) + `],"effect":"Shrug"`: "Shrug",
	} {
		failed := r.Admin.Run(assign(t, rig.Tailspin, "b", "1", given))
		require.Equal(t, "LateValueInvalid", failed.Error.Code)
		require.Contains(t, failed.Error.Message, why)
		require.Zero(t, count(r, armid.PolicyAssignment))
		r.Admin.Apply(rig.Remove(failed))
		require.Equal(t, seeded, count(r, armid.RoleAssignment))
	}

	input := assign(t, rig.Tailspin, "b", "1", `"who":[`+quoted(someone)+`]`)
	planned := r.Admin.DryRun(input)
	require.Equal(t, []string{"/properties/principalId"}, stepsOf(planned, armid.RoleAssignment)[1].LateValues)
	require.Equal(t, "(from the outputs of echo)", rig.Field[string](t, stepsOf(planned, armid.PolicyAssignment)[0].Body, "properties", "parameters", "effect", "value"))
	require.Contains(t, warnings(planned), "not exactly one principal")

	made := r.Admin.Apply(input)
	grant, assigned := stepsOf(made, armid.RoleAssignment)[1], stepsOf(made, armid.PolicyAssignment)[0]
	require.Equal(t, someone, rig.Field[string](t, r.Object(armid.RoleAssignment, grant.AzureID), "properties", "principalId"))
	require.Contains(t, string(r.Admin.Assignment(assigned.AssignmentID).PolicyAssignment.Parameters["effect"]), `"Audit"`)
	require.Equal(t, []string{grant.AzureID, assigned.AzureID}, rig.Field[[]string](t, stepsOf(made, armid.DeploymentStack)[1].Body, "properties", "parameters", "ids", "value"))
	requireNoWrite(t, r, input)

	r.Admin.Apply(assign(t, rig.Tailspin, "b", "1", `"who":[`+quoted(rig.Tailspin.User(9).String())+`]`))
	require.Nil(t, r.Object(armid.RoleAssignment, grant.AzureID), "the grant follows the output")
}

func TestAnUpgradeThatStartsToReadAnOutputKeepsItsParts(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for version, effect := range map[string]string{"1": "Deny", "2": "[artifacts('echo').outputs.effect]"} {
		publish(r.Admin, "b", version, definition(echoed, echo, policy("p", rig.AllowedLocations, inEurope+`,"effect":`+quoted(effect), "")))
	}
	r.Admin.Apply(assign(t, rig.Tailspin, "b", "1", `"who":[]`))
	upgrade := assign(t, rig.Tailspin, "b", "2", `"who":[]`)
	for _, request := range []api.Request{r.Admin.DryRun(upgrade), r.Admin.Apply(upgrade)} {
		require.Equal(t, []string{"update blueprintAssignments", "none deploymentStacks", "update policyAssignments"}, actions(request))
	}
}

func TestARoleThatARequestHoldsTooHasItsOutputs(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	direct := rig.Tailspin.Grant(subscription, rig.Tailspin.User(7), rig.Reader)
	direct.RoleAssignment.Description = "On call"
	held := r.Admin.Apply(direct).Plan.Steps[0].AzureID
	publish(r.Admin, "b", "1", definition("", role("r", rig.Reader, quoted(someone), ""),
		template("t", `"parameters":{"id":{"type":"string"}},"resources":[]`, `,"parameters":{"id":"[artifacts('r').outputs.roleAssignmentId]"}`)))
	input := assign(t, rig.Tailspin, "b", "1", "")
	require.Equal(t, held, rig.Field[string](t, stepsOf(r.Admin.Apply(input), armid.DeploymentStack)[0].Body, "properties", "parameters", "id", "value"))
	r.Admin.Apply(direct)
	requireNoWrite(t, r, input)
	require.Equal(t, "On call", rig.Field[string](t, r.Object(armid.RoleAssignment, held), "properties", "description"))
}
