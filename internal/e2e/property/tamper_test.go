package property

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// tamper changes Azure as a customer's own administrator might, usually where the last ask was.
func (s *scenario) tamper() bool { return s.tamperWith(s.nextSubject()) }

func (s *scenario) tamperWith(about subject) bool {
	// The oracle must know what each write found, so nothing else may be writing.
	if slices.ContainsFunc(s.rollouts, (*rollout).underWay) {
		return false
	}
	s.letTermsRunOut()
	s.awaitConfirmation()
	fields, things := askFor[about.kind](s.dice, about.which)
	a := ask{Ask: oracle.Ask{Things: things}, subject: about, body: fields}
	thing := oneOf(s.dice, a.in(about.subscription).Things...)
	s.justPlanted = false

	switch ids := s.oracle.Find(thing); {
	case len(ids) == 0:
		return s.plant(thing, a.input())
	case s.chance(60) && s.edit(ids[0]):
		s.counts.add(edited)
	case thing.Inert:
		return false
	default:
		s.note("In Azure, %s is deleted", ids[0])
		s.rig.Sim.Remove(ids[0])
		s.counts.add(deleted)
	}
	s.oracle.See(s.azure())
	return true
}

// edits change an object of each type, given its top level and its properties.
var edits = map[string]func(d dice, top, properties object){
	oracle.RoleType: func(_ dice, _, properties object) {
		if properties["condition"] == nil {
			properties["condition"], properties["conditionVersion"] = condition, "2.0"
		} else {
			properties["condition"], properties["conditionVersion"] = nil, nil
		}
	},
	oracle.PolicyType: func(d dice, _, properties object) {
		switch properties["enforcementMode"] = oneOf(d, "Default", "DoNotEnforce"); properties["policyDefinitionId"] {
		case rig.InheritTag:
			properties["parameters"] = object{"tagName": object{"value": oneOf(d, "project", "owner", "theirs")}}
		case rig.AllowedLocations:
			properties["parameters"] = object{"listOfAllowedLocations": object{"value": locations(d)}}
		}
	},
	oracle.DefinitionType: func(d dice, _, properties object) { properties["policyRule"] = policyRule(d) },
	oracle.InitiativeType: func(d dice, _, properties object) {
		fields, _ := askInitiative(d, 0)
		properties["policyDefinitions"] = fields["policyDefinitions"].([]object)[:1]
	},
	oracle.ExemptionType: func(d dice, _, properties object) { properties["exemptionCategory"] = oneOf(d, "Waiver", "Mitigated") },
	oracle.OfferType:     func(d dice, _, properties object) { properties["authorizations"] = someOf(d, authorizations...) },
	oracle.GroupType:     func(d dice, top, _ object) { top["tags"] = object{oneOf(d, "team", "costCentre"): "theirs"} },
}

func (s *scenario) edit(id string) bool {
	for armType, edit := range edits {
		for _, raw := range s.rig.Sim.Resources(armType) {
			var top object
			if json.Unmarshal(raw, &top) == nil && strings.EqualFold(top["id"].(string), id) {
				edit(s.dice, top, top["properties"].(object))
				s.note("In Azure, this is edited: %s", encode(top))
				s.rig.Plant(encode(top))
				return true
			}
		}
	}
	return false
}

// plant makes what a request with these fields would, as someone else's. It reports whether it could.
func (s *scenario) plant(thing oracle.Thing, fields object) bool {
	at := func(armType string, name any) string {
		return thing.Scope + "/providers/" + armType + "/" + name.(string)
	}
	guid := func() string { return uuid.NewSHA1(uuid.Nil, []byte(encode(s.Uint64()))).String() }
	properties := maps.Clone(fields)
	for _, ours := range []string{"tenantId", "scope", "name", "identity", "identityRoles"} {
		delete(properties, ours)
	}
	top := object{"properties": properties}
	objects := []object{top}

	switch {
	case thing.Kind == oracle.RoleAssignment && thing.Principals[0] != oracle.NewIdentity:
		top["id"], top["properties"] = at(oracle.RoleType, guid()), object{
			"principalId": thing.Principals[0], "principalType": "User", "condition": fields["condition"],
			"createdOn": time.Now(), "updatedOn": time.Now(),
			"roleDefinitionId": subscriptionOf(thing.Scope) + "/providers/Microsoft.Authorization/roleDefinitions/" + thing.Roles[0],
		}
	case thing.Kind == oracle.Delegation && tenantOf(thing.Scope) == rig.Tailspin.ID().String() && s.isUnused(thing.Scope, fields["name"].(string)):
		top["id"], properties["registrationDefinitionName"], properties["managedByTenantId"] = at(oracle.OfferType, guid()), fields["name"], rig.Home.ID()
		objects = append(objects, object{"id": at(oracle.DelegationType, guid()), "properties": object{"registrationDefinitionId": top["id"]}})
	case thing.Kind == oracle.PolicyAssignment && fields["displayName"] != nil && s.exists(thing.Policy):
		top["id"] = at(oracle.PolicyType, fields["name"])
		parameters, _ := properties["parameters"].(object)
		for name, value := range parameters {
			parameters[name] = object{"value": value}
		}
		if fields["identity"] != nil {
			top["location"], top["identity"] = "westeurope", object{"type": "SystemAssigned", "principalId": guid(), "tenantId": tenantOf(thing.Scope)}
		}
	case thing.Kind == oracle.PolicyDefinition:
		top["id"], properties["policyType"], properties["mode"] = thing.Policy, "Custom", "Indexed"
	case thing.Kind == oracle.PolicySetDefinition:
		top["id"], properties["policyType"], properties["policyDefinitions"] = thing.Policy, "Custom", properties["policyDefinitions"].([]any)[:1]
	case thing.Kind == oracle.PolicyExemption && s.exists(fields["policyAssignmentId"].(string)):
		top["id"] = at(oracle.ExemptionType, fields["name"])
	default:
		return false
	}
	for _, made := range objects {
		s.note("In Azure, someone else makes %s", encode(made))
		s.rig.Plant(encode(made))
		s.oracle.See(s.azure())
		s.oracle.Planted(made["id"].(string))
	}
	s.justPlanted = true
	s.counts.add(planted)
	return true
}

// isUnused reports whether no delegation has this name, since Azure allows only one.
func (s *scenario) isUnused(scope, name string) bool {
	return len(s.oracle.Find(oracle.Delegated(scope, name, nil))) == 0 && len(s.oracle.Find(oracle.Offer(scope, name, nil))) == 0
}

// exists reports whether an id is a built-in's, or that of an object in Azure.
func (s *scenario) exists(id string) bool {
	return !strings.HasPrefix(id, "/subscriptions/") || slices.ContainsFunc(s.azure(), func(raw json.RawMessage) bool {
		return strings.EqualFold(rig.Field[string](s.t, raw, "id"), id)
	})
}
