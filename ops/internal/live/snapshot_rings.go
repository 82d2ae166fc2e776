package live

import (
	"context"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/source"
)

// A ring cannot be peeked, so a snapshot subscribes to it and waits for its next value. A connection
// holds few subscriptions, and a silent ring keeps one for the whole wait. So where there are many
// rings, the counters pick those that have just produced a value.
const (
	// ringsAtOnce stays under the subscriptions that one connection may hold.
	ringsAtOnce = 20
	// ringTurns is for how many waits' time a snapshot goes on starting waits for rings.
	ringTurns = 3
	// firstRecount is the pause before the counters are asked which rings are moving.
	// Each later one is three times as long, since the instance lists every record for it.
	firstRecount = 300 * time.Millisecond
)

// readRings takes the next value of each ring that may have one soon.
func (run snapshotRun) readRings(ctx context.Context, rings []*snapshotEntry) (err error) {
	start, deadline := time.Now(), source.ReadDeadline(run.call)
	await := func(ctx context.Context, ring *snapshotEntry) error {
		wait := min(run.ringWait, time.Until(deadline))
		if wait <= 0 || time.Since(start) >= ringTurns*run.ringWait {
			ring.whyLeft = leftUntried
			return nil
		}
		return run.read(ctx, ring, wait, leftQuiet)
	}
	var atStart map[string]uint64
	if len(rings) > ringsAtOnce {
		atStart, err = run.producedCounts(ctx, 0)
		if err != nil {
			return err
		}
	}
	for pause := firstRecount; len(rings) > ringsAtOnce && len(atStart) > 0; pause *= 3 {
		remaining := min(run.ringWait-time.Since(start), time.Until(deadline)-firstRecount)
		now, err := run.producedCounts(ctx, max(min(pause, remaining), firstRecount))
		if err != nil {
			return err
		}
		var moving, still []*snapshotEntry
		for _, ring := range rings {
			if count, known := now[ring.record.Key]; known && count == atStart[ring.record.Key] {
				ring.whyLeft = leftQuiet // unless a later turn finds a value
				still = append(still, ring)
			} else {
				moving = append(moving, ring)
			}
		}
		if err := forEach(ctx, moving, ringsAtOnce, await); err != nil || pause >= remaining {
			return err
		}
		rings = still
	}
	return forEach(ctx, rings, ringsAtOnce, await)
}

// producedCounts pauses, and then returns how many values each record has had.
// It is empty if the instance has no counters, or no room to list them.
func (run snapshotRun) producedCounts(ctx context.Context, pause time.Duration) (map[string]uint64, error) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	records, err := run.client.Records(ctx)
	if fault.Is(err, fault.CodeLimit) {
		err = nil
	}
	return producedByKey(records), err
}
