package rollout

import (
	"encoding/json"

	"github.com/tenantry/tenantry/internal/store"
)

// Each target has its own copy of what is rolled out, so the work in flight is bounded
// by the bytes of its plans. Working on a plan takes several times its size.
const (
	// chunkBytes also keeps a transaction from idling until the database ends it.
	chunkBytes = 2 << 20
	// planningBytes is for six chunks, which keep a few hundred of planning's reads in the air.
	planningBytes = 6 * chunkBytes
	runningBytes  = 24 << 20
)

// fitIn returns how many of a rollout's targets fit in so many bytes, and at least one.
func fitIn(r *store.Rollout, bytes int) int { return max(bytes/max(r.TargetBytes, 1), 1) }

// atOnce is how many of a rollout's targets are held in memory, or in one change, together.
func atOnce(r *store.Rollout) int { return min(max(256/r.BatchSize, 1), 64, fitIn(r, chunkBytes)) }

func sizeOf(value any) int {
	text, _ := json.Marshal(value) // it was built from JSON
	return len(text)
}
