package health

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/health/expect"
)

// A listing on AimX 3.0 has a record's gauges, which the application computes from every value.
// A gauge that is named like a field stands in for it, also for the values between two observations.

// gaugeField is the name under which a gauge is kept among a record's fields.
func gaugeField(signal string) string { return "signal " + signal }

func (j *Judge) readGauges(r *recordEvidence, at time.Time) {
	gauges := r.entry.Gauges()
	if gauges == nil {
		return
	}
	before := r.state.Gauges
	r.state.Gauges = map[string]GaugeState{}
	for _, gauge := range gauges {
		if gauge.Count > 0 {
			is := GaugeState{Count: gauge.Count, Last: gauge.Last, Min: gauge.Min, Max: gauge.Max, Mean: gauge.Mean}
			r.state.Gauges[gauge.Signal] = is
			j.compareGauge(r, gauge.Signal, before[gauge.Signal], is, at)
		}
	}
}

// compareGauge works out what the values between two readings of a gauge must have been, and takes those.
func (j *Judge) compareGauge(r *recordEvidence, signal string, was, is GaugeState, at time.Time) {
	field, last := gaugeField(signal), fmt.Sprint(is.Last)
	hasContinued := was.Count > 0 && was.Count < is.Count
	switch {
	case hasContinued && stayedTheSame(was, is):
		r.addFieldValues(field, last, at, int(is.Count-was.Count))
	case hasContinued && was.Last == is.Last:
		r.addFieldValues(field, "", at, 1) // it has been elsewhere in between
		r.addFieldValues(field, last, at, 1)
	case was.Count != is.Count:
		r.addFieldValues(field, last, at, 1)
	}
	if hasContinued && j.options.ListingOnly && !stayedTheSame(was, is) {
		r.fieldChanged[field] = true // the time since the last listing is all that such an observation judges
	}
	if hasContinued && is.Min < was.Min {
		j.testGauge(r, signal, is.Min, at)
	}
	if hasContinued && is.Max > was.Max {
		j.testGauge(r, signal, is.Max, at)
	}
	j.testGauge(r, signal, is.Last, at)
}

// stayedTheSame reports whether all the values between two readings of a gauge were equal, as far as their sum tells.
func stayedTheSame(was, is GaugeState) bool {
	const rounding = 1e-12
	sum := is.Mean * float64(is.Count)
	sumIfEqual := was.Mean*float64(was.Count) + is.Last*float64(is.Count-was.Count)
	return was.Last == is.Last && math.Abs(sum-sumIfEqual) <= rounding*math.Abs(sum)
}

// testGauge applies the conditions that a single reading can settle.
func (j *Judge) testGauge(r *recordEvidence, signal string, reading float64, at time.Time) {
	if j.continuous && r.isFollowed {
		return // the values themselves are judged, and the gauge would only repeat them late
	}
	r.valuesJudged++
	value, _ := json.Marshal(map[string]float64{signal: reading}) // it came as JSON
	for _, c := range r.conditions {
		rule := c.rule
		mayUseOtherFields := strings.Contains(rule.HoldsText, "?") // ?? and ?. allow a field to be missing
		needsEveryValue := rule.For > 0 || !rule.Clears.IsZero()
		if !mayUseOtherFields && !needsEveryValue && rule.Holds.Fits(value) == nil {
			j.testCondition(r, c, value, at)
		}
	}
}

// remarkOnGauges points out a gauge that stands still, which no expectation may cover.
func (a *assessment) remarkOnGauges(r *recordEvidence) {
	for _, signal := range slices.Sorted(maps.Keys(r.state.Gauges)) {
		gauge, field := r.state.Gauges[signal], r.state.Fields[gaugeField(signal)]
		if r.newValues > 0 && gauge.Min < gauge.Max && field.Same >= expect.FrozenValues {
			a.addRemark(steadySignal, r, fmt.Sprintf("%s = %g for %d values", signal, gauge.Last, field.Same))
		}
	}
}
