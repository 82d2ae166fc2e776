package live

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

const (
	// drainIdle is how long an unused drain stays open.
	drainIdle = 10 * time.Minute
	// maxDrainedRecords of one instance leaves some of its subscriptions for watches and reads of rings.
	maxDrainedRecords = 20
	maxDrains         = 512
)

// drainKey keeps one client from taking another's values. A caller who has no id owns drains by a handle.
type drainKey struct {
	recordID
	caller, handle string
}

// ownHandleKey scopes a new handle to its call, so that the steps of that call share their drains.
type ownHandleKey struct{}

func drainKeyOf(c *pipeline.Call, record recordID, handle string) drainKey {
	caller := c.Caller()
	if handle == "" && (caller.ID != "" || !caller.Remote) {
		return drainKey{recordID: record, caller: caller.ID}
	}
	if handle == "" {
		handle = pipeline.Scoped(c, ownHandleKey{}, func() string { return strings.ToLower(rand.Text()[:16]) })
	}
	return drainKey{recordID: record, handle: handle}
}

// drain is a follower that stays open between calls. The lock of its key guards it.
type drain struct {
	follower *aimx.Follower
	usedAt   time.Time
	idle     *time.Timer

	// If a call is cancelled after it has drained, nobody gets its result. These carry what that result
	// held over to the next one: how many values, and whether an unknown number was lost.
	undelivered    atomic.Uint64
	undeliveredGap atomic.Bool
}

// drains are all the open drains.
type drains struct {
	locks keyedLocks
	mu    sync.Mutex
	open  map[drainKey]*drain
}

func (ds *drains) find(key drainKey) *drain {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return ds.open[key]
}

// add makes a drain that has no follower yet, if there is room for one.
func (ds *drains) add(key drainKey) (*drain, error) {
	const fix = "use watch, or wait until a drain has closed after 10 idle minutes"
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if len(ds.open) >= maxDrains {
		return nil, fault.New(fault.CodeLimit, "%d drains are open, which is the limit", maxDrains).WithHint(fix)
	}
	records := map[recordID]bool{key.recordID: true}
	for other := range ds.open {
		if other.endpoint == key.endpoint {
			records[other.recordID] = true
		}
	}
	if len(records) > maxDrainedRecords {
		return nil, fault.New(fault.CodeLimit, "%d records of this instance are being drained, which is the limit", maxDrainedRecords).WithHint(fix)
	}
	ds.open[key] = &drain{idle: time.AfterFunc(drainIdle, func() { ds.closeIfIdle(key, drainIdle) })}
	return ds.open[key], nil
}

// close needs the lock of the key.
func (ds *drains) close(key drainKey, d *drain) {
	ds.mu.Lock()
	delete(ds.open, key)
	ds.mu.Unlock()
	d.idle.Stop()
	if d.follower != nil {
		d.follower.Close()
	}
}

// closeIfIdle closes a drain that nobody uses now, or has used for so long.
func (ds *drains) closeIfIdle(key drainKey, idleFor time.Duration) {
	noWaiting, cancel := context.WithCancel(context.Background())
	cancel()
	unlock, err := ds.locks.lock(noWaiting, key)
	if err != nil {
		return
	}
	defer unlock()
	if d := ds.find(key); d != nil && time.Since(d.usedAt) >= idleFor {
		ds.close(key, d)
	}
}

func (ds *drains) closeAll() {
	ds.mu.Lock()
	open := maps.Clone(ds.open)
	ds.mu.Unlock()
	for key := range open {
		ds.closeIfIdle(key, 0)
	}
}
