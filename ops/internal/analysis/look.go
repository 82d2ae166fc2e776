package analysis

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/track"
	"aimpipe/pipeline"
)

// plan is what a look is for.
type plan struct {
	instance.Matching
	rules    []*expect.Rule
	duration time.Duration
	at       string // a time in a recording
	manner   string
	learning bool
}

// look is the evidence about one instance: two samples, and what each record did between them and before.
type look struct {
	plan
	call   *pipeline.Call
	traits aimx.Traits
	graph  *aimx.Graph // empty if the instance gives none
	// noCounters says why there are none, and getTimings how an application gets timings.
	noCounters, getTimings string

	before, after sample
	feeds         []*feed // inputs before what is derived from them
	byKey         map[string]*feed
	// broken is set once the values have been cut off, and lostAny once some of an unknown record were missed.
	broken, lostAny bool
	// skew is how far the instance's clock is behind ours.
	skew time.Duration
}

func (l *look) begin(first sample, known track.Instance) {
	l.before, l.after = first, first
	l.arrange(first.records)
	// What was known still gives each record's pace, but its counts and times no longer connect.
	afresh := known.Counted != first.counted() || known.Seen.After(first.asked) || slices.ContainsFunc(l.feeds, func(f *feed) bool {
		was := known.Feeds[f.record.Key]
		return was != nil && f.counted() && f.record.Counters.Produced < was.Count
	})
	for _, f := range l.feeds {
		was := known.Feeds[f.record.Key]
		f.Feed = was
		if was == nil || afresh {
			f.Feed = &track.Feed{Seen: first.got, SilentSince: first.got}
			if was != nil {
				f.Pace = was.Pace
			}
			f.mark()
		} else if values, listed := f.listed(); listed {
			f.movedBefore = values > 0
			l.catchUp(f, values)
		} else {
			f.lastLook = f.Seen
			f.Skip(first.got)
		}
		if l.manner == quick {
			f.fresh, _ = f.listed()
			l.dateByStamp(f, first)
		}
		f.mark()
		l.readGauges(f, first.asked)
	}
}

// catchUp takes the values that came since the last look.
func (l *look) catchUp(f *feed, values uint64) {
	if f.counted() || values == 0 || l.manner == quick {
		f.Observe(l.before.asked, values, f.Seen, l.before.got)
	} else {
		f.Skip(l.before.got) // a time of the last value is no count, and would spoil the pace
	}
}

// arrange makes a feed of each record.
func (l *look) arrange(records []aimx.Record) {
	l.byKey = make(map[string]*feed, len(records))
	for _, r := range records {
		f := &feed{record: r, node: nodeOf(l.graph, r), created: stampOf(r, "created_at"), current: r.Buffer != aimx.Ring}
		for _, rule := range l.rules {
			if rule.Covers(r.Key) {
				f.rules = append(f.rules, rule)
			}
		}
		if l.learning {
			f.summary = &expect.Summary{Key: r.Key, Origin: f.origin()}
		}
		l.byKey[r.Key] = f
	}
	l.feeds = l.withInputs(records)
	wanted := l.Filter(records)
	for _, r := range wanted {
		l.byKey[r.Key].wanted = true
	}
	for _, f := range l.withInputs(wanted) {
		f.relevant = true
	}
}

// withInputs returns the records' feeds and all those upstream, each after its inputs.
func (l *look) withInputs(records []aimx.Record) (ordered []*feed) {
	seen := map[*feed]bool{}
	var visit func(*feed)
	visit = func(f *feed) {
		if seen[f] {
			return
		}
		seen[f] = true
		for _, input := range l.inputs(f) {
			visit(input)
		}
		ordered = append(ordered, f)
	}
	for _, r := range records {
		visit(l.byKey[r.Key])
	}
	return ordered
}

func (l *look) inputs(f *feed) (inputs []*feed) {
	for _, key := range f.node.Inputs() {
		if input := l.byKey[key]; input != nil {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// nodeOf falls back on what a listing shows: the stages that are timed, and an inbound link.
func nodeOf(graph *aimx.Graph, r aimx.Record) aimx.Node {
	node, ok := graph.Node(r.Key)
	if ok {
		return node
	}
	if origin := gjson.Get(r.Metadata, "origin"); origin.IsObject() {
		node.Origin.RawMessage = json.RawMessage(origin.Raw)
	}
	for _, stage := range r.Stages() {
		switch stage.Type {
		case "tap":
			node.Taps++
		case "source":
			node.Origin.RawMessage = json.RawMessage(`"source"`)
		}
	}
	return node
}

// listingTells reports whether a later listing can show that values came.
func (l *look) listingTells() bool {
	return slices.ContainsFunc(l.feeds, func(f *feed) bool { return f.counted() || f.stamped() })
}

// advance takes the next sample, which has the same records.
func (l *look) advance(next sample) {
	l.setClock(next)
	for _, r := range next.records {
		f := l.byKey[r.Key]
		f.record = r
		values, listed := f.listed()
		earliest, latest := f.Seen, next.got
		if f.followed && !f.counted() && (f.arrived > 0 || !listed) {
			values, earliest, latest = f.arrived, f.newest, f.newest
		}
		if l.learning && !f.followed {
			f.summary.Gap = max(f.summary.Gap, next.got.Sub(later(f.Heard, l.before.asked)))
		}
		if listed || f.followed && (values > 0 || f.doubt == "") {
			f.Observe(next.asked, values, earliest, latest)
		} else {
			f.Skip(next.got)
		}
		l.dateByStamp(f, next)
		f.mark()
		f.fresh += values
		f.gap = f.longestSilence()
		if f.counted() {
			f.gap = max(f.gap, next.asked.Sub(l.after.got)/time.Duration(values+1)) // however they were spaced
		}
		f.arrived, f.current = 0, false // the current value would have come by now
		l.readGauges(f, next.asked)
	}
	l.after = next
}

// remembered returns what the next look should know.
func (l *look) remembered() track.Instance {
	known := track.Instance{Seen: l.after.asked, Counted: l.after.counted(), Feeds: map[string]*track.Feed{}}
	for _, f := range l.feeds {
		if f.sensed() || f.Pace.Values > 0 || f.Fields != nil {
			known.Feeds[f.record.Key] = f.Feed
		}
	}
	return known
}
