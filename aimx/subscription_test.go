package aimx_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

func TestSubscribersAndGetsShareEveryValue(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		first, second := subscribe(t, c, "sensor.temp"), subscribe(t, c, "sensor.temp")
		collect(t, second, 1)
		second.Close()
		got := number([]byte(get(t, c, "sensor.temp")))
		all := collect(t, first, 5)
		if all.missing(t) != 0 || all.Lost != 0 || all.inexact != (s.Wire == "1.0") || number(all.Values[0].Data) > got {
			t.Errorf("after a get of %d: %+v", got, all)
		}
		if s.Sim != nil && s.Sim.Stats().PeakSubscriptions != 1 {
			t.Errorf("stats = %+v", s.Sim.Stats())
		}
		first.Close()
		if s.Sim != nil {
			eventually(t, "no subscription is left", func() bool { return s.Sim.Stats().Subscriptions == 0 })
		}
	})
}

func TestASingleLatestStartsWithItsValue(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		subs := []*aimx.Subscription{subscribe(t, c, "app.settings"), subscribe(t, c, "app.settings")}
		for _, want := range []string{"initial", "<debug>"} {
			for _, sub := range subs {
				if all := collect(t, sub, 1); len(all.Values) != 1 || !strings.Contains(string(all.Values[0].Data), want) || !all.inexact {
					t.Fatalf("got %+v, want %s", all, want)
				}
			}
			set(t, c, "app.settings", settings)
		}
		if b := subscribe(t, c, "alarm.unset").Take(0); len(b.Values) != 0 || b.Ended != nil {
			t.Errorf("an empty record gave %+v", b)
		}
		wantError(t, errorOf(c.Subscribe(t.Context(), "internal.hidden")), aimx.Denied, "remote access")
		wantError(t, errorOf(c.Subscribe(t.Context(), "nope")), aimx.NotFound, "nope")
	})
}

func TestAValueWrittenAsAimX1SubscribesIsNotMissed(t *testing.T) {
	t.Parallel()
	var instance atomic.Pointer[sim.Instance]
	started, r := relayedSim(t, aimx.Unix, sim.Config{Wire: "1.0", Records: []sim.Record{{Key: "a", Initial: []byte("1")}}}, func(p passage) {
		if strings.Contains(p.payload, "record.subscribe") {
			time.Sleep(50 * time.Millisecond) // lets the get before it be answered
			_ = instance.Load().Produce("a", "2")
		}
		p.pass()
	})
	instance.Store(started)
	sub := subscribe(t, connect(t, r.endpoint, aimx.Options{}), "a")
	for last := ""; last != "2"; {
		values := collect(t, sub, 1).Values
		last = string(values[len(values)-1].Data)
	}
}

func TestLossOnTheWayIsCounted(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var events atomic.Int32
		c := connect(t, relayTo(t, s, func(p passage) {
			if !strings.Contains(p.payload, `"event"`) || events.Add(1)%5 != 3 {
				p.pass()
			}
		}).endpoint, aimx.Options{})
		all := collect(t, subscribe(t, c, "sensor.temp"), 4)
		if missing := all.missing(t); missing == 0 || all.Lost != missing {
			t.Errorf("%d are missing and %d reported", missing, all.Lost)
		}
	})
}

func TestOverflowInTheInstanceIsCounted(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
		{Key: "burst", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Period: 20 * time.Millisecond, Burst: 10}},
	}})
	sub := subscribe(t, connect(t, instance.Endpoint(), aimx.Options{}), "burst")
	start := collect(t, sub, 1)
	all := collect(t, sub, 12)
	all.Values = append(start.Values[len(start.Values)-1:], all.Values...)
	if missing := all.missing(t); missing == 0 || all.Lost != missing || all.inexact {
		t.Errorf("%d are missing and %d reported", missing, all.Lost)
	}
}

func TestHeldValuesAreBounded(t *testing.T) {
	for name, limit := range map[string]struct{ pad, kept int }{"count": {0, 100_000}, "bytes": {1 << 20, 31}} {
		t.Run(name, func(t *testing.T) {
			// The relay makes the values up: the simulator would take longer.
			_, r := relayedSim(t, aimx.Unix, sim.Config{Wire: "1.0", Records: []sim.Record{{Key: "a", Buffer: sim.Ring}}}, func(p passage) {
				p.pass()
				if !strings.Contains(p.payload, "queue_size") {
					return
				}
				var events []byte
				for n := 1; n <= limit.kept+5; n++ {
					events = fmt.Appendf(events, `{"event":{"subscription_id":"sub-1","sequence":%d,"data":{"n":%[1]d,"pad":"%s"}}}`+"\n",
						n, strings.Repeat("x", limit.pad))
				}
				p.send(events)
			})
			sub := subscribe(t, connect(t, r.endpoint, aimx.Options{Timeout: 10 * patience}), "a")
			sub.Check(t.Context()) // answered after the last event
			first, rest := sub.Take(1), sub.Take(0)
			if first.Lost != 5 || number(first.Values[0].Data) != 6 || len(rest.Values) != limit.kept-1 || rest.Lost != 0 {
				t.Errorf("lost %d, then kept 1 and %d", first.Lost, len(rest.Values))
			}
		})
	}
}

func TestSubscriptionsStayUnderTheInstancesLimit(t *testing.T) {
	each(t, aimxtest.Options{Extra: 25}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		var last *aimx.Subscription
		for i := range 24 {
			last = subscribe(t, c, fmt.Sprintf("bench.%d", i))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := c.Subscribe(ctx, "bench.24"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("one more did not wait: %v", err)
		}
		subscribe(t, c, "bench.0") // shares a slot
		time.AfterFunc(20*time.Millisecond, last.Close)
		subscribe(t, c, "bench.24")
		if s.Sim == nil {
			return
		}
		peak := 24
		if s.Transport == "serial" {
			peak++ // a board whose first value is late is probed
		}
		if stats := s.Sim.Stats(); stats.Subscriptions != 24 || stats.PeakSubscriptions > peak {
			t.Errorf("stats = %+v", stats)
		}
	})
}

func TestNoFreeSlotIsALimit(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{MaxSubscriptions: 2})
	c := connect(t, instance.Endpoint(), aimx.Options{Timeout: 4 * time.Second})
	subscribeDespiteLoad(t, c, "sensor.temp")
	wantError(t, errorOf(c.Subscribe(t.Context(), "work.jobs")), aimx.Limit, "watch fewer")
}

func TestARestartIsReported(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		set(t, c, "app.settings", settings)
		sub := subscribe(t, c, "sensor.temp")
		collect(t, sub, 1)
		s.Restart()
		if got := get(t, c, "app.settings"); !strings.Contains(got, "initial") {
			t.Errorf("the first read gave %s", got)
		}
		var all tally
		eventually(t, "the break shows", func() bool {
			sub.Check(t.Context())
			all.take(sub)
			return all.inexact && (all.Ended != nil || s.Transport == "serial")
		})
		if s.Transport != "serial" {
			wantError(t, all.Ended, aimx.Unreachable, "connection was lost")
		} else if all := collect(t, sub, 1); all.Ended != nil {
			t.Errorf("the subscription was not renewed: %v", all.Ended)
		}
		get(t, c, "sensor.temp")
	})
}

func TestASubscriptionThatEndsUnannouncedIsRenewed(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		if s.Wire == "1.0" {
			return // it confirms a subscription, and its count is never exact
		}
		var dropped atomic.Bool
		c := connect(t, relayTo(t, s, func(p passage) {
			if !strings.Contains(p.payload, `"t":"sub"`) || dropped.Swap(true) {
				p.pass()
			}
		}).endpoint, aimx.Options{})
		sub := subscribe(t, c, "sensor.temp")
		var all tally
		eventually(t, "values come", func() bool {
			sub.Check(t.Context())
			all.take(sub)
			return len(all.Values) > 0
		})
		if !all.inexact {
			t.Error("the gap was not reported")
		}
	})
}

func TestAQuietRingStaysExact(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		sub := subscribe(t, c, "alarm.never")
		sub.Check(t.Context())
		if b := sub.Take(0); b.Exact != (s.Wire != "1.0" && s.Transport != "serial") || b.Ended != nil {
			t.Errorf("batch = %+v", b)
		}
	})
}
