// Package memory is the account of the data that the whole process holds. Whatever grows with
// its input is reserved here first, so that work which would not fit is refused, not killed.
package memory

import (
	"errors"
	"runtime/debug"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"aimpipe/internal/fault"
)

const (
	// Least is the smallest limit that leaves room for data.
	Least = 32 << 20
	// Public is the default limit of a server for anonymous callers.
	Public = 128 << 20

	largestDefault = 1 << 30
	// idleProcess is the code and the runtime, which are there before any data.
	idleProcess = 16 << 20
	// peakFactor is what a byte of data costs at most, with its copies and its garbage.
	peakFactor = 2.5
	// smallAccount is the size up to which an account may use the last eighth of the room, so that
	// ordinary calls go on beside one that takes all it can.
	smallAccount = 256 << 10
)

// ErrFull is the cause of every refusal for want of memory.
var ErrFull = errors.New("the memory is full")

var limit, used atomic.Int64

func init() { limit.Store(largestDefault) }

// Default returns half of what the machine or the cgroup allows, and at most 1 GiB.
func Default() int64 {
	bytes := uint64(largestDefault)
	for _, allowed := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if all, err := allowed(); err == nil {
			bytes = min(bytes, all/2)
		}
	}
	return max(int64(bytes), Least)
}

// SetLimit bounds the process to that many bytes, which must be [Least] or more. It also tells
// the garbage collector.
func SetLimit(bytes int64) {
	limit.Store(bytes)
	debug.SetMemoryLimit(bytes - idleProcess)
}

// Room returns how many bytes of data all accounts together may hold.
func Room() int { return int(float64(limit.Load()-idleProcess) / peakFactor) }

// Used returns how many bytes all accounts hold now.
func Used() int { return int(used.Load()) }

// Account is what one owner holds. The zero value is empty, and it is safe for concurrent use.
type Account struct{ held atomic.Int64 }

// Reserve counts bytes that are about to be held. If they do not fit it counts none, and returns
// an error with the code limit and the cause [ErrFull].
func (a *Account) Reserve(bytes int) error {
	room := Room()
	if a.Held()+bytes > smallAccount {
		room -= room / 8
	}
	for !a.take(bytes, room) {
		if a.Held()+bytes > room || !dropCached() {
			return Full()
		}
	}
	return nil
}

func (a *Account) take(bytes, room int) bool {
	for {
		before := used.Load()
		if bytes > 0 && before+int64(bytes) > int64(room) {
			return false
		}
		if used.CompareAndSwap(before, before+int64(bytes)) {
			a.held.Add(int64(bytes))
			return true
		}
	}
}

// Release gives back bytes that were reserved.
func (a *Account) Release(bytes int) {
	a.held.Add(-int64(bytes))
	used.Add(-int64(bytes))
}

// ReleaseAll empties the account, which may be used again.
func (a *Account) ReleaseAll() { used.Add(-a.held.Swap(0)) }

// Held returns how many bytes the account holds.
func (a *Account) Held() int { return int(a.held.Load()) }

// Full is the error of work that does not fit.
func Full() *fault.Error {
	return fault.New(fault.CodeLimit, "the data is over the limit of %d MiB that --max-memory %dMiB leaves for all calls", Room()>>20, limit.Load()>>20).
		WithHint("ask for less at a time, or raise --max-memory").Because(ErrFull)
}
