package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/auth"
	"github.com/tenantry/tenantry/internal/governance"
)

const (
	attemptLife = 10 * time.Minute
	maxNext     = 1000

	attemptCookie cookie[attempt] = "sign-in"
)

// attempt is a sign-in that has gone to Entra and not yet come back.
type attempt struct {
	State, Nonce, Verifier string
	// Directory is a tenant's id, or Entra's word for the user's own.
	Directory string
	Next      string
}

func (c *console) oauth(directory string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, RedirectURL: c.PublicURL + Path + "/callback", Scopes: []string{oidc.ScopeOpenID, "profile"},
		Endpoint: oauth2.Endpoint{
			AuthURL: c.Entra.Address(directory) + "/oauth2/v2.0/authorize", TokenURL: c.Entra.Address(directory) + "/oauth2/v2.0/token", AuthStyle: oauth2.AuthStyleInParams,
		},
	}
}

// signInURL is absolute, so that the attempt's cookie is set on the host that Entra returns to.
func (c *console) signInURL(next string) string {
	return c.PublicURL + Path + "/sign-in?" + url.Values{"next": {next}}.Encode()
}

func (v *visit) signIn() error {
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Directory: "organizations", Next: ownPage(v.query("next"))}
	if named := v.query("tenant"); named != "" {
		tenant, err := armid.ParseGUID(named)
		if err != nil || !slices.Contains(v.Tenants, tenant) {
			return notSignedIn("That is not the id of a tenant whose users may sign in here.")
		}
		a.Directory = tenant.String()
	} else if len(v.Tenants) == 1 {
		a.Directory = v.Tenants[0].String()
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)}
	if hint := v.query("login_hint"); hint != "" {
		options = append(options, oauth2.SetAuthURLParam("login_hint", hint))
	}
	if v.query("choose") != "" {
		options = append(options, oauth2.SetAuthURLParam("prompt", "select_account"))
	}
	if err := attemptCookie.set(v.cookies, v.w, a, time.Now().Add(attemptLife)); err != nil {
		return err
	}
	return v.redirect(v.oauth(a.Directory).AuthCodeURL(a.State, options...))
}

// ownPage returns next if it is a page of the console, and otherwise the first page.
func ownPage(next string) string {
	link, err := url.Parse(next)
	if err != nil || len(next) > maxNext || link.Host != "" || !strings.HasPrefix(path.Clean(link.Path), Path+"/") {
		return Path + "/"
	}
	return (&url.URL{Path: path.Clean(link.Path), RawQuery: link.Query().Encode()}).String()
}

func (v *visit) callback() error {
	a, ok := attemptCookie.get(v.cookies, v.r)
	if !ok || v.query("state") != a.State {
		return notSignedIn("This sign-in took too long, or was started in another tab or browser.")
	}
	attemptCookie.clear(v.cookies, v.w)
	caller, err := v.redeem(v.ctx, a, v.r.URL.Query())
	if err != nil {
		v.Logger.WarnContext(v.ctx, "a console sign-in failed", "error", err)
		return notSignedIn("Entra did not confirm a user of a tenant that may sign in here. The service's log says why.")
	}
	if err := v.beginSession(caller); err != nil {
		return err
	}
	return v.redirect(a.Next)
}

// redeem trades the code in Entra's answer for an ID token, and returns its holder.
func (c *console) redeem(ctx context.Context, a attempt, answer url.Values) (governance.Caller, error) {
	if code := answer.Get("error"); code != "" {
		return governance.Caller{}, fmt.Errorf("%.50s: %.500s", code, answer.Get("error_description"))
	}
	ctx = oidc.ClientContext(ctx, c.client)
	tokens, err := c.oauth(a.Directory).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return governance.Caller{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	return c.holder(ctx, raw, a.Nonce)
}

// holder verifies an ID token against the keys of the tenant that it names, which must be a configured one.
func (c *console) holder(ctx context.Context, raw, nonce string) (none governance.Caller, err error) {
	signed, err := jwt.ParseSigned(raw, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return none, err
	}
	var claims auth.Claims
	if err := signed.UnsafeClaimsWithoutVerification(&claims); err != nil {
		return none, err
	}
	if !slices.Contains(c.Tenants, claims.TenantID) {
		return none, fmt.Errorf("the user's tenant %s is not in console.tenantIds", claims.TenantID)
	}
	// Sign-ins are rare, so the keys are fetched for each, and a withdrawn one never counts.
	provider, err := oidc.NewProvider(ctx, c.Entra.Address(claims.TenantID.String())+"/v2.0")
	if err != nil {
		return none, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return none, err
	}
	if token.Nonce != nonce {
		return none, errors.New("the ID token has another sign-in's nonce")
	}
	return claims.Caller()
}

func notSignedIn(detail string) error {
	return governance.Refuse(governance.Unauthenticated, "", "NotSignedIn", "%s", detail)
}

// returnTo is the page whose form was sent after the session's end, if that is what happened.
func (v *visit) returnTo() string {
	if v.r.Method != http.MethodPost {
		return ""
	}
	return v.here()
}
