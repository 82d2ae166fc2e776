package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// giveUpAfter is how long an instance that has gone is waited for, since it may only be restarting.
const giveUpAfter = 3 * time.Second

// Next is the values that some records are about to have.
type Next struct {
	Start time.Time
	// Coverage is as at the start, and after Read as at the end.
	aimx.Coverage
	instance.Gaps
	// Inexact is set if values may have been lost that Lost does not count.
	Inexact bool
	// Cut is why Read ended early.
	Cut error

	call     *pipeline.Call
	follower *aimx.Follower
	done     bool
}

// Follow starts to collect values. The caller must close the result.
func Follow(c *pipeline.Call, client aimx.Client, names Names) (*Next, error) {
	start := time.Now()
	follower, err := client.Follow(c, names.All...)
	if err != nil {
		return nil, err
	}
	return &Next{Start: start, Coverage: follower.Coverage(), call: c, follower: follower}, nil
}

// Close ends the subscriptions.
func (n *Next) Close() { n.follower.Close() }

// Read hands each value to take, for that long or until take is done.
func (n *Next) Read(total time.Duration, take func(key string, v aimx.Value) (done bool, err error)) error {
	ctx, cancel := context.WithDeadline(n.call, LastMoment(n.call))
	defer cancel()
	start, end, tick := time.Now(), time.After(total), time.Tick(500*time.Millisecond)
	for over := false; !over && !n.done; {
		var cut error
		select {
		case <-n.follower.Ready():
		case <-tick:
			n.call.Progress(min(time.Since(start), total), total)
			now := n.follower.Coverage()
			over = now.Broken != nil && (time.Since(now.Since) > giveUpAfter || aimx.Is(now.Broken, aimx.Limit))
			cut = now.Broken
		case <-end:
			if n.follower.Coverage().Broken == nil {
				n.follower.Check(ctx)
			}
			n.Inexact = n.Inexact || ctx.Err() != nil // the check did not finish
			over, cut = true, n.follower.Coverage().Broken
		case <-ctx.Done():
			over, cut = true, cutShort(ctx, time.Since(start))
		}
		if err := n.drain(take); err != nil {
			return err
		}
		if over && !n.done {
			n.Cut = cut
			n.Inexact = n.Inexact || ctx.Err() != nil
		}
	}
	n.Coverage = n.follower.Coverage()
	return nil
}

func (n *Next) drain(take func(string, aimx.Value) (bool, error)) (err error) {
	events, exact := n.follower.Take(0)
	n.Inexact = n.Inexact || !exact
	for _, e := range events {
		if e.Kind != aimx.Arrived {
			n.Add(n.call, e)
			continue
		}
		n.done, err = take(e.Key, e.Value)
		if n.done || err != nil {
			return err
		}
	}
	return nil
}

func cutShort(ctx context.Context, after time.Duration) error {
	words := Words(series.Length(after))
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("it was cancelled after %s: %w", words, ctx.Err())
	}
	return fault.New(fault.CodeTimeout, "the call's time ran out after %s", words).WithHint("watch for less time, or in a call of its own")
}

// NoteLoss tells how many values were lost.
func (n *Next) NoteLoss() {
	if n.Lost > 0 && n.Inexact {
		n.call.Note("at least %d values were lost", n.Lost)
	} else if n.Lost > 0 {
		n.call.Note("%d values were lost", n.Lost)
	}
}

// NoteCoverage tells of the records that were left out or followed badly.
func (n *Next) NoteCoverage() {
	if skipped := slices.Sorted(maps.Keys(n.Skipped)); len(skipped) > 0 {
		n.call.Note("left out %s; of the first: %v", fault.Join(skipped, namesShown), n.Skipped[skipped[0]])
	}
	if doubted := slices.Sorted(maps.Keys(n.Doubts)); len(doubted) > 0 {
		n.call.Note("%s: %s", fault.Join(doubted, namesShown), n.Doubts[doubted[0]])
	}
}
