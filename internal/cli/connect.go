//nolint:bodyclose // client.Decode closes every answer.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/tenantry/tenantry/client"
)

// parallelCalls bounds the calls that one command has open at once.
const parallelCalls = 16

func (s *session) connect() error {
	address := cmp.Or(s.URL, s.Getenv("TENANTRY_URL"))
	if address == "" {
		return errors.New("set TENANTRY_URL, or give --url, to say where the service is")
	}
	token, err := s.tokenSource()
	if err != nil {
		return err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = parallelCalls
	s.api, err = client.New(address, token, client.WithHTTPClient(&http.Client{Transport: transport}))
	return err
}

func (s *session) tokenSource() (client.TokenSource, error) {
	if token := strings.TrimSpace(s.Getenv("TENANTRY_TOKEN")); token != "" {
		return client.StaticToken(strings.TrimPrefix(token, "Bearer ")), nil
	}
	// There is no default scope: a token meant for ARM must never reach the service.
	scope := strings.TrimSpace(s.Getenv("TENANTRY_SCOPE"))
	if scope == "" {
		return nil, exitWith(exitUnavailable, "set TENANTRY_TOKEN or, to use the Azure CLI's login, TENANTRY_SCOPE (such as api://APP-ID/.default)")
	}
	credential, err := azidentity.NewAzureCLICredential(nil)
	if err != nil {
		return nil, err
	}
	var lock sync.Mutex
	var held azcore.AccessToken
	return func(ctx context.Context) (string, error) {
		lock.Lock()
		defer lock.Unlock()
		// The credential would run the Azure CLI for every call.
		if time.Until(held.ExpiresOn) < 2*time.Minute {
			var err error
			if held, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}}); err != nil {
				return "", exitWith(exitUnavailable, "the Azure CLI gave no token; run az login, or set TENANTRY_TOKEN: %s", strings.TrimSpace(err.Error()))
			}
		}
		return held.Token, nil
	}, nil
}

type whoamiCommand struct{}

func (whoamiCommand) Run(s *session) error {
	me, err := client.Decode[client.Me](s.api.GetMe(s.ctx))
	if err != nil {
		return err
	}
	return s.show(me, func() {
		s.fields("Name", me.Name, "Object", me.ObjectID, "Tenant", me.TenantID)
		s.say("")
		table(s, me.Rights, "RULE\tRIGHTS\tTENANTS", func(e client.Entitlement) []any {
			where := strings.TrimSpace(fmt.Sprint(cell(orZero(e.TenantIds)), " ", cell(orZero(e.Labels))))
			if orZero(e.AllTenants) {
				where = "all"
			}
			return []any{e.Rule, e.Rights, where}
		})
	})
}
