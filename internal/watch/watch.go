// Package watch follows instances for as long as the program runs, and hands what it sees to sinks.
// The commands record, tail and monitor, and the server's --record, are this one service with
// different sinks. However many sinks there are, each record is followed once.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/sample"
)

// Instance is one to follow. Only a fleet's member has a name and tags.
type Instance struct {
	Name   string
	Tags   []string
	Client aimx.Client
	// Stamps, if set, are those that an earlier run saw last. They show a restart since then.
	Stamps aimx.Stamps
}

// Prefix starts a message about the instance.
func (i Instance) Prefix() string {
	if i.Name == "" {
		return ""
	}
	return i.Name + ": "
}

// Update is what has been seen of one instance since the last update. Its parts apply in the order in
// which they stand here. Sinks share it, and must not change it.
type Update struct {
	// Description is set when the instance first answers, and again after each outage or restart.
	Description *Description
	// Events are oldest first. An outage comes twice: as an open gap when it begins, and whole when it ends.
	Events []sample.Event
	// Listing is set every few seconds if the instance has counters, and with a Description.
	Listing *Listing
	// Coverage is what is being followed. It is at most a second old.
	Coverage aimx.Coverage
	// Tick is set once a second, whether or not anything has happened.
	Tick bool
}

// A Sink takes the updates of one instance, on one goroutine. While it is slow the values wait in the
// follower, which drops the oldest and marks a gap if it must, so the instance is never held up.
type Sink interface {
	// Take ends the whole service if it fails.
	Take(Update) error
	// Close is called once, after the last update.
	Close() error
}

// Service says what to follow, and who takes it.
type Service struct {
	Instances []Instance
	Patterns  []string
	// Sinks each make the sink of one instance.
	Sinks []func(Instance) Sink
	// Describe asks the instances for descriptions and listings, which some sinks need.
	Describe bool
	// HangAfter, if set, is how long a described instance may give no sign of life before a gap says that
	// it is down. Otherwise that takes the client's timeout.
	HangAfter time.Duration
	// Strict refuses to start if an instance answers at once, and lacks what a pattern names.
	Strict bool
	// Say tells the user which records are left out. It is called from any goroutine.
	Say func(message string)
}

// ErrRefused is the cause when what was asked for is wrong, and nothing has begun.
var ErrRefused = errors.New("refused")

// Run follows the instances until ctx ends or a sink fails. It waits for those that are down.
func (s Service) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pulse := newPulse()
	failures := make([]error, len(s.Instances))
	var all sync.WaitGroup
	all.Go(func() { pulse.run(ctx) })
	for i, instance := range s.Instances {
		all.Go(func() {
			defer stop()
			m := &member{service: &s, instance: instance, pulse: pulse}
			failures[i] = m.run(ctx)
		})
	}
	all.Wait()
	return errors.Join(failures...)
}

// pulse notices when the whole process was held up, as by SIGSTOP or a machine that swaps. What the
// instances sent meanwhile is read all at once afterwards and, without stamps, gets the wrong times, so that is a gap.
type pulse struct {
	mu     sync.Mutex
	last   time.Time
	heldUp sample.Gap // the latest
}

const pulseEvery, leastHoldUp = 500 * time.Millisecond, 2 * time.Second

func newPulse() *pulse { return &pulse{last: time.Now()} }

func (p *pulse) run(ctx context.Context) {
	for tick := time.Tick(pulseEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			p.beat()
		}
	}
}

// beat notes that the process is running, and returns the last time in which it was not. A member
// calls it too, since it may wake before the pulse's own goroutine does.
func (p *pulse) beat() sample.Gap {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.last) > leastHoldUp {
		p.heldUp = sample.Gap{From: p.last, To: now, Cause: sample.Unrecorded, Late: true, KeepsValues: true,
			Reason: "aimpipe was held up, and what was sent meanwhile came late"}
	}
	p.last = now
	return p.heldUp
}
