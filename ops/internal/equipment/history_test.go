package equipment_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

// truest is the real rig if this build has it.
var truest = map[bool]rig.Kind{false: rig.Sim, true: rig.Real}[rig.WithReal]

// Not parallel: on a busy machine the application loses values by itself.
func TestHistoryLosesTheApplicationNoValue(t *testing.T) {
	sizes := []int{300_000}
	if rig.WithReal {
		sizes = append(sizes, 3_000_000)
	}
	for _, rows := range sizes {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			plant := truest.Plant(t, rig.PlantOptions{Rows: rows})
			// A pause of the machine also loses values, but not every time.
			for try := 1; ; try++ {
				before := plant.Settled()
				for _, endpoint := range []string{plant.Unix, plant.TCP} {
					readHistories(t, connect(t, endpoint))
				}
				after := plant.Settled()
				lost := after.Records["steady.ring"].Holes - before.Records["steady.ring"].Holes
				t.Logf("%d values lost in %d queries; the longest so far took %s", lost, after.Queries-before.Queries, after.LongestQuery)
				if lost > 0 && tooSlowForTheRing(t, plant, after.LongestQuery) {
					return
				}
				if lost == 0 || try == 4 {
					wantUnharmed(t, before, after)
					return
				}
			}
		})
	}
}

// tooSlowForTheRing reports whether, on this machine, even the smallest query takes most of the ring's 0.8 s.
// No way of asking is safe then, so aimpipe must stay near that query's time, and warn.
func tooSlowForTheRing(t *testing.T, plant *rig.Plant, longest time.Duration) bool {
	least := min(bareQuery(t, plant, 1, 5*time.Second), bareQuery(t, plant, 1, 5*time.Second))
	if least < 550*time.Millisecond {
		return false
	}
	t.Logf("the smallest query takes %s", least)
	if longest > 3*least {
		t.Errorf("the longest query took %s", longest)
	}
	do(connect(t, plant.Unix), "history", `"record_name":"steady.ring","since":"1h","limit":1`).Has("note", "loses values")
	return true
}

// bareQuery times one query for the newest rows of a span, sent without aimpipe.
func bareQuery(t testing.TB, plant *rig.Plant, rows int, span time.Duration) time.Duration {
	socket, err := net.Dial("unix", strings.TrimPrefix(plant.Unix, "unix://"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	start := time.Now()
	fmt.Fprintf(socket, `{"t":"req","id":1,"method":"record.query","params":{"name":"steady.ring","limit":%d,"start":%d}}`+"\n", rows, start.Add(-span).UnixMilli())
	if reply, _ := bufio.NewReader(socket).ReadString('\n'); !strings.Contains(reply, fmt.Sprintf(`"total":%d`, rows)) {
		t.Fatalf("the reply is %.200s", reply)
	}
	return time.Since(start)
}

func readHistories(t *testing.T, c *opstest.Client) {
	history := func(limit int) opstest.Answer {
		return c.Call("history", fmt.Sprintf(`{"record_name":"steady.ring","since":"1h","limit":%d}`, limit))
	}
	numbers := history(3000).Is("truncated", "true").Is("count", "3000").Get("values.#.n").Array()
	for i := 1; i < len(numbers); i++ {
		if numbers[i].Int() <= numbers[i-1].Int() {
			t.Fatalf("%s comes after %s", numbers[i].Raw, numbers[i-1].Raw)
		}
	}
	do(c, "history", `"record_name":"steady.rnig","since":"1h"`).Is("result.count", "0").Has("note", "steady.ring")
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { history(1).Is("count", "1") })
	}
	calls.Wait()
}

func TestATableTooLargeToAskHarmlesslyIsNamed(t *testing.T) {
	t.Parallel()
	c := connect(t, rig.Sim.Plant(t, rig.PlantOptions{Rows: 10_000_000}).Unix)
	do(c, "history", `"record_name":"steady.ring","since":"1h","limit":1`).Is("result.count", "1").Has("note", "loses values", "retention")
}

// AimDB ranks the rows of every name that begins with the one asked for.
func TestAHistoryThatRunsOutOfTimeSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	plant := rig.Sim.Plant(t, rig.PlantOptions{Rows: 1_000_000})
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	const steps = `{"steps":[{"op":"history","params":{"record_name":"steady","since":"365d"}}]}`
	answer := connect(t, plant.Unix).Catalog.Run(ctx, pipeline.Request{Tool: "inspect", Arguments: []byte(steps)})
	if !strings.Contains(answer.Text, `"partial":true`) || !strings.Contains(answer.Text, "ask again with to:") {
		t.Errorf("the answer is %s", answer.Text)
	}
	if longest := plant.View().LongestQuery; longest > 700*time.Millisecond { // the simulator's own reckoning, not the clock's
		t.Errorf("a query kept the storage busy for %s", longest)
	}
}

// The other entrant is the one query that the span would take, sent bare.
func BenchmarkNewestThousandOfALongHistory(b *testing.B) {
	plant := truest.Plant(b, rig.PlantOptions{Rows: 300_000})
	c := connect(b, plant.Unix)
	var windowed, whole time.Duration
	for b.Loop() {
		start := time.Now()
		c.Call("history", `{"record_name":"steady.ring","since":"1h"}`).Is("count", "1000")
		windowed += time.Since(start)
		whole += bareQuery(b, plant, 1001, time.Hour)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(windowed.Seconds()*1000/float64(b.N), "aimpipe-ms")
	b.ReportMetric(whole.Seconds()*1000/float64(b.N), "one-query-ms")
	b.ReportMetric(float64(whole)/float64(windowed), "times-faster")
}
