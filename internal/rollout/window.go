package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tenantry/tenantry/internal/api"
	"github.com/tenantry/tenantry/internal/azure"
	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// A rollout starts with few targets in flight and widens with each success,
	// so that a change that fails everywhere reaches few, even in one wave.
	firstTargets, targetsPerSuccess = 32, 16
	// mostWindows bounds the targets that have started, in windows, since those that wait get the change too in the end.
	mostWindows = 4
)

// tenantsWaits say nothing about the change. Any other wait, such as for a principal that is not found, may end in its failure.
var tenantsWaits = []string{
	governance.WaitPaused, governance.WaitHalted, governance.WaitEarlierRequest, string(azure.Throttled), string(azure.Unavailable), string(azure.Credential),
}

// window is how many of a rollout's targets may be under way, and how many are. Those that await their customers do not count.
type window struct {
	// size is what the successes so far allow, and workers what the replica does.
	size, workers int
	// waiting are those of the unfinished that give up their place.
	unfinished, waiting int
	byTenant            map[uuid.UUID]int
}

func (t *turn) window(ctx context.Context, running []*store.RunningTarget) (window, error) {
	r := t.rollout
	w := window{
		size: firstTargets + (r.Counts.Succeeded-r.Unchanged)*targetsPerSuccess + r.Tolerated,
		// Half of the workers are left for single requests.
		workers: min(max(t.Workers/2/r.BatchSize, 1), fitIn(r, runningBytes)), byTenant: map[uuid.UUID]int{},
	}
	for _, target := range running {
		if target.AwaitsCustomer {
			continue
		}
		w.unfinished++
		w.byTenant[target.Tenant]++
		if slices.Contains(tenantsWaits, target.WaitsFor) {
			w.waiting++
		}
	}
	if w.waiting == 0 {
		return w, nil
	}
	installation, err := t.Store.Installation(ctx)
	if installation.Paused || installation.Halted {
		w.waiting = 0 // other targets would only wait too
	}
	return w, err
}

// room is how many more targets may start.
func (w window) room() int {
	return min(min(w.size, w.workers)-(w.unfinished-w.waiting), mostWindows*w.size-w.unfinished)
}

// order returns the positions of the targets that may start, first those of the tenants that have the fewest under way.
// A tenant has no more than the window's size, whether they wait or not.
func (w window) order(pending []store.PendingTarget) []int {
	var turns [][]int
	counts := maps.Clone(w.byTenant)
	for _, target := range pending {
		turn := counts[target.Tenant]
		if counts[target.Tenant]++; turn >= w.size {
			continue
		}
		for len(turns) <= turn {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], target.Position)
	}
	return slices.Concat(turns...)
}

// targetsWaiting says what the running targets wait for, under the reason that most have. It is nil if none waits.
func targetsWaiting(running []*store.RunningTarget) *api.Waiting {
	counts := map[string]int{}
	for _, target := range running {
		if target.WaitsFor != "" && !target.AwaitsCustomer {
			counts[target.WaitsFor]++
		}
	}
	if len(counts) == 0 {
		return nil
	}
	reasons := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	parts := each(reasons, func(reason string) string { return fmt.Sprintf("%d as %s", counts[reason], reason) })
	return &api.Waiting{Reason: reasons[0], Detail: "Targets are waiting: " + strings.Join(parts, ", ") + ". Their requests say more."}
}
