// Package property has callers with random narrow rules send random requests while Azure is changed behind their backs.
// After each operation the package oracle checks what reached Azure against the plans, the records and the rules.
package property

import (
	"cmp"
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantry/tenantry/internal/testing/pgtest"
)

var (
	long           = flag.Bool("long", false, "run 120 seeds of 200 operations, in place of 6 of 100")
	firstSeed      = flag.Uint64("seed", 1, "the first seed")
	seedCount      = flag.Uint64("seeds", 0, "how many seeds to run")
	operationCount = flag.Int("operations", 0, "how many operations each seed has")
	history        = flag.Int("history", 30, "how many lines of history a failure shows")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func seeds() uint64 {
	if *long {
		return cmp.Or(*seedCount, 120)
	}
	return cmp.Or(*seedCount, 6)
}

func operationsEach() int {
	if *long {
		return cmp.Or(*operationCount, 200)
	}
	return cmp.Or(*operationCount, 100)
}

// mostExtraRounds bounds the seeds that are added when too little was reached, as when a busy machine lets a term run out early.
const mostExtraRounds = 3

func TestRandomCallersGetNoMoreThanPlansShowAndRulesAllow(t *testing.T) {
	counted := &counts{byName: map[string]int{}}
	defer func() { t.Log(counted) }()
	runSeeds(t, *firstSeed, seeds(), counted)
	// A run of chosen size is for looking into one failure.
	if *seedCount > 0 || *operationCount > 0 {
		return
	}
	next, round := *firstSeed+seeds(), uint64(len(themes))
	for extra := 0; !t.Failed() && len(counted.missed()) > 0; extra, next = extra+1, next+round {
		require.Less(t, extra, mostExtraRounds, "the seeds reached too little of: %q", counted.missed())
		runSeeds(t, next, round, counted)
	}
}

// runSeeds returns once all have ended.
func runSeeds(t *testing.T, first, count uint64, counted *counts) {
	t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := newScenario(t, seed, counted)
				for operation := 1; operation <= operationsEach(); operation++ {
					s.roll(operation)
					s.note("Operation %d", operation)
					s.step()
				}
				s.letTermsRunOut()
			})
		}
	})
}
