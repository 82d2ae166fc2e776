package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/fault"
	"aimpipe/pipeline/rawjson"
)

// eachWidth is how many reads of one step are under way at once. It sets the round trips on a slow link.
const eachWidth = 128

var errTooManyElements = Errorf(Limit, "each has more elements than the limit of %d", maxElements).
	WithHint("narrow the list with where or top")

// items returns the elements of the step's each; without one, a single element that is never read.
func (r *run) items(s *step) ([]gjson.Result, *Error) {
	if s.each == nil {
		return make([]gjson.Result, 1), nil
	}
	value, err := s.each.Fill(r.scope(s, gjson.Result{}), maxHeld)
	if err != nil {
		return nil, err
	}
	list := r.registry.rowsIn(value)
	switch {
	case !list.IsArray() && value.IsObject():
		return nil, fault.Invalid("the reference gives an object without rows").
			WithHint("refer to a list in it, or eval keys($prev) first; %s", fault.Listing(rawjson.Names(value), "fields"))
	case !list.IsArray():
		return nil, fault.Invalid("the reference gives %s, not a list", rawjson.Kind(value)).WithHint("its value is %s", rawjson.Preview(value.Raw))
	case list.Get("#").Int() > maxElements:
		return nil, errTooManyElements
	}
	return list.Array(), nil
}

func (r *run) performEach(s *step, items []gjson.Result) outcome {
	var elements []element
	if s.effect == Read {
		var err *Error
		if elements, err = r.readTogether(s, items); err != nil {
			return outcome{err: err}
		}
	} else {
		elements = r.writeInOrder(s, items)
	}
	var o outcome
	for _, e := range elements {
		o.notes = append(o.notes, e.notes...)
		if e.err != nil {
			o.errors = append(o.errors, itemError{s.shownItem(e.item), e.err})
		}
	}
	tried := len(elements)
	elements = slices.DeleteFunc(elements, func(e element) bool { return e.err != nil || e.call == nil })
	if s.effect != Read && len(o.errors) > 0 {
		o.halted = true
		o.notes = slices.Insert(o.notes, 0, fmt.Sprintf("stopped at element %d of %d: %d done, %d not tried", tried, len(items), len(elements), len(items)-tried))
	}
	switch {
	case len(elements) == 0 && len(o.errors) > 0:
		o.err = new(*o.errors[0].err)
		if len(o.errors) > 1 {
			o.err = fault.Within(o.err, fmt.Sprintf("all %d elements failed; the first", len(o.errors)))
		}
		return o
	case len(elements) == 0 && len(items) > 0:
		o.notes = append(o.notes, fmt.Sprintf("if was false for all %d elements", len(items)))
	}
	r.shapeEach(s, elements, &o)
	return o
}

// readTogether keeps many reads under way, so that their requests share round trips.
func (r *run) readTogether(s *step, items []gjson.Result) ([]element, *Error) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	elements := make([]element, len(items))
	var next atomic.Int64
	var overfull atomic.Bool
	var workers sync.WaitGroup
	for range min(len(items), eachWidth) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
				elements[i] = r.invoke(&Call{Context: ctx, run: r, step: s}, items[i])
				if err := elements[i].err; err != nil && *err == *errTooMuchData {
					overfull.Store(true)
					cancel()
				}
			}
		})
	}
	workers.Wait()
	if overfull.Load() {
		return nil, asError(errTooMuchData)
	}
	return elements, nil
}

func (r *run) writeInOrder(s *step, items []gjson.Result) []element {
	var elements []element
	for _, item := range items {
		e := r.invoke(r.call(s), item)
		if elements = append(elements, e); e.err != nil {
			break
		}
	}
	return elements
}

// shownItem leaves an object with only the fields that the step referred to.
func (s *step) shownItem(item gjson.Result) string {
	if !item.IsObject() {
		return item.Raw
	}
	var shown rawjson.Object
	var names []string
	for _, reference := range s.itemRefs {
		name, ok := reference.Path.First()
		member := rawjson.Member(item, name)
		if !ok || !member.Exists() && !reference.Path.Optional() {
			return item.Raw
		}
		if member.Exists() && !slices.Contains(names, name) {
			names = append(names, name)
			shown.Add(name, member.Raw)
		}
	}
	return shown.String()
}
