package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// A download is the histories that one query asks for. AimDB gives the newest rows first, so they
// are all fetched before the first event is given. A download that is cut short has the newest part.
type download struct {
	query sample.Query
	// limit is how many of each record's newest rows are wanted, or 0 for all.
	limit     int
	histories []*history
	spool     spool
	// cut is why the download stopped early, and nil if it is whole.
	cut error
	// answered is set once the instance has answered a query. Before that, a cut is an error.
	answered bool
}

// A history is what has been fetched of one record.
type history struct {
	// name is what the application persists the key under.
	key, name string
	// sparse is set if the name cannot have many rows.
	sparse bool
	pages  []*io.SectionReader // newest first
	// unreadTo is the end of the part of the span that is still to be fetched, unless the history is whole.
	unreadTo time.Time
	whole    bool
}

// longestSearch is how long a download goes on through windows that hold no rows.
const longestSearch = 20 * time.Second

var errSearchedEnough = errors.New("the search for older values found none for " + longestSearch.String())

// fetch reads histories from the instance. They take turns, so that they have all been read
// equally far back if the download is cut short.
func (d *download) fetch(ctx context.Context, client aimx.Client, histories []*history) error {
	type walk struct {
		*history
		nextPage func() (error, bool)
	}
	var walks []walk
	for _, h := range histories {
		h.unreadTo = cmp.Or(d.query.To, time.Now())
		nextPage, stop := iter.Pull(d.pagesOf(ctx, client, h))
		defer stop()
		walks = append(walks, walk{h, nextPage})
	}
	lastFound := time.Now()
	for len(walks) > 0 && d.cut == nil {
		leastRead := slices.MaxFunc(walks, func(a, b walk) int { return a.unreadTo.Compare(b.unreadTo) })
		pagesBefore := len(leastRead.pages)
		err, more := leastRead.nextPage()
		if d.answered && cutsShort(err) {
			d.cut = err
			break
		}
		if err != nil {
			return err
		}
		d.answered = true
		if leastRead.whole || !more {
			walks = slices.DeleteFunc(walks, func(w walk) bool { return w.history == leastRead.history })
		}
		if len(leastRead.pages) > pagesBefore {
			lastFound = time.Now()
		} else if len(walks) > 0 && time.Since(lastFound) > longestSearch {
			d.cut = errSearchedEnough
		}
	}
	return nil
}

// cutsShort reports whether an error leaves the rows that were fetched before it worth giving.
func cutsShort(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, aimx.ErrSlowHistory) || fault.IsDown(err)
}

// pagesOf fetches and spools one more page of a history for each turn of the sequence.
func (d *download) pagesOf(ctx context.Context, client aimx.Client, h *history) iter.Seq[error] {
	q := aimx.Query{Name: h.name, From: d.query.From, To: d.query.To, Limit: d.limit, Sparse: h.sparse}
	if !q.From.IsZero() {
		// Times are stored to the millisecond and a query rounds down, which would take in a row from before the span.
		q.From = q.From.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	return func(yield func(error) bool) {
		for page, err := range client.WalkStored(ctx, q) {
			if err == nil {
				err = d.keep(h, page)
			}
			if !yield(err) {
				return
			}
		}
	}
}

func (d *download) keep(h *history, page aimx.Page) error {
	h.unreadTo = page.From.Add(-time.Millisecond)
	h.whole = page.Last
	if len(page.Rows) == 0 {
		return nil
	}
	spooled, err := d.spool.add(page.Rows)
	h.pages = append(h.pages, spooled)
	return err
}

// narrowTo drops the histories that a query does not name, if it asks for some of these in the same span. It reports whether it does.
func (d *download) narrowTo(q sample.Query) bool {
	named := slices.DeleteFunc(slices.Clone(d.histories), func(h *history) bool { return !slices.Contains(q.Keys, h.key) })
	isSameSpan := q.From.Equal(d.query.From) && q.To.Equal(d.query.To)
	if !isSameSpan || len(named) != len(q.Keys) || q.Except != nil {
		return false
	}
	d.query, d.histories = q, named
	return true
}

// unreadTo returns the time after which every history is whole, and false if nothing is missing.
func (d *download) unreadTo() (to time.Time, missing bool) {
	for _, h := range d.histories {
		if !h.whole {
			to = timespec.Later(to, h.unreadTo)
			missing = true
		}
	}
	return to, missing
}

// events yields a gap for each history that is not whole, and then the samples.
func (d *download) events() events {
	var gaps []sample.Event
	var samples []events
	// Samples of one millisecond come in the order of their keys, however the query names them.
	byKey := slices.SortedFunc(slices.Values(d.histories), func(a, b *history) int { return cmp.Compare(a.key, b.key) })
	for _, h := range byKey {
		if !h.whole {
			gaps = append(gaps, sample.Gap{From: d.query.From, To: h.unreadTo, Cause: sample.Unread, Reason: d.cut.Error()}.Event(h.key))
		}
		if h.pages != nil {
			samples = append(samples, replay(h.key, h.pages))
		}
	}
	if gaps != nil {
		samples = slices.Insert(samples, 0, listed(gaps, nil))
	}
	return inTimeOrder(samples...)
}
