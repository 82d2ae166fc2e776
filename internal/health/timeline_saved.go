package health

import (
	"encoding/json"
	"maps"
)

// Saved is what a Timeline needs to go on where another has stopped. It is a stored format.
type Saved struct {
	State  State        `json:"state"`
	Faults []*openFault `json:"faults,omitempty"`
	Gaps   []*openGap   `json:"gaps,omitempty"`
	// Fixed has the last value of each fixed record, so that a change in between is noticed.
	Fixed map[string]json.RawMessage `json:"fixed,omitempty"`
	// Rhythms has the steady records.
	Rhythms map[string]rhythm `json:"rhythms,omitempty"`
}

func (t *Timeline) state() State {
	if !t.hasBegun {
		return t.saved.State
	}
	return t.judge.State()
}

// Save returns a copy of what another Timeline needs, so that it neither repeats an open fault nor forgets it.
func (t *Timeline) Save() Saved {
	saved := Saved{State: t.state(), Faults: t.faults, Gaps: t.gaps, Fixed: t.saved.Fixed, Rhythms: t.saved.Rhythms}
	saved = saved.clone()
	for _, r := range t.judge.records {
		if !r.isFixed() {
			delete(saved.Fixed, r.key)
		} else if r.value != nil {
			saved.Fixed[r.key] = r.value
		}
		delete(saved.Rhythms, r.key)
		if r.rhythm.isSteady() {
			saved.Rhythms[r.key] = r.rhythm
		}
	}
	return saved
}

// clone leaves out the null entries that only a file edited by hand has.
func (s Saved) clone() Saved {
	copied := Saved{State: s.State.Clone(), Fixed: map[string]json.RawMessage{}, Rhythms: map[string]rhythm{}}
	maps.Copy(copied.Fixed, s.Fixed)
	maps.Copy(copied.Rhythms, s.Rhythms)
	for _, told := range s.Faults {
		if told != nil {
			copied.Faults = append(copied.Faults, told.clone())
		}
	}
	for _, gap := range s.Gaps {
		if gap != nil {
			copied.Gaps = append(copied.Gaps, &openGap{Event: gap.Event})
		}
	}
	return copied
}
