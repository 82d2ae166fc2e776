package analysis

import (
	"math/bits"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
)

// sample is one list of the records, which the instance made between asked and got.
type sample struct {
	records    []aimx.Record
	asked, got time.Time
}

func (s sample) cost() time.Duration { return s.got.Sub(s.asked) }

func (s sample) counted() bool {
	return slices.ContainsFunc(s.records, func(r aimx.Record) bool { return r.Counters != nil })
}

// unbroken reports whether two samples are of one run of the counters.
func unbroken(before, after sample) bool {
	return slices.EqualFunc(before.records, after.records, func(old, r aimx.Record) bool {
		was, is := old.Counters, r.Counters
		if old.Key != r.Key || (was == nil) != (is == nil) || was == nil && !stampOf(old, "created_at").Equal(stampOf(r, "created_at")) {
			return false
		}
		return was == nil || was.Produced <= is.Produced && was.Consumed <= is.Consumed && was.Dropped <= is.Dropped &&
			slices.EqualFunc(old.Stages(), r.Stages(), func(was, is aimx.Stage) bool { return was.Calls <= is.Calls })
	})
}

// window is what happened between two samples.
type window struct {
	derived func(key string) []string
	flows   []*flow // of the records that have counters, in the instance's order
	flowOf  map[string]*flow
	// length is the best guess of the time between the samples, and atLeast is certain.
	length, atLeast time.Duration
	// age is the longest that any source has been timed for.
	age time.Duration
}

// flow is one record's part of a window. Its Record is that of the later sample.
type flow struct {
	aimx.Record
	node  aimx.Node
	board bool
	// What the counters grew by, and the backlog at either end.
	produced, consumed, dropped int64
	backlogBefore, backlog      int64
	stages, stagesBefore        []aimx.Stage
}

// timing is a stage, with its calls and its time within the window.
type timing struct {
	aimx.Stage
	calls int64
	busy  time.Duration
}

// newWindow compares two samples of one run.
func newWindow(before, after sample, graph *aimx.Graph, board bool) *window {
	w := &window{derived: graph.Derived, flowOf: make(map[string]*flow, len(after.records)),
		length: (after.asked.Sub(before.asked) + after.got.Sub(before.got)) / 2, atLeast: after.asked.Sub(before.got)}
	for i, r := range after.records {
		if r.Counters == nil {
			continue
		}
		old := before.records[i]
		was, is := old.Counters, r.Counters
		f := &flow{Record: r, node: nodeOf(graph, r), board: board, stages: r.Stages(), stagesBefore: old.Stages(),
			backlogBefore: int64(was.Used), backlog: int64(is.Used),
			produced: int64(is.Produced - was.Produced), consumed: int64(is.Consumed - was.Consumed), dropped: int64(is.Dropped - was.Dropped)}
		source, _ := f.timing("source", 0)
		w.flows, w.flowOf[r.Key], w.age = append(w.flows, f), f, max(w.age, time.Duration(source.TotalNs))
	}
	return w
}

func (f *flow) timing(kind string, index int) (timing, bool) {
	is, ok := findStage(f.stages, kind, index)
	was, _ := findStage(f.stagesBefore, kind, index)
	return timing{is, int64(is.Calls - was.Calls), time.Duration(is.TotalNs - was.TotalNs)}, ok
}

func findStage(stages []aimx.Stage, kind string, index int) (aimx.Stage, bool) {
	for _, stage := range stages {
		if stage.Type == kind && stage.Index == index {
			return stage, true
		}
	}
	return aimx.Stage{}, false
}

func outboundLinks(r aimx.Record) int {
	return int(gjson.Get(r.Metadata, "outbound_connector_count").Int())
}

// slots is what a ring really holds: Tokio rounds its capacity up to a power of two, and a board does not.
func (f *flow) slots() int64 {
	if f.board {
		return int64(max(f.Capacity, 1))
	}
	return 1 << bits.Len64(max(f.Capacity, 1)-1)
}

// full allows for the value that a lagging reader has just taken.
func (f *flow) full() bool { return f.backlog >= max(f.slots()-1, 1) }

func (w *window) perSecond(count int64) float64 { return float64(count) / w.length.Seconds() }

// lacksTimings reports whether the instance has stages and times none of them.
func (w *window) lacksTimings() bool {
	return !slices.ContainsFunc(w.flows, func(f *flow) bool { return f.stages != nil }) &&
		slices.ContainsFunc(w.flows, func(f *flow) bool { return f.node.Taps > 0 || f.node.Origin.Kind() == "source" })
}

// pacer returns the source that sets a record's pace, through any transforms of one input.
func (w *window) pacer(f *flow) (timing, bool) {
	// The bound keeps a long chain of transforms from costing its square.
	for range 16 {
		if source, ok := f.timing("source", 0); ok {
			return source, source.Calls > 0
		}
		inputs := f.node.Inputs()
		if len(inputs) != 1 || w.flowOf[inputs[0]] == nil {
			break
		}
		f = w.flowOf[inputs[0]]
	}
	return timing{}, false
}
