package azuresim

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// wrapping declares a resource group and deploys a template into it.
func wrapping(inner, parameters obj) obj {
	return obj{
		"resources": []obj{
			{"type": typeResourceGroup, "name": "rg-new", "location": "North Europe", "tags": obj{"a": "b"}},
			{"type": typeDeployment, "name": "inner", "resourceGroup": "rg-new", "properties": obj{
				"expressionEvaluationOptions": obj{"scope": "inner"}, "template": inner, "parameters": parameters,
			}},
		},
		"outputs": obj{"all": obj{"type": "object", "value": "[reference('inner').outputs]"}},
	}
}

// deploy returns the stack once it has ended.
func (c client) deploy(id string, sent obj) response {
	c.t.Helper()
	begun := c.put(id, sent)
	require.Contains(c.t, []int{200, 201}, begun.status, begun.raw)
	ended, stack := c.get(begun.header.Get("Azure-AsyncOperation")), c.get(id)
	require.Equal(c.t, ended.text("status"), stack.text("properties", "provisioningState"))
	return stack
}

func TestStackOutputs(t *testing.T) {
	t.Parallel()
	home := start(t, Options{}).as("home")
	inner := obj{
		"parameters": obj{"name": obj{"type": "string"}, "where": obj{"type": "string", "defaultValue": "[resourceGroup().location]"}},
		"variables":  obj{"net": "[concat('vnet-', toLower(parameters('name')))]"},
		"resources":  []obj{{"type": "Microsoft.Network/virtualNetworks", "name": "[variables('net')]"}},
		"outputs": obj{
			"id":     obj{"type": "string", "value": "[resourceId('Microsoft.Network/virtualNetworks', variables('net'))]"},
			"where":  obj{"type": "string", "value": "[parameters('where')]"},
			"secret": obj{"type": "securestring", "value": "hidden"},
			"later":  obj{"type": "array", "value": "[reference(variables('net')).subnets]"},
		},
	}
	stack := home.deploy(fresh(contosoSub, typeStack), stackOf(wrapping(inner, wrapped("name", "Hub"))))
	group := contosoSub + "/resourceGroups/rg-new"
	require.Equal(t, obj{
		"id":     obj{"type": "String", "value": group + "/providers/Microsoft.Network/virtualNetworks/vnet-hub"},
		"where":  obj{"type": "String", "value": "northeurope"},
		"secret": obj{"type": "SecureString"},
		"later":  obj{"type": "Array", "value": []value{}},
	}, field(stack.body, "properties", "outputs", "all", "value"))
	require.Equal(t, "b", home.get(group).is(200).text("tags", "a"))
}

func TestStackChecksParameters(t *testing.T) {
	t.Parallel()
	home := start(t, Options{}).as("home")
	inner := obj{"parameters": obj{
		"size":   obj{"type": "int", "maxValue": 3},
		"tier":   obj{"type": "string", "allowedValues": []string{"Basic"}, "defaultValue": "Basic"},
		"secret": obj{"type": "securestring", "defaultValue": ""},
	}}
	secretIn := func(id string) obj {
		return with(wrapped("size", 1), "secret", obj{"reference": obj{"keyVault": obj{"id": id}, "secretName": "s"}})
	}
	for reason, parameters := range map[string]obj{
		"has no value":           wrapped(),
		"has no parameter":       wrapped("size", 1, "other", 1),
		"its type":               wrapped("size", "1"),
		"its bounds":             wrapped("size", 4),
		"its allowed values":     wrapped("size", 1, "tier", "Gold"),
		"a vault of this tenant": secretIn(contosoSub + vault),
	} {
		stack := home.deploy(fresh(homeSub, typeStack), stackOf(wrapping(inner, parameters)))
		require.Equal(t, "failed", stack.text("properties", "provisioningState"), reason)
		require.Contains(t, stack.text("properties", "error", "message"), reason)
	}
	home.get(homeSub + "/resourceGroups/rg-new").is(404)
	require.Equal(t, "succeeded", home.deploy(fresh(homeSub, typeStack), stackOf(wrapping(inner, secretIn(homeSub+vault)))).text("properties", "provisioningState"))
	require.NotContains(t, home.deploy(fresh(homeSub+rgApp, typeStack), stackOf(inner, "parameters", wrapped("size", 1, "secret", "hunter2"))).raw, "hunter2")
}

func TestDenySettings(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, id, group := s.as("home"), fresh(homeSub, typeStack), homeSub+"/resourceGroups/rg-new"
	deny := func(pairs ...any) obj { return stackOf(wrapping(obj{}, obj{}), "denySettings", with(obj{}, pairs...)) }
	retag := obj{"location": "northeurope"}

	home.deploy(id, deny("mode", "denyDelete"))
	home.put(group, retag).is(200)
	home.delete(group).fails(403, "DenyAssignmentAuthorizationFailed")
	stack := home.deploy(id, deny("mode", denyWrites, "applyToChildScopes", true))
	require.Equal(t, []value{"*/read", typeLock + "/delete"}, field(stack.body, "properties", "denySettings", "excludedActions"))
	home.put(group, retag).fails(403, "DenyAssignmentAuthorizationFailed")
	home.put(fresh(group, typeRoleAssignment), grantOf(someone, roleReader)).is(201)
	home.deploy(id, deny("mode", denyWrites, "excludedPrincipals", []string{homePrincipal}))
	home.put(group, retag).is(200)
	home.delete(id + "?unmanageAction.Resources=delete&unmanageAction.ResourceGroups=delete").is(202)
	home.get(group).is(404)

	s.as("fabrikam").delegate(fabrikamSub, "offer", roleContributor)
	home.put(fresh(fabrikamSub, typeStack), deny("mode", "denyDelete")).fails(403, "AuthorizationFailed")
	home.put(fresh(fabrikamSub, typeStack), deny("mode", "none")).is(201)

	strict := start(t, Options{Readings: Readings{DenyCoversAssignments: true}}).as("home")
	strict.deploy(id, deny("mode", denyWrites, "applyToChildScopes", true))
	strict.put(fresh(group, typeRoleAssignment), grantOf(someone, roleReader)).fails(403, "DenyAssignmentAuthorizationFailed")
}

func TestABusyStackRefusesChangesAndItsLinkIsLong(t *testing.T) {
	t.Parallel()
	home, id := start(t, Options{OperationTime: time.Minute}).as("home"), fresh(homeSub, typeStack)
	link := home.put(id, stackOf(obj{})).is(201).header.Get("Azure-AsyncOperation")
	home.put(id, stackOf(obj{})).fails(409, "DeploymentStackInNonTerminalState")
	home.delete(id).fails(409, "DeploymentStackInNonTerminalState")
	require.Equal(t, "initializing", home.get(link).text("status"))
	home.get(link[:2048]).is(404)
}

func TestExpressions(t *testing.T) {
	t.Parallel()
	context := declarations{"list": {DefaultValue: encode([]string{"a", "b"})}}.context(nil)
	for expression, want := range map[string]value{
		"plain":                                             "plain",
		"[[escaped]":                                        "[escaped]",
		"[ concat('it''s ', 1) ]":                           "it's 1",
		"[parameters('LIST')[1]]":                           "b",
		"[format('{0}/{1}', 'a', 'b')]":                     "a/b",
		"[not(empty(parameters('list')))]":                  true,
		"[if(equals('a', 'a'), 'x', other())]":              "x",
		"[if(contains(parameters('list'), 'c'), 'x', 'y')]": "y",
		"[concat('a', uniqueString('b'))]":                  unknown{},
		"[concat('a']":                                      unknown{},
		"[]":                                                unknown{},
		"[" + strings.Repeat("concat(", 1e5) + "]":          unknown{},
	} {
		require.Equal(t, want, evaluate(expression, context), "%.80s", expression)
	}
}
