// Package clauses applies a step's where, sort, top and select to its results.
//
// Rows stay where they are in the result's text, and are known by their offsets, so that the clauses
// cost a few bytes for each.
package clauses

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rows"
)

// Clauses are a step's where, sort, top and select. They are safe for concurrent use.
type Clauses struct {
	where     *expr.Expression
	sort      []field
	top       int // 0 keeps all
	selected  []field
	selectAll bool
}

// New checks the clauses. It returns nil if they leave a result as it is.
func New(where *expr.Expression, sort, selected gjson.Result, top int) (c *Clauses, err *fault.Error) {
	c = &Clauses{where: where, top: top}
	c.sort, err = parseSort(sort)
	if err != nil {
		return nil, fault.Within(err, "sort")
	}
	c.selected, c.selectAll, err = parseSelect(selected)
	if err != nil {
		return nil, fault.Within(err, "select")
	}
	if !c.Filters() && !c.Selects() {
		return nil, nil
	}
	return c, nil
}

// Filters reports whether rows may be dropped or moved.
func (c *Clauses) Filters() bool { return c != nil && (c.where != nil || c.sort != nil || c.top > 0) }

// Selects reports whether the step names the fields to show.
func (c *Clauses) Selects() bool { return c != nil && (c.selectAll || c.selected != nil) }

// Result is what one run of an op gave.
type Result struct {
	JSON string
	Rows string // the member that the op declares as its rows
	// BlankRow, if set, has the fields that a clause may name even if no row has them.
	BlankRow string
	Recount  Recount // may be nil
	Scope    ref.Scope
}

// Recount returns a result with its totals worked out anew from the rows that where has kept.
type Recount = func(result gjson.Result, kept iter.Seq[gjson.Result]) string

// Kept is what is left of a result.
type Kept struct {
	Index    int // among the runs
	JSON     string
	Dropped  bool // the result was one row, which where has removed
	empty    bool // where has left no row, or select no field
	firstRow gjson.Result
}

// application is the state of applying the clauses to one step's results.
type application struct {
	clauses *Clauses
	ctx     context.Context
	notes   fault.Noter
	filter  *expr.Filter
	account memory.Account
	matched int
}

// One shapes the result of a step without each.
func (c *Clauses) One(ctx context.Context, notes fault.Noter, result Result) (Kept, error) {
	kept, err := c.apply(ctx, notes, []Result{result})
	if err != nil {
		return Kept{}, err
	}
	return kept[0], nil
}

// Each shapes the results of an each, and returns those that have something left, in their new order.
func (c *Clauses) Each(ctx context.Context, notes fault.Noter, runs []Result) ([]Kept, error) {
	kept, err := c.apply(ctx, notes, runs)
	if err != nil {
		return nil, err
	}
	// Lists have been ranked within themselves. Results that are each one row are ranked here.
	if slices.ContainsFunc(runs, func(r Result) bool { return rowsOf(r).isOneRow }) {
		kept = slices.DeleteFunc(kept, func(k Kept) bool { return c.where != nil && !k.firstRow.Exists() })
		order := make([]uint32, len(kept))
		for i := range order {
			order[i] = uint32(i)
		}
		order, err = c.rank(ctx, notes, order, func(i uint32) gjson.Result { return kept[i].firstRow })
		ranked := make([]Kept, len(order))
		for to, from := range order {
			ranked[to] = kept[from]
		}
		kept = ranked
	}
	return slices.DeleteFunc(kept, func(k Kept) bool { return k.empty }), err
}

// NamesEntries reports whether the clauses are about the entries of an each, and not about the rows
// of each result. A caller who has seen [{item, result}] often writes result.x. That is taken to mean
// the entries, unless the rows have a field of that name themselves.
func (c *Clauses) NamesEntries(runs []Result) bool {
	var paths []rows.Path
	for _, f := range slices.Concat(c.sort, c.selected) {
		paths = append(paths, f.path)
	}
	if c.where != nil {
		if slices.ContainsFunc(c.where.Refs, func(r ref.Ref) bool { return r.Name == ref.Item }) {
			return false
		}
		paths = append(paths, c.where.Fields...)
	}
	all, entries := allRows(runs), false
	for _, path := range paths {
		name, _ := path.First()
		if !rows.IsEntryField(name) {
			return false
		}
		lacking := rows.Path{}.Member(name, false).InSomeRow(all) != nil
		entries = entries || lacking || name != "label" && isEmpty(all)
	}
	return entries
}

func isEmpty(all iter.Seq[gjson.Result]) bool {
	for range all {
		return false
	}
	return true
}

func (c *Clauses) apply(ctx context.Context, notes fault.Noter, runs []Result) ([]Kept, error) {
	all := allRows(runs)
	if err := c.fits(withBlankRow(runs)); err != nil {
		return c.selectOutsideRows(ctx, notes, runs, err)
	}
	a := &application{clauses: c, ctx: ctx, notes: notes}
	defer a.account.ReleaseAll()
	if c.where != nil {
		a.filter = c.where.Filter(ctx)
		defer a.filter.Close()
	}
	kept := make([]Kept, len(runs))
	for i, run := range runs {
		var err error
		kept[i], err = a.applyTo(run)
		if err != nil {
			return nil, err
		}
		kept[i].Index = i
	}
	if c.where == nil {
		return kept, nil
	}
	if err := a.innerFieldsFit(runs); err != nil {
		return nil, fault.Within(err, "where")
	}
	if a.matched == 0 && !isEmpty(all) {
		notes.AddNote(fault.Caveat("%s", c.explainNoMatch(all)))
	}
	return kept, nil
}

// fits looks at all the rows before where has dropped any, so that a misspelt field is always an error.
func (c *Clauses) fits(all iter.Seq[gjson.Result]) *fault.Error {
	if c.where != nil {
		if err := c.where.Fits(all); err != nil {
			return fault.Within(err, "where")
		}
	}
	for i, f := range slices.Concat(c.sort, c.selected) {
		switch err := f.path.InSomeRow(all); {
		case err != nil && i < len(c.sort):
			return fault.Within(err, "sort")
		case err != nil:
			return fault.Within(err, "select")
		}
	}
	return nil
}

// innerFieldsFit fails if where reads a field of elements, none of which has it.
func (a *application) innerFieldsFit(runs []Result) *fault.Error {
	for _, run := range runs {
		if a.filter.Unseen() == nil {
			return nil
		}
		a.filter.Search(run.Scope, rowsOf(run).all())
	}
	return a.filter.Unseen()
}

// explainNoMatch shows what a compared text field held, so that a misspelling does not pass for an empty answer.
func (c *Clauses) explainNoMatch(all iter.Seq[gjson.Result]) string {
	const shown, counted = 16, 10_000
	count := 0
	for range all {
		count++
	}
	parts := []string{fmt.Sprintf("where matched 0 of %d rows", count)}
	for _, path := range c.where.TextFields {
		var values []string
		seen := map[string]bool{}
		for row := range all {
			if value, _ := path.InRow(row); value.Exists() && !seen[value.Raw] && len(values) < counted {
				values, seen[value.Raw] = append(values, value.Raw), true
			}
		}
		part := path.Field() + " had " + fault.Join(values, shown)
		if len(values) == counted {
			part += " at least"
		}
		if values != nil && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}
