package analysis

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/track"
)

// A listing on AimX 3.0 has a record's gauges, which the application computes from every value.
// A gauge that is named like a field stands in for it, also for the values between two looks.

func gaugeField(signal string) string { return "signal " + signal }

func (l *look) readGauges(f *feed, at time.Time) {
	var listed []struct {
		Signal string `json:"signal"`
		track.Gauge
	}
	stats := gjson.Get(f.record.Metadata, "signal_stats")
	if !stats.Exists() || json.Unmarshal([]byte(stats.Raw), &listed) != nil {
		return
	}
	before := f.Gauges
	f.Gauges = map[string]track.Gauge{}
	for _, g := range listed {
		was, is := before[g.Signal], g.Gauge
		if is.Count == 0 {
			continue
		}
		f.Gauges[g.Signal] = is
		if was.Count == is.Count {
			l.testGauge(f, g.Signal, is.Last)
			continue
		}
		continued := was.Count > 0 && was.Count < is.Count
		if continued && steady(was, is) {
			f.trackField(gaugeField(g.Signal), fmt.Sprint(is.Last), at, int(is.Count-was.Count))
		} else {
			if continued && was.Last == is.Last {
				f.trackField(gaugeField(g.Signal), "", at, 1) // it has been elsewhere
			}
			f.trackField(gaugeField(g.Signal), fmt.Sprint(is.Last), at, 1)
		}
		l.testGauge(f, g.Signal, is.Last)
		if continued && is.Min < was.Min {
			l.testGauge(f, g.Signal, is.Min)
		}
		if continued && is.Max > was.Max {
			l.testGauge(f, g.Signal, is.Max)
		}
	}
}

// steady reports whether all the values between two readings of a gauge were the same, as far as their sum tells.
func steady(was, is track.Gauge) bool {
	const rounding = 1e-12
	sum := is.Mean * float64(is.Count)
	return was.Last == is.Last && math.Abs(sum-was.Mean*float64(was.Count)-is.Last*float64(is.Count-was.Count)) <= rounding*math.Abs(sum)
}

// testGauge applies the conditions that ask for no other field. One with ?? or ?. might, unseen.
func (l *look) testGauge(f *feed, signal string, reading float64) {
	value, _ := json.Marshal(map[string]float64{signal: reading}) // it came as JSON
	for _, rule := range f.rules {
		if !rule.Holds.IsZero() && !strings.Contains(rule.HoldsText, "?") && rule.Holds.Fits(value) == nil {
			l.test(f.tally(rule), rule, value)
		}
	}
}

// checkGauges remarks on what no expectation covers.
func (r *report) checkGauges(f *feed) {
	for _, signal := range slices.Sorted(maps.Keys(f.Gauges)) {
		gauge, field := f.Gauges[signal], f.Fields[gaugeField(signal)]
		if f.fresh > 0 && gauge.Min < gauge.Max && field.Same >= expect.FrozenValues {
			r.remark(steadySignal, f.record.Key, fmt.Sprintf("%s = %g for %d values", signal, gauge.Last, field.Same))
		}
	}
}
