package aimx_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

type storedRow struct {
	Payload json.RawMessage `json:"payload"`
	Topic   string          `json:"topic"`
	Millis  int64           `json:"ts"`
}

func padded(n, size int, millis int64) storedRow {
	return storedRow{fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n, strings.Repeat("x", size)), "a", millis}
}

// oneQuery returns the newest rows of a span, oldest first.
func oneQuery(table []storedRow, start, end int64, limit int) []storedRow {
	rows := slices.DeleteFunc(slices.Clone(table), func(row storedRow) bool { return row.Millis < start || end > 0 && row.Millis > end })
	return rows[max(0, len(rows)-limit):]
}

// serveTable answers queries over TCP from a table, and like AimDB hangs up on a reply over 64 KiB.
func serveTable(t *testing.T, table []storedRow) aimx.Client {
	_, r := relayedSim(t, aimx.TCP, sim.Config{Records: []sim.Record{{Key: "a"}}}, func(p passage) {
		request := gjson.Parse(p.payload)
		if request.Get("method").Str != "record.query" {
			p.pass()
			return
		}
		params := request.Get("params")
		rows := append([]storedRow{}, oneQuery(table, params.Get("start").Int(), params.Get("end").Int(), int(params.Get("limit").Int()))...)
		slices.Reverse(rows) // values of one millisecond come newest first
		slices.SortStableFunc(rows, func(a, b storedRow) int { return int(a.Millis - b.Millis) })
		reply := fmt.Appendf(nil, `{"t":"reply","id":%s,"ok":{"records":%s}}`, request.Get("id").Raw, must(json.Marshal(rows))(t))
		if len(reply) > 65536 {
			p.cut()
			return
		}
		_, _ = p.back.Write(codecs[aimx.TCP].Append(nil, reply))
	})
	return connect(t, r.endpoint, aimx.Options{})
}

// randomTable has bursts, long pauses, values near the size of a frame, and times ahead of our clock.
func randomTable(random *rand.Rand) (table []storedRow) {
	pauses := []int64{1, 1, 1, 2, 100, 2000, 60_000, 3_600_000}[:3+random.IntN(6)]
	millis := time.Now().UnixMilli() + []int64{0, 5000, -7_200_000}[random.IntN(3)]
	for range 1 + random.IntN(40) {
		burst, size := 1+random.IntN(1+random.IntN(80)), random.IntN(100)
		if random.IntN(25) == 0 {
			burst, size = 1, 40_000
		}
		for range burst {
			table = append(table, padded(len(table), size, millis))
		}
		millis -= pauses[random.IntN(len(pauses))]
	}
	slices.Reverse(table)
	return table
}

func TestAWalkGivesWhatOneQueryWould(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				table := randomTable(random)
				c := serveTable(t, table)
				edge := func() int64 { return table[random.IntN(len(table))].Millis + random.Int64N(3) - 1 }
				for range 8 {
					a, b := edge(), edge()
					start, end, limit := min(a, b), max(a, b), 1+random.IntN(1+random.IntN(2*len(table)))
					q := aimx.Query{Name: "a", From: time.UnixMilli(start), To: time.UnixMilli(end), Limit: limit}
					if random.IntN(3) == 0 {
						q.From, start = time.Time{}, 0
					}
					if random.IntN(2) == 0 {
						q.To, end = time.Time{}, 0
					}
					got, want := must(readHistory(t, c, q))(t), oneQuery(table, start, end, limit)
					same := func(a aimx.HistoryRow, b storedRow) bool {
						return a.At.UnixMilli() == b.Millis && string(a.Data) == string(b.Payload)
					}
					if !slices.EqualFunc(got, want, same) {
						t.Fatalf("%+v gave %d rows, which differ from the %d of one query", q, len(got), len(want))
					}
				}
			})
		})
	}
}

func TestAMillisecondOverTheFrameEndsTheWalk(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var table []storedRow
		for n, now := 0, time.Now().UnixMilli(); n < 10; n++ {
			table = append(table, padded(n, 10_000, now))
		}
		pages := 0
		for _, err := range serveTable(t, table).WalkStored(t.Context(), aimx.Query{Name: "a"}) {
			if err != nil {
				wantError(t, err, fault.CodeLimit, "64 KiB")
				return
			}
			if pages++; pages > 50 {
				break
			}
		}
		t.Errorf("no error after %d pages", pages)
	})
}

func TestALatePingDoesNotHideALongScan(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const scan = 400 * time.Millisecond
		var delayed atomic.Bool
		_, r := relayedSim(t, aimx.Unix, sim.Config{}, func(p passage) {
			switch method := gjson.Get(p.payload, "method").Str; {
			case method == "record.query":
				time.Sleep(scan)
			case method == "record.get" && !delayed.Swap(true):
				time.Sleep(2 * scan)
			}
			p.pass()
		})
		q, pages := aimx.Query{Name: "long.ago", From: time.Now().AddDate(0, -1, 0)}, 0
		for page, err := range connect(t, r.endpoint, aimx.Options{}).WalkStored(t.Context(), q) {
			if err != nil || time.Since(page.From) > time.Hour {
				t.Fatalf("a window reaches back to %s: %v", page.From, err)
			}
			if pages++; pages == 2 {
				break
			}
		}
	})
}

func TestValuesThatFitAFrameOnlySinglyAreRead(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		now := time.Now().UnixMilli()
		c := serveTable(t, []storedRow{padded(0, 40_000, now-2), padded(1, 40_000, now-1), padded(2, 40_000, now)})
		if rows := must(readHistory(t, c, aimx.Query{Name: "a"}))(t); len(rows) != 3 {
			t.Errorf("%d rows came", len(rows))
		}
	})
}

// slowQueries serves a record whose every query takes that long, and counts the queries.
func slowQueries(t *testing.T, took time.Duration) (endpoint string, queries *atomic.Int32) {
	queries = new(atomic.Int32)
	config := sim.Config{Uptime: time.Hour, Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Persist: "a", Source: &sim.Source{Period: 10 * time.Second}}}}
	_, r := relayedSim(t, aimx.Unix, config, func(p passage) {
		if strings.Contains(p.payload, "record.query") {
			queries.Add(1)
			time.Sleep(took)
		}
		p.pass()
	})
	return r.endpoint, queries
}

func TestNoQueryFollowsAHarmfulOne(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		endpoint, queries := slowQueries(t, 600*time.Millisecond)
		c := connect(t, endpoint, aimx.Options{})
		q := aimx.Query{Name: "a", From: time.Now().Add(-time.Hour)}
		for _, wantRows := range []bool{true, false} {
			rows, err := readHistory(t, c, q)
			wantError(t, err, fault.CodeLimit, "--slow-history")
			if !errors.Is(err, aimx.ErrSlowHistory) || len(rows) > 0 != wantRows || queries.Load() != 1 {
				t.Errorf("%d rows came of %d queries", len(rows), queries.Load())
			}
			time.Sleep(10 * time.Minute) // the connection closes meanwhile
		}
		if rows := must(readHistory(t, connect(t, endpoint, aimx.Options{SlowHistory: true}), q))(t); len(rows) < 360 {
			t.Errorf("with SlowHistory, %d rows came", len(rows))
		}
	})
}

func TestAQueryThatItsCallerLeftStillCountsAsHarmful(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		endpoint, queries := slowQueries(t, 2*time.Second)
		c := connect(t, endpoint, aimx.Options{})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		for range c.WalkStored(ctx, aimx.Query{Name: "a"}) {
			break
		}
		if _, err := readHistory(t, c, aimx.Query{Name: "a"}); !errors.Is(err, aimx.ErrSlowHistory) || queries.Load() != 1 {
			t.Errorf("after %d queries: %v", queries.Load(), err)
		}
	})
}

func TestASlowQueryWhoseReplyIsTooLargeIsNotRepeated(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		var queries atomic.Int32
		_, r := relayedSim(t, aimx.TCP, sim.Config{}, func(p passage) {
			if !strings.Contains(p.payload, "record.query") {
				p.pass()
				return
			}
			queries.Add(1)
			time.Sleep(time.Second)
			p.cut()
		})
		_, err := readHistory(t, connect(t, r.endpoint, aimx.Options{}), aimx.Query{Name: "a"})
		if !errors.Is(err, aimx.ErrSlowHistory) || queries.Load() != 1 {
			t.Errorf("after %d queries: %v", queries.Load(), err)
		}
	})
}

func TestAnEmptyHourCostsFewQueries(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		for scan, most := range map[time.Duration]int32{time.Millisecond: 2, 30 * time.Millisecond: 3, 300 * time.Millisecond: 4} {
			endpoint, queries := slowQueries(t, scan)
			must(readHistory(t, connect(t, endpoint, aimx.Options{}), aimx.Query{Name: "other", From: time.Now().Add(-time.Hour)}))(t)
			if queries.Load() > most {
				t.Errorf("with a scan of %s it took %d", scan, queries.Load())
			}
		}
	})
}
