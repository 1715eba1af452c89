package edge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// smallBody is the most that is worked on without asking for room.
	smallBody = 64 << 10
	// roomSize is how many bytes of large bodies are worked on at once. Memory goes
	// with values first, and maxBody can hold maxValues, so a longer body counts
	// as maxBody or as a third of its length, whichever is more.
	roomSize = 3 * maxBody
	roomWait = 10 * time.Second
	// The bytes of unfinished uploads that are kept for callers, and for those without a token.
	callersUploads, openUploads = 3 * maxBulkBody, 6 * maxBody
)

// room bounds the memory that bodies take together. Only a whole body is given
// room to be worked on, so that nobody waits for another's upload.
type room struct {
	uploads uploads
	free    *semaphore.Weighted
	wait    time.Duration
}

func newRoom(uploadBytes int, wait time.Duration) *room {
	return &room{uploads{limit: uploadBytes, bySender: map[sender]int{}}, semaphore.NewWeighted(roomSize), cmp.Or(wait, roomWait)}
}

// receive reads a call's body, and waits for room for it. Call leave whatever the outcome.
func (room *room) receive(w http.ResponseWriter, r *http.Request, from sender, limit int64) (body []byte, leave func(), problem *governance.Problem) {
	if r.ContentLength > limit {
		return nil, func() {}, bodyTooLarge(limit)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	upload := room.uploads.begin(from, func() {
		cancel()
		_ = http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0)) // It fails only if the connection is gone.
	})
	body, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, limit), upload))
	leave = func() {}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		problem = bodyTooLarge(limit)
	} else if err != nil {
		problem = malformed("", "IncompleteBody", "The body broke off or came too slowly. Send it again.")
	} else if len(body) > smallBody {
		leave, problem = room.enter(ctx, int64(len(body)))
	}
	if upload.end() {
		// The deadline has spoiled the connection for later calls.
		w.Header().Set("Connection", "close")
		problem = noRoom()
	}
	return body, leave, problem
}

func (room *room) enter(ctx context.Context, length int64) (leave func(), problem *governance.Problem) {
	length = max(min(length, maxBody), length*maxBody/roomSize)
	ctx, cancel := context.WithTimeout(ctx, room.wait)
	defer cancel()
	if room.free.Acquire(ctx, length) != nil {
		return func() {}, noRoom()
	}
	return func() { room.free.Release(length) }, nil
}

func noRoom() *governance.Problem {
	problem := governance.Refuse(governance.TooMany, "", "TooManyLargeBodies", "The service is busy with other large calls. Send this one again, or split it into smaller calls.")
	problem.RetryAfter = roomWait
	return problem
}
