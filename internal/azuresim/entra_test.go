package azuresim

import (
	"html"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

func (s *sandbox) provider(issuer string) *oidc.Provider {
	provider, err := oidc.NewProvider(oidc.ClientContext(s.t.Context(), s.Client()), s.URL()+issuer)
	require.NoError(s.t, err)
	return provider
}

func (s *sandbox) verify(issuer, audience, token string) (claims, error) {
	verified, err := s.provider(issuer).Verifier(&oidc.Config{ClientID: audience}).Verify(s.t.Context(), token)
	if err != nil {
		return nil, err
	}
	var payload claims
	return payload, verified.Claims(&payload)
}

func TestUserTokensVerifyInBothVersions(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	for version, issuer := range map[string]string{"2.0": "/" + tailspinTenant + "/v2.0", "1.0": "/" + tailspinTenant + "/"} {
		got := client{sandbox: s}.do(http.MethodPost, "/sim/tokens", obj{"user": "approver", "claims": obj{"ver": version, "scp": nil}})
		payload, err := s.verify(issuer, Audience, got.is(200).text("token"))
		require.NoError(t, err)
		require.Equal(t, "dddddddd-3333-4000-8000-000000000002", payload["oid"])
		require.NotContains(t, payload, "scp")
	}
	_, err := s.Token("nobody", nil)
	require.ErrorContains(t, err, "no user")
}

func TestASecondRotationRetiresAKey(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	token, err := s.Token("admin", nil)
	require.NoError(t, err)
	for _, published := range []bool{true, false} {
		s.RotateKeys()
		_, err = s.verify("/"+homeTenant+"/v2.0", Audience, token)
		require.Equal(t, published, err == nil, err)
	}
}

func TestARMTakesOnlyItsOwnLiveTokens(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	user, err := s.Token("admin", nil)
	require.NoError(t, err)
	client{sandbox: s}.get(homeSub).fails(401, "AuthenticationFailed")
	client{s, user}.get(homeSub).fails(401, "InvalidAuthenticationToken")
	for _, end := range []func(){s.RevokeTokens, func() { s.advance(time.Hour) }} {
		home := s.as("home")
		home.get(homeSub).is(200)
		end()
		home.get(homeSub).fails(401, "ExpiredAuthenticationToken")
	}
}

func TestSignInWithCodeAndPKCE(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	browser := s.Client()
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	visit := func(address string) response {
		got, err := browser.Get(address)
		require.NoError(t, err)
		defer got.Body.Close()
		return s.received(got)
	}
	config := oauth2.Config{ClientID: ConsoleClientID, Endpoint: s.provider("/" + homeTenant + "/v2.0").Endpoint(), RedirectURL: "http://127.0.0.1/back"}
	verifier, ctx := oauth2.GenerateVerifier(), oidc.ClientContext(t.Context(), browser)
	signIn := func() string {
		page := visit(config.AuthCodeURL(`"><b>`, oauth2.S256ChallengeOption(verifier), oidc.Nonce("n"))).is(200)
		require.NotContains(t, page.raw, "<b>")
		link := html.UnescapeString(rx(`id="user-requester" href="([^"]*)"`).FindStringSubmatch(page.raw)[1])
		back, err := url.Parse(visit(config.Endpoint.AuthURL + link).is(302).header.Get("Location"))
		require.NoError(t, err)
		require.Equal(t, `"><b>`, back.Query().Get("state"))
		return back.Query().Get("code")
	}

	code := signIn()
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	require.NoError(t, err)
	payload, err := s.verify("/"+tailspinTenant+"/v2.0", ConsoleClientID, tokens.Extra("id_token").(string))
	require.NoError(t, err)
	require.Subset(t, payload, claims{"nonce": "n", "tid": tailspinTenant, "name": "requester", "oid": users[3].ObjectID})

	_, err = config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	require.ErrorContains(t, err, "AADSTS70008")
	_, err = config.Exchange(ctx, signIn(), oauth2.VerifierOption(oauth2.GenerateVerifier()))
	require.ErrorContains(t, err, "AADSTS501481")
	visit(config.AuthCodeURL("no PKCE")).is(400)
	config.RedirectURL = "https://elsewhere.invalid/"
	visit(config.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier))).is(400)
}
