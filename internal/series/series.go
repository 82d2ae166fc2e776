// Package series is the arithmetic on values over time. It knows nothing of where they come from.
//
// Each accumulator takes one value at a time and keeps a bounded amount. The values of a series
// come oldest first.
package series

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"aimpipe/internal/timespec"
)

// Time is an instant or a length, in microseconds. Values that have no time count a second for each position.
type Time int64

// Second is the unit in which results give lengths.
const Second Time = 1_000_000

// At converts an instant.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Length converts a duration.
func Length(d time.Duration) Time { return Time(d.Microseconds()) }

// UTC converts an instant back.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

func (t Time) String() string { return timespec.Format(t.UTC(), nil) }

// Duration converts a length back. One of over 290 years does not fit, and is cut to that.
func (t Time) Duration() time.Duration {
	return time.Duration(min(t, math.MaxInt64/1000)) * time.Microsecond
}

// Forever is longer than any length, and further from 1970 than any time, that can be written. Two of it can be added.
const Forever Time = 1 << 60

// Seconds converts a length.
func (t Time) Seconds() float64 { return float64(t) / float64(Second) }

// Slot returns which stretch of that length holds t, counted from zero.
func (t Time) Slot(length Time) int64 {
	if t < 0 {
		t -= length - 1
	}
	return int64(t / length)
}

// Span is a stretch of time.
type Span struct{ Start, End Time }

// Length is the time from start to end.
func (s Span) Length() Time { return s.End - s.Start }

// Holds reports whether t is in the span or at one of its ends.
func (s Span) Holds(t Time) bool { return s.Start <= t && t <= s.End }

// reservoir keeps an even sample of all that it is given. It is seeded, so that an answer repeats.
type reservoir[T any] struct {
	kept   []T
	seen   uint64
	random rand.PCG
}

func (r *reservoir[T]) add(v T, most int) {
	r.seen++
	if len(r.kept) < most {
		r.kept = append(r.kept, v)
	} else if i := r.random.Uint64() % r.seen; i < uint64(len(r.kept)) {
		r.kept[i] = v
	}
}

// The helpers below give 0 for no values.

func mean(xs []float64) (m float64) {
	for i, x := range xs {
		m += (x - m) / float64(i+1)
	}
	return m
}

func median(xs []float64) float64 {
	if len(xs) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(xs))[len(xs)/2]
}

func each[T any](items []T, of func(T) float64) []float64 {
	xs := make([]float64, len(items))
	for i, item := range items {
		xs[i] = of(item)
	}
	return xs
}

// differences gives by how much each value exceeds the one lag places before it.
func differences(xs []float64, lag int) []float64 {
	ds := make([]float64, max(len(xs)-lag, 0))
	for i := range ds {
		ds[i] = xs[i+lag] - xs[i]
	}
	return ds
}
