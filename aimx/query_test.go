package aimx_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
)

func TestHistory(t *testing.T) {
	each(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		history := func(q aimx.Query) []aimx.HistoryRow { return must(readHistory(t, c, q))(t) }
		var all []aimx.HistoryRow
		rig.Eventually(t, "four values are stored", func() bool {
			all = history(aimx.Query{Name: "sensor.temp"})
			return len(all) >= 4
		})
		for i, row := range all {
			if row.Name != "sensor.temp" || number(row.Data) != uint64(i+1) || time.Since(row.At).Abs() > time.Hour {
				t.Fatalf("row %d = %s at %v", i, row.Data, row.At)
			}
		}
		var want []uint64 // a stalled machine may store several values in one millisecond
		for _, row := range all {
			if !row.At.Before(all[1].At) && !row.At.After(all[2].At) {
				want = append(want, number(row.Data))
			}
		}
		span := history(aimx.Query{Name: "sensor.temp", From: all[1].At, To: all[2].At, Limit: 100})
		if len(span) < len(want) || number(span[0].Data) != want[0] || span[len(span)-1].At.After(all[2].At) {
			t.Errorf("the span has %v, want %v", span, want)
		}
		if newest := history(aimx.Query{Limit: 1}); len(newest) != 2 {
			t.Errorf("the newest of each name: %v", newest)
		}
		if rows := history(aimx.Query{Name: "sensor.*", Limit: 1}); len(rows) != 0 {
			t.Errorf("a name was taken as a pattern: %v", rows)
		}
	})
}

func TestHistoryKeepsTheOrderWithinAMillisecond(t *testing.T) {
	eachAlone(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		for n := range 100 {
			set(t, c, "sys.status", fmt.Sprintf(`{"uptime_s":%d,"cpu":0,"state":"set"}`, n))
			time.Sleep(100 * time.Microsecond) // the fake clock must move for the tap to store it
		}
		var got []int64
		for _, row := range must(readHistory(t, c, aimx.Query{Name: "history.status"}))(t) {
			if gjson.GetBytes(row.Data, "state").Str == "set" {
				got = append(got, gjson.GetBytes(row.Data, "uptime_s").Int())
			}
		}
		if len(got) == 0 || !slices.IsSorted(got) {
			t.Errorf("stored in the order %v", got)
		}
	})
}

func TestHistoryWithoutPersistence(t *testing.T) {
	each(t, aimxtest.Options{NoPersistence: true}, func(t *testing.T, _ *aimxtest.Server, c aimx.Client) {
		wantError(t, errorOf(readHistory(t, c, aimx.Query{})), fault.CodeUnsupported, "with_persistence")
	})
}

func TestAHistoryLongerThanATCPFrame(t *testing.T) {
	eachAlone(t, aimxtest.Options{}, func(t *testing.T, s *aimxtest.Server, c aimx.Client) {
		if s.Transport != "tcp" {
			return
		}
		value := `{"uptime_s":0,"cpu":0,"state":"` + strings.Repeat("x", 40) + `"}`
		rig.Eventually(t, "600 values are stored", func() bool {
			for range 100 {
				set(t, c, "sys.status", value)
				time.Sleep(100 * time.Microsecond)
			}
			return len(must(readHistory(t, c, aimx.Query{Name: "history.status"}))(t)) >= 600
		})
	})
}

func TestPagesOfHistoryJoinInsideAMillisecond(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const stored = 7000
		instance := aimxtest.Sim(t, sim.Config{Endpoint: "tcp://127.0.0.1:0", Uptime: time.Minute, Records: []sim.Record{
			{Key: "a", Buffer: sim.Ring, Persist: "a", Source: &sim.Source{Period: 2 * time.Millisecond, Burst: 7, StopAfter: stored}},
		}})
		c := connect(t, instance.Endpoint(), aimx.Options{})
		for _, limit := range []int{1, 2, 3, 9, 1000, stored, stored + 1} {
			rows := must(readHistory(t, c, aimx.Query{Name: "a", Limit: limit}))(t)
			if len(rows) != min(limit, stored) {
				t.Fatalf("%d rows for a limit of %d", len(rows), limit)
			}
			for i, row := range rows {
				if number(row.Data) != uint64(stored-len(rows)+i+1) {
					t.Fatalf("with a limit of %d, row %d is %s", limit, i, row.Data)
				}
			}
		}
	})
}
