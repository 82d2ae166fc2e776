// Package source is where the ops on series get their values: the rows of an earlier step, a span
// of the past, or the next seconds. It hands them over one at a time, and notes what is missing.
package source

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Record is one of the things whose values a source gives. Plain rows are one record with no key.
type Record struct {
	Key string
	// Index is its place among the source's records.
	Index int
	series.Spacing
}

// Row is one value.
type Row struct {
	Record *Record
	// At counts a second for each position if the source is not timed.
	At    series.Time
	Value gjson.Result
	// Whole is the row that wraps Value, if one does, so that a field may be named from there too.
	Whole gjson.Result
}

// Source is one reading of the params.
type Source struct {
	Params
	Call      *pipeline.Call
	Instances *instance.Set

	// Pools makes one record of all the entries of an each. An entry gives its result's rows, unless OwnValue says that it is itself a value.
	Pools    bool
	OwnValue func(Row) bool
	// Baseline, if not nil, has the source read from that time on; empty means for as long again before since.
	Baseline *string

	// Begin, if not nil, is called before the first row, when these are set:
	Begin func() error

	Timed bool
	// Backward is set if each record's newest value comes first.
	Backward bool
	// Keyed is set if the result must tell records apart.
	Keyed bool
	// Asked is the span that the params name. Where they leave an end open, that is the rows' own.
	Asked series.Span

	// These are complete after Read.

	Records []*Record
	// Covered is the part of Asked that was read to its end. Partial is set if that is not all.
	Covered series.Span
	Partial bool

	take  func(Row) error
	byKey map[string]*Record
	count int
	gaps  []aimx.Gap
}

// Read hands every value to take. Those of one record come in order of time, one way or the other.
func (s *Source) Read(take func(Row) error) error {
	s.take, s.byKey = take, map[string]*Record{}
	if s.Begin == nil {
		s.Begin = func() error { return nil }
	}
	var err error
	switch {
	case len(s.RecordName.All) == 0 && s.Of == nil:
		return fault.Invalid("the param of is missing, and so is record_name").WithHint(howToName)
	case len(s.RecordName.All) == 0:
		err = s.readRows()
	default:
		s.Timed, s.Keyed = true, s.RecordName.Several()
		_, err = instance.Reading(s.Instances, func(_ *pipeline.Call, client aimx.Client, _ Params) (bool, error) {
			if s.Seconds > 0 {
				return true, s.readNext(client.Sparing())
			}
			return true, s.readPast(client.Sparing())
		})(s.Call, s.Params)
	}
	return err
}

// Count returns how many values were read.
func (s *Source) Count() int { return s.count }

func (s *Source) record(key string) *Record {
	r := s.byKey[key]
	if r == nil {
		r = &Record{Key: key, Index: len(s.Records)}
		s.byKey[key] = r
		s.Records = append(s.Records, r)
	}
	return r
}

func (s *Source) give(row Row) error {
	const batch, spacingPerRow, spacingRows = 1024, 48, 2048
	if s.count%batch == 0 && s.Seconds == 0 && s.Call.Err() != nil {
		return s.Call.Err()
	}
	if n := row.Record.Count; n < spacingRows && n%16 == 0 {
		if err := s.Call.Hold(16 * spacingPerRow); err != nil {
			return err
		}
	}
	s.count++
	row.Record.Add(row.At)
	return s.take(row)
}

func (s *Source) giveValue(key string, v aimx.Value) error {
	return s.give(Row{Record: s.record(key), At: series.At(v.At), Value: gjson.ParseBytes(v.Data)})
}

// start returns where reading starts, which a baseline puts before the span.
func (s *Source) start(now time.Time) (series.Time, error) {
	switch {
	case s.Baseline == nil:
		return s.Asked.Start, nil
	case *s.Baseline == "" && s.Backward:
		return s.Asked.Start - s.Asked.Length(), nil
	case *s.Baseline == "":
		return -endless, nil
	}
	at, err := timespec.Parse("baseline", *s.Baseline, now)
	if err == nil && series.At(at) >= s.Asked.Start {
		err = fault.Invalid("baseline must be a time before since").WithHint("the baseline runs from then up to since, as in baseline 3h, since 1h")
	}
	return series.At(at), err
}

func (s *Source) readPast(client aimx.Client) (err error) {
	now := Now(s.Call, client)
	s.Asked, err = Span(s.Since, s.To, now)
	if err != nil {
		return err
	}
	if s.To == "" {
		s.Asked.End = series.At(now)
	}
	if s.Asked.End < s.Asked.Start {
		return fault.Invalid("since (%s) is in the future", s.Asked.Start).WithHint("it is now %s; seconds reads what comes next", s.Asked.End)
	}
	s.Backward, s.Covered = true, s.Asked
	from, err := s.start(now)
	if err != nil {
		return err
	}
	if err := s.Begin(); err != nil {
		return err
	}
	past, err := FindPast(s.Call, client, s.RecordName, aimx.Query{From: from.UTC(), To: s.Asked.End.UTC()})
	if err != nil {
		return err
	}
	for _, stored := range past.Stored {
		s.record(stored.Key)
	}
	// Times are stored to the millisecond, and a query rounds down.
	query := aimx.Query{From: (from + series.Second/1000 - 1).UTC().Truncate(time.Millisecond), To: s.Asked.End.UTC()}
	unread, err := past.Walk(query, s.giveValue)
	if err != nil {
		return err
	}
	s.gaps = past.Gaps
	if !unread.IsZero() {
		s.Partial, s.Covered.Start = true, min(max(series.At(unread.Add(time.Millisecond)), s.Asked.Start), s.Asked.End)
		s.Call.Note("partial: only the history after %s was read, since that takes time, and an instance's is read slowly so that it goes on storing; "+
			"ask for a shorter span, or use aimpipe run, which has no time limit", series.At(unread))
	}
	if s.To == "" {
		past.NoteClock(now)
	}
	past.NoteEmpty()
	return nil
}

func (s *Source) readNext(client aimx.Client) error {
	if s.Baseline != nil && *s.Baseline != "" {
		return fault.Invalid("baseline needs since").WithHint("with seconds, the first part is the baseline; or give since:\"1m\" after a wait")
	}
	next, err := Follow(s.Call, client, s.RecordName)
	if err != nil {
		return err
	}
	defer next.Close()
	for _, key := range next.Keys {
		s.record(key)
	}
	s.Asked.Start = series.At(next.Start.Truncate(time.Millisecond))
	s.Asked.End = s.Asked.Start + series.Length(s.Seconds.Duration())
	s.Covered = s.Asked
	if err := s.Begin(); err != nil {
		return err
	}
	err = next.Read(s.Seconds.Duration(), func(key string, v aimx.Value) (bool, error) {
		// The system's clock may be set meanwhile, but not the one that Sub goes by.
		v.At = next.Start.Round(0).Add(max(v.At.Sub(next.Start), 0))
		return false, s.giveValue(key, v)
	})
	switch {
	case err != nil:
		return err
	case next.Cut != nil && s.count == 0:
		return next.Cut
	case next.Cut != nil:
		s.Partial, s.Covered.End = true, s.Asked.Start
		for _, r := range s.Records {
			s.Covered.End = max(s.Covered.End, min(r.Covered.End, s.Asked.End))
		}
		s.Call.Note("partial, with %d values: %v", s.count, next.Cut)
	}
	next.NoteLoss()
	next.NoteCoverage()
	var silent []string
	for _, r := range s.Records {
		if r.Count == 0 {
			silent = append(silent, r.Key)
		}
	}
	if silent != nil {
		s.Call.Note("no value of %s came in %s", fault.Join(silent, namesShown), Words(s.Covered.Length()))
	}
	return nil
}

// namesShown is how many records a note names before it counts the rest.
const namesShown = 6

// Silences returns a record's gaps, earliest first, and those at the two ends of the span, which are empty if it has values there.
func (s *Source) Silences(r *Record) (gaps []series.Span, before, after series.Span) {
	if !s.Timed || r.Count == 0 {
		return nil, before, after
	}
	patience := r.Patience()
	if r.Count < 4 { // too few to show a pace
		patience = max(s.Covered.Length()/2, r.Covered.Length())
	}
	if r.Covered.Start-s.Covered.Start > patience {
		before = series.Span{Start: s.Covered.Start, End: r.Covered.Start}
	}
	if s.Covered.End-r.Covered.End > patience {
		after = series.Span{Start: r.Covered.End, End: s.Covered.End}
	}
	return r.Gaps(), before, after
}

// NoteSilences says where the records' values cover less than was asked, or have gaps.
func (s *Source) NoteSilences() {
	const shown = 3
	var parts []string
	for _, r := range s.Records {
		gaps, before, after := s.Silences(r)
		who := "the data"
		if s.Keyed {
			who = cmp.Or(fault.Preview(r.Key), "the data without a record_key")
		}
		if before.Length() > 0 || after.Length() > 0 {
			parts = append(parts, fmt.Sprintf("%s covers only %s to %s", who, s.Clock(r.Covered.Start), s.Clock(r.Covered.End)))
		}
		if len(gaps) == 0 {
			continue
		}
		longest := gaps[0]
		for _, gap := range gaps {
			if gap.Length() > longest.Length() {
				longest = gap
			}
		}
		count := "a gap of"
		if len(gaps) > 1 {
			count = fmt.Sprintf("%d gaps, the longest", len(gaps))
		}
		parts = append(parts, fmt.Sprintf("%s has %s %s from %s", who, count, Words(longest.Length()), s.Clock(longest.Start)))
	}
	for i, part := range parts[:min(len(parts), shown)] {
		if i == shown-1 && len(parts) > shown {
			part += fmt.Sprintf("; %d more such remarks are left out", len(parts)-shown)
		}
		s.Call.Note("%s", part)
	}
}

// Clock words a time for a message, with no more of it than the span calls for.
func (s *Source) Clock(t series.Time) string {
	switch length := s.Asked.Length(); {
	case !s.Timed:
		return fmt.Sprint("row ", int64(t/series.Second))
	case length < 20*series.Second:
		return t.UTC().Format("15:04:05.000Z")
	case length < 20*3600*series.Second:
		return t.UTC().Format("15:04:05Z")
	}
	return t.UTC().Format(time.RFC3339)
}

// Words gives a length of time briefly.
func Words(length series.Time) string {
	const longest = 290 * 365 * 24 * 3600 * series.Second
	d := time.Duration(min(length, longest)) * time.Microsecond
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	}
	return cmp.Or(d.Round(time.Millisecond), d).String()
}

// NeedsTime is the error for a param that rows without times cannot serve.
func NeedsTime(param string) error {
	return fault.Invalid("%s needs timed rows, and not every row has an RFC 3339 time in at", param).
		WithHint("give watch or history timed:true, or give record_name with since or seconds in place of of")
}
