// Package cache is a typed face on otter, the in-memory cache.
//
// Go compiles otter anew for each pair of types, in every package that can reach
// one, at several seconds each. Here it is compiled once, behind an interface.
package cache

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

// Cache is a bounded map that is safe for concurrent use.
type Cache[K comparable, V any] struct{ table table }

// New returns a cache of at most size entries. They go after lifetime, unless that is zero.
func New[K comparable, V any](size int, lifetime time.Duration) Cache[K, V] {
	return Cache[K, V]{newTable(size, lifetime, nil)}
}

// Weighed returns a cache whose entries together weigh at most total.
func Weighed[K comparable, V any](total int, weigh func(V) int) Cache[K, V] {
	return Cache[K, V]{newTable(total, 0, func(value any) int { return weigh(value.(V)) })}
}

// Get returns the value under key, if there is one.
func (c Cache[K, V]) Get(key K) (V, bool) {
	stored, ok := c.table.get(key)
	value, _ := stored.(V)
	return value, ok
}

// Load is Get, but fills a miss. Concurrent misses share one load, and a failure is not kept.
func (c Cache[K, V]) Load(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error) {
	stored, err := c.table.load(ctx, key, func(ctx context.Context) (any, error) { return load(ctx) })
	value, _ := stored.(V)
	return value, err
}

// Set stores a value.
func (c Cache[K, V]) Set(key K, value V) { c.SetUnless(key, value, func(V) bool { return false }) }

// SetUnless stores a value, unless there is one that keep prefers. It returns the one that stands.
func (c Cache[K, V]) SetUnless(key K, value V, keep func(old V) bool) V {
	return c.table.set(key, value, func(old any) bool { return keep(old.(V)) }).(V)
}

// Delete drops a key.
func (c Cache[K, V]) Delete(key K) { c.table.delete(key) }

type table interface {
	get(key any) (any, bool)
	load(ctx context.Context, key any, load func(context.Context) (any, error)) (any, error)
	set(key, value any, keep func(old any) bool) any
	delete(key any)
}

type otterTable struct{ entries *otter.Cache[any, any] }

//go:noinline
func newTable(size int, lifetime time.Duration, weigh func(any) int) table {
	options := &otter.Options[any, any]{MaximumSize: size}
	if weigh != nil {
		options = &otter.Options[any, any]{MaximumWeight: uint64(size), Weigher: func(_, value any) uint32 { return uint32(min(weigh(value), size)) }}
	}
	if lifetime > 0 {
		options.ExpiryCalculator = otter.ExpiryWriting[any, any](lifetime)
	}
	return otterTable{otter.Must(options)}
}

func (t otterTable) get(key any) (any, bool) { return t.entries.GetIfPresent(key) }

func (t otterTable) load(ctx context.Context, key any, load func(context.Context) (any, error)) (any, error) {
	return t.entries.Get(ctx, key, otter.LoaderFunc[any, any](func(ctx context.Context, _ any) (any, error) { return load(ctx) }))
}

func (t otterTable) set(key, value any, keep func(old any) bool) any {
	stands, _ := t.entries.Compute(key, func(old any, found bool) (any, otter.ComputeOp) {
		if found && keep(old) {
			return old, otter.CancelOp
		}
		return value, otter.WriteOp
	})
	return stands
}

func (t otterTable) delete(key any) { t.entries.Invalidate(key) }
