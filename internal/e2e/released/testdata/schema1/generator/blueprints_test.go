package generator

import (
	"net/http"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// zone has a role, and a template whose output another template takes.
const zone = `{
	"properties": {
		"displayName": "Zone",
		"targetScope": "subscription",
		"parameters": {"auditor": {"type": "string"}, "network": {"type": "string", "defaultValue": "vnet-zone"}},
		"resourceGroups": {"network": {"name": "rg-zone"}}
	},
	"artifacts": {
		"auditor": {"kind": "roleAssignment", "properties": {
			"resourceGroup": "network",
			"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/acdd72a7-3385-48ef-bd42-f606fba81ae7",
			"principalIds": ["[parameters('auditor')]"]
		}},
		"network": {"kind": "template", "properties": {
			"resourceGroup": "network",
			"parameters": {"name": {"value": "[parameters('network')]"}},
			"template": {
				"$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
				"contentVersion": "1.0.0.0",
				"parameters": {"name": {"type": "string"}},
				"resources": [{"type": "Microsoft.Network/virtualNetworks", "apiVersion": "2024-05-01", "name": "[parameters('name')]", "location": "westeurope"}],
				"outputs": {"name": {"type": "string", "value": "[parameters('name')]"}}
			}
		}},
		"subnet": {"kind": "template", "properties": {
			"resourceGroup": "network",
			"parameters": {"name": {"value": "[concat(artifacts('network').outputs.name, '/workloads')]"}},
			"template": {
				"$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
				"contentVersion": "1.0.0.0",
				"parameters": {"name": {"type": "string"}},
				"resources": [{"type": "Microsoft.Network/virtualNetworks/subnets", "apiVersion": "2024-05-01", "name": "[parameters('name')]"}]
			}
		}}
	}
}`

func (w *world) blueprints() {
	rig.As[api.Blueprint](w.Admin.Do(http.MethodPut, "/v1/blueprints/zone", zone), http.StatusCreated)
	post[api.BlueprintVersion](w.Admin, "/v1/blueprints/zone/versions", api.BlueprintVersionInput{Version: "1.0", ChangeNotes: "The first."})
	w.Admin.Apply(named("timed-blueprint", lasting(shortTerm, assignZone(1))))
}

func assignZone(subscription int) api.RequestInput {
	return api.RequestInput{TenantID: tailspin.ID(), BlueprintAssignment: &api.BlueprintAssignment{
		Scope: tailspin.Subscription(subscription), Name: "shop", Blueprint: "zone", Version: "1.0",
		Parameters: api.Parameters{"auditor": quoted(tailspin.User(20))},
	}}
}
