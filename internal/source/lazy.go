package source

import (
	"context"
	"iter"

	"aimpipe/internal/sample"
)

// A Closer is a source that holds something open.
type Closer interface {
	Source
	Close()
}

// Lazy is a source that is opened when it is first used. Opening may have to wait for an instance,
// which a recording can make needless, and which the members of a fleet should do side by side.
type Lazy struct {
	Open func(context.Context) (Closer, error)

	source Closer
	err    error
}

func (l *Lazy) open(ctx context.Context) error {
	if l.source == nil && l.err == nil {
		l.source, l.err = l.Open(ctx)
	}
	return l.err
}

// Keys implements [Source].
func (l *Lazy) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	if err := l.open(ctx); err != nil {
		return nil, err
	}
	return l.source.Keys(ctx, q)
}

// Read implements [Source].
func (l *Lazy) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	if err := l.open(ctx); err != nil {
		return listed(nil, err)
	}
	return l.source.Read(ctx, q)
}

// Last implements [Source].
func (l *Lazy) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	if err := l.open(ctx); err != nil {
		return nil, err
	}
	return l.source.Last(ctx, q, n)
}

// Close closes the source if it was opened.
func (l *Lazy) Close() {
	if l.source != nil && l.err == nil {
		l.source.Close()
	}
}
