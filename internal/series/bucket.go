package series

import "strings"

// A Bucket sums up one field over a part of a span, or over all of it.
type Bucket struct {
	// Samples has the numbers that came in the bucket, each with a weight of 1.
	Samples Level
	// Held has the numbers that were in force in it, each weighted by its seconds. The first may have come before the bucket.
	Held Level
	// Spread is nil unless the caller sets it before the first sample.
	Spread   *Spread
	Increase Increase

	// States has the texts and booleans, each under its spelling.
	States map[string]*State
	// Changes is how many of those differed from the one before.
	Changes int
}

// A State is what a bucket knows of one text or boolean: how often it came, and for how long it was in force.
type State struct {
	Count int
	Held  Time
}

// What the parts of a bucket take in memory.
const (
	BucketBytes = 416
	StateBytes  = 80
)

// Add takes a sample that is a number.
func (b *Bucket) Add(p Point) {
	meanBefore := b.Samples.mean
	rescale := b.Samples.Add(p, 1)
	if b.Spread != nil {
		b.Spread.add(p, &b.Samples, meanBefore, rescale)
	}
}

// Hold takes a number that was in force throughout a span, which must not be empty.
func (b *Bucket) Hold(n Number, span Span) { b.Held.Add(Point{span.Start, n}, span.Length().Seconds()) }

// Extremes returns the lowest and the highest sample. With held set, a number that was carried
// into the bucket counts too. ok is false if there is no number.
func (b *Bucket) Extremes(held bool) (low, high Point, ok bool) {
	low, high = b.Samples.Min, b.Samples.Max
	if !held || b.Held.Count == 0 {
		return low, high, b.Samples.Count > 0
	}
	if b.Samples.Count == 0 || b.Held.Min.compare(low.exact) <= 0 {
		low = b.Held.Min
	}
	if b.Samples.Count == 0 || b.Held.Max.compare(high.exact) >= 0 {
		high = b.Held.Max
	}
	return low, high, true
}

// State returns the entry of a text, and whether it had to be made.
func (b *Bucket) State(text string) (state *State, isNew bool) {
	if state := b.States[text]; state != nil {
		return state, false
	}
	if b.States == nil {
		b.States = map[string]*State{}
	}
	state = &State{}
	b.States[strings.Clone(text)] = state // The copy does not keep the text's whole row alive.
	return state, true
}

// StateSeconds returns for how long any text was in force.
func (b *Bucket) StateSeconds() float64 {
	var total Time
	for _, state := range b.States {
		total += state.Held
	}
	return total.Seconds()
}
