package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type episodesParams struct {
	sourceParams
	When  pipeline.Predicate `json:"when" alias:"condition,expr" doc:"A condition on a value's fields, as for where."`
	Field string             `json:"field,omitempty" doc:"A path in each value, which when may then call value."`
	For   string             `json:"for,omitempty" doc:"Drops the episodes that are shorter than this, such as 30s."`
	Gap   string             `json:"gap,omitempty" doc:"First joins those that are at most this far apart."`
}

type episodesResult struct {
	Count    int       `json:"count"`
	Seconds  *float64  `json:"seconds" doc:"Of all together; null for rows without times."`
	Episodes []episode `json:"episodes" doc:"Earliest first."`
	Partial  bool      `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

type episode struct {
	RecordKey string          `json:"record_key,omitempty" doc:"If there may be several."`
	Start     json.RawMessage `json:"start" doc:"The time of the first value that matches; for rows without times, its position."`
	End       json.RawMessage `json:"end" doc:"That of the first value that does not; null if it is still going."`
	Seconds   *float64        `json:"seconds" doc:"Up to the last value, if it is still going."`

	start series.Time
}

func episodesOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[episodesParams, episodesResult]{
		Name:     "episodes",
		Summary:  "Gives how often a condition held, when, and for how long.",
		Brief:    `episodes(when:"temp>28") how often/long`,
		Keywords: "how often how long above below threshold exceeded duration periods times when last outage downtime uptime",
		Example:  `[{"op":"episodes","params":{"record_name":"pump.motor","since":"1h","when":"celsius > 65","gap":"10s"}}]`,
		Total:    "seconds",
		Rows:     "episodes",
		Check: func(p episodesParams) error {
			_, err := p.finder()
			return err
		},
	}, episodes)
}

func (p episodesParams) finder() (finder series.Episodes, err error) {
	least, forErr := parseLength("for", p.For)
	join, gapErr := parseLength("gap", p.Gap)
	return series.Episodes{Least: least, Join: cmp.Or(join, -1), Keep: mostRows}, cmp.Or(forErr, gapErr)
}

// condition is when, as it applies to one record.
type condition struct {
	series.Episodes
	fits     bool // some row has had its fields
	view     int  // in which of the row's views
	earliest bool // the earliest value matches
	// empty are its fields that no row has had a value for.
	empty []string
}

// views are what a condition may be about: the value, the named field, or the row that wraps the value.
func views(row row, named *field) [3]string {
	all := [...]string{row.Value.Raw, "", row.Wrapper.Raw}
	if named != nil {
		value, _ := named.In(row) // a path that fails finds nothing, which does not match
		all[1] = value.Raw
	}
	return all
}

func episodes(s *reading, p episodesParams) (result episodesResult, err error) {
	finder, err := p.finder()
	if err != nil {
		return result, err
	}
	if !s.Timed && (finder.Least > 0 || finder.Join > 0) {
		return result, errNeedsTime("for or gap")
	}
	var records columns[condition]
	var misfit error
	var named *field
	if p.Field != "" {
		named = newField(p.Field)
	}
	err = s.Read(func(row row) error {
		const conditionBytes, episodeBytes = 256, 200
		found, isNew, err := records.at(s.Call, place{record: row.Record}, conditionBytes)
		if err != nil {
			return err
		}
		c := &found.of
		if isNew {
			c.Episodes = finder
		}
		about := views(row, named)
		for i := 0; i < len(about) && !c.fits; i++ {
			if about[i] == "" {
				continue
			}
			lack := p.When.Fits([]byte(about[i]))
			if lack == nil {
				c.fits, c.view = true, i
			}
			misfit = cmp.Or(misfit, lack)
		}
		value := []byte(cmp.Or(about[c.view], "null"))
		if isNew {
			c.empty = p.When.Empty(value)
		} else if len(c.empty) > 0 {
			still := p.When.Empty(value)
			c.empty = slices.DeleteFunc(c.empty, func(field string) bool { return !slices.Contains(still, field) })
		}
		matches, err := p.When.Matches(s.Call, value)
		c.fits = c.fits || matches
		if isNew {
			c.earliest = matches
		}
		before := c.Count
		c.Add(row.At, matches)
		if c.Count > before && c.Count <= mostRows {
			err = cmp.Or(err, s.Call.Hold(episodeBytes))
		}
		return err
	})
	if err == nil && !slices.ContainsFunc(records.all, func(c *column[condition]) bool { return c.of.fits }) {
		err = misfit
	}
	if err != nil {
		return result, err
	}
	s.NoteSilences()
	return listEpisodes(s, records.all), nil
}

func listEpisodes(s *reading, records []*column[condition]) episodesResult {
	result := episodesResult{Episodes: []episode{}, Partial: s.Partial}
	var total series.Time
	var unjudged []string
	for _, c := range records {
		for _, found := range c.of.Finish() {
			e := episode{Start: moment(s, found.Start), End: json.RawMessage("null"), Seconds: seconds(s, found.Length()), start: found.Start}
			if !found.Ongoing {
				e.End = moment(s, found.End)
			}
			if s.Keyed {
				e.RecordKey = c.record.Key
			}
			if c.of.earliest && found.Start == c.record.Covered.Start && !s.FromRows {
				s.Call.Note("it already held at the first value, so it may have begun earlier")
			}
			result.Episodes = append(result.Episodes, e)
		}
		if c.of.fits && c.of.Count == 0 && len(c.of.empty) > 0 {
			field := c.of.empty[0]
			if s.Keyed {
				field = place{record: c.record, field: field}.name()
			}
			unjudged = append(unjudged, field)
		}
		result.Count += c.of.Count
		total += c.of.Total
	}
	slices.SortStableFunc(result.Episodes, func(a, b episode) int { return cmp.Compare(a.start, b.start) })
	result.Episodes, result.Seconds = result.Episodes[:min(len(result.Episodes), mostRows)], seconds(s, total)
	if len(result.Episodes) < result.Count {
		s.Call.Note("only %d episodes are listed, though count and seconds are of all; gap joins them, and for drops the short ones", len(result.Episodes))
	}
	if len(unjudged) > 0 {
		s.Call.Note("no value has anything but null in %s, so finding no episode says nothing of that", fault.Join(unjudged, 6))
	}
	notePositions(s, "start and end are positions")
	return result
}

// moment writes a time, or for rows without times a position.
func moment(s *reading, t series.Time) json.RawMessage {
	if !s.Timed {
		return strconv.AppendInt(nil, int64(t/series.Second), 10)
	}
	return json.RawMessage(rawjson.Quote(t.String()))
}

func seconds(s *reading, length series.Time) *float64 {
	const milli = series.Second / 1000
	if !s.Timed {
		return nil
	}
	return new(float64((length+milli/2)/milli) / 1000)
}

func notePositions(s *reading, consequence string) {
	if !s.Timed {
		s.Call.Note("the rows have no times, so %s; watch and history take timed:true", consequence)
	}
}
