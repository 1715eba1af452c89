package property

import (
	"maps"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// artifact is one part of a blueprint, and what it comes to in an assignment with this name and principal.
type artifact struct {
	definition object
	things     func(name, principal string) []oracle.Thing
}

const (
	zone      = "zone"
	teamGroup = "rg-data"
)

var artifacts = map[string]artifact{
	"owner":  roleArtifact(rig.Owner),
	"reader": roleArtifact(rig.Reader),
	"tag": {
		object{"kind": "policyAssignment", "properties": object{
			"displayName": zone, "policyDefinitionId": rig.InheritTag, "parameters": object{"tagName": object{"value": "[parameters('tag')]"}},
		}},
		func(_, _ string) []oracle.Thing {
			return []oracle.Thing{oracle.Policy(anySubscription, zone, rig.InheritTag), oracle.IdentityRole(anySubscription, zone, rig.Contributor)}
		},
	},
	"template": {
		object{"kind": "template", "properties": object{
			"parameters": object{"label": object{"value": "[parameters('name')]"}, "tag": object{"value": "[parameters('tag')]"}},
			"template": object{
				"$schema": "https://schema.management.azure.com/schemas/2018-05-01/subscriptionDeploymentTemplate.json#", "contentVersion": "1.0.0.0",
				"parameters": object{"label": object{"type": "string"}, "tag": object{"type": "string"}}, "resources": []any{},
			},
		}},
		func(name, _ string) []oracle.Thing { return []oracle.Thing{oracle.Stack(anySubscription, name)} },
	},
}

func roleArtifact(role string) artifact {
	return artifact{
		object{"kind": "roleAssignment", "properties": object{
			"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/" + role, "principalIds": []string{"[parameters('principal')]"},
		}},
		func(_, principal string) []oracle.Thing {
			return []oracle.Thing{oracle.Role(anySubscription, principal, role)}
		},
	}
}

// blueprints have these artifacts. Those that are marked also tag a resource group.
var blueprints = map[string]struct {
	artifacts []string
	tagsGroup bool
}{
	"access":   {artifacts: []string{"owner", "reader"}},
	"reading":  {artifacts: []string{"reader"}},
	"team":     {tagsGroup: true},
	"tagging":  {artifacts: []string{"reader", "tag"}},
	"workload": {artifacts: []string{"template"}, tagsGroup: true},
}

func publishBlueprints(publisher *rig.User) {
	text := object{"type": "string"}
	for name, blueprint := range blueprints {
		properties, parts := object{"targetScope": "subscription", "parameters": object{"name": text, "principal": text, "tag": text}}, object{}
		if blueprint.tagsGroup {
			properties["resourceGroups"] = object{"team": object{"name": teamGroup, "location": "westeurope", "tags": object{"team": "[parameters('tag')]"}}}
		}
		for _, part := range blueprint.artifacts {
			parts[part] = artifacts[part].definition
		}
		for _, answer := range []rig.Answer{
			publisher.Do(http.MethodPut, "/v1/blueprints/"+name, object{"properties": properties, "artifacts": parts}),
			publisher.Do(http.MethodPost, "/v1/blueprints/"+name+"/versions", object{"version": "1"}),
		} {
			require.Less(publisher.T, answer.Status, http.StatusMultipleChoices, "%s", answer.Body)
		}
	}
}

func askBlueprint(d dice, which int) (object, []oracle.Thing) {
	name, chosen, principal := nth(which, zone, zone, "spoke"), oneOf(d, slices.Sorted(maps.Keys(blueprints))...), oneOf(d, ann, ann, bob)
	// The oracle knows a policy by its display name, so only one assignment has that artifact.
	if chosen == "tagging" && name != zone {
		chosen = "reading"
	}
	fields := object{
		"scope": anySubscription, "name": name, "blueprint": chosen, "version": "1",
		"parameters": object{"name": name, "principal": principal, "tag": oneOf(d, tagNames...)},
	}
	things := []oracle.Thing{oracle.Blueprint(anySubscription, name)}
	for _, part := range blueprints[chosen].artifacts {
		if things = append(things, artifacts[part].things(name, principal)...); part == "tag" {
			fields["identity"] = object{"type": "SystemAssigned"}
		}
	}
	if blueprints[chosen].tagsGroup {
		things = append(things, oracle.Group(anySubscription, teamGroup))
	}
	return fields, things
}
