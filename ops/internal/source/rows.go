package source

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// listed is a row of an earlier step, taken apart.
type listed struct {
	key          string
	at           series.Time
	timed        bool
	value, whole string
}

// survey is what a first pass over the rows shows.
type survey struct {
	count, timed, pooled int
	unordered            int // rows that are earlier than the one before
	span                 series.Span
}

func (s *Source) readRows() error {
	of, kind := gjson.ParseBytes(s.Of), rows.KindOfParam(s.Call, "of", "values")
	list, ok := ListIn(s.Call, of, kind)
	if !ok {
		return fault.Invalid("of must be a list or a result with rows, not %s (%s)", rawjson.Kind(of), fault.Preview(of.Raw)).
			WithHint("pass the result of watch, history or drain_record, or a path to a list, such as $prev.values")
	}
	found := s.survey(list, kind)
	s.Timed = found.timed == found.count
	from, err := s.bound(found)
	if err != nil {
		return err
	}
	if err := s.Begin(); err != nil {
		return err
	}
	s.noteRows(of, found)
	give := func(l listed) bool {
		row := Row{Record: s.record(l.key), At: l.at, Value: gjson.Parse(l.value), Whole: gjson.Parse(l.whole)}
		if !s.Timed {
			row.At = series.Time(row.Record.Count) * series.Second
		}
		if !s.Timed || from <= row.At && row.At <= s.Asked.End {
			err = s.give(row)
		}
		return err == nil
	}
	if s.Timed && found.unordered > 0 {
		const listedBytes = 64
		if err := s.Call.Hold(found.count * listedBytes); err != nil {
			return err
		}
		all := make([]listed, 0, found.count)
		s.walk(list, kind.Item(), "", new(int), func(l listed) bool {
			all = append(all, l)
			return true
		})
		slices.SortStableFunc(all, func(a, b listed) int { return cmp.Compare(a.at, b.at) })
		slices.Values(all)(give)
	} else {
		s.walk(list, kind.Item(), "", new(int), give)
	}
	if s.count == 0 && found.count > 0 {
		s.Call.Note("no row is in that span: they run from %s to %s", found.span.Start, found.span.End)
	}
	return err
}

func (s *Source) survey(list gjson.Result, kind *rows.Kind) (found survey) {
	latest := map[string]series.Time{}
	s.walk(list, kind.Item(), "", &found.pooled, func(l listed) bool {
		found.count++
		s.Keyed = s.Keyed || l.key != ""
		if !l.timed {
			return true
		}
		if found.timed == 0 {
			found.span = series.Span{Start: l.at, End: l.at}
		}
		found.timed++
		found.span = series.Span{Start: min(found.span.Start, l.at), End: max(found.span.End, l.at)}
		if before, seen := latest[l.key]; seen && l.at < before {
			found.unordered++
		}
		latest[l.key] = l.at
		return s.Call.Err() == nil
	})
	return found
}

// bound sets the span, and returns from when on rows count.
func (s *Source) bound(found survey) (from series.Time, err error) {
	if !s.Timed && (s.Since != "" || s.To != "") {
		return 0, NeedsTime("since or to")
	}
	now := time.Now()
	s.Asked, err = Span(s.Since, s.To, now)
	if err != nil {
		return 0, err
	}
	from, err = s.start(now)
	if !s.Timed {
		found.span = series.Span{End: series.Time(found.count-1) * series.Second}
	}
	if s.Since == "" {
		s.Asked.Start = min(found.span.Start, s.Asked.End)
	}
	if s.To == "" {
		s.Asked.End = max(found.span.End, s.Asked.Start)
	}
	s.Covered = s.Asked
	return from, err
}

func (s *Source) noteRows(of gjson.Result, found survey) {
	switch {
	case found.count == 0:
		s.Call.Note("there are no rows")
	case s.Pools && found.pooled > 1:
		s.Call.Note("the rows of %d results are pooled; for each one alone, use each with of:$item.result", found.pooled)
	case s.Timed && found.unordered > 0:
		s.Call.Note("the rows were put in order of time, since %d came before the one above, as after a sort or a clock that was set back", found.unordered)
	case !s.Timed && found.timed > 0:
		s.Call.Note("%d of %d rows have no time, so all are taken by position", found.count-found.timed, found.count)
	}
	s.Partial = rawjson.Member(of, "partial").Type == gjson.True
	if rawjson.Member(of, "truncated").Type == gjson.True {
		s.Call.Note("these are only the newest %d values; record_name with since, in place of of, reads the whole span", found.count)
	}
}

// ListIn returns the rows of a param's value, which is of that kind.
func ListIn(c *pipeline.Call, value gjson.Result, kind *rows.Kind) (gjson.Result, bool) {
	if kind != nil || value.IsArray() {
		return kind.List(value, nil)
	}
	copied, ok := c.Rows(value.Raw)
	return gjson.Parse(rawjson.List(copied)), ok
}

var resultPath = rows.Path{}.Member("result", false)

// walk looks inside the entries of an each, and counts in opened those whose results have rows.
func (s *Source) walk(list gjson.Result, kind *rows.Kind, key string, opened *int, yield func(listed) bool) bool {
	for position, row := range list.All() {
		entry, isEntry := rows.AsEntry(row)
		if !isEntry {
			if !yield(unwrap(row, key)) {
				return false
			}
			continue
		}
		result := gjson.Parse(entry.Result)
		inner, hasRows := ListIn(s.Call, result, kind.At(resultPath))
		if !hasRows || s.OwnValue != nil && s.OwnValue(Row{Record: &Record{}, Value: result, Whole: row}) {
			if !yield(listed{key: key, value: entry.Result, whole: row.Raw}) {
				return false
			}
			continue
		}
		*opened++
		label := ""
		if !s.Pools {
			label = within(key, cmp.Or(entry.Label, gjson.Parse(entry.Item).Str, position.String()))
		}
		if !s.walk(inner, kind.At(resultPath).Item(), label, opened, yield) {
			return false
		}
	}
	return true
}

func within(outer, key string) string {
	if outer == "" || key == "" {
		return outer + key
	}
	return outer + "/" + key
}

// unwrap takes {at, record_key, value} apart. Any other row is its own value, and timed if it has an at.
func unwrap(row gjson.Result, key string) listed {
	l := listed{key: key, value: row.Raw}
	if !row.IsObject() {
		return l
	}
	var value, own string
	others := false
	for name, member := range row.All() {
		switch {
		case name.Str == "at":
			at, ok := timespec.Instant(member.Str)
			l.at, l.timed = series.At(at), ok
		case name.Str == "value":
			value = member.Raw
		case name.Str == "record_key" && member.Type == gjson.String:
			own = member.Str
		default:
			others = true
		}
	}
	if l.timed && value != "" && !others {
		l.key, l.value, l.whole = within(key, own), value, row.Raw
	}
	return l
}
