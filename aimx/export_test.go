package aimx

import (
	"context"
	"encoding/json"
	"time"
)

// Glimpse returns the current values of the records that the instance matches with a pattern.
func Glimpse(ctx context.Context, c Client, pattern string) (map[string]json.RawMessage, error) {
	return read(ctx, c, func(s *session) (map[string]json.RawMessage, error) { return s.glimpse(ctx, pattern) })
}

// Age makes what is known of the instance's records an hour older.
func Age(c Client) {
	s := c.pool.ready(c.endpoint)
	age(s.keys)
	age(s.nodes)
	age(s.index)
}

func age[T any](l latest[T]) {
	if kept := l.kept.Load(); kept != nil {
		l.kept.Store(&fetched[T]{kept.value, kept.number, kept.at.Add(-time.Hour)})
	}
}
