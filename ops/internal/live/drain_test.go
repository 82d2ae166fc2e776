package live_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

func TestNothingElseTakesADrainsValues(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, server *aimxtest.Server) {
		numbers := c.Call("drain_record", named("sensor.temp")).OK().Is("started", "true").Get("values.#.n").Array()
		for len(numbers) < 8 {
			time.Sleep(100 * ms)
			c.Call("get_record", named("sensor.temp"))
			c.Call("drain_record", named("sensor.tmp")).Is("code", `"not_found"`)
			c.Call("drain_record", named("internal.hidden")).Is("code", `"denied"`)
			drained := c.Call("drain_record", `{"record_name":"sensor.temp","limit":2}`).OK().Is("started", "")
			if drained.Is("count", drained.Get("values.#").Raw); server.Wire == "1.0" {
				drained.Is("lost", "null")
			} else if server.Transport != "serial" {
				drained.Is("lost", "0")
			}
			numbers = append(numbers, drained.Get("values.#.n").Array()...)
		}
		for i, n := range numbers {
			if n.Int() != numbers[0].Int()+int64(i) {
				t.Fatalf("the drain has a gap: %v", numbers)
			}
		}
	})
}

func TestADrainLeavesAMailboxAloneUnlessTold(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		const message, take = `{"n":7,"op":"go"}`, `{"record_name":"cmd.parked","take":true}`
		c.Call("set_record", set("cmd.parked", message)).OK()
		c.Call("drain_record", named("cmd.parked")).Has("hint", "take:true")
		c.Steps("inspect", `[{"op":"drain_record","params":`+take+`}]`).Is("error.code", `"not_allowed"`)
		c.Steps("inspect", `[{"op":"eval","params":{"expr":"true"}},{"op":"drain_record","params":{"record_name":"cmd.parked","take":"$prev"}}]`).
			Is("steps.1.error.code", `"invalid"`)
		c.Call("get_record", named("cmd.parked")).Is("@this", message)
		c.Steps("mutate", `[{"op":"drain_record","params":`+take+`}]`).OK().Is("steps.0.result.values", "["+message+"]")
		c.Call("get_record", named("cmd.parked")).Is("code", `"no_value"`)
	})
}

func TestADrainSaysThatItLostItsConnection(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, server *aimxtest.Server) {
		if server.Transport == "serial" {
			t.Skip("a serial line has no connection to lose; package aimx tests a board's restart")
		}
		const drain = `[{"op":"drain_record","params":{"record_name":"sensor.temp"}}]`
		c.Steps("inspect", drain).OK()
		since := metric(c, "sensor.temp", "produced_count")
		rig.Eventually(t, "the drain holds values", func() bool { return metric(c, "sensor.temp", "produced_count") > since+2 })
		server.Stop()
		if held := c.Steps("inspect", drain).OK().Is("steps.0.[partial,result.lost]", "[true,null]").Has("steps.0.note", "lost its connection"); held.Get("steps.0.result.count").Int() == 0 {
			t.Errorf("the values held were not given: %s", held.Raw)
		}
		c.Steps("inspect", drain).Is("steps.0.error.code", `"unreachable"`)
		server.Restart()
		c.Call("get_record", named("app.settings")).OK()
		c.Steps("inspect", drain).OK().Is("steps.0.result.[started,lost]", "[true,null]").Is("steps.0.partial", "true").Has("steps.0.note", "lost its connection")
		c.Steps("inspect", drain).OK().Is("steps.0.result.started", "").Is("steps.0.note", "")
	})
}

func TestADrainThatLostValuesIsPartial(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		large := json.RawMessage(`"` + strings.Repeat("x", 50_000) + `"`)
		fast := &sim.Source{Period: 20 * time.Millisecond, Value: func(int, time.Time) json.RawMessage { return large }}
		_, c := simulate(t, sim.Config{Records: []sim.Record{{Key: "r", Buffer: sim.Ring, Source: fast}}})
		const drain = `[{"op":"drain_record","params":{"record_name":"r","limit":1},"select":"count"}]`
		c.Steps("inspect", drain).OK().Is("partial", "")
		time.Sleep(15 * time.Second) // More values come than a drain holds.
		c.Steps("inspect", drain).OK().Is("partial", "true").Has("steps.0.note", "lost at least")
	})
}

func TestClientsHaveTheirOwnDrains(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		demo := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Buffer: sim.Ring}}})
		catalog := opstest.Connect(t, ops.Config{Connect: demo.Endpoint()}).Catalog
		drain := func(id, handle string) gjson.Result {
			params := fmt.Sprintf(`{"record_name":"r","handle":%q}`, handle)
			return gjson.Parse(catalog.RunOp(t.Context(), pipeline.Caller{ID: id, Remote: true}, "drain_record", []byte(params)).Text)
		}
		drain("ann", "")
		drain("bob", "")
		handle := drain("", "").Get("handle").Str
		if err := demo.Produce("r", "1"); err != nil {
			t.Fatal(err)
		}
		for _, own := range [][2]string{{"ann", ""}, {"bob", ""}, {"", handle}} {
			rig.Eventually(t, "each drain gets the value", func() bool {
				return drain(own[0], own[1]).Get("values").Raw == "[1]"
			})
			if stranger := drain("", ""); stranger.Get("count").Int() != 0 || stranger.Get("handle").Str == handle {
				t.Errorf("a client without a session got %s", stranger.Raw)
			}
		}
		if code := drain("", "guess").Get("code").Str; code != "not_found" {
			t.Errorf("a guessed handle gives %q", code)
		}
		if stats := demo.Stats(); stats.PeakSubscriptions != 1 || stats.PeakConnections > 2 {
			t.Errorf("the drains do not share a subscription: %+v", stats)
		}
	})
}

func TestDrainsLeaveRoomForOtherReads(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		server := aimxtest.Peer{Wire: "3.0", Transport: "unix"}.Start(t, aimxtest.Options{Extra: 25})
		c := pinned(t, server.Endpoint)
		c.Steps("inspect", `[{"op":"list_records","where":"record_key matches '^bench'"},{"op":"drain_record","each":"$prev","params":{"record_name":"$item.record_key"}}]`).
			Is("steps.1.result.#", "20").Is("steps.1.errors.#", "5").Is("steps.1.errors.0.code", `"limit"`)
		c.Call("get_record", named("sensor.temp")).OK()
	})
}

func TestValuesThatACancelledCallTookCountAsLost(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		demo := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Buffer: sim.Ring}}})
		catalog := opstest.Connect(t, ops.Config{Connect: demo.Endpoint()}).Catalog
		const drain = `{"op":"drain_record","params":{"record_name":"r"}}`
		next := func() gjson.Result {
			return gjson.Get(catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(drain)}).Text, "steps.0")
		}
		next()
		if err := demo.Produce("r", "1"); err != nil {
			t.Fatal(err)
		}
		rig.Eventually(t, "a cancelled call has taken the value", func() bool {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			caller := pipeline.Caller{Progress: func(string, time.Duration, time.Duration) { cancel() }}
			answer := catalog.Run(ctx, pipeline.Request{Arguments: []byte(`[` + drain + `,{"op":"wait","seconds":30}]`), Caller: caller})
			return gjson.Get(answer.Text, "steps.0.result.count").Int() == 1
		})
		if after := next(); after.Get("result.lost").Raw != "1" || !after.Get("note").Exists() || !after.Get("partial").Bool() {
			t.Errorf("the next drain gives %s", after.Raw)
		}
		if later := next(); later.Get("result.lost").Raw != "0" {
			t.Errorf("the drain after that gives %s", later.Raw)
		}
	})
}

func TestAnIdleDrainClosesAndSaysThatItStartsAnew(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		demo, c := simulate(t, sim.Config{Records: []sim.Record{{Key: "r", Buffer: sim.Ring}}})
		for range 2 {
			c.Call("drain_record", named("r")).OK().Is("started", "true")
			time.Sleep(9 * time.Minute)
			c.Call("drain_record", named("r")).OK().Is("started", "")
			time.Sleep(10*time.Minute - time.Second)
			if demo.Stats().Subscriptions != 1 {
				t.Fatal("the drain has closed early")
			}
			time.Sleep(2 * time.Second)
			if demo.Stats().Subscriptions != 0 {
				t.Fatal("the idle drain is still open")
			}
		}
	})
}
