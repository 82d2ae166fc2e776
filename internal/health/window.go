package health

import (
	"math/bits"
	"slices"
	"time"

	"aimpipe/aimx"
)

// Listing is one list of an instance's records with their counters. The instance made it at some
// moment between Asked and Got.
type Listing struct {
	Records    []aimx.Record
	Asked, Got time.Time

	// stages has each record's timings, which are costly to parse and needed several times.
	stages [][]aimx.Stage
}

func (l Listing) withStages() Listing {
	l.stages = make([][]aimx.Stage, len(l.Records))
	for i, entry := range l.Records {
		l.stages[i] = entry.Stages()
	}
	return l
}

// hasCounters reports whether the application was built with counters.
func (l Listing) hasCounters() bool {
	return slices.ContainsFunc(l.Records, func(r aimx.Record) bool { return r.Counters != nil })
}

// continues reports whether a listing is of the same run as an earlier one, with no reset of the counters in between.
func (l Listing) continues(earlier Listing) bool {
	stageContinues := func(was, is aimx.Stage) bool { return was.Calls <= is.Calls }
	stagesContinue := func(was, is []aimx.Stage) bool { return slices.EqualFunc(was, is, stageContinues) }
	return slices.EqualFunc(earlier.Records, l.Records, entryContinues) && slices.EqualFunc(earlier.stages, l.stages, stagesContinue)
}

func entryContinues(before, after aimx.Record) bool {
	was, is := before.Counters, after.Counters
	if before.Key != after.Key || (was == nil) != (is == nil) {
		return false
	}
	if was == nil {
		return before.Created.Equal(after.Created)
	}
	return was.Produced <= is.Produced && was.Consumed <= is.Consumed && was.Dropped <= is.Dropped
}

// counterWindow is what the counters did between two listings.
type counterWindow struct {
	start time.Time
	// length is the best guess of the time between the listings, and minLength is certain.
	length, minLength time.Duration
	// flows has the records with counters, in the instance's order.
	flows []*flow
	byKey map[string]*flow
	// uptime is the longest that any source has been timed for. The instance has run at least that long.
	uptime time.Duration
}

// flow is one record's part of a window.
type flow struct {
	key    string
	record *recordEvidence
	// total has the counters since the start, as of the later listing.
	total aimx.Counters
	// slots is how many values a ring really holds.
	slots int64
	// These three are what the counters grew by.
	produced, consumed, dropped int64
	backlogBefore, backlog      int64
	stagesBefore, stages        []aimx.Stage
}

// timing is a stage's totals since the start, and its calls and busy time within a window.
type timing struct {
	total aimx.Stage
	calls int64
	busy  time.Duration
}

// newWindow compares two listings of one run.
func (j *Judge) newWindow(before, after Listing) *counterWindow {
	w := &counterWindow{
		start:     before.Got,
		length:    (after.Asked.Sub(before.Asked) + after.Got.Sub(before.Got)) / 2,
		minLength: after.Asked.Sub(before.Got),
		byKey:     make(map[string]*flow, len(after.Records)),
	}
	for i, entry := range after.Records {
		if entry.Counters == nil {
			continue
		}
		was, is := before.Records[i].Counters, entry.Counters
		f := &flow{
			key:           entry.Key,
			record:        j.byKey[entry.Key],
			total:         *is,
			slots:         ringSlots(entry.Capacity, j.structure.Traits.Board),
			produced:      int64(is.Produced - was.Produced),
			consumed:      int64(is.Consumed - was.Consumed),
			dropped:       int64(is.Dropped - was.Dropped),
			backlogBefore: int64(was.Used),
			backlog:       int64(is.Used),
			stagesBefore:  before.stages[i],
			stages:        after.stages[i],
		}
		w.flows = append(w.flows, f)
		w.byKey[f.key] = f
		source, _ := f.timing("source", 0)
		w.uptime = max(w.uptime, time.Duration(source.total.TotalNs))
	}
	return w
}

// ringSlots returns what a ring of that capacity holds. Tokio rounds it up to a power of two, and a board does not.
func ringSlots(capacity uint64, isBoard bool) int64 {
	capacity = max(capacity, 1)
	if isBoard {
		return int64(capacity)
	}
	return 1 << bits.Len64(capacity-1)
}

// timing returns a stage's timing, and reports whether the instance times that stage.
func (f *flow) timing(kind string, index int) (timing, bool) {
	is, isTimed := findStage(f.stages, kind, index)
	was, _ := findStage(f.stagesBefore, kind, index)
	return timing{total: is, calls: int64(is.Calls - was.Calls), busy: time.Duration(is.TotalNs - was.TotalNs)}, isTimed
}

func findStage(stages []aimx.Stage, kind string, index int) (aimx.Stage, bool) {
	for _, stage := range stages {
		if stage.Type == kind && stage.Index == index {
			return stage, true
		}
	}
	return aimx.Stage{}, false
}

// isFull allows for the one value that a lagging reader has just taken.
func (f *flow) isFull() bool { return f.backlog >= max(f.slots-1, 1) }

// hasBacklog reports whether more values wait than a healthy reader leaves by chance.
func (f *flow) hasBacklog() bool { return f.backlog >= min(minShortfall, f.slots) }

func (w *counterWindow) perSecond(count int64) float64 { return float64(count) / w.length.Seconds() }

// lacksTimings reports whether the instance has stages and times none of them.
func (w *counterWindow) lacksTimings() bool {
	isTimed := func(f *flow) bool { return f.stages != nil }
	hasStage := func(f *flow) bool { return f.record.node.Taps > 0 || f.record.origin == "source" }
	return !slices.ContainsFunc(w.flows, isTimed) && slices.ContainsFunc(w.flows, hasStage)
}

// pacingSource returns the source that sets a record's pace, through any transforms of one input.
// Its total has no calls if there is no such source.
func (w *counterWindow) pacingSource(f *flow) timing {
	// Without a bound, a long chain of transforms would cost the square of its length.
	const maxDepth = 16
	for range maxDepth {
		source, isTimed := f.timing("source", 0)
		if isTimed {
			return source
		}
		inputs := f.record.inputKeys
		if len(inputs) != 1 || w.byKey[inputs[0]] == nil {
			break
		}
		f = w.byKey[inputs[0]]
	}
	return timing{}
}

// sustainedRate is the values a second that a consumer must manage. If the source comes in
// bursts, the window may hold a burst and not the pause after it, so the long-run rate counts.
func (w *counterWindow) sustainedRate(f *flow) float64 {
	rate := w.perSecond(f.produced)
	source := w.pacingSource(f).total
	if source.Calls > 0 && source.MaxNs > 3*source.AvgNs && time.Duration(source.MaxNs) > w.length/4 {
		return min(rate, 1e9/float64(source.AvgNs))
	}
	return rate
}
