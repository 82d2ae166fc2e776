package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// Every test here makes the same assertions on the simulator and, under the tag aimdb, on AimDB.

const command = `{"n":1,"op":"x"}`

// outline keeps the names of an object's members, and the values of those that never change.
func outline(value gjson.Result) string {
	var parts []string
	for name, member := range value.All() {
		moving := member.Type == gjson.Number && (strings.HasSuffix(name.Str, "_ns") ||
			slices.Contains([]string{"produced_count", "consumed_count", "dropped_count", "call_count", "count", "last", "min", "max", "mean"}, name.Str))
		switch {
		case moving || slices.Contains([]string{"type_id", "created_at", "last_update"}, name.Str):
			parts = append(parts, name.Str)
		case name.Str == "occupancy":
			parts = append(parts, "occupancy of "+member.Get("1").Raw)
		case member.Type == gjson.JSON:
			parts = append(parts, name.Str+"("+outline(member)+")")
		default:
			parts = append(parts, name.Str+"="+member.Raw)
		}
	}
	return strings.Join(parts, " ")
}

// Without the tag aimdb, this compares only the simulator's transports with each other.
func TestPeersDescribeThemselvesAlike(t *testing.T) {
	t.Parallel()
	first := map[string][]string{}
	for _, peer := range peers() {
		t.Run(peer.Name, func(t *testing.T) {
			w := greeted(t, peer.Start(t, aimxtest.Options{Extra: 1, FastRate: 100}))
			w.awaitProduced("sensor.temp_f", 1)
			rows := w.outlines()
			if first[peer.Wire] == nil {
				first[peer.Wire] = rows
			}
			want := first[peer.Wire]
			if len(rows) != len(want) || len(rows) < 2*len(sim.Demo()) {
				t.Fatalf("%d rows, want %d", len(rows), len(want))
			}
			for i, row := range rows {
				if row != want[i] {
					t.Errorf("got  %s\nwant %s", row, want[i])
				}
			}
		})
	}
}

func TestARingCursorOverflowsInSilence(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		w.awaitProduced("fast.ticks", 1)
		w.want(w.call("record.drain", `{"name":"fast.ticks","limit":0}`).Get("values"), "[]")
		w.awaitProduced("fast.ticks", 10)
		idle := w.metadata("fast.ticks")
		w.want(idle.Get("occupancy"), "[4,4]")
		w.want(idle.Get("dropped_count"), "0")
		drained := w.call("record.drain", `{"name":"fast.ticks","limit":3}`)
		w.want(drained.Get("count"), "3")
		if first, dropped := drained.Get("values.0.n").Int(), w.metadata("fast.ticks").Get("dropped_count").Int(); first < 7 || dropped < 6 {
			w.Errorf("drained %s, with %d dropped", drained.Raw, dropped)
		}
	})
}

func TestGetOnARing(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		w.awaitProduced("fast.ticks", 1)
		if first := w.call("record.get", on("fast.ticks")); first.IsObject() == tagged(w.server.Peer) {
			w.Errorf("the first get gave %s", first.Raw)
		}
		w.awaitProduced("fast.ticks", 10)
		w.want(w.metadata("fast.ticks").Get("occupancy.0"), w.pick("0", "4"))
		if n := w.call("record.get", on("fast.ticks")).Get("n").Int(); n < 11 {
			w.Errorf("the second get gave value %d", n)
		}
	})
}

func TestReadersTakeFromAMailbox(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		w.set("cmd.parked", command)
		w.want(w.call("record.get", on("cmd.parked")), command)
		w.want(w.metadata("cmd.parked").Get("occupancy"), "[1,1]")
		w.want(w.call("record.drain", on("cmd.parked")).Get("values"), "["+command+"]")
		w.want(w.call("record.get", on("cmd.parked")), w.pick(command, `"not_found"`))
		w.subscribe(1, w.pick("cmd.parked", "*.parked"))
		w.set("cmd.parked", command)
		w.want(w.event().Get(w.pick("event.data", "data")), command)
		w.want(w.metadata("cmd.parked").Get("occupancy"), "[0,1]")
	})
}

func TestSubscribingToASingleLatest(t *testing.T) {
	each(t, aimxtest.Options{Extra: 1}, all, func(w *wire) {
		w.subscribe(7, "data.f32")
		if tagged(w.server.Peer) {
			w.want(w.event(), `{"t":"event","seq":1,"sub":"7","data":21.3}`)
		}
		w.want(w.set("data.f32", "0.1").Get("value"), "0.10000000149011612")
		w.want(w.event().Get(w.pick("event.data", "data")), w.pick("0.10000000149011612", "0.1"))
	})
}

func TestAWildcardGetsSnapshotsBeforeTheNextReply(t *testing.T) {
	each(t, aimxtest.Options{Extra: 1}, tagged, func(w *wire) {
		for i, topic := range []string{"alarm.#", "internal.#", "bench.0.#"} {
			w.subscribe(i+1, topic)
		}
		if len(w.events) == 0 {
			w.Fatal("the reply came first")
		}
		w.want(w.event(), `{"t":"snap","seq":1,"last":true,"topic":"bench.0","sub":"3","data":{"n":0}}`)
		w.want(w.event(), `{"t":"event","seq":2,"topic":"bench.0","sub":"3","data":{"n":0}}`)
	})
}

func TestTheSubscriptionLimit(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		limit := int(gjson.Parse(w.pick("100", "32")).Int())
		for id := range limit {
			w.subscribe(id+1, "alarm.never")
		}
		if !tagged(w.server.Peer) {
			w.want(w.call("record.subscribe", on("alarm.never")), `"too_many_subscriptions"`)
			return
		}
		w.subscribe(200, "alarm.never")
		w.want(w.event(), `{"t":"reply","id":200,"err":"denied"}`)
		w.send(`{"t":"unsub","sub":"1"}`)
		if w.subscribe(201, "alarm.never"); len(w.events) > 0 {
			w.Errorf("a freed slot was refused: %v", w.events)
		}
	})
}

func TestTheConnectionLimit(t *testing.T) {
	each(t, aimxtest.Options{}, func(p aimxtest.Peer) bool { return p.Transport != "serial" }, func(w *wire) {
		for range 15 {
			greeted(w.T, w.server)
		}
		if tagged(w.server.Peer) {
			dial(w.T, w.server).wantClosed()
		} else {
			greeted(w.T, w.server)
		}
	})
}

func TestAFrameThatIsNotUTF8(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		w.send("{\"t\":\"req\",\"id\":5,\"method\":\"record.get\",\"params\":{\"name\":\"\xe1\"}}")
		if w.server.Transport == "unix" {
			w.wantClosed()
		} else if w.call("record.get", on("")); len(w.events) > 0 {
			w.Errorf("it was answered: %v", w.events)
		}
	})
}

func TestLongFrames(t *testing.T) {
	each(t, aimxtest.Options{Extra: 400}, all, func(w *wire) {
		long := fmt.Sprintf(`{"t":"req","id":5,"method":"record.get","params":{"name":"%s"}}`, strings.Repeat("x", 70_000))
		switch w.server.Transport {
		case "tcp":
			w.send(long)
			w.wantClosed()
			w = greeted(w.T, w.server)
			w.send(`{"t":"req","id":6,"method":"record.list"}`)
			w.wantClosed() // the limit holds for replies too
		case "serial":
			w.send(long)
			if w.want(w.call("record.list", "{}").Get("#"), "415"); len(w.events) > 0 {
				w.Errorf("it was answered: %v", w.events)
			}
		default:
			w.send(long)
			w.want(w.next().Get("id"), "5")
		}
	})
}

func TestAnEventBreaksHalfARequest(t *testing.T) {
	each(t, aimxtest.Options{}, func(p aimxtest.Peer) bool { return p.Transport == "unix" }, func(w *wire) {
		w.subscribe(1, "sensor.temp")
		fmt.Fprint(w.conn, `{"t":"req","id":5,"met`)
		for start := time.Now(); time.Since(start) < time.Second; {
			w.next()
		}
		w.send(`hod":"graph.topo_order"}`)
		w.call("record.get", on(""))
		var replies []string
		for _, f := range w.events {
			if f.Get("id").Exists() {
				replies = append(replies, f.Get("id").Raw+" "+f.Get("error.code").Str)
			}
		}
		if got := strings.Join(replies, ","); got != w.pick("0 parse_error", "") {
			w.Errorf("the replies were %q", got)
		}
	})
}

func TestQuery(t *testing.T) {
	each(t, aimxtest.Options{}, all, func(w *wire) {
		rows, value := w.pick("values", "records"), w.pick("value", "payload")
		for w.call("record.query", `{"name":"sensor.temp","limit":3}`).Get(rows+".#").Int() < 3 {
			time.Sleep(10 * time.Millisecond)
		}
		n := w.call("record.query", `{"name":"sensor.*","limit":3}`).Get(rows + ".#." + value + ".n").Array()
		w.want(gjson.Parse(fmt.Sprint(n[2].Int()-n[0].Int())), w.pick("-2", "2"))
		w.want(w.call("record.query", `{"name":"sensor.temp"}`).Get(rows+".#"), "1")
		w.want(w.call("record.query", `{"name":"sensor.temp","limit":0}`).Get(rows), "[]")
		w.want(w.call("record.query", `{"name":"sys.status"}`).Get(rows), "[]")
		w.want(w.call("record.query", `{"name":"sensor.temp","end":1}`).Get(rows), "[]")
	})
}
