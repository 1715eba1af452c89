package azure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
)

// sdk holds the Azure SDK's clients, which all tenants share. They have no
// credential: the wire adds the token of the client that makes each call.
type sdk struct {
	endpoints
	custom    bool
	transport *http.Transport
	entra     azcore.ClientOptions
	pipeline  runtime.Pipeline
	grants    *armauthorization.RoleAssignmentsClient
}

func newSDK(config CloudConfig, options Options) (*sdk, error) {
	transport, err := newTransport(config.CAFile)
	if err != nil {
		return nil, fmt.Errorf("cloud.caFile: %w", err)
	}
	s := &sdk{custom: config.Name == CloudCustom, transport: transport}
	s.endpoints, _ = config.endpoints()
	origin, err := url.Parse(s.arm)
	if err != nil {
		return nil, fmt.Errorf("cloud.arm: %w", err)
	}
	instruments, err := newInstruments(options)
	if err != nil {
		return nil, err
	}
	s.entra = azcore.ClientOptions{
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: s.authority,
			Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: s.arm, Audience: s.audience}},
		},
		Retry:     policy.RetryOptions{MaxRetries: -1},
		Telemetry: policy.TelemetryOptions{ApplicationID: "tenantry"},
		// A redirect would carry the secret elsewhere.
		Transport: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	armOptions := &arm.ClientOptions{ClientOptions: s.entra, DisableRPRegistration: true}
	armOptions.Transport = &wire{Options: options, origin: originOf(origin), transport: transport, instruments: instruments}
	client, err := arm.NewClient("tenantry", "v1.0.0", nil, armOptions)
	if err != nil {
		return nil, err
	}
	s.pipeline = client.Pipeline()
	s.grants, err = armauthorization.NewRoleAssignmentsClient("", nil, armOptions)
	return s, err
}

func newTransport(caFile string) (*http.Transport, error) {
	trust := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, errors.New("it holds no PEM certificate")
		}
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 20 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, a dead connection would swallow calls until each timed out.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 15 * time.Second},
		// A write takes seconds, so a thousand must overlap even over HTTP/1.1.
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     time.Minute,
	}, nil
}
