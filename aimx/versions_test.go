package aimx_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
)

func TestFieldsCalledValueAndTSStayWhole(t *testing.T) {
	const first, second = `{"ts":5,"value":1}`, `{"ts":6,"value":{"ts":7,"value":null}}`
	for _, endpoint := range []string{"", "tcp://127.0.0.1:0", "ws://127.0.0.1:0/ws"} {
		aimxtest.EachVersion(t, func(t *testing.T, config sim.Config) {
			if config.Wire == "1.0" && endpoint != "" {
				return // it has only the unix socket
			}
			config.Endpoint = endpoint
			config.Records = []sim.Record{
				{Key: "a", Writable: true, Persist: "a", Outbound: []sim.Tap{{URL: "ws://a"}}},
				{Key: "box", Buffer: sim.Mailbox, Initial: []byte(first)},
			}
			instance := aimxtest.Sim(t, config)
			check(t, instance.Produce("a", first))
			synctest.Wait()
			c := connect(t, instance.Endpoint(), aimx.Options{})
			got := []string{get(t, c, "a"), string(collect(t, follow(t, c, "a"), 1).Values[0].Data),
				string(must(readHistory(t, c, aimx.Query{Name: "a"}))(t)[0].Data)}
			if !strings.HasPrefix(endpoint, "ws") {
				got = append(got, get(t, c, "box"), string(must(c.TakeMessage(t.Context(), "box"))(t)))
				if echo := set(t, c, "a", second); echo != second {
					t.Errorf("the echo is %s", echo)
				}
			}
			for i, value := range got {
				if value != first {
					t.Errorf("read %d gave %s", i, value)
				}
			}
		})
	}
}

func TestInstanceInfo(t *testing.T) {
	for _, endpoint := range []string{"", "tcp://127.0.0.1:0", "ws://127.0.0.1:0/ws"} {
		aimxtest.EachVersion(t, func(t *testing.T, config sim.Config) {
			config.Name = "boiler"
			if config.Wire != "1.0" { // it has only the unix socket
				config.Endpoint = endpoint
			}
			info, _, err := connect(t, aimxtest.Sim(t, config).Endpoint(), aimx.Options{}).Info(t.Context())
			check(t, err)
			want := " "
			if config.Wire == "4.0" {
				want = "boiler 3.0.0"
			}
			if got := info.Name + " " + info.CoreVersion; got != want || info.Version != config.Wire {
				t.Errorf("info = %+v", info)
			}
		})
	}
}

func TestASubscriptionThatAimX4EndsIsRenewedAtOnce(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		// Without counters, nothing else would show that the values have stopped.
		config := sim.Config{Wire: "4.0", NoCounters: true, Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: 100 * time.Millisecond}}}}
		var ended string
		_, r := relayedSim(t, aimx.Unix, config, func(p passage) {
			frame := gjson.Parse(p.payload)
			switch id := frame.Get("sub").Str; {
			case frame.Get("t").Str != "event":
				p.pass()
			case frame.Get("data.n").Int() == 4:
				ended = id
				p.send([]byte(`{"t":"reply","id":` + id + `,"err":"internal"}` + "\n"))
			case id != ended:
				p.pass()
			}
		})
		all := collect(t, follow(t, connect(t, r.endpoint, aimx.Options{}), "a"), 6)
		if all.missing(t) != 1 || !all.inexact || len(all.Gaps) != 1 || all.Gaps[0].Gap.Cause != sample.Missed {
			t.Errorf("got %+v", all)
		}
	})
}

func TestAnUnknownVersionIsRefused(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		for _, wire := range []string{"2.0", "5.0"} {
			c := connect(t, aimxtest.Sim(t, sim.Config{Wire: wire}).Endpoint(), aimx.Options{})
			wantError(t, errorOf(c.Records(t.Context())), fault.CodeUnsupported, "1.0, 3.0 and 4.0 were tried")
		}
	})
}

func TestStampsKeepTheOrderAndSpacingOfLateValues(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const period = 100 * time.Millisecond
		// After 200 days a stamp no longer fits a float64.
		config := sim.Config{Wire: "4.0", Uptime: 200 * 24 * time.Hour, Records: []sim.Record{{Key: "a", Buffer: sim.Ring}, {Key: "b", Buffer: sim.Ring}}}
		var stalled atomic.Bool
		var backlog []passage
		instance, r := relayedSim(t, aimx.Unix, config, func(p passage) {
			if !stalled.Load() || !strings.Contains(p.payload, `"event"`) {
				p.pass()
				return
			}
			backlog = append(backlog, p)
		})
		f := follow(t, connect(t, r.endpoint, aimx.Options{}), "a", "b")
		start := time.Now()
		for n := range 9 {
			check(t, instance.Produce([]string{"a", "b"}[n%2], fmt.Sprintf(`{"n":%d}`, n)))
			time.Sleep(period)
			stalled.Store(true)
		}
		synctest.Wait()
		for _, parity := range []int{1, 0} { // all of one record overtake all of the other
			for i := parity; i < len(backlog); i += 2 {
				backlog[i].pass()
			}
		}
		synctest.Wait()
		all := held(f)
		if len(all.Values) != 9 || len(all.Gaps) > 0 {
			t.Fatalf("got %+v", all)
		}
		for n, e := range all.Values {
			if number(e.Data) != uint64(n) || e.At.Sub(start) != time.Duration(n)*period {
				t.Errorf("value %d is %s, after %s", n, e.Data, e.At.Sub(start))
			}
		}
	})
}

func TestAStampThatGoesBackIsARestart(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		if s.Wire != "4.0" {
			return
		}
		f := follow(t, c, "sensor.temp", "sensor.temp_f")
		time.Sleep(4 * time.Second)
		f.Drain(0)
		s.Restart()
		restarts := 0
		all := collect(t, f, 10)
		for _, e := range all.Gaps {
			if e.Gap.Cause == sample.Restarted {
				restarts++
			}
		}
		if age := time.Since(all.Values[9].At); restarts != 1 || age > 0 {
			t.Errorf("%d restarts were told, and the last value is dated %s ago", restarts, age)
		}
	})
}

func TestASlowClockDoesNotBackdateARareValue(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const period = 10 * time.Minute
		config := sim.Config{Wire: "4.0", NoCounters: true, Records: []sim.Record{{Key: "door", Buffer: sim.Ring, Source: &sim.Source{Period: period}}}}
		start := time.Now()
		_, r := relayedSim(t, aimx.Unix, config, func(p passage) {
			stamp := gjson.Get(p.payload, "ts")
			p.send(bytes.Replace(p.wire, []byte(`"ts":`+stamp.Raw), fmt.Appendf(nil, `"ts":%d`, stamp.Int()/100*99), 1))
		})
		f := follow(t, connect(t, r.endpoint, aimx.Options{}), "door")
		time.Sleep(2*period + time.Second)
		if all := held(f); len(all.Values) != 2 || all.Values[1].At.Sub(start) != 2*period {
			t.Errorf("got %+v", all)
		}
	})
}

func TestAWriterThatWasHeldUpIsNoRestart(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		config := sim.Config{Wire: "4.0", Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: time.Second}}}}
		_, r := relayedSim(t, aimx.Unix, config, func(p passage) {
			p.send(bytes.Replace(p.wire, []byte(`"ts":3000000000,`), []byte(`"ts":1500000000,`), 1))
		})
		all := collect(t, follow(t, connect(t, r.endpoint, aimx.Options{}), "a"), 5)
		if all.missing(t) != 0 || len(all.Gaps) > 0 || all.inexact || !all.Values[2].At.Equal(all.Values[1].At) {
			t.Errorf("got %+v", all)
		}
	})
}

func TestAWildcardTellsARepeatFromAnEqualWrite(t *testing.T) {
	aimxtest.EachVersion(t, func(t *testing.T, config sim.Config) {
		if config.Wire == "1.0" {
			return // it has no wildcards
		}
		for i := range 30 {
			config.Records = append(config.Records, sim.Record{Key: fmt.Sprint("latest.", i), Initial: []byte("1")})
		}
		instance := aimxtest.Sim(t, config)
		f := follow(t, connect(t, instance.Endpoint(), aimx.Options{}), "#")
		time.Sleep(time.Second)
		check(t, instance.Produce("latest.7", "1"))
		synctest.Wait()
		if all := held(f); len(all.Values) != 31 || len(all.Gaps) > 0 {
			t.Errorf("%d values and %d gaps came", len(all.Values), len(all.Gaps))
		}
	})
}

func TestABoardTooSmallForAGreetingIsReadInItsVersion(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{Records: 20})
		c := connect(t, board.Endpoint+"&latest=setting", aimx.Options{})
		wantError(t, errorOf(c.Records(t.Context())), fault.CodeLimit, "heap=SIZE")
		wantError(t, errorOf(c.Get(t.Context(), "counter", 0)), fault.CodeLimit, "latest=")
		set(t, c, "setting", `{"n":3}`)
		if got := get(t, c, "setting"); got != `{"n":3}` || board.View().Panicked {
			t.Errorf("the setting is %s", got)
		}
	})
}

func TestABoardIsGreetedOnceItsEndpointStatesMoreHeap(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		endpoint := kind.Board(t, rig.BoardOptions{Records: 20, Heap: 200 << 10}).Endpoint
		pool := newPool(t, aimx.Options{})
		_, _, err := pool.Client(must(aimx.ParseEndpoint(endpoint))(t)).Info(t.Context())
		wantError(t, err, fault.CodeLimit, "heap=SIZE")
		_, records, err := pool.Client(must(aimx.ParseEndpoint(endpoint + "&heap=unlimited"))(t)).Info(t.Context())
		if err != nil || records != 20 {
			t.Errorf("%d records, %v", records, err)
		}
	})
}
