package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// eachWidth is how many reads of one step run at once. Twice as many may have been sent ahead.
const eachWidth = 128

// heavyParams is the size, in bytes, from which each run has a copy so large that it runs alone.
const heavyParams = 256 << 10

var errTooManyElements = fault.New(fault.CodeLimit, "each has more elements than the limit of %d", maxElements).
	WithHint("narrow the list with where or top")

// items returns the elements of the step's each, and their layout.
func (l *listRun) items(s *step) ([]gjson.Result, *rows.Layout, *fault.Error) {
	value, err := s.each.Fill(l.scope(s, &l.item), memory.Room())
	if err != nil {
		return nil, nil, err
	}
	layout := s.each.Layouts(l.layouts(s, l.itemLayout))[""]
	list, _ := layout.List(value, l.run.registry.rowNames)
	switch {
	case !list.IsArray() && value.IsObject():
		return nil, nil, fault.Invalid("the reference gives an object without rows").
			WithHint("refer to a list in it, or eval keys($prev) first; %s", fault.Listing(rawjson.Names(value), "fields"))
	case !list.IsArray():
		return nil, nil, fault.Invalid("the reference gives %s, not a list", rawjson.Kind(value)).WithHint("its value is %s", fault.Preview(value.Raw))
	}
	items, ok := rawjson.UpTo(list, maxElements)
	if !ok {
		return nil, nil, errTooManyElements
	}
	if err := l.account.Reserve(len(value.Raw)); err != nil {
		return nil, nil, asError(err)
	}
	return items, layout.Item(), nil
}

func (l *listRun) performEach(s *step, o *outcome) {
	items, layout, err := l.items(s)
	if err != nil {
		o.Err = s.withApplied(fault.Within(err, "each"))
		return
	}
	labels := labelsOf(items)
	if err := l.lookAhead(s, items, labels); err != nil {
		o.Err = s.withApplied(err)
		return
	}
	begin := func(ctx context.Context, i int) *element {
		e := l.begin(ctx, s, items[i], layout)
		e.label = labels[i]
		return e
	}
	var tried []*element
	if s.effect == Read {
		tried, o.Err = l.readTogether(len(items), begin)
	} else {
		tried = l.writeInOrder(len(items), begin)
	}
	if o.Err != nil {
		return
	}
	done := o.gather(s, tried)
	o.notes = l.run.labelledNotes(tried)
	if s.effect != Read && len(o.Errors) > 0 {
		o.stoppedMidway = true
		stopped := fault.Caveat("stopped at element %d of %d: %d done, %d not tried", len(tried), len(items), len(done), len(items)-len(tried))
		o.notes = slices.Insert(o.notes, 0, stopped)
	}
	switch {
	case len(done) == 0 && len(o.Errors) > 0:
		o.Err = new(*o.Errors[0].Err)
		if len(o.Errors) > 1 && s.effect == Read {
			o.Err = fault.Within(o.Err, fmt.Sprintf("all %d elements failed; the first", len(tried)))
		}
		return
	case len(done) == 0 && len(items) > 0:
		o.addCaveat("if was false for all %d elements", len(items))
	case len(items) == 0 && s.isGuard():
		o.addCaveat("each had no elements, so nothing was tested")
	}
	l.applyClausesToRuns(s, o, done)
	if len(s.consumers) > 0 && o.Entries != nil {
		o.joinEntries()
	}
}

// gather takes what the elements have left, and returns those that gave a result.
func (o *outcome) gather(s *step, elements []*element) (done []*element) {
	for _, e := range elements {
		o.writesBlockedBy = cmp.Or(o.writesBlockedBy, e.writesBlockedBy)
		if e.err != nil {
			o.Errors = append(o.Errors, Entry{Item: s.shownItem(e.item), Label: e.label, Err: e.err})
		} else if !e.conditionFalse {
			done = append(done, e)
		}
		for _, failure := range e.errors {
			o.Errors = append(o.Errors, Entry{Item: s.shownItem(e.item), Label: joinLabels(e.label, failure.Label), Err: failure.Err})
		}
		for _, write := range e.writes {
			write.Label = joinLabels(e.label, write.Label)
			o.Writes = append(o.Writes, write)
		}
		for _, attachment := range e.attachments {
			attachment.Label = joinLabels(e.label, attachment.Label)
			o.Attachments = append(o.Attachments, attachment)
		}
	}
	o.Entries = make([]Entry, len(done))
	o.layout = rows.Each(&s.def.layout)
	for i, e := range done {
		o.Entries[i] = Entry{Item: e.item.Raw, Label: e.label, Value: e.result, chained: e.itemLayout != nil && e.itemLayout.Result != nil, view: e.view}
		if i == 0 {
			o.layout = rows.Each(e.call.layout)
		}
	}
	if s.effect != Read && s.def.part == "" && s.group == nil {
		o.writesMade = len(done)
	}
	return done
}

// readTogether runs the elements of a read side by side, so that their requests share round trips.
// A plain read is sent ahead, and any other gets a goroutine. If the memory runs out, the whole step fails.
func (l *listRun) readTogether(count int, begin func(context.Context, int) *element) ([]*element, *fault.Error) {
	ctx, cancel := context.WithCancelCause(l.ctx)
	defer cancel(nil)
	end := func(e *element) {
		e.complete()
		if e.err != nil && errors.Is(e.err, memory.ErrFull) {
			cancel(e.err)
		}
	}
	isFull := func() bool { return errors.Is(context.Cause(ctx), memory.ErrFull) }
	var elements, sent []*element
	var workers sync.WaitGroup
	slots := make(chan struct{}, l.width)
	for i := 0; i < count && !isFull(); i++ {
		e := begin(ctx, i)
		e.width = max(4, l.width/count)
		elements = append(elements, e)
		switch {
		case e.size > heavyParams || !e.shouldRun():
			end(e)
		case e.send():
			sent = append(sent, e)
		default:
			slots <- struct{}{}
			workers.Go(func() {
				end(e)
				<-slots
			})
		}
		// The older half of the replies is collected at once. So the instance always has requests to
		// work on, and the next ones leave together in few writes.
		if len(sent) == 2*l.width {
			for _, e := range sent[:l.width] {
				end(e)
			}
			sent = sent[l.width:]
		}
	}
	for _, e := range sent {
		end(e)
	}
	workers.Wait()
	if isFull() {
		return nil, memory.Full()
	}
	return elements, nil
}

// writeInOrder runs the elements of a write one after another, and stops at the first that fails.
func (l *listRun) writeInOrder(count int, begin func(context.Context, int) *element) (elements []*element) {
	for i := range count {
		e := begin(l.ctx, i)
		e.complete()
		elements = append(elements, e)
		if e.err != nil || len(e.errors) > 0 {
			break
		}
	}
	return elements
}
