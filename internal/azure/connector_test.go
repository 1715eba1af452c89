package azure

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
)

func TestConfigurationFaultsNameTheirField(t *testing.T) {
	t.Parallel()
	one := func(c CredentialConfig) Config {
		c.TenantID = homeTenant
		return Config{Credentials: map[string]CredentialConfig{"a": c}}
	}
	managing := CredentialConfig{Type: Secret, TenantID: homeTenant, ClientID: "c", Secret: "s", Managing: true}
	for field, config := range map[string]Config{
		"cloud.name: \"mars\"":           {Cloud: CloudConfig{Name: "mars"}},
		"cloud.name: it must be custom":  {Cloud: CloudConfig{ARM: "https://arm.invalid"}},
		"cloud.arm":                      {Cloud: CloudConfig{Name: CloudCustom, ARM: "http://arm.invalid", Authority: "https://login.invalid"}},
		"cloud.authority":                {Cloud: CloudConfig{Name: CloudCustom, ARM: "https://arm.invalid/"}},
		"cloud.caFile":                   {Cloud: CloudConfig{CloudCustom, "https://arm.invalid", "", "https://login.invalid", writeFile(t, []byte("text"))}},
		"managingTenants":                {ManagingTenants: []uuid.UUID{uuid.Nil}},
		"credentials.a.tenantId":         {Credentials: map[string]CredentialConfig{"a": {Type: Secret, ClientID: "c", Secret: "s"}}},
		"credentials.b.managing":         {Credentials: map[string]CredentialConfig{"a": managing, "b": managing}},
		"credentials.a.type":             one(CredentialConfig{Type: "default"}),
		"credentials.a.clientId":         one(CredentialConfig{Type: Secret, Secret: "s"}),
		"credentials.a.secret: set":      one(CredentialConfig{Type: Secret, ClientID: "c"}),
		"credentials.a.secretFile":       one(CredentialConfig{Type: Secret, ClientID: "c", SecretFile: writeFile(t, []byte("\n"))}),
		"credentials.a.certificateFile":  one(CredentialConfig{Type: Certificate, ClientID: "c", CertificateFile: writeFile(t, []byte("text"))}),
		"credentials.a.tokenFile":        one(CredentialConfig{Type: Secret, ClientID: "c", Secret: "s", TokenFile: "f"}),
		"credentials.a.direct":           one(CredentialConfig{Type: ManagedIdentity, Direct: []uuid.UUID{uuid.New()}}),
		"credentials.a.lighthouse[1]: ":  one(CredentialConfig{Type: Secret, ClientID: "c", Secret: "s", Lighthouse: []string{"*", "contoso"}}),
		"credentials.a.clientId: leave ": one(CredentialConfig{Type: AzureCLI, ClientID: "c"}),
	} {
		_, err := New(config, Options{})
		require.Error(t, err, field)
		require.True(t, strings.HasPrefix(err.Error(), field), "%v does not start with %s", err, field)
	}
	for _, cloud := range []string{"", CloudPublic, CloudUSGovernment, CloudChina} {
		require.NoError(t, Config{Cloud: CloudConfig{Name: cloud}}.Validate())
	}
}

func TestACredentialServesOnlyTheTenantsListed(t *testing.T) {
	t.Parallel()
	customer, partner, stranger, otherManager := uuid.New(), uuid.New(), uuid.New(), uuid.New()
	connector, err := New(Config{ManagingTenants: []uuid.UUID{otherManager}, Credentials: map[string]CredentialConfig{
		"home":     {Type: Secret, TenantID: homeTenant, ClientID: "c", Secret: "s", Lighthouse: []string{customer.String()}, Direct: []uuid.UUID{partner}},
		"customer": {Type: Secret, TenantID: customer, ClientID: "c", Secret: "s"},
	}}, Options{})
	require.NoError(t, err)
	for _, row := range []struct {
		id                   uuid.UUID
		access               api.Access
		credential, customer string
		fault                string
		asCustomer           bool
	}{
		{homeTenant, api.AccessDirect, "home", "", "", true},
		{partner, api.AccessDirect, "home", "", "", true},
		{customer, api.AccessLighthouse, "home", "", "", false},
		{customer, api.AccessLighthouse, "home", "customer", "", true},
		{customer, api.AccessDirect, "home", "", "/credential", false},
		{partner, api.AccessLighthouse, "home", "", "/credential", false},
		{stranger, api.AccessLighthouse, "customer", "", "/credential", false},
		{homeTenant, api.AccessDirect, "", "", "/credential", false},
		{homeTenant, api.AccessLighthouse, "home", "", "/access", false},
		{customer, api.AccessLighthouse, "home", "home", "/customerCredential", false},
		{homeTenant, api.AccessDirect, "home", "nobody", "/customerCredential", false},
	} {
		tenant := &governance.Tenant{ID: row.id, TenantInput: api.TenantInput{Access: row.access, Credential: row.credential, CustomerCredential: row.customer}}
		pointers := ""
		for _, fault := range connector.CheckTenant(tenant) {
			pointers += fault.Pointer
		}
		require.Equal(t, row.fault, pointers, "%+v", row)
		_, err := connector.For(tenant)
		require.Equal(t, row.fault == "/credential" || row.fault == "/access", governance.AsProblem(err) != nil, "%+v", row)
		_, ok := connector.AsCustomer(tenant)
		require.Equal(t, row.asCustomer, ok, "%+v", row)
	}
	manager, _ := connector.ManagingTenant(&governance.Tenant{ID: customer, TenantInput: api.TenantInput{Access: api.AccessDirect, Credential: "customer"}})
	require.Equal(t, homeTenant, manager)
	require.True(t, connector.MayManage(homeTenant) && connector.MayManage(otherManager))
	require.False(t, connector.MayManage(customer) || connector.MayManage(partner))
}

func TestOwnPrincipalsAreRemembered(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	for range 2 {
		for principal, want := range map[uuid.UUID]bool{
			homePrincipal: true, uuid.MustParse("cccccccc-2222-4000-8000-000000000000"): true,
			uuid.MustParse("dddddddd-2222-4000-8000-000000000000"): false,
		} {
			own, err := w.connector.IsOwnPrincipal(t.Context(), w.tenants["fabrikam"], principal)
			require.NoError(t, err)
			require.Equal(t, want, own)
		}
		require.NoError(t, w.Close())
	}
}

func TestDiscoveryReportsEachCredential(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	w.editCredential("fabrikam", func(c *CredentialConfig) { c.Secret = "a-wrong-secret" })
	w.connect(Options{})
	seen := w.connector.Discover(t.Context())
	require.Len(t, seen, 3)
	require.Equal(t, CodeCredentialFailed, failed(t, seen[0].Err).Code)
	require.Contains(t, seen[0].Err.Error(), "AADSTS")
	require.NotContains(t, seen[0].Err.Error(), "a-wrong-secret")
	require.Equal(t, homePrincipal, seen[1].PrincipalID)
	require.Len(t, seen[1].Subscriptions, 4, "home's own and contoso's")
	own, err := w.client("contoso").Subscriptions(t.Context())
	require.NoError(t, err)
	require.Equal(t, seen[1].Subscriptions[2:], own)
}

func TestSecretsAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	home := w.config.Credentials["home"]
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(home.Secret + "\r\n")
	require.NoError(t, err)
	for _, credential := range []CredentialConfig{
		{Type: Secret, SecretFile: writeFile(t, []byte("\ufeff"+home.Secret+"\n"))},
		{Type: Secret, SecretFile: writeFile(t, []byte(wide))},
		// The simulator takes the secret for an assertion.
		{Type: WorkloadIdentity, TokenFile: writeFile(t, []byte(home.Secret))},
	} {
		credential.TenantID, credential.ClientID = home.TenantID, home.ClientID
		w.config.Credentials["home"] = credential
		w.connect(Options{})
		principal, err := w.client("home").Principal(t.Context())
		require.NoError(t, err)
		require.Equal(t, homePrincipal, principal)
	}
}

func TestACertificateIsShownToEntra(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	require.NoError(t, err)
	file := writeFile(t, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...))
	w := sandbox(t)
	w.editCredential("home", func(c *CredentialConfig) { c.Type, c.Secret, c.CertificateFile = Certificate, "", file })
	w.connect(Options{})
	_, err = w.client("home").Principal(t.Context())
	require.ErrorContains(t, err, "AADSTS", "the simulator knows no certificates, so its refusal shows that one arrived")
}

func TestARejectedTokenIsReplacedWithTheCurrentSecret(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	secret := w.config.Credentials["home"].Secret
	file := writeFile(t, []byte("outdated"))
	w.editCredential("home", func(c *CredentialConfig) { c.Secret, c.SecretFile = "", file })
	w.connect(Options{FailureLifetime: time.Nanosecond})
	get := func() error {
		_, err := w.client("home").Get(t.Context(), newGrant(homeSub))
		return err
	}
	require.False(t, failed(t, get()).Sent)
	require.NoError(t, os.WriteFile(file, []byte(secret), 0o600))
	require.NoError(t, get())
	w.RevokeTokens()
	require.Equal(t, Credential, failed(t, get()).Cause)
	require.NoError(t, get())
}

func TestATokenIsRenewedAheadOfNeed(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	client := w.client("home")
	first, err := client.session.bearer(t.Context())
	require.NoError(t, err)
	first.issued = first.issued.Add(-2 * youngToken)
	w.answer(http.StatusForbidden, "AuthorizationFailed", nil)
	_, err = client.Get(t.Context(), newGrant(homeSub))
	require.Equal(t, AuthorizationLag, failed(t, err).Cause)
	held, err := client.session.bearer(t.Context())
	require.NoError(t, err)
	require.Same(t, first, held, "nobody waits for the renewal")
	require.Eventually(t, func() bool { return client.session.token.Load() != first }, time.Minute, time.Millisecond)
}

func TestABrokenCredentialIsRememberedAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{}, Options{FailureLifetime: time.Hour})
	w.AddFault(azuresim.Fault{URLContains: w.tenants["tailspin"].ID.String() + "/oauth2", Status: http.StatusInternalServerError})
	for range 2 { // Entra fails only once, so the second failure is from memory.
		_, err := w.client("tailspin").BuiltInRole(t.Context(), reader)
		require.Equal(t, Credential, failed(t, err).Cause)
	}
	role, err := w.client("home").BuiltInRole(t.Context(), reader)
	require.NoError(t, err)
	require.Equal(t, "Reader", role.Name)
}

func TestATokenOfAnotherTenantIsNotUsed(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	foreign, err := w.client("tailspin").session.bearer(t.Context())
	require.NoError(t, err)
	w.AddFault(azuresim.Fault{URLContains: "oauth2", Status: http.StatusOK, Body: string(jsonf(`{"access_token":%q,"expires_in":3600}`, foreign.value))})
	_, err = w.client("home").Get(t.Context(), newGrant(homeSub))
	require.ErrorContains(t, err, "another tenant")
	require.Empty(t, w.Calls())
}
