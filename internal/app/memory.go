package app

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// roomyHeap is what the heap and the stacks may always grow to before a collection.
	roomyHeap = 64 << 20
	// leastGrowth is by how many percent a large heap may grow.
	leastGrowth = 40
	// paceEvery is short, because a burst of work is given a small heap's room until the next look.
	paceEvery = 20 * time.Millisecond
)

// paceCollector gives a small heap more room than Go's default of twice its size,
// which spends a fifth of a busy replica's time on collecting, and a large heap
// less. A memory limit would do the first too, but starves the process once it
// really needs more. Setting GOGC turns this off.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for ticks, current := time.Tick(paceEvery), 0; ctx.Err() == nil; <-ticks {
		metrics.Read(inUse)
		live := max(inUse[0].Value.Uint64()+inUse[1].Value.Uint64(), roomyHeap/4)
		// In steps, since each change stops the world for a moment.
		if growth := max(int(roomyHeap*100/live)-100, leastGrowth) / 20 * 20; growth != current {
			current = growth
			debug.SetGCPercent(growth)
		}
	}
}
