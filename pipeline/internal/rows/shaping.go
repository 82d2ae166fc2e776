package rows

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/expression"
	"aimpipe/pipeline/rawjson"
)

// Shaping is a step's where, sort, top and select.
type Shaping struct {
	Where *expression.Expression
	Top   int // 0 keeps all
	// Hold is told by how many bytes a select has made a row grow, and may refuse them.
	Hold func(bytes int) error

	sort      []field
	selected  []field
	selectAll bool
}

// Filters reports whether rows may be dropped or moved.
func (s *Shaping) Filters() bool { return s.Where != nil || s.sort != nil || s.Top > 0 }

// Selects reports whether the step names the fields to show.
func (s *Shaping) Selects() bool { return s.selectAll || s.selected != nil }

// Apply shapes the results of one step. It returns the indexes of the sets that have something
// left, in their new order, and a note if where matched nothing.
func (s *Shaping) Apply(ctx context.Context, sets []*Set) (order []int, note string, err error) {
	all := allRows(sets)
	if err := s.fits(all); err != nil {
		return nil, "", err
	}
	for i, set := range sets {
		if s.Where != nil {
			if set.rows, err = s.filter(ctx, set); err != nil {
				return nil, "", err
			}
		}
		if s.Where == nil || len(set.rows) > 0 {
			order = append(order, i)
		}
	}
	if len(order) == 0 && len(all) > 0 {
		note = s.explainNoMatch(all)
	}
	if len(sets) > 1 && !slices.ContainsFunc(order, func(i int) bool { return len(sets[i].rows) != 1 }) {
		order = rank(s, order, func(i int) gjson.Result { return sets[i].rows[0] })
	} else {
		for _, set := range sets {
			set.rows = rank(s, set.rows, func(row gjson.Result) gjson.Result { return row })
		}
	}
	if !s.selectAll && s.selected != nil {
		order = slices.DeleteFunc(order, func(i int) bool {
			found := false
			if err == nil {
				found, err = s.project(sets[i])
			}
			return !found
		})
	}
	return order, note, cmp.Or(err, ctx.Err())
}

// fits looks at all the rows before where has dropped any, so that a misspelt field is always an error.
func (s *Shaping) fits(all []gjson.Result) *fault.Error {
	if s.Where != nil {
		if err := s.Where.Fits(all); err != nil {
			return fault.Within(err, "where")
		}
	}
	for i, f := range slices.Concat(s.sort, s.selected) {
		switch err := f.path.InSomeRow(all); {
		case err != nil && i < len(s.sort):
			return fault.Within(err, "sort")
		case err != nil:
			return fault.Within(err, "select")
		}
	}
	return nil
}

func (s *Shaping) filter(ctx context.Context, set *Set) ([]gjson.Result, error) {
	kept := make([]gjson.Result, 0, len(set.rows))
	for _, row := range set.rows {
		matches, err := s.Where.Matches(ctx, set.scope, row)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if matches {
			kept = append(kept, row)
		}
	}
	return kept, nil
}

// explainNoMatch shows what a compared text field held, so that a misspelling does not pass for an empty answer.
func (s *Shaping) explainNoMatch(all []gjson.Result) string {
	parts := []string{fmt.Sprintf("where matched 0 of %d rows", len(all))}
	for _, path := range s.Where.TextFields {
		var values []string
		seen := map[string]bool{}
		for _, row := range all {
			if value := path.FindInRow(row); value.Exists() && !seen[value.Raw] {
				values, seen[value.Raw] = append(values, value.Raw), true
			}
		}
		part := strings.TrimPrefix(path.String(), ".") + " had " + fault.Join(values, 16)
		if values != nil && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}

// rank sorts things by their rows and keeps the top ones.
func rank[T any](s *Shaping, things []T, rowOf func(T) gjson.Result) []T {
	if s.sort != nil {
		type keyed struct {
			position int
			keys     []gjson.Result
		}
		ranked := make([]keyed, len(things))
		for i, thing := range things {
			ranked[i].position = i
			for _, f := range s.sort {
				ranked[i].keys = append(ranked[i].keys, f.path.FindInRow(rowOf(thing)))
			}
		}
		slices.SortFunc(ranked, func(a, b keyed) int { return cmp.Or(s.compare(a.keys, b.keys), a.position-b.position) })
		sorted := make([]T, len(things))
		for i, k := range ranked {
			sorted[i] = things[k.position]
		}
		things = sorted
	}
	if s.Top > 0 {
		return things[:min(s.Top, len(things))]
	}
	return things
}

// compare puts rows without the field last, in either direction.
func (s *Shaping) compare(as, bs []gjson.Result) int {
	for i, f := range s.sort {
		a, b := &as[i], &bs[i]
		order := cmp.Compare(a.Type, b.Type)
		switch {
		case order != 0 && (a.Type == gjson.Null || b.Type == gjson.Null):
			return -order
		case order != 0:
		case a.Type == gjson.Number:
			if order = cmp.Compare(a.Num, b.Num); order == 0 && a.Raw != b.Raw {
				order = rawjson.CompareNumbers(a.Raw, b.Raw)
			}
		default:
			order = cmp.Compare(a.String(), b.String())
		}
		if f.descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// project keeps the selected fields, and reports false if there were rows and none had any.
func (s *Shaping) project(set *Set) (found bool, err error) {
	found = len(set.rows) == 0
	projected := make([]gjson.Result, len(set.rows))
	for i, row := range set.rows {
		var out rawjson.Object
		for _, f := range s.selected {
			if value := f.path.FindInRow(row); value.Exists() {
				out.Add(f.name, value.Raw)
				found = true
			}
		}
		projected[i] = gjson.Parse(out.String())
		if growth := len(projected[i].Raw) - len(row.Raw); growth > 0 {
			if err := s.Hold(growth); err != nil {
				return false, err
			}
		}
	}
	set.rows = projected
	return found, nil
}
