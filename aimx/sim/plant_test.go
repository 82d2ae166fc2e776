package sim_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
)

func eachPlant(t *testing.T, options rig.PlantOptions, test func(*testing.T, *rig.Plant)) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		kind.Run(t, func(t *testing.T) { test(t, kind.Plant(t, options)) })
	})
}

// await polls until done is true. The connection's hang timer bounds it.
func (w *wire) await(done func() bool) {
	for !done() {
		time.Sleep(20 * time.Millisecond)
	}
}

func (w *wire) stage(key, stageType string) gjson.Result {
	w.Helper()
	return w.metadata(key).Get(fmt.Sprintf("stage_profiling.#(stage_type==%q)", stageType))
}

func TestPlantsDescribeThemselvesAlike(t *testing.T) {
	t.Parallel()
	for _, defaults := range []bool{true, false} { // the first builds a program
		alike(t, 2*20, func(kind rig.Kind) []string {
			plant := kind.Plant(t, rig.PlantOptions{Extra: 1, NoCounters: defaults, NoPersistence: defaults})
			w := connect(t, plant.Unix)
			if w.metadata("steady.ring").Get("produced_count").Exists() == defaults {
				t.Errorf("%s: with AimDB's defaults %t, the listing has %s", kind, defaults, w.metadata("steady.ring"))
			}
			if defaults {
				w.want(w.call("record.query", "{}"), `"internal"`)
				w.want(connect(t, plant.WebSocket).call("record.query", "{}"), `"not_found"`)
			}
			return w.outlines()
		})
	}
}

func TestTCPHangsUpOnALargeReply(t *testing.T) {
	eachPlant(t, rig.PlantOptions{Extra: 2000, Large: 70_000}, func(t *testing.T, plant *rig.Plant) {
		for _, method := range []string{"record.list", "graph.nodes", "record.get"} {
			w := connect(t, plant.TCP)
			w.want(w.call("graph.topo_order", "{}").Get("#"), "2019")
			w.send(fmt.Sprintf(`{"t":"req","id":1,"method":%q,"params":%s}`, method, on("data.large")), ping)
			w.wantClosed()
		}
		w := connect(t, plant.TCP)
		w.want(w.set("data.large", "1").Get("value"), "1")
	})
}

func TestEachListenerHasItsOwnLimitAndPolicy(t *testing.T) {
	eachPlant(t, rig.PlantOptions{MaxConnections: 1}, func(t *testing.T, plant *rig.Plant) {
		for _, endpoint := range []string{plant.Unix, plant.TCP} {
			w := connect(t, endpoint)
			w.want(w.set("plain.value", `{"n":1}`).Get("status"), `"success"`)
			connect(t, endpoint).wantClosed()
		}
		w := connect(t, plant.ReadOnlyTCP)
		w.want(w.call("hello", `{"version":"3.0"}`).Get("[permissions,writable_records]"), `[["read"],[]]`)
		w.want(w.metadata("plain.value").Get("writable"), "true")
		w.want(w.set("plain.value", `{"n":2}`), `"denied"`)
		w.want(w.call("profiling.reset", "{}"), `"denied"`)
	})
}

func TestARawMailboxHidesItsKind(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.Unix)
		w.want(w.metadata("raw.mailbox").Get("buffer_type"), `"none"`)
		w.want(w.call("graph.nodes", "{}").Get(`#(key=="raw.mailbox").buffer_type`), `"unknown"`)
		if waiting := w.call("record.get", on("raw.mailbox")); !waiting.IsObject() {
			t.Errorf("a get gave %s", waiting.Raw)
		}
		awaitMore(plant, "raw.mailbox", 2)
		if tap := plant.Settled().Records["raw.mailbox"]; tap.Missed > 0 {
			t.Errorf("after a get: %+v", tap)
		}
		w.send(sub(1, "raw.mailbox"))
		plant.Await("a missed message", func(view rig.View) bool { return view.Records["raw.mailbox"].Missed > 0 })
	})
}

func TestAJoinsTimeIsItsPeriod(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		awaitMore(plant, "sensor.ring", 5)
		join := connect(t, plant.Unix).stage("derived.join", "transform")
		if average := time.Duration(join.Get("avg_time_ns").Int()); average < 30*time.Millisecond {
			t.Errorf("a join that only copies, 12 times a second: %s", join.Raw)
		}
	})
}

func TestALongHistoryRunsOnIntoTheLiveOne(t *testing.T) {
	eachPlant(t, rig.PlantOptions{Rows: 2000, Names: 2, Span: 1000 * time.Second}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.Unix)
		rows := w.call("record.query", `{"name":"steady.ring","limit":5000}`).Get("records").Array()
		w.want(rows[999].Get("payload"), `{"n":1000}`)
		w.want(rows[1000].Get("payload"), `{"n":1001}`)
		tenth := rows[9].Get("ts").Int()
		span := fmt.Sprintf(`{"name":"archive.*","start":%d,"end":%d,"limit":%%d}`, tenth, tenth+3000)
		w.want(w.call("record.query", fmt.Sprintf(span, 9)).Get("records.#.payload.n"), "[10,11,12,13]")
		w.want(w.call("record.query", fmt.Sprintf(span, 2)).Get("records.#.payload.n"), "[12,13]")
		w.want(w.call("record.query", "{}").Get("total"), "3")
	})
}

func TestAQueryHoldsUpTheStores(t *testing.T) {
	eachPlant(t, rig.PlantOptions{Rows: 1_000_000}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.Unix)
		const query = `{"t":"req","id":1,"method":"record.query","params":{"name":%q,"limit":1}}`
		took := func(name string, times int) time.Duration {
			start := time.Now()
			w.send(slices.Repeat([]string{fmt.Sprintf(query, name)}, times)...)
			w.settle()
			return time.Since(start)
		}
		// Even a name that nothing has costs a walk of the index.
		walk := took("misspelt", 1)
		if view := plant.View(); view.Queries != 1 || view.LongestQuery < 20*time.Millisecond {
			t.Errorf("%d queries, the longest of %s", view.Queries, view.LongestQuery)
		}
		// Whatever its limit, a query ranks the whole span. Load can slow one walk down, but not all.
		for took("steady.ring", 1) < 3*walk {
			walk = took("misspelt", 1)
		}
		// On a fast machine it takes several to outlast the ring.
		for times := 2; plant.Settled().Records["steady.ring"].Holes == 0; times *= 2 {
			took("steady.ring", times)
		}
	})
}

func TestFaultySensors(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.Unix)
		latest := func(key string) gjson.Result { return w.call("record.get", on(key)) }
		plant.FreezeSensor("tank.level", -9999)
		w.await(func() bool { return latest("tank.level").Get("value").Raw == "-9999.0" })
		plant.FreezeSensor("boiler.temp", 120)
		w.await(func() bool { return latest("boiler.alarm").Get("value").Raw == "120.0" })
		w.await(func() bool { return latest("boiler.temp_f").Get("value").Raw == "248.0" })

		plant.StopPublisher("tank.level")
		w.await(func() bool { return silent(plant, "tank.level") })
		plant.StartPublisher("tank.level")
		w.await(func() bool { return latest("tank.level").Get("value").Float() > 60 })
	})
}

// silent reports whether a tap gets nothing while a healthy publisher would send five values.
func silent(plant *rig.Plant, key string) bool {
	before := plant.View().Records[key].Received
	awaitMore(plant, "sensor.ring", 5)
	return plant.View().Records[key].Received == before
}

func TestABrokerOutage(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		w := connect(t, plant.Unix)
		backlog := func() int64 { return w.metadata("gateway.heartbeat").Get("occupancy.0").Int() }
		plant.StopBroker()
		w.await(func() bool { return backlog() >= 2 })
		plant.StartBroker()
		w.await(func() bool { return backlog() == 0 })
		if link := w.stage("gateway.heartbeat", "link"); time.Duration(link.Get("max_time_ns").Int()) < 900*time.Millisecond {
			t.Errorf("the outage left no mark: %s", link.Raw)
		}
		if !silent(plant, "boiler.temp") {
			t.Error("an inbound link subscribed again")
		}
		plant.Restart() // which waits for the inbound links
	})
}

func TestAPlantThatStartsBeforeItsBrokerSubscribes(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		plant.StopBroker()
		plant.Restart()
		plant.StartBroker()
		plant.Await("a reading", func(view rig.View) bool { return view.Records["boiler.temp"].Received > 0 })
	})
}

func TestAHungAndAKilledPlant(t *testing.T) {
	eachPlant(t, rig.PlantOptions{}, func(t *testing.T, plant *rig.Plant) {
		endpoints := []string{plant.Unix, plant.TCP, plant.ReadOnlyTCP, plant.WebSocket}
		connect(t, plant.Unix).set("plain.value", `{"n":1}`)
		plant.Pause()
		w := connect(t, plant.TCP)
		w.send(ping)
		_ = w.conn.(net.Conn).SetReadDeadline(time.Now().Add(time.Second))
		if _, err := w.in.Peek(1); !os.IsTimeout(err) {
			t.Errorf("while paused: %v", err)
		}
		_ = w.conn.(net.Conn).SetReadDeadline(time.Time{})
		plant.Resume()
		w.want(w.next(), `{"t":"pong"}`)
		if steady := plant.Settled().Records["steady.ring"]; steady.Holes > 0 {
			t.Errorf("the pause made a burst: %+v", steady)
		}

		plant.Stop()
		w.wantClosed()
		if _, err := rig.Dial(t, plant.Unix); err == nil || !strings.Contains(err.Error(), "refused") {
			t.Errorf("dialling the killed plant: %v", err)
		}
		plant.Restart()
		for _, endpoint := range endpoints {
			w := connect(t, endpoint)
			w.want(w.metadata("plain.value").Get("produced_count"), "1")
		}
	})
}
