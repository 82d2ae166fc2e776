package aimx

import (
	"maps"
	"time"

	"aimpipe/aimx/internal/wire"
)

const (
	// clockPeriod is how often the estimate of an instance's start is renewed, so that it follows a clock that drifts.
	clockPeriod = 10 * time.Second
	// maxDrift is the share by which an instance's clock may be slow, as that of a microcontroller without a crystal is.
	maxDrift = 0.02
	// stampRace is how far a record's stamps may go back without a restart. Two threads that write
	// one record at once can store their values in another order than that of their stamps.
	stampRace = 20 * time.Millisecond
	// maxSendDelay is the longest that a value of AimX 1.0 is believed to have been on its way.
	maxSendDelay = 5 * time.Second
)

// Stamps has the last stamp of each record, which counts from the instance's start. Only AimX 4.0 gives them.
type Stamps map[string]time.Duration

// instanceClock works out when values were written. Their times of arrival would bunch up the values
// of a burst or a backlog, so it uses the times that the instance gives, where it does.
//
// A stamp of AimX 4.0 counts from the instance's start, and the wire does not say when that was. Each
// value's arrival less its stamp is that start plus the value's delay, so the earliest is the best estimate.
type instanceClock struct {
	// start and previousStart are the best estimates of this period and of the one before. The earlier
	// period is kept however old it is, since after a stall all that arrives is late.
	// It only moves on by as much as the instance's clock may have lost meanwhile.
	start, previousStart time.Time
	periodBegan          time.Time
	// stamps has each record's last stamp since the instance was last out of sight, and earlierStamps those from before.
	stamps, earlierStamps Stamps
}

func newInstanceClock() instanceClock {
	return instanceClock{stamps: Stamps{}, earlierStamps: Stamps{}}
}

// date returns the time of a value that has just arrived, and whether its stamp shows that the instance has restarted.
// A socket does not outlast its instance, so there a stamp that goes back on one connection is only a writer that was held up.
func (c *instanceClock) date(update wire.Update, arrival time.Time, restartsUnseen bool) (at time.Time, restarted bool) {
	if !update.Stamp.Known {
		if delay := arrival.Sub(update.Sent); delay > 0 && delay < maxSendDelay {
			return arrival.Add(-delay), false
		}
		return arrival, false
	}
	stamp := update.Stamp.SinceStart
	last, heardSince := c.stamps[update.Key]
	if !heardSince {
		last = c.earlierStamps[update.Key]
	}
	restarted = stamp < last-stampRace && (restartsUnseen || !heardSince)
	if restarted {
		*c = newInstanceClock()
	}
	c.stamps[update.Key] = stamp
	// A current value may be days old. It is dated when following began, like those of the other versions.
	if update.FromBefore {
		return arrival, restarted
	}
	estimate := arrival.Add(-stamp)
	if c.start.IsZero() {
		c.previousStart, c.start = estimate, estimate
		c.periodBegan = arrival
	}
	if overdue := arrival.Sub(c.periodBegan) - clockPeriod; overdue > 0 {
		c.previousStart = c.start.Add(time.Duration(maxDrift * float64(overdue)))
		c.start, c.periodBegan = estimate, arrival
	}
	if estimate.Before(c.start) {
		c.start = estimate
	}
	// The time is counted back from the arrival, so that it follows this machine's clock if that is set.
	delay := max(estimate.Sub(c.start), estimate.Sub(c.previousStart))
	return arrival.Add(-delay), restarted
}

// reset forgets when the instance started, since it may have restarted unnoticed.
func (c *instanceClock) reset() {
	maps.Copy(c.earlierStamps, c.stamps)
	*c = instanceClock{stamps: Stamps{}, earlierStamps: c.earlierStamps}
}
