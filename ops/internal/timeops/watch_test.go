package timeops_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
)

// countMissing counts the gaps in a list of numbers that count up.
func countMissing(numbers []gjson.Result) int64 {
	return numbers[len(numbers)-1].Int() - numbers[0].Int() + 1 - int64(len(numbers))
}

// onFirstProgress does something at a wait's first report of progress.
func onFirstProgress(do func()) func(time.Duration) {
	first := sync.OnceFunc(do)
	return func(time.Duration) { first() }
}

func TestWatch(t *testing.T) {
	onEachPeer(t, aimxtest.Options{}, func(t *testing.T, server *aimxtest.Server, c *opstest.Client) {
		lost := "0"
		if server.Wire == "1.0" { // it has no sequence numbers
			lost = "null"
		}
		answer := runSteps(c, stepOf("watch", `{"record_name":"sensor.temp","seconds":30,"count":4}`)).OK().
			Is("steps.0.result.count", "4").Is("steps.0.result.lost", lost).Is("steps.0.result.partial", "")
		silence := "could not tell"
		if server.Transport != "serial" {
			answer.Is("steps.0.note", "")
			silence = "produced nothing"
		}
		if countMissing(answer.Get("steps.0.result.values.#.n").Array()) != 0 {
			t.Errorf("the values are not consecutive: %s", answer.Raw)
		}

		answer = runSteps(c, stepOf("watch", `{"record_name":"app.settings","seconds":0.2,"timed":true}`)).OK().
			Is("steps.0.result.values.#.value.log_level", `["info"]`).Is("steps.0.result.lost", "null")
		if at, err := time.Parse(time.RFC3339, answer.Get("steps.0.result.values.0.at").Str); err != nil || time.Since(at).Abs() > time.Minute {
			t.Errorf("the time is wrong: %s", answer.Raw)
		}

		runSteps(c, stepOf("watch", `{"record_name":"alarm.never","seconds":0.1}`)).OK().
			Is("steps.0.result.values", "[]").Has("steps.0.note", silence)
		runSteps(c, stepOf("watch", `{"record_name":"cmd.inbox","seconds":30}`)).Has("steps.0.error.message", "mailbox")
		runSteps(c, stepOf("watch", `{"record_name":"internal.hidden","seconds":30}`)).Is("steps.0.error.code", `"denied"`)
	})
}

func TestWatchUntil(t *testing.T) {
	onEachPeer(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c *opstest.Client) {
		answer := runSteps(c, stepOf("get_record", `{"record_name":"sensor.temp"}`),
			`{"op":"watch","show":true,"params":{"record_name":"sensor.temp","seconds":30,"until":"n > $prev.n && n % 5 == 0"}}`,
			stepOf("eval", `{"expr":"$prev.values[-1].n"}`)).OK()
		if n := answer.Get("steps.1.result.n").Int(); n == 0 || n%5 != 0 || answer.Get("steps.2.result").Int() != n {
			t.Errorf("the view is not the match that ends the values: %s", answer.Raw)
		}
		runSteps(c, stepOf("watch", `{"record_name":"app.settings","seconds":0.2,"until":"alpha"}`)).
			Is("steps.0.error.code", `"timeout"`).Has("steps.0.error.message", `"max_connections":100`)
		// Had it waited, the code would be timeout.
		runSteps(c, stepOf("watch", `{"record_name":"sensor.temp","seconds":30,"until":"celsus > 99"}`)).
			Is("steps.0.error.code", `"invalid"`).Has("steps.0.error", "celsius")
	})
}

func TestWatchKeepsItsValuesWhenTheInstanceGoes(t *testing.T) {
	onEachPeer(t, aimxtest.Options{}, func(t *testing.T, server *aimxtest.Server, c *opstest.Client) {
		answer := runDirectly(t.Context(), c, onFirstProgress(server.Stop), `{"op":"watch","show":true,"params":{"record_name":"app.settings","seconds":600}}`,
			stepOf("stats", `{"of":"$prev","field":"max_connections"}`)).OK()
		answer.Is("steps.0.result.partial", "true").Is("steps.0.result.lost", "null").Has("steps.0.note", "partial").Is("steps.1.result.max", "100")
	})
}

func TestWatchFailsWhenTheInstanceGoesAndItHasNothing(t *testing.T) {
	onEachWire(t, func(t *testing.T, wire string) {
		for _, params := range []string{`{"record_name":"alarm.never","seconds":600}`, `{"record_name":"app.settings","seconds":600,"until":"alpha"}`} {
			instance, c := startSimulator(t, lightDemo(wire))
			runDirectly(t.Context(), c, onFirstProgress(func() { instance.Close() }), stepOf("watch", params)).Is("steps.0.error.code", `"unreachable"`)
		}
	})
}

func TestWatchOfASilentBoardIsNoQuietRecord(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		server := aimxtest.Peer{Name: "board", Wire: "3.0", Transport: "serial"}.Start(t, aimxtest.Options{})
		// The watch is too short for a check on the way, so only the one at its end can tell.
		runDirectly(t.Context(), connectTo(t, server.Endpoint), onFirstProgress(server.Stop), stepOf("watch", `{"record_name":"alarm.never","seconds":1.4}`)).
			Is("steps.0.error.code", `"timeout"`)
	})
}

func TestWatchGoesOnAfterABoardRestarts(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		server := aimxtest.Peer{Name: "board", Wire: "3.0", Transport: "serial"}.Start(t, aimxtest.Options{})
		c := connectTo(t, server.Endpoint)
		c.Call("set_record", `{"record_name":"app.settings","value":{"note":"before"},"merge":true}`).OK()
		runDirectly(t.Context(), c, onFirstProgress(server.Restart), stepOf("watch", `{"record_name":"app.settings","seconds":30,"count":2}`)).OK().
			Is("steps.0.result.values.#.note", `["before","initial"]`).Is("steps.0.result.lost", "null")
	})
}

func TestWatchEndsInTimeForTheStepsAfterIt(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		_, c := startSimulator(t, lightDemo("3.0"))
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		runDirectly(ctx, c, func(time.Duration) {}, stepOf("eval", `{"expr":"600"}`), stepOf("watch", `{"record_name":"app.settings","seconds":"$prev"}`),
			stepOf("eval", `{"expr":"$prev.partial"}`)).
			OK().Is("steps.1.used", "true").Has("steps.1.note", "time ran out").Is("steps.2.result", "true")
		runSteps(c, stepOf("watch", `{"record_name":"sensor.temp","seconds":600}`)).Is("error.code", `"limit"`)
	})
}

func TestCancelledWatchLeavesNoSubscription(t *testing.T) {
	onEachWire(t, func(t *testing.T, wire string) {
		instance, c := startSimulator(t, lightDemo(wire))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		runDirectly(ctx, c, onFirstProgress(cancel), stepOf("watch", `{"record_name":"sensor.temp","seconds":600}`)).
			Is("steps.0.result.partial", "true").Has("steps.0.note", "cancelled")
		rig.Eventually(t, "the subscription is gone", func() bool {
			stats := instance.Stats()
			return stats.PeakSubscriptions == 1 && stats.Subscriptions == 0
		})
	})
}

func TestWatchCountsAndNotesWhatARingLoses(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		record := sim.Record{Key: "a", Buffer: sim.Ring, Capacity: 4, Source: &sim.Source{Period: 50 * time.Millisecond, Burst: 10}}
		record.Source.Value = func(n int, _ time.Time) json.RawMessage { text, _ := json.Marshal(n); return text }
		_, c := startSimulator(t, sim.Config{Records: []sim.Record{record}})
		answer := c.Call("inspect", `{"budget":20000,"steps":[`+stepOf("watch", `{"record_name":"a","seconds":0.5}`)+`]}`).OK().Has("steps.0.note", "lost")
		// The first burst loses its 6 before the first value.
		if lost, gaps := answer.Get("steps.0.result.lost").Int(), countMissing(answer.Get("steps.0.result.values").Array()); gaps == 0 || lost < gaps+6 || (lost-gaps-6)%10 != 0 {
			t.Errorf("lost is %d, with %d missing between the values", lost, gaps)
		}
	})
}

func TestWatchBlamesTheCountThatEndsIt(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		_, c := startSimulator(t, sim.Config{Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: 10 * time.Millisecond}}}})
		c.Call("watch", `{"record_name":"a","seconds":30,"count":2,"until":"n < 0"}`).Is("code", `"timeout"`).Has("hint", "leave out count")
	})
}

// BenchmarkWatch follows 10,000 values a second. Lost counts the gaps in their numbers, so it is exact on both wires.
func BenchmarkWatch(b *testing.B) {
	for _, peer := range aimxtest.Peers() {
		if peer.Transport == "serial" {
			continue
		}
		b.Run(peer.Name, func(b *testing.B) {
			c := connectTo(b, peer.Start(b, aimxtest.Options{FastRate: 10_000}).Endpoint)
			var values, lost int64
			for b.Loop() {
				answer := c.Call("watch", `{"record_name":"bench.fast","seconds":5}`).OK()
				numbers := answer.Get("values.#.n").Array()
				if told := answer.Get("lost"); told.Raw != "null" && told.Int() < countMissing(numbers) {
					b.Errorf("%d values are missing, and lost is %s", countMissing(numbers), told.Raw)
				}
				values, lost = values+int64(len(numbers)), lost+countMissing(numbers)
			}
			b.ReportMetric(float64(values)/float64(b.N), "values/op")
			b.ReportMetric(float64(lost), "lost")
		})
	}
}
