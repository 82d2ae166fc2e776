package timeops

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
)

type episodesResult struct {
	episodeFigures
	Totals   []episodeRow `json:"totals,omitempty" doc:"The figures of each record and instance, if there are several."`
	Episodes []episode    `json:"episodes" doc:"Earliest first."`
}

type episodeFigures struct {
	Count   int      `json:"count" doc:"With one that was under way at the start of the span."`
	Seconds *float64 `json:"seconds" doc:"Of all together, within the span; null for rows without times."`
	Share   *float64 `json:"share,omitempty" doc:"Their part of the known time."`
	completeness
}

// subjectName says what a row is about, where there may be several things.
type subjectName struct {
	Instance  string `json:"instance,omitempty"`
	RecordKey string `json:"record_key,omitempty" doc:"If there may be several."`
}

// An episodeRow has the figures of one subject, over the span or in one bucket.
type episodeRow struct {
	At string `json:"at,omitempty"`
	subjectName
	episodeFigures
}

type episode struct {
	subjectName
	Start   json.RawMessage `json:"start" doc:"When the condition began to hold, even if that is before the span; for rows without times, a position."`
	End     json.RawMessage `json:"end" doc:"When it stopped, or stopped being known; null if it is still going."`
	Seconds *float64        `json:"seconds" doc:"Its known time within the span."`

	start series.Time
}

func (s *episodeSearch) result() (string, error) {
	subjects := slices.DeleteFunc(slices.Collect(maps.Values(s.subjects)), func(found *subjectEpisodes) bool {
		// A record may have seemed to be a subject before the others had shown their fields.
		return !slices.Contains(s.when.byInstance[found.record.Instance].Subjects(), found.subject)
	})
	slices.SortFunc(subjects, func(a, b *subjectEpisodes) int { return a.record.Index - b.record.Index })
	for _, found := range subjects {
		found.finder.Finish(s.pass.HeldUntil)
	}
	s.noteAlwaysNull(subjects)
	if s.buckets.isCut {
		return s.rows(subjects)
	}
	if s.asksForTotals() {
		return rawjson.Marshal(s.totals(subjects))
	}
	return rawjson.Marshal(s.list(subjects))
}

// asksForTotals reports whether the step's clauses take the records or the sites for the rows, and not the episodes.
func (s *episodeSearch) asksForTotals() bool {
	named := s.pass.Named
	if named.Has("start", "end") || slices.Contains(named.Where, "seconds") {
		return false
	}
	if !named.Has("instance", "record_key") {
		named.Select = nil // select alone finds the totals beside the episodes.
	}
	return named.Has("count", "share", "known")
}

func (s *episodeSearch) totals(subjects []*subjectEpisodes) []episodeRow {
	rows := []episodeRow{}
	for _, found := range subjects {
		rows = append(rows, episodeRow{subjectName: s.nameOf(found), episodeFigures: s.figures(found.finder.Whole, s.pass.Asked.Length().Seconds())})
	}
	return rows
}

func (s *episodeSearch) nameOf(found *subjectEpisodes) subjectName {
	name := subjectName{Instance: found.record.Instance}
	if s.pass.Keyed && !found.subject.Together {
		name.RecordKey = found.record.Key
	}
	return name
}

// figures words totals that are of a time of that length.
func (s *episodeSearch) figures(totals series.EpisodeTotals, seconds float64) episodeFigures {
	figures := episodeFigures{Count: totals.Count, Seconds: s.seconds(totals.Held), completeness: s.pass.completeness(totals.Known.Seconds(), seconds)}
	if s.pass.Timed {
		figures.Share = shareOf(totals.Held.Seconds(), totals.Known.Seconds())
	}
	return figures
}

func (s *episodeSearch) rows(subjects []*subjectEpisodes) (string, error) {
	if err := s.buckets.checkRows(len(subjects)); err != nil {
		return "", err
	}
	rows := []episodeRow{}
	for index := range s.buckets.count() {
		if !s.buckets.wasRead(index, s.pass.Covered) {
			continue
		}
		for _, found := range subjects {
			figures := s.figures(found.finder.Buckets[index], s.buckets.span(index).Length().Seconds())
			rows = append(rows, episodeRow{s.pass.formatTime(s.buckets.at(index)), s.nameOf(found), figures})
		}
	}
	return rawjson.Marshal(rows)
}

func (s *episodeSearch) list(subjects []*subjectEpisodes) episodesResult {
	result := episodesResult{Episodes: []episode{}}
	var all series.EpisodeTotals
	if len(subjects) > 1 {
		result.Totals = s.totals(subjects)
	}
	for _, found := range subjects {
		all.Add(found.finder.Whole)
		for _, e := range found.listed {
			result.Episodes = append(result.Episodes, s.describe(found, e))
		}
	}
	result.episodeFigures = s.figures(all, s.pass.Asked.Length().Seconds()*float64(max(len(subjects), 1)))
	slices.SortStableFunc(result.Episodes, func(a, b episode) int { return cmp.Compare(a.start, b.start) })
	result.Episodes = result.Episodes[:min(len(result.Episodes), mostRows)]
	if len(result.Episodes) < result.Count {
		s.pass.Call.AddNote(fault.Partial("only %d episodes are listed, though count and seconds are of all; gap joins them, and for drops the short ones", len(result.Episodes)))
	}
	notePositions(s.pass, "start and end are positions")
	return result
}

func (s *episodeSearch) describe(found *subjectEpisodes, e series.Episode) episode {
	described := episode{s.nameOf(found), moment(s.pass, e.Start), json.RawMessage("null"), s.seconds(e.Within), e.Start}
	if !e.Ongoing {
		described.End = moment(s.pass, e.End)
	}
	if e.Start == found.knownFrom && !s.pass.FromRows {
		s.pass.Call.Note("it already held at the first value that was read, so it may have begun earlier")
	}
	return described
}

func (s *episodeSearch) noteAlwaysNull(subjects []*subjectEpisodes) {
	var names []string
	for _, found := range subjects {
		fields := s.when.byInstance[found.record.Instance].AlwaysNull(found.subject)
		if found.finder.Whole.Count > 0 || fields == nil {
			continue
		}
		if s.nameOf(found).RecordKey != "" {
			fields[0] = place{found.record, fields[0]}.name()
		}
		names = append(names, fields[0])
	}
	if names != nil {
		s.pass.Call.Note("no value has anything but null in %s, so finding no episode says nothing of that", fault.Join(names, 6))
	}
}

func (s *episodeSearch) seconds(length series.Time) *float64 {
	if !s.pass.Timed {
		return nil
	}
	return new(inSeconds(length))
}

// recountEpisodes makes the figures of a result those of the episodes that a step's where has kept.
func recountEpisodes(result gjson.Result, kept iter.Seq[gjson.Result]) string {
	count, seconds := 0, 0.0
	for e := range kept {
		count++
		seconds += e.Get("seconds").Num
	}
	var figures rawjson.Object
	figures.Add("count", strconv.Itoa(count))
	if all := result.Get("seconds").Num; all > 0 {
		figures.Add("seconds", string(secondsText(series.Time(seconds*float64(series.Second)))))
		figures.Add("share", strconv.FormatFloat(*shareOf(seconds*result.Get("share").Num, all), 'f', -1, 64))
	}
	return rawjson.Merge(gjson.Parse(rawjson.Without(result, "totals")), gjson.Parse(figures.String()))
}

// moment writes a time, or for rows without times a position.
func moment(r *readPass, t series.Time) json.RawMessage {
	if !r.Timed {
		return strconv.AppendInt(nil, int64(t/series.Second), 10)
	}
	return json.RawMessage(rawjson.Quote(r.formatTime(t)))
}

func notePositions(r *readPass, consequence string) {
	if !r.Timed {
		r.Call.Note("the rows have no times, so %s; watch and history take timed:true", consequence)
	}
}
