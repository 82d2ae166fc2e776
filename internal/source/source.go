// Package source gives the values of records over time, oldest first, wherever they come from.
package source

import (
	"context"
	"iter"

	"aimpipe/internal/sample"
)

// A Source gives the events of records. It serves one goroutine at a time.
type Source interface {
	// Keys returns the records that a query stands for, in the order in which it names them.
	// A record is among them even if it has no value in the span.
	Keys(ctx context.Context, q sample.Query) ([]string, error)
	// Read yields the events of the span, oldest first across all records. A part of the span that
	// could not be read is a gap. It ends after an error.
	Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error]
	// Last returns the newest n samples of each record within the span, oldest first, and the gaps
	// that come after the oldest of them. With a zero From and an n of 1 these are the values in
	// force at To, however old they are.
	Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error)
}
