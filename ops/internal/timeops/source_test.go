package timeops_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

func step(op, params string) string { return `[{"op":"` + op + `","params":{` + params + `}}]` }

// ask returns the entry of one step, which must succeed.
func ask(c *opstest.Client, op, params string) opstest.Answer {
	answer := c.Call("inspect", `{"budget":20000,"steps":`+step(op, params)+`}`).OK()
	answer.Result = answer.Get("steps.0")
	return answer
}

func simulate(t *testing.T, config sim.Config) *opstest.Client {
	return opstest.Connect(t, ops.Config{Connect: aimxtest.Sim(t, config).Endpoint(), Timeout: 30 * time.Second})
}

func stored(key string, values []aimx.Value) sim.Record {
	return sim.Record{Key: key, Persist: key, Past: func(yield func(time.Time, json.RawMessage) bool) {
		for _, v := range values {
			yield(v.At, v.Data)
		}
	}}
}

// irregular makes two records over the hour before end. They come at random times, with gaps and nulls, and b follows a by 20 s.
func irregular(seed uint64, end time.Time) []sim.Record {
	random := rand.New(rand.NewPCG(seed, 11))
	level := func(t float64) float64 { return 25 + 4*math.Sin(t/47) + 2*math.Sin(t/11.3) }
	var records []sim.Record
	for _, r := range []struct {
		key         string
		period, lag float64
	}{{"s.a", 1.5, 0}, {"s.b", 4, 20}} {
		var values []aimx.Value
		count := 0
		for t := 0.0; t < 3600; t += 0.002 + r.period*random.ExpFloat64() {
			if random.IntN(500) == 0 {
				t += 150
				continue
			}
			x := fmt.Sprintf("%.3f", level(t-r.lag)+random.NormFloat64()/2)
			if random.IntN(50) == 0 {
				x = "null"
			}
			count = (count + random.IntN(9)) % 5000
			at := end.Add(time.Duration((t - 3600) * float64(time.Second))).Truncate(time.Millisecond)
			values = append(values, aimx.Value{At: at, Data: fmt.Appendf(nil, `{"mode":"m%d","total":%d,"x":%s}`, random.IntN(3), count, x)})
		}
		records = append(records, stored(r.key, values))
	}
	return records
}

// agreeWithRows holds each op on a span to the same op on that span's rows.
func agreeWithRows(t *testing.T, c *opstest.Client, names, span, field string, calls ...[2]string) {
	t.Helper()
	for _, call := range calls {
		op, params := call[0], fmt.Sprintf(call[1], field)
		answer := c.Call("inspect", `{"budget":20000,"steps":[{"op":"history","params":{"record_name":`+names+`,`+span+`,"timed":true,"limit":100000}},`+
			`{"op":"`+op+`","params":{"of":"$prev",`+span+`,`+params+`}}]}`).OK()
		want := answer.Get("steps.1.result").Raw
		if len(want) < 40 {
			t.Errorf("%s %s gives only %s", op, params, answer.Raw)
		}
		got := ask(c, op, `"record_name":`+names+`,`+span+`,`+params).Get("result")
		got = gjson.Parse(strings.ReplaceAll(got.Raw, strings.TrimSuffix(names, `"`)+":", `"`)) // the rows of one record do not say its key
		if !sameFigures(got, gjson.Parse(want)) {
			t.Errorf("%s %s gives\n%.900s\nand of the rows\n%.900s", op, params, got.Raw, want)
		}
	}
}

// sameFigures allows for the last of six digits. got may have more members.
func sameFigures(got, want gjson.Result) bool {
	switch {
	case want.Type == gjson.Number:
		return got.Type == gjson.Number && math.Abs(got.Num-want.Num) <= 2e-5*math.Abs(want.Num)
	case want.IsArray():
		return got.IsArray() && slices.EqualFunc(got.Array(), want.Array(), sameFigures)
	case want.IsObject():
		members := got.Map()
		for name, member := range want.All() {
			if !sameFigures(members[name.Str], member) {
				return false
			}
		}
		return true
	}
	return got.Raw == want.Raw
}

func between(since, to time.Time) string {
	return fmt.Sprintf(`"since":%q,"to":%q`, since.UTC().Format(time.RFC3339Nano), to.UTC().Format(time.RFC3339Nano))
}

func TestThePastGivesWhatItsRowsGive(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		for seed, wire := range []string{"1.0", "3.0"} {
			end := time.Now().Truncate(time.Second)
			c := simulate(t, sim.Config{Wire: wire, Records: irregular(uint64(seed), end)})
			span := between(end.Add(-time.Hour), end)
			for _, names := range []string{`"s.a"`, `"s.*"`} {
				agreeWithRows(t, c, names, span, "x", [2]string{"stats", `"field":[%q,"total","mode"],"counter":true`}, [2]string{"stats", `"field":%q,"every":"2m","counter":true`},
					[2]string{"stats", `"field":%q,"by":"mode","every":"20m"`}, [2]string{"episodes", `"when":"%s > 27","gap":"5s","for":"3s"`},
					[2]string{"correlate", `"field":[%q,"total"]`})
			}
		}
	})
}

func TestEveryPeerHasAPastAndANext(t *testing.T) {
	t.Parallel()
	aimxtest.EachInMemory(t, aimxtest.Options{Scenario: "healthy"}, func(t *testing.T, server *aimxtest.Server) {
		start := time.Now().Truncate(time.Millisecond)
		c := opstest.Connect(t, ops.Config{Connect: server.Endpoint, Timeout: 30 * time.Second})
		ask(c, "watch", `"record_name":"sensor.temp","seconds":30,"until":"n >= 14"`)
		// A board is read two rows at a time, so the span must not grow while the test waits for its turn.
		span := between(start.Add(-time.Minute), start.Add(min(time.Since(start)-200*time.Millisecond, 5*time.Second)).Truncate(time.Millisecond))
		agreeWithRows(t, c, `"sensor.temp"`, span, "celsius", [2]string{"stats", `"field":%q`}, [2]string{"stats", `"field":%q,"every":"10s"`},
			[2]string{"episodes", `"when":"%s > 20.25"`}, [2]string{"correlate", `"field":[%q,"n"]`})
		ask(c, "get_record", `"record_name":"sensor.temp","at":"now"`).Is("result.sensor_id", `"t-01"`)
		if server.Transport == "serial" {
			return // a board of unknown heap is asked for too little
		}
		both := ask(c, "watch", `"record_name":["sensor.temp","sensor.temp_f"],"seconds":30,"until":"fahrenheit > 0"`)
		both.Is("result.record_key", `"sensor.temp_f"`)
		ask(c, "correlate", `"record_name":"sensor.*","seconds":1.5`).Is("result.#", "1").Has("result.0", "sensor.temp:celsius", "sensor.temp_f:fahrenheit")
		rates := c.Steps("inspect", step("list_records", `"seconds":1`)).OK().Get("steps.0.result")
		if fast, idle := rates.Get(`#(record_key=="fast.ticks").per_second`), rates.Get(`#(record_key=="app.settings").per_second`); fast.Num < 10 || idle.Raw != "0" {
			t.Errorf("the rates are %s and %s", fast.Raw, idle.Raw)
		}
		if known := rates.Get(`#(record_key=="sensor.temp").last_at`); known.Exists() != (server.Wire == "1.0") || known.Exists() && known.Time().Before(start) {
			t.Errorf("last_at is %s", known.Raw)
		}
	})
}

func TestNoWriteIsMadeOnTheSecondsOfAnInstanceThatDied(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		sensor, c := startSimulator(t, lightDemo("3.0"))
		other, reader := startSimulator(t, lightDemo("3.0"))
		time.AfterFunc(2*time.Second, func() { _ = sensor.Close() })
		c.Steps("mutate", `[{"op":"stats","show":true,"params":{"record_name":"sensor.temp","seconds":30,"field":"celsius"}},
			{"op":"assert","params":{"expr":"$prev.max < 150"}},
			{"op":"set_record","params":{"endpoint":"`+other.Endpoint()+`","record_name":"app.settings","value":{"note":"written"},"merge":true}}]`).
			Is("ok", "false").Is("steps.0.partial", "true").Has("steps.0.note", "partial, with").Is("steps.1.error.code", `"assertion"`)
		reader.Call("get_record", `{"record_name":"app.settings"}`).Is("note", `"initial"`)
	})
}

func TestACancelledReadOfTheNextSecondsKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		_, c := startSimulator(t, lightDemo("3.0"))
		for _, op := range [][2]string{
			{"stats", `"field":"n"`}, {"stats", `"every":"1s","when":"n > 0"`}, {"episodes", `"when":"n > 0"`},
			{"correlate", `"field":["n","celsius"]`}, {"anomalies", `"field":"celsius"`}, {"plot", `"field":"n"`},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(3*time.Second, cancel)
			runDirectly(ctx, c, func(time.Duration) {}, stepOf(op[0], `{"record_name":"sensor.temp","seconds":40,`+op[1]+`}`)).
				Is("steps.0.error", "").Has("steps.0.result", `"partial":true`)
		}
	})
}

func TestRatesWithoutCounters(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		c := simulate(t, sim.Config{NoCounters: true})
		answer := ask(c, "list_records", `"seconds":1`).Has("note", "no counters").Is(`result.#(record_key=="app.settings").per_second`, "0").
			Is(`result.#(record_key=="cmd.inbox").per_second`, "null")
		if temp := answer.Get(`result.#(record_key=="sensor.temp")`); temp.Get("per_second").Num < 2 || !temp.Get("last_at").Exists() {
			t.Errorf("the row is %s", temp.Raw)
		}
	})
}

func TestWaitOutlastsASlowRing(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		c := simulate(t, sim.Config{Uptime: time.Millisecond, Records: []sim.Record{{Key: "slow", Buffer: sim.Ring, Source: &sim.Source{Period: 4500 * time.Millisecond}}}})
		c.Steps("inspect", step("get_record", `"record_name":"slow","wait":0.01`)).Is("steps.0.error.code", `"no_value"`)
		ask(c, "snapshot", `"wait":15`).Is("result.@keys", `["slow"]`)
	})
}

func TestAnotherNameIsTakenOnlyIfItIsCertain(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		holding := func(key, value, persist string, taps ...sim.Tap) sim.Record {
			return sim.Record{Key: key, Persist: persist, Taps: taps, Source: &sim.Source{Period: 100 * time.Millisecond,
				Value: func(int, time.Time) json.RawMessage { return json.RawMessage(value) }}}
		}
		c := simulate(t, sim.Config{Uptime: time.Second, Records: []sim.Record{
			holding("clear", "1", "old.clear"), holding("untapped", "1", ""), holding("twin", "2", "old.twin"), holding("rival", "2", "", sim.Tap{Name: "log"}),
		}})
		ask(c, "stats", `"record_name":"clear","since":"1m"`).Is("result.max", "1").Has("note", "clear is persisted as old.clear")
		for _, key := range []string{"untapped", "twin", "rival"} {
			ask(c, "stats", `"record_name":"`+key+`","since":"1m"`).Is("result", `{"count":0}`).Has("note", "old.twin")
		}
		ask(c, "stats", `"record_name":"#","since":"1h"`).Is("result.@keys", `["clear","old.twin"]`)
	})
}

func TestAPlantsRenamedHistoryIsFound(t *testing.T) {
	t.Parallel()
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		// At first all its counters stand at the same few numbers.
		plant.Await("the records to differ", func(view rig.View) bool { return view.Records["sensor.renamed"].Stored >= 4 })
		// The real plant's history is read from its file on the first, and by queries on the second.
		for _, endpoint := range []string{plant.Unix, plant.TCP} {
			c := opstest.Connect(t, ops.Config{Connect: endpoint, Timeout: 30 * time.Second})
			ask(c, "stats", `"record_name":"sensor.renamed","since":"1h"`).Is("result.n.min", "1").Has("note", "persisted as history.renamed")
			ask(c, "stats", `"record_name":"sensor.unlinked","since":"1h"`).Is("result", `{"count":0}`)
		}
	})
}

func TestValuesFromTheFutureAreNotPassedOverInSilence(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		now := time.Now()
		c := simulate(t, sim.Config{Records: []sim.Record{stored("a", []aimx.Value{{At: now.Add(-time.Second), Data: []byte("1")}, {At: now.Add(time.Hour), Data: []byte("9")}})}})
		ask(c, "stats", `"record_name":"a","since":"10m"`).Is("result.max", "1").Has("note", "clock is ahead")
	})
}

func TestARecordThatFellSilentIsAFinding(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		end := time.Now().Add(-10 * time.Minute)
		var values []aimx.Value
		for i := range 3000 {
			values = append(values, aimx.Value{At: end.Add(time.Duration(i-3000) * time.Second), Data: fmt.Append(nil, i%3)})
		}
		ask(simulate(t, sim.Config{Records: []sim.Record{stored("a", values)}}), "anomalies", `"record_name":"a","since":"20m"`).
			Is("result.findings.#.[kind,ongoing]", `[["gap",true]]`)
	})
}

func TestASpanThatOutlastsTheCallIsPartial(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		const rows = 1_000_000
		c := simulate(t, sim.Config{Records: []sim.Record{{Key: "x"}}, Archive: sim.Archive{Names: []string{"old"}, Rows: rows, Span: 30 * time.Hour}})
		for params, check := range map[string]func(gjson.Result) bool{
			`"field":"n"`: func(r gjson.Result) bool {
				return r.Get("partial").Bool() && r.Get("max").Int() == rows && r.Get("min").Int() == rows+1-r.Get("count").Int()
			},
			`"every":"10s"`: func(r gjson.Result) bool { // no bucket that was not read passes for empty
				return r.Get("0.partial").Bool() && r.Get("0.count").Int() > 80 && r.Get("#").Int() < 10_000
			},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			answer := c.Catalog.Execute(ctx, pipeline.Request{Arguments: []byte(step("stats", `"record_name":"old","since":"30h",`+params))})
			cancel()
			if !check(gjson.Parse(answer.Steps[0].Value)) {
				t.Errorf("%s gives %.600v", params, answer.Steps[0])
			}
		}
	})
}

// Past the size of its sample and of its traces, a span still gives exact figures where it says so, and its one spike.
func TestALongSpan(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		const n = 45_000
		end, random := time.Now(), rand.New(rand.NewPCG(5, 6))
		var values []aimx.Value
		for i := range n {
			x := 20 + random.NormFloat64()
			if i == n-1000 {
				x = 90
			} else if n-9000 <= i && i < n-6000 {
				x += 5
			}
			values = append(values, aimx.Value{At: end.Add(time.Duration(i-n) * time.Second), Data: fmt.Appendf(nil, `{"x":%.2f,"y":%.2f}`, x, x+random.NormFloat64())})
		}
		c := simulate(t, sim.Config{Records: []sim.Record{stored("a", values)}})
		ask(c, "anomalies", `"record_name":"a","since":"6h","baseline":"1d","field":"x"`).Is("result.findings.#.kind", `["shift","spike"]`).Has("note", "judged on the means for every")
		if r := ask(c, "correlate", `"record_name":"a","since":"1d"`).Is("result.0.lag", "0").Get("result.0.r").Num; math.Abs(r-0.855) > 0.02 {
			t.Errorf("r is %v", r)
		}
	})
}
