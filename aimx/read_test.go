package aimx_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

func TestInfoAndRecords(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		info, count, err := c.Info(t.Context())
		check(t, err)
		writable := []string{"app.settings", "cmd.inbox", "cmd.parked", "sys.status"}
		if info.Version != s.Wire || info.Server != "aimdb" || count != 13 || !slices.Equal(info.WritableRecords, writable) {
			t.Errorf("info = %+v with %d records", info, count)
		}
		if c.Endpoint().String() != s.Endpoint {
			t.Errorf("endpoint = %v", c.Endpoint())
		}
		r := must(c.Record(t.Context(), "work.jobs"))(t)
		stages := r.Stages()
		if r.Type != "demo::Job" || r.Buffer != aimx.Ring || r.Capacity != 8 || r.Writable ||
			len(stages) != 2 || stages[0].Type != "source" || stages[1].Name != "slow_worker" {
			t.Errorf("record = %+v", r)
		}
		before := counters(t, c, "work.jobs").Produced
		rig.Eventually(t, "the counters move", func() bool { return counters(t, c, "work.jobs").Produced > before })
	})
}

func TestGraph(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		g := must(c.Nodes(t.Context()))(t)
		order, edges := must(c.Order(t.Context()))(t), must(c.Edges(t.Context()))(t)
		n, ok := g.Node("sensor.temp_f")
		if !ok || n.Origin.Kind() != "transform" || n.Origin.Field("input") != "sensor.temp" || !slices.Equal(n.Inputs(), []string{"sensor.temp"}) {
			t.Errorf("node = %+v", n)
		}
		if got := g.Derived("sensor.temp"); !slices.Equal(got, []string{"sensor.temp_f"}) {
			t.Errorf("derived = %v", got)
		}
		if len(order) != 13 || slices.Index(order, "sensor.temp") > slices.Index(order, "sensor.temp_f") {
			t.Errorf("order = %v", order)
		}
		if !slices.ContainsFunc(edges, func(e aimx.Edge) bool { return e.Type.Kind() == "tap" && *e.From == "work.jobs" && e.To == nil }) {
			t.Error("the tap of work.jobs has no edge")
		}
	})
}

func TestGetKeepsEveryDigit(t *testing.T) {
	each(t, aimxtest.Options{Extra: 1}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		wide := get(t, c, "data.wide")
		for _, want := range []string{`"big":18446744073709551615`, `"neg":-9007199254740993`, `"whole":3.0`, `"text":"a\"b\\c\n<é>&"`} {
			if !strings.Contains(wide, want) {
				t.Errorf("%s lacks %s", wide, want)
			}
		}
		if got := get(t, c, "data.any"); got != "null" {
			t.Errorf("null came as %q", got)
		}
	})
}

func TestGetErrors(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		// With an hour to wait for a ring, any waiting would hang the test.
		e := wantError(t, errorOf(c.Get(t.Context(), "sensor.tmp", time.Hour)), fault.CodeNotFound, `"sensor.tmp"`)
		if e.Key != "sensor.tmp" || !slices.Contains(e.Known, "sensor.temp") {
			t.Errorf("error = %+v", e)
		}
		wantError(t, errorOf(c.Get(t.Context(), "alarm.unset", time.Hour)), fault.CodeNoValue, "no value yet")
		wantError(t, errorOf(c.Get(t.Context(), "cmd.parked", time.Hour)), fault.CodeNoValue, "no message waits")
		wantError(t, errorOf(c.Get(t.Context(), "internal.hidden", time.Hour)), fault.CodeDenied, "with_remote_access")
		wantError(t, errorOf(c.Get(t.Context(), "alarm.never", 20*time.Millisecond)), fault.CodeNoValue, "alarm.never")
		if s.Wire != "1.0" {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if _, err := c.Get(ctx, "alarm.never", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a cancelled get gave %v", err)
			}
		}
		// A single_latest shows as occupied while it has a reader.
		rig.Eventually(t, "no reader is left", func() bool { return counters(t, c, "alarm.unset").Used == 0 })
		if s.Sim != nil {
			rig.Eventually(t, "no subscription is left", func() bool { return s.Sim.Stats().Subscriptions == 0 })
			// A board keeps that of the empty mailbox, which holds no slot and takes nothing.
			kept := map[string]int{"serial": 1}[s.Transport]
			rig.Eventually(t, "no cursor is left", func() bool { return s.Sim.Stats().Cursors <= kept })
		}
	})
}

func TestGetLeavesNoReaderOnARing(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		rig.Eventually(t, "the ring has a value", func() bool { return counters(t, c, "sensor.temp_f").Produced > 0 })
		got := number([]byte(get(t, c, "sensor.temp_f")))
		// A cursor would fall behind, and a subscription would go on consuming.
		rig.Eventually(t, "nothing reads the ring", func() bool {
			before := counters(t, c, "sensor.temp_f")
			time.Sleep(250 * time.Millisecond)
			after := counters(t, c, "sensor.temp_f")
			return after.Produced > max(before.Produced, got) && after.Used == 0 && after.Consumed == before.Consumed
		})
	})
}

func TestGetsFarApartDropNothing(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "ring", Buffer: sim.Ring, Capacity: 4}}})
		c := connect(t, instance.Endpoint(), aimx.Options{})
		for range 2 {
			got := make(chan error, 1)
			go func() { got <- errorOf(c.Get(t.Context(), "ring", time.Hour)) }()
			rig.Eventually(t, "the get waits", func() bool { return instance.Stats().Subscriptions == 1 })
			check(t, instance.Produce("ring", "1"))
			check(t, <-got)
			rig.Eventually(t, "the get has let go", func() bool { return instance.Stats().Subscriptions == 0 })
			for range 20 {
				check(t, instance.Produce("ring", "2"))
			}
		}
		if got, want := counters(t, c, "ring"), (aimx.Counters{Produced: 42, Consumed: 2}); got != want {
			t.Errorf("counters = %+v, want %+v", got, want)
		}
	})
}

func TestAMailboxIsNeverRobbed(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		wantError(t, errorOf(c.Follow(t.Context(), "cmd.inbox")), fault.CodeInvalid, "mailbox")
		set(t, c, "cmd.parked", `{"n":7,"op":"x"}`)
		for range 3 {
			if got := get(t, c, "cmd.parked"); number([]byte(got)) != 7 {
				t.Fatalf("the waiting message is %s", got)
			}
		}
		if got := counters(t, c, "cmd.parked"); got.Used != 1 || got.Consumed != 0 {
			t.Errorf("counters = %+v", got)
		}
		for n := 1; n <= 3; n++ {
			set(t, c, "cmd.inbox", fmt.Sprintf(`{"n":%d,"op":"x"}`, n))
			rig.Eventually(t, "the application has the command", func() bool {
				if _, err := c.Get(t.Context(), "cmd.inbox", 0); err != nil {
					wantError(t, err, fault.CodeNoValue, "mailbox")
				}
				return gjson.Get(get(t, c, "cmd.seen"), "received.#").Int() == int64(n)
			})
		}
	})
}

// A wildcard for "cmd" must not reach the mailbox below it.
func TestAnEmptyRecordIsProbedWithoutTouchingItsNeighbours(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance, line := relayedSim(t, "serial", sim.Config{Records: []sim.Record{
			{Key: "cmd"}, {Key: "cmd.box", Buffer: sim.Mailbox, Initial: []byte("1")},
			{Key: "full", Initial: []byte("2")}, {Key: "hidden", Hidden: true}, {Key: "odd#key", Buffer: sim.Ring},
		}}, passage.pass)
		c := connect(t, line.endpoint, aimx.Options{})
		wantError(t, errorOf(c.Get(t.Context(), "cmd", 0)), fault.CodeNoValue, "no value yet")
		wantError(t, errorOf(c.Get(t.Context(), "hidden", 0)), fault.CodeDenied, "remote access")
		wantError(t, errorOf(c.Get(t.Context(), "odd#key", time.Second)), fault.CodeUnsupported, "rename")
		if got := get(t, c, "cmd.box") + get(t, c, "full"); got != "12" || instance.Stats().Cursors != 0 {
			t.Errorf("got %s, with %+v", got, instance.Stats())
		}
	})
}

func TestWithoutCountersAnEmptyRecordsCursorGoesWithTheConnection(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{NoCounters: true})
		c := connect(t, instance.Endpoint(), aimx.Options{})
		wantError(t, errorOf(c.Get(t.Context(), "alarm.unset", 0)), fault.CodeNoValue, "no value yet")
		rig.Eventually(t, "the cursor is gone", func() bool { return instance.Stats().Cursors == 0 })
		wantError(t, errorOf(c.Get(t.Context(), "internal.hidden", 0)), fault.CodeDenied, "remote access")
		wantError(t, c.ResetCounters(t.Context()), fault.CodeUnsupported, "built without")
	})
}

func TestACrowdSharesTwoConnections(t *testing.T) {
	eachAlone(t, aimxtest.Options{Extra: 100}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() {
				key := fmt.Sprintf("bench.%d", i%100)
				if i%10 == 0 {
					key = "sensor.temp"
				}
				got, err := c.Get(t.Context(), key, hangTimeout)
				if key == "sensor.temp" && s.Wire == "1.0" && fault.Is(err, fault.CodeNoValue) {
					return // the source has not begun
				}
				if err != nil || key != "sensor.temp" && number(got) != uint64(i%100) {
					t.Errorf("%s = %s, %v", key, got, err)
				}
			})
		}
		wg.Wait()
		if s.Sim != nil && s.Sim.Stats().PeakConnections > 2 {
			t.Errorf("stats = %+v", s.Sim.Stats())
		}
	})
}

func TestALongReplyFailsOnlyOverTCP(t *testing.T) {
	eachAlone(t, aimxtest.Options{Extra: 400}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		records, err := c.Records(t.Context())
		if s.Transport == "tcp" {
			wantError(t, err, fault.CodeLimit, "max_frame")
		} else if len(records) != 415 {
			t.Errorf("%d records, %v", len(records), err)
		}
	})
}

func TestOnlyCountersNeedTheListOfRecords(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		var lists atomic.Int32
		c := connect(t, relayTo(t, s, func(p passage) {
			if strings.Contains(p.payload, "record.list") {
				lists.Add(1)
			}
			p.pass()
		}).endpoint, aimx.Options{})
		get(t, c, "app.settings")
		get(t, c, "sensor.temp")
		collect(t, follow(t, c, "sensor.temp"), 2)
		collect(t, follow(t, c, "app.settings"), 1)
		must(c.Nodes(t.Context()))(t)
		must(c.Edges(t.Context()))(t)
		must(c.Order(t.Context()))(t)
		must(c.Index(t.Context()))(t)
		if s.Wire != "1.0" { // whose greeting does not name the writable keys
			set(t, c, "app.settings", settings)
			_, _, err := c.Info(t.Context())
			check(t, err)
		}
		if lists.Load() != 0 {
			t.Errorf("the list was asked for %d times", lists.Load())
		}
		must(c.Records(t.Context()))(t)
		if lists.Load() != 1 {
			t.Errorf("the relay saw %d lists, want 1", lists.Load())
		}
	})
}

func TestAListingIsNotBlamedForAnotherReply(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var lists atomic.Int32
		_, r := relayedSim(t, aimx.TCP, sim.Config{}, func(p passage) {
			switch {
			case strings.Contains(p.payload, "record.list") && lists.Add(1) == 2:
				p.cut()
			case lists.Load() >= 2, !strings.Contains(p.payload, "record."):
				p.pass()
			}
		})
		c := connect(t, r.endpoint, aimx.Options{})
		must(c.Traits(t.Context()))(t) // which only connects
		var ahead aimx.Client
		for range 2 {
			c.SendInfo()
			ahead, _ = c.SendRecords()
		}
		must(ahead.Records(t.Context()))(t)
	})
}
