package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/blueprint"
	"github.com/tenantry/tenantry/internal/blueprint/blueprinttest"
	"github.com/tenantry/tenantry/internal/params/paramstest"
	"github.com/tenantry/tenantry/internal/testing/rig"
	"github.com/tenantry/tenantry/internal/testing/shared"
)

const tailspin = rig.Tailspin

// kindRequests make the nth request of each kind. Later kinds build on what earlier ones made.
var kindRequests = []struct {
	kind api.Kind
	make func(scope, name string) api.RequestInput
}{
	{api.KindRoleAssignment, func(scope, _ string) api.RequestInput { return tailspin.Grant(scope, uuid.New(), rig.Reader) }},
	{api.KindPolicyAssignment, tailspin.TagPolicy},
	{api.KindDelegation, func(scope, name string) api.RequestInput {
		return api.RequestInput{Delegation: &api.Delegation{Scope: scope, Name: name, Authorizations: []api.Authorization{{PrincipalID: uuid.New(), RoleDefinitionID: rig.Reader}}}}
	}},
	{api.KindPolicyDefinition, func(scope, name string) api.RequestInput {
		rule := json.RawMessage(`{"if": {"field": "type", "equals": "Microsoft.Network/publicIPAddresses"}, "then": {"effect": "audit"}}`)
		return api.RequestInput{PolicyDefinition: &api.PolicyDefinition{Scope: scope, Name: name, PolicyRule: rule}}
	}},
	{api.KindPolicySetDefinition, func(scope, name string) api.RequestInput {
		members := []api.PolicySetMember{{PolicyDefinitionID: scope + "/providers/Microsoft.Authorization/policyDefinitions/" + name}}
		return api.RequestInput{PolicySetDefinition: &api.PolicySetDefinition{Scope: scope, Name: name, PolicyDefinitions: members}}
	}},
	{api.KindPolicyExemption, func(scope, name string) api.RequestInput {
		return api.RequestInput{PolicyExemption: &api.PolicyExemption{
			Scope: scope + "/resourceGroups/rg-data", Name: name, ExemptionCategory: "Waiver", PolicyAssignmentID: scope + "/providers/Microsoft.Authorization/policyAssignments/" + name,
		}}
	}},
	{api.KindBlueprintAssignment, func(scope, name string) api.RequestInput {
		values := api.Parameters{"reader": json.RawMessage(fmt.Sprintf("%q", uuid.New()))}
		return api.RequestInput{BlueprintAssignment: &api.BlueprintAssignment{Scope: scope, Name: name, Blueprint: "small", Version: "1", Parameters: values}}
	}},
}

const smallBlueprint = `{"properties": {"targetScope": "subscription", "parameters": {"reader": {"type": "string"}}}, "artifacts": {
	"reader": {"kind": "roleAssignment", "properties": {"principalIds": ["[parameters('reader')]"], "roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/` + rig.Reader + `"}},
	"places": {"kind": "policyAssignment", "properties": {"policyDefinitionId": "` + rig.AllowedLocations + `", "parameters": {"listOfAllowedLocations": {"value": ["westeurope"]}}}}}}`

// everyKind spreads each thousand over 100 subscriptions, so that it is Tenantry that is timed and not ARM's buckets.
func everyKind(b *bench) {
	const subscriptions = 100
	w := b.world(fixed(subscriptions), 1)
	w.publish("small", smallBlueprint)
	w.confirm(grants(1, 1)) // signs in, and fills the caches that all kinds share
	report := func(kind api.Kind, inputs []api.RequestInput) {
		w.calls()
		one := w.confirm(inputs[:1])
		oneCalls, _ := w.calls()
		thousand := w.confirm(inputs[1:])
		calls, _ := w.calls()
		b.figure(fmt.Sprintf("`%s`, until read back", kind), "one: %s, %d ARM calls; 1,000: %s, %.2f calls each", s(one), oneCalls, s(thousand), float64(calls)/1000)
	}
	for _, k := range kindRequests {
		inputs := make([]api.RequestInput, 1001)
		for i := range inputs {
			inputs[i] = k.make(tailspin.Subscription(1+i%subscriptions), fmt.Sprint("bench-", i))
			inputs[i].TenantID = tailspin.ID()
		}
		report(k.kind, inputs)
		if k.kind != api.KindRoleAssignment {
			continue
		}
		for i, a := range rig.List[api.Assignment](w.admin, "/v1/assignments?limit=1000")[:len(inputs)] {
			inputs[i] = api.RequestInput{TenantID: a.TenantID, Removal: &api.Removal{AssignmentID: a.ID}}
		}
		report(api.KindRemoval, inputs)
	}
}

func (w *world) publish(name string, definition any) {
	rig.As[api.Blueprint](w.admin.Do(http.MethodPut, "/v1/blueprints/"+name, definition), http.StatusCreated)
	rig.As[api.BlueprintVersion](w.admin.Do(http.MethodPost, "/v1/blueprints/"+name+"/versions", `{"version": "1"}`), http.StatusCreated)
}

// largestInitiative is Spain's ENS, with 823 members.
const largestInitiative = "/providers/Microsoft.Authorization/policySetDefinitions/175daf90-21e1-4fec-b745-7b4c909aa94c"

func largestPlans(b *bench) {
	opts := fixed(2)
	opts.Catalog = shared.Path(b, "corpus", "builtin")
	w := b.world(opts, 1)
	initiative := tailspin.TagPolicy(tailspin.Subscription(1), "ens")
	initiative.PolicyAssignment.PolicyDefinitionID, initiative.PolicyAssignment.Parameters = largestInitiative, requiredValues(w, largestInitiative)
	w.calls()
	cold := timed(1, func() { w.admin.DryRun(initiative) })[0]
	calls, _ := w.calls()
	warm := timed(21, func() { w.admin.DryRun(initiative) }).median()
	b.goal("A dry run of the 823-member initiative", "warm under 50 ms; cold 12 ARM calls", warm < 50*time.Millisecond && calls <= 12, "warm %s; cold %s, %d ARM calls", ms(warm), s(cold), calls)

	slowest, which := time.Duration(0), ""
	// The largest by bytes, by parameters and by artifacts.
	for _, name := range []string{"ato-zero-trust-offline", "iso_27001_shared_services", "ato-zero-trust-v2"} {
		folder, err := blueprint.ReadDir(os.DirFS(filepath.Join(shared.Path(b, "corpus", "blueprints"), name)))
		b.must(err)
		w.publish(name, folder.Definition)
		input := api.RequestInput{TenantID: tailspin.ID(), BlueprintAssignment: blueprintRequest(b, name, folder.Definition)}
		w.admin.DryRun(input)
		if took := timed(11, func() { w.admin.DryRun(input) }).median(); took > slowest {
			slowest, which = took, name
		}
	}
	b.goal("A warm dry run of the largest blueprint", "under 100 ms", slowest < 100*time.Millisecond, "%s (%s)", ms(slowest), which)
	w.memoryGoal()
}

func requiredValues(w *world, id string) api.Parameters {
	builtin := paramstest.ReadBuiltins(w, shared.Path(w, "corpus", "builtin", "policy-set-definitions.jsonl.gz"))[filepath.Base(id)]
	return api.Parameters(paramstest.Required(builtin.Declared, tailspin.Subscription(1)))
}

func blueprintRequest(b *bench, name string, definition *blueprint.Definition) *api.BlueprintAssignment {
	values, groups := blueprinttest.Inputs(b, definition)
	request := &api.BlueprintAssignment{
		Scope: tailspin.Subscription(1), Name: name, Blueprint: name, Version: "1", Parameters: values,
		Identity: &api.Identity{Type: api.IdentityTypeSystemAssigned}, ResourceGroups: map[string]api.BlueprintResourceGroup{},
	}
	for placeholder, place := range groups {
		request.ResourceGroups[placeholder] = api.BlueprintResourceGroup{Name: place.Name, Location: place.Location}
	}
	return request
}
