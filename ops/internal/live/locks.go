package live

import (
	"context"
	"sync"
)

// keyedLocks has a lock for each comparable key. A set holds that of its record, so that two merges
// of ours keep both changes, and a drain holds its own.
type keyedLocks struct{ held sync.Map }

// lock waits until the key is free or ctx ends. With a ctx that has ended, it takes the key only if it is free now.
func (l *keyedLocks) lock(ctx context.Context, key any) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
