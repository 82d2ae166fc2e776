package health

import (
	"hash/fnv"
	"maps"
	"time"
)

// State is what a Judge has learnt of an instance, for the next Judge to start from. So a silence
// adds up over several short observations. It is a stored format, and holds no record's value.
type State struct {
	Seen        time.Time               `json:"seen"`
	HasCounters bool                    `json:"counted,omitempty"`
	Records     map[string]*RecordState `json:"records"`
}

// Clone returns a copy that a Judge may change.
func (s State) Clone() State {
	records := make(map[string]*RecordState, len(s.Records))
	for key, original := range s.Records {
		if original == nil {
			continue // only a file that was edited by hand has this
		}
		copied := *original
		copied.Fields = maps.Clone(original.Fields)
		copied.Conditions = maps.Clone(original.Conditions)
		records[key] = &copied
	}
	s.Records = records
	return s
}

// RecordState is what is known of one record's values.
type RecordState struct {
	// Seen is when the record was last observed. No value came from SilentSince until then.
	Seen        time.Time `json:"seen"`
	SilentSince time.Time `json:"silent_since"`
	// Heard is the earliest time at which the last value can have come. It is zero if none is known.
	Heard time.Time `json:"heard,omitzero"`

	// These four are what was last read. By comparing with them, the next observation tells that values came.
	Produced   uint64                `json:"produced_count,omitempty"`
	LastUpdate time.Time             `json:"last_update,omitzero"`
	Digest     uint64                `json:"digest,omitempty,string"`
	Gauges     map[string]GaugeState `json:"signals,omitempty"`

	Pace countedPace `json:"pace,omitzero"`
	// Fields has the fields that must not freeze, by their paths.
	Fields map[string]FieldState `json:"fields,omitempty"`
	// Conditions has the expectations whose holds is broken, by their IDs.
	Conditions map[string]ConditionState `json:"conditions,omitempty"`
}

// GaugeState is a reading of one of the application's gauges.
type GaugeState struct {
	Count uint64  `json:"count"`
	Last  float64 `json:"last"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
}

// FieldState is how long one field has stood still.
type FieldState struct {
	Digest uint64 `json:"digest,string"`
	// Same counts the values in a row that had this digest, from First until Last.
	Same  int       `json:"same"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Changed is when the field was last seen to be something else.
	Changed time.Time `json:"changed,omitzero"`
}

// ConditionState is how long a holds has been broken.
type ConditionState struct {
	BrokenSince time.Time `json:"broken_since"`
	// IsFault is set once it has been broken for the expectation's "for". It then stays until a value clears it.
	IsFault bool `json:"fault,omitempty"`
}

func digest(text string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // a hash never fails
	return hash.Sum64()
}

// add takes the field's next value, and reports whether it differs from the last.
func (f *FieldState) add(text string, at time.Time) (changed bool) {
	next := digest(text)
	if f.Same == 0 || next != f.Digest {
		changed = f.Same > 0
		*f = FieldState{Digest: next, First: at, Changed: f.Last}
	}
	f.Same++
	f.Last = at
	return changed
}

// silence is how long the record is known to have given nothing, up to when it was last observed.
func (s *RecordState) silence() time.Duration { return max(s.Seen.Sub(s.SilentSince), 0) }

// observe notes that this many values came since the record was last observed. The newest of them
// came between earliest and latest.
func (s *RecordState) observe(now time.Time, values uint64, earliest, latest time.Time) {
	// From this period on, a check would have to wait noticeably for the next value.
	const slowPeriod = 2 * time.Second
	if values > 0 {
		interval := now.Sub(s.Seen)
		period := s.Pace.period()
		if period >= slowPeriod && earliest.Equal(s.Seen) {
			// Counters say how many values came, but not when. Assume that they came at the record's
			// usual rate, so that a count which matches that rate makes the last one recent.
			flowed := min(float64(values-1)*float64(period), float64(interval))
			earliest = earliest.Add(time.Duration(flowed))
		}
		s.Pace.learn(s.silence(), interval, values)
		s.Heard = earliest
		s.SilentSince = latest
	}
	s.Seen = now
}

// skipTo notes that nothing can tell what came since the record was last observed.
func (s *RecordState) skipTo(now time.Time) {
	if now.Equal(s.Seen) {
		return // in a recording, one observation goes on where another has ended
	}
	if s.Pace.period() == 0 || s.silence() < s.Pace.maxSilence() {
		s.Pace.addPause(s.silence())
	}
	s.Seen = now
	s.SilentSince = now
}
