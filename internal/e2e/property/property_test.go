// Package property has callers with random narrow rules send random requests while Azure is changed behind their backs, or fails.
// After each operation the package oracle checks what reached Azure against the plans, the records, the rules and the terms.
package property

import (
	"cmp"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/e2e/property/oracle"
	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

var (
	long           = flag.Bool("long", false, "run 120 seeds in place of 6, with twice the operations")
	firstSeed      = flag.Uint64("seed", 1, "the first seed")
	seedCount      = flag.Uint64("seeds", 0, "how many seeds to run")
	operationCount = flag.Int("operations", 0, "how many operations each seed has")
	history        = flag.Int("history", 30, "how many lines of history a failure shows")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// suite is what one test's seeds do, and how that is checked.
type suite struct {
	// themes are the kinds that one seed asks for, each as often as it is listed.
	themes     [][]string
	operations []operation
	// length is how many operations a seed has in a short run.
	length int
	term   func(dice, oracle.Thing) time.Duration
	// doubt is how long Tenantry allows for a write to land late.
	doubt time.Duration
	// interfere is what may happen between a plan and its run.
	interfere func(*scenario) bool
	// settle follows each operation, and finish the last.
	settle, finish func(*scenario)
	// reach is what the seeds together must reach, so that the test cannot pass by doing nothing.
	reach map[string]int
}

func TestRandomCallersGetNoMoreThanPlansShowAndRulesAllow(t *testing.T) {
	(&suite{
		themes: planThemes, operations: planOperations, length: 100, term: seldomTimed, doubt: longTerm, reach: planReach(),
		interfere: (*scenario).tamperOrSubmit, settle: (*scenario).endTurn, finish: (*scenario).letTermsRunOut,
	}).run(t)
}

func TestAccessEndsOrIsOverdueAndOffboardingLasts(t *testing.T) {
	(&suite{
		themes: endingThemes, operations: endingOperations, length: 30, term: oftenTimed, doubt: 4 * lateBy, reach: endingReach(),
		interfere: (*scenario).offboard, settle: (*scenario).restThenLook, finish: (*scenario).resumeAndFinish,
	}).run(t)
}

func seeds() uint64 {
	if *long {
		return cmp.Or(*seedCount, 120)
	}
	return cmp.Or(*seedCount, 6)
}

func (u *suite) operationsEach() int {
	if *long {
		return cmp.Or(*operationCount, 2*u.length)
	}
	if testing.Short() {
		return cmp.Or(*operationCount, u.length/3)
	}
	return cmp.Or(*operationCount, u.length)
}

// wanted is what the seeds must reach. With -short they are too few to meet every rare case, so only the common ones count.
func (u *suite) wanted() map[string]int {
	if !testing.Short() {
		return u.reach
	}
	common := map[string]int{}
	for name, fewest := range u.reach {
		if fewest >= 25 {
			common[name] = fewest / 6
		}
	}
	return common
}

// mostExtraRounds bounds the seeds that are added when too little was reached, as when a busy machine lets a term run out early.
const mostExtraRounds = 3

func (u *suite) run(t *testing.T) {
	counted := &counts{byName: map[string]int{}}
	defer func() { t.Log(counted) }()
	u.runSeeds(t, *firstSeed, seeds(), counted)
	// A run of chosen size is for looking into one failure.
	if *seedCount > 0 || *operationCount > 0 {
		return
	}
	next, round := *firstSeed+seeds(), uint64(len(u.themes))
	for extra := 0; !t.Failed() && len(counted.missed(u.wanted())) > 0; extra, next = extra+1, next+round {
		require.Less(t, extra, mostExtraRounds, "the seeds reached too little of: %q", counted.missed(u.wanted()))
		u.runSeeds(t, next, round, counted)
	}
}

// runSeeds returns once all have ended.
func (u *suite) runSeeds(t *testing.T, first, count uint64, counted *counts) {
	t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := newScenario(t, u, seed, counted)
				for operation := 1; operation <= u.operationsEach(); operation++ {
					s.roll(operation)
					s.note("Operation %d", operation)
					s.step()
				}
				u.finish(s)
			})
		}
	})
}
