package aimx_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

// scenarios are what the fault suite interrupts.
var scenarios = []struct {
	name string
	play func(*trial)
}{{"read", (*trial).read}, {"read-ring", (*trial).readRing}, {"watch", (*trial).watch}, {"write", (*trial).write}}

const (
	firstValue = `{"n":18446744073709551615,"text":"first"}`
	otherValue = `[1.50,"other"]`
	newValue   = `{"n":1234567890,"text":"new"}`
)

func faultRecords() []sim.Record {
	return []sim.Record{
		{Key: "latest", Writable: true, Initial: []byte(firstValue)},
		{Key: "other", Initial: []byte(otherValue)},
		{Key: "late"},
		{Key: "ring", Buffer: sim.Ring, Capacity: 1024},
	}
}

func ringValue(n uint64) string { return fmt.Sprintf(`{"n":%d,"check":%d}`, n, n*7919) }

// read gets a value, and one written since. On a serial line each is probed for.
func (tr *trial) read() {
	if got, err := tr.client.Get(tr.Context(), "latest", 0); !tr.failed(err) && string(got) != firstValue {
		tr.Errorf("got %s", got)
	}
	check(tr, tr.instance.Produce("late", newValue))
	if got, err := tr.client.Get(tr.Context(), "late", 0); !tr.failed(err) && string(got) != newValue {
		tr.Errorf("got %s", got)
	}
}

func (tr *trial) readRing() {
	check(tr, tr.instance.Produce("ring", ringValue(1)))
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := uint64(2); ; n++ {
			select {
			case <-done:
				return
			case <-time.After(25 * time.Millisecond):
				_ = tr.instance.Produce("ring", ringValue(n))
			}
		}
	}()
	got, err := tr.client.Get(tr.Context(), "ring", 3*time.Second)
	close(done)
	<-stopped
	if !tr.failed(err) && string(got) != ringValue(number(got)) {
		tr.Errorf("got %s", got)
	}
}

// watch follows a ring until a value at or after the fourth has come.
func (tr *trial) watch() {
	sub, err := tr.client.Follow(tr.Context(), "ring")
	if tr.failed(err) {
		return
	}
	defer sub.Close()
	var all tally
	var produced, newest uint64
	produce := func() {
		produced++
		check(tr, tr.instance.Produce("ring", ringValue(produced)))
	}
	for range 4 {
		produce()
	}
	rig.Eventually(tr, "the watch is over", func() bool {
		select {
		case <-sub.Ready():
		case <-time.After(200 * time.Millisecond):
			sub.Check(tr.Context())
			tr.failed(sub.Coverage().Broken)
			tr.resume()
			produce()
		}
		if all.take(sub); len(all.Values) > 0 {
			newest = number(all.Values[len(all.Values)-1].Data)
		}
		return newest >= 4
	})
	sub.Check(tr.Context())
	all.missing(tr) // checks the order
	for _, v := range all.Values {
		if string(v.Data) != ringValue(number(v.Data)) {
			tr.Errorf("got %s", v.Data)
		}
	}
	missing := newest - uint64(len(all.Values))
	wasDown := slices.ContainsFunc(all.Gaps, func(e sample.Event) bool { return e.Gap.Cause == sample.Down })
	// AimX 1.0 is never exact, yet it numbers its events, so loss on the way is counted.
	if all.Lost > missing || all.Lost < missing && (!all.inexact || tr.peer.Wire == "1.0" && !wasDown) || missing > 0 && !tr.mayFail {
		tr.Errorf("%d values are missing; reported %d, inexact %v", missing, all.Lost, all.inexact)
	}
}

func (tr *trial) write() {
	echo, err := tr.client.Set(tr.Context(), "latest", []byte(newValue))
	failed := tr.failed(err)
	tr.recover() // whatever was held back has now been let go
	var now []byte
	rig.Eventually(tr, "the value can be read", func() bool {
		var getErr error
		now, getErr = tr.client.Get(tr.Context(), "latest", 0)
		return !tr.failed(getErr)
	})
	e, _ := errors.AsType[*fault.Error](err)
	sets := tr.instance.Stats().Sets
	switch {
	case sets > 1:
		tr.Errorf("sent %d times", sets)
	case !failed && (sets != 1 || string(echo) != newValue || string(now) != newValue):
		tr.Errorf("succeeded with %s, after %d sets that left %s", echo, sets, now)
	case failed && !e.InDoubt && string(now) != firstValue:
		tr.Errorf("%#v is not in doubt, yet the value is %s", err, now)
	case string(now) != firstValue && string(now) != newValue:
		tr.Errorf("the value is %s", now)
	}
}
