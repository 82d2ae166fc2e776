package timeops

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
)

// An anomalySearch feeds an op's input to the package anomaly, and makes the notes on what that was compared with.
type anomalySearch struct {
	pass   *readPass
	search *anomaly.Search
	fields *fieldSet
	// records are the search's own, since a plot counts only the samples of its span.
	records map[recordID]*seenRecord
	// from is where the baseline starts, apart from the values that were carried into it. latest is the time of the last sample.
	from, latest series.Time
	// isCut is set if the files have more of the past than there was time to read.
	isCut bool
}

// startAnomalySearch reads what comes before the input's own query. The caller then adds the input's events.
func startAnomalySearch(r *readPass, names nameList, baseline string) (*anomalySearch, error) {
	s := &anomalySearch{pass: r, fields: newFieldSet(names), records: map[recordID]*seenRecord{}, from: series.At(r.query.From), latest: -series.Forever}
	s.search = anomaly.NewSearch(anomaly.Options{
		Span: r.Asked, FixedBaseline: baseline != "", Untimed: !r.Timed,
		Zone: r.Calendar.LocalZone, Clock: r.Clock, Fields: s.eachField, Reserve: r.Call.Hold,
	})
	if err := r.addRecords(); err != nil {
		return nil, err
	}
	for _, rec := range r.Records {
		s.search.Expect(rec.Instance, rec.Key)
	}
	mayReach := baseline == "" && !r.FromRows && r.live == nil
	if files := source.WithoutQueries(r.Call, r.Source); mayReach && files != nil {
		if err := s.readEarlierWeeks(files); err != nil || files == r.Source && len(s.records) > 0 {
			return s, err
		}
	}
	carried, err := r.LookBack(enoughForPace)
	if err != nil {
		return nil, err
	}
	return s, s.addCarried(carried, mayReach)
}

func (s *anomalySearch) add(e sample.Event) error {
	if e.Gap == nil {
		s.latest = max(s.latest, series.At(e.At))
	}
	return s.search.Add(e)
}

func (s *anomalySearch) addAll(events []sample.Event) error {
	for _, e := range events {
		if err := s.add(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *anomalySearch) eachField(e *sample.Event, text string, visit func(string, gjson.Result) error) error {
	id := recordID{e.Instance, e.Key}
	rec := s.records[id]
	if rec == nil {
		rec = &seenRecord{recordID: id}
		s.records[id] = rec
	}
	rec.Count++
	return s.fields.Each(&row{Record: rec, Value: gjson.Parse(text), Wrapper: e.Wrapper}, visit)
}

// readEarlierWeeks lengthens the baseline to what the cycles need, from the part of the source that minds no read.
func (s *anomalySearch) readEarlierWeeks(files source.Source) error {
	r := s.pass
	reach, err := s.affordableReach(files)
	from := r.Asked.Start - reach
	if err != nil || from >= s.from {
		return err
	}
	q := sample.Query{Keys: r.query.Keys, Optional: true, To: (from - 1).UTC()}
	carried, err := files.Last(r.Call, q, enoughForPace)
	if err != nil {
		return r.explain(err)
	}
	if err := s.addAll(carried); err != nil {
		return err
	}
	q.From = from.UTC()
	q.To = (s.from - 1).UTC()
	s.from = from
	return s.read(files, q)
}

func (s *anomalySearch) read(from source.Source, q sample.Query) error {
	for e, err := range from.Read(s.pass.Call, q) {
		if err != nil {
			return s.pass.explain(err)
		}
		if err := s.add(e); err != nil {
			return err
		}
	}
	return nil
}

// observeSpan is for an op that reads only the span itself. It reads the rest of the baseline now, and takes the span's events as that op reads them.
func (s *anomalySearch) observeSpan() error {
	r := s.pass
	r.observe = s.add
	if r.live != nil {
		return nil
	}
	baseline := sample.Query{Keys: r.query.Keys, Optional: true, From: r.query.From, To: (r.Asked.Start - 1).UTC()}
	r.query.From = r.Asked.Start.UTC()
	return s.read(r.Source, baseline)
}

// affordableReach returns how much of the past can be read in a few seconds, going by the pace just before the span.
func (s *anomalySearch) affordableReach(files source.Source) (series.Time, error) {
	// That is some four million small values, or four weeks of a hundred records that report each minute.
	const mostBytes, bytesPerSample = 400e6, 80
	since := s.pass.Asked.Start.UTC()
	recent, err := files.Last(s.pass.Call, sample.Query{Keys: s.pass.query.Keys, Optional: true, From: since.Add(-time.Hour), To: since}, enoughForPace)
	if err != nil {
		return 0, s.pass.explain(err)
	}
	bytesPerSecond := 0.0
	took := map[recordID]float64{} // by each record's samples, in seconds
	for _, e := range recent {
		if e.Gap != nil {
			continue
		}
		id := recordID{e.Instance, e.Key}
		if _, ok := took[id]; !ok {
			took[id] = since.Sub(e.At).Seconds()
		} else if took[id] > 0 {
			bytesPerSecond += float64(bytesPerSample+len(e.Data)) / took[id]
		}
	}
	days := mostBytes / bytesPerSecond / anomaly.Day.Seconds()
	if days >= float64(anomaly.LongestBaseline/anomaly.Day) {
		return anomaly.LongestBaseline, nil
	}
	s.isCut = true
	if days < 2 { // Less shows no cycle, and so is not worth the wait.
		return 0, nil
	}
	return series.Time(days) * anomaly.Day, nil
}

// finish judges what was read.
func (s *anomalySearch) finish() (anomaly.Report, error) {
	r := s.pass
	// No value is known to hold past now, unless the instance's clock is ahead.
	end := max(min(max(r.Now, s.latest), r.Covered.End), r.Asked.Start)
	report, err := s.search.Finish(r.Work, end)
	if err != nil {
		return report, err
	}
	if err := s.fields.Unseen(); err != nil {
		return report, err
	}
	if len(s.fields.examples) > 0 && report.Fields == 0 {
		return report, s.fields.NoNumbers("", gjson.Result{})
	}
	s.noteBaseline(report)
	if report.Slot > 0 && r.Timed {
		r.Call.AddNote(fault.Routine("shifts are judged on the means for every %s, so a shorter one beside a start or stop can be missed", timespec.FormatRoughLength(report.Slot.Duration())))
	}
	if report.TooManyToPair {
		r.Call.Note("relations were sought only among the first %d fields that vary; name fewer records for the rest", anomaly.MaxPaired)
	}
	notePositions(r, "start and end are positions")
	return report, nil
}

func (s *anomalySearch) noteBaseline(report anomaly.Report) {
	r, late := s.pass, report.LateBaselines
	if len(late) == 1 && len(s.records) == 1 {
		r.Call.Note("the baseline is the first quarter of the data, up to %s, which is checked only for gaps", r.Clock(late[0].End))
	} else if len(late) > 0 {
		var names []string
		for _, baseline := range late {
			names = append(names, baseline.String())
		}
		r.Call.Note("the baseline of %s is the first quarter of the data, up to about %s, which is checked only for gaps", fault.Join(names, 4), r.Clock(late[0].End))
	}
	length := report.Baseline.End - max(report.Baseline.Start, s.from)
	if len(late) == len(s.records) || length <= 0 {
		return
	}
	note := fmt.Sprintf("the baseline is the %s before the span", formatLength(length))
	if length >= 2*anomaly.Day {
		note = fmt.Sprintf("the baseline is the %.0f days before the span", float64(length)/float64(anomaly.Day))
	}
	switch {
	case length < anomaly.LeastForCycle:
		note += ", too short to know a normal day"
	case report.Cycle == anomaly.Weekly:
		note += ", by the time of day and week"
	case report.Cycle == anomaly.Daily && length < anomaly.Week:
		note += ", by the time of day; that is too short to know a weekend"
	case report.Cycle == anomaly.Daily:
		note += ", by the time of day"
	}
	if length >= anomaly.LeastForCycle && report.UnderADay != nil {
		var names []string
		for _, place := range report.UnderADay {
			names = append(names, place.String())
		}
		note += ", but under a day for " + fault.Join(names, 4)
	}
	if s.isCut {
		note += "; fewer records, or baseline, reach further back"
	}
	r.Call.Note("%s", note)
}

// whyUnchecked has the note for each reason. It takes the names.
var whyUnchecked = [...]string{
	anomaly.TooFewValues: fmt.Sprintf("unchecked, as a field needs %d values in its baseline and one after it: %%s", anomaly.LeastBaseline),
	anomaly.NeverChanged: "unchecked, as a number that never changes may be a constant or a frozen sensor: %s",
	anomaly.NoNumbers:    fmt.Sprintf("left out as always null, or over %g in size: %%s", series.MaxValue),
	anomaly.TooFine:      "%s varies only past its 14th digit, which this op cannot see; stats is exact",
	anomaly.FreeText:     fmt.Sprintf("unchecked, as a text of over %d values is no state: %%s", anomaly.MaxStates),
	anomaly.MayBeRoutine: "unchecked, as under a day of baseline cannot tell a fault from a daily routine; baseline:\"2w\" can: %s",
}

// noteUnchecked returns the names of what could not be judged, and notes why.
func (s *anomalySearch) noteUnchecked(report anomaly.Report) (all []string) {
	const mostSeen = 3
	var names [len(whyUnchecked)][]string
	var seen []string
	for _, unchecked := range report.Unchecked {
		all = append(all, unchecked.String())
		names[unchecked.Reason] = append(names[unchecked.Reason], unchecked.String())
		if unchecked.Message != "" && len(seen) < mostSeen {
			seen = append(seen, fault.Preview(anomaly.Place{Instance: unchecked.Instance, Key: unchecked.Key}.String())+" "+unchecked.Message)
		}
	}
	for reason, list := range names {
		if list != nil {
			s.pass.Call.Note(whyUnchecked[reason], fault.Join(list, 6))
		}
	}
	if seen != nil {
		s.pass.Call.Note("what may be routine: %s", strings.Join(seen, "; "))
	}
	return all
}
