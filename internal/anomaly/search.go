package anomaly

import (
	"context"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// Options say what a search is about.
type Options struct {
	// Span is the time that is judged. The events before it are the baseline.
	Span series.Span
	// FixedBaseline keeps a baseline that has too few values. Otherwise the first quarter of a record's data stands in for it.
	FixedBaseline bool
	// Untimed is set if the times are only positions, a second apart.
	Untimed bool
	// Zone returns the zone in which days are counted. It is only called if there are days to compare.
	Zone func() *time.Location
	// Clock words a time for a message.
	Clock func(series.Time) string
	// Fields visits those fields of a sample that are to be judged. text is its Data.
	Fields func(e *sample.Event, text string, visit func(name string, value gjson.Result) error) error
	// Reserve is told of the memory that the search takes, and may refuse it.
	Reserve func(bytes int) error
}

// A Search looks for anomalies in the events that it is given.
type Search struct {
	Options
	records []*record
	byPlace map[Place]*record
	gaps    []sample.Event
	tracks  int
	zone    *time.Location
	// unreserved is the memory that has been taken since Reserve was last called. It is negative if some was given back.
	unreserved int
	report     Report
}

// NewSearch starts a search.
func NewSearch(options Options) *Search {
	return &Search{Options: options, byPlace: map[Place]*record{}}
}

// cellsPerTrack shares out some 17 MB of cells. With a few fields, that keeps three weeks of 1-minute values whole.
func (s *Search) cellsPerTrack() int {
	const inAll, least, most = 1 << 18, 1 << 8, 1 << 15
	return min(max(inAll/s.tracks, least), most)
}

// A record gathers the samples of one key of one instance.
type record struct {
	Place
	search *Search
	fields []*field
	byName map[string]*field
	pace   series.Pace
	// habits are how the record seemed to report at several times, so that a fault in the span does not change the verdict.
	habits    []habit
	nextHabit int
	// interval is the time between the latest two samples, and uneven how many intervals were unlike the one before.
	interval series.Time
	uneven   int

	// These are set when the search is finished: the end of the baseline, and how the record reported by then.
	since series.Time
	habit
	isNudged bool
}

// Expect names a record, so that it is reported as unchecked if it has no values. Findings of one instant keep this order.
func (s *Search) Expect(instance, key string) { s.record(Place{Instance: instance, Key: key}) }

func (s *Search) record(place Place) *record {
	r := s.byPlace[place]
	if r == nil {
		r = &record{Place: place, search: s, byName: map[string]*field{}, nextHabit: LeastBaseline}
		s.byPlace[place] = r
		s.records = append(s.records, r)
	}
	return r
}

// Add takes the next sample or gap. They come oldest first.
func (s *Search) Add(e sample.Event) error {
	if e.Gap != nil {
		s.addGap(e)
		return nil
	}
	r, at := s.record(Place{Instance: e.Instance, Key: e.Key}), series.At(e.At)
	text := string(e.Data)
	r.learnPace(at, text)
	position := 0
	err := s.Fields(&e, text, func(name string, value gjson.Result) error {
		r.field(name, position).add(at, value)
		position++
		return nil
	})
	for _, f := range r.fields {
		f.markHole(at)
	}
	const batch = 16 << 10
	if err == nil && s.unreserved > batch {
		err = s.Reserve(s.unreserved)
		s.unreserved = 0
	}
	return err
}

// addGap joins the pieces of a gap, which is cut in two where one read ends and the next begins.
func (s *Search) addGap(e sample.Event) {
	for i, known := range s.gaps {
		isAlike := known.Instance == e.Instance && known.Key == e.Key && known.Gap.Cause == e.Gap.Cause && known.Gap.Reason == e.Gap.Reason
		if isAlike && e.Gap.From.Sub(known.Gap.To).Abs() < time.Millisecond {
			joined := *known.Gap
			joined.To = e.Gap.To
			s.gaps[i].Gap = &joined
			return
		}
	}
	if len(s.gaps) < series.MostGaps && e.Gap.To.After(e.Gap.From) {
		s.gaps = append(s.gaps, e)
	}
}

// field returns the field of that name. Samples repeat the order of their fields, so its position mostly saves a lookup.
func (r *record) field(name string, position int) *field {
	const fieldBytes = 1024 + 2*mostRuns*runBytes
	if position < len(r.fields) && r.fields[position].Field == name {
		return r.fields[position]
	}
	f := r.byName[name]
	if f != nil {
		return f
	}
	f = &field{Place: Place{r.Instance, r.Key, name}, record: r}
	if r.pace.Count > 1 { // The record's earlier values lacked the field.
		f.markHole(r.pace.Covered.Start)
	}
	r.byName[name] = f
	r.fields = append(r.fields, f)
	r.search.unreserved += fieldBytes + len(name)
	return f
}

// Finish judges the span up to end, which is where the values stop being known.
func (s *Search) Finish(ctx context.Context, end series.Time) (Report, error) {
	s.Span.End = end
	s.report.Baseline = series.Span{Start: s.Span.Start, End: s.Span.Start}
	s.zone = time.UTC
	if !s.Untimed && slices.ContainsFunc(s.records, func(r *record) bool { return r.pace.Covered.Length() > Day }) {
		s.zone = s.Zone()
	}
	var found, silences []Finding
	var judged []*track
	for _, r := range s.records {
		if r.pace.Count == 0 {
			s.skip(r.Place, TooFewValues)
			continue
		}
		r.placeBaseline()
		if r.since == s.Span.Start && r.lacksADay() {
			s.report.UnderADay = append(s.report.UnderADay, r.Place)
		}
		s.report.Fields += len(r.fields)
		for _, f := range r.fields {
			tracks := f.judgeable()
			found = append(found, f.judge(ctx, tracks)...)
			judged = append(judged, tracks...)
		}
		found = append(found, r.paceFindings(ctx)...)
		silences = append(silences, r.silences()...)
	}
	found = s.addRelations(ctx, s.withoutRoutine(found), judged)
	s.report.Findings = group(append(found, s.outages(silences)...))
	return s.report, ctx.Err()
}

func (s *Search) skip(place Place, reason Reason) {
	s.report.Unchecked = append(s.report.Unchecked, Unchecked{Place: place, Reason: reason})
}

// fullestTrack returns the track that has the most of the record's samples, or nil.
func (r *record) fullestTrack() (fullest *track) {
	for _, f := range r.fields {
		for _, t := range f.tracks() {
			if fullest == nil || t.count > fullest.count {
				fullest = t
			}
		}
	}
	return fullest
}

// placeBaseline ends the record's baseline at the start of the span, or after the first quarter of its data if too little comes before.
func (r *record) placeBaseline() {
	const ample = 100 // cells
	s := r.search
	r.endBaselineAt(s.Span.Start)
	s.report.Baseline.Start = min(s.report.Baseline.Start, r.pace.Covered.Start)
	t := r.fullestTrack()
	if t == nil || s.FixedBaseline {
		return
	}
	// A record that reports on change has few values however long its baseline is.
	if !r.isSteady && s.Span.Start-r.pace.Covered.Start > s.Span.Length()/4 {
		return
	}
	cells := t.cells()
	quarter := max(len(cells)/4, min(LeastBaseline, len(cells)-1))
	if firstFrom(cells, s.Span.Start) < min(quarter, ample) {
		r.endBaselineAt(cells[quarter].Start)
		s.report.LateBaselines = append(s.report.LateBaselines, LateBaseline{r.Place, r.since})
	}
}

// judgeable returns the field's tracks, or else says in the report why it cannot be judged.
func (f *field) judgeable() []*track {
	r, tracks := f.record, f.tracks()
	if len(tracks) == 0 && f.isFreeText {
		r.search.skip(f.Place, FreeText)
		return nil
	}
	if len(tracks) == 0 {
		r.search.skip(f.Place, NoNumbers)
		return nil
	}
	t := tracks[0]
	if t.isTooFine() {
		r.search.skip(f.Place, TooFine)
		return nil
	}
	// A record that reports on change needs only the value that was in force, unless that is taken from within the span.
	needed := LeastBaseline
	if !r.isSteady && r.since == r.search.Span.Start {
		needed = 1
	}
	cells := t.cells()
	baseline := firstFrom(cells, r.since)
	if baseline < needed || r.isSteady && baseline == len(cells) {
		r.search.skip(f.Place, TooFewValues)
		return nil
	}
	if r.isSteady && t.changes == 0 && !t.isBoolean {
		r.search.skip(f.Place, NeverChanged)
		return nil
	}
	return tracks
}

// judge returns the findings of the field by itself.
func (f *field) judge(ctx context.Context, tracks []*track) (found []Finding) {
	for _, t := range tracks {
		for _, finding := range tellOnce(t.levelFindings(ctx), t.noiseFindings(ctx), t.stuckFindings()) {
			finding.Message = t.explain(finding)
			finding.mayBeRoutine = f.record.lacksADay() && t.mayBeRoutine(finding)
			found = append(found, finding)
		}
	}
	if len(f.tracks()) > 0 {
		found = append(found, f.invalidFindings()...)
	}
	return found
}
