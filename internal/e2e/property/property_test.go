// Package property has callers with random narrow rules send random requests while Azure is changed behind their backs.
// After each operation the package oracle checks what reached Azure against the plans, the records and the rules.
package property

import (
	"cmp"
	"flag"
	"fmt"
	"testing"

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

func TestRandomCallersGetNoMoreThanPlansShowAndRulesAllow(t *testing.T) {
	counted := &counts{byName: map[string]int{}}
	// This runs once all the seeds have.
	t.Cleanup(func() {
		t.Log(counted)
		// A run of chosen size is for looking into one failure.
		if missed := counted.missed(); len(missed) > 0 && !t.Failed() && *seedCount == 0 && *operationCount == 0 {
			t.Errorf("the seeds never reached: %q", missed)
		}
	})
	for seed := *firstSeed; seed < *firstSeed+seeds(); seed++ {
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
}
