package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/rows"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// A relay passes the events that the judge reads to the search for anomalies, which runs on another goroutine.
// So the span is read once, which matters where each query pauses an instance's persistence.
type relay struct {
	params eventsParams
	from   time.Time

	batches chan []sample.Event
	batch   []sample.Event
	bytes   int // of the batch
}

func newRelay(p eventsParams, from time.Time) *relay {
	const batchesAhead = 8
	return &relay{params: p, from: from, batches: make(chan []sample.Event, batchesAhead)}
}

// add takes an event. The judge also reads some time before the span, and records that were not asked about.
func (r *relay) add(e sample.Event) {
	const eventBytes, batchBytes = 128, 64 << 10
	if e.Gap != nil && e.At.Before(r.from) && e.Gap.To.After(r.from) {
		within := *e.Gap
		within.From = r.from
		e = within.Event(e.Key)
	}
	if e.At.Before(r.from) || e.Key != "" && !r.params.asksFor(e.Key) {
		return
	}
	r.batch = append(r.batch, e)
	r.bytes += eventBytes + len(e.Data)
	if r.bytes >= batchBytes {
		r.flush()
	}
}

func (r *relay) flush() {
	r.batches <- r.batch
	r.batch = make([]sample.Event, 0, len(r.batch))
	r.bytes = 0
}

// searchRelayed is the op anomalies for a span whose events come from a relay. It reads only the baseline itself.
func searchRelayed(r *readPass, first []sample.Event, rest <-chan []sample.Event) ([]finding, error) {
	r.query.To, r.query.Optional = (r.Asked.Start - 1).UTC(), true
	search, err := startAnomalySearch(r, nameList{}, "")
	if err != nil {
		return nil, err
	}
	// The search may count days in the machine's zone while events answers in UTC. That op puts these times into its own zone.
	search.search.Clock = func(at series.Time) string { return timespec.Format(at.UTC(), time.UTC) }
	if err := search.read(r.Source, r.query); err != nil {
		return nil, err
	}
	for batch, more := first, true; more; batch, more = <-rest {
		for _, e := range batch {
			if e.Gap != nil && e.Gap.Cause == sample.Unread {
				r.leaveOut(e)
			}
			if err := search.add(e); err != nil {
				return nil, err
			}
		}
	}
	report, err := search.finish()
	return findingsOf(r, report), err
}

// findAnomalies gives the findings of anomalies as events. Of that op's notes, it keeps only those that make it partial.
func (e *Events) findAnomalies(c *pipeline.Call, in *fleet.Instance, p eventsParams, span check.Span, batches <-chan []sample.Event) (events []health.TimelineEvent) {
	defer func() {
		for range batches { // The judge must not be left waiting if the search has failed.
		}
	}()
	// The span matters more than the baseline, so it is fetched first. If that fails, nothing comes.
	first, ok := <-batches
	if !ok {
		return nil
	}
	search := func(r *readPass, _ anomaliesParams) ([]finding, error) { return searchRelayed(r, first, batches) }
	var params anomaliesParams
	params.RecordName = nameList{All: p.RecordName.All, Listed: true}
	if len(p.RecordName.All) == 0 {
		params.RecordName.All = []string{"#"}
	}
	params.Target = p.Target
	// The search would count an age back from this member's end, and not from the fleet's.
	params.spanParams = spanParams{Since: span.From.Format(time.RFC3339Nano), To: span.To.Format(time.RFC3339Nano), Zone: p.Zone}
	var found []finding
	var err error
	notes := c.Aside(func(c *pipeline.Call) { found, err = readInput(c, e.Instances, params, search) })
	for _, note := range notes {
		if note.Kind == fault.NotePartial {
			c.AddNote(fault.Partial("in the search for anomalies: %s", note.Text))
		}
	}
	// Records without a number or without a value have no anomalies. Any other failure leaves the question open.
	hasNothingToSearch := fault.Is(err, fault.CodeNoValue) || fault.Is(err, fault.CodeNotFound) || fault.Is(err, fault.CodeInvalid)
	if err != nil && !hasNothingToSearch {
		c.AddNote(fault.Partial("anomalies could not be searched for: %s", fault.Full(err)))
	}
	for _, f := range found {
		event := health.TimelineEvent{Kind: health.KindAnomaly, Instance: in.Name, RecordKey: f.RecordKey, Field: f.Field, Finding: string(f.Kind), Message: f.Message}
		if f.Kind == anomaly.Gap {
			event.Also = f.Also
		}
		// They are times, since the values came from a source of the past.
		_ = json.Unmarshal(f.Start, &event.At)
		if !f.Ongoing {
			_ = json.Unmarshal(f.End, &event.End)
		}
		if f.Ongoing || !event.End.Before(span.From) {
			events = append(events, event)
		}
	}
	return events
}

// sameTimeSlack is how far apart an anomaly and another event may date the same thing.
const sameTimeSlack = 5 * time.Second

// isToldByChanges reports whether an anomaly is a shift whose start and end are all that its field did in the span.
// Among other changes those two would not stand out, and a row with a count does not have their times.
func isToldByChanges(found health.TimelineEvent, events []health.TimelineEvent) (isTold bool) {
	const longestTurn = time.Minute // Someone may turn a setting in several quick steps.
	for _, e := range events {
		if e.Kind != health.KindChanged || e.RecordKey != found.RecordKey || !mayBeAbout(e, found.Field) {
			continue
		}
		isStart := e.At.Sub(found.At.Time).Abs() <= longestTurn
		isEnd := e.At.Sub(found.End.Time).Abs() <= longestTurn
		if e.Count > 0 || !isStart && !isEnd {
			return false
		}
		isTold = true
	}
	return isTold && found.Finding == string(anomaly.Shift)
}

// isToldByFaults reports whether faults or outages that can explain an anomaly fill most of its time in the span.
func isToldByFaults(found health.TimelineEvent, events []health.TimelineEvent, span check.Span) bool {
	from, to := timespec.Later(found.At.Time, span.From), cmp.Or(found.End.Time, span.To)
	var told time.Duration
	for _, e := range events {
		if canExplain(e, found) {
			told += e.TimeWithin(from.Add(-sameTimeSlack), to.Add(sameTimeSlack))
		}
	}
	return told > 0 && told+sameTimeSlack >= to.Sub(from)/2
}

// addAlsoToSilences gives the further records of a gap to the silence that stands for it. Only the search
// for anomalies counts a setting among those that an outage has left unknown.
func addAlsoToSilences(found health.TimelineEvent, events []health.TimelineEvent, span check.Span) {
	for i, e := range events {
		if e.Finding != health.SilentRecord || !isToldByFaults(found, events[i:i+1], span) {
			continue
		}
		for _, key := range found.Also {
			if key != e.RecordKey && !slices.Contains(e.Also, key) && len(events[i].Also) < health.MaxAlso {
				events[i].Also = append(slices.Clip(events[i].Also), key)
			}
		}
	}
}

func canExplain(e, found health.TimelineEvent) bool {
	isOn := func(key string) bool { return e.RecordKey == key || slices.Contains(e.Also, key) }
	switch {
	case e.Kind == health.KindDown || e.Kind == health.KindUnrecorded && e.RecordKey == "":
		return found.Finding == string(anomaly.Gap)
	case e.Kind == health.KindUnrecorded || e.Finding == health.SilentRecord || e.Finding == health.StoppedSource:
		return isOn(found.RecordKey) || slices.ContainsFunc(found.Also, isOn)
	case e.Finding == health.BadValue || e.Finding == health.FrozenValue:
		return found.Field != "" && (e.RecordKey == found.RecordKey && mayBeAbout(e, found.Field) || slices.Contains(e.Also, found.RecordKey))
	}
	return false
}

// mayBeAbout reports whether an event names that field of its record, or none in particular.
func mayBeAbout(e health.TimelineEvent, field string) bool {
	return e.Field == "" || e.Field == rows.Scalar || slices.Contains(strings.Split(e.Field, ", "), field)
}
