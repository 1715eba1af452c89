package azuresim

import (
	"bytes"
	"crypto/rand"
	"errors"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
)

// The web console's registration. It may redirect to any loopback address, and
// works as a public client or with the secret.
const (
	ConsoleClientID     = "tenantry-console"
	ConsoleClientSecret = "sandbox-console-secret"
)

// signIn is what an authorization code stands for.
type signIn struct {
	user                       User
	redirect, challenge, nonce string
	expires                    time.Time
}

var signInPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to the sandbox</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 22rem; margin: 12vh auto; padding: 0 1rem }
a { display: block; margin: .5rem 0; padding: .75rem 1rem; border: 1px solid GrayText; border-radius: .5rem; color: inherit; text-decoration: none }
a:hover, a:focus { border-color: LinkText; color: LinkText }
</style>
<main><h1>Sign in</h1><p>This is the sandbox's stand-in for Microsoft Entra. Pick a user.</p>
{{range .}}<a id="user-{{.Name}}" href="{{.Link}}">{{.Name}}</a>
{{end}}</main></html>`))

// authorize offers the users, or signs in the one that login_hint names.
func (e *entra) authorize(_ string, r *http.Request) *reply {
	query := r.URL.Query()
	redirect, err := url.Parse(query.Get("redirect_uri"))
	switch {
	case query.Get("client_id") != ConsoleClientID:
		return oauthFailure(http.StatusBadRequest, "unauthorized_client", 700016, "Only the client '%s' signs users in.", ConsoleClientID)
	case err != nil || redirect.Hostname() != "localhost" && !net.ParseIP(redirect.Hostname()).IsLoopback():
		return oauthFailure(http.StatusBadRequest, "invalid_request", 50011, "The redirect_uri must be a loopback address.")
	case query.Get("response_type") != "code":
		return oauthFailure(http.StatusBadRequest, "unsupported_response_type", 700054, "The response_type must be 'code'.")
	case query.Get("code_challenge_method") != "S256" || query.Get("code_challenge") == "":
		return oauthFailure(http.StatusBadRequest, "invalid_request", 9002325, "PKCE with S256 is required.")
	}
	user, chosen := userNamed(query.Get("login_hint"))
	if !chosen {
		return offerUsers(query)
	}
	code := rand.Text()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.codes[code] = signIn{user, query.Get("redirect_uri"), query.Get("code_challenge"), query.Get("nonce"), e.now().Add(10 * time.Minute)}
	back := redirect.Query()
	back.Set("code", code)
	back.Set("state", query.Get("state"))
	redirect.RawQuery = back.Encode()
	return (&reply{status: http.StatusFound}).with("Location", redirect.String())
}

func offerUsers(query url.Values) *reply {
	type choice struct{ Name, Link string }
	var choices []choice
	for _, user := range users {
		query.Set("login_hint", user.Name)
		choices = append(choices, choice{user.Name, "?" + query.Encode()})
	}
	var page bytes.Buffer
	if err := signInPage.Execute(&page, choices); err != nil {
		panic(err)
	}
	return (&reply{status: http.StatusOK, body: page.Bytes()}).with("Content-Type", "text/html; charset=utf-8")
}

// redeem trades a code, once, for tokens from the user's own tenant.
func (e *entra) redeem(clientID, secret string, form url.Values) *reply {
	if clientID != ConsoleClientID || secret != "" && secret != ConsoleClientSecret {
		return oauthFailure(http.StatusUnauthorized, "invalid_client", 7000215, "The client or its secret is wrong.")
	}
	e.mu.Lock()
	pending := e.codes[form.Get("code")]
	delete(e.codes, form.Get("code"))
	e.mu.Unlock()
	switch {
	case !e.now().Before(pending.expires):
		return oauthFailure(http.StatusBadRequest, "invalid_grant", 70008, "The code is unknown, used or expired.")
	case form.Get("redirect_uri") != pending.redirect:
		return oauthFailure(http.StatusBadRequest, "invalid_grant", 500112, "The redirect_uri is not the one that the code was issued for.")
	case oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) != pending.challenge:
		return oauthFailure(http.StatusBadRequest, "invalid_grant", 501481, "The code_verifier does not match the code_challenge.")
	}
	access, accessErr := e.userToken(pending.user, nil)
	id, idErr := e.userToken(pending.user, claims{"aud": ConsoleClientID, "nonce": pending.nonce, "scp": nil, "azp": nil})
	return tokenAnswer{AccessToken: access, IDToken: id}.reply(errors.Join(accessErr, idErr))
}
