package timeops

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// openRows makes an input of the param of.
func openRows(c *pipeline.Call, calendar *timespec.Calendar, p sourceParams, options inputOptions) (*timeInput, error) {
	of, kind := gjson.ParseBytes(p.Of), rows.LayoutOfParam(c, "of", "values")
	list, ok := listIn(c, of, kind)
	if !ok {
		return nil, fault.Invalid("of must be a list or a result with rows, not %s (%s)", rawjson.Kind(of), fault.Preview(of.Raw)).
			WithHint("pass the result of watch, history or drain_record, or a path to a list, such as $prev.values")
	}
	walker := &rowWalker{call: c, options: options}
	all, err := source.NewRows(c, func(yield func(source.Row) bool) { walker.walk(list, kind.Item(), "", yield) }, c)
	if err != nil {
		return nil, err
	}
	if options.PoolRuns && walker.runsWithRows > 1 && all.Count > 0 {
		c.Note("the rows of %d results are pooled; for each one alone, use each with of:$item.result", walker.runsWithRows)
	}
	if rawjson.Member(of, "truncated").Type == gjson.True {
		c.Note("these are only the newest %d values; record_name with since, in place of of, reads the whole span", all.Count)
	}
	t := &timeInput{Call: c, Work: c, Calendar: calendar, Source: all, Timed: all.Timed, Keyed: all.Keyed, FromRows: true,
		partialRows: rawjson.Member(of, "partial").Type == gjson.True}
	return t, t.narrowRows(all, p, options)
}

// narrowRows applies since, to and the baseline to the rows.
func (t *timeInput) narrowRows(all *source.Rows, p sourceParams, options inputOptions) error {
	if !all.Timed && p.isGiven() {
		return errNeedsTime("since, to or during")
	}
	now := time.Now()
	span, err := p.parse(t.Calendar, now)
	if err != nil {
		return err
	}
	since, to := span.since, span.to
	t.ExcludesEnd = span.excludesEnd
	t.Now, t.EndsWithRows = max(series.At(now), series.At(all.Latest)), to.IsZero()
	t.query = sample.Query{From: since, To: to}
	if options.Baseline != nil {
		t.query.From, err = t.parseBaseline(*options.Baseline, time.Time{}, since, now)
	}
	t.Asked = series.Span{Start: series.At(cmp.Or(since, all.Earliest)), End: series.At(cmp.Or(to, all.Latest))}
	if t.Asked.Length() >= 0 {
		return err
	}
	// The one end that the params give lies beyond all the rows.
	if since.IsZero() {
		t.Asked.Start = t.Asked.End
	} else {
		t.Asked.End = t.Asked.Start
	}
	return err
}

// listIn returns the rows of a param's value, which is of that kind.
func listIn(c *pipeline.Call, value gjson.Result, kind *rows.Layout) (gjson.Result, bool) {
	if kind != nil || value.IsArray() {
		return kind.List(value, nil)
	}
	copied, ok := c.Rows(value.Raw)
	return gjson.Parse(rawjson.List(copied)), ok
}

// A rowWalker goes through a list of rows, and into the results of an each step's runs.
type rowWalker struct {
	call    *pipeline.Call
	options inputOptions
	// runsWithRows counts the runs that it has gone into.
	runsWithRows int
}

var resultPath = rows.Path{}.Member("result", false)

// walk yields the rows of a list, as those of the record with that key. It reports whether to go on.
func (w *rowWalker) walk(list gjson.Result, kind *rows.Layout, key string, yield func(source.Row) bool) bool {
	for position, row := range list.All() {
		if !w.walkRow(position, row, kind, key, yield) {
			return false
		}
	}
	return true
}

func (w *rowWalker) walkRow(position, row gjson.Result, kind *rows.Layout, key string, yield func(source.Row) bool) bool {
	entry, isRun := rows.AsEntry(row)
	if !isRun {
		return yield(unwrapRow(row, key))
	}
	result := gjson.Parse(entry.Result)
	inner, hasRows := listIn(w.call, result, kind.At(resultPath))
	if !hasRows || w.options.IsOwnValue != nil && w.options.IsOwnValue(result, row) {
		return yield(source.Row{Key: key, Value: entry.Result, Wrapper: row.Raw})
	}
	w.runsWithRows++
	label := ""
	if !w.options.PoolRuns {
		label = nestedKey(key, cmp.Or(entry.Label, gjson.Parse(entry.Item).Str, position.String()))
	}
	return w.walk(inner, kind.At(resultPath).Item(), label, yield)
}

func nestedKey(outer, key string) string {
	if outer == "" || key == "" {
		return outer + key
	}
	return outer + "/" + key
}

// unwrapRow takes {at, instance, record_key, value} apart. Any other row is its own value, and is timed if it has an at.
func unwrapRow(row gjson.Result, key string) source.Row {
	plain := source.Row{Key: key, Value: row.Raw}
	if !row.IsObject() {
		return plain
	}
	var value, ownKey, instance string
	hasOthers := false
	for name, member := range row.All() {
		switch {
		case name.Str == "at":
			if at, ok := timespec.Instant(member.Str); ok {
				plain.At = at
			}
		case name.Str == "value":
			value = member.Raw
		case name.Str == "record_key" && member.Type == gjson.String:
			ownKey = member.Str
		case name.Str == "instance" && member.Type == gjson.String:
			instance = member.Str
		default:
			hasOthers = true
		}
	}
	if plain.At.IsZero() || value == "" || hasOthers {
		return plain
	}
	return source.Row{Instance: instance, Key: nestedKey(key, ownKey), At: plain.At, Value: value, Wrapper: row.Raw}
}
