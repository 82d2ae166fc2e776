package clauses

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// A caller who has not seen a result's shape selects the fields that it expects, wherever they are. This file
// finds those that are not in the rows: the totals beside a list, and the figures under the names of records.

// selectOutsideRows applies clauses that do not fit the rows. If select does not fit the rest either, it returns misfit.
func (c *Clauses) selectOutsideRows(ctx context.Context, notes fault.Noter, runs []Result, misfit error) ([]Kept, error) {
	ofRows := *c
	ofRows.selected = nil
	allAreOutside := true
	for _, f := range c.selected {
		notInRows, isOutside := f.path.InSomeRow(withBlankRow(runs)), slices.ContainsFunc(runs, f.isOutsideRows)
		if notInRows == nil {
			ofRows.selected = append(ofRows.selected, f)
		} else if !isOutside {
			return nil, fault.Within(notInRows, "select")
		}
		allAreOutside = allAreOutside && isOutside
	}
	if !c.projects() || len(ofRows.selected) == len(c.selected) {
		return nil, misfit
	}
	// In a result that is one row, the fields of that row would hide those of its members.
	if rowsOf(runs[0]).isOneRow && ofRows.selected != nil {
		return nil, misfit
	}
	if !allAreOutside {
		return ofRows.apply(ctx, notes, runs) // What stands beside the rows is kept anyway.
	}
	ofRows.selected = nil
	kept, err := ofRows.apply(ctx, notes, runs)
	for i := range kept {
		kept[i].JSON = c.narrow(Result{JSON: kept[i].JSON, Rows: runs[i].Rows})
	}
	return kept, err
}

func (f field) isOutsideRows(run Result) bool {
	result := rowsOf(run)
	if result.isOneRow {
		return selectWithin(result.whole, []field{f}, deepestSelected) != "{}"
	}
	found, _ := f.path.InRow(result.whole) // A path that fails finds nothing.
	return result.whole.IsObject() && found.Exists()
}

// narrow returns what is left of a result if only fields outside its rows are selected.
// A list's totals stay together, since one of them may say that the others are incomplete.
func (c *Clauses) narrow(run Result) string {
	result := rowsOf(run)
	if result.isOneRow {
		return selectWithin(result.whole, c.selected, deepestSelected)
	}
	namesList := func(f field) bool {
		name, _ := f.path.First()
		return name == run.Rows
	}
	if !result.whole.IsObject() || slices.ContainsFunc(c.selected, namesList) {
		return run.JSON
	}
	return rawjson.Without(result.whole, run.Rows)
}

// deepestSelected reaches a figure under the name of its record and that of its field.
const deepestSelected = 2

// selectWithin returns the fields of an object. If it has none of them, it returns those of its members under their names.
func selectWithin(object gjson.Result, fields []field, depth int) string {
	var kept rawjson.Object
	if !object.IsObject() {
		return kept.String()
	}
	for _, f := range fields {
		if value, _ := f.path.InRow(object); value.Exists() { // A path that fails finds nothing.
			kept.Add(gjson.Parse(f.key).Str, value.Raw)
		}
	}
	if !kept.IsEmpty() || depth == 0 {
		return kept.String()
	}
	for name, member := range object.All() {
		if inner := selectWithin(member, fields, depth-1); inner != "{}" {
			kept.Add(name.Str, inner)
		}
	}
	return kept.String()
}
