package edge

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// smallBody is the most that is read without asking for room.
	smallBody = 64 << 10
	// roomSize is how many bytes of large bodies are worked on at once. Memory goes
	// with values first, and maxBody can hold maxValues, so a longer body counts
	// as maxBody or as a third of its length, whichever is more.
	roomSize = 3 * maxBody
	roomWait = 10 * time.Second
)

// room bounds the memory that large bodies take together.
type room struct {
	free *semaphore.Weighted
	wait time.Duration
}

func newRoom(wait time.Duration) *room {
	return &room{semaphore.NewWeighted(roomSize), cmp.Or(wait, roomWait)}
}

// enter waits for room for a body.
func (r *room) enter(ctx context.Context, length int64) (leave func(), problem *governance.Problem) {
	length = max(min(length, maxBody), length*maxBody/roomSize)
	ctx, cancel := context.WithTimeout(ctx, r.wait)
	defer cancel()
	if r.free.Acquire(ctx, length) != nil {
		problem = governance.Refuse(governance.TooMany, "", "TooManyLargeBodies", "The service is busy with other large calls. Send this one again, or split it into smaller calls.")
		problem.RetryAfter = roomWait
		return nil, problem
	}
	return func() { r.free.Release(length) }, nil
}
