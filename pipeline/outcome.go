package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/internal/rows"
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

// viewOf applies the op's short view, unless the step chose its fields or dropped the result.
func (s *step) viewOf(e *element, set *rows.Set) string {
	if s.shaping != nil && (s.shaping.Selects() || set.Dropped()) {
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
	var set *rows.Set
	if s.shaping != nil {
		set = rows.Of(gjson.Parse(e.result), o.rows, e.scope)
		if _, note, err := s.shaping.Apply(r.ctx, []*rows.Set{set}); err != nil {
			r.misshapen(s, &o, err, e.result)
		} else {
			e.result, o.recalled = set.JSON(), nil
			o.addNote(note)
		}
	}
	o.value = func() gjson.Result { return gjson.Parse(e.result) }
	o.shown = func() string { return s.viewOf(e, set) }
	return o
}

func (r *run) shapeEach(s *step, elements []*element, o *outcome) {
	sets := make([]*rows.Set, len(elements))
	join := func(item func(gjson.Result) string, result func(int) string) string {
		var out strings.Builder
		out.WriteByte('[')
		for i, e := range elements {
			if i > 0 {
				out.WriteByte(',')
			}
			for _, piece := range [...]string{`{"item":`, item(e.item), `,"result":`, result(i), "}"} {
				out.WriteString(piece)
			}
		}
		return out.String() + "]"
	}
	whole := func() gjson.Result {
		return gjson.Parse(join(func(item gjson.Result) string { return item.Raw }, func(i int) string { return elements[i].result }))
	}
	o.value = sync.OnceValue(whole)
	o.shown = func() string { return join(s.shownItem, func(i int) string { return s.viewOf(elements[i], sets[i]) }) }
	if s.effect != Read && s.def.part == "" {
		o.writes = len(elements)
	}
	if s.shaping == nil {
		return
	}
	for i, e := range elements {
		sets[i] = rows.Of(gjson.Parse(e.result), s.rowsOf(e), e.scope)
	}
	order, note, err := s.shaping.Apply(r.ctx, sets)
	if err != nil {
		if !r.shapeEntries(s, o) {
			r.misshapen(s, o, err, o.shown())
		}
		return
	}
	if s.effect != Read && len(order) < len(elements) {
		return // a write is always shown
	}
	o.addNote(note)
	all, allSets := elements, sets
	elements, sets = make([]*element, len(order)), make([]*rows.Set, len(order))
	for to, from := range order {
		elements[to], sets[to] = all[from], allSets[from]
		elements[to].result = sets[to].JSON()
	}
}

// shapeEntries takes the step's fields for those of {item, result}, which is what a caller who
// writes result.x must mean when no run's result has a field of that name.
func (r *run) shapeEntries(s *step, o *outcome) bool {
	if s.effect != Read || s.shaping.Where != nil && slices.ContainsFunc(s.shaping.Where.Refs, isItem) {
		return false
	}
	set := rows.Of(o.value(), "", r.scope(s, &noItem))
	_, note, err := s.shaping.Apply(r.ctx, []*rows.Set{set})
	if err != nil {
		return false
	}
	o.addNote(note)
	result := set.JSON()
	o.value, o.shown = func() gjson.Result { return gjson.Parse(result) }, func() string { return result }
	return true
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
