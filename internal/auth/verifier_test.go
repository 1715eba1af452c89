package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/governance"
)

type claims = map[string]any

var signingKeys = sync.OnceValue(func() (keys [2]jose.JSONWebKey) {
	for i := range keys {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			panic(err)
		}
		keys[i] = jose.JSONWebKey{Key: key, KeyID: rand.Text()}
	}
	return keys
})

// entra is an issuer whose clock, keys and health a test controls, with a verifier that trusts it.
type entra struct {
	*Verifier
	t                *testing.T
	url              string
	key              atomic.Int32
	down             atomic.Bool
	elapsed, fetches atomic.Int64
}

func trusting(t *testing.T, authority string, certificate []byte) TokenConfig {
	path := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, certificate, 0o600))
	return TokenConfig{Audiences: []string{"client-id", azuresim.Audience}, Tenants: []uuid.UUID{home.ID, tailspin.ID}, Authority: authority, CAFile: path}
}

func startEntra(t *testing.T) *entra {
	e := &entra{t: t}
	server := httptest.NewTLSServer(e)
	t.Cleanup(server.Close)
	e.url = server.URL
	var err error
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	e.Verifier, err = newVerifier(trusting(t, server.URL+"/", certificate), func() time.Time { return now.Add(time.Duration(e.elapsed.Load())) })
	require.NoError(t, err)
	return e
}

func (e *entra) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	base := "https://" + r.Host
	place, metadata := strings.CutSuffix(r.URL.Path, "/.well-known/openid-configuration")
	answer := claims{"issuer": base + place, "jwks_uri": base + "/keys"}
	if !metadata {
		key := signingKeys()[e.key.Load()]
		answer = claims{"keys": []jose.JSONWebKey{key.Public()}}
	} else if e.fetches.Add(1); !strings.HasSuffix(place, "/v2.0") {
		answer["issuer"] = "https://sts.invalid" + place + "/"
	}
	if e.down.Load() {
		w.WriteHeader(http.StatusBadGateway)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// sign makes ann's token. A nil value leaves a claim out.
func (e *entra) sign(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey, changes claims) string {
	payload := claims{
		"ver": "2.0", "iss": e.url + "/" + tailspin.ID.String() + "/v2.0", "aud": "client-id", "tid": tailspin.ID, "oid": ann.ObjectID,
		"scp": "use", "nbf": now.Unix(), "exp": now.Add(48 * time.Hour).Unix(), "uti": rand.Text(),
	}
	maps.Copy(payload, changes)
	maps.DeleteFunc(payload, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
	require.NoError(e.t, err)
	token, err := jwt.Signed(signer).Claims(payload).Serialize()
	require.NoError(e.t, err)
	return token
}

func (e *entra) token(changes claims) string {
	return e.sign(jose.RS256, signingKeys()[e.key.Load()], changes)
}

// class is zero for a token that is accepted.
func (e *entra) class(token string) governance.Class {
	if _, err := e.Verify(e.t.Context(), token); err != nil {
		return governance.AsProblem(err).Class
	}
	return 0
}

func TestGoodTokens(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	require.Zero(t, e.fetches.Load())
	partly, application := ann, ann
	partly.Groups, application.Roles, application.Name = []uuid.UUID{team}, []string{"Audit"}, "portal"
	for name, c := range map[string]struct {
		claims claims
		want   governance.Caller
	}{
		"v2":             {nil, ann},
		"v1":             {claims{"ver": "1.0", "iss": "https://sts.invalid/" + tailspin.ID.String() + "/", "aud": azuresim.Audience}, ann},
		"an application": {claims{"scp": nil, "roles": []string{"Audit"}, "name": "portal"}, application},
		"a fast clock":   {claims{"nbf": now.Add(30 * time.Second).Unix()}, ann},
		"groups":         {claims{"groups": []any{team}}, inGroups(ann, team)},
		"no groups":      {claims{"groups": []any{}}, inGroups(ann)},
		"a group's name": {claims{"groups": []any{team, "Staff"}}, partly},
		"hasgroups":      {claims{"groups": []any{team}, "hasgroups": true}, partly},
		"as text":        {claims{"groups": []any{team}, "hasgroups": "true"}, partly},
		"overage":        {claims{"groups": []any{team}, "_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{}}}, partly},
	} {
		caller, err := e.Verify(t.Context(), e.token(c.claims))
		require.NoError(t, err, name)
		require.Equal(t, c.want, caller, name)
	}
	require.EqualValues(t, 2, e.fetches.Load())
}

func TestBadTokens(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	key := signingKeys()[0]
	parts := strings.Split(e.token(nil), ".")
	for name, token := range map[string]string{
		"empty":                   "",
		"too long":                e.token(claims{"name": strings.Repeat("a", maxTokenSize)}),
		"unsigned":                base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"HS256":                   e.sign(jose.HS256, jose.JSONWebKey{Key: make([]byte, 32), KeyID: key.KeyID}, nil),
		"RS512":                   e.sign(jose.RS512, key, nil),
		"another key":             e.sign(jose.RS256, jose.JSONWebKey{Key: signingKeys()[1].Key, KeyID: key.KeyID}, nil),
		"altered":                 parts[0] + "." + strings.Split(e.token(claims{"oid": bob.ObjectID}), ".")[1] + "." + parts[2],
		"a tenant not configured": e.token(claims{"tid": contoso.ID, "iss": e.url + "/" + contoso.ID.String() + "/v2.0"}),
		"tid against iss":         e.token(claims{"tid": home.ID}),
		"ver against iss":         e.token(claims{"ver": "1.0"}),
		"no ver":                  e.token(claims{"ver": nil}),
		"for ARM":                 e.token(claims{"aud": "https://management.azure.com"}),
		"no aud":                  e.token(claims{"aud": nil}),
		"expired":                 e.token(claims{"exp": now.Add(-time.Second).Unix()}),
		"no exp":                  e.token(claims{"exp": nil}),
		"early":                   e.token(claims{"nbf": now.Add(2 * time.Minute).Unix()}),
		"no oid":                  e.token(claims{"oid": nil}),
		"no roles or scp":         e.token(claims{"scp": nil, "roles": []string{}}),
		"roles as text":           e.token(claims{"roles": "Audit"}),
		"an id token":             e.token(claims{"nonce": "n", "scp": nil, "roles": []string{"Audit"}}),
	} {
		require.Equal(t, governance.Unauthenticated, e.class(token), name)
	}
	require.EqualValues(t, 3, e.fetches.Load(), "tailspin's two versions and home's v2, once each")
}

func TestARememberedTokenStillExpires(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	token := e.token(claims{"exp": now.Add(10 * time.Second).Unix()})
	require.Zero(t, e.class(token))
	e.down.Store(true)
	e.issuers[origin{tailspin.ID, "2.0"}].keys.Store(&keySet{})
	require.Zero(t, e.class(token), "it needs no key")
	e.down.Store(false)
	e.elapsed.Add(int64(11 * time.Second))
	require.Equal(t, governance.Unauthenticated, e.class(token))
}

func TestUnknownKeysAreFetchedWithinARation(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	early := e.sign(jose.RS256, signingKeys()[1], nil)
	for range 10 * fetchBurst {
		require.Equal(t, governance.Unauthenticated, e.class(early))
	}
	require.EqualValues(t, fetchBurst, e.fetches.Load())
	require.Zero(t, e.class(e.token(nil)))

	e.key.Store(1)
	e.elapsed.Add(int64(fetchInterval))
	require.Zero(t, e.class(early))
}

func TestAWithdrawnKeyStopsWorking(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	token := e.token(nil)
	require.Zero(t, e.class(token))
	e.key.Store(1)
	e.elapsed.Add(int64(keysFresh))
	require.Eventually(t, func() bool {
		e.elapsed.Add(int64(rememberFor))
		return e.class(token) == governance.Unauthenticated
	}, time.Minute, 10*time.Millisecond)
}

func TestAnOutage(t *testing.T) {
	t.Parallel()
	e := startEntra(t)
	e.down.Store(true)
	require.Equal(t, governance.Unavailable, e.class(e.token(nil)))
	require.ErrorContains(t, e.Check(t.Context()), home.ID.String()+"/v2.0: 502")
	e.down.Store(false)
	require.NoError(t, e.Check(t.Context()))
	require.Zero(t, e.class(e.token(nil)))

	e.down.Store(true)
	require.Equal(t, governance.Unavailable, e.class(e.sign(jose.RS256, signingKeys()[1], nil)))
	e.elapsed.Store(int64(keysUsable))
	require.Zero(t, e.class(e.token(nil)))
	e.elapsed.Add(int64(time.Second))
	require.Equal(t, governance.Unavailable, e.class(e.token(nil)))
}

func TestTheSimulatorsTokensThroughARotation(t *testing.T) {
	t.Parallel()
	sim, err := azuresim.Start(azuresim.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sim.Close()) })
	verifier, err := NewVerifier(trusting(t, sim.URL(), sim.CertPEM()))
	require.NoError(t, err)
	for i, version := range []string{"1.0", "2.0", "2.0"} {
		if i == 2 {
			sim.RotateKeys()
		}
		token, err := sim.Token("requester", claims{"ver": version, "groups": nil})
		require.NoError(t, err)
		caller, err := verifier.Verify(t.Context(), token)
		require.NoError(t, err)
		require.Equal(t, governance.Caller{Principal: ann.Principal, Name: "requester"}, caller)
	}
}

func TestBadTokenConfig(t *testing.T) {
	t.Parallel()
	err := TokenConfig{Authority: "http://127.0.0.1"}.Validate()
	for _, field := range []string{"audiences:", "tenants:", "authority:"} {
		require.ErrorContains(t, err, field)
	}
	require.ErrorContains(t, TokenConfig{Audiences: []string{"https://management.azure.com/"}}.Validate(), "Microsoft's APIs")
	require.ErrorContains(t, TokenConfig{Authority: "https://127.0.0.1/common"}.Validate(), "no tenant in it")
	_, err = NewVerifier(trusting(t, "https://127.0.0.1", []byte("text")))
	require.ErrorContains(t, err, "no PEM certificate")
}
