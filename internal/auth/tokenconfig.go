package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	defaultAuthority = "https://login.microsoftonline.com"
	fetchTimeout     = 10 * time.Second
)

// microsoftAudiences name ARM and Graph, whose tokens many other programs hold.
var microsoftAudiences = []string{
	"797f4846-ba00-4fd7-ba43-dac1f8f63013", "00000003-0000-0000-c000-000000000000",
	"https://management.azure.com", "https://management.core.windows.net", "https://graph.microsoft.com",
	"https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net", "https://graph.microsoft.us",
	"https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn", "https://microsoftgraph.chinacloudapi.cn",
}

// TokenConfig says whose tokens are accepted.
type TokenConfig struct {
	// Audiences name Tenantry's own app registration. A v2.0 token carries its
	// client id, and a v1.0 token either that or its App ID URI.
	Audiences []string `json:"audiences" yaml:"audiences"`
	// Tenants are those in which callers sign in. Keys are fetched for no other.
	Tenants []uuid.UUID `json:"tenants" yaml:"tenants"`
	// Authority is Entra's address. The default is the public cloud's.
	Authority string `json:"authority,omitempty" yaml:"authority,omitempty"`
	// CAFile holds PEM certificates to trust for the authority, in place of the system's.
	CAFile string `json:"caFile,omitempty" yaml:"caFile,omitempty"`
}

// Validate reports every fault, each starting with its field's name.
func (c TokenConfig) Validate() error {
	var faults []error
	if len(c.Audiences) == 0 || slices.Contains(c.Audiences, "") {
		faults = append(faults, errors.New("audiences: give the client id or App ID URI of Tenantry's app registration"))
	}
	for _, audience := range c.Audiences {
		if slices.Contains(microsoftAudiences, strings.ToLower(strings.TrimRight(audience, "/"))) {
			faults = append(faults, fmt.Errorf("audiences: %s is one of Microsoft's APIs; give Tenantry an app registration of its own", audience))
		}
	}
	if len(c.Tenants) == 0 || slices.Contains(c.Tenants, uuid.Nil) {
		faults = append(faults, errors.New("tenants: give the id of each tenant in which callers sign in"))
	}
	if c.Authority != "" && !bareHTTPS(c.Authority) {
		faults = append(faults, fmt.Errorf("authority: give an https address with no tenant in it, such as %s", defaultAuthority))
	}
	return errors.Join(faults...)
}

func bareHTTPS(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && strings.TrimRight(address, "/") == "https://"+parsed.Host
}

// Address is that of a directory at the authority: a tenant's id, or one of Entra's words for several.
func (c TokenConfig) Address(directory string) string {
	return strings.TrimRight(cmp.Or(c.Authority, defaultAuthority), "/") + "/" + directory
}

// Client returns an HTTP client for the authority. It follows no redirect.
func (c TokenConfig) Client() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if c.CAFile != "" {
		certificates, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("caFile: %s holds no PEM certificate", c.CAFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: stay}, nil
}
