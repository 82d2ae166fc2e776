package series

import "strings"

// A Bucket sums up one field over a part of a span, or over all of it.
type Bucket struct {
	// Level is that of the samples that are numbers.
	Level
	// Spread is nil unless the caller sets it before the first sample.
	Spread   *Spread
	Increase Increase
	// States has the texts and booleans, each under its spelling.
	States map[string]*State
}

// A State is what a bucket knows of one text or boolean.
type State struct {
	Count int
}

// What the parts of a bucket take in memory.
const (
	BucketBytes = 256
	StateBytes  = 80
)

// Add takes a sample that is a number.
func (b *Bucket) Add(p Point) {
	meanBefore := b.mean
	rescale := b.Level.Add(p.Number)
	if b.Spread != nil {
		b.Spread.add(p, &b.Level, meanBefore, rescale)
	}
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
