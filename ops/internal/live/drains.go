package live

import (
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

const (
	// drainIdle is how long an unused drain stays open.
	drainIdle = 10 * time.Minute
	// maxDrainedRecords of one instance leaves some of its subscriptions for watches and reads of rings.
	maxDrainedRecords = 20
	maxDrains         = 512
)

// drainKey keeps one client from taking another's values. The owner is a caller's id, or a handle.
type drainKey struct {
	owner string
	id    recordID
}

type drain struct {
	drainKey
	handle string        // set if the owner is one
	turn   chan struct{} // held while the drain is in use, and guards the two fields below

	follower *aimx.Follower
	gaps     instance.Gaps

	// What went into answers that nobody got: values taken or reported lost, and a gap of unknown size.
	unheard    atomic.Uint64
	unheardGap atomic.Bool

	// Guarded by drains.mu.
	users int
	idle  *time.Timer
}

// drains are the followers that stay open between calls.
type drains struct {
	mu   sync.Mutex
	open map[drainKey]*drain
}

func newDrains() *drains { return &drains{open: map[drainKey]*drain{}} }

// ownHandleKey scopes the handle of a caller who has no id, so that the steps of one call share their drains.
type ownHandleKey struct{}

func ownerOf(c *pipeline.Call) (owner, handle string) {
	if caller := c.Caller(); caller.ID != "" || !caller.Remote {
		return "id:" + caller.ID, ""
	}
	handle = pipeline.Scoped(c, ownHandleKey{}, func() string { return strings.ToLower(rand.Text()[:16]) })
	return "handle:" + handle, handle
}

// find returns the caller's drain of a record, or nil. The caller must go on to use it.
func (ds *drains) find(c *pipeline.Call, id recordID, handle string) (*drain, error) {
	owner, _ := ownerOf(c)
	if handle != "" {
		owner = "handle:" + handle
	}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.open[drainKey{owner, id}]
	if d != nil {
		d.users++
	} else if handle != "" {
		return nil, fault.New(fault.CodeNotFound, "no drain of %.200q has that handle", id.key).
			WithHint("a drain closes after %.0f idle minutes; leave the handle out to start a new one", drainIdle.Minutes())
	}
	return d, nil
}

// add is like find, but makes the drain if there is none.
func (ds *drains) add(c *pipeline.Call, id recordID) (*drain, error) {
	owner, handle := ownerOf(c)
	key := drainKey{owner, id}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.open[key] == nil {
		if err := ds.checkRoom(id); err != nil {
			return nil, err
		}
		ds.open[key] = &drain{drainKey: key, handle: handle, turn: make(chan struct{}, 1)}
	}
	ds.open[key].users++
	return ds.open[key], nil
}

func (ds *drains) checkRoom(id recordID) error {
	const fix = "use watch, or wait until a drain has closed after 10 idle minutes"
	if len(ds.open) >= maxDrains {
		return fault.New(fault.CodeLimit, "%d drains are open, which is the limit", maxDrains).WithHint(fix)
	}
	records := map[string]bool{id.key: true}
	for key := range ds.open {
		if key.id.endpoint == id.endpoint {
			records[key.id.key] = true
		}
	}
	if len(records) > maxDrainedRecords {
		return fault.New(fault.CodeLimit, "%d records of this instance are being drained, which is the limit", maxDrainedRecords).WithHint(fix)
	}
	return nil
}

// use waits for the drain's turn.
func (ds *drains) use(c *pipeline.Call, d *drain) (done func(), err error) {
	select {
	case d.turn <- struct{}{}:
		return func() {
			<-d.turn
			ds.leave(d)
		}, nil
	case <-c.Done():
		ds.leave(d)
		return nil, c.Err()
	}
}

// leave starts the idle time once nobody uses the drain, and forgets one that never opened.
func (ds *drains) leave(d *drain) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if d.users--; d.users > 0 {
		return
	}
	if d.follower == nil {
		ds.close(d)
		return
	}
	if d.idle == nil {
		d.idle = time.AfterFunc(drainIdle, func() {
			ds.mu.Lock()
			defer ds.mu.Unlock()
			if d.users == 0 {
				ds.close(d)
			}
		})
	}
	d.idle.Reset(drainIdle)
}

// close needs ds.mu, and that nobody uses d.
func (ds *drains) close(d *drain) {
	if ds.open[d.drainKey] == d {
		delete(ds.open, d.drainKey)
	}
	if d.idle != nil {
		d.idle.Stop()
	}
	if d.follower != nil {
		d.follower.Close()
	}
}

func (ds *drains) closeAll() {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, d := range ds.open {
		if d.users == 0 {
			ds.close(d)
		}
	}
}
