package azure

import (
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	signInTimeout = 20 * time.Second
	// A token is renewed this long before it expires, and not used in its last moments.
	renewalMargin, expiryMargin = 4 * time.Minute, 10 * time.Second
	// A new token helps new rights to show, but one a minute is enough.
	youngToken = time.Minute
)

// session is one credential's token in one tenant.
type session struct {
	connector *Connector
	name      string
	settings  CredentialConfig
	tenant    uuid.UUID

	token   atomic.Pointer[token] // the last one, even if it is of no more use
	failure atomic.Pointer[dated[error]]
	signIns singleflight.Group
	homes   demand

	subscriptions subscriptionLists
}

type token struct {
	value           string
	principal       uuid.UUID
	issued, expires time.Time
	// ARM no longer takes a rejected token. An outdated one may lack new rights.
	rejected, outdated atomic.Bool
}

func (t *token) usable() bool {
	return t != nil && !t.rejected.Load() && time.Until(t.expires) > expiryMargin
}

func (t *token) due() bool {
	return time.Since(t.issued) > youngToken && (t.outdated.Load() || time.Until(t.expires) < renewalMargin)
}

// bearer returns a token. It waits for Entra only if it has none that it can use.
func (s *session) bearer(ctx context.Context) (*token, error) {
	held := s.token.Load()
	usable := held.usable()
	if usable && !held.due() {
		return held, nil
	}
	if failure := s.failure.Load(); failure != nil && failure.within(s.connector.options.FailureLifetime) {
		if usable {
			return held, nil
		}
		return nil, failure.value
	}
	renewal := launch(ctx, &s.signIns, "", func(ctx context.Context) (*token, error) {
		if newer := s.token.Load(); newer != held && newer.usable() {
			return newer, nil
		}
		return s.renew(ctx)
	})
	if usable {
		return held, nil
	}
	return await[*token](ctx, renewal)
}

func (s *session) renew(ctx context.Context) (*token, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	proof, err := readProof(s.settings)
	var fresh *token
	if err == nil {
		fresh, err = s.signIn(ctx, proof)
	}
	if err == nil {
		s.token.Store(fresh)
		return fresh, nil
	}
	failure := &Error{
		Code: CodeCredentialFailed, Cause: Credential, RetryAfter: s.connector.options.FailureLifetime,
		Message: clean(fmt.Sprintf("The credential %q got no token: %s", s.name, redact(signInReason(err), proof.secret))),
	}
	s.connector.options.Logger.WarnContext(ctx, "a credential got no token", "credential", s.name, "tenant", s.tenant, "error", failure.Message)
	s.failure.Store(&dated[error]{failure, time.Now()})
	return nil, failure
}

func (s *session) signIn(ctx context.Context, proof proof) (*token, error) {
	identity, err := s.identity(proof)
	if err != nil {
		return nil, err
	}
	request := policy.TokenRequestOptions{Scopes: []string{s.connector.sdk.audience + "/.default"}}
	if s.settings.Type == ManagedIdentity && s.token.Load() != nil {
		// Its tokens are cached for the whole process, and only claims get past that cache.
		request.Claims = "{}"
	}
	access, err := identity.GetToken(ctx, request)
	if err != nil {
		return nil, err
	}
	var claims struct {
		Tenant    uuid.UUID `json:"tid"`
		Principal uuid.UUID `json:"oid"`
	}
	// The token came straight from its issuer, and it is ARM that verifies it.
	parsed, err := jwt.ParseSigned(access.Token, []jose.SignatureAlgorithm{jose.RS256, jose.PS256, jose.ES256})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil || claims.Principal == uuid.Nil {
		return nil, errors.New("the token names no principal")
	}
	if claims.Tenant != s.tenant {
		return nil, errors.New("the token is of another tenant than the one configured")
	}
	return &token{value: access.Token, principal: claims.Principal, issued: time.Now(), expires: access.ExpiresOn}, nil
}

// identity is made anew for each token, so that no cache in the SDK can hand back a rejected one.
func (s *session) identity(proof proof) (azcore.TokenCredential, error) {
	tenant, client := s.tenant.String(), s.settings.ClientID
	options, custom := s.connector.sdk.entra, s.connector.sdk.custom
	switch s.settings.Type {
	case Secret:
		return azidentity.NewClientSecretCredential(tenant, client, proof.secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: custom})
	case Certificate:
		return azidentity.NewClientCertificateCredential(tenant, client, proof.certificates, proof.key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: custom})
	case WorkloadIdentity:
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: custom,
			TenantID: tenant, ClientID: client, TokenFilePath: s.settings.TokenFile,
		})
	case ManagedIdentity:
		var managed azidentity.ManagedIdentityCredentialOptions
		if client != "" {
			managed.ID = azidentity.ClientID(client)
		}
		return azidentity.NewManagedIdentityCredential(&managed)
	case AzureCLI:
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
	}
	return nil, fmt.Errorf("the type %q is unknown", s.settings.Type)
}

// signInReason is Entra's own explanation, without the SDK's page of advice around it.
func signInReason(err error) string {
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failed.RawResponse != nil {
		var answer struct {
			Description string `json:"error_description"`
		}
		if runtime.UnmarshalAsJSON(failed.RawResponse, &answer) == nil && answer.Description != "" {
			return answer.Description
		}
	}
	return err.Error()
}

// proof is what a credential shows to Entra.
type proof struct {
	secret       string
	certificates []*x509.Certificate
	key          crypto.PrivateKey
}

// readProof reads a credential's files. Its errors start with the name of the field.
func readProof(settings CredentialConfig) (p proof, err error) {
	p.secret = settings.Secret
	if settings.SecretFile != "" {
		if p.secret, err = readSecret(settings.SecretFile); err != nil {
			return p, fmt.Errorf("secretFile: %w", err)
		}
	}
	if settings.CertificatePasswordFile != "" {
		if p.secret, err = readSecret(settings.CertificatePasswordFile); err != nil {
			return p, fmt.Errorf("certificatePasswordFile: %w", err)
		}
	}
	if settings.CertificateFile != "" {
		data, err := os.ReadFile(settings.CertificateFile)
		if err == nil {
			p.certificates, p.key, err = azidentity.ParseCertificates(data, []byte(p.secret))
		}
		if err != nil {
			return p, fmt.Errorf("certificateFile: %w", err)
		}
	}
	return p, nil
}

// readSecret reads a file of one line, as an editor or PowerShell saves it.
func readSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	secret := strings.TrimSpace(string(data))
	if err != nil || secret == "" {
		return "", fmt.Errorf("%s holds no text", path)
	}
	return secret, nil
}
