// Package recorder follows instances and writes what they produce into a recording.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
)

const (
	takeEvery  = 100 * time.Millisecond
	flushEvery = time.Second
	// settleTime is how long a record gets to show that it can be followed.
	settleTime = 4 * time.Second
	// lastLook bounds what is asked of the instance at the end.
	lastLook = time.Second
)

// Instance is one to record or to tail. Only a fleet's member has a name.
type Instance struct {
	Name   string
	Client aimx.Client
}

// Recorder records some instances into a folder. Its counts may be read while it runs.
type Recorder struct {
	Folder   *recording.Folder
	Patterns []string
	// Strict ends the recording if an instance answers at once, and lacks what a pattern names.
	Strict bool
	// Say tells the user of a gap or its end, from any goroutine.
	Say func(message string)

	Values, Lost, Gaps atomic.Uint64
	// Records is how many are followed now, and Paused how many instances cannot be written.
	Records, Paused atomic.Int64
}

// Run records until ctx ends. It fails if an instance was never recorded, or is not being written at the end.
func (r *Recorder) Run(ctx context.Context, instances []Instance) error {
	failures := make([]error, len(instances))
	var all sync.WaitGroup
	for i, instance := range instances {
		t := &track{Recorder: r, Instance: instance, writer: r.Folder.Writer(instance.Name, instance.Client.Endpoint().Place().String()),
			began: time.Now(), news: make(chan func()), resumed: make(chan struct{}, 1), dropped: map[string]bool{}}
		all.Go(func() { failures[i] = t.run(ctx) })
	}
	all.Wait()
	return errors.Join(failures...)
}

// track is the recording of one instance. One goroutine owns it, and never waits for the instance.
type track struct {
	*Recorder
	Instance
	writer   *recording.Writer
	follower *aimx.Follower
	// news carries what the goroutine that asks the instance has learnt, and resumed tells that one to ask again.
	news    chan func()
	resumed chan struct{}

	began   time.Time
	records int64
	// settling is when the follower last began, until its doubts have been looked at. doubted are the keys that they have left with a gap.
	settling time.Time
	doubted  map[string]bool
	dropped  map[string]bool // the keys that have had a gap of their own
	// unfollowed is why the follower has not started, and paused why nothing is written.
	unfollowed, paused error
}

func (t *track) run(ctx context.Context) error {
	ended := make(chan error, 1)
	go func() { ended <- t.observe(ctx) }()
	take := time.NewTicker(takeEvery)
	defer take.Stop()
	for flushed := time.Now(); ; {
		select {
		case apply := <-t.news:
			t.take()
			apply()
		case <-take.C:
			t.take()
			if time.Since(flushed) > flushEvery-takeEvery/2 {
				flushed = time.Now()
				t.flush()
			}
		case err := <-ended:
			return t.close(err)
		}
	}
}

func (t *track) take() {
	if t.follower == nil {
		return
	}
	events, _ := t.follower.Take(0)
	for _, e := range events {
		switch e.Kind {
		case aimx.Arrived:
			if t.doubted[e.Key] {
				delete(t.doubted, e.Key)
				t.writer.Resume(e.Key, e.At)
			}
			t.writer.Add(e.Key, momentOf(e), e.Data)
			t.Values.Add(1)
		case aimx.Missed:
			t.writer.Miss(e.Key, e.At, e.Lost, MissedCause(e))
			t.Lost.Add(e.Lost)
		case aimx.Broken:
			t.breakOff(e.Key, e.At, e.Cause)
		case aimx.Resumed:
			t.writer.Resume(e.Key, e.At)
			t.settle(e.At)
			skipped := t.follower.Coverage().Skipped
			for key := range t.dropped {
				if cause := skipped[key]; cause != nil {
					t.writer.Break(key, e.At, cause.Error())
				}
			}
			t.say("the instance is back")
			select {
			case t.resumed <- struct{}{}:
			default:
			}
		}
	}
}

// momentOf takes off the time that a value spent on its way, where the wire tells it and the two clocks agree.
func momentOf(e aimx.Event) time.Time {
	if delay := e.At.Sub(e.Sent); delay > 0 && delay < 5*time.Second {
		return e.At.Add(-delay)
	}
	return e.At
}

// MissedCause words why an event's values are missing.
func MissedCause(e aimx.Event) string {
	if e.Cause == nil {
		return "the instance produced them faster than it could send them"
	}
	return e.Cause.Error()
}

func (t *track) breakOff(key string, at time.Time, cause error) {
	t.writer.Break(key, at, cause.Error())
	t.Gaps.Add(1)
	if key == "" {
		t.setRecords(0)
		t.say("%v; waiting for the instance", cause)
	} else {
		t.dropped[key] = true
		t.say("%s is no longer recorded: %v", key, cause)
	}
}

func (t *track) setRecords(n int) {
	t.Records.Add(int64(n) - t.records)
	t.records = int64(n)
}

func (t *track) settle(began time.Time) { t.settling, t.doubted = began, map[string]bool{} }

// markDoubts gives a gap to each record whose silence proves nothing, such as one without a reader slot on a board.
func (t *track) markDoubts() {
	coverage := t.follower.Coverage()
	byDoubt := map[string][]string{}
	for _, key := range coverage.Keys {
		if doubt := coverage.Doubts[key]; doubt != "" && !slices.Contains(coverage.Polled, key) {
			t.writer.Break(key, t.settling, doubt)
			t.doubted[key], byDoubt[doubt] = true, append(byDoubt[doubt], key)
		}
	}
	for doubt, keys := range byDoubt {
		t.say("nothing has come of %s: %s", fault.Join(keys, 8), doubt)
	}
	t.settling = time.Time{}
}

func (t *track) flush() {
	if !t.settling.IsZero() && time.Since(t.settling) > settleTime {
		t.markDoubts()
	}
	err := t.writer.Flush()
	switch {
	case err != nil && t.paused == nil:
		t.Paused.Add(1)
		t.Gaps.Add(1)
		t.say("the recording is paused: %v; values are lost until a file can be written again, which is tried every second", err)
	case err == nil && t.paused != nil:
		t.Paused.Add(-1)
		t.say("the recording goes on, after a gap")
	}
	t.paused = err
}

func (t *track) close(refusal error) error {
	if t.follower != nil {
		t.take()
		if !t.settling.IsZero() {
			t.markDoubts()
		}
		t.follower.Close()
		t.take()
	} else if refusal == nil {
		t.writer.Break("", t.began, "the instance did not answer")
	}
	t.writer.Interrupt(time.Now(), "")
	unwritten := t.writer.Close()
	switch {
	case refusal != nil:
		return refusal
	case unwritten != nil:
		return fmt.Errorf("%sthe last values could not be written: %w", t.Prefix(), unwritten)
	case t.unfollowed != nil:
		return fmt.Errorf("%snothing was recorded: %w", t.Prefix(), t.unfollowed)
	case t.follower == nil:
		return fmt.Errorf("%snothing was recorded: the instance had not answered by the end", t.Prefix())
	}
	return nil
}

func (t *track) say(format string, args ...any) { t.Say(t.Prefix() + fmt.Sprintf(format, args...)) }

// Prefix starts a message about the instance.
func (i Instance) Prefix() string {
	if i.Name == "" {
		return ""
	}
	return i.Name + ": "
}
