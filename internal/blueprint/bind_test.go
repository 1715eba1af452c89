package blueprint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/params"
	"github.com/tenantry/tenantry/internal/params/rawjson"
)

func graph(nodes []blueprint.Node) (lines []string) {
	short := strings.NewReplacer("artifacts/", "", "resourceGroups/", "")
	for _, n := range nodes {
		lines = append(lines, short.Replace(n.ID+":"+strings.Join(n.DependsOn, ",")))
	}
	return lines
}

func TestOrder(t *testing.T) {
	t.Parallel()
	const groups = `"resourceGroups":{"G":{"name":"g","location":"x"},"H":{"name":"h","location":"x"}}`
	artifacts := func(roleNeeds string) string {
		return strings.Join([]string{
			role("r", `[]`, roleNeeds), policy("p2", ""), policy("p1", ""), template("a", "", ""),
			template("gt", "", `"resourceGroup":"g",`), policy("gp", `"resourceGroup":"G",`), template("ht", "", `"resourceGroup":"H",`),
		}, ",")
	}
	for roleNeeds, want := range map[string][]string{
		``:                    {"r:", "p1:r", "p2:r", "a:p1,p2", "G:a", "gp:G", "gt:gp,G", "H:a", "ht:H"},
		`"dependsOn":["HT"],`: {"p1:", "p2:", "a:p1,p2", "G:a", "gp:G", "gt:gp,G", "H:a", "ht:H", "r:ht"},
		`"dependsOn":["p1"],`: {"p1:", "r:p1", "p2:r", "a:p2", "G:a", "gp:G", "gt:gp,G", "H:a", "ht:H"},
	} {
		nodes, faults := bind(t, parse(t, definition(groups, artifacts(roleNeeds))), `{}`, `{}`)
		require.Empty(t, faults)
		require.Equal(t, want, graph(nodes))
	}
}

func TestAnyAcyclicDependsOnIsKept(t *testing.T) {
	t.Parallel()
	choices := rapid.SliceOfN(rapid.IntRange(0, 999), 2, 12)
	for seed := range 200 {
		var artifacts []string
		needs := map[string]string{}
		for i, choice := range choices.Example(seed) {
			name, more := fmt.Sprint("a", i), []string{"", `"resourceGroup":"G",`, `"resourceGroup":"H",`}[choice%3]
			if i > 0 && choice%2 == 0 {
				needs[name] = fmt.Sprint("a", choice/18%i)
				more += fmt.Sprintf(`"dependsOn":[%q],`, needs[name])
			}
			artifacts = append(artifacts, []string{role(name, `[]`, more), policy(name, more), template(name, "", more)}[choice/6%3])
		}
		def := parse(t, definition(`"resourceGroups":{"G":{"name":"g","location":"x"},"H":{"location":"x"}}`, strings.Join(artifacts, ",")))
		nodes, faults := bind(t, def, `{}`, []string{`{"H":{"name":"h"}}`, `{"H":{"name":"G"}}`}[seed%2])
		require.Empty(t, faults)
		require.Len(t, nodes, len(artifacts)+2-seed%2, "two placeholders of one name are one group")
		requireOrdered(t, nodes)
		for _, n := range nodes {
			if needed, ok := needs[n.Name]; ok {
				require.Contains(t, n.DependsOn, blueprint.ArtifactID(needed))
			}
		}
	}
}

var webApp = definition(`
	"parameters":{
		"prefix":{"type":"string"}, "owners":{"type":"array","defaultValue":[]}, "size":{"type":"int","defaultValue":9007199254740993},
		"group":{"type":"string","defaultValue":"[concat(parameters('PREFIX'), '-', subscription().displayName)]"}},
	"resourceGroups":{"App":{"name":"[parameters('group')]","tags":{"tenant":"[subscription().tenantId]"}}}`,
	strings.Join([]string{
		template("db", `"parameters":{"Size":{"type":"int","minValue":1},"raw":{"type":"string"}},"outputs":{"host":{"type":"string"},"identity":{"type":"string"}},`,
			`"resourceGroup":"App","parameters":{"size":{"value":"[parameters('size')]"},"raw":"[[resourceGroup().tags]"},`),
		template("web", `"parameters":{"url":{"type":"string","maxLength":40}},`,
			`"resourceGroup":"App","parameters":{"url":{"value":"[concat(parameters('prefix'), '@', artifacts('DB').outputs.host, '/', resourceGroup().location)]"}},`),
		role("owners", `["[parameters('owners')]"]`, ""),
		role("identity", `"[artifacts('db').outputs.identity]"`, ""),
	}, ","))

func TestBindAndFinish(t *testing.T) {
	t.Parallel()
	nodes, faults := bind(t, parse(t, webApp),
		`{"Prefix":{"value":"x"},"owners":["`+strings.ToUpper(principal)+`","`+principal+`"]}`, `{"app":{"location":"West Europe"}}`)
	require.Empty(t, faults)
	require.Equal(t, []string{"owners:", "App:owners", "db:App", "identity:db", "web:db,identity,App"}, graph(nodes))
	nodes = decode[[]blueprint.Node](t, string(rawjson.Encode(nodes)))
	owners, group, db, identity, web := nodes[0], nodes[1], nodes[2], nodes[3], nodes[4]

	require.Equal(t, []string{principal}, owners.PrincipalIDs)
	require.Equal(t, []string{"x-Production", "westeurope", "ten"}, []string{group.ResourceGroup, group.Location, group.Tags["tenant"]})
	require.Equal(t, `{"Size":{"value":9007199254740993},"raw":{"value":"[resourceGroup().tags]"}}`, string(db.WrappedParameters()))
	require.Equal(t, `"[concat('x', '@', artifacts('DB').outputs.host, '/', 'westeurope')]"`, string(web.Deferred["url"].Expression))
	require.Equal(t, []string{"db"}, web.Needs())

	outputs := func(host, id string) blueprint.Outputs {
		return blueprint.Outputs{"db": blueprint.TemplateOutputs(fmt.Appendf(nil, `{"Host":{"type":"String","value":%q},"identity":{"value":%q}}`, host, id))}
	}
	finished, err := web.Finish(outputs("[nope()]", ""))
	require.NoError(t, err)
	require.Equal(t, `{"url":{"value":"x@[nope()]/westeurope"}}`, string(finished.WrappedParameters()), "an output is data")
	require.Empty(t, finished.Needs())
	require.Empty(t, web.Parameters, "the node itself is unchanged")
	finished, err = identity.Finish(outputs("", principal))
	require.NoError(t, err)
	require.Equal(t, []string{principal}, finished.PrincipalIDs)

	_, err = identity.Finish(outputs("", "someone"))
	require.ErrorContains(t, err, "not a principal's object id")
	_, err = web.Finish(outputs(strings.Repeat("h", 40), ""))
	require.ErrorContains(t, err, "at most 40")
	_, err = web.Finish(nil)
	require.ErrorContains(t, err, "not known")
}

func TestBindFaults(t *testing.T) {
	t.Parallel()
	def := parse(t, webApp)
	for _, c := range []struct {
		parameters, groups string
		want               []string
	}{
		{`{"size":"1"}`, `{"Ap":{}}`, []string{
			"/parameters/prefix ParameterMissing", "/parameters/size ParameterWrongType",
			"/resourceGroups/Ap BlueprintInvalidResourceGroup", "/resourceGroups/App/location BlueprintInvalidResourceGroup",
		}},
		{`{"prefix":"a#b","size":0,"owners":["me"]}`, `{"App":{"location":"x"}}`, []string{
			"/parameters/owners BlueprintInvalidPrincipal", "/parameters/group BlueprintInvalidResourceGroup", "/parameters/size ParameterOutOfRange",
		}},
		{`{"prefix":"a"}`, `{"app":{"name":"other","location":"x"}}`, []string{"/resourceGroups/app/name BlueprintInvalidResourceGroup"}},
		{`{"prefix":"a"}`, `{"app":{"name":"A-production","location":"x"}}`, nil},
	} {
		nodes, faults := bind(t, def, c.parameters, c.groups)
		require.Equal(t, c.want, summary(faults))
		require.Equal(t, c.want == nil, nodes != nil)
	}

	_, faults := bind(t, parse(t, definition(`"resourceGroups":{"A":{"name":"g","location":"x"},"B":{"name":"G","location":"y"}}`, "")), `{}`, `{}`)
	require.Equal(t, []string{"/resourceGroups/B BlueprintInvalidResourceGroup"}, summary(faults))
}

func TestDoublingDefaultsAreRefused(t *testing.T) {
	t.Parallel()
	parameters := `"p0":{"type":"string","defaultValue":"x"}`
	for i := range 100 {
		parameters += fmt.Sprintf(`,"p%d":{"type":"string","defaultValue":"[concat(parameters('p%d'), parameters('p%[2]d'))]"}`, i+1, i)
	}
	_, faults := bind(t, parse(t, definition(`"parameters":{`+parameters+`}`, policy("p", `"parameters":{"x":"[parameters('p100')]"},`))), `{}`, `{}`)
	require.Len(t, faults, 1)
	require.Contains(t, faults[0].Detail, "larger than")
}

func TestTemplateRoles(t *testing.T) {
	t.Parallel()
	const grant = `"properties":{"roleDefinitionId":"[variables('role')]","principalId":"[parameters('who')]"}`
	survey := blueprint.Node{Template: []byte(`{
		"parameters":{"who":{"type":"string","defaultValue":"default"},"late":{"type":"string","defaultValue":"default"}},
		"variables":{"role":"[subscriptionResourceId('Microsoft.Authorization/roleDefinitions', 'outer')]","loop":"[variables('loop')]"},
		"resources":[
			{"Type":"microsoft.authorization/roleassignments",` + grant + `},
			{"type":"Microsoft.Storage/storageAccounts","resources":[{"type":"providers/roleAssignments",` + grant + `}]},
			{"type":"Microsoft.Resources/deployments","condition":true,"properties":{
				"expressionEvaluationOptions":{"scope":"inner"},"parameters":{"who":{"value":"[parameters('late')]"}},
				"template":{"parameters":{"who":{"defaultValue":"default"}},"variables":{"role":"inner"},
					"resources":{"named":{"type":"Microsoft.Authorization/roleAssignments",` + grant + `}}}}},
			{"type":"Microsoft.Resources/deployments","properties":{"templateLink":{"id":"x"}}},
			{"type":"[variables('loop')]"}]}`), Parameters: params.Values{"who": []byte(`"given"`), "late": nil}}.Survey(target)
	var got []string
	for _, r := range survey.Roles {
		got = append(got, fmt.Sprint(r.Pointer, " ", r.RoleDefinitionID, " ", r.PrincipalID, " ", r.Conditional))
	}
	require.Equal(t, []string{
		"/resources/0 /providers/Microsoft.Authorization/roleDefinitions/outer given false",
		"/resources/1/resources/0 /providers/Microsoft.Authorization/roleDefinitions/outer given false",
		"/resources/2/properties/template/resources/named inner [parameters('who')] true",
	}, got)
	require.Equal(t, []string{"/resources/3", "/resources/4"}, survey.Hidden)
	require.Equal(t, []string{"Microsoft.Resources/deployments/write", "Microsoft.Storage/storageAccounts/write"}, survey.Actions)
}
