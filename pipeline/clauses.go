package pipeline

import (
	"context"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/rows"
	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/internal/clauses"
)

// ClauseNames are the members of a row that a step's where, sort and select name.
type ClauseNames = clauses.Names

// ClauseNames tells an op which shape of its result the step expects, and which optional members it needs.
func (c *Call) ClauseNames() ClauseNames {
	if c.step == nil {
		return ClauseNames{}
	}
	return c.step.clauses.Names()
}

// clausesContext is the context in which a step's clauses are applied. An op may return what it has
// gathered after the call has ended, and the clauses then get a little time of their own.
func (l *listRun) clausesContext() (context.Context, context.CancelFunc) {
	if l.ctx.Err() == nil {
		return l.ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(l.ctx), stopGrace)
}

func (l *listRun) applyClauses(s *step, o *outcome, scope ref.Scope) {
	if s.clauses == nil {
		return
	}
	ctx, cancel := l.clausesContext()
	defer cancel()
	kept, err := s.clauses.One(ctx, o, clauses.Result{JSON: o.value, Rows: o.Rows, BlankRow: s.def.blankRow(), Recount: s.def.recount, Scope: scope})
	if err != nil {
		l.clausesFailed(s, o, err)
		return
	}
	o.value, o.recalled = kept.JSON, nil
	if kept.Dropped {
		o.view = nil
	}
}

// applyClausesToRuns applies the clauses to the entries, which are those of the elements.
func (l *listRun) applyClausesToRuns(s *step, o *outcome, elements []*element) {
	if s.clauses == nil {
		return
	}
	runs := make([]clauses.Result, len(elements))
	for i, e := range elements {
		runs[i] = clauses.Result{JSON: e.result, Rows: e.call.layout.Rows, BlankRow: s.def.blankRow(), Recount: s.def.recount, Scope: e.call.scope}
	}
	if s.effect == Read && s.clauses.NamesEntries(runs) {
		l.applyClausesToEntries(s, o)
		return
	}
	ctx, cancel := l.clausesContext()
	defer cancel()
	kept, err := s.clauses.Each(ctx, o, runs)
	if err != nil {
		l.clausesFailed(s, o, err)
		return
	}
	if s.effect != Read && len(kept) < len(elements) {
		return // a write is always shown
	}
	all := o.Entries
	o.Entries = make([]Entry, len(kept))
	for i, k := range kept {
		o.Entries[i] = all[k.Index]
		o.Entries[i].Value = k.JSON
	}
}

// applyClausesToEntries takes the entries themselves for the rows.
func (l *listRun) applyClausesToEntries(s *step, o *outcome) {
	o.joinEntries()
	o.Entries = nil
	l.applyClauses(s, o, l.scope(s, &l.item))
	if o.Err != nil || s.clauses.Selects() {
		return
	}
	o.Entries, o.wholeItems = []Entry{}, true
	for row := range gjson.Parse(o.value).Values() {
		e, _ := rows.AsEntry(row)
		o.Entries = append(o.Entries, Entry{Item: e.Item, Label: e.Label, Value: e.Result})
	}
}

// clausesFailed handles a where, sort or select that does not fit the result. The op has run, so
// a write still counts as made, and values that cannot be read again are kept.
func (l *listRun) clausesFailed(s *step, o *outcome, err error) {
	cause := asError(err)
	if s.effect != Read {
		o.addCaveat("select was not applied: %s", cause.Message)
		return
	}
	// A watch or a drain cannot be repeated, so a model gets a handle with which to try other clauses.
	if !s.def.sendsAhead && s.def.layout.Rows != "" && l.run.caller.Remote {
		if o.value == "" {
			o.joinEntries()
		}
		s.markPartial(o)
		kept := budget.Stored{Value: o.value, Rows: o.Rows, Partial: o.Partial || len(o.Errors) > 0 || l.partlyFailedInput(s) != nil}
		if handle := l.run.registry.store.Put(kept); handle != "" {
			o.addCaveat("the op's result is kept: recall handle %q", handle)
		}
	}
	o.Err = cause
	o.value = ""
	o.Entries = nil
}
