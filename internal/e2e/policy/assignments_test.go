package policy

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

func TestWhatCanBeKnownOfAnAssignmentOrExemptionIsRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	applyBaseline(r.Admin, tailspin)
	r.Admin.Apply(assign(tailspin, ofLocations))
	base := func(change string) api.RequestInput { return assign(tailspin, ofBaseline, change) }
	selecting := func(selectors string) api.RequestInput {
		return base(`"resourceSelectors": [{"name": "s", "selectors": [` + selectors + `]}]`)
	}
	overriding := func(effect, member string) api.RequestInput {
		return base(`"overrides": [{"kind": "policyEffect", "value": "` + effect + `", "selectors": [{"kind": "policyDefinitionReferenceId", "in": ["` + member + `"]}]}]`)
	}
	const europe, first = `{"kind": "resourceLocation", "in": ["westeurope"]}`, "resourceSelectors/0/selectors"
	requireRefused(t, r, map[string]refusal{
		"at the root":                     {base(`"scope": "/"`), "InvalidScope", "scope"},
		"outside its definition's scope":  {base(`"scope": "$OTHER"`), "DefinitionOutOfScope", "policyDefinitionId"},
		"a value that a member refuses":   {base(`"parameters": {"tag": "a", "effect": "Deny"}`), "ParameterNotAllowed", "parameters/effect"},
		"a version that is no pin":        {base(`"definitionVersion": "1.*"`), "InvalidVersion", "definitionVersion"},
		"long metadata":                   {base(`"metadata": {"a/b": ["` + strings.Repeat("x", 1024) + `"]}`), "MetadataTooLong", "metadata/a~1b"},
		"leaving out another scope":       {base(`"notScopes": ["$OTHER"]`), "ScopeOutside", "notScopes/0"},
		"leaving out its own scope":       {base(`"notScopes": ["$SUB"]`), "ScopeOutside", "notScopes/0"},
		"leaving out another tenant's":    {assign(home, ofLocations, `"scope": "$MG", "notScopes": ["`+contoso.Subscription(1)+`"]`), "WrongTenant", "notScopes/0"},
		"a message for no member":         {base(`"nonComplianceMessages": [{"message": "m", "policyDefinitionReferenceId": "x"}]`), "MemberNotFound", "nonComplianceMessages/0/policyDefinitionReferenceId"},
		"two messages for one thing":      {base(`"nonComplianceMessages": [{"message": "a"}, {"message": "b"}]`), "DuplicateMessage", "nonComplianceMessages/1"},
		"an override for no member":       {overriding("Audit", "x"), "MemberNotFound", "overrides/0/selectors/0"},
		"an override to no effect":        {overriding("Off", "own"), "InvalidEffect", "overrides/0/value"},
		"an override that is not allowed": {overriding("Modify", "regions"), "EffectNotAllowed", "overrides/0/value"},
		"an override to an odd version":   {base(`"overrides": [{"kind": "definitionVersion", "value": "2"}]`), "InvalidVersion", "overrides/0/value"},
		"in and notIn":                    {selecting(`{"kind": "resourceType", "in": ["a"], "notIn": ["b"]}`), "InvalidSelector", first + "/0"},
		"neither in nor notIn":            {selecting(`{"kind": "resourceType", "in": []}`), "InvalidSelector", first + "/0"},
		"a selector's kind twice":         {selecting(europe + "," + europe), "InvalidSelector", first + "/1/kind"},
		"with and without a location":     {selecting(europe + `, {"kind": "resourceWithoutLocation", "in": ["subscriptionLevelResources"]}`), "InvalidSelector", first},
		"members in a resource selector":  {selecting(`{"kind": "policyDefinitionReferenceId", "in": ["own"]}`), "InvalidSelector", first + "/0/kind"},
		"both kinds of identity":          {base(`"identity": {"type": "SystemAssigned", "userAssignedIdentities": {"a": {}}}`), "InvalidIdentity", "identity"},

		"an exemption that has lapsed":     {exempt(tailspin, `"expiresOn": "2020-01-01T00:00:00Z"`), "InvalidExpiry", "expiresOn"},
		"an exemption outside the scope":   {exempt(tailspin, `"scope": "$OTHER"`), "ScopeOutside", "scope"},
		"an exemption from nothing":        {exempt(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/none"`), "PolicyAssignmentNotFound", "policyAssignmentId"},
		"an exemption from a definition":   {exempt(tailspin, `"policyAssignmentId": "$INHERIT"`), "InvalidId", "policyAssignmentId"},
		"an exemption from no member":      {exempt(tailspin, `"policyDefinitionReferenceIds": ["own", "x"]`), "MemberNotFound", "policyDefinitionReferenceIds/1"},
		"a member of a single definition":  {exempt(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/regions", "policyDefinitionReferenceIds": ["x"]`), "MemberNotFound", "policyDefinitionReferenceIds/0"},
		"an exemption with a bad selector": {exempt(tailspin, `"resourceSelectors": [{"name": "s", "selectors": [{"kind": "resourceType"}]}]`), "InvalidSelector", first + "/0"},
		"an exemption from another tenant's": {
			exempt(contoso, `"policyAssignmentId": "`+home.Subscription(1)+`$ASSIGNED/base", "assignmentScopeValidation": "DoNotValidate"`), "WrongTenant", "policyAssignmentId",
		},
	})
}

func TestAnExemptionIsPrivilegedAndCanBeListedBeforeItLapses(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	applyBaseline(r.Admin, tailspin)
	lapses := time.Now().Add(48 * time.Hour).UTC().Truncate(time.Second)
	made := r.Admin.Apply(exempt(tailspin, `"expiresOn": "`+lapses.Format(time.RFC3339)+`"`))
	require.True(t, made.Plan.Steps[0].Privileged)
	r.Admin.Apply(exempt(tailspin, `"scope": "$OTHER", "assignmentScopeValidation": "DoNotValidate"`))

	lapsing := rig.List[api.Assignment](r.Admin, "/v1/assignments?kind=policyExemption&expiresBefore="+lapses.Add(time.Hour).Format(time.RFC3339))
	require.Len(t, lapsing, 1)
	require.Equal(t, lapses, lapsing[0].ExpiresAt.UTC())

	r.Admin.Apply(assign(tailspin, ofLocations))
	r.Admin.Post(exempt(tailspin, `"policyAssignmentId": "$SUB$ASSIGNED/regions"`)).Problem(http.StatusConflict, "Immutable")
}

func TestAVersionThatARMDoesNotServeWarnsOnceAndRefusesNoValue(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	const odd = `"parameters": {"tagName": 5, "since": "v9"}`
	made := r.Admin.Apply(assign(tailspin, ofInherit, odd, `"definitionVersion": "9.*.*"`))
	require.Len(t, made.Plan.Warnings, 1)
	require.JSONEq(t, `{"tagName": {"value": 5}, "since": {"value": "v9"}}`, property(t, stored(r, made), "parameters"))
	r.Admin.Post(assign(tailspin, ofInherit, odd, `"definitionVersion": "1.0.*"`)).Problem(http.StatusUnprocessableEntity, "ParameterUnknown")

	const member = `{"policyDefinitionId": "$SUB$DEFS/tagging", "definitionVersion": "9.*.*", "parameters": {"effect": "[parameters('effect')]"}}`
	for _, planned := range r.Admin.ApplyAll(define(tailspin), group(tailspin, `"parameters": {"effect": {"type": "String"}}, "policyDefinitions": [`+member+`,`+member+`]`),
		assign(tailspin, ofBaseline, `"parameters": {"effect": "Deny"}`))[1:] {
		require.Len(t, planned.Plan.Warnings, 1)
	}
	// An override brings back the version that is served.
	r.Admin.Post(assign(tailspin, ofBaseline, `"parameters": {"effect": "Deny"}, "overrides": [{"kind": "definitionVersion", "value": "1.*.*"}]`)).
		Problem(http.StatusUnprocessableEntity, "ParameterNotAllowed")
}

func TestAnOlderVersionThatARMServesGivesTheParametersAndRoles(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Plant(fill(tailspin, `{"id": "$SUB$DEFS/tagging", "properties": {`+tagging+`, "version": "2.0.0", "versions": ["1.0.0", "2.0.0"]}}`))
	r.Sim.AddFault(azuresim.Fault{URLContains: "tagging/versions", Times: -1, Status: http.StatusOK, Body: fill(tailspin, `{"value": [{"properties": {"version": "1.0.0",
		"parameters": {"old": {"type": "Integer"}}, "policyRule": {"then": {"effect": "modify", "details": {"roleDefinitionIds": ["$READER"]}}}}}]}`)})
	const pinned = `"policyDefinitionId": "$SUB$DEFS/tagging", "definitionVersion": "1.*.*"`
	r.Admin.Post(assign(tailspin, ofBaseline, pinned, `"parameters": {"old": "1"}`)).Problem(http.StatusUnprocessableEntity, "ParameterWrongType")
	planned := r.Admin.DryRun(assign(tailspin, ofBaseline, pinned, `"parameters": {"old": 1}`))
	require.Empty(t, planned.Plan.Warnings)
	require.Len(t, planned.Plan.Steps, 2)
	require.Contains(t, string(planned.Plan.Steps[1].Body), rig.Reader)
}

func TestAUserAssignedIdentityIsPrivilegedAndGetsAndLosesItsRoles(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, tenant := range []rig.Tenant{tailspin, contoso} {
		id := fill(tenant, "$APP/providers/Microsoft.ManagedIdentity/userAssignedIdentities/app")
		input := assign(tenant, ofInherit, `"identity": {"type": "UserAssigned", "userAssignedIdentities": {"`+id+`": {}}}`)
		r.Admin.Post(input).Problem(http.StatusUnprocessableEntity, "IdentityNotFound")
		r.Plant(`{"id": "` + id + `"}`)
		made := r.Admin.Apply(input)
		require.True(t, made.Plan.Steps[0].Privileged)
		principal := rig.Field[string](t, r.Object(armid.UserAssignedIdentity, id), "properties", "principalId")
		require.Equal(t, []string{grant(rig.Contributor, tenant.Subscription(1))}, held(t, r, principal))
		requireEchoEqual(t, r, made)

		switched := r.Admin.Apply(assign(tenant, ofInherit))
		require.Empty(t, held(t, r, principal))
		require.Len(t, held(t, r, principalOf(t, switched)), 1)
	}
}

func TestTheIdentityHasItsRolesWhereParametersSayAndLosesThoseDropped(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(define(contoso, strings.Replace(tagging, `{"type": "string"}`, `{"type": "String", "defaultValue": "$DATA", "metadata": {"assignPermissions": true}}`, 1)))
	input := func(changes string) api.RequestInput {
		return assign(contoso, ofBaseline, `"scope": "$APP", "policyDefinitionId": "$SUB$DEFS/tagging"`, changes)
	}
	app, data, other := contoso.Group("rg-app"), contoso.Group("rg-data"), contoso.Subscription(2)
	principals := map[string]bool{}
	for _, c := range []struct {
		changes  string
		grants   []string
		warnings int
	}{
		{`"parameters": {"tag": "$OTHER"}`, []string{grant(rig.TagContributor, app), grant(rig.TagContributor, other)}, 0},
		{`"parameters": {}`, []string{grant(rig.TagContributor, app), grant(rig.TagContributor, data)}, 0},
		{`"parameters": {"tag": "$VAULT"}`, []string{grant(rig.TagContributor, app)}, 0},
		{`"parameters": {"tag": ""}`, []string{grant(rig.TagContributor, app)}, 0},
		{`"parameters": {"tag": "a workspace"}`, []string{grant(rig.TagContributor, app)}, 1},
		{`"parameters": {"tag": "$DATA"}, "identityRoles": ["$READER"]`, []string{grant(rig.Reader, app), grant(rig.Reader, data)}, 0},
		{`"identityRoles": [], "parameters": {}`, nil, 1},
	} {
		made := r.Admin.Apply(input(c.changes))
		principals[principalOf(t, made)] = true
		require.ElementsMatch(t, c.grants, held(t, r, principalOf(t, made)), c.changes)
		require.Len(t, made.Plan.Warnings, c.warnings, c.changes)
	}
	require.Len(t, principals, 1)
	requireRefused(t, r, map[string]refusal{"another tenant's": {input(`"parameters": {"tag": "` + home.Group("rg-app") + `"}`), "WrongTenant", "parameters/tag"}})
}

func TestCopyFromTakesWhatIsLeftOutButNeverTheIdentityOrExclusions(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(assign(tailspin, ofLocations, `"displayName": "Regions", "description": "Europe only", "enforcementMode": "DoNotEnforce", "notScopes": ["$DATA"],
		"metadata": {"category": "General"}, "nonComplianceMessages": [{"message": "No."}], "identity": {"type": "SystemAssigned"},
		"parameters": {"listOfAllowedLocations": ["westeurope"], "effect": "Audit"}`))
	source := `"copyFrom": "` + fill(tailspin, "$SUB$ASSIGNED/regions") + `", "scope": "$APP"`
	for _, tenant := range []rig.Tenant{tailspin, contoso} {
		made := r.Admin.Apply(assign(tenant, source, `"description": "", "nonComplianceMessages": [], "parameters": {"EFFECT": "Deny"}`))
		want := assign(tenant, ofLocations, `"scope": "$APP", "definitionVersion": "1.*.*", "displayName": "Regions", "description": "", "enforcementMode": "DoNotEnforce",
			"metadata": {"category":"General"}, "nonComplianceMessages": [], "parameters": {"listOfAllowedLocations": ["westeurope"], "effect": "Deny"}`)
		require.Equal(t, want.PolicyAssignment, r.Admin.Assignment(made.AssignmentID).PolicyAssignment)
	}
	r.Admin.ApplyAll(assign(tailspin, ofInherit), assign(tailspin, `"copyFrom": "$SUB$ASSIGNED/inherit", "scope": "$OTHER", "identity": {"type": "SystemAssigned"}`))
	r.Admin.Post(assign(tailspin, `"copyFrom": "$SUB$ASSIGNED/inherit", "scope": "$APP"`)).Problem(http.StatusUnprocessableEntity, "IdentityRequired")
}

func TestCopyFromTellsNothingOfATenantThatTheCallerMayNotRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	r.Admin.Apply(assign(tailspin, ofLocations))
	// Planted, so that the service has no reason of its own to read it.
	r.Plant(fill(contoso, `{"id": "$SUB$ASSIGNED/regions", "properties": {"policyDefinitionId": "$LOCATIONS"}}`))
	requester := r.As("requester")
	requester.DryRun(assign(tailspin, `"copyFrom": "$SUB$ASSIGNED/regions", "scope": "$APP"`))
	r.Sim.ClearCalls()
	answer := func(name string) api.Problem {
		return rig.As[api.Problem](requester.Post(assign(tailspin, `"scope": "$APP", "copyFrom": "`+contoso.Subscription(1)+`$ASSIGNED/`+name+`"`)), http.StatusUnprocessableEntity)
	}
	require.Equal(t, answer("none").Errors, answer("regions").Errors)
	require.Zero(t, callsTo(r, http.MethodGet, contoso.Subscription(1)+"/providers/Microsoft.Authorization/policyAssignments/"))

	applyBaseline(r.Admin, contoso)
	r.Admin.Post(assign(tailspin, `"scope": "$APP", "copyFrom": "`+contoso.Subscription(1)+`$ASSIGNED/base"`)).Problem(http.StatusUnprocessableEntity, "DefinitionOutOfScope")
}

func TestAnAssignmentShowsItsComplianceWithOneCallForManyReads(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for _, c := range []struct {
		tenant rig.Tenant
		scope  string
	}{{contoso, "$SUB"}, {tailspin, "$APP"}, {tailspin, "$VAULT"}, {home, "$MG"}} {
		made := r.Admin.Apply(assign(c.tenant, ofLocations, `"scope": "`+c.scope+`", "name": "in-`+c.scope[1:]+`"`))
		breaks(r, c.tenant.Vault(), made.Plan.Steps[0].AzureID, "", true)
		r.Sim.ClearCalls()
		for range 3 {
			want := &api.Compliance{NonCompliantResources: new(1), NonCompliantPolicies: new(1), Resources: map[string]int{"noncompliant": 1}}
			require.Equal(t, want, r.Admin.Assignment(made.AssignmentID).Compliance, c.scope)
		}
		require.Equal(t, 1, callsTo(r, http.MethodPost, "summarize"))
	}
	require.Nil(t, r.Admin.Assignment(r.Admin.Apply(define(tailspin)).AssignmentID).Compliance)
}

func TestASummaryThatAzureWithholdsDoesNotFailTheRead(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	for reason, fault := range map[string]azuresim.Fault{
		"AuthorizationFailed": {Status: http.StatusForbidden, Body: `{"error": {"code": "AuthorizationFailed", "message": "No."}}`},
		"holds no summary":    {Status: http.StatusOK, Body: `{"value": []}`},
		"within":              {DelayMs: 60_000},
	} {
		made := r.Admin.Apply(assign(tailspin, ofLocations, `"name": "`+reason+`"`))
		fault.URLContains = "summarize"
		r.Sim.AddFault(fault)
		shown := r.Admin.Assignment(made.AssignmentID).Compliance
		require.Contains(t, shown.Unavailable, reason)
		require.Nil(t, shown.NonCompliantResources)
	}
}
