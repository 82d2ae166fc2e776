package sim

import (
	"encoding/json"
	"time"
)

// stage is the timing of one source, tap, link or transform, as record.list shows it.
type stage struct {
	Avg   time.Duration `json:"avg_time_ns"`
	Calls int64         `json:"call_count"`
	Index int           `json:"index"`
	Max   time.Duration `json:"max_time_ns"`
	Min   time.Duration `json:"min_time_ns"`
	Name  string        `json:"name,omitempty"`
	Type  string        `json:"stage_type"`
	Total time.Duration `json:"total_time_ns"`
}

// addStage numbers the stages of each type from 0.
func (r *runningRecord) addStage(stageType, name string) *stage {
	added := &stage{Type: stageType, Name: name}
	for _, other := range r.stages {
		if other.Type == stageType {
			added.Index++
		}
	}
	r.stages = append(r.stages, added)
	return added
}

func (s *stage) sample(took time.Duration) {
	if s.Calls == 0 || took < s.Min {
		s.Min = took
	}
	s.Calls++
	s.Total += took
	s.Max = max(s.Max, took)
	s.Avg = s.Total / time.Duration(s.Calls)
}

// gaugeSpec names the numeric field that a tap reports as a signal.
type gaugeSpec struct {
	Signal string `json:"signal"`
	Unit   string `json:"unit"`
}

type gauge struct {
	Count int     `json:"count"`
	Last  float64 `json:"last"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
	Min   float64 `json:"min"`
	gaugeSpec
}

func (g *gauge) sample(value json.RawMessage) {
	if json.Unmarshal(parseObject(value)[g.Signal], &g.Last) != nil {
		return
	}
	g.Count++
	if g.Count == 1 {
		g.Min, g.Max = g.Last, g.Last
	}
	g.Min, g.Max = min(g.Min, g.Last), max(g.Max, g.Last)
	g.Mean += (g.Last - g.Mean) / float64(g.Count)
}

func (r *runningRecord) resetProfile() {
	for _, s := range r.stages {
		*s = stage{Type: s.Type, Name: s.Name, Index: s.Index}
	}
	for _, g := range r.gauges {
		*g = gauge{gaugeSpec: g.gaugeSpec}
	}
}

func (r *runningRecord) resetCounters() {
	r.produced = 0
	r.consumed = 0
	r.dropped = 0
}
