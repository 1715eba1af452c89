package azuresim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/google/uuid"
)

const tokenLife = time.Hour

// armAudiences are the public cloud's names for ARM. The simulator's own URL is one too.
var armAudiences = []string{"https://management.core.windows.net", "https://management.azure.com"}

// entra issues tokens.
type entra struct {
	url string
	now func() time.Time
	// tenants holds each tenant's application, or nil.
	tenants map[string]*Credential

	keysMu sync.Mutex
	keys   []jose.JSONWebKey

	mu     sync.Mutex
	issued map[string]caller
	codes  map[string]signIn
}

func newEntra(url string, tenants []Tenant, now func() time.Time) *entra {
	e := &entra{url: url, now: now, tenants: map[string]*Credential{}, issued: map[string]caller{}, codes: map[string]signIn{}}
	for _, t := range tenants {
		e.tenants[t.ID] = t.Credential
	}
	return e
}

func (e *entra) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metadata/endpoints", func(w http.ResponseWriter, _ *http.Request) { e.cloudMetadata().send(w) })
	for pattern, handle := range map[string]func(tenantID string, r *http.Request) *reply{
		"GET /{tenant}/v2.0/.well-known/openid-configuration": func(id string, _ *http.Request) *reply { return e.discovery(id, true) },
		"GET /{tenant}/.well-known/openid-configuration":      func(id string, _ *http.Request) *reply { return e.discovery(id, false) },
		"GET /{tenant}/discovery/v2.0/keys":                   e.publishedKeys,
		"GET /{tenant}/oauth2/v2.0/authorize":                 e.authorize,
		"POST /{tenant}/oauth2/v2.0/token":                    e.token,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			id := strings.ToLower(r.PathValue("tenant"))
			if _, known := e.tenants[id]; !known && !anyTenant(id) {
				oauthFailure(http.StatusBadRequest, "invalid_tenant", 90002, "Tenant '%s' not found.", id).send(w)
				return
			}
			handle(id, r).send(w)
		})
	}
	return mux
}

func anyTenant(id string) bool { return id == "common" || id == "organizations" }

func oauthFailure(status int, kind string, code int, format string, args ...any) *reply {
	return answer(status, claims{
		"error": kind, "error_description": fmt.Sprintf("AADSTS%d: ", code) + fmt.Sprintf(format, args...),
		"error_codes": []int{code}, "correlation_id": uuid.NewString(),
	})
}

func (e *entra) issuer(tenantID string, v2 bool) string {
	if anyTenant(tenantID) {
		tenantID = "{tenantid}"
	}
	if v2 {
		return e.url + "/" + tenantID + "/v2.0"
	}
	return e.url + "/" + tenantID + "/"
}

func (e *entra) discovery(tenantID string, v2 bool) *reply {
	base := e.url + "/" + tenantID
	return answer(http.StatusOK, claims{
		"issuer":                                e.issuer(tenantID, v2),
		"authorization_endpoint":                base + "/oauth2/v2.0/authorize",
		"token_endpoint":                        base + "/oauth2/v2.0/token",
		"jwks_uri":                              base + "/discovery/v2.0/keys",
		"response_types_supported":              []string{"code"},
		"subject_types_supported":               []string{"public"},
		"id_token_signing_alg_values_supported": []string{"RS256"},
		"code_challenge_methods_supported":      []string{"S256"},
	})
}

func (e *entra) publishedKeys(string, *http.Request) *reply {
	var set jose.JSONWebKeySet
	for _, key := range e.signingKeys() {
		set.Keys = append(set.Keys, key.Public())
	}
	return answer(http.StatusOK, set)
}

// cloudMetadata is how Terraform learns a cloud's endpoints. It takes any other
// tenant or identity provider for Azure Stack, and refuses it.
func (e *entra) cloudMetadata() *reply {
	return answer(http.StatusOK, claims{
		"name": "AzureSimulator", "resourceManager": e.url + "/", "microsoftGraphResourceId": e.url + "/",
		"suffixes": claims{"storage": "storage.invalid", "keyVaultDns": "vault.invalid"},
		"authentication": claims{
			"loginEndpoint": e.url, "audiences": []string{e.url + "/"}, "tenant": "common", "identityProvider": "AAD",
		},
	})
}

type tokenAnswer struct {
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
	AccessToken string `json:"access_token"`
	IDToken     string `json:"id_token,omitempty"`
}

func (t tokenAnswer) reply(err error) *reply {
	if err != nil {
		return oauthFailure(http.StatusInternalServerError, "server_error", 50000, "%v", err)
	}
	t.TokenType, t.ExpiresIn = "Bearer", int(tokenLife.Seconds())
	return answer(http.StatusOK, t).with("Cache-Control", "no-store")
}

func (e *entra) token(tenantID string, r *http.Request) *reply {
	clientID, secret, basic := r.BasicAuth()
	if !basic {
		// The secret also stands in for a federated token.
		clientID, secret = r.PostForm.Get("client_id"), cmp.Or(r.PostForm.Get("client_secret"), r.PostForm.Get("client_assertion"))
	}
	switch grant := r.PostForm.Get("grant_type"); grant {
	case "client_credentials":
		return e.applicationToken(tenantID, clientID, secret, r.PostForm.Get("scope"))
	case "authorization_code":
		return e.redeem(clientID, secret, r.PostForm)
	default:
		return oauthFailure(http.StatusBadRequest, "unsupported_grant_type", 70003, "The grant type '%s' is not supported.", grant)
	}
}

func (e *entra) applicationToken(tenantID, clientID, secret, scope string) *reply {
	app := e.tenants[tenantID]
	if app == nil || !strings.EqualFold(app.ClientID, clientID) {
		return oauthFailure(http.StatusBadRequest, "unauthorized_client", 700016, "The directory '%s' has no application '%s'.", tenantID, clientID)
	}
	if secret != app.ClientSecret {
		return oauthFailure(http.StatusUnauthorized, "invalid_client", 7000215, "The client secret is wrong.")
	}
	audience, _, ok := strings.Cut(scope, "/.default")
	if !ok {
		return oauthFailure(http.StatusBadRequest, "invalid_scope", 1002012, "The scope '%s' must end in /.default.", scope)
	}
	audience = audience[strings.LastIndex(audience, " ")+1:]
	now := e.now()
	holder := caller{tenant: tenantID, principal: app.PrincipalID, client: app.ClientID, expires: now.Add(tokenLife)}
	token, err := e.sign(claims{
		"aud": audience, "iss": e.issuer(tenantID, false), "ver": "1.0", "idtyp": "app", "uti": rand.Text(),
		"tid": tenantID, "oid": app.PrincipalID, "sub": app.PrincipalID, "appid": app.ClientID,
		"iat": now.Unix(), "nbf": now.Unix(), "exp": holder.expires.Unix(),
	})
	if audience = strings.TrimRight(audience, "/"); err == nil && (audience == e.url || slices.Contains(armAudiences, audience)) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.issued[token] = holder
	}
	return tokenAnswer{AccessToken: token}.reply(err)
}
