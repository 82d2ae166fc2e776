package memory

import (
	"sync"
	"time"
)

const (
	// Lifetime is how long a value is cached.
	Lifetime = 30 * time.Minute
	// EntryCost is added to each value's size, so that many small ones count too.
	EntryCost = 256

	largestCache = 64 << 20
)

// filled holds the caches that have something to give up.
var filled sync.Map

// Cache holds values that can be made again. The oldest make room for new ones, and for any
// other account. The zero value is empty, and it is safe for concurrent use.
type Cache[T any] struct {
	account Account

	mu     sync.Mutex
	byKey  map[string]T
	oldest []entry
	sweep  *time.Timer
}

type entry struct {
	key     string
	size    int
	expires time.Time
}

// CacheSize returns the size of all the values of a cache together, in bytes.
func CacheSize() int { return min(largestCache, Room()/2) }

// Put stores a value of that size under a new key. It reports false if there is no room.
func (c *Cache[T]) Put(key string, value T, size int) bool {
	size += EntryCost
	if size > CacheSize() {
		return false
	}
	for c.account.Held()+size > CacheSize() {
		if !c.dropOldest() {
			break
		}
	}
	if c.account.Reserve(size) != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.oldest) == 0 {
		c.byKey = map[string]T{}
		filled.Store(c, nil)
	}
	c.byKey[key] = value
	c.oldest = append(c.oldest, entry{key, size, time.Now().Add(Lifetime)})
	c.expire()
	return true
}

// Get returns what was put under the key, if it is still there.
func (c *Cache[T]) Get(key string) (value T, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok = c.byKey[key]
	return value, ok
}

// dropCached gives up one cached value, and reports false if there is none.
func dropCached() bool {
	for cache := range filled.Range {
		if cache.(interface{ dropOldest() bool }).dropOldest() {
			return true
		}
	}
	return false
}

func (c *Cache[T]) dropOldest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.oldest) == 0 {
		return false
	}
	c.drop()
	return true
}

// drop gives up the oldest value. The caller holds c.mu.
func (c *Cache[T]) drop() {
	c.account.Release(c.oldest[0].size)
	delete(c.byKey, c.oldest[0].key)
	c.oldest = c.oldest[1:]
	if len(c.oldest) == 0 {
		filled.Delete(c)
	}
}

// expire drops the values whose time is up, and sets a timer for the next. The caller holds c.mu.
func (c *Cache[T]) expire() {
	for len(c.oldest) > 0 && !time.Now().Before(c.oldest[0].expires) {
		c.drop()
	}
	if len(c.oldest) == 0 || c.sweep != nil {
		return
	}
	c.sweep = time.AfterFunc(time.Until(c.oldest[0].expires), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sweep = nil
		c.expire()
	})
}
