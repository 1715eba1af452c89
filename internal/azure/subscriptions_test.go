package azure

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/armid"
	"github.com/tenantry/tenantry/internal/azuresim"
)

func TestHome(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	for _, row := range []struct {
		tenant, scope, code string
		calls               int
	}{
		{"contoso", contosoSub, "", 1},
		{"contoso", contosoSub + "/resourceGroups/rg-app", "", 0},
		// The same token has just seen it, which is no evidence for these tenants.
		{"fabrikam", contosoSub, CodeWrongTenant, 1},
		{"home", contosoSub, CodeWrongTenant, 1},
		{"tailspin", contosoSub, CodeSubscriptionNotVisible, 1},
		{"tailspin", contosoSub, CodeSubscriptionNotVisible, 1},
		{"tailspin", "/subscriptions/" + uuid.NewString(), CodeSubscriptionNotVisible, 1},
		{"contoso", platform, CodeWrongTenant, 0},
		{"contoso", "/", CodeWrongTenant, 0},
		{"home", platform, "", 0},
	} {
		w.ClearCalls()
		_, err := w.client(row.tenant).Home(RevealWrongTenant(t.Context()), scopeOf(row.scope))
		require.Len(t, w.Calls(), row.calls, row)
		if row.code == "" {
			require.NoError(t, err, row)
			continue
		}
		require.Equal(t, row.code, failed(t, err).Code, row)
		require.NotContains(t, err.Error(), w.tenants["contoso"].ID.String())
	}
}

func TestARejectedTokenSaysNothingOfAHome(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	w.answer(http.StatusUnauthorized, "ExpiredAuthenticationToken", nil)
	_, err := w.client("tailspin").Home(t.Context(), scopeOf(tailspinSub))
	require.Equal(t, Credential, failed(t, err).Cause)
}

func TestOldEvidenceOfAHomeIsNotBelieved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{}, Options{HomeLifetime: time.Nanosecond})
	home, err := w.client("contoso").Home(t.Context(), scopeOf(contosoSub))
	require.NoError(t, err)
	require.Equal(t, "contoso-1", home.DisplayName)
	require.NoError(t, w.MoveSubscription(home.ID.String(), w.tenants["woodgrove"].ID.String()))
	_, err = w.client("contoso").Home(RevealWrongTenant(t.Context()), scopeOf(contosoSub))
	require.Equal(t, CodeWrongTenant, failed(t, err).Code)
}

func TestManyHomesTakeOneList(t *testing.T) {
	t.Parallel()
	const customers = 1000
	w := newWorld(t, azuresim.Options{Customers: customers}, Options{HomeLifetime: time.Hour})
	fleet := w.Tenants()[5:]
	together(t, customers, func(i int) error {
		_, err := w.client(fleet[i].Name).Home(t.Context(), scopeOf("/subscriptions/"+fleet[i].Subscriptions[0]))
		return err
	})
	require.LessOrEqual(t, len(w.Calls()), 10)

	w.ClearCalls()
	_, err := w.client("fabrikam").Home(t.Context(), scopeOf(fabrikamSub))
	require.Equal(t, CodeSubscriptionNotVisible, failed(t, err).Code)
	require.Equal(t, 1, w.callsTo(fabrikamSub), "what the list lacks is asked for")
}

func TestOneLongListServesEachTenantInIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, azuresim.Options{Customers: longList}, Options{HomeLifetime: time.Hour})
	_, err := w.client("home").VisibleSubscriptions(t.Context())
	require.NoError(t, err)
	w.ClearCalls()
	for _, customer := range w.Tenants()[5:] {
		own, err := w.client(customer.Name).RecentSubscriptions(t.Context())
		require.NoError(t, err)
		require.Len(t, own, 1)
		require.Equal(t, customer.Subscriptions[0], own[0].ID.String())
	}
	require.Empty(t, w.Calls())

	_, err = w.client("fabrikam").RecentSubscriptions(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, w.Calls(), "a tenant that the list lacks may be new")
}

func TestWhoAsksDuringAListingGetsTheNext(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	var listings atomic.Int32
	arrived, release := make(chan struct{}), make(chan struct{})
	w.script(true, func(rw http.ResponseWriter, _ *http.Request) {
		if listings.Add(1) == 1 {
			close(arrived)
			<-release
			_, _ = rw.Write([]byte(`{"value":[]}`))
			return
		}
		_, _ = rw.Write(jsonf(`{"value":[{"subscriptionId":%q,"tenantId":%q}]}`, uuid.New(), w.tenants["contoso"].ID))
	})
	first, cancel := context.WithCancel(t.Context())
	go func() {
		<-arrived
		cancel()
	}()
	_, err := w.client("home").Subscriptions(first)
	require.ErrorIs(t, err, context.Canceled)

	const callers = 50
	var waiting sync.WaitGroup
	waiting.Add(callers)
	go func() {
		waiting.Wait()
		close(release)
	}()
	found := make([][]Subscription, callers)
	together(t, callers, func(i int) (err error) {
		found[i], err = w.client("contoso").Subscriptions(watched{t.Context(), sync.OnceFunc(waiting.Done)})
		return err
	})
	for _, own := range found {
		require.Len(t, own, 1)
	}
	require.EqualValues(t, 2, listings.Load())
}

// watched is a context that tells when its holder begins to wait.
type watched struct {
	context.Context
	waits func()
}

func (c watched) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

func TestASharedReadOutlivesItsFirstCaller(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	arrived, release := make(chan struct{}, 100), make(chan struct{})
	w.script(true, func(rw http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-release
		_, _ = rw.Write(jsonf(`{"subscriptionId":%q,"tenantId":%q}`, strings.TrimPrefix(r.URL.Path, "/subscriptions/"), homeTenant))
	})
	client := w.client("home")
	first, cancel := context.WithCancel(t.Context())
	go func() {
		<-arrived
		cancel()
	}()
	_, err := client.Home(first, scopeOf(homeSub))
	require.ErrorIs(t, err, context.Canceled)
	close(release)
	together(t, 50, func(int) error {
		_, err := client.Home(t.Context(), scopeOf(homeSub))
		return err
	})
	require.Empty(t, arrived, "the first call served them all")
}

func TestDelegations(t *testing.T) {
	t.Parallel()
	w := sandbox(t)
	ctx, manager := t.Context(), w.client("fabrikam")
	customer, _ := w.connector.AsCustomer(w.tenants["fabrikam"])
	delegate := func(scope, name string) Ref {
		definition, assignment := refOf(fabrikamSub, armid.RegistrationDefinition, uuid.NewString()), refOf(scope, armid.RegistrationAssignment, uuid.NewString())
		_, err := customer.Put(ctx, definition, jsonf(`{"properties":{"registrationDefinitionName":%q,"managedByTenantId":%q,"authorizations":[{"principalId":%q,"roleDefinitionId":%q}]}}`,
			name, homeTenant, homePrincipal, contributor))
		require.NoError(t, err)
		started, err := customer.Put(ctx, assignment, jsonf(`{"properties":{"registrationDefinitionId":%q}}`, definition.ID))
		require.NoError(t, err)
		require.NotEmpty(t, started.Resume)
		require.Contains(t, string(finish(t, customer, assignment, started).Object), "Succeeded")
		return assignment
	}
	names := func(scope string, maxAge time.Duration) (names []string) {
		delegations, err := manager.Delegations(ctx, scopeOf(scope), maxAge)
		require.NoError(t, err)
		for _, d := range delegations {
			names = append(names, d.Name)
		}
		return names
	}
	group := fabrikamSub + "/resourceGroups/rg-app"
	vault := group + "/providers/Microsoft.KeyVault/vaults/kv-app"
	_, err := manager.Delegations(ctx, scopeOf(vault), time.Hour)
	require.Equal(t, AuthorizationLag, failed(t, err).Cause)

	narrow := delegate(group, "narrow")
	require.Equal(t, []string{"narrow"}, names(vault, time.Hour))
	wide := delegate(fabrikamSub, "wide")
	require.Equal(t, []string{"wide", "narrow"}, names(vault, time.Hour))
	require.Equal(t, []string{"wide"}, names(fabrikamSub+"/resourceGroups/rg-data", time.Hour))
	require.Equal(t, []string{"wide"}, names(fabrikamSub+"/resourceGroups/not-yet", time.Hour))

	w.ClearCalls()
	require.Equal(t, []string{"wide"}, names(fabrikamSub, time.Hour))
	require.Empty(t, w.Calls())
	_, err = manager.EnoughDelegations(ctx, scopeOf(vault), 0, func(found []Delegation) bool { return len(found) > 0 })
	require.NoError(t, err)
	require.Len(t, w.Calls(), 1)

	object, err := customer.Get(ctx, wide)
	require.NoError(t, err)
	delegation, err := ParseDelegation(object)
	require.NoError(t, err)
	require.Equal(t, []any{wide.ID, homeTenant, manager.Tenant(), 1}, []any{delegation.ID, delegation.ManagedBy, delegation.ManageeTenant, len(delegation.Authorizations)})

	removal, err := customer.Delete(ctx, narrow)
	require.NoError(t, err)
	finish(t, customer, narrow, removal)
	require.NotContains(t, names(vault, time.Hour), "narrow")
}
