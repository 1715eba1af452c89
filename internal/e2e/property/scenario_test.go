package property

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/config"
	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/rig"
)

// scenario is one seed's installation, with all that its callers have done.
type scenario struct {
	dice
	t      *testing.T
	suite  *suite
	seed   uint64
	theme  []string
	rules  []oracle.Rule
	rig    *rig.Rig
	users  map[string]*rig.User
	oracle *oracle.Oracle
	watch  *oracle.Watch
	counts *counts

	// asks are by reference, and requests and rollouts oldest first.
	asks     map[string]ask
	requests []*request
	rollouts []*rollout
	// The next operation is likely to go on from these.
	subject        subject
	lastAssignment string
	justPlanted    bool

	// paused has the path of each tenant, and of the installation, that is paused.
	paused []string
	// spoiling says that ARM may fail a call.
	spoiling bool

	observer
	history []string
}

func newScenario(t *testing.T, suite *suite, seed uint64, counts *counts) *scenario {
	s := &scenario{t: t, suite: suite, seed: seed, theme: nth(int(seed), suite.themes...), users: map[string]*rig.User{}, counts: counts, asks: map[string]ask{}}
	s.roll(0)
	s.rules = randomRules(s.dice, s.theme)
	s.oracle, s.watch = oracle.New(s.rules), oracle.NewWatch(suite.doubt, counts.add)
	s.rig = rig.Start(t, rig.Rules(rulesFile(s.rules)), rig.Doubt(suite.doubt),
		rig.Simulator(func(o *azuresim.Options) { o.BucketScale = 100 }),
		rig.Config(func(c *config.Config) {
			// A sweep that nobody asked for would repair things in the middle of another operation.
			c.Timing.SweepEvery = 10 * 365 * 24 * time.Hour
			c.Limits.RatePerSecond, c.Limits.Burst = 100_000, 100_000
		}))
	for _, id := range append([]string{approver}, callers...) {
		s.users[id] = s.rig.AsWith("requester", map[string]any{"oid": id, "name": inWords.Replace(id)})
		// Checking every poll against the OpenAPI document would take half of the test's time.
		s.users[id].HTTP = http.DefaultClient
	}
	publishBlueprints(s.users[admin])
	s.observer = newObserver()
	s.oracle.See(s.azure())
	return s
}

// roll gives each operation dice of its own, so that one that goes another way on a slow machine does not change those after it.
func (s *scenario) roll(operation int) {
	s.dice = dice{rand.New(rand.NewPCG(s.seed, uint64(operation)))}
}

// post makes a call that may be refused, and reports whether it was accepted. If so it decodes the answer.
func (s *scenario) post(caller, path string, body, answer any) bool {
	got := s.users[caller].Do(http.MethodPost, path, body)
	// A plan waits only so long for its share of ARM's budget.
	for deadline := time.Now().Add(patience); got.Status == http.StatusTooManyRequests && time.Now().Before(deadline); {
		time.Sleep(200 * time.Millisecond)
		got = s.users[caller].Do(http.MethodPost, path, body)
	}
	sent := ""
	if body != nil {
		sent = encode(body)
	}
	if got.Status < http.StatusMultipleChoices {
		s.note("%s: POST %s %s", caller, path, sent)
		require.NoError(s.t, json.Unmarshal(got.Body, answer))
		return true
	}
	var problem struct{ Code, Detail string }
	require.NoError(s.t, json.Unmarshal(got.Body, &problem))
	s.note("%s: POST %s %s is refused: %s, %.200s", caller, path, sent, problem.Code, problem.Detail)
	s.counts.add("refused as " + problem.Code)
	if got.Status == http.StatusBadRequest || got.Status == http.StatusInternalServerError || (got.Status > http.StatusInternalServerError && !s.spoiling) {
		s.fail(fmt.Sprintf("the answer was %d: %s", got.Status, got.Body))
	}
	return false
}

// settle has the oracle check what has happened.
func (s *scenario) settle() { s.suite.settle(s) }

func (s *scenario) note(format string, values ...any) {
	s.history = append(s.history, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, values...))
}

// fail ends the seed with what is needed to understand the failure and to run it again.
func (s *scenario) fail(violations ...string) {
	var rules []string
	for _, rule := range s.rules[1:] {
		rules = append(rules, fmt.Sprintf("%+v", rule))
	}
	s.t.Fatal(inWords.Replace(fmt.Sprintf("seed %d: %s\n\nThe rules, in which [] is all:\n%s\n\nWhat led to it:\n%s\n\nTo run it again: go test ./internal/e2e/property -run %[6]s -seed %[1]d -seeds 1 -operations %[5]d -history 1000",
		s.seed, strings.Join(violations, "\n"), strings.Join(rules, "\n"), strings.Join(s.history[max(0, len(s.history)-*history):], "\n"), s.suite.operationsEach(), strings.Split(s.t.Name(), "/")[0])))
}
