package store

import "sync"

const (
	// perKey is the most weight that one key adds to a group. Anything heavier goes alone.
	perKey = 64
	// perGroup is the weight at which a group is closed.
	perGroup = 256
)

// grouper gathers work that arrives while earlier work is running, and runs it
// together. Keys take turns, and the work of one key runs in order and in one
// group at a time, so a key with a long queue cannot delay the others by more
// than one group.
type grouper[K comparable, T weighted] struct {
	run func([]T)

	mu sync.Mutex
	// queues has an entry for each key that is ready or running.
	queues map[K][]T
	ready  []K
	idle   int
}

type weighted interface{ weight() int }

func newGrouper[K comparable, T weighted](runners int, run func([]T)) *grouper[K, T] {
	return &grouper[K, T]{run: run, queues: map[K][]T{}, idle: runners}
}

func (g *grouper[K, T]) add(key K, item T) {
	g.mu.Lock()
	defer g.mu.Unlock()
	queue, known := g.queues[key]
	g.queues[key] = append(queue, item)
	if !known {
		g.ready = append(g.ready, key)
		g.startRunner()
	}
}

func (g *grouper[K, T]) startRunner() {
	if g.idle > 0 && len(g.ready) > 0 {
		g.idle--
		go g.drain()
	}
}

func (g *grouper[K, T]) drain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.ready) > 0 {
		group, keys := g.take()
		g.startRunner()
		g.mu.Unlock()
		g.run(group)
		g.mu.Lock()
		for _, key := range keys {
			if len(g.queues[key]) > 0 {
				g.ready = append(g.ready, key)
			} else {
				delete(g.queues, key)
			}
		}
	}
	g.idle++
}

func (g *grouper[K, T]) take() (group []T, keys []K) {
	for total := 0; len(g.ready) > 0 && total < perGroup; {
		key := g.ready[0]
		queue := g.queues[key]
		taken, weight := 1, queue[0].weight()
		if weight > perKey {
			if len(group) > 0 {
				break
			}
			weight = perGroup
		}
		for ; taken < len(queue) && weight+queue[taken].weight() <= perKey; taken++ {
			weight += queue[taken].weight()
		}
		group, keys, total = append(group, queue[:taken]...), append(keys, key), total+weight
		clear(queue[:taken])
		g.ready, g.queues[key] = g.ready[1:], queue[taken:]
	}
	return group, keys
}
