package property

import (
	"slices"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// askFor makes a kind's field, and says what it asks for. Which chooses the thing, and the dice its content.
var askFor = map[string]func(d dice, which int) (object, []oracle.Thing){
	oracle.RoleAssignment:      askRole,
	oracle.Delegation:          askDelegation,
	oracle.PolicyAssignment:    askPolicy,
	oracle.PolicyDefinition:    askDefinition,
	oracle.PolicySetDefinition: askInitiative,
	oracle.PolicyExemption:     askExemption,
	oracle.Remediation:         askRemediation,
	oracle.BlueprintAssignment: askBlueprint,
}

const (
	definitionName = "no-disks"
	initiativeName = "basics"
	// tagPolicy has an identity and can be remediated. Exemptions are from placesPolicy.
	tagPolicy    = "tag"
	placesPolicy = "places"

	condition = "@Resource[Microsoft.Storage/storageAccounts:name] StringEquals 'logs'"
)

var (
	tagNames       = []string{"project", "project", "owner"}
	authorizations = []oracle.Authorization{
		{PrincipalID: support, RoleDefinitionID: rig.Reader},
		{PrincipalID: support, RoleDefinitionID: rig.Contributor},
		{PrincipalID: audit, RoleDefinitionID: rig.Reader},
	}
)

func nth[T any](which int, choices ...T) T { return choices[which%len(choices)] }

func policyID(name string) string {
	return anySubscription + "/providers/" + oracle.PolicyType + "/" + name
}

// The first three roles are also parts of blueprints.
func askRole(d dice, which int) (object, []oracle.Thing) {
	role := nth(which,
		oracle.Role(anySubscription, ann, rig.Reader), oracle.Role(anySubscription, bob, rig.Reader),
		oracle.Role(anySubscription, ann, rig.Owner), oracle.Role(anySubscription+appGroup, bob, rig.Contributor))
	fields := object{"scope": role.Scope, "principalId": role.Principals[0], "principalType": "User", "roleDefinitionId": role.Roles[0]}
	if d.chance(20) {
		fields["condition"] = condition
	}
	if d.chance(15) {
		fields["description"] = "On call"
	}
	return fields, []oracle.Thing{role}
}

func askDelegation(d dice, which int) (object, []oracle.Thing) {
	name, given := nth(which, "Operations", "Operations", "Monitoring"), someOf(d, authorizations...)
	return object{"scope": anySubscription, "name": name, "authorizations": given},
		[]oracle.Thing{oracle.Delegated(anySubscription, name, given), oracle.Offer(anySubscription, name, given)}
}

var policyNames = []string{tagPolicy, placesPolicy, tagPolicy, placesPolicy, definitionName, initiativeName}

// prerequisites are pairs of which the second needs the first.
var prerequisites = [][2]subject{
	{policyNamed(tagPolicy), {kind: oracle.Remediation}},
	{policyNamed(placesPolicy), {kind: oracle.PolicyExemption}},
	{{kind: oracle.PolicyDefinition}, policyNamed(definitionName)},
	{{kind: oracle.PolicySetDefinition}, policyNamed(initiativeName)},
}

func policyNamed(name string) subject {
	return subject{kind: oracle.PolicyAssignment, which: slices.Index(policyNames, name)}
}

func askPolicy(d dice, which int) (object, []oracle.Thing) {
	name := nth(which, policyNames...)
	fields := object{"scope": anySubscription, "name": name, "displayName": name}
	var definition string
	var roles []string
	switch name {
	case tagPolicy:
		definition, roles = rig.InheritTag, []string{rig.Contributor}
		fields["parameters"], fields["identity"] = object{"tagName": oneOf(d, tagNames...)}, object{"type": "SystemAssigned"}
		if d.chance(30) {
			roles = oneOf(d, []string{}, []string{rig.Reader}, []string{rig.Contributor, rig.Reader})
			fields["identityRoles"] = roles
		}
	case placesPolicy:
		definition, fields["parameters"] = rig.AllowedLocations, object{"listOfAllowedLocations": locations(d)}
	case definitionName:
		definition = oracle.Definition(anySubscription, name).Policy
	default:
		definition = oracle.Initiative(anySubscription, name).Policy
	}
	fields["policyDefinitionId"] = definition
	if d.chance(15) {
		fields["enforcementMode"] = "DoNotEnforce"
	}
	if d.chance(10) {
		fields["notScopes"] = []string{anySubscription + dataGroup}
	}
	if d.chance(15) {
		fields["description"] = "Baseline"
	}
	things := []oracle.Thing{oracle.Policy(anySubscription, name, definition)}
	for _, role := range roles {
		things = append(things, oracle.IdentityRole(anySubscription, name, role))
	}
	return fields, things
}

func locations(d dice) []string { return []string{"westeurope", "northeurope"}[:oneOf(d, 1, 1, 2)] }

func policyRule(d dice) object {
	return object{"if": object{"field": "type", "equals": "Microsoft.Compute/disks"}, "then": object{"effect": oneOf(d, "audit", "audit", "deny")}}
}

func askDefinition(d dice, _ int) (object, []oracle.Thing) {
	return object{"scope": anySubscription, "name": definitionName, "displayName": definitionName, "policyRule": policyRule(d)},
		[]oracle.Thing{oracle.Definition(anySubscription, definitionName)}
}

func askInitiative(d dice, _ int) (object, []oracle.Thing) {
	members := []object{{
		"policyDefinitionId": rig.AllowedLocations, "policyDefinitionReferenceId": "places",
		"parameters": object{"listOfAllowedLocations": object{"value": locations(d)}},
	}}
	if d.chance(40) {
		members = append(members, object{"policyDefinitionId": oracle.Definition(anySubscription, definitionName).Policy, "policyDefinitionReferenceId": "disks"})
	}
	return object{"scope": anySubscription, "name": initiativeName, "displayName": initiativeName, "policyDefinitions": members},
		[]oracle.Thing{oracle.Initiative(anySubscription, initiativeName)}
}

func askExemption(d dice, _ int) (object, []oracle.Thing) {
	scope := anySubscription + appGroup
	return object{"scope": scope, "name": "legacy", "policyAssignmentId": policyID(placesPolicy), "exemptionCategory": oneOf(d, "Waiver", "Waiver", "Mitigated")},
		[]oracle.Thing{oracle.Exemption(scope, "legacy", rig.AllowedLocations)}
}

func askRemediation(dice, int) (object, []oracle.Thing) {
	return object{"scope": anySubscription, "policyAssignmentId": policyID(tagPolicy)},
		[]oracle.Thing{oracle.Task(anySubscription, rig.InheritTag)}
}
