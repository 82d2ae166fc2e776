package aimx

import (
	"context"
	"sync/atomic"
	"time"
)

// latest keeps the newest result of a fetch, so that a crowd of callers causes few of them.
type latest[T any] struct {
	turn    chan struct{} // held during a fetch
	fetches *atomic.Uint64
	kept    *atomic.Pointer[fetched[T]]
}

type fetched[T any] struct {
	value  T
	number uint64
	at     time.Time
}

func newLatest[T any]() latest[T] {
	return latest[T]{make(chan struct{}, 1), new(atomic.Uint64), new(atomic.Pointer[fetched[T]])}
}

// keep stores a result that came by another way.
func (l latest[T]) keep(value T) { l.kept.Store(&fetched[T]{value, l.fetches.Add(1), time.Now()}) }

// peek returns the kept result if it is younger than maxAge.
func (l latest[T]) peek(maxAge time.Duration) (value T, ok bool) {
	if f := l.kept.Load(); f != nil && time.Since(f.at) < maxAge {
		return f.value, true
	}
	return value, false
}

// within returns the kept result if it is younger than maxAge, else one whose fetch began
// during this call.
func (l latest[T]) within(ctx context.Context, maxAge time.Duration, fetch func() (T, error)) (T, error) {
	arrived := l.fetches.Load()
	usable := func() *fetched[T] {
		if f := l.kept.Load(); f != nil && (f.number > arrived || time.Since(f.at) < maxAge) {
			return f
		}
		return nil
	}
	if f := usable(); f != nil {
		return f.value, nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
	if f := usable(); f != nil {
		return f.value, nil
	}
	number := l.fetches.Add(1)
	value, err := fetch()
	if err == nil {
		l.kept.Store(&fetched[T]{value, number, time.Now()})
	}
	return value, err
}
