// Package source gives the values of records over time, oldest first, wherever they come from.
//
// [Stored] asks an instance for its history, and [HistoryFile] reads the same from its SQLite file.
// [Recording] reads MCAP files, [Live] waits for the next values, and [Rows] holds the result of an
// earlier step. [Fallback] and [Merge] make one source of several.
//
// A source that cannot read all that was asked gives an unread gap, and makes the note that marks
// the result as partial. It also counts the memory that it holds, so its caller counts only its own.
package source

import (
	"context"
	"iter"
	"slices"
	"time"

	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// A Source gives the events of records. It serves one goroutine at a time.
type Source interface {
	// Keys returns the records that a query stands for, in the order in which it names them.
	// A record that is named by its key is among them even if it has no value in the span.
	Keys(ctx context.Context, q sample.Query) ([]string, error)
	// Read yields the events of the span, oldest first across all records. A part of the span that
	// could not be read is a gap. It ends after an error.
	Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error]
	// Last returns the newest n samples of each record within the span, oldest first, with the gaps
	// in which newer ones may be missing. With a zero From and an n of 1, these are the values in
	// force at To, however old they are.
	Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error)
}

// events is what [Source.Read] returns.
type events = iter.Seq2[sample.Event, error]

// namesShown is how many records a note names before it counts the rest.
const namesShown = 6

// eventBytes is what a kept event costs beyond its value's text.
const eventBytes = 128

// ReadDeadline is when a read must stop, so that its result still reaches the later steps and the
// answer before ctx ends. It is far off if ctx has no deadline.
func ReadDeadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline.Add(-min(time.Second, time.Until(deadline)/4))
	}
	return time.Now().AddDate(1, 0, 0)
}

// stream makes events of a function that passes each one to emit. Once the reader has had enough,
// emit returns an error, which produce must return.
func stream(produce func(emit func(sample.Event) error) error) events {
	return func(yield func(sample.Event, error) bool) {
		stopped := false
		err := produce(func(e sample.Event) error {
			if !yield(e, nil) {
				stopped = true
				return context.Canceled
			}
			return nil
		})
		if err != nil && !stopped {
			yield(sample.Event{}, err)
		}
	}
}

// each passes the events to take, up to the first error of either.
func each(all events, take func(sample.Event) error) error {
	for e, err := range all {
		if err != nil {
			return err
		}
		if err := take(e); err != nil {
			return err
		}
	}
	return nil
}

// listed makes events of what [Source.Last] has returned.
func listed(list []sample.Event, err error) events {
	return stream(func(emit func(sample.Event) error) error {
		for _, e := range list {
			if err := emit(e); err != nil {
				return err
			}
		}
		return err
	})
}

// newest reads all the events, and keeps the gaps and the last n samples of each record.
func newest(all events, n int) ([]sample.Event, error) {
	var account memory.Account
	defer account.ReleaseAll()
	var kept []sample.Event
	// The older samples are dropped whenever the list has doubled, which keeps the work linear.
	const shortestTrimmed = 256
	trimAt := shortestTrimmed
	err := each(all, func(e sample.Event) error {
		if len(kept) == trimAt {
			kept = dropOlder(kept, n, &account)
			trimAt = max(2*len(kept), shortestTrimmed)
		}
		kept = append(kept, e)
		return account.Reserve(len(e.Data) + eventBytes)
	})
	if err != nil {
		return nil, err
	}
	return dropOlder(kept, n, &account), nil
}

// dropOlder removes all but the last n samples of each record, and gives their memory back.
func dropOlder(list []sample.Event, n int, account *memory.Account) []sample.Event {
	type record struct{ instance, key string }
	left := map[record]int{}
	for _, e := range list {
		if e.Gap == nil {
			left[record{e.Instance, e.Key}]++
		}
	}
	return slices.DeleteFunc(list, func(e sample.Event) bool {
		of := record{e.Instance, e.Key}
		if e.Gap != nil || left[of] <= n {
			return false
		}
		left[of]--
		account.Release(len(e.Data) + eventBytes)
		return true
	})
}

func timeText(t time.Time) string { return timespec.Format(t, nil) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
