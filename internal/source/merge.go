package source

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// Merge makes one source of those of several instances, by their names. Each event has its instance's name.
// An instance that fails becomes an unread gap and makes the result partial. The read fails only if they all do.
func Merge(byInstance map[string]Source, notes fault.Noter) Source {
	return &merged{byInstance: byInstance, names: slices.Sorted(maps.Keys(byInstance)), notes: notes}
}

type merged struct {
	byInstance map[string]Source
	names      []string
	notes      fault.Noter
}

// Keys returns the keys that any of the instances has. The read that follows reports those that fail.
func (m *merged) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	var all []string
	var firstErr error
	for _, name := range m.names {
		keys, err := m.byInstance[name].Keys(ctx, q)
		firstErr = cmp.Or(firstErr, err)
		all = append(all, keys...)
	}
	if all == nil {
		return nil, firstErr
	}
	keys, _ := expand(q, all) // an instance has refused a pattern without a match already
	return keys, nil
}

func (m *merged) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return m.combine(ctx, q, func(s Source) events { return s.Read(ctx, q) })
}

func (m *merged) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	return newest(m.combine(ctx, q, func(s Source) events { return listed(s.Last(ctx, q, n)) }), n)
}

func (m *merged) combine(ctx context.Context, q sample.Query, read func(Source) events) events {
	failures := 0
	var streams []events
	for _, name := range m.names {
		streams = append(streams, stream(func(emit func(sample.Event) error) error {
			reached := q.From
			for e, err := range read(m.byInstance[name]) {
				if err != nil {
					failures++
					if failures == len(m.names) || ctx.Err() != nil {
						return err
					}
					m.notes.AddNote(fault.Partial("%s could not be read: %s", name, fault.Full(err)))
					e = sample.Gap{From: reached, To: q.To, Cause: sample.Unread, Reason: err.Error()}.Event("")
				}
				e.Instance = name
				reached = e.At
				if err := emit(e); err != nil {
					return err
				}
			}
			return nil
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
