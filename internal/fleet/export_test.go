package fleet

import (
	"context"
	"sync/atomic"
	"testing"

	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
)

// CountOpens counts the recordings that are opened until the test ends.
func CountOpens(t *testing.T) *atomic.Int64 {
	opens := new(atomic.Int64)
	openFiles = func(ctx context.Context, path string, notes fault.Noter) (*recording.Recording, error) {
		opens.Add(1)
		return recording.Open(ctx, path, notes)
	}
	t.Cleanup(func() { openFiles = recording.Open })
	return opens
}
