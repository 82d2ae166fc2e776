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
	wantNoLoss(t, truest.Plant(t, rig.PlantOptions{Rows: 300_000}), false)
}

// The simulator reckons a query's time, so this holds on any machine.
func TestALongHistoryLosesTheApplicationNoValue(t *testing.T) {
	t.Parallel()
	wantNoLoss(t, rig.Sim.Plant(t, rig.PlantOptions{Rows: 3_000_000}), false)
}

// wantNoLoss reads histories on both transports. If the table may be tooLarge for the machine, a warning excuses holes in the storage.
func wantNoLoss(t *testing.T, plant *rig.Plant, tooLarge bool) {
	// A pause of the machine also loses values, but not every time.
	for try := 1; ; try++ {
		before := plant.Settled()
		notes := readHistories(t, connect(t, plant.Unix), tooLarge) + readHistories(t, connect(t, plant.TCP), tooLarge)
		after := plant.Settled()
		lost := after.Records["steady.ring"].Holes - before.Records["steady.ring"].Holes
		t.Logf("%d values lost in %d queries; the longest so far took %s", lost, after.Queries-before.Queries, after.LongestQuery)
		excused := tooLarge && strings.Contains(notes, "loses values")
		if excused {
			for key, now := range after.Records { // they share one storage
				now.Holes = before.Records[key].Holes
				after.Records[key] = now
			}
		}
		if lost == 0 || excused || try == 4 {
			wantUnharmed(t, before, after)
			return
		}
	}
}

// bareQuery times one query for the newest rows of an hour, sent without aimpipe.
func bareQuery(t testing.TB, plant *rig.Plant) time.Duration {
	const rows = 1001
	socket, err := net.Dial("unix", strings.TrimPrefix(plant.Unix, "unix://"))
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

// readHistories returns the calls' notes. If mayBePartial, a call's time may run out.
func readHistories(t *testing.T, c *opstest.Client, mayBePartial bool) (notes string) {
	history := func(limit int) (note string) {
		answer := c.Steps("inspect", fmt.Sprintf(`[{"op":"history","params":{"record_name":"steady.ring","since":"1h","limit":%d}},
			{"op":"eval","params":{"expr":"[$prev?.truncated, $prev?.partial, map($prev.values, .n)]"}}]`, limit))
		numbers := answer.Get("steps.1.result.2").Array()
		if !mayBePartial || !answer.Get("steps.1.result.1").Bool() {
			answer.Is("steps.1.result.0", "true").Is("steps.1.result.2.#", fmt.Sprint(limit))
		}
		for i := 1; i < len(numbers); i++ {
			if numbers[i].Int() <= numbers[i-1].Int() {
				t.Errorf("%s comes after %s", numbers[i].Raw, numbers[i-1].Raw)
				break
			}
		}
		return answer.Get("steps.0.note").Str
	}
	notes = history(3000)
	notes += do(c, "history", `"record_name":"steady.rnig","since":"1h"`).Is("result.count", "0").Has("note", "steady.ring").Get("note").Str
	var calls sync.WaitGroup
	var together [3]string
	for i := range together {
		calls.Go(func() { together[i] = history(1) })
	}
	calls.Wait()
	return notes + strings.Join(together[:], "")
}

func TestATableTooLargeToAskHarmlesslyIsNamed(t *testing.T) {
	t.Parallel()
	c := connect(t, rig.Sim.Plant(t, rig.PlantOptions{Rows: 10_000_000}).Unix)
	do(c, "history", `"record_name":"steady.ring","since":"1h","limit":1`).Is("result.count", "1").Has("note", "loses values", "retention")
}

// The window of the first minute takes the simulator 0.8 s, and that of the second before it 0.4 s.
func TestOneLongQueryAmongShorterOnesIsNamed(t *testing.T) {
	t.Parallel()
	c := connect(t, rig.Sim.Plant(t, rig.PlantOptions{Rows: 5_000_000, Span: 15 * time.Minute}).Unix)
	do(c, "history", `"record_name":"steady","since":"61s"`).Has("note", "loses values")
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
		whole += bareQuery(b, plant)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(windowed.Seconds()*1000/float64(b.N), "aimpipe-ms")
	b.ReportMetric(whole.Seconds()*1000/float64(b.N), "one-query-ms")
	b.ReportMetric(float64(whole)/float64(windowed), "times-faster")
}
