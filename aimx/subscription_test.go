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
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

func TestSubscribersAndGetsShareEveryValue(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		first, second := follow(t, c, "sensor.temp"), follow(t, c, "sensor.temp")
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
			rig.Eventually(t, "no subscription is left", func() bool { return s.Sim.Stats().Subscriptions == 0 })
		}
	})
}

func TestASingleLatestStartsWithItsValue(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		subs := []*aimx.Follower{follow(t, c, "app.settings"), follow(t, c, "app.settings")}
		for _, want := range []string{"initial", "<debug>"} {
			for _, sub := range subs {
				if all := collect(t, sub, 1); len(all.Values) != 1 || !strings.Contains(string(all.Values[0].Data), want) || !all.inexact {
					t.Fatalf("got %+v, want %s", all, want)
				}
			}
			set(t, c, "app.settings", settings)
		}
		if b := held(follow(t, c, "alarm.unset")); len(b.Values)+len(b.Gaps) != 0 {
			t.Errorf("an empty record gave %+v", b)
		}
		wantError(t, errorOf(c.Follow(t.Context(), "internal.hidden")), fault.CodeDenied, "remote access")
		wantError(t, errorOf(c.Follow(t.Context(), "nope")), fault.CodeNotFound, "nope")
	})
}

func TestAValueWrittenAsAimX1SubscribesIsNotMissed(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var instance atomic.Pointer[sim.Instance]
		started, r := relayedSim(t, aimx.Unix, sim.Config{Wire: "1.0", Records: []sim.Record{{Key: "a", Initial: []byte("1")}}}, func(p passage) {
			if strings.Contains(p.payload, "record.subscribe") {
				time.Sleep(50 * time.Millisecond) // lets the get before it be answered
				_ = instance.Load().Produce("a", "2")
			}
			p.pass()
		})
		instance.Store(started)
		sub := follow(t, connect(t, r.endpoint, aimx.Options{}), "a")
		for last := ""; last != "2"; {
			values := collect(t, sub, 1).Values
			last = string(values[len(values)-1].Data)
		}
	})
}

func TestLossOnTheWayIsCounted(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var events atomic.Int32
		c := connect(t, relayTo(t, s, func(p passage) {
			if !strings.Contains(p.payload, `"event"`) || events.Add(1)%5 != 3 {
				p.pass()
			}
		}).endpoint, aimx.Options{})
		all := collect(t, follow(t, c, "sensor.temp"), 4)
		if missing := all.missing(t); missing == 0 || all.Lost != missing {
			t.Errorf("%d are missing and %d reported", missing, all.Lost)
		}
	})
}

func TestOverflowInTheInstanceIsCounted(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
			{Key: "burst", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Period: 20 * time.Millisecond, Burst: 10}},
		}})
		sub := follow(t, connect(t, instance.Endpoint(), aimx.Options{}), "burst")
		start := collect(t, sub, 1)
		all := collect(t, sub, 12)
		all.Values = append(start.Values[len(start.Values)-1:], all.Values...)
		if missing := all.missing(t); missing == 0 || all.Lost != missing || all.inexact {
			t.Errorf("%d are missing and %d reported", missing, all.Lost)
		}
	})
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
			sub := follow(t, connect(t, r.endpoint, aimx.Options{Timeout: 10 * hangTimeout}), "a")
			sub.Check(t.Context()) // answered after the last event
			first, _ := sub.Drain(1)
			rest := held(sub)
			if len(first) != 2 || first[0].Gap.Lost != 5 || number(first[1].Data) != 6 || len(rest.Values) != limit.kept-1 || rest.Lost != 0 {
				t.Errorf("got %d events, and then %d values", len(first), len(rest.Values))
			}
		})
	}
}

func TestSubscriptionsStayUnderTheInstancesLimit(t *testing.T) {
	each(t, aimxtest.Options{Extra: 25}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		var last *aimx.Follower
		for i := range 24 {
			last = follow(t, c, fmt.Sprintf("bench.%d", i))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := c.Follow(ctx, "bench.24"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("one more did not wait: %v", err)
		}
		follow(t, c, "bench.0") // shares a slot
		time.AfterFunc(20*time.Millisecond, last.Close)
		follow(t, c, "bench.24")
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
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{MaxSubscriptions: 2})
		c := connect(t, instance.Endpoint(), aimx.Options{Timeout: 4 * time.Second})
		follow(t, c, "sensor.temp")
		wantError(t, errorOf(c.Follow(t.Context(), "work.jobs")), fault.CodeLimit, "watch fewer")
	})
}

func TestARestartIsReported(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		set(t, c, "app.settings", settings)
		sub := follow(t, c, "sensor.temp")
		collect(t, sub, 1)
		s.Restart()
		if got := get(t, c, "app.settings"); !strings.Contains(got, "initial") {
			t.Errorf("the first read gave %s", got)
		}
		var all tally
		rig.Eventually(t, "the break shows", func() bool {
			sub.Check(t.Context())
			all.take(sub)
			return all.inexact && (len(all.Gaps) > 0 || s.Transport == "serial")
		})
		if s.Transport != "serial" && !strings.Contains(all.Gaps[0].Gap.Reason, "connection was lost") {
			t.Errorf("the first gap is %v", all.Gaps[0].Gap)
		}
		collect(t, sub, 1)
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
		sub := follow(t, c, "sensor.temp")
		var all tally
		rig.Eventually(t, "values come", func() bool {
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
		sub := follow(t, c, "alarm.never")
		sub.Check(t.Context())
		if b := held(sub); b.inexact != (s.Wire == "1.0" || s.Transport == "serial") || len(b.Gaps) > 0 {
			t.Errorf("batch = %+v", b)
		}
	})
}
