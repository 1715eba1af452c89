package policy

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// These are the faults that users of other Azure clients have met.

func TestANameOf25CharactersIsRefusedAtAManagementGroupAndAcceptedAtASubscription(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const name = `"name": "require-cost-centre-tag-1"`
	requireRefused(t, r, map[string]refusal{
		"25 at a group":        {assign(home, ofLocations, name, `"scope": "$MG"`), "InvalidName", "name"},
		"65 at a subscription": {assign(home, ofLocations, `"name": "`+strings.Repeat("n", 65)+`"`), "InvalidName", "name"},
	})
	require.Equal(t, "require-cost-centre-tag-1", rig.Field[string](t, stored(r, r.Admin.Apply(assign(home, ofLocations, name))), "name"))
}

func TestAModifyInitiativeNeedsAnIdentityAndAnIdentityALocation(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := applyBaseline(r.Admin, tailspin)
	require.Equal(t, "westeurope", rig.Field[string](t, stored(r, made[2]), "location"))
	problem := r.Admin.Post(assign(tailspin, ofBaseline, `"identity": null`)).Problem(http.StatusUnprocessableEntity, "IdentityRequired")
	require.Contains(t, problem.Detail, "Tag Contributor")

	tenant := rig.Get[api.Tenant](r.Admin, tailspin.Path())
	rig.As[api.Tenant](r.Admin.Do(http.MethodPut, tailspin.Path(), map[string]any{"displayName": tenant.DisplayName, "access": tenant.Access, "credential": tenant.Credential}), http.StatusOK)
	rig.Eventually(t, "the tenant has no location", func() bool { return dryRunAll(r.Admin, assign(tailspin, ofInherit)).Status != http.StatusOK })
	requireRefused(t, r, map[string]refusal{"no location": {assign(tailspin, ofInherit), "LocationRequired", "location"}})
}

func TestARemediationWhoseReferenceIDHoldsADefinitionsIDIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	applyBaseline(r.Admin, tailspin)
	requireRefused(t, r, map[string]refusal{
		"a definition's id": {remediate(tailspin, `"policyDefinitionReferenceId": "$INHERIT"`), "MemberNotFound", "policyDefinitionReferenceId"},
	})
}

func TestADefinitionNotYetUsableAtAManagementGroupIsWaitedFor(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(define(home, `"scope": "$MG"`))
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "policyAssignments", Times: -1, Status: http.StatusBadRequest,
		Body: `{"error": {"code": "InvalidCreatePolicyAssignmentRequest", "message": "The policy definition specified in policy assignment 'base' is out of scope."}}`})
	request := r.Admin.Submit(assign(home, ofBaseline, `"scope": "$MG", "policyDefinitionId": "$MG$DEFS/tagging"`))
	rig.Eventually(t, "the request waits", func() bool {
		request = r.Admin.Request(request.ID)
		return request.Waiting != nil
	})
	require.GreaterOrEqual(t, request.Waiting.Deadline.Sub(request.CreatedAt).Minutes(), 30.0)
	r.Sim.ClearFaults()
	r.Admin.Succeeded(request)
}

func TestAGrantToAnIdentityMadeSecondsAgoIsRetried(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Times: 2, Status: http.StatusBadRequest, Body: `{"error": {"code": "PrincipalNotFound"}}`})
	made := r.Admin.Apply(assign(tailspin, ofInherit))
	require.JSONEq(t, `"ServicePrincipal"`, property(t, r.Writes()[1].Body, "principalType"))
	require.Len(t, held(t, r, principalOf(t, made)), 1)
}

func TestEverySpellingOfAScopeNameOrParameterIsOneAssignment(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	first := r.Admin.Apply(assign(tailspin, ofInherit, `"scope": "$SUB/resourceGroups/RG-App", "notScopes": ["$VAULT"]`))
	r.Sim.ClearCalls()
	again := r.Admin.Apply(assign(tailspin, ofInherit, `"scope": "`+strings.ToLower(tailspin.Group("rg-app"))[1:]+`", "name": "INHERIT", "location": "West Europe",
		"notScopes": ["`+strings.ToUpper(tailspin.Vault())+`/"], "enforcementMode": "Default",
		"policyDefinitionId": "`+strings.ToUpper(rig.InheritTag)+`", "parameters": {"TAGNAME": {"value": "project"}}`))
	require.Equal(t, first.AssignmentID, again.AssignmentID)
	require.Empty(t, r.Writes())
}

func TestMetadataThatAzureAddsIsNoDifferenceAndTheCallersIsKept(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	input := assign(tailspin, ofLocations, `"metadata": {"category": "Tags"}`)
	made := r.Admin.Apply(input)
	require.NotEmpty(t, property(t, stored(r, made), "metadata", "createdBy"))
	require.JSONEq(t, `"Tags"`, property(t, stored(r, made), "metadata", "category"))
	require.Equal(t, api.ActionNone, r.Admin.Apply(input).Plan.Steps[0].Action)
	require.Len(t, r.Writes(), 1)
}

func TestPolicyAtAResourceHasProvidersTwiceAndOddScopesAreRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const singular = `"scope": "$APP/provider/Microsoft.Storage/storageAccounts/st1"`
	requireRefused(t, r, map[string]refusal{
		"definition":  {define(tailspin, singular), "InvalidScope", "scope"},
		"initiative":  {group(tailspin, singular), "InvalidScope", "scope"},
		"assignment":  {assign(tailspin, ofInherit, singular), "InvalidScope", "scope"},
		"exemption":   {exempt(tailspin, singular), "InvalidScope", "scope"},
		"remediation": {remediate(tailspin, singular), "InvalidScope", "scope"},
		"a fragment":  {exempt(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/a#b"`), "InvalidId", "policyAssignmentId"},
	})
	const atVault = `"scope": "$VAULT", "policyAssignmentId": "$VAULT$ASSIGNED/inherit"`
	made := r.Admin.ApplyAll(assign(contoso, ofInherit, `"scope": "$VAULT"`), exempt(contoso, atVault), remediate(contoso, atVault))
	r.Admin.ApplyAll(rig.Remove(made[1]), rig.Remove(made[0]))
	require.Nil(t, stored(r, made[0]))
	require.Nil(t, stored(r, made[1]))
}

func TestAReplyLostAfterARMAcceptedLeavesOneObjectThatIsOurs(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, typ := range []string{"policyDefinitions", "policySetDefinitions", "policyAssignments", "policyExemptions"} {
		r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: typ, Apply: true, Drop: true})
	}
	for _, made := range r.Admin.ApplyAll(define(tailspin), group(tailspin), assign(tailspin, ofBaseline), exempt(tailspin)) {
		require.Equal(t, api.OriginCreated, r.Admin.Assignment(made.AssignmentID).Origin)
	}
}

func TestValuesKeepTheirTypesBareOrWrapped(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(define(tailspin, `"parameters": {"regions": {"type": "Array", "defaultValue": ["a"]}, "strict": {"type": "Boolean", "defaultValue": true},
		"shape": {"type": "Object", "defaultValue": {}, "schema": {"type": "object", "properties": {"value": {"type": "integer"}}}}},
		"policyRule": {"if": {"value": "[if(parameters('strict'), parameters('shape'), '')]", "in": "[parameters('regions')]"}, "then": {"effect": "audit"}}`))
	input := func(values string) api.RequestInput {
		return assign(tailspin, ofLocations, `"policyDefinitionId": "$SUB$DEFS/tagging", "parameters": `+values)
	}
	for name, c := range map[string]struct{ given, sent string }{
		"a bare array of one element stays an array": {`{"regions": ["westeurope"]}`, `{"regions": {"value": ["westeurope"]}}`},
		"a boolean reaches ARM as a boolean":         {`{"strict": true}`, `{"strict": {"value": true}}`},
		"empty and false are not absent":             {`{"strict": false, "regions": []}`, `{"strict": {"value": false}, "regions": {"value": []}}`},
		"an object may have the key value":           {`{"shape": {"value": {"value": 1}}}`, `{"shape": {"value": {"value": 1}}}`},
	} {
		made := r.Admin.Apply(input(c.given))
		require.JSONEq(t, c.sent, property(t, stored(r, made), "parameters"), name)
		shown, err := json.Marshal(r.Admin.Assignment(made.AssignmentID).PolicyAssignment.Parameters)
		require.NoError(t, err)
		require.JSONEq(t, c.given, string(shown), name)
	}
	requireRefused(t, r, map[string]refusal{
		"a boolean as text":  {input(`{"strict": "true"}`), "ParameterWrongType", "parameters/strict"},
		"a wrong wrapper":    {input(`{"regions": {"values": ["a"]}}`), "ParameterWrongType", "parameters/regions"},
		"outside its schema": {input(`{"shape": {"value": {"value": "one"}}}`), "ParameterSchemaMismatch", "parameters/shape"},
	})
	require.Regexp(t, "strict.*Boolean.*String", r.Admin.Post(input(`{"strict": "true"}`)).Problem(http.StatusUnprocessableEntity, "ParameterWrongType").Detail)
}

func TestAnEmptyListOfExcludedScopesEndsTheExclusion(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(assign(tailspin, ofLocations, `"notScopes": ["$DATA"]`))
	require.False(t, r.Admin.Apply(assign(tailspin, ofLocations, `"notScopes": []`)).Plan.Steps[0].Privileged)
	require.Empty(t, rig.Field[[]string](t, stored(r, made), "properties", "notScopes"))
	require.True(t, r.Admin.DryRun(assign(tailspin, ofLocations, `"notScopes": ["$DATA"]`)).Plan.Steps[0].Privileged)
}

func TestAnIdentityWithoutItsRolesIsNoSuccess(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Sim.AddFault(azuresim.Fault{Method: http.MethodPut, URLContains: "roleAssignments", Status: http.StatusBadRequest, Body: `{"error": {"code": "RoleAssignmentLimitExceeded"}}`})
	ended := r.Admin.Run(assign(tailspin, ofInherit, `"remediate": true`))
	require.Equal(t, api.RequestStatusFailed, ended.Status)
	require.Equal(t, api.StepStatusSucceeded, ended.Plan.Steps[0].Status)
	require.Empty(t, r.Sim.Resources(string(armid.Remediation)))
}

func TestAChangedValueUpdatesInPlaceAndRemovalTakesTheGrants(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := r.Admin.Apply(assign(tailspin, ofInherit))
	r.Sim.ClearCalls()
	changed := r.Admin.Apply(assign(tailspin, ofInherit, `"parameters": {"tagName": "owner"}`))
	require.Len(t, r.Writes(), 1)
	require.JSONEq(t, `"owner"`, property(t, stored(r, made), "parameters", "tagName", "value"))
	require.Equal(t, principalOf(t, made), principalOf(t, changed))
	require.Len(t, held(t, r, principalOf(t, made)), 1)

	r.Admin.Apply(rig.Remove(made))
	require.Empty(t, held(t, r, principalOf(t, made)))
}

func TestThroughLighthouseEveryGrantNamesTheResourceThatHoldsTheIdentity(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	made := applyBaseline(r.Admin, contoso)[2]
	var named []string
	for _, write := range r.Writes() {
		if strings.Contains(write.URL, "roleAssignments") {
			named = append(named, rig.Field[string](t, write.Body, "properties", "delegatedManagedIdentityResourceId"))
		}
	}
	require.Equal(t, []string{made.Plan.Steps[0].AzureID, made.Plan.Steps[0].AzureID}, named)
}

func TestAManagementGroupIsResolvedInTheRequestsTenant(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(assign(contoso, ofLocations))
	made := r.Admin.Apply(assign(home, ofInherit, `"scope": "$MG"`))
	require.Equal(t, []string{grant(rig.Contributor, platform)}, held(t, r, principalOf(t, made)))
	requireRefused(t, r, map[string]refusal{
		"at the manager's group":      {assign(contoso, ofLocations, `"scope": "$MG"`), "WrongTenant", "scope"},
		"with the manager's policy":   {assign(contoso, ofLocations, `"policyDefinitionId": "$MG$DEFS/tagging"`), "WrongTenant", "policyDefinitionId"},
		"with the manager's identity": {assign(contoso, ofInherit, `"identity": {"type": "UserAssigned", "userAssignedIdentities": {"`+managersIdentity+`": {}}}`), "WrongTenant", "identity/userAssignedIdentities/" + strings.ReplaceAll(managersIdentity, "/", "~1")},
	})
}

var managersIdentity = home.Group("rg-app") + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app"
