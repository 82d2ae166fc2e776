package timeops

import (
	"slices"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
)

// Where the past comes from queries, each record reaches back by itself, as far as a bounded number of rows
// goes. That gives weeks to the slow records, which show a plant's routine, and asks nothing more of the fast ones.
const (
	// rowsPerRecord holds four weeks of a value a minute, and rowsPerInstance three such records.
	rowsPerRecord   = 42_000
	rowsPerInstance = 3 * rowsPerRecord
	// longestReaching is the time after which no further record is begun.
	longestReaching = 10 * time.Second
)

// A recentPast is the last few samples of a record before its baseline.
type recentPast struct {
	recordID
	samples []sample.Event
}

// addCarried adds the events that were carried into the baseline, for the records that have none yet.
// If mayReach is set, a record's earlier weeks take their place where those are cheap to read.
func (s *anomalySearch) addCarried(carried []sample.Event, mayReach bool) error {
	var pasts []*recentPast
	byID := map[recordID]*recentPast{}
	for _, e := range carried {
		id := recordID{e.Instance, e.Key}
		if e.Gap != nil {
			if err := s.add(e); err != nil {
				return err
			}
		} else if s.records[id] == nil {
			if byID[id] == nil {
				byID[id] = &recentPast{recordID: id}
				pasts = append(pasts, byID[id])
			}
			byID[id].samples = append(byID[id].samples, e)
		}
	}
	// The slowest come first, and leave the rows that they do not need to the others.
	slices.SortStableFunc(pasts, func(a, b *recentPast) int { return a.samples[0].At.Compare(b.samples[0].At) })
	waiting, rowsRead := map[string]int{}, map[string]int{} // by instance
	for _, past := range pasts {
		waiting[past.Instance]++
	}
	stopAt := time.Now().Add(min(longestReaching, time.Until(source.ReadDeadline(s.pass.Call))/3))
	for _, past := range pasts {
		events := past.samples
		if mayReach && time.Now().Before(stopAt) {
			events = s.reachBack(past, min((rowsPerInstance-rowsRead[past.Instance])/waiting[past.Instance], rowsPerRecord))
		}
		waiting[past.Instance]--
		rowsRead[past.Instance] += len(events)
		if err := s.addAll(events); err != nil {
			return err
		}
	}
	return nil
}

// reachBack returns up to so many of a record's events before the baseline, or just its recent ones if more are not worth the queries.
func (s *anomalySearch) reachBack(past *recentPast, rows int) []sample.Event {
	r, recent := s.pass, past.samples
	from, oldest, edge := r.Asked.Start-anomaly.LongestBaseline, series.At(recent[0].At), series.At(r.query.From)
	if len(recent) < enoughForPace || oldest <= from {
		return recent
	}
	interval := (edge - oldest).Seconds() / enoughForPace
	if (r.Asked.Start-edge).Seconds()+float64(rows)*interval < anomaly.LeastForCycle.Seconds() {
		return recent
	}
	own := source.OfInstance(r.Source, past.Instance)
	if own == nil || !source.IsQuick(r.Call, own) {
		return recent
	}
	// The read ends at a sample that is known to exist. It would otherwise search a long rest in small windows.
	q := sample.Query{Keys: []string{past.Key}, Optional: true, From: from.UTC(), To: recent[len(recent)-1].At}
	events, err := own.Last(r.Call, q, rows)
	if err != nil || len(events) <= len(recent) {
		return recent // The span can be judged without the earlier weeks, and the note says how long the baseline was.
	}
	for i := range events {
		events[i].Instance = past.Instance
	}
	s.from = min(s.from, series.At(events[0].At))
	return events
}
