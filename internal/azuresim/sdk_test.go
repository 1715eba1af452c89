package azuresim

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func (s *sandbox) sdk(app Credential) (azcore.TokenCredential, *arm.ClientOptions) {
	options := azcore.ClientOptions{Transport: s.Client(), Retry: policy.RetryOptions{MaxRetries: -1}, Cloud: cloud.Configuration{
		ActiveDirectoryAuthorityHost: s.URL(),
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: s.URL(), Audience: "https://management.core.windows.net/"},
		},
	}}
	credential, err := azidentity.NewClientSecretCredential(app.TenantID, app.ClientID, app.ClientSecret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	require.NoError(s.t, err)
	return credential, &arm.ClientOptions{ClientOptions: options, DisableRPRegistration: true}
}

func (s *sandbox) authorization(app Credential) *armauthorization.ClientFactory {
	credential, options := s.sdk(app)
	factory, err := armauthorization.NewClientFactory("", credential, options)
	require.NoError(s.t, err)
	return factory
}

func sdkGrant(principal, role string) armauthorization.RoleAssignmentCreateParameters {
	return armauthorization.RoleAssignmentCreateParameters{Properties: &armauthorization.RoleAssignmentProperties{
		PrincipalID: &principal, RoleDefinitionID: new(resourceID("", typeRoleDefinition, role)),
	}}
}

func requireAzureError(t *testing.T, err error, code string) {
	t.Helper()
	var refused *azcore.ResponseError
	require.ErrorAs(t, err, &refused)
	require.Equal(t, code, refused.ErrorCode)
}

func TestSDKGrantsAtEveryScopeForm(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	extension := resourceID(homeSub+vault, "Microsoft.Insights/diagnosticSettings", "logs")
	underSubscription := resourceID(homeSub, "Microsoft.Security/pricings", "default")
	s.plant(obj{"id": extension})
	s.plant(obj{"id": underSubscription})
	grants := s.authorization(*s.credential("home")).NewRoleAssignmentsClient()
	for _, scope := range []string{
		"/", platform, homeSub, homeSub + rgApp, homeSub + vault, extension, underSubscription,
		homeSub + rgApp + "/providers/Microsoft.Network/virtualNetworks/vnet-app/subnets/default",
		"/providers/Microsoft.Capacity", "/providers/Microsoft.BillingBenefits", "/providers/Microsoft.Subscription/aliases/a",
		"/providers/Microsoft.Billing/billingAccounts/1/enrollmentAccounts/2",
	} {
		name := uuid.NewString()
		made, err := grants.Create(t.Context(), scope, name, sdkGrant(someone, roleReader), nil)
		require.NoError(t, err, scope)
		require.Equal(t, scope, *made.Properties.Scope)
		_, err = grants.Create(t.Context(), scope, uuid.NewString(), sdkGrant(someone, roleReader), nil)
		requireAzureError(t, err, "RoleAssignmentExists")
		read, err := grants.GetByID(t.Context(), *made.ID, nil)
		require.NoError(t, err, scope)
		require.Equal(t, homePrincipal, *read.Properties.CreatedBy)
		_, err = grants.Delete(t.Context(), scope, name, nil)
		require.NoError(t, err, scope)
		_, err = grants.Get(t.Context(), scope, name, nil)
		requireAzureError(t, err, "RoleAssignmentNotFound")
	}
}

func TestSDKGrantsAcrossTenants(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	assigned := s.as("home").put(fresh(contosoSub, typePolicyAssignment), tagPolicy()).is(201)
	grants, name := s.authorization(*s.credential("home")).NewRoleAssignmentsClient(), uuid.NewString()
	grant := sdkGrant(assigned.text("identity", "principalId"), roleContributor)
	grant.Properties.DelegatedManagedIdentityResourceID = new(assigned.text("id"))
	_, err := grants.Create(t.Context(), contosoSub+vault, name, grant, nil)
	require.NoError(t, err)

	_, err = grants.Get(t.Context(), contosoSub+vault, name, nil)
	requireAzureError(t, err, "RoleAssignmentNotFound")
	_, err = grants.Get(t.Context(), contosoSub+vault, name, &armauthorization.RoleAssignmentsClientGetOptions{TenantID: new(contoso)})
	require.NoError(t, err)
	gone, err := grants.Delete(t.Context(), contosoSub+vault, name, &armauthorization.RoleAssignmentsClientDeleteOptions{TenantID: new(contoso)})
	require.NoError(t, err)
	require.Equal(t, name, *gone.Name)
}

func TestSDKPagesAndFilters(t *testing.T) {
	t.Parallel()
	s := start(t, Options{PageSize: 2})
	factory := s.authorization(*s.credential("tailspin"))
	for _, role := range []string{roleReader, roleContributor, roleTagContributor, logAnalytics, roleOwner} {
		_, err := factory.NewRoleAssignmentsClient().Create(t.Context(), tailspinSub+rgApp, uuid.NewString(), sdkGrant(someone, role), nil)
		require.NoError(t, err)
	}
	var sizes []int
	pages := factory.NewRoleAssignmentsClient().NewListForScopePager(tailspinSub,
		&armauthorization.RoleAssignmentsClientListForScopeOptions{Filter: new(url.QueryEscape("principalId eq '" + someone + "'"))})
	for pages.More() {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		sizes = append(sizes, len(page.Value))
	}
	require.Equal(t, []int{2, 2, 1}, sizes)

	roles, err := factory.NewRoleDefinitionsClient().NewListPager(tailspinSub,
		&armauthorization.RoleDefinitionsClientListOptions{Filter: new("roleName eq 'tag contributor'")}).NextPage(t.Context())
	require.NoError(t, err)
	require.Len(t, roles.Value, 1)
	require.Equal(t, resourceID(tailspinSub, typeRoleDefinition, roleTagContributor), *roles.Value[0].ID)
}

func TestSDKPollsADelegation(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	definition := fresh(fabrikamSub, typeRegistrationDefinition)
	s.as("fabrikam").put(definition, offerOf("offer", roleReader)).is(201)
	credential, options := s.sdk(*s.credential("fabrikam"))
	azure, err := arm.NewClient("azuresim", "v1.0.0", credential, options)
	require.NoError(t, err)
	request, err := runtime.NewRequest(t.Context(), http.MethodPut, s.URL()+fresh(fabrikamSub, typeRegistrationAssignment)+"?api-version=2022-10-01")
	require.NoError(t, err)
	require.NoError(t, runtime.MarshalAsJSON(request, properties("registrationDefinitionId", definition)))
	begun, err := azure.Pipeline().Do(request)
	require.NoError(t, err)
	defer begun.Body.Close()
	poller, err := runtime.NewPoller[registrationAssignment](begun, azure.Pipeline(), nil)
	require.NoError(t, err)
	done, err := poller.PollUntilDone(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, succeeded, done.Properties.State)
}

func TestSDKIsRefusedAWrongCredential(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	wrongSecret, wrongTenant := *s.credential("home"), *s.credential("home")
	wrongSecret.ClientSecret, wrongTenant.TenantID = "wrong", contoso
	for code, app := range map[string]Credential{"AADSTS7000215": wrongSecret, "AADSTS700016": wrongTenant} {
		_, err := s.authorization(app).NewRoleDefinitionsClient().Get(t.Context(), homeSub, roleReader, nil)
		require.ErrorContains(t, err, code)
	}
}

func TestServesBothHTTPVersionsOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	roots := s.client.Transport.(*http.Transport).TLSClientConfig.RootCAs
	old := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "localhost"}}}
	for major, through := range map[int]*http.Client{1: old, 2: s.Client()} {
		got, err := through.Get(s.URL() + "/metadata/endpoints?api-version=2022-09-01")
		require.NoError(t, err)
		require.Equal(t, major, got.ProtoMajor)
		require.Equal(t, s.URL(), s.received(got).is(200).text("authentication", "loginEndpoint"))
		require.NoError(t, got.Body.Close())
	}
	_, err := Start(Options{Listen: ":0"})
	require.ErrorContains(t, err, "loopback")
}
