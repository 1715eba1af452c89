package azure

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/armid"
)

// Config says which cloud Tenantry works in, and as whom.
type Config struct {
	Cloud CloudConfig `json:"cloud,omitzero" yaml:"cloud,omitempty"`
	// Credentials are named by tenants. There is no default one.
	Credentials map[string]CredentialConfig `json:"credentials,omitempty" yaml:"credentials,omitempty"`
	// ManagingTenants are tenants other than our own that a delegation may name as its manager.
	ManagingTenants []uuid.UUID `json:"managingTenants,omitempty" yaml:"managingTenants,omitempty"`
}

// The names of the clouds.
const (
	CloudPublic       = "public"
	CloudUSGovernment = "usGovernment"
	CloudChina        = "china"
	CloudCustom       = "custom"
)

// CloudConfig names a cloud. All fields but Name are for a custom one.
type CloudConfig struct {
	// Name is CloudPublic if empty.
	Name string `json:"name,omitempty" yaml:"name,omitempty"`
	// ARM is the only origin that is ever sent a token.
	ARM string `json:"arm,omitempty" yaml:"arm,omitempty"`
	// Audience is the audience of ARM's tokens. It is ARM's address if empty.
	Audience  string `json:"audience,omitempty" yaml:"audience,omitempty"`
	Authority string `json:"authority,omitempty" yaml:"authority,omitempty"`
	// CAFile holds the PEM certificates to trust in place of the system's.
	CAFile string `json:"caFile,omitempty" yaml:"caFile,omitempty"`
}

// The types of credential.
const (
	WorkloadIdentity = "workloadIdentity"
	ManagedIdentity  = "managedIdentity"
	Certificate      = "certificate"
	Secret           = "secret"
	AzureCLI         = "azureCli"
)

// AnyTenant in a credential's Lighthouse list stands for every customer.
const AnyTenant = "*"

// CredentialConfig is one identity. It may serve its own tenant directly, and
// no other unless listed. Its files are read anew for each token, so they can
// be replaced while the server runs.
type CredentialConfig struct {
	Type string `json:"type" yaml:"type"`
	// TenantID is where its principal lives.
	TenantID uuid.UUID `json:"tenantId" yaml:"tenantId"`
	// ClientID is left out for the Azure CLI and for a system-assigned identity.
	ClientID string `json:"clientId,omitempty" yaml:"clientId,omitempty"`

	Secret     string `json:"secret,omitempty" yaml:"secret,omitempty"`
	SecretFile string `json:"secretFile,omitempty" yaml:"secretFile,omitempty"`
	// CertificateFile holds a certificate and its key, as PEM or PKCS #12.
	CertificateFile         string `json:"certificateFile,omitempty" yaml:"certificateFile,omitempty"`
	CertificatePasswordFile string `json:"certificatePasswordFile,omitempty" yaml:"certificatePasswordFile,omitempty"`
	// TokenFile holds a workload identity's token. If empty, AZURE_FEDERATED_TOKEN_FILE names it.
	TokenFile string `json:"tokenFile,omitempty" yaml:"tokenFile,omitempty"`

	// Managing makes its tenant the default manager of delegations. It is
	// implied for the only credential that has a Lighthouse list.
	Managing bool `json:"managing,omitempty" yaml:"managing,omitempty"`
	// Lighthouse lists the customers that it may reach through Lighthouse: tenant ids, or AnyTenant.
	Lighthouse []string `json:"lighthouse,omitempty" yaml:"lighthouse,omitempty"`
	// Direct lists further tenants in which a multi-tenant application may get a token.
	Direct []uuid.UUID `json:"direct,omitempty" yaml:"direct,omitempty"`
}

// Validate reports every fault, each starting with the path of its field. It reads no file.
func (c Config) Validate() error {
	var faults []error
	under := func(parent string) complaint {
		return func(field, format string, args ...any) {
			faults = append(faults, fmt.Errorf("%s%s: %s", parent, field, fmt.Sprintf(format, args...)))
		}
	}
	c.Cloud.validate(under("cloud."))
	managing := ""
	for _, name := range slices.Sorted(maps.Keys(c.Credentials)) {
		credential, complain := c.Credentials[name], under("credentials."+name+".")
		if name == "" {
			under("")("credentials", "a credential's name is empty")
		}
		credential.validate(complain)
		if credential.Managing {
			if managing != "" {
				complain("managing", "only one credential can be the managing one, and %q is", managing)
			}
			managing = name
		}
	}
	if slices.Contains(c.ManagingTenants, uuid.Nil) {
		under("")("managingTenants", "the nil GUID is no tenant")
	}
	return errors.Join(faults...)
}

type complaint func(field, format string, args ...any)

type endpoints struct{ arm, audience, authority string }

var clouds = map[string]endpoints{
	CloudPublic:       {"https://management.azure.com", "https://management.core.windows.net/", cloud.AzurePublic.ActiveDirectoryAuthorityHost},
	CloudUSGovernment: {"https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net/", cloud.AzureGovernment.ActiveDirectoryAuthorityHost},
	CloudChina:        {"https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/", cloud.AzureChina.ActiveDirectoryAuthorityHost},
}

func (c CloudConfig) endpoints() (endpoints, bool) {
	switch c.Name {
	case "":
		return clouds[CloudPublic], true
	case CloudCustom:
		custom := endpoints{strings.TrimSuffix(c.ARM, "/"), c.Audience, c.Authority}
		if custom.audience == "" {
			custom.audience = custom.arm + "/"
		}
		return custom, true
	}
	known, ok := clouds[c.Name]
	return known, ok
}

func (c CloudConfig) validate(complain complaint) {
	if _, ok := c.endpoints(); !ok {
		complain("name", "%q is not public, usGovernment, china or custom", c.Name)
		return
	}
	if c.Name != CloudCustom {
		if c != (CloudConfig{Name: c.Name}) {
			complain("name", "it must be custom when arm, audience, authority or caFile is set")
		}
		return
	}
	for _, field := range []struct{ name, address string }{{"arm", c.ARM}, {"authority", c.Authority}} {
		u, err := url.Parse(field.address)
		if err != nil || u.Host == "" || strings.TrimSuffix(field.address, "/") != "https://"+u.Host {
			complain(field.name, "it must be an address of the form https://host or https://host:port")
		}
	}
}

func (c CredentialConfig) validate(complain complaint) {
	switch c.Type {
	case Secret:
		if (c.Secret == "") == (c.SecretFile == "") {
			complain("secret", "set either it or secretFile")
		}
	case Certificate:
		if c.CertificateFile == "" {
			complain("certificateFile", "it is required")
		}
	case WorkloadIdentity, ManagedIdentity, AzureCLI:
	default:
		complain("type", "%q is not workloadIdentity, managedIdentity, certificate, secret or azureCli", c.Type)
		return
	}
	for _, field := range []struct{ name, value, typ string }{
		{"secret", c.Secret, Secret},
		{"secretFile", c.SecretFile, Secret},
		{"certificateFile", c.CertificateFile, Certificate},
		{"certificatePasswordFile", c.CertificatePasswordFile, Certificate},
		{"tokenFile", c.TokenFile, WorkloadIdentity},
	} {
		if field.value != "" && c.Type != field.typ {
			complain(field.name, "it is only for the type %s", field.typ)
		}
	}
	if c.TenantID == uuid.Nil {
		complain("tenantId", "it is required: the tenant in which the credential's principal lives")
	}
	switch {
	case c.Type == AzureCLI && c.ClientID != "":
		complain("clientId", "leave it out, since the Azure CLI's login decides who signs in")
	case c.Type != AzureCLI && c.Type != ManagedIdentity && c.ClientID == "":
		complain("clientId", "it is required")
	}
	if c.Type == ManagedIdentity && len(c.Direct) > 0 {
		complain("direct", "a managed identity gets tokens only in its own tenant")
	}
	for i, customer := range c.Lighthouse {
		if _, err := armid.ParseGUID(customer); err != nil && customer != AnyTenant {
			complain(fmt.Sprintf("lighthouse[%d]", i), `%q is neither a tenant's id nor "*"`, customer)
		}
	}
}
