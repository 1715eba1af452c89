package policy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/kinds"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestABatchBuildsOnItsEarlierRequestsAndARepeatWritesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, tenant := range []rig.Tenant{tailspin, contoso} {
		// Were the others not to wait for the slow definition, ARM would refuse them.
		r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "policyDefinitions/tagging", DelayMs: 300})
		batch := []api.RequestInput{define(tenant), group(tenant), assign(tenant, ofBaseline), exempt(tenant, `"policyDefinitionReferenceIds": ["own"]`)}
		made := r.Admin.ApplyAll(batch...)
		for _, write := range r.Writes() {
			require.Less(t, write.Status, http.StatusBadRequest, write.URL)
		}
		require.ElementsMatch(t, []string{grant(rig.TagContributor, tenant.Subscription(1)), grant(rig.Contributor, tenant.Subscription(1))}, held(t, r, principalOf(t, made[2])))

		r.Sim.ClearCalls()
		for _, again := range r.Admin.ApplyAll(batch...) {
			require.Equal(t, api.ActionNone, again.Plan.Steps[0].Action)
		}
		// What an assignment shows is a request for the same thing.
		for _, one := range made {
			a := r.Admin.Assignment(one.AssignmentID)
			r.Admin.Apply(api.RequestInput{
				TenantID: a.TenantID, PolicyDefinition: a.PolicyDefinition, PolicySetDefinition: a.PolicySetDefinition,
				PolicyAssignment: a.PolicyAssignment, PolicyExemption: a.PolicyExemption,
			})
		}
		require.Empty(t, r.Writes())
	}
}

func TestARequestCannotUseALaterOrRefusedOneOfItsBatch(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	dryRunAll(r.Admin, group(tailspin), define(tailspin)).Problem(http.StatusUnprocessableEntity, "PolicyNotFound")
	problem := dryRunAll(r.Admin, define(tailspin, `"mode": "Some"`), group(tailspin)).Problem(http.StatusUnprocessableEntity, "InvalidMode")
	require.Equal(t, "DependencyRefused", problem.Errors[1].Code)
}

func TestSeparateSubmissionsQueuedTogetherRunInOrder(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.NoWorkers)
	var queued []api.Request
	for _, input := range []api.RequestInput{define(tailspin), group(tailspin), assign(tailspin, ofBaseline), exempt(tailspin), remediate(tailspin)} {
		queued = append(queued, r.Admin.Submit(input))
	}
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "policyDefinitions/tagging", DelayMs: 300})
	r.Replica()
	for _, request := range queued {
		r.Admin.Succeeded(request)
	}
}

func TestWhatWasJustWrittenCanBeUsedWhileReadsLag(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Simulator(func(o *azuresim.Options) { o.Lag = time.Hour }))
	made := r.Admin.Apply(define(tailspin))
	require.Empty(t, r.Admin.Assignment(made.AssignmentID).ConfirmedAt)
	r.Admin.DryRun(group(tailspin))
}

func TestWhatIsInUseIsNotRemovedUntilItsUsersAre(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := append(applyBaseline(r.Admin, tailspin), r.Admin.Apply(exempt(tailspin)))
	for i, used := range made[:3] {
		problem := r.Admin.Post(rig.Remove(used)).Problem(http.StatusConflict, "InUse")
		require.Contains(t, problem.Detail, made[i+1].AssignmentID)
	}
	r.Admin.ApplyAll(rig.Remove(made[3]), rig.Remove(made[2]), rig.Remove(made[1]), rig.Remove(made[0]))
	for _, gone := range made {
		require.Nil(t, stored(r, gone))
	}
}

func TestRemovalsQueuedSeparatelyGoUsersFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := applyBaseline(r.Admin, tailspin)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodDelete, URLContains: "roleAssignments", DelayMs: 500})
	r.Admin.Submit(rig.Remove(made[2]))
	r.Admin.Submit(rig.Remove(made[1]))
	r.Admin.Apply(rig.Remove(made[0]))
	for _, gone := range made {
		require.Nil(t, stored(r, gone))
	}
}

func TestADefinitionIsNotRemovedFromUnderARequestThatWaits(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	definition := r.Admin.Apply(define(tailspin))
	waits := r.As("requester").Run(assign(tailspin, ofBaseline, `"policyDefinitionId": "$SUB$DEFS/tagging", "identityRoles": []`))
	require.Equal(t, api.RequestStatusAwaitingApproval, waits.Status)
	problem := r.Admin.Post(rig.Remove(definition)).Problem(http.StatusConflict, "InUse")
	require.Contains(t, problem.Detail, waits.AssignmentID)
}

func TestAnInitiativeLetsGoOfAMemberThatItDrops(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	one := `"parameters": {}, "policyDefinitions": [{"policyDefinitionId": "%s", "parameters": {"%s": "x"}}]`
	made := r.Admin.ApplyAll(define(tailspin), group(tailspin, fmt.Sprintf(one, "$SUB$DEFS/tagging", "tag")))
	r.Admin.Apply(group(tailspin, fmt.Sprintf(one, "$INHERIT", "tagName")))
	require.NotNil(t, stored(r, made[0]))
	r.Admin.Apply(rig.Remove(made[0]))
	require.Nil(t, stored(r, made[0]))
}

func TestChangingADefinitionIsPrivilegedUnlessOnlyItsWordsChange(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, made := range r.Admin.ApplyAll(define(tailspin), group(tailspin)) {
		require.False(t, made.Plan.Steps[0].Privileged)
	}
	const words = `"displayName": "New", "description": "New", "metadata": {"category": "New"}`
	for privileged, inputs := range map[bool][]api.RequestInput{
		false: {define(tailspin, words), group(tailspin, words)},
		true: {
			define(tailspin, `"mode": "All"`), define(tailspin, `"version": "2.0.0"`),
			define(tailspin, strings.Replace(tagging, `"exists": false`, `"exists": true`, 1)),
			define(tailspin, strings.Replace(tagging, `"defaultValue": "Modify"`, `"defaultValue": "Audit"`, 1)),
			define(tailspin, strings.Replace(tagging, `{"type": "string"}`, `{"type": "string", "defaultValue": ""}`, 1)),
			group(tailspin, strings.Replace(baseline, "westeurope", "eastus", 1)),
			group(tailspin, strings.Replace(baseline, `"$LOCATIONS",`, `"$LOCATIONS", "definitionVersion": "1.1.*",`, 1)),
		},
	} {
		for i, input := range inputs {
			step := r.Admin.DryRun(input).Plan.Steps[0]
			require.Equal(t, api.ActionUpdate, step.Action, i)
			require.Equal(t, privileged, step.Privileged, i)
		}
	}
}

func TestWhatCanBeKnownOfADefinitionIsRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.ApplyAll(define(tailspin), assign(tailspin, ofBaseline, `"policyDefinitionId": "$SUB$DEFS/tagging"`))
	with := func(old, replacement string) api.RequestInput {
		return define(tailspin, strings.Replace(tagging, old, replacement, 1))
	}
	plain := func(then string) api.RequestInput {
		return define(tailspin, `"name": "plain", "parameters": {}, "policyRule": {"if": {"field": "type", "equals": "x"}, "then": `+then+`}`)
	}
	member := func(fields string) api.RequestInput {
		return group(tailspin, `"parameters": {}, "policyDefinitions": [{`+fields+`}]`)
	}
	const inherit = `"policyDefinitionId": "$INHERIT", "parameters": {"tagName": "x"}`
	var many []string
	for i := range 21 {
		many = append(many, fmt.Sprintf(`"p%d": {"type": "String"}`, i))
	}
	requireRefused(t, r, map[string]refusal{
		"at a resource group":          {define(tailspin, `"scope": "$APP"`), "InvalidScope", "scope"},
		"in another tenant":            {define(contoso, `"scope": "`+tailspin.Subscription(1)+`"`), "SubscriptionNotVisible", "scope"},
		"above a delegation":           {define(contoso, `"scope": "$MG"`), "WrongTenant", "scope"},
		"a long name":                  {define(tailspin, `"name": "`+strings.Repeat("n", 65)+`"`), "InvalidName", "name"},
		"a name with a slash":          {define(tailspin, `"name": "a/b"`), "InvalidName", "name"},
		"a pin as its version":         {define(tailspin, `"version": "1.*.*"`), "InvalidVersion", "version"},
		"long metadata":                {define(tailspin, `"metadata": {"notes": "`+strings.Repeat("é", 1025)+`"}`), "MetadataTooLong", "metadata/notes"},
		"too many parameters":          {define(tailspin, `"parameters": {`+strings.Join(many, ",")+`}`), "TooManyParameters", "parameters"},
		"a blueprint's type":           {with(`"string"`, `"int"`), "ParameterInvalidDeclaration", "parameters/tag/type"},
		"a default not allowed":        {with(`"defaultValue": "Modify"`, `"defaultValue": "Deny"`), "ParameterNotAllowed", "parameters/effect/defaultValue"},
		"an undeclared parameter":      {with(`"exists": false`, `"equals": "[parameters('value')]"`), "ParameterUnknown", "policyRule/if/equals"},
		"an unused parameter":          {with(`"[concat`, `"[[concat`), "ParameterUnused", "parameters/tag"},
		"a broken expression":          {with(`'tag'))]`, `'tag')]`), "ParameterInvalidExpression", "policyRule/if/field"},
		"a parameter removed":          {define(tailspin, strings.Replace(strings.Replace(tagging, `"tag": {"type": "string"},`, "", 1), "parameters('tag')", "'a'", 1)), "ParameterRemoved", "parameters"},
		"a required parameter added":   {define(tailspin, strings.NewReplacer(`"tag":`, `"more": {"type": "String"}, "tag":`, "'tags.'", "parameters('more')").Replace(tagging)), "DefaultRequired", "parameters/more"},
		"no effect":                    {plain(`{}`), "InvalidRule", "policyRule"},
		"a mistyped effect":            {plain(`{"effect": "denny"}`), "InvalidEffect", "policyRule/then/effect"},
		"modify with no roles":         {plain(`{"effect": "modify"}`), "InvalidRule", "policyRule/then/details"},
		"a role by its name":           {plain(`{"effect": "modify", "details": {"roleDefinitionIds": ["Reader"]}}`), "InvalidRule", "policyRule/then/details"},
		"over a megabyte":              {plain(`{"effect": "deny", "details": {"note": "` + strings.Repeat("x", 1<<20) + `"}}`), "DefinitionTooLarge", ""},
		"a member that is not there":   {member(`"policyDefinitionId": "$SUB$DEFS/none"`), "PolicyNotFound", "policyDefinitions/0/policyDefinitionId"},
		"a member stored elsewhere":    {member(`"policyDefinitionId": "$OTHER$DEFS/tagging"`), "DefinitionOutOfScope", "policyDefinitions/0/policyDefinitionId"},
		"an initiative as a member":    {member(`"policyDefinitionId": "$SUB$SETS/baseline"`), "InvalidId", "policyDefinitions/0/policyDefinitionId"},
		"a member's value left out":    {member(`"policyDefinitionId": "$INHERIT"`), "ParameterMissing", "policyDefinitions/0/parameters/tagName"},
		"a member's value mistyped":    {member(`"policyDefinitionId": "$INHERIT", "parameters": {"tagName": 5}`), "ParameterWrongType", "policyDefinitions/0/parameters/tagName"},
		"a member reading what is not": {member(`"policyDefinitionId": "$INHERIT", "parameters": {"tagName": "[parameters('x')]"}`), "ParameterUnknown", "policyDefinitions/0/parameters/tagName"},
		"a member's odd version":       {member(inherit + `, "definitionVersion": "latest"`), "InvalidVersion", "policyDefinitions/0/definitionVersion"},
		"an undeclared group":          {member(inherit + `, "groupNames": ["g"]`), "GroupNotFound", "policyDefinitions/0/groupNames/0"},
		"a group with no name":         {group(tailspin, `"policyDefinitionGroups": [{"displayName": "g"}]`), "InvalidGroup", "policyDefinitionGroups/0"},
		"a reference id twice":         {group(tailspin, strings.Replace(baseline, `"regions"`, `"OWN"`, 1)), "DuplicateMember", "policyDefinitions/2/policyDefinitionReferenceId"},
		"a default a member refuses":   {group(tailspin, strings.Replace(baseline, `"Modify"`, `"Deny"`, 1)), "ParameterNotAllowed", "policyDefinitions/0/parameters/effect"},
		"a parameter no member reads":  {group(tailspin, strings.Replace(baseline, `"[parameters('effect')]"`, `"Audit"`, 1)), "ParameterUnused", "parameters/effect"},
	})
}

// requireEchoEqual checks the comparison that confirmation and drift rest on, and that ARM's object is a request for the same.
func requireEchoEqual(t *testing.T, r *rig.Rig, made api.Request) {
	t.Helper()
	step, object := made.Plan.Steps[0], stored(r, made)
	resource := kinds.ResourceOf(armid.Type(step.Resource))
	require.Empty(t, resource.Diff(step.Body, object), made.Kind)
	id, err := armid.ParseID(step.AzureID, resource.Type)
	require.NoError(t, err)
	again := r.Admin.DryRun(map[string]any{"tenantId": made.TenantID, string(made.Kind): resource.Spec(id.Scope, id.Name, object)})
	require.Empty(t, resource.Diff(again.Plan.Steps[0].Body, object), made.Kind)
}

func TestWhatARMAddsOrRespellsIsNoDifference(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const metadata = `"metadata": {"category": "Tags"}`
	made := r.Admin.ApplyAll(
		define(tailspin, metadata), group(tailspin, metadata, `"policyDefinitionGroups": [{"name": "g", "category": "Tags"}]`),
		assign(tailspin, ofBaseline, metadata, `"location": "West Europe", "notScopes": ["$APP"], "nonComplianceMessages": [{"message": "Tag it."}],
			"overrides": [{"kind": "policyEffect", "value": "Audit", "selectors": [{"kind": "policyDefinitionReferenceId", "in": ["own"]}]}],
			"resourceSelectors": [{"name": "eu", "selectors": [{"kind": "resourceLocation", "in": ["westeurope"]}]}]`),
		exempt(tailspin, metadata, `"expiresOn": "2099-01-01T02:00:00.123456789+02:00"`),
	)
	require.JSONEq(t, `"String"`, property(t, stored(r, made[0]), "parameters", "tag", "type"))
	require.Contains(t, property(t, stored(r, made[1]), "policyDefinitions"), "1.*.*")
	for _, one := range made {
		requireEchoEqual(t, r, one)
	}
}

func TestAMemberKeepsItsReferenceID(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	references := func(tags ...string) (ids []string) {
		var members []string
		for _, tag := range tags {
			members = append(members, `{"policyDefinitionId": "$INHERIT", "parameters": {"tagName": "`+tag+`"}}`)
		}
		made := r.Admin.Apply(group(tailspin, `"parameters": {}, "policyDefinitions": [`+strings.Join(members, ",")+`]`))
		for _, member := range rig.Field[[]api.PolicySetMember](t, stored(r, made), "properties", "policyDefinitions") {
			ids = append(ids, member.PolicyDefinitionReferenceID)
		}
		return ids
	}
	first := references("a", "b")
	require.NotEqual(t, first[0], first[1])
	require.Equal(t, first[1:], references("b"))
	require.Equal(t, first[1:], references("c"))
}

func TestWhatSomeoneElseMadeIsFoundRefusedOrAdopted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const unnamed = `"parameters": {}, "policyDefinitions": [{"policyDefinitionId": "$INHERIT", "parameters": {"tagName": "%s"}}]`
	for _, c := range []struct {
		id, properties string
		equal, unequal api.RequestInput
	}{
		{"$SUB$DEFS/tagging", tagging + `, "mode": "Indexed", "version": "1.0.0"`, define(tailspin), define(tailspin, `"mode": "All"`)},
		{
			"$SUB$SETS/baseline", `"policyDefinitions": [{"policyDefinitionId": "$INHERIT", "policyDefinitionReferenceId": "800384065607876238",
				"definitionVersion": "1.*.*", "parameters": {"tagName": {"value": "a"}}}]`,
			group(tailspin, fmt.Sprintf(unnamed, "a")), group(tailspin, fmt.Sprintf(unnamed, "b")),
		},
		{
			"$SUB$ASSIGNED/base", `"policyDefinitionId": "$LOCATIONS", "definitionVersion": "1.*.*", "parameters": {"listOfAllowedLocations": {"value": ["westeurope"]}}`,
			assign(tailspin, ofLocations, `"name": "base"`), assign(tailspin, ofLocations, `"name": "base", "enforcementMode": "DoNotEnforce"`),
		},
		{
			"$DATA/providers/Microsoft.Authorization/policyExemptions/legacy", `"policyAssignmentId": "$SUB$ASSIGNED/BASE", "exemptionCategory": "Waiver"`,
			exempt(tailspin), exempt(tailspin, `"exemptionCategory": "Mitigated"`),
		},
	} {
		r.Plant(fill(tailspin, `{"id": "`+c.id+`", "properties": {`+c.properties+`, "metadata": {"createdBy": "someone", "updatedBy": null}}}`))
		r.Sim.ClearCalls()
		refused := r.Admin.Run(c.unequal)
		require.Equal(t, api.RequestStatusFailed, refused.Status, c.id)
		require.Equal(t, "MadeByAnother", refused.Error.Code, c.id)
		found := r.Admin.Apply(c.equal)
		require.Equal(t, api.OriginFound, r.Admin.Assignment(found.AssignmentID).Origin, c.id)
		before := stored(r, found)
		r.Admin.Apply(rig.Remove(found))
		require.Empty(t, r.Writes(), c.id)

		c.unequal.Adopt = true
		adopted := r.Admin.Apply(c.unequal)
		require.True(t, adopted.Plan.Steps[0].Privileged)
		require.Equal(t, api.OriginAdopted, r.Admin.Assignment(adopted.AssignmentID).Origin, c.id)
		require.NotEqual(t, before, stored(r, adopted), c.id)
	}
}

func TestBigIntegersSurviveToARM(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const big, next = "9007199254740993", "9007199254740992"
	assigned := func(n string) api.RequestInput {
		return assign(tailspin, ofLocations, `"policyDefinitionId": "$SUB$SETS/baseline", "parameters": {"n": `+n+`}, "metadata": {"n": `+big+`}`)
	}
	made := r.Admin.ApplyAll(
		define(tailspin, `"parameters": {"n": {"type": "Integer", "defaultValue": `+big+`}},
			"policyRule": {"if": {"value": `+big+`, "less": "[parameters('n')]"}, "then": {"effect": "audit"}}`),
		group(tailspin, `"parameters": {"n": {"type": "Integer"}}, "policyDefinitions": [
			{"policyDefinitionId": "$SUB$DEFS/tagging", "parameters": {"n": "[parameters('n')]"}}, {"policyDefinitionId": "$SUB$DEFS/tagging", "parameters": {"n": `+big+`}}]`),
		assigned(big),
	)
	for i, times := range []int{2, 1, 2} {
		shown, err := json.Marshal(r.Admin.Assignment(made[i].AssignmentID))
		require.NoError(t, err)
		require.Equal(t, times, strings.Count(string(shown), big), "%s", shown)
		require.Equal(t, times, strings.Count(string(r.Writes()[i].Body), big), "%s", r.Writes()[i].Body)
	}
	// As floating point the two are one number.
	require.Equal(t, next, property(t, stored(r, r.Admin.Apply(assigned(next))), "parameters", "n", "value"))
}

func TestADelegationMustCoverEachKindsAction(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const fabrikam = rig.Fabrikam
	readOnly := fabrikam.Delegate(fabrikam.Subscription(1), "read only")
	readOnly.Delegation.Authorizations = []api.Authorization{{PrincipalID: rig.Tenantry, RoleDefinitionID: rig.Reader}}
	r.Admin.Apply(readOnly)
	r.Plant(fill(fabrikam, `{"id": "$SUB$ASSIGNED/base", "identity": {"type": "SystemAssigned"}, "properties": {"policyDefinitionId": "$INHERIT"}}`))
	requireRefused(t, r, map[string]refusal{
		"definition":  {define(fabrikam), "ActionNotDelegated", "scope"},
		"initiative":  {group(fabrikam), "ActionNotDelegated", "scope"},
		"assignment":  {assign(fabrikam, ofLocations), "ActionNotDelegated", "scope"},
		"exemption":   {exempt(fabrikam), "ActionNotDelegated", "scope"},
		"remediation": {remediate(fabrikam), "ActionNotDelegated", "scope"},
	})
}
