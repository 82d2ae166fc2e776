package recorder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// Follow tries until the instance can be followed or ctx ends, and tells failed of each failure.
// A pattern that matches nothing there is left out, and returned. With strict, an instance
// that answers the first try must have all that is asked.
func (i Instance) Follow(ctx context.Context, patterns []string, strict bool, failed func(error)) (f *aimx.Follower, unmatched []string, err error) {
	const soon, later = time.Second, 30 * time.Second
	for left := patterns; ; {
		f, err := i.Client.Follow(ctx, left...)
		pause := soon
		switch e, _ := errors.AsType[*aimx.Error](err); {
		case err == nil:
			return f, unmatched, nil
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case aimx.Is(err, aimx.Unreachable) || aimx.Is(err, aimx.Timeout):
		case strict:
			return nil, nil, Refusal(worded(err))
		case aimx.Is(err, aimx.NotFound) && len(left) > 1 && slices.Contains(left, e.Key):
			left, unmatched = slices.DeleteFunc(slices.Clone(left), func(p string) bool { return p == e.Key }), append(unmatched, e.Key)
			continue
		default:
			pause = later
		}
		failed(worded(err))
		left, unmatched, strict = patterns, nil, false
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// ErrRefused is the cause when what was asked for is wrong, and nothing has begun.
var ErrRefused = errors.New("refused")

// Refusal gives an error the cause [ErrRefused].
func Refusal(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e.Because(ErrRefused)
	}
	return err
}

func worded(err error) error {
	e, ok := errors.AsType[*aimx.Error](err)
	if !ok || e.Code != aimx.NotFound {
		return err
	}
	hinted := *e
	return hinted.WithHint("%s", fault.Suggest(e.Key, e.Known, "records"))
}

// Shortfalls words what a follower leaves out or may miss, a line for each cause.
func Shortfalls(coverage aimx.Coverage, unmatched []string) (lines []string) {
	const mostLines, mostKeys = 8, 8
	for _, pattern := range unmatched {
		lines = append(lines, fmt.Sprintf("no record matches %q", pattern))
	}
	skipped := slices.Sorted(maps.Keys(coverage.Skipped))
	for _, key := range skipped[:min(len(skipped), mostLines)] {
		lines = append(lines, fmt.Sprintf("%s is left out: %v", key, coverage.Skipped[key]))
	}
	if len(skipped) > mostLines {
		lines = append(lines, "so are "+fault.Join(skipped[mostLines:], mostKeys))
	}
	if len(coverage.Polled) > 0 {
		lines = append(lines, "these are polled, so values that follow each other closely can be missed: "+fault.Join(coverage.Polled, mostKeys))
	}
	return lines
}
