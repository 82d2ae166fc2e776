package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/pipeline/rawjson"
)

// eachWidth is how many reads of one step run at once. Twice as many may have been sent ahead.
const eachWidth = 128

// heavyParams is the size, in bytes, from which each run has a copy so large that it runs alone.
const heavyParams = 256 << 10

var errTooManyElements = Errorf(Limit, "each has more elements than the limit of %d", maxElements).
	WithHint("narrow the list with where or top")

// items returns the elements of the step's each; without one, a single element that is never read.
func (r *run) items(s *step) ([]gjson.Result, *Error) {
	if s.each == nil {
		return []gjson.Result{noItem}, nil
	}
	value, err := s.each.Fill(r.scope(s, &noItem), maxHeld)
	if err != nil {
		return nil, err
	}
	list, _ := s.each.Kinds(s.kindOf)[""].List(value, r.registry.rowNames)
	switch {
	case !list.IsArray() && value.IsObject():
		return nil, fault.Invalid("the reference gives an object without rows").
			WithHint("refer to a list in it, or eval keys($prev) first; %s", fault.Listing(rawjson.Names(value), "fields"))
	case !list.IsArray():
		return nil, fault.Invalid("the reference gives %s, not a list", rawjson.Kind(value)).WithHint("its value is %s", rawjson.Preview(value.Raw))
	}
	items, ok := rawjson.UpTo(list, maxElements)
	if !ok {
		return nil, errTooManyElements
	}
	if err := r.hold(len(value.Raw)); err != nil {
		return nil, asError(err)
	}
	return items, nil
}

func (r *run) performEach(s *step, items []gjson.Result) outcome {
	var elements []*element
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
	elements = slices.DeleteFunc(elements, func(e *element) bool { return e.err != nil || e.call == nil })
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
func (r *run) readTogether(s *step, items []gjson.Result) ([]*element, *Error) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	end := func(e *element) {
		if e.end(); e.err != nil && errors.Is(e.err, memory.ErrFull) {
			cancel(errTooMuchData)
		}
	}
	elements := make([]*element, 0, len(items))
	var sent []*element
	var workers sync.WaitGroup
	slots := make(chan struct{}, eachWidth)
	for _, item := range items {
		e := r.begin(ctx, s, item)
		if elements = append(elements, e); e.size > heavyParams {
			end(e)
		} else if e.send() {
			sent = append(sent, e)
		} else if e.call != nil {
			slots <- struct{}{}
			workers.Go(func() {
				end(e)
				<-slots
			})
		}
		// Half of them at a time, so that the instance always has requests and they leave in few writes.
		if len(sent) == 2*eachWidth {
			for _, e := range sent[:eachWidth] {
				end(e)
			}
			sent = sent[eachWidth:]
		}
	}
	for _, e := range sent {
		end(e)
	}
	workers.Wait()
	if errors.Is(context.Cause(ctx), errTooMuchData) {
		return nil, asError(errTooMuchData)
	}
	return elements, nil
}

func (r *run) writeInOrder(s *step, items []gjson.Result) (elements []*element) {
	for _, item := range items {
		e := r.begin(r.ctx, s, item)
		e.end()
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
