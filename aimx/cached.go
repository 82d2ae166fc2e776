package aimx

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/aimx/internal/wire"
)

// cached keeps the newest result of a fetch, so that many callers at once cause few fetches. The zero value is empty.
type cached[T any] struct {
	newest atomic.Pointer[fetched[T]]
	// begun counts the fetches that have begun.
	begun atomic.Uint64

	mu sync.Mutex
	// running is closed when the fetch under way ends. It is nil if there is none.
	running chan struct{}
}

type fetched[T any] struct {
	value  T
	number uint64
	at     time.Time
}

// keep stores a result that came by another way.
func (c *cached[T]) keep(value T) { c.newest.Store(&fetched[T]{value, c.begun.Add(1), time.Now()}) }

// peek returns the kept result if it is younger than maxAge.
func (c *cached[T]) peek(maxAge time.Duration) (value T, ok bool) {
	if kept := c.newest.Load(); kept != nil && time.Since(kept.at) < maxAge {
		return kept.value, true
	}
	return value, false
}

// get returns the kept result if it is younger than maxAge, and otherwise one whose fetch began during this call.
func (c *cached[T]) get(ctx context.Context, maxAge time.Duration, fetch func() (T, error)) (value T, err error) {
	begunBefore := c.begun.Load()
	for {
		c.mu.Lock()
		kept, running := c.newest.Load(), c.running
		if kept != nil && (kept.number > begunBefore || time.Since(kept.at) < maxAge) {
			c.mu.Unlock()
			return kept.value, nil
		}
		if running == nil {
			c.running = make(chan struct{})
			c.mu.Unlock()
			return c.runFetch(fetch)
		}
		c.mu.Unlock()
		if err := wire.Await(ctx, running); err != nil {
			return value, err
		}
	}
}

func (c *cached[T]) runFetch(fetch func() (T, error)) (T, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.running)
		c.running = nil
	}()
	number := c.begun.Add(1)
	value, err := fetch()
	if err == nil {
		c.newest.Store(&fetched[T]{value, number, time.Now()})
	}
	return value, err
}
