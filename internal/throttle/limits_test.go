package throttle

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

const bySubscription, byTenant, byPrincipal = 0, 1, 2

// model runs steps of two calls against a provider, on a clock of its own.
type model struct {
	now    time.Time
	limits map[string]*Limit
	// refuses is the provider. It returns its Retry-After, or 0.
	refuses       func(Call) time.Duration
	steps         []*step
	sent, refused int
	finished      int
}

type step struct {
	Call
	at   time.Time
	done bool
}

func newModel() *model { return &model{now: time.Unix(1e9, 0), limits: map[string]*Limit{}} }

func (m *model) allow(perMinute, by int) {
	buckets := map[string]*rate.Limiter{}
	m.refuses = func(call Call) time.Duration {
		key := call.Keys[by]
		if buckets[key] == nil {
			buckets[key] = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		}
		if bucket := buckets[key]; !bucket.AllowN(m.now, 1) {
			return time.Duration(math.Ceil((1-bucket.TokensAt(m.now))/float64(bucket.Limit()))) * time.Second
		}
		return 0
	}
}

func (m *model) add(tenant, subscription int, priority Priority) *step {
	s := &step{Call: Call{Keys: [3]string{fmt.Sprint(tenant, "/", subscription), fmt.Sprint(tenant), "principal"}, Priority: priority}, at: m.now}
	at, _ := slices.BinarySearchFunc(m.steps, m.now.Add(1), compareTime)
	m.steps = slices.Insert(m.steps, at, s)
	return s
}

func compareTime(s *step, t time.Time) int { return s.at.Compare(t) }

func (m *model) limitsOf(call Call) (ls Limits) {
	for i, key := range call.Keys {
		if m.limits[key] == nil {
			m.limits[key] = &Limit{}
		}
		ls[i] = m.limits[key]
	}
	return ls
}

func (m *model) run(d time.Duration) {
	end := m.now.Add(d)
	for len(m.steps) > 0 && m.steps[0].at.Before(end) {
		s := m.steps[0]
		m.now, m.steps = s.at, m.steps[1:]
		if wait := m.try(s); !s.done {
			s.at = m.now.Add(wait)
			at, _ := slices.BinarySearchFunc(m.steps, s.at.Add(1), compareTime)
			m.steps = slices.Insert(m.steps, at, s)
		}
	}
	m.now = end
}

// try makes a step's next call. A step that is held or refused starts again from its first,
// except that a delete is not sent again for the read that follows it.
func (m *model) try(s *step) time.Duration {
	ls, call := m.limitsOf(s.Call), s.Call
	s.Begun = s.Begun && s.Priority == Ending
	if wait := ls.Take(m.now, call); wait > 0 {
		return wait
	}
	m.sent++
	if wait := m.refuses(call); wait > 0 {
		m.refused++
		ls.Refused(m.now, call, m.now, wait)
		return wait
	}
	if s.Begun, s.done = true, call.Begun; s.done {
		m.finished++
	}
	return 100 * time.Millisecond
}

func TestCallsSettleNearTheProvidersRateWhateverItCountsBy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ by, perMinute, tenants, subscriptions, buckets int }{
		{byPrincipal, 120, 333, 1, 1}, {byPrincipal, 120, 1, 1, 1}, {byPrincipal, 120, 5, 1, 1}, {byPrincipal, 120, 3, 10, 1},
		{byPrincipal, 600, 333, 1, 1}, {byPrincipal, 60, 333, 1, 1},
		{byTenant, 120, 1, 40, 1}, {byTenant, 120, 5, 20, 5}, {byTenant, 120, 5, 2, 5},
		{bySubscription, 120, 1, 1, 1}, {bySubscription, 120, 1, 8, 8}, {bySubscription, 120, 8, 1, 8},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			m := newModel()
			m.allow(c.perMinute, c.by)
			for n := range 8 * c.perMinute * c.buckets {
				m.add(n%c.tenants, n/c.tenants%c.subscriptions, Queued)
			}
			m.run(time.Minute)
			m.sent, m.refused, m.finished = 0, 0, 0
			const minutes = 5
			for n := range minutes * 3 {
				expiry := m.add(n%c.tenants, 0, Ending)
				m.run(5 * time.Second)
				require.True(t, expiry.done, "expiry %d", n)
				m.run(15 * time.Second)
			}
			used, refused := float64(2*m.finished)/float64(minutes*c.perMinute*c.buckets), float64(m.refused)/float64(m.sent)
			t.Logf("used %.2f, refused %.3f", used, refused)
			require.Greater(t, used, 0.8)
			require.Less(t, refused, 0.1)
		})
	}
}

func TestSubscriptionsThatAreAlwaysRefusedDoNotKeepOthersSlow(t *testing.T) {
	t.Parallel()
	for _, throttled := range []int{1, 5} {
		m := newModel()
		m.refuses = func(call Call) time.Duration {
			if call.Keys[byTenant] == "99" {
				return 0
			}
			return time.Second
		}
		for n := range 500 {
			m.add(n%throttled, 0, Queued)
		}
		m.run(time.Second)
		if throttled > 1 { // several at once look like the principal's limit, until that has worn off
			m.run(Memory + lately)
		}
		for range 1000 {
			m.add(99, 0, Queued)
		}
		m.run(time.Second)
		require.Equal(t, 1000, m.finished)
	}
}

func TestALimitWearsOff(t *testing.T) {
	t.Parallel()
	m := newModel()
	m.allow(120, byPrincipal)
	for n := range 1000 {
		m.add(n%50, 0, Queued)
	}
	m.run(time.Minute)
	require.Less(t, m.finished, 200)

	m.refuses = func(Call) time.Duration { return 0 }
	m.run(3 * time.Minute)
	require.Equal(t, 1000, m.finished)
	call := m.add(0, 0, Queued).Call
	require.Zero(t, m.limitsOf(call).Take(m.now, call))
	require.False(t, m.limitsOf(call).InForce())
}

func TestRefusalsOfOneBurstLowerTheRateOnce(t *testing.T) {
	t.Parallel()
	m := newModel()
	var ls Limits
	for n := range 50 {
		call, now := m.add(n, 0, Queued).Call, m.now.Add(time.Duration(n)*10*time.Millisecond)
		ls = m.limitsOf(call)
		ls.Refused(now, call, now, time.Second)
	}
	require.InDelta(t, firstRate, ls[byPrincipal].Rate, 0)
}

func TestSweepsTakeOnlyWhatStepsLeave(t *testing.T) {
	t.Parallel()
	m := newModel()
	m.allow(120, byPrincipal)
	for i := range 1000 {
		m.add(i%300, 0, Queued)
	}
	m.run(30 * time.Second)
	var sweeps []*step
	for i := range 300 {
		sweeps = append(sweeps, m.add(i, 0, Spare))
	}
	before := m.finished
	m.run(time.Minute)
	swept := len(slices.DeleteFunc(sweeps, func(s *step) bool { return !s.done }))
	require.Less(t, 4*swept, m.finished-before)
}
