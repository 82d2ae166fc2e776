package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// Merged is one source made of those of several instances. Each event has its instance's name.
// An instance that fails becomes an unread gap and makes the result partial. The read fails only if they all do.
type Merged struct {
	parts []*Part
	notes fault.Noter
}

// A Part is one instance of a [Merged].
type Part struct {
	Instance string
	Source   Source
	// Err is why the instance could not be opened or read. It is then asked no more, since each try may take a timeout.
	Err error
	// Keys are its own records, as the latest call of [Merged.Keys] has found them.
	Keys []string
}

// Merge returns the source of all the parts. Of events with one time, the earlier part's come first.
func Merge(parts []*Part, notes fault.Noter) *Merged { return &Merged{parts: parts, notes: notes} }

// Parts returns the instances, in their order.
func (m *Merged) Parts() []*Part { return m.parts }

// ask has every instance that has not failed do something, side by side, since most of that is waiting.
func (m *Merged) ask(ctx context.Context, do func(i int, part *Part) error) error {
	const atOnce = 16
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, part := range m.parts {
		if part.Err == nil {
			asking.Go(func() error {
				part.Err = do(i, part)
				return nil
			})
		}
	}
	_ = asking.Wait() // Each part keeps its own error.
	return m.reportFailures(ctx)
}

// reportFailures notes the instances that have failed, or returns an error if none is left.
func (m *Merged) reportFailures(ctx context.Context) error {
	failed := slices.DeleteFunc(slices.Clone(m.parts), func(part *Part) bool { return part.Err == nil })
	if len(failed) == len(m.parts) {
		return inInstance(failed[0].Instance, failed[0].Err)
	}
	for _, part := range failed {
		m.notes.AddNote(fault.Partial("%s could not be read: %s", part.Instance, fault.Full(part.Err)))
	}
	return ctx.Err()
}

// inInstance puts an instance's name before the message of an error.
func inInstance(name string, err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return fault.Within(e, name)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Keys returns the keys that any of the instances has.
func (m *Merged) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	err := m.ask(ctx, func(_ int, part *Part) (err error) {
		part.Keys, err = part.Source.Keys(ctx, q)
		return err
	})
	var all []string
	for _, part := range m.parts {
		all = append(all, part.Keys...)
	}
	keys, _ := expand(q, all) // An instance has refused a pattern without a match already.
	return keys, err
}

// Read implements [Source].
func (m *Merged) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return stream(func(emit func(sample.Event) error) error {
		// An instance's persistence is fetched when its keys are asked for, so this has the instances work side by side.
		if _, err := m.Keys(ctx, q); err != nil {
			return err
		}
		return each(m.combine(ctx, q, func(_ int, part *Part) events { return part.Source.Read(ctx, q) }), emit)
	})
}

// Last implements [Source].
func (m *Merged) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	lists := make([][]sample.Event, len(m.parts))
	err := m.ask(ctx, func(i int, part *Part) (err error) {
		lists[i], err = part.Source.Last(ctx, q, n)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newest(m.combine(ctx, q, func(i int, _ *Part) events { return listed(lists[i], nil) }), n)
}

// combine merges the events of the instances. Where one fails, the rest of the span is its unread gap.
func (m *Merged) combine(ctx context.Context, q sample.Query, eventsOf func(i int, part *Part) events) events {
	var streams []events
	for i, part := range m.parts {
		streams = append(streams, stream(func(emit func(sample.Event) error) error {
			reached := q.From
			if part.Err == nil {
				for e, err := range eventsOf(i, part) {
					if err != nil {
						part.Err = err
						break
					}
					e.Instance = part.Instance
					reached = e.At
					if err := emit(e); err != nil {
						return err
					}
				}
			}
			if part.Err == nil {
				return nil
			}
			if err := m.reportFailures(ctx); err != nil {
				return err
			}
			unread := sample.Gap{From: reached, To: q.To, Cause: sample.Unread, Reason: part.Err.Error()}.Event("")
			unread.Instance = part.Instance
			return emit(unread)
		}))
	}
	return inTimeOrder(streams...)
}

// inTimeOrder merges streams that are each in order. Of events with one time, the earlier stream's come first.
func inTimeOrder(streams ...events) events {
	if len(streams) == 1 {
		return streams[0]
	}
	return stream(func(emit func(sample.Event) error) error {
		var waiting queue
		defer waiting.close()
		for _, s := range streams {
			if err := waiting.add(s); err != nil {
				return err
			}
		}
		return waiting.emitAll(emit)
	})
}

// A queue holds the next event of each of several streams, and gives the oldest first.
type queue struct {
	// cursors has the one with the oldest event last, where it is cheapest to take.
	cursors []*cursor
	added   int
}

// A cursor is a stream whose next event has been read ahead.
type cursor struct {
	event sample.Event
	order int // breaks ties
	next  func() (sample.Event, error, bool)
	stop  func()
}

// add starts a stream, and reads its first event.
func (q *queue) add(s events) error {
	q.added++
	next, stop := iter.Pull2(s)
	return q.advance(&cursor{order: q.added, next: next, stop: stop})
}

// advance reads a stream's next event, and puts the stream in its place in the queue unless it has ended.
func (q *queue) advance(c *cursor) error {
	event, err, ok := c.next()
	if err != nil || !ok {
		c.stop()
		return err
	}
	c.event = event
	place, _ := slices.BinarySearchFunc(q.cursors, c, func(a, b *cursor) int { return cmp.Or(b.event.At.Compare(a.event.At), b.order-a.order) })
	q.cursors = slices.Insert(q.cursors, place, c)
	return nil
}

// emitUpTo passes on the events that are not newer than a time.
func (q *queue) emitUpTo(at time.Time, emit func(sample.Event) error) error {
	for len(q.cursors) > 0 {
		last := len(q.cursors) - 1
		oldest := q.cursors[last]
		if oldest.event.At.After(at) {
			return nil
		}
		if err := emit(oldest.event); err != nil {
			return err
		}
		q.cursors = q.cursors[:last]
		if err := q.advance(oldest); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) emitAll(emit func(sample.Event) error) error {
	endOfTime := time.Unix(1<<62, 0)
	return q.emitUpTo(endOfTime, emit)
}

// close ends the streams that have not been read to their end.
func (q *queue) close() {
	for _, c := range q.cursors {
		c.stop()
	}
}
