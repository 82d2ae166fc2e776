package aimx

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// AimDB answers a query by scanning its whole index, and then ranks every row of the name within
// the span, whatever the limit. Nothing is stored meanwhile. So a span is read in windows, each sized by the last.
const (
	// queryBudget is what one query should take beyond the scan, which no way of asking avoids.
	queryBudget = 100 * time.Millisecond
	// shortScan is that of a table too small for any span to hurt.
	shortScan = 10 * time.Millisecond
	// windowRows is the most that a window should hold. After a stretch without rows, it is guessed
	// from the highest rate seen, which counts as usualRate until there is one, and never as more than highestRate.
	windowRows             = 200_000
	usualRate, highestRate = 100, 1000
	// A window grows or shrinks by at most these factors. After one without rows, it may grow by emptyGrowth.
	fastestGrowth, fastestShrink, emptyGrowth = 8, 0.25, 64
	century                                   = 100 * 365 * 24 * time.Hour
)

// Page is what one window of a history holds.
type Page struct {
	Rows []HistoryRow // oldest first; may be empty
	// From is how far back the history has been read: this page and those before it hold every row from then on.
	From time.Time
	// Last is set once the span or the limit has been reached.
	Last bool
}

func (row HistoryRow) size() int {
	const namesAndTime = 50
	return len(row.Data) + len(row.Name) + namesAndTime
}

// WalkStored reads a record's history page by page, newest first, slowly enough for the application to go
// on storing. It ends after an error, which is [ErrSlowHistory] once a query has been too slow.
func (c Client) WalkStored(ctx context.Context, q Query) iter.Seq2[Page, error] {
	if q.Limit <= 0 {
		q.Limit = math.MaxInt32 // the server has no way to say "all"
	}
	return func(yield func(Page, error) bool) {
		if q.Name == "" {
			rows, _, err := c.query(ctx, q)
			yield(Page{Rows: rows, From: q.From, Last: true}, err)
			return
		}
		w, err := c.startWalk(ctx, q)
		var page Page
		for err == nil && !page.Last {
			page, err = w.next(ctx)
			if err == nil && !yield(page, nil) {
				return
			}
		}
		if err != nil {
			yield(Page{}, err)
		}
	}
}

// walk is a history under way.
type walk struct {
	// rest is what is left to read.
	rest      Query
	client    Client
	pageBytes int
	// scan is the least time that the instance has worked on a query.
	scan time.Duration

	// window is the span of the next query, and pageRows its limit.
	window   time.Duration
	pageRows int
	rate     float64 // the highest seen, in rows a second
	// crowded is set if the millisecond at To has filled a page, and so is asked for by itself.
	crowded bool
}

func (c Client) startWalk(ctx context.Context, q Query) (*walk, error) {
	return read(ctx, c, func(s *session) (*walk, error) {
		const perRow = 60 * time.Millisecond // a little over what 20 values a second need
		w := &walk{rest: q, client: c, pageBytes: s.PageBytes, scan: forever,
			window:   min(max(time.Duration(q.Limit)*perRow, 2*time.Second), time.Minute),
			pageRows: max(2, min(s.PageBytes/2048, 2000))} // rows may be large
		if q.Sparse {
			w.window = century
		}
		if heap := s.FreeHeap(); heap != wire.Unbounded {
			const heapPerByte = 32
			w.pageBytes, w.pageRows = min(w.pageBytes, heap/heapPerByte), 2
		}
		return w, nil
	})
}

func (w *walk) next(ctx context.Context) (Page, error) {
	end := w.rest.To
	if end.IsZero() {
		end = time.Now() // the query stays open, since the instance's clock may be ahead
	}
	q := Query{Name: w.rest.Name, From: end.Add(-w.window).Truncate(time.Millisecond), To: w.rest.To, Limit: min(w.rest.Limit, w.pageRows)}
	if w.crowded {
		q.From, q.Limit = w.rest.To, w.rest.Limit
	}
	// A remainder of up to half a window is not worth another scan.
	last := !q.From.After(w.rest.From) || q.From.UnixMilli() <= 0 || !w.crowded && q.From.Sub(w.rest.From) < w.window/2
	if last {
		q.From = w.rest.From
	}
	rows, took, err := w.client.query(ctx, q)
	if fault.Is(err, fault.CodeLimit) && !errors.Is(err, ErrSlowHistory) && q.Limit > 1 && !w.crowded {
		w.pageRows = max(1, q.Limit/16) // the reply was too large
		return w.next(ctx)
	}
	if err != nil {
		return Page{}, err
	}
	if len(rows) > 0 && !w.rest.To.IsZero() && rows[len(rows)-1].At.After(w.rest.To) {
		return Page{}, wire.Malformed("record.query") // a backend that ignores the end would repeat its page for ever
	}

	page, full := Page{Rows: rows, From: q.From}, len(rows) >= q.Limit
	switch {
	case len(rows) >= w.rest.Limit:
		page.From, page.Last = rows[0].At, true
	case full:
		// The page may have begun inside its oldest millisecond, so the next one takes all of that.
		page.From = rows[0].At.Add(time.Millisecond)
		page.Rows = slices.DeleteFunc(slices.Clone(rows), func(row HistoryRow) bool { return row.At.Before(page.From) })
	default:
		// A backend that ignores the start has given all that it has.
		page.Last = last || len(rows) > 0 && rows[0].At.Before(q.From)
	}
	w.rest.To = page.From.Add(-time.Millisecond)
	w.rest.Limit -= len(page.Rows)
	if !w.crowded {
		w.resize(rows, page.From, full, took)
	}
	w.crowded = full && len(page.Rows) == 0
	return page, nil
}

// resize sets the next window and page from the rows that a query gave back to from, and the time that it took.
func (w *walk) resize(rows []HistoryRow, from time.Time, full bool, took time.Duration) {
	// The headroom is the factor by which the next query may be larger. Only what a query takes beyond
	// the scan grows with its window, but the first query does not show how much of its time that is.
	headroom := float64(wire.HarmfulQuery) / float64(took+1)
	if w.scan < forever {
		headroom = float64(queryBudget) / float64(max(took-w.scan, 1))
	}
	w.scan = min(w.scan, took)
	headroom = max(headroom, fastestShrink)

	seconds := w.window.Seconds() * min(headroom, emptyGrowth)
	if len(rows) > 0 {
		headroom = min(headroom, fastestGrowth)
		if full {
			largest := slices.MaxFunc(rows, func(a, b HistoryRow) int { return a.size() - b.size() })
			w.pageRows = max(1, min(w.pageBytes/largest.size(), int(float64(max(w.pageRows, 256))*headroom)))
		}
		rate := float64(len(rows)) / max(rows[len(rows)-1].At.Sub(from).Seconds(), 0.001)
		w.rate = max(w.rate, rate)
		const spare = 1.5
		seconds = min(w.window.Seconds()*headroom, spare*float64(min(w.rest.Limit, w.pageRows))/rate)
	}
	widest := float64(windowRows) / usualRate
	if w.rate > 0 {
		widest = windowRows / min(w.rate, highestRate)
	}
	if w.scan < shortScan && len(rows) == 0 {
		seconds = math.Inf(1)
	} else if w.scan >= shortScan && !w.rest.From.IsZero() { // an open span would never be finished
		seconds = min(seconds, widest)
	}
	w.window = time.Duration(min(max(seconds, 0.1), century.Seconds()) * float64(time.Second))
}
