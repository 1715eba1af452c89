package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenantry/tenantry/internal/cache"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// maxTokenSize is well above a token with Entra's 200 groups.
	maxTokenSize = 32 << 10
	clockSkew    = time.Minute
	// A token's signature is checked once in rememberFor, since RSA would
	// otherwise be the largest cost of accepting a request.
	rememberFor    = time.Minute
	mostRemembered = 10_000
	checksAtOnce   = 8
)

// metadataPaths leads from a token's ver claim to its tenant's metadata.
var metadataPaths = map[string]string{"1.0": "", "2.0": "/v2.0"}

// Verifier checks Entra access tokens. It is safe for concurrent use.
type Verifier struct {
	audiences []string
	issuers   map[origin]*issuer
	verified  cache.Cache[[sha256.Size]byte, holder]
	now       func() time.Time
}

// origin is the part of a token that is read before its signature is checked.
type origin struct {
	Tenant  uuid.UUID `json:"tid"`
	Version string    `json:"ver"`
}

type holder struct {
	caller governance.Caller
	until  time.Time
}

// NewVerifier returns a verifier, which calls Entra only once it is used.
func NewVerifier(config TokenConfig) (*Verifier, error) { return newVerifier(config, time.Now) }

func newVerifier(config TokenConfig, now func() time.Time) (*Verifier, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	client, err := config.Client()
	if err != nil {
		return nil, err
	}
	v := &Verifier{
		audiences: slices.Clone(config.Audiences), issuers: map[origin]*issuer{}, now: now,
		verified: cache.New[[sha256.Size]byte, holder](mostRemembered, 0),
	}
	for _, tenant := range config.Tenants {
		for version, path := range metadataPaths {
			v.issuers[origin{tenant, version}] = newIssuer(tenant, config.Address(tenant.String())+path, client, now)
		}
	}
	return v, nil
}

// Verify returns the holder of a token, given without the word Bearer. Its
// slices are shared and must not be changed. An error is a *governance.Problem.
func (v *Verifier) Verify(ctx context.Context, bearer string) (governance.Caller, error) {
	if len(bearer) > maxTokenSize {
		return governance.Caller{}, badToken(fmt.Sprintf("it is longer than %d KiB", maxTokenSize>>10))
	}
	key := sha256.Sum256([]byte(bearer))
	if known, ok := v.verified.Get(key); ok && v.now().Before(known.until) {
		return known.caller, nil
	}
	token, err := v.authenticate(ctx, bearer)
	if err != nil {
		return governance.Caller{}, err
	}
	caller, err := v.admit(token)
	if err == nil {
		v.verified.Set(key, holder{caller, governance.Earliest(token.Expiry, v.now().Add(rememberFor))})
	}
	return caller, err
}

// authenticate checks that a configured tenant issued the token, and that it has not expired.
func (v *Verifier) authenticate(ctx context.Context, bearer string) (*oidc.IDToken, error) {
	signed, err := jwt.ParseSigned(bearer, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, badToken("it is not a JWT signed with RS256")
	}
	var from origin
	if err := signed.UnsafeClaimsWithoutVerification(&from); err != nil || v.issuers[from] == nil {
		return nil, badToken("it is not a v1.0 or v2.0 token from a tenant in which callers may sign in")
	}
	verifier, err := v.issuers[from].verifier(ctx, signed.Headers[0].KeyID)
	if err != nil {
		return nil, err
	}
	token, err := verifier.Verify(ctx, bearer)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, badToken("it has expired; get a new one")
	} else if err != nil {
		return nil, badToken("its signature, issuer or start time is wrong")
	}
	return token, nil
}

// admit checks that a genuine token is an access token for Tenantry.
func (v *Verifier) admit(token *oidc.IDToken) (governance.Caller, error) {
	var claims struct {
		Claims
		Scopes    string           `json:"scp"`
		NotBefore *jwt.NumericDate `json:"nbf"`
	}
	var reason string
	switch err := token.Claims(&claims); {
	case err != nil:
		reason = "one of its claims has the wrong type"
	case !slices.ContainsFunc(v.audiences, jwt.Audience(token.Audience).Contains):
		reason = "it is meant for another audience; ask for a token for " + v.audiences[0]
	case claims.NotBefore.Time().After(v.now().Add(clockSkew)):
		reason = "it is not valid yet"
	case token.Nonce != "":
		reason = "it is an id token; send an access token"
	case len(claims.Roles) == 0 && strings.TrimSpace(claims.Scopes) == "":
		reason = "it has neither roles nor scp; give the caller an app role or a scope of Tenantry's app registration"
	default:
		return claims.Caller()
	}
	return governance.Caller{}, badToken(reason)
}

// Check fetches every issuer's metadata and keys, and reports those that fail.
func (v *Verifier) Check(ctx context.Context) error {
	issuers := slices.SortedFunc(maps.Values(v.issuers), func(a, b *issuer) int { return cmp.Compare(a.url, b.url) })
	failures := make([]error, len(issuers))
	var group errgroup.Group
	group.SetLimit(checksAtOnce)
	for n, i := range issuers {
		group.Go(func() error {
			if _, err := i.fetch(ctx); err != nil {
				failures[n] = fmt.Errorf("issuer %s: %w", i.url, err)
			}
			return nil
		})
	}
	_ = group.Wait() // each failure has its own place
	return errors.Join(failures...)
}
