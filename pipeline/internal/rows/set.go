// Package rows applies a step's where, sort, top and select to its results.
package rows

import (
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/rawjson"
)

// Set is one result, seen as rows.
type Set struct {
	whole  gjson.Result
	member string // the list's name in whole, if whole is an object around it
	single bool   // whole is itself the one row
	rows   []gjson.Result
	scope  ref.Scope
}

// Of finds the rows: the result if it is a list, else its list of that name, else the result as one row.
func Of(result gjson.Result, member string, scope ref.Scope) *Set {
	s := &Set{whole: result, scope: scope}
	if result.IsArray() {
		s.rows, _ = rawjson.UpTo(result, math.MaxInt)
	} else if list := rawjson.Member(result, member); member != "" && list.IsArray() {
		s.member = member
		s.rows, _ = rawjson.UpTo(list, math.MaxInt)
	} else {
		s.single, s.rows = true, []gjson.Result{result}
	}
	return s
}

// Dropped reports whether the result was one row, which is gone.
func (s *Set) Dropped() bool { return s.single && len(s.rows) == 0 }

// JSON returns the result with the rows that are left.
func (s *Set) JSON() string {
	if s.single && len(s.rows) == 1 {
		return s.rows[0].Raw
	}
	texts := make([]string, len(s.rows))
	for i, row := range s.rows {
		texts[i] = row.Raw
	}
	if s.member == "" {
		return rawjson.List(texts)
	}
	var changes rawjson.Object
	changes.Add(s.member, rawjson.List(texts))
	if rawjson.Member(s.whole, "count").Exists() {
		changes.Add("count", strconv.Itoa(len(texts)))
	}
	return rawjson.Merge(s.whole, gjson.Parse(changes.String()))
}

func allRows(sets []*Set) []gjson.Result {
	if len(sets) == 1 {
		return sets[0].rows
	}
	var all []gjson.Result
	for _, s := range sets {
		all = append(all, s.rows...)
	}
	return all
}
