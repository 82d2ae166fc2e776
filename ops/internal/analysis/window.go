package analysis

import (
	"context"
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

func takeSample(ctx context.Context, client aimx.Client) (sample, error) {
	asked := time.Now()
	records, err := client.Records(ctx)
	return sample{records, asked, time.Now()}, err
}

// window is what happened between two samples.
type window struct {
	graph   *aimx.Graph
	records []aimx.Record
	flows   []*flow // of the records that have counters, in the instance's order
	byKey   map[string]*flow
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

// compare reports false if the samples are not of one unbroken run of the counters.
func compare(before, after sample, graph *aimx.Graph, board bool) (*window, bool) {
	if len(before.records) != len(after.records) {
		return nil, false
	}
	w := &window{graph: graph, records: after.records, byKey: make(map[string]*flow, len(after.records)),
		length: (after.asked.Sub(before.asked) + after.got.Sub(before.got)) / 2, atLeast: after.asked.Sub(before.got)}
	for i, r := range after.records {
		old := before.records[i]
		if old.Key != r.Key || (old.Counters == nil) != (r.Counters == nil) {
			return nil, false
		}
		if r.Counters == nil {
			continue
		}
		was, is := old.Counters, r.Counters
		f := &flow{Record: r, board: board, stages: r.Stages(), stagesBefore: old.Stages(), backlogBefore: int64(was.Used), backlog: int64(is.Used),
			produced: int64(is.Produced - was.Produced), consumed: int64(is.Consumed - was.Consumed), dropped: int64(is.Dropped - was.Dropped)}
		sameRun := slices.EqualFunc(f.stagesBefore, f.stages, func(was, is aimx.Stage) bool { return was.Calls <= is.Calls })
		if !sameRun || min(f.produced, f.consumed, f.dropped) < 0 {
			return nil, false
		}
		f.node, _ = graph.Node(r.Key)
		source, _ := f.timing("source", 0)
		w.flows, w.byKey[r.Key], w.age = append(w.flows, f), f, max(w.age, time.Duration(source.TotalNs))
	}
	return w, true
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

// downstream returns the records that get nothing new once key does not, nearest first.
func (w *window) downstream(key string) []string {
	keys, seen := []string{key}, map[string]bool{key: true}
	for i := 0; i < len(keys); i++ {
		for _, derived := range w.graph.Derived(keys[i]) {
			if f := w.byKey[derived]; !seen[derived] && (f == nil || f.produced == 0) {
				seen[derived], keys = true, append(keys, derived)
			}
		}
	}
	return keys[1:]
}

// pacer returns the source that sets a record's pace, through any transforms of one input.
func (w *window) pacer(f *flow) (timing, bool) {
	// The bound keeps a long chain of transforms from costing its square.
	for range 16 {
		if source, ok := f.timing("source", 0); ok {
			return source, source.Calls > 0
		}
		inputs := f.node.Inputs()
		if len(inputs) != 1 || w.byKey[inputs[0]] == nil {
			break
		}
		f = w.byKey[inputs[0]]
	}
	return timing{}, false
}
