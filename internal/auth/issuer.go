package auth

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// Keys are fetched again in the background after keysFresh, so that a
	// withdrawn one stops working. They outlast an outage until keysUsable.
	keysFresh  = 15 * time.Minute
	keysUsable = 24 * time.Hour
	// Anyone can present an unknown key id, so fetches are rationed.
	fetchInterval = 10 * time.Second
	fetchBurst    = 5
	maxKeysSize   = 1 << 20
)

// issuer holds the keys of one tenant for one token version. It stands in for
// go-oidc's RemoteKeySet, which fetches for every bad signature and never drops
// a withdrawn key by itself.
type issuer struct {
	tenant uuid.UUID
	url    string
	client *http.Client
	now    func() time.Time

	ration *rate.Limiter
	flight singleflight.Group
	keys   atomic.Pointer[keySet]
}

type keySet struct {
	byID      map[string]*oidc.IDTokenVerifier
	fetchedAt time.Time
	// failing says that the latest fetch failed, and these keys are from an earlier one.
	failing bool
}

func newIssuer(tenant uuid.UUID, url string, client *http.Client, now func() time.Time) *issuer {
	i := &issuer{tenant: tenant, url: url, client: client, now: now, ration: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}
	i.keys.Store(&keySet{failing: true})
	return i
}

// verifier returns the check of signature, issuer and expiry for tokens signed with this key.
func (i *issuer) verifier(ctx context.Context, keyID string) (*oidc.IDTokenVerifier, error) {
	keys := i.keys.Load()
	if found := keys.usable(keyID, i.now()); found != nil {
		if i.now().Sub(keys.fetchedAt) > keysFresh {
			i.refresh(ctx)
		}
		return found, nil
	}
	select {
	case <-i.refresh(ctx):
	case <-ctx.Done():
		return nil, unreachable()
	}
	keys = i.keys.Load()
	switch found := keys.usable(keyID, i.now()); {
	case found != nil:
		return found, nil
	case keys.failing:
		return nil, unreachable()
	default:
		return nil, badToken("its tenant publishes no such signing key")
	}
}

func (k *keySet) usable(keyID string, now time.Time) *oidc.IDTokenVerifier {
	if now.Sub(k.fetchedAt) > keysUsable {
		return nil
	}
	return k.byID[keyID]
}

func unreachable() error {
	problem := governance.Refuse(governance.Unavailable, "", "IssuerUnavailable", "The keys that check this token cannot be fetched from Entra just now. Try again.")
	problem.RetryAfter = fetchInterval
	return problem
}

// refresh starts or joins a fetch, which outlives the caller that started it.
func (i *issuer) refresh(ctx context.Context) <-chan singleflight.Result {
	ctx = context.WithoutCancel(ctx)
	return i.flight.DoChan("", func() (any, error) {
		if !i.ration.AllowN(i.now(), 1) {
			return nil, nil
		}
		keys, err := i.fetch(ctx)
		if err != nil {
			slog.WarnContext(ctx, "cannot fetch token signing keys", "issuer", i.url, "error", err)
			old := i.keys.Load()
			keys = &keySet{byID: old.byID, fetchedAt: old.fetchedAt, failing: true}
		}
		i.keys.Store(keys)
		return nil, nil
	})
}

func (i *issuer) fetch(ctx context.Context) (*keySet, error) {
	// A v1.0 issuer is on another host than its metadata, so the document names it.
	provider, err := oidc.NewProvider(oidc.InsecureIssuerURLContext(oidc.ClientContext(ctx, i.client), i.url), i.url)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	if !strings.Contains(metadata.Issuer, "/"+i.tenant.String()+"/") {
		return nil, fmt.Errorf("the metadata names the issuer %q, which is not this tenant's", metadata.Issuer)
	}
	published, err := i.fetchKeys(ctx, metadata.Keys)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", metadata.Keys, err)
	}

	keys := &keySet{byID: map[string]*oidc.IDTokenVerifier{}, fetchedAt: i.now()}
	// go-oidc takes one audience, and the Verifier has several.
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: []string{oidc.RS256}, Now: i.now}
	for _, key := range published {
		keys.byID[key.KeyID] = oidc.NewVerifier(metadata.Issuer, &oidc.StaticKeySet{PublicKeys: []crypto.PublicKey{key.Key}}, config)
	}
	return keys, nil
}

func (i *issuer) fetchKeys(ctx context.Context, url string) ([]jose.JSONWebKey, error) {
	if !strings.HasPrefix(url, "https://") {
		return nil, errors.New("keys are fetched only over https")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var set jose.JSONWebKeySet
	if err := json.NewDecoder(io.LimitReader(response.Body, maxKeysSize)).Decode(&set); err != nil {
		return nil, err
	}
	if len(set.Keys) == 0 {
		return nil, errors.New("it lists no key")
	}
	return set.Keys, nil
}
