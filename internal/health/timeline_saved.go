package health

import (
	"encoding/json"
	"maps"
	"slices"
)

// saved is what a Timeline needs to go on where another has stopped. It is a stored format.
type saved struct {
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

// Save returns what another Timeline needs, so that it neither repeats an open fault nor forgets it.
func (t *Timeline) Save() json.RawMessage {
	now := saved{State: t.state(), Faults: t.faults, Gaps: t.gaps, Fixed: map[string]json.RawMessage{}, Rhythms: map[string]rhythm{}}
	maps.Copy(now.Fixed, t.saved.Fixed)
	maps.Copy(now.Rhythms, t.saved.Rhythms)
	for _, r := range t.judge.records {
		if !r.isFixed() {
			delete(now.Fixed, r.key)
		} else if r.value != nil {
			now.Fixed[r.key] = r.value
		}
		delete(now.Rhythms, r.key)
		if r.rhythm.givesReadings() {
			now.Rhythms[r.key] = r.rhythm
		}
	}
	text, _ := json.Marshal(now) // Its raw parts and its numbers came as JSON.
	return text
}

// Restore goes on from what Save has returned. Call it before anything else.
func (t *Timeline) Restore(text json.RawMessage) error {
	err := json.Unmarshal(text, &t.saved)
	// Only a file that was edited by hand has null entries.
	t.faults = slices.DeleteFunc(t.saved.Faults, func(f *openFault) bool { return f == nil })
	t.gaps = slices.DeleteFunc(t.saved.Gaps, func(g *openGap) bool { return g == nil })
	// The time between two runs is a gap like any other, and so starts the count of a "for" again.
	t.saved.State = t.saved.State.Clone()
	for _, record := range t.saved.State.Records {
		maps.DeleteFunc(record.Conditions, func(_ string, c ConditionState) bool { return !c.IsFault })
	}
	return err
}
