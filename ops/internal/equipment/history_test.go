package equipment_test

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

// closestToReal is the real rig if this build has it.
var closestToReal = map[bool]rig.Kind{false: rig.Sim, true: rig.Real}[rig.WithReal]

// inMemory runs a test whose outcome depends on how long a query takes. The simulator reckons
// that time, and on the fake clock nothing else adds to it.
func inMemory(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	rig.InMemory(t, test)
}

func TestHistoryLosesTheApplicationNoValue(t *testing.T) {
	t.Parallel()
	for _, rows := range []int{300_000, 3_000_000} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			inMemory(t, func(t *testing.T) {
				plant := rig.Sim.Plant(t, rig.PlantOptions{Rows: rows})
				before := plant.Settled()
				readHistories(t, connect(t, plant.TCP))
				readHistories(t, connect(t, plant.WebSocket))
				wantUnharmed(t, before, plant.Settled())
			})
		})
	}
}

func readHistories(t *testing.T, c *opstest.Client) {
	history := func(limit int) {
		answer := c.Steps("inspect", fmt.Sprintf(`[{"op":"history","params":{"record_name":"steady.ring","since":"1h","limit":%d}},
			{"op":"eval","params":{"expr":"map($prev.values, .n)"}}]`, limit)).Is("steps.0.partial", "")
		wantCounting(t, answer.Get("steps.1.result"), limit)
	}
	history(3000)
	do(c, "history", `"record_name":"steady.rnig","since":"1h"`).Is("result.count", "0").Has("note", "steady.ring")
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { history(1) })
	}
	calls.Wait()
}

// The real gateway is unoptimized and may share its machine, so its table only has to be too large.
func TestAFirstSlowQueryIsTheLast(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		options := rig.PlantOptions{Rows: 10_000_000}
		if kind == rig.Real {
			options.Rows = 3_000_000
		}
		plant := kind.Plant(t, options)
		c := connect(t, plant.TCP)
		const stats = `"record_name":"steady.ring","since":"1h"`
		do(c, "stats", stats).Is("partial", "true").Has("note", "--slow-history")
		sent := plant.View().Queries
		t.Logf("%d queries, the longest of %s", sent, plant.View().LongestQuery)
		if kind != rig.Real && sent != 1 {
			t.Errorf("%d queries were sent, want 1", sent)
		}
		for op, params := range map[string]string{
			"stats": stats, "history": stats + `,"limit":1`, "get_record": `"record_name":"sensor.renamed","at":"1s"`, "snapshot": `"at":"1s"`,
		} {
			do(c, op, "%s", params).Has("@this", "--slow-history")
		}
		if more := plant.View().Queries - sent; more > 0 {
			t.Errorf("%d more queries were sent", more)
		}
	})
}

func TestSlowHistoryGoesOnAfterASlowQuery(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		plant := rig.Sim.Plant(t, rig.PlantOptions{Rows: 10_000_000})
		c := opstest.Connect(t, ops.Config{Connect: plant.TCP, SlowHistory: true})
		for range 2 {
			c.Call("history", `{"record_name":"steady.ring","since":"1h","limit":100}`).Is("count", "100")
		}
	})
}

func TestHistorySendsFewQueries(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{Rows: 1000})
		c := connect(t, plant.TCP)
		tappedButNotStored := 3
		if kind == rig.Real {
			// If sensor.renamed changes just after the names are listed, one more query tells whose history.renamed is.
			tappedButNotStored++
		}
		for _, ask := range []struct {
			params string
			most   int
		}{
			{`"record_name":"steady.ring","since":"1h","limit":1`, 1},
			// Neither is stored. But a record that has a tap may be stored under another name, which is looked for.
			{`"record_name":"sensor.unlinked","since":"1h"`, 2},
			{`"record_name":"sensor.ring","since":"1h"`, tappedButNotStored},
		} {
			before := plant.View().Queries
			do(c, "history", "%s", ask.params).Is("error", "")
			if sent := plant.View().Queries - before; sent > ask.most {
				t.Errorf("%s took %d queries, want at most %d", ask.params, sent, ask.most)
			}
		}
	})
}

func TestAPatternCostsNoQueryForEachRecordWhereNoGraphFits(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		plant := rig.Sim.Plant(t, rig.PlantOptions{Extra: 600, Rows: 20, Names: 2})
		time.Sleep(20 * time.Second) // archive.1 has now had no value lately
		do(connect(t, plant.TCP), "history", `"record_name":"#","since":"1h","limit":1000`).Is("partial", "").Has("result", `"archive.1"`, `"steady.ring"`)
		if sent := plant.View().Queries; sent > 30 {
			t.Errorf("%d queries were sent", sent)
		}
	})
}

// bareQuery times one query for the newest rows of an hour, sent without aimpipe.
func bareQuery(t testing.TB, plant *rig.Plant) time.Duration {
	const rows = 1001
	socket, err := rig.Dial(t, plant.Unix)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	start := time.Now()
	fmt.Fprintf(socket, `{"t":"req","id":1,"method":"record.query","params":{"name":"steady.ring","limit":%d,"start":%d}}`+"\n", rows, start.Add(-time.Hour).UnixMilli())
	if reply, _ := bufio.NewReader(socket).ReadString('\n'); !strings.Contains(reply, fmt.Sprintf(`"total":%d`, rows)) {
		t.Fatalf("the reply is %.200s", reply)
	}
	return time.Since(start)
}

// AimDB ranks the rows of every name that begins with the one asked for.
func TestAHistoryThatRunsOutOfTimeSaysHowToGoOn(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		plant := rig.Sim.Plant(t, rig.PlantOptions{Rows: 1_000_000})
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		const steps = `{"steps":[{"op":"stats","params":{"record_name":"steady.ring","since":"365d"}}]}`
		answer := connect(t, plant.TCP).Catalog.Run(ctx, pipeline.Request{Tool: "inspect", Arguments: []byte(steps)})
		if !strings.Contains(answer.Text, `"partial":true`) || !strings.Contains(answer.Text, "to:") {
			t.Errorf("the answer is %s", answer.Text)
		}
		if longest := plant.View().LongestQuery; longest > 500*time.Millisecond {
			t.Errorf("a query kept the storage busy for %s", longest)
		}
	})
}

// The other entrant is the one query that the span would take, sent bare.
func BenchmarkNewestThousandOfALongHistory(b *testing.B) {
	plant := closestToReal.Plant(b, rig.PlantOptions{Rows: 300_000})
	c := connect(b, plant.TCP) // On the unix socket the history file would be read.
	var windowed, whole time.Duration
	for b.Loop() {
		start := time.Now()
		c.Call("history", `{"record_name":"steady.ring","since":"1h"}`).Is("count", "1000")
		windowed += time.Since(start)
		whole += bareQuery(b, plant)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(windowed.Seconds()*1000/float64(b.N), "aimpipe-ms")
	b.ReportMetric(whole.Seconds()*1000/float64(b.N), "one-query-ms")
	b.ReportMetric(float64(whole)/float64(windowed), "times-faster")
}
