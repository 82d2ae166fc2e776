package timeops

import (
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
)

// An op reads before its span for four things: the values in force at its start, the habits of the records
// that are silent in it, the starts of the episodes that reach into it, and a meter's last true reading.

// enoughForPace is how many of a record's earlier samples show whether it reports at a steady pace.
const enoughForPace = 16

// LookBack returns each record's last n samples before the span, however old they are, and the gaps among them.
func (r *readPass) LookBack(n int) ([]sample.Event, error) {
	if r.query.From.IsZero() {
		return nil, nil
	}
	// The span itself is fetched first, since an instance may stop answering queries after a slow one.
	if err := r.addRecords(); err != nil {
		return nil, err
	}
	before := sample.Query{Keys: r.query.Keys, Optional: true, To: r.query.From.Add(-time.Microsecond)}
	events, err := r.Source.Last(r.Call, before, n)
	return events, r.explain(err)
}

// findResting looks beyond the span for the records that seem steady and have fallen silent by some time, since they may only be resting.
func (r *readPass) findResting(until series.Time) error {
	if r.hold > 0 || r.Partial || r.FromRows || r.live != nil {
		return nil
	}
	var keys []string
	for _, rec := range r.Records {
		if rec.wasSearched || rec.Reporting() != series.Steady || !rec.RarelyRepeats() {
			continue
		}
		rec.wasSearched = until-rec.Covered.End > rec.MaxSilence() || len(rec.Gaps()) > 0
		if rec.wasSearched && !slices.Contains(keys, rec.Key) {
			keys = append(keys, rec.Key)
		}
	}
	// A record's first rests have none before them, so the days after them count too, as they do in a longer span.
	ahead := min(until+series.Length(7*24*time.Hour), max(until, r.Now))
	resting, err := source.FindResting(r.Call, r.Source, keys, ahead.UTC())
	for id, holds := range resting {
		if holds {
			r.record(recordID(id)).SetResting()
		}
	}
	return r.explain(err)
}

// LookBackWhile returns the events before the span, and asks for more of them as long as the last n of each record do not suffice.
func (r *readPass) LookBackWhile(needsMore func(earlier []sample.Event, n int) bool) ([]sample.Event, error) {
	for n := enoughForPace; ; n *= source.LookBackGrowth {
		earlier, err := r.LookBack(n)
		if err != nil || source.IsFarEnoughBack(r.Call, r.Source, len(earlier)) || !needsMore(earlier, n) {
			return earlier, err
		}
	}
}

// hasOnlyFailedPolls reports whether all the last n readings of some meter may be failed polls. Its first
// true reading in the span would then seem to be a gain of all that it has ever counted.
func (t *statsTable) hasOnlyFailedPolls(earlier []sample.Event, n int) bool {
	if !t.params.Counter {
		return false
	}
	fields := newFieldSet(t.params.Field)
	placeholders := map[place]int{}
	for _, e := range earlier {
		if e.Gap != nil {
			continue
		}
		value := &row{Record: t.pass.record(recordID{e.Instance, e.Key}), Value: gjson.ParseBytes(e.Data), Wrapper: e.Wrapper}
		_ = fields.Each(value, func(name string, reading gjson.Result) error { // The pass itself reports a path that fails.
			if reading.Type == gjson.Number && series.IsPlaceholder(reading.Num) {
				placeholders[place{value.Record, name}]++
			}
			return nil
		})
	}
	return slices.Contains(slices.Collect(maps.Values(placeholders)), n)
}

// cutOf returns the time from which the last n samples of each record are all of their samples, unless none has that many.
func cutOf(earlier []sample.Event, n int) (cut series.Time, isCut bool) {
	counts := map[recordID]int{}
	for i := len(earlier) - 1; i >= 0; i-- {
		if e := earlier[i]; e.Gap == nil {
			id := recordID{e.Instance, e.Key}
			counts[id]++
			if counts[id] == n {
				return series.At(e.At), true
			}
		}
	}
	return 0, false
}

// startsAtCut tries the earlier events alone, and reports whether an episode that reaches the span seems to start where they do.
// If the trial fails, so will the search itself.
func (s *episodeSearch) startsAtCut(earlier []sample.Event, n int) bool {
	cut, isCut := cutOf(earlier, n)
	if !isCut {
		return false
	}
	trial := s.on(newReadPass(s.pass.timeInput, s.pass.hold))
	trial.pass.startTracking(earlier, trial.takeMoment).finish(s.pass.Asked.Start)
	for _, found := range trial.subjects {
		if start, ok := found.finder.StartUnderWay(s.pass.Asked.Start); ok && start <= cut+max(s.template.Join, 0) {
			return true
		}
	}
	return false
}
