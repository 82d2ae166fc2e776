package sim

import (
	"bytes"
	"encoding/json"
	"time"
)

// A source with Since has a history that is a function of time, so weeks of it cost no memory and
// nothing at the start. Its live values come from the same function, and so continue that history.

func (r *runningRecord) hasComputedHistory() bool { return r.Source != nil && !r.Source.Since.IsZero() }

// timeOf returns when value number n is due, and numberAt the number of the last one that is due by a time.
func (s *Source) timeOf(n int) time.Time { return s.Since.Add(time.Duration(n-1) * s.Period) }

func (s *Source) numberAt(at time.Time) int {
	if at.Before(s.Since) {
		return 0
	}
	return int(at.Sub(s.Since)/s.Period) + 1
}

func (s *Source) valueOf(n int) json.RawMessage {
	if n < 1 {
		return nil
	}
	return s.Value(n, s.timeOf(n))
}

// reports says whether the source gives a value, if the one a period before it was previous.
func (s *Source) reports(value, previous json.RawMessage) bool {
	return value != nil && (!s.OnChange || !bytes.Equal(value, previous))
}

// resumeSource gives the record the value that is in force, and then the later ones as they fall due.
func (in *Instance) resumeSource(r *runningRecord, timing *stage) {
	source := r.Source
	n := source.numberAt(in.clock.time())
	var previous json.RawMessage
	var tick func()
	tick = func() {
		value := source.valueOf(n)
		if source.reports(value, previous) {
			if r.tally.Produced > 0 {
				timing.sample(in.clock.now - r.last.Stamp)
			}
			r.tally.Produced++
			r.push(value, in.clock.now)
		}
		previous = value
		n++
		in.clock.after(max(source.timeOf(n).Sub(in.clock.time()), 0), tick)
	}
	in.clock.after(0, tick)
}

// newestComputed returns the newest values of such a record in a span, newest first.
func (in *Instance) newestComputed(r *runningRecord, start, end, limit uint64) (found []storedValue) {
	source := r.Source
	last := in.clock.time()
	if end < uint64(last.UnixMilli()) {
		last = time.UnixMilli(int64(end) + 1).Add(-time.Nanosecond)
	}
	n := source.numberAt(last)
	for value := source.valueOf(n); n >= 1 && uint64(len(found)) < limit; n-- {
		millis := uint64(source.timeOf(n).UnixMilli())
		if millis < start {
			break
		}
		previous := source.valueOf(n - 1)
		if source.reports(value, previous) {
			found = append(found, storedValue{r.Persist, r, r.show(stamped{Value: value}, viaTree).Value, millis})
		}
		value = previous
	}
	return found
}
