package clauses

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// resultRows is one result, seen as rows.
type resultRows struct {
	whole    gjson.Result
	list     gjson.Result
	isOneRow bool // whole is itself the one row
}

func rowsOf(r Result) resultRows {
	whole := gjson.Parse(r.JSON)
	list, ok := (&rows.Layout{Rows: r.Rows}).List(whole, nil)
	return resultRows{whole, gjson.Parse(list.Raw), !ok}
}

// all gives the rows, each with its offset as its Index.
func (s resultRows) all() iter.Seq[gjson.Result] {
	if s.isOneRow {
		return slices.Values([]gjson.Result{s.whole})
	}
	return s.list.Values()
}

func (s resultRows) at(offset uint32) gjson.Result {
	if s.isOneRow {
		return s.whole
	}
	row, _ := rawjson.Next(s.list.Raw[offset:])
	return row
}

func (s resultRows) rowsAt(offsets []uint32) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		for _, offset := range offsets {
			if !yield(s.at(offset)) {
				return
			}
		}
	}
}

func allRows(runs []Result) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		for _, run := range runs {
			for row := range rowsOf(run).all() {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// withBlankRow gives the rows of all the runs, and after them the blank row, if they have one. No rows stay no rows.
func withBlankRow(runs []Result) iter.Seq[gjson.Result] {
	all := allRows(runs)
	if len(runs) == 0 || runs[0].BlankRow == "" || isEmpty(all) {
		return all
	}
	return allRows(append(slices.Clip(runs), Result{JSON: "[" + runs[0].BlankRow + "]"}))
}

func (a *application) applyTo(run Result) (Kept, error) {
	s, count := rowsOf(run), 1
	if !s.isOneRow {
		count = rawjson.Len(s.list)
	}
	scratch := 4 * count
	if a.clauses.sort != nil {
		scratch *= 2
	}
	if err := a.account.Reserve(scratch); err != nil {
		return Kept{}, err
	}
	defer a.account.Release(scratch)
	offsets := make([]uint32, 0, count)
	for row := range s.all() {
		if a.filter != nil {
			matches, err := a.filter.Matches(run.Scope, row)
			if err != nil {
				return Kept{}, err
			}
			if !matches {
				continue
			}
		}
		offsets = append(offsets, uint32(row.Index))
	}
	a.matched += len(offsets)
	if run.Recount != nil && !s.isOneRow && s.whole.IsObject() && len(offsets) < count {
		s.whole = gjson.Parse(run.Recount(s.whole, s.rowsAt(offsets)))
	}
	if !s.isOneRow {
		var err error
		offsets, err = a.clauses.rank(a.ctx, a.notes, offsets, s.at)
		if err != nil {
			return Kept{}, err
		}
	}
	kept, err := a.write(run, s, offsets)
	if len(offsets) > 0 {
		kept.firstRow = s.at(offsets[0])
	}
	return kept, err
}

// write makes the result that has those rows. It measures them first, so that the text is allocated once.
func (a *application) write(run Result, s resultRows, offsets []uint32) (Kept, error) {
	kept := Kept{Dropped: s.isOneRow && len(offsets) == 0, empty: a.clauses.where != nil && len(offsets) == 0}
	before, after := "[", "]"
	if kept.Dropped {
		kept.JSON = "[]"
		return kept, nil
	}
	switch {
	case !a.clauses.projects() && (s.isOneRow || !a.clauses.Filters()):
		return Kept{JSON: run.JSON}, nil
	case s.isOneRow:
		before, after = "", ""
	case s.whole.IsObject():
		if run.Recount == nil && rawjson.Member(s.whole, "count").Exists() {
			s.whole = gjson.Parse(rawjson.With(s.whole, "count", strconv.Itoa(len(offsets))))
		}
		before, after = around(s.whole, run.Rows)
	}
	size := len(before) + len(after)
	found, err := a.emit(s, offsets, func(piece string) { size += len(piece) })
	if err != nil {
		return kept, err
	}
	if err := a.account.Reserve(size); err != nil {
		return kept, err
	}
	var out strings.Builder
	out.Grow(size)
	out.WriteString(before)
	_, err = a.emit(s, offsets, func(piece string) { out.WriteString(piece) })
	out.WriteString(after)
	kept.JSON, kept.empty = out.String(), kept.empty || len(offsets) > 0 && !found
	return kept, err
}

// emit gives the text of the rows piece by piece. found is false if select has left none a field.
func (a *application) emit(s resultRows, offsets []uint32, write func(piece string)) (found bool, err error) {
	for i, offset := range offsets {
		if i%batch == 0 && a.ctx.Err() != nil {
			return false, a.ctx.Err()
		}
		if i > 0 {
			write(",")
		}
		row := s.at(offset)
		if !a.clauses.projects() {
			write(row.Raw)
			found = true
			continue
		}
		write("{")
		separator := ""
		for _, f := range a.clauses.selected {
			value, err := f.path.InRow(row)
			if err != nil {
				return false, fault.Within(err, "select")
			}
			if value.Exists() {
				write(separator)
				write(f.key)
				write(value.Raw)
				separator, found = ",", true
			}
		}
		write("}")
	}
	return found, nil
}

func (c *Clauses) projects() bool { return c.selected != nil && !c.selectAll }

// around returns the text on either side of the rows in an op's result.
func around(whole gjson.Result, member string) (before, after string) {
	whole = gjson.Parse(rawjson.With(whole, member, "[]"))
	inside := rawjson.Member(whole, member).Index + 1
	return whole.Raw[:inside], whole.Raw[inside:]
}
