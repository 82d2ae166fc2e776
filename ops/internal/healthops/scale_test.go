package healthops_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"aimpipe/aimx/sim"
)

// plant has n records: mostly values, and in every hundred a source with a tap and a transform,
// a ring that nothing feeds and a mailbox. Every thousandth source has stopped.
func plant(n int) []sim.Record {
	records := make([]sim.Record, n)
	for i := range records {
		switch key := fmt.Sprint("plant.", i); i % 100 {
		case 0:
			if records[i] = buffered(sim.Latest, ring(key, 1, 50*ms, tap(ms))); i%1000 == 0 {
				records[i].Source.StopAfter = 10
			}
		case 1:
			records[i] = buffered(sim.Latest, derived(key, records[i-1].Key))
		case 2:
			records[i] = ring(key, 8, 0)
		case 3:
			records[i] = sim.Record{Key: key, Buffer: sim.Mailbox}
		default:
			records[i] = sim.Record{Key: key, Initial: json.RawMessage(fmt.Sprintf(`{"n":%d}`, i))}
		}
	}
	return records
}

func TestTenThousandRecordsFitTheDefaultBudget(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// At most 4 bytes make a token, so a longer answer is over the budget by any count.
		const most = 4 * 2500
		_, c := simulate(t, sim.Config{Records: plant(10_000), Uptime: time.Second})
		diagnosis := run(c, step("diagnose", `{"seconds":0.3}`)).OK().Is("steps.0.cut", "").Has("steps.0.result", "and 94 more")
		if found := faults(diagnosis); len(found) != 10 || len(diagnosis.Raw) > most {
			t.Errorf("the diagnosis has %d bytes and the faults %q", len(diagnosis.Raw), found)
		}
		shot := run(c, step("snapshot", `{}`)).OK().Is("steps.0.cut.total", "9800").Has("steps.0.note", "(mailbox)", "(quiet ring)")
		if len(shot.Raw) > most {
			t.Errorf("the snapshot has %d bytes", len(shot.Raw))
		}
	})
}

// The figures include the simulator's own work, which runs in this process.
func benchmarkAtScale(b *testing.B, op, params string, wait time.Duration) {
	for _, n := range []int{2500, 25_000} { // each has more rings than a snapshot waits for at once
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			_, c := simulate(b, sim.Config{Records: plant(n), Uptime: time.Second})
			run(c, step(op, params)).OK()
			b.ReportAllocs()
			for b.Loop() {
				run(c, step(op, params)).OK()
			}
			b.ReportMetric((b.Elapsed()/time.Duration(b.N)-wait).Seconds()*1000, "work-ms/op")
		})
	}
}

func BenchmarkDiagnose(b *testing.B) { benchmarkAtScale(b, "diagnose", `{"seconds":0.3}`, 300*ms) }

func BenchmarkSnapshot(b *testing.B) { benchmarkAtScale(b, "snapshot", `{"wait":0.3}`, 300*ms) }
