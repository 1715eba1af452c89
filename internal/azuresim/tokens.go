package azuresim

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Audience is the audience of the tokens with which users call Tenantry.
const Audience = "api://tenantry"

// claims is the payload of a JWT.
type claims = map[string]any

// caller is who an ARM token was issued to.
type caller struct {
	tenant, principal, client string
	expires                   time.Time
}

// Token returns a user's token for Tenantry's API, valid for 24 hours. The given
// claims replace the usual ones, and a nil value deletes one. The issuer follows
// tid and ver unless it is given too.
func (s *Simulator) Token(user string, replaced map[string]any) (string, error) {
	found, ok := userNamed(user)
	if !ok {
		return "", fmt.Errorf("there is no user %q: use admin, auditor, outsider, requester or approver", user)
	}
	return s.entra.userToken(found, replaced)
}

func userNamed(name string) (User, bool) {
	i := slices.IndexFunc(users, func(u User) bool { return u.Name == name })
	if i < 0 {
		return User{}, false
	}
	return users[i], true
}

func (e *entra) userToken(user User, replaced claims) (string, error) {
	now, tenantID := e.now(), user.TenantID
	if tid, ok := replaced["tid"].(string); ok {
		tenantID = tid
	}
	payload := claims{
		"aud": Audience, "iss": e.issuer(tenantID, true), "ver": "2.0", "azp": ConsoleClientID, "scp": "access_as_user",
		"tid": tenantID, "oid": user.ObjectID, "sub": user.ObjectID, "name": user.Name,
		"iat": now.Unix(), "nbf": now.Unix(), "exp": now.Add(24 * time.Hour).Unix(),
		// Each user is in the group of all the staff of their tenant.
		"groups": []string{user.TenantID[:8] + "-4444-4000-8000-000000000000"},
	}
	// Past 200 groups Entra sends, in their place, a pointer to where they can be read.
	if replaced["_claim_names"] != nil {
		delete(payload, "groups")
		payload["_claim_sources"] = claims{"src1": claims{"endpoint": e.issuer(tenantID, false) + "getMemberObjects"}}
	}
	if replaced["ver"] == "1.0" {
		payload["iss"], payload["appid"] = e.issuer(tenantID, false), payload["azp"]
		delete(payload, "azp")
	}
	for name, value := range replaced {
		if payload[name] = value; value == nil {
			delete(payload, name)
		}
	}
	return e.sign(payload)
}

// RotateKeys signs with a new key from now on. The key before it stays
// published, as in Entra, so it takes two rotations to retire one.
func (s *Simulator) RotateKeys() {
	s.entra.keysMu.Lock()
	defer s.entra.keysMu.Unlock()
	s.entra.keys = append([]jose.JSONWebKey{newKey()}, s.entra.keys[:min(len(s.entra.keys), 1)]...)
}

func newKey() jose.JSONWebKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err) // only a size that is too small fails
	}
	return jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}
}

// firstKey is shared by the simulators of one process, since making a key takes longer than starting one.
var firstKey = sync.OnceValue(newKey)

// signingKeys returns the keys, newest first.
func (e *entra) signingKeys() []jose.JSONWebKey {
	e.keysMu.Lock()
	defer e.keysMu.Unlock()
	if e.keys == nil {
		e.keys = []jose.JSONWebKey{firstKey()}
	}
	return e.keys
}

func (e *entra) sign(payload claims) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: e.signingKeys()[0]}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(payload).Serialize()
}

// RevokeTokens makes ARM treat every token issued so far as expired.
func (s *Simulator) RevokeTokens() {
	s.entra.mu.Lock()
	defer s.entra.mu.Unlock()
	for token, holder := range s.entra.issued {
		holder.expires = time.Time{}
		s.entra.issued[token] = holder
	}
}

// authenticate looks a token up among those issued, which is far cheaper than
// checking its signature.
func (e *entra) authenticate(authorization string) (caller, *reply) {
	scheme, token, _ := strings.Cut(authorization, " ")
	e.mu.Lock()
	holder, known := e.issued[token]
	e.mu.Unlock()
	var code, message string
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
		code, message = "AuthenticationFailed", "The Authorization header holds no bearer token."
	case !known:
		code, message = "InvalidAuthenticationToken", "The access token was not issued for ARM."
	case !e.now().Before(holder.expires):
		code, message = "ExpiredAuthenticationToken", "The access token has expired."
	default:
		return holder, nil
	}
	challenge := fmt.Sprintf(`Bearer authorization_uri="%s/%s", error="invalid_token", error_description=%q`, e.url, holder.tenant, message)
	return holder, failure(http.StatusUnauthorized, code, "%s", message).with("WWW-Authenticate", challenge).fromGateway()
}
