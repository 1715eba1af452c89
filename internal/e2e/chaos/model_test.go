//go:build unix

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// subject is one assignment, and the model of it: the last word stands.
type subject struct {
	kind        api.Kind
	tenant      rig.Tenant
	scope, name string
	principal   uuid.UUID

	id      string
	present bool
	// content is a number that each change raises, and that the object in Azure shows.
	content int
}

const subscriptions = 20

func newSubjects(count int, random *rand.Rand) []*subject {
	subjects := make([]*subject, count)
	for i := range subjects {
		s := &subject{kind: api.KindRoleAssignment, tenant: rig.Tailspin, name: fmt.Sprintf("chaos-%d", i)}
		s.scope, s.principal = s.tenant.Subscription(1+random.IntN(subscriptions)), uuid.NewSHA1(uuid.Nil, []byte(s.name))
		switch i % 20 {
		case 0:
			s.kind = api.KindDelegation
		case 1:
			s.kind = api.KindBlueprintAssignment
		case 2, 3:
			s.kind, s.tenant, s.scope = api.KindPolicyAssignment, rig.Contoso, rig.Contoso.Subscription(1+random.IntN(2))+"/resourceGroups/rg-app"
		case 4, 5, 6:
			s.kind = api.KindPolicyAssignment
		}
		subjects[i] = s
	}
	return subjects
}

// next returns a random request for the subject, and applies it to the model.
func (s *subject) next(random *rand.Rand) api.RequestInput {
	switch roll := random.IntN(10); {
	case roll < 3 && s.id != "":
		s.present = false
		return api.RequestInput{TenantID: s.tenant.ID(), Removal: &api.Removal{AssignmentID: s.id}}
	case roll < 5 && s.kind == api.KindRoleAssignment: // a hold that comes and goes, and so changes nothing in the end
		input := s.request()
		input.ExpiresIn = "PT1S"
		return input
	case roll < 8:
		s.content++
	}
	s.present = true
	return s.request()
}

func (s *subject) label() string { return fmt.Sprintf("%s-v%d", s.name, s.content) }

// blueprint assigns a role and a policy, whose identity gets a role in turn.
const blueprint = `{"properties": {"targetScope": "subscription", "parameters": {"tag": {"type": "string"}, "reader": {"type": "string"}}},
	"artifacts": {
		"reader": {"kind": "roleAssignment", "properties": {"principalIds": ["[parameters('reader')]"],
			"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/` + rig.Reader + `"}},
		"tag": {"kind": "policyAssignment", "properties": {"policyDefinitionId": "` + rig.InheritTag + `", "parameters": {"tagName": {"value": "[parameters('tag')]"}}}}}}`

func (s *subject) request() (input api.RequestInput) {
	label := json.RawMessage(fmt.Sprintf("%q", s.label()))
	switch s.kind {
	case api.KindRoleAssignment:
		input = s.tenant.Grant(s.scope, s.principal, rig.Reader)
		input.RoleAssignment.Condition = s.label()
	case api.KindPolicyAssignment:
		input = s.tenant.TagPolicy(s.scope, s.name)
		input.PolicyAssignment.Parameters["tagName"] = label
	case api.KindDelegation:
		input = api.RequestInput{TenantID: s.tenant.ID(), Delegation: &api.Delegation{
			Scope: s.scope, Name: s.name, Description: s.label(), Authorizations: []api.Authorization{{PrincipalID: s.principal, RoleDefinitionID: rig.Reader}},
		}}
	default:
		input = api.RequestInput{TenantID: s.tenant.ID(), BlueprintAssignment: &api.BlueprintAssignment{
			Scope: s.scope, Name: s.name, Blueprint: "chaos", Version: "1", Identity: &api.Identity{Type: api.IdentityTypeSystemAssigned},
			Parameters: api.Parameters{"tag": label, "reader": json.RawMessage(fmt.Sprintf("%q", s.principal))},
		}}
	}
	return input
}

// predicted returns what Azure should hold for the subjects, a line for each object.
func predicted(subjects []*subject) (lines []string) {
	for _, s := range subjects {
		add := func(format string, args ...any) { lines = append(lines, s.scope+" "+fmt.Sprintf(format, args...)) }
		switch {
		case !s.present:
		case s.kind == api.KindRoleAssignment:
			add("%s for %s if %s", rig.Reader, s.principal, s.label())
		case s.kind == api.KindDelegation:
			add("offer %s", s.label())
			add("delegation of %s", s.label())
		case s.kind == api.KindBlueprintAssignment:
			add("%s for %s if ", rig.Reader, s.principal)
			fallthrough
		default:
			add("policy %s", s.label())
			add("%s for the identity of %s if ", rig.Contributor, s.label())
		}
	}
	return lines
}

// observed returns what the simulator holds, in the words of predicted. It reads nothing of Tenantry's.
func observed(t *testing.T, sim *azuresim.Simulator) (lines []string) {
	names := map[string]string{}
	each := func(typ armid.Type, describe func(field func(...string) string) string) {
		for _, object := range sim.Resources(string(typ)) {
			field := func(keys ...string) string { return rig.Field[string](t, object, keys...) }
			scope, _, _ := strings.Cut(field("id"), "/providers/"+string(typ))
			lines = append(lines, scope+" "+describe(field))
		}
	}
	each(armid.PolicyAssignment, func(field func(...string) string) string {
		label := field("properties", "parameters", "tagName", "value")
		names[field("identity", "principalId")] = "the identity of " + label
		return "policy " + label
	})
	each(armid.RoleAssignment, func(field func(...string) string) string {
		principal := field("properties", "principalId")
		return fmt.Sprintf("%s for %s if %s", path.Base(field("properties", "roleDefinitionId")), cmp.Or(names[principal], principal), field("properties", "condition"))
	})
	each(armid.RegistrationDefinition, func(field func(...string) string) string {
		names[field("id")] = field("properties", "description")
		return "offer " + names[field("id")]
	})
	each(armid.RegistrationAssignment, func(field func(...string) string) string {
		return "delegation of " + names[field("properties", "registrationDefinitionId")]
	})
	return lines
}

// differences lists what is lost, and what is doubled or orphaned.
func differences(want, have []string) (found []string) {
	surplus := map[string]int{}
	for _, line := range have {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if count := surplus[line]; count != 0 {
			found = append(found, fmt.Sprintf("%+d %s", count, line))
		}
	}
	return found
}
