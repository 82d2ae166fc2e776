package aimx

import (
	"context"
	"encoding/json"
)

// Glimpse returns the current values of the records that the instance matches with a pattern.
func Glimpse(ctx context.Context, c Client, pattern string) (map[string]json.RawMessage, error) {
	return read(ctx, c, func(s *session) (map[string]json.RawMessage, error) { return s.glimpse(ctx, pattern) })
}
