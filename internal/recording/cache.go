package recording

import (
	"sync"

	"aimpipe/internal/memory"
)

// cache keeps what was read from files, so that many reads at the same time do the work once.
type cache[T any] struct {
	kept memory.Cache[T]
	// making holds a channel for each key that is being read, which is closed when that is done.
	making sync.Map
}

// get returns the cached value, or calls read, which also gives about how many bytes the value takes.
func (c *cache[T]) get(key string, read func() (value T, size int, err error)) (T, error) {
	done := make(chan struct{})
	defer close(done)
	for {
		other, busy := c.making.LoadOrStore(key, done)
		if !busy {
			break
		}
		<-other.(chan struct{})
	}
	defer c.making.Delete(key)
	if value, ok := c.kept.Get(key); ok {
		return value, nil
	}
	value, size, err := read()
	if err == nil {
		c.kept.Put(key, value, size+len(key))
	}
	return value, err
}
