package recording

import (
	"sync"

	"aimpipe/internal/memory"
)

// cache keeps what was read from files, so that a crowd of reads does the work once.
type cache[T any] struct {
	kept memory.Cache[T]
	// making holds a channel for each key in the works, which is closed when that is done.
	making sync.Map
}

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
