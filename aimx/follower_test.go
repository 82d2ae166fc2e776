package aimx_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/internal/wire"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

// eventsUntil takes events until done has been true of one.
func eventsUntil(t *testing.T, f *aimx.Follower, done func(sample.Event) bool) {
	t.Helper()
	var all []sample.Event
	for over := false; !over; {
		select {
		case <-f.Ready():
		case <-time.After(hangTimeout):
			t.Fatalf("nothing more came after %d events: %+v", len(all), f.Coverage())
		}
		events, _ := f.Drain(0)
		for _, e := range events {
			over = done(e) || over
		}
		all = append(all, events...)
	}
	if !slices.IsSortedFunc(all, func(a, b sample.Event) int { return a.At.Compare(b.At) }) {
		t.Errorf("the events are not in time order: %v", all)
	}
}

func valueOf(key string) func(sample.Event) bool {
	return func(e sample.Event) bool { return e.Gap == nil && e.Key == key }
}

func TestAFollowerNamesWhatItSkips(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		f := follow(t, c, "sensor.*", "cmd.#", "internal.hidden", "sensor.temp")
		now := f.Coverage()
		if got := fmt.Sprint(now.Keys, slices.Sorted(maps.Keys(now.Skipped))); got != "[cmd.seen sensor.temp sensor.temp_f] [cmd.inbox cmd.parked internal.hidden]" {
			t.Errorf("followed and skipped are %s", got)
		}
		wantError(t, now.Skipped["cmd.inbox"], fault.CodeInvalid, "mailbox")
		eventsUntil(t, f, valueOf("sensor.temp_f"))

		wantError(t, errorOf(c.Follow(t.Context(), "sensor.temp", "sensor.tmp")), fault.CodeNotFound, "sensor.tmp")
		wantError(t, errorOf(c.Follow(t.Context(), "sensr.*")), fault.CodeNotFound, "sensr.*")
		wantError(t, errorOf(c.Follow(t.Context(), "cmd.inbox")), fault.CodeInvalid, "mailbox")
	})
}

func TestAFollowerOutlastsARestartAndMarksTheGap(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		f := follow(t, c, "sensor.temp", "app.settings")
		eventsUntil(t, f, func(e sample.Event) bool {
			return e.Key == "sensor.temp" && number(e.Data) > 8 && len(f.Coverage().Doubts) == 0
		})
		for range 4 {
			eventsUntil(t, f, valueOf("sensor.temp"))
		}
		s.Restart()
		var marks []string
		eventsUntil(t, f, func(e sample.Event) bool {
			if e.Gap != nil && e.Gap.Cause != sample.Restarted {
				marks = append(marks, fmt.Sprint(e.Gap.Cause, " open:", e.Gap.IsOpen()))
			}
			return len(marks) > 0 && valueOf("sensor.temp")(e)
		})
		want := []string{"down open:true", "down open:false"}
		if s.Transport == "serial" && marks[0] != want[0] { // the line has stayed up
			want = []string{"missed open:false"}
		}
		if !slices.Equal(marks, want) {
			t.Errorf("the marks are %v, want %v", marks, want)
		}
	})
}

func TestPastTheLimitNoWildcardReachesAMailbox(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		records := []sim.Record{{Key: "mixed.box", Buffer: sim.Mailbox, Initial: []byte("1")}, {Key: "ring.hidden", Buffer: sim.Ring, Capacity: 4, Hidden: true}}
		for i := range 300 {
			records = append(records, sim.Record{Key: fmt.Sprint("latest.", i), Initial: []byte(`{"n":0}`)})
		}
		for i := range 30 {
			records = append(records, sim.Record{Key: fmt.Sprint("mixed.l", i), Initial: []byte(`{"n":0}`)},
				sim.Record{Key: fmt.Sprint("mixed.r", i), Buffer: sim.Ring, Capacity: 4},
				sim.Record{Key: fmt.Sprint("ring.deep.", i), Buffer: sim.Ring, Capacity: 4})
		}
		instance := aimxtest.Sim(t, sim.Config{Records: records})
		c := connect(t, instance.Endpoint(), aimx.Options{})
		f := follow(t, c, "#")
		now := f.Coverage()
		if len(now.Keys)+len(now.Skipped) != len(records) || len(now.Polled) != 30 || len(now.Skipped) != 2+30-18 {
			t.Errorf("%d are followed, %d of them polled, and %d skipped", len(now.Keys), len(now.Polled), len(now.Skipped))
		}
		wantError(t, now.Skipped["ring.hidden"], fault.CodeDenied, "remote access")

		seen := map[string][]uint64{}
		note := func(e sample.Event) {
			if e.Gap != nil {
				t.Errorf("a gap: %+v", e)
			}
			seen[e.Key] = append(seen[e.Key], number(e.Data))
		}
		eventsUntil(t, f, func(e sample.Event) bool {
			note(e)
			return len(seen) == 330
		})
		for _, key := range now.Keys {
			check(t, instance.Produce(key, `{"n":1}`))
			for slices.Index(seen[key], 1) < 0 && !slices.Contains(now.Polled, key) {
				eventsUntil(t, f, func(e sample.Event) bool {
					note(e)
					return true
				})
			}
		}
		rig.Eventually(t, "the polls have seen it too", func() bool {
			events, _ := f.Drain(0)
			for _, e := range events {
				note(e)
			}
			return !slices.ContainsFunc(now.Polled, func(key string) bool { return len(seen[key]) < 2 })
		})
		for key, numbers := range seen {
			if got := fmt.Sprint(numbers); got != "[0 1]" && got != "[1]" {
				t.Errorf("%s gave %s", key, got)
			}
		}
		if got := get(t, c, "mixed.box"); got != "1" {
			t.Errorf("the mailbox holds %s", got)
		}
	})
}

// The simulator's matcher is held to AimDB's by its own tests.
func TestMatchesAgreesWithTheServer(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var records []sim.Record
		for _, key := range strings.Fields("a b a.a a.b b.a a.b.a a.b.b a.a.b.a") {
			records = append(records, sim.Record{Key: key, Initial: []byte("1")})
		}
		to := must(aimx.ParseEndpoint(aimxtest.Sim(t, sim.Config{Records: records}).Endpoint()))(t)
		stream := must(wire.OpenStream(t.Context(), wire.Target{Scheme: to.Scheme, Dial: func(ctx context.Context) (net.Conn, error) { return rig.Dialer(t)(ctx, to) }}))(t)
		link := wire.NewConnection(stream, wire.NewPeer(stream.Transport), wire.ConnectionOptions{Timeout: hangTimeout, Idle: hangTimeout, OnClose: func() {}})
		defer link.ShutDown()
		session := must(link.Greet())(t)
		patterns := strings.Fields("a b * #")
		for i := 0; strings.Count(patterns[i], ".") < 3; i++ { // every pattern of up to four segments
			for _, segment := range patterns[:4] {
				patterns = append(patterns, patterns[i]+"."+segment)
			}
		}
		for _, pattern := range slices.DeleteFunc(patterns, func(p string) bool { return !aimx.IsPattern(p) }) {
			matched := must(session.CurrentValues(t.Context(), pattern))(t)
			for _, record := range records {
				if aimx.Matches(pattern, record.Key) != (matched[record.Key] != nil) {
					t.Fatalf("%s on %s: the server says %t", pattern, record.Key, matched[record.Key] != nil)
				}
			}
		}
	})
}

func TestAFollowerKeepsATopicThatHasNoValueAfterARestart(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		config := sim.Config{Endpoint: "ws://127.0.0.1:0/ws", Records: []sim.Record{
			{Key: "renamed", Outbound: []sim.Tap{{URL: "ws://other.topic"}}},
			{Key: "plain", Outbound: []sim.Tap{{URL: "ws://plain"}}},
		}}
		instance := aimxtest.Sim(t, config)
		config.Endpoint = instance.Endpoint()
		c := connect(t, config.Endpoint, aimx.Options{})
		check(t, instance.Produce("renamed", "1"))
		rig.Eventually(t, "the topic has a value", func() bool { return errorOf(c.Lookup(t.Context(), "other.topic")) == nil })
		followers := []*aimx.Follower{follow(t, c, "other.topic", "plain"), follow(t, c, "#")}
		check(t, instance.Close())
		aimxtest.Sim(t, config)
		for _, f := range followers {
			eventsUntil(t, f, func(e sample.Event) bool { return e.Gap != nil && !e.Gap.IsOpen() })
			rig.Eventually(t, "it is back", func() bool { return f.Coverage().Broken == nil })
			if now := f.Coverage(); !slices.Contains(now.Keys, "other.topic") {
				t.Errorf("the coverage is %+v", now)
			}
		}
	})
}

func TestASecondFollowerOfALinkedMailboxGetsNoPastMessage(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Endpoint: "ws://127.0.0.1:0/ws", Records: []sim.Record{
			{Key: "box", Buffer: sim.Mailbox, Outbound: []sim.Tap{{URL: "ws://box"}}},
		}})
		c := connect(t, instance.Endpoint(), aimx.Options{})
		first := follow(t, c, "box")
		check(t, instance.Produce("box", "1"))
		eventsUntil(t, first, valueOf("box"))
		if events, _ := follow(t, c, "box").Drain(0); len(events) > 0 {
			t.Errorf("it began with %+v", events)
		}
	})
}

func TestStatedRingsGetTheSubscriptions(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		records := []sim.Record{{Key: "z?", Buffer: sim.Ring}, {Key: "zz", Buffer: sim.Mailbox}}
		for i := range 1000 {
			records = append(records, sim.Record{Key: fmt.Sprint("latest", i), Initial: []byte("0")})
		}
		instance := aimxtest.Sim(t, sim.Config{Endpoint: "tcp://127.0.0.1:0", Records: records})
		c := connect(t, instance.Endpoint()+"?latest=latest*&rings=z?", aimx.Options{})
		keys := []string{"z?", "zz"}
		for _, r := range records[2:32] {
			keys = append(keys, r.Key)
		}
		now := follow(t, c, keys...).Coverage()
		if len(now.Skipped) > 0 || slices.Contains(now.Polled, "z?") || !slices.Contains(now.Polled, "zz") {
			t.Errorf("the coverage is %+v", now)
		}
	})
}

func TestARenewalOnABoardIsNotExactUntilAValueComes(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		config := sim.Config{NoCounters: true, Board: &sim.Board{Heap: 1 << 20, ReceiveBuffer: 256}, Records: []sim.Record{{Key: "a", Buffer: sim.Ring}}}
		var subs atomic.Int32
		instance, r := relayedSim(t, aimx.Serial, config, func(p passage) {
			if !strings.Contains(p.payload, `"t":"sub"`) || subs.Add(1) == 1 { // a later one finds no slot
				p.pass()
			}
		})
		sub := follow(t, connect(t, r.endpoint, aimx.Options{}), "a")
		check(t, instance.Produce("a", "1"))
		collect(t, sub, 1)
		rig.Eventually(t, "it is renewed", func() bool {
			sub.Check(t.Context())
			return subs.Load() > 1
		})
		sub.Drain(0)
		check(t, instance.Produce("a", "2"))
		if batch := held(sub); !batch.inexact {
			t.Errorf("the batch is %+v", batch)
		}
	})
}

func TestAFollowerPausesBetweenRefusals(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var following, refusing atomic.Bool
		refusals := make(chan time.Time, 2)
		_, r := relayedSim(t, aimx.Unix, sim.Config{}, func(p passage) {
			frame := gjson.Parse(p.payload)
			switch kind := frame.Get("t").Str; {
			case kind == "event" && following.Load() && !refusing.Swap(true):
				p.cut()
			case kind == "sub" && refusing.Load():
				_, _ = fmt.Fprintf(p.back, `{"t":"reply","id":%s,"err":"internal"}`+"\n", frame.Get("id").Raw)
				select {
				case refusals <- time.Now():
				default:
				}
			default:
				p.pass()
			}
		})
		follow(t, connect(t, r.endpoint, aimx.Options{}), "sensor.temp")
		following.Store(true)
		rig.Eventually(t, "it has tried twice", func() bool { return len(refusals) == 2 })
		if first, second := <-refusals, <-refusals; second.Sub(first) < time.Second {
			t.Errorf("it tried again after %s", second.Sub(first))
		}
	})
}

func TestAFollowerMayStartBeforeItsInstance(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, _ aimx.Client) {
		s.Stop()
		f := connect(t, s.Endpoint, aimx.Options{Timeout: 2 * time.Second}).KeepFollowing(t.Context(), nil, "sensor.temp", "nope.*")
		defer f.Close()
		if !fault.IsDown(f.Coverage().Broken) {
			t.Fatalf("the coverage is %+v", f.Coverage())
		}
		s.Restart()
		gaps := collect(t, f, 1).Gaps
		if len(gaps) != 2 || !gaps[0].Gap.IsOpen() || gaps[1].Gap.IsOpen() || gaps[1].Gap.From != gaps[0].Gap.From || gaps[1].Gap.Cause != sample.Down {
			t.Errorf("the gaps are %+v", gaps)
		}
		wantError(t, f.Coverage().Skipped["nope.*"], fault.CodeNotFound, "nope.*")
	})
}
