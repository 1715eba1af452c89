package worker

import (
	"slices"
	"sync"

	"github.com/google/uuid"
)

// shares divides the workers of one queue among tenants, and remembers the jobs that were deferred for want of one.
type shares struct {
	mu            sync.Mutex
	workers, free int
	active        map[uuid.UUID]int
	deferred      map[uuid.UUID][]int64
}

func newShares(workers int) *shares {
	return &shares{workers: workers, free: workers, active: map[uuid.UUID]int{}, deferred: map[uuid.UUID][]int64{}}
}

// allows reports whether a tenant that has so many workers may have another.
// The limit is the same for all and falls with the workers that are free, so
// those with the fewest go first. One tenant alone gets about four fifths. The
// last sixth goes out a few at a time, because a call that hangs keeps its worker.
func (s *shares) allows(active, free int) bool {
	return active < 32*(free-s.workers/6) || 16*active < free
}

// enter takes a worker for a job, or notes the job as deferred.
func (s *shares) enter(tenant uuid.UUID, job int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.allows(s.active[tenant], s.free) {
		s.deferred[tenant] = append(s.deferred[tenant], job)
		return false
	}
	s.active[tenant]++
	s.free--
	return true
}

func (s *shares) leave(tenant uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if s.active[tenant]--; s.active[tenant] == 0 {
		delete(s.active, tenant)
	}
}

// due hands over the deferred jobs that there is room for, with their tenants, who take turns.
func (s *shares) due() map[int64]uuid.UUID {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs := map[int64]uuid.UUID{}
	for turn, before := 0, -1; len(jobs) > before; turn++ {
		before = len(jobs)
		for tenant, line := range s.deferred {
			if !s.allows(s.active[tenant]+turn, s.free-len(jobs)) {
				continue
			}
			jobs[line[0]] = tenant
			if s.deferred[tenant] = line[1:]; len(line) == 1 {
				delete(s.deferred, tenant)
			}
		}
	}
	return jobs
}

// putBack notes some of the jobs that were due as deferred again.
func (s *shares) putBack(jobs map[int64]uuid.UUID, only []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range slices.Sorted(slices.Values(only)) {
		s.deferred[jobs[job]] = append(s.deferred[jobs[job]], job)
	}
}
