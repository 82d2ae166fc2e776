package pipeline

import (
	"fmt"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rows"
	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/internal/shaping"
	"aimpipe/pipeline/rawjson"
)

// outcome is how a step ended: with a value, an err or skipped.
type outcome struct {
	// value is what references see, and shown what the answer holds. Often only one is wanted.
	value func() gjson.Result
	shown func() string
	// rows names the list in the result, if it is not the result itself.
	rows     string
	recalled *budget.Page // set if the result is an unchanged page of a stored one
	writes   int          // of an each

	err     *Error
	errors  []itemError
	halted  bool // a write failed after others of the step were made
	skipped string
	// hindered is set if a failure, not a condition, is why the step was skipped.
	hindered bool
	// taint is the partly failed each that the result stems from.
	taint *step
	notes []string
}

type itemError struct {
	item string
	err  *Error
}

func (o *outcome) failed() bool { return o.err != nil || o.halted }

func (o *outcome) overLimit() bool { return o.err != nil && o.err.Code == Limit }

func (o *outcome) spoiled() bool { return o.failed() || o.hindered || len(o.errors) > 0 }

func (s *step) rowsOf(e *element) string {
	if e.recalled != nil {
		return e.recalled.Rows
	}
	return s.def.rows
}

// kindOf gives the kinds of the step's references.
func (s *step) kindOf(name string) *rows.Kind {
	switch name {
	case itemName:
		return s.each.Kinds(s.kindOf)[""].Item()
	case inputName:
		return nil
	}
	earlier := s.needs[name]
	if earlier.each != nil {
		return rows.Each(&rows.Kind{Rows: earlier.def.rows})
	}
	return &rows.Kind{Rows: earlier.rows}
}

// viewOf applies the op's short view, unless the step chose its fields or dropped the result.
func (s *step) viewOf(e *element, dropped bool) string {
	if s.shaping.Selects() || dropped {
		return e.result
	}
	view, err := guarded(func() (string, error) { return e.call.view(e.result), nil })
	if err != nil {
		return e.result
	}
	return view
}

func (r *run) shapeOne(s *step, e *element) outcome {
	o := outcome{notes: e.notes, rows: s.rowsOf(e), recalled: e.recalled}
	var kept shaping.Kept
	if s.shaping != nil {
		var err error
		host := r.call(s)
		kept, err = s.shaping.One(host, shaping.Result{JSON: e.result, Rows: o.rows, Scope: e.scope})
		if err == nil {
			err = r.hold(max(0, len(kept.JSON)-len(e.result)))
		}
		if err != nil {
			r.misshapen(s, &o, err, e.result)
		} else {
			e.result, o.recalled, o.notes = kept.JSON, nil, append(o.notes, host.notes...)
		}
	}
	o.value = func() gjson.Result { return gjson.Parse(e.result) }
	o.shown = func() string { return s.viewOf(e, kept.Dropped) }
	return o
}

func (r *run) shapeEach(s *step, elements []*element, o *outcome) {
	o.value = sync.OnceValue(func() gjson.Result {
		return gjson.Parse(rows.Entries(len(elements), func(i int) rows.Entry {
			return rows.Entry{Item: elements[i].item.Raw, Result: elements[i].result}
		}))
	})
	o.shown = func() string {
		return rows.Entries(len(elements), func(i int) rows.Entry {
			return rows.Entry{Item: s.shownItem(elements[i].item), Result: s.viewOf(elements[i], false)}
		})
	}
	if s.effect != Read && s.def.part == "" {
		o.writes = len(elements)
	}
	if s.shaping == nil {
		return
	}
	runs := make([]shaping.Result, len(elements))
	for i, e := range elements {
		runs[i] = shaping.Result{JSON: e.result, Rows: s.rowsOf(e), Scope: e.scope}
	}
	host := r.call(s)
	if s.effect == Read && s.shaping.NamesEntries(runs) {
		kept, err := s.shaping.One(host, shaping.Result{JSON: o.value().Raw, Scope: r.scope(s, &noItem)})
		if err != nil {
			r.misshapen(s, o, err, o.shown())
			return
		}
		o.notes = append(o.notes, host.notes...)
		o.value, o.shown = func() gjson.Result { return gjson.Parse(kept.JSON) }, func() string { return kept.JSON }
		return
	}
	kept, err := s.shaping.Each(host, runs)
	if err != nil {
		r.misshapen(s, o, err, o.shown())
		return
	}
	if s.effect != Read && len(kept) < len(elements) {
		return // a write is always shown
	}
	o.notes = append(o.notes, host.notes...)
	all := elements
	elements = make([]*element, len(kept))
	for i, k := range kept {
		elements[i] = all[k.Index]
		elements[i].result = k.JSON
	}
}

// misshapen handles a where, sort or select that does not fit the result. The op has run, so a
// write still counts as made, and values that cannot be read again are kept.
func (r *run) misshapen(s *step, o *outcome, err error, result string) {
	cause := asError(err)
	if s.effect != Read {
		o.addNote("select was not applied: " + cause.Message)
		return
	}
	o.err = cause
	if s.def.ahead || s.def.rows == "" || !r.caller.Remote {
		return
	}
	if handle, ok := r.registry.store.Put(budget.Stored{Value: result, Rows: o.rows}); ok {
		o.addNote(fmt.Sprintf("the op's result is kept: recall handle %q", handle))
	}
}

func (o *outcome) addNote(note string) {
	if note != "" {
		o.notes = append(o.notes, rawjson.Clip(note, maxWords))
	}
}
