package azuresim

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCallsAreLogged(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, anyone, id := s.as("home"), client{sandbox: s}, fresh(homeSub, typeRoleAssignment)
	home.get(homeSub)
	anyone.delete("/sim/calls").is(204)
	got := home.put("/"+id+"?api-version=2022-04-01", grantOf(someone, roleReader)).is(201)
	require.True(t, isGUID(got.header.Get("x-ms-correlation-request-id")))

	calls := field(anyone.get("/sim/calls").body, "value").([]value)
	require.Len(t, calls, 1)
	delete(calls[0].(obj), "at")
	require.JSONEq(t, string(encode(obj{
		"method": "PUT", "url": "/" + id + "?api-version=2022-04-01", "tenantId": homeTenant, "status": 201, "body": grantOf(someone, roleReader),
	})), string(encode(calls[0])))
}

func TestPlantingAndRemoving(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	anyone, id := client{sandbox: s}, fresh(tailspinSub+vault, typeRoleAssignment)
	anyone.put("/sim/resources", with(grantOf(someone, roleReader), "id", id)).is(204)
	require.Equal(t, tailspinSub+vault, s.as("tailspin").get(id).is(200).text("properties", "scope"))
	require.Contains(t, anyone.get("/sim/resources?type=microsoft.authorization/roleassignments").each("id"), id)
	anyone.delete("/sim/resources?id=" + tailspinSub + rgApp).is(204)
	require.NotContains(t, anyone.get("/sim/resources?type="+typeRoleAssignment).each("id"), id)

	added := "/subscriptions/" + someone
	anyone.put("/sim/resources", obj{"id": added + rgApp}).fails(400, "InvalidControl")
	anyone.put("/sim/resources", obj{"id": added, "tenantId": tailspinTenant}).is(204)
	require.Contains(t, s.as("tailspin").get("/subscriptions").each("id"), added)
	anyone.delete("/sim/resources?id=" + added).is(204)
	require.NotContains(t, s.as("tailspin").get("/subscriptions").each("id"), added)
	anyone.put("/sim/resources", obj{"name": "no id"}).fails(400, "InvalidControl")
	anyone.do(http.MethodPost, "/sim/faults", obj{"staus": 500}).fails(400, "InvalidControl")
}

func TestFaults(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, anyone := s.as("home"), client{sandbox: s}
	for _, tc := range []struct {
		fault   obj
		status  int
		applied bool
	}{
		{obj{"status": 503}, 503, false},
		{obj{"status": 504, "apply": true}, 504, true},
		{obj{"drop": true}, 0, false},
		{obj{"drop": true, "apply": true}, 0, true},
		{obj{"delayMs": 1}, 201, true},
	} {
		id := fresh(homeSub, typePolicyAssignment)
		anyone.do(http.MethodPost, "/sim/faults", with(tc.fault, "method", "put", "urlContains", "policyassignments")).is(204)
		got, err := home.try(http.MethodPut, id, tagPolicy())
		require.Equal(t, tc.status, got.status, tc.fault)
		require.Equal(t, tc.status == 0, err != nil, tc.fault)
		require.Equal(t, tc.applied, home.get(id).status == 200, tc.fault)
	}

	s.AddFault(Fault{Times: 2, Status: 429, Headers: map[string]string{"Retry-After": "7", "Content-Type": "text/html"}, Body: "<p>"})
	s.as("tailspin") // tokens are spared
	for range 2 {
		got := home.get(homeSub).is(429)
		require.Equal(t, []string{"7", "text/html", "<p>"}, []string{got.header.Get("Retry-After"), got.header.Get("Content-Type"), got.raw})
	}
	home.get(homeSub).is(200)
	s.AddFault(Fault{URLContains: "/oauth2/", Status: 500})
	s.form("/"+homeTenant+"/oauth2/v2.0/token", url.Values{}).is(500)
}

func TestALateCallTakesEffectAfterItWasDropped(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home := s.as("home")
	for _, after := range []int{3_600_000, 1} {
		s.AddFault(Fault{ApplyAfterMs: after})
		_, err := home.try(http.MethodPut, fresh(homeSub, typePolicyAssignment), tagPolicy())
		require.Error(t, err)
	}
	require.Eventually(t, func() bool { return len(s.Resources(typePolicyAssignment)) == 1 }, time.Minute, time.Millisecond)
}

func TestFaultRatesAreSeeded(t *testing.T) {
	t.Parallel()
	spoiled := func(seed uint64) (calls []int) {
		s := start(t, Options{Seed: seed})
		home := s.as("home")
		s.AddFault(Fault{Times: -1, Rate: 0.25, Status: 500})
		for i := range 100 {
			if home.get(homeSub).status == 500 {
				calls = append(calls, i)
			}
		}
		s.ClearFaults()
		require.Empty(t, s.faults.active)
		return calls
	}
	first := spoiled(1)
	require.InDelta(t, 25, len(first), 12)
	require.Equal(t, first, spoiled(1))
	require.NotEqual(t, first, spoiled(2))
}

func TestBuckets(t *testing.T) {
	t.Parallel()
	s := start(t, Options{})
	home, absent := s.as("home"), fresh(homeSub, typeRoleAssignment)
	first := home.delete(absent).header
	require.Equal(t, "199", first.Get("x-ms-ratelimit-remaining-subscription-deletes"))
	require.Equal(t, "2999", first.Get("x-ms-ratelimit-remaining-subscription-global-deletes"))
	for range 199 {
		home.delete(absent).is(204)
	}
	require.Equal(t, "1", home.delete(absent).fails(429, "SubscriptionRequestsThrottled").header.Get("Retry-After"))
	require.Equal(t, "249", home.get(homeSub).header.Get("x-ms-ratelimit-remaining-subscription-reads"))
	require.Equal(t, "249", home.get(platform).header.Get("x-ms-ratelimit-remaining-tenant-reads"))
	home.delete(fresh(contosoSub, typeRoleAssignment)).is(204)
	s.advance(time.Second)
	require.Equal(t, "9", home.delete(absent).header.Get("x-ms-ratelimit-remaining-subscription-deletes"))

	limited := start(t, Options{Readings: Readings{AuthorizationCallsPerMinute: 1}}).as("home")
	limited.get(absent).is(404)
	require.Equal(t, "60", limited.get(absent).fails(429, "ResourceRequestsThrottled").header.Get("Retry-After"))
	limited.get(homeSub).is(200)
}

func TestWhatTheProviderCountsBy(t *testing.T) {
	t.Parallel()
	for readings, want := range map[Readings][]int{
		{AuthorizationCallsPerMinute: 1}:                                          {404, 429, 429, 429},
		{AuthorizationCallsPerMinute: 1, AuthorizationCountsByTenant: true}:       {404, 429, 429, 404},
		{AuthorizationCallsPerMinute: 1, AuthorizationCountsBySubscription: true}: {404, 429, 404, 404},
	} {
		home := start(t, Options{Readings: readings}).as("home")
		var got []int
		for _, scope := range []string{homeSub, homeSub, "/subscriptions/aaaaaaaa-1111-4000-8000-000000000002", contosoSub} {
			got = append(got, home.get(fresh(scope, typePolicyAssignment)).status)
		}
		require.Equal(t, want, got, "%+v", readings)
	}
}

func TestLatencyModes(t *testing.T) {
	t.Parallel()
	read, grant := &call{method: http.MethodGet}, &call{method: http.MethodPut, path: parsePath(fresh("", typeRoleAssignment))}
	fixed, err := Options{Latency: LatencyFixed}.timing()
	require.NoError(t, err)
	require.Equal(t, []time.Duration{100 * time.Millisecond, 400 * time.Millisecond, time.Second}, []time.Duration{fixed.of(read), fixed.of(grant), fixed.operation})
	azure, err := Options{Latency: LatencyAzure}.timing()
	require.NoError(t, err)
	require.InDelta(t, 4.5, azure.of(grant).Seconds(), 1.5)
	_, err = Start(Options{Latency: "slow"})
	require.ErrorContains(t, err, "none, fixed or azure")
	_, err = Start(Options{CatalogDir: t.TempDir()})
	require.ErrorContains(t, err, "role-definitions.jsonl.gz")
}
