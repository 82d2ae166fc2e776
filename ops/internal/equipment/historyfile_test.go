//go:build aimdb

package equipment_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestADayOfTenMillionRowsLosesTheApplicationNoValue(t *testing.T) {
	const rows, days = 10_000_000, 20
	plant := rig.Real.Plant(t, rig.PlantOptions{Rows: rows, Span: days * 24 * time.Hour})
	before := plant.Settled()
	day := do(connect(t, plant.Unix), "stats", `"record_name":"steady.ring","since":"24h"`).Is("partial", "").Has("note", "from the history file")
	after := plant.Settled()
	wantUnharmed(t, before, after)
	if after.Queries > 0 {
		t.Errorf("%d queries were sent", after.Queries)
	}
	// The values count up by one, from those that the table was filled with into those that the application has added.
	n := day.Get("result.n")
	first, last, count := n.Get("min").Int(), n.Get("max").Int(), n.Get("count").Int()
	if count < rows/days*0.99 || last <= rows || count < last-first {
		t.Errorf("the day has %s", day.Raw)
	}
}

// The hour has about 72,000 of the 3 million rows. The time of sqlite3 includes its start, and
// that of the file its opening. The stats are the whole op, with the search for the file.
func BenchmarkAnHourOfTheHistoryFile(b *testing.B) {
	plant := rig.Real.Plant(b, rig.PlantOptions{Rows: 3_000_000, Span: 42 * time.Hour})
	path := filepath.Join(filepath.Dir(strings.TrimPrefix(plant.Unix, "unix://")), "history.db")
	to := time.Now().Add(-time.Hour).Truncate(time.Second)
	hour := sample.Query{Keys: []string{"steady.ring"}, From: to.Add(-time.Hour), To: to}
	sql := fmt.Sprintf(`SELECT stored_at, value_json FROM record_history WHERE record_name = 'steady.ring' AND stored_at BETWEEN %d AND %d ORDER BY stored_at`,
		hour.From.UnixMilli(), hour.To.UnixMilli())
	params := fmt.Sprintf(`{"record_name":"steady.ring","since":%q,"to":%q}`, hour.From.Format(time.RFC3339), hour.To.Format(time.RFC3339))
	c := opstest.Connect(b, ops.Config{Connect: plant.Unix})
	var inSQLite, inFile, inStats time.Duration
	rows := 0
	for b.Loop() {
		start := time.Now()
		printed, err := exec.Command("sqlite3", "-readonly", path, sql).Output()
		if err != nil {
			b.Fatalf("sqlite3 must be on the PATH: %v", err)
		}
		inSQLite += time.Since(start)
		rows = bytes.Count(printed, []byte("\n"))

		start = time.Now()
		file, err := source.OpenHistoryFile(b.Context(), path, nil, new(fault.NoteList))
		if err != nil {
			b.Fatal(err)
		}
		readExactly(b, file, hour, rows)
		inFile += time.Since(start)

		start = time.Now()
		c.Call("stats", params).Is("n.count", fmt.Sprint(rows))
		inStats += time.Since(start)
	}

	endpoint, _ := aimx.ParseEndpoint(plant.Unix) // It has been connected to.
	pool := aimx.NewPool(aimx.Options{Timeout: hangTimeout, SlowHistory: true})
	defer pool.Close()
	start := time.Now()
	readExactly(b, source.NewStored(pool.Client(endpoint), new(fault.NoteList)), hour, rows)
	inQueries := time.Since(start)

	each := func(all time.Duration) float64 { return all.Seconds() * 1000 / float64(b.N) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(each(inSQLite), "sqlite3-ms")
	b.ReportMetric(each(inFile), "file-ms")
	b.ReportMetric(each(inStats), "stats-ms")
	b.ReportMetric(inQueries.Seconds()*1000, "record.query-ms")
}

func readExactly(b *testing.B, from source.Closer, q sample.Query, want int) {
	defer from.Close()
	count := 0
	for e, err := range from.Read(b.Context(), q) {
		if err != nil || e.Gap != nil {
			b.Fatal(e, err)
		}
		count++
	}
	if count != want {
		b.Fatalf("%d values were read, want %d", count, want)
	}
}
