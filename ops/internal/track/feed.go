// Package track remembers what looks at an instance have shown of its records: since when each is
// silent, at what pace it usually flows, and since when its fields have stood still. A [Store]
// keeps that between calls and, in a file, between runs.
package track

import (
	"hash/fnv"
	"maps"
	"time"
)

const (
	// fewestValues, over leastFlow or more, make a pace.
	fewestValues = 5
	leastFlow    = 500 * time.Millisecond
	// leastPatience is the pause that any feed may make on a busy network.
	leastPatience = 750 * time.Millisecond
	// weighed is how many values the pace rests on at most, so that it follows a change.
	weighed = 1000
	// After steadyLooks in a row with values, an earlier pause fades.
	steadyLooks = 30
	// slowPeriod is the period from which waiting for the next value is dear.
	slowPeriod = 2 * time.Second
)

// Feed is what is known of one record's values. It is a stored format.
type Feed struct {
	// Seen is the time of the last look. No value came from SilentSince until then, and the last
	// one came at Heard or later. Heard is zero if none is known.
	Seen        time.Time `json:"seen"`
	SilentSince time.Time `json:"silent_since"`
	Heard       time.Time `json:"heard,omitzero"`

	// What the last look read, by which the next tells that values came.
	Count  uint64           `json:"produced_count,omitempty"`
	Stamp  time.Time        `json:"last_update,omitzero"`
	Digest uint64           `json:"digest,omitempty,string"`
	Gauges map[string]Gauge `json:"signals,omitempty"`

	Pace   Pace             `json:"pace,omitzero"`
	Fields map[string]Field `json:"fields,omitempty"`
}

// Pace is how a feed flows when it is well.
type Pace struct {
	// Values came in the time Flowed.
	Values uint64        `json:"values"`
	Flowed time.Duration `json:"flowed_ns"`
	// Pause is the longest silence that was no outage. Span is the shortest time between two looks,
	// well above Pause, that had values: of anything shorter the looks say nothing.
	Pause time.Duration `json:"pause_ns,omitempty"`
	Span  time.Duration `json:"span_ns,omitempty"`
	// Streak counts the looks in a row that found values. Run is the time since the last outage, if it has Lapsed.
	Lapsed bool          `json:"lapsed,omitempty"`
	Streak int           `json:"streak,omitempty"`
	Run    time.Duration `json:"run_ns,omitempty"`
}

// Gauge is an entry of a record's signal_stats.
type Gauge struct {
	Count uint64  `json:"count"`
	Last  float64 `json:"last"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
}

// Field is how long one field has stood still. It holds a digest, so no value is stored.
type Field struct {
	Digest uint64 `json:"digest,string"`
	// Same counts the values in a row that had it, from First until Last.
	Same  int       `json:"same"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Changed is when it was last seen to be something else.
	Changed time.Time `json:"changed,omitzero"`
}

// Digest stands for a text.
func Digest(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // a hash takes all
	return h.Sum64()
}

// Note takes the field's next value, and reports whether it differs from the last.
func (f *Field) Note(text string, at time.Time) (changed bool) {
	digest := Digest(text)
	if f.Same == 0 || digest != f.Digest {
		changed = f.Same > 0
		*f = Field{Digest: digest, First: at, Changed: f.Last}
	}
	f.Same++
	f.Last = at
	return changed
}

// Silence is how long the feed is known to have given nothing, up to the last look.
func (f *Feed) Silence() time.Duration { return max(f.Seen.Sub(f.SilentSince), 0) }

// Observe takes a look at the time now, which found that many values since the last look. The
// newest came between earliest and latest.
func (f *Feed) Observe(now time.Time, values uint64, earliest, latest time.Time) {
	if values > 0 {
		interval := now.Sub(f.Seen)
		// A slow feed that gave all it owed has run until about now, however long ago the last look was.
		if period := f.Pace.Period(); period >= slowPeriod && earliest.Equal(f.Seen) {
			earliest = earliest.Add(time.Duration(min(float64(values-1)*float64(period), float64(interval))))
		}
		f.Pace.learn(f.Silence(), interval, values)
		f.Heard, f.SilentSince = earliest, latest
	}
	f.Seen = now
}

// Skip takes a look that cannot tell what came since the last one.
func (f *Feed) Skip(now time.Time) {
	if now.Equal(f.Seen) { // in a recording, one look goes on where another has ended
		return
	}
	if patience, known := f.Pace.Patience(); !known || f.Silence() < patience {
		f.Pace.notePause(f.Silence())
	}
	f.Seen, f.SilentSince = now, now
}

func (f *Feed) clone() *Feed {
	c := *f
	c.Fields = maps.Clone(f.Fields)
	return &c
}

// Period is the mean time between values, or 0 if too few have been seen.
func (p Pace) Period() time.Duration {
	if p.Values < fewestValues || p.Flowed < leastFlow {
		return 0
	}
	return p.Flowed / time.Duration(p.Values)
}

// Patience is how long a silence is in character, if the pace is known.
func (p Pace) Patience() (patience time.Duration, known bool) {
	return max(5*p.Period(), 3*p.Pause, p.Span*9/10, leastPatience), p.Period() > 0
}

// learn takes a silence, and the interval with values that ended it.
func (p *Pace) learn(silence, interval time.Duration, values uint64) {
	patience, known := p.Patience()
	overdue := known && silence >= patience
	switch {
	case overdue && (!p.Lapsed || p.Streak > 1 || p.Run > 5*patience):
		// An outage must not make the next one look normal.
		p.Lapsed, p.Streak, p.Run = true, 1, 0
		return
	case overdue:
		*p = Pace{} // it hardly flowed between two lapses, so it comes in bursts or has slowed down
	case known && interval > patience && 2*float64(values)*float64(p.Period()) < float64(interval):
		return // it was out for much of the interval
	}
	if silence >= leastPatience {
		p.Streak = 0
	}
	if p.Streak > steadyLooks {
		p.Pause /= 2 // it was an outage after all
	}
	p.notePause(silence)
	if interval > 2*p.Pause && (p.Span == 0 || interval < p.Span) {
		p.Span = interval
	}
	p.Streak++
	p.Values += values
	p.Flowed += silence + interval
	p.Run += silence + interval
	if p.Values > weighed {
		p.Flowed = time.Duration(float64(p.Flowed) * weighed / float64(p.Values))
		p.Values = weighed
	}
}

func (p *Pace) notePause(silence time.Duration) {
	p.Pause = max(p.Pause, silence)
	if p.Span <= 2*p.Pause {
		p.Span = 0
	}
}
