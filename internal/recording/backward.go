package recording

import (
	"context"
	"iter"
	"time"

	"aimpipe/internal/sample"
)

// This file serves aimx's reading of the past, until that has moved to internal/source.

// Gap is a time in which values are missing.
type Gap struct {
	From         time.Time `json:"from"`
	To           time.Time `json:"to"`
	Key          string    `json:"record_key,omitempty"`
	Lost         uint64    `json:"lost,omitempty"`
	Cause        string    `json:"cause"`
	Open         bool      `json:"open,omitempty"`
	BetweenFiles bool      `json:"-"`
}

// Page is a stretch of a recording.
type Page struct {
	Values []Value
	Gaps   []Gap
	From   time.Time
}

func gapOf(e sample.Event) Gap {
	return Gap{e.Gap.From, e.Gap.To, e.Key, e.Gap.Lost, e.Gap.Reason, e.Gap.Cause != sample.Missed, e.Gap.Cause == sample.Unrecorded}
}

// Walk gives a span as one page.
func (r *Recording) Walk(ctx context.Context, keys []string, from, to time.Time) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		page := Page{From: timeOf(spanOf(from, to).first)}
		for e, err := range r.Read(ctx, sample.Query{Keys: keys, From: from, To: to}) {
			switch {
			case err != nil:
				yield(Page{}, err)
				return
			case e.Gap != nil:
				page.Gaps = append([]Gap{gapOf(e)}, page.Gaps...)
			default:
				page.Values = append(page.Values, Value{e.Key, e.At, e.Data})
			}
		}
		yield(page, nil)
	}
}

// GapsAt returns the gaps that a time lies in.
func (r *Recording) GapsAt(ctx context.Context, keys []string, at time.Time) (gaps []Gap, err error) {
	if at.IsZero() || at.After(r.End()) {
		at = r.End()
	}
	events, err := r.Gaps(ctx, sample.Query{Keys: append([]string{""}, keys...), From: at, To: at})
	for _, e := range events {
		gaps = append(gaps, gapOf(e))
	}
	return gaps, err
}

// Expect notes if the newest file is of another endpoint.
func (r *Recording) Expect(endpoint string) {
	if own := r.Origins()[0].Endpoint; endpoint != "" && own != endpoint {
		r.note("this may be another instance's past: it was recorded from %.200q", own)
	}
}

// Endpoint returns that of the newest file.
func (r *Recording) Endpoint(context.Context) string { return r.Origins()[0].Endpoint }
