package source

import (
	"context"
	"iter"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// A Row is one row of an earlier step's result, taken apart.
type Row struct {
	// Instance and Key are empty if the row does not name them, and At is zero if it has no time.
	Instance, Key string
	At            time.Time
	// Value and Wrapper are JSON, as in [sample.Event].
	Value, Wrapper string
}

// Rows is the rows of an earlier step as a source. It gives all their records, whatever keys a query names.
type Rows struct {
	// Count is how many rows there are.
	Count int
	// Timed is set if every row has a time. Otherwise the nth row of each record counts as the nth second of 1970.
	Timed bool
	// Keyed is set if some row names its record.
	Keyed bool
	// Earliest and Latest are the times of the oldest and the newest row.
	Earliest, Latest time.Time

	rows  iter.Seq[Row]
	notes fault.Noter
	keys  []string
	// inOrder is set if the rows can be given as they come, without being held and sorted.
	inOrder bool
}

// NewRows looks through the rows, which it must be able to do more than once. It notes what is odd about their times.
func NewRows(ctx context.Context, rows iter.Seq[Row], notes fault.Noter) (*Rows, error) {
	r := &Rows{rows: rows, notes: notes, inOrder: true}
	latest := map[string]time.Time{}
	timed, backwards := 0, 0
	for row := range rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.Count++
		r.Keyed = r.Keyed || row.Key != ""
		previous, seen := latest[row.Key]
		if !seen {
			r.keys = append(r.keys, row.Key)
		}
		latest[row.Key] = row.At
		if row.At.IsZero() {
			continue
		}
		timed++
		if row.At.Before(previous) {
			backwards++
		}
		if timed == 1 || row.At.Before(r.Earliest) {
			r.Earliest = row.At
		}
		r.inOrder = r.inOrder && !row.At.Before(r.Latest)
		r.Latest = timespec.Later(r.Latest, row.At)
	}
	r.Timed = timed == r.Count
	if !r.Timed {
		r.Earliest, r.Latest = position(0), position(r.Count-1)
		r.inOrder = len(r.keys) == 1
	}
	switch {
	case r.Count == 0:
		notes.AddNote(fault.Caveat("there are no rows"))
	case r.Timed && backwards > 0:
		notes.AddNote(fault.Caveat("the rows were put in order of time, since %d came before the one above, as after a sort or a clock that was set back", backwards))
	case !r.Timed && timed > 0:
		notes.AddNote(fault.Caveat("%d of %d rows have no time, so all are taken by position", r.Count-timed, r.Count))
	}
	return r, nil
}

func position(n int) time.Time { return time.Unix(int64(n), 0) }

// Keys returns the keys in the order in which they first appear. It does not fail.
func (r *Rows) Keys(context.Context, sample.Query) ([]string, error) { return r.keys, nil }

// Last implements [Source].
func (r *Rows) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	return newest(r.Read(ctx, q), n)
}

// Read implements [Source].
func (r *Rows) Read(_ context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return stream(func(emit func(sample.Event) error) error {
		rows := r.withTimes()
		if !r.inOrder {
			const rowBytes = 72
			var account memory.Account
			defer account.ReleaseAll()
			if err := account.Reserve(r.Count * rowBytes); err != nil {
				return err
			}
			sorted := slices.AppendSeq(make([]Row, 0, r.Count), rows)
			slices.SortStableFunc(sorted, func(a, b Row) int { return a.At.Compare(b.At) })
			rows = slices.Values(sorted)
		}
		given := 0
		for row := range rows {
			if row.At.Before(q.From) || !q.To.IsZero() && row.At.After(q.To) {
				continue
			}
			given++
			if err := emit(sample.Event{At: row.At, Instance: row.Instance, Key: row.Key, Data: []byte(row.Value), Wrapper: row.Wrapper}); err != nil {
				return err
			}
		}
		if given == 0 && r.Count > 0 {
			r.notes.AddNote(fault.Caveat("no row is in that span: they run from %s to %s", timeText(r.Earliest), timeText(r.Latest)))
		}
		return nil
	})
}

// withTimes yields the rows, with their positions as times if they are not timed.
func (r *Rows) withTimes() iter.Seq[Row] {
	if r.Timed {
		return r.rows
	}
	return func(yield func(Row) bool) {
		positions := map[string]int{}
		for row := range r.rows {
			row.At = position(positions[row.Key])
			positions[row.Key]++
			if !yield(row) {
				return
			}
		}
	}
}
