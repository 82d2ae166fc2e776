package monitor

import (
	"slices"

	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/notify"
)

// Status is what a monitor knows at one moment.
type Status struct {
	Verdict check.Verdict
	// Readings go by the instances' names in Verdict, and Queues by the receivers' names.
	Readings map[string][]health.Reading
	Queues   map[string]notify.Status
	// OwnFaults has each finding that the monitor can make about itself, and whether it is open.
	OwnFaults map[string]bool
}

// Status asks no instance, and so never waits for one.
func (m *Monitor) Status() Status {
	status := Status{Readings: map[string][]health.Reading{}, Queues: map[string]notify.Status{}, OwnFaults: map[string]bool{}}
	for _, member := range m.members {
		subject, readings := member.status()
		status.Verdict.Instances = append(status.Verdict.Instances, subject)
		status.Readings[subject.Name] = readings
	}
	status.Verdict = status.Verdict.Summarized()
	for name, queue := range m.queues {
		status.Queues[name] = queue.Status()
	}
	open := m.openOwnFaults()
	for _, finding := range []string{badExpectations, uselessExpectation, recordingPaused, stateNotSaved} {
		_, status.OwnFaults[finding] = open[finding]
	}
	return status
}

func (s *member) status() (check.Subject, []health.Reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	subject := check.Subject{Name: labelOf(s.instance), Report: s.timeline.Report()}
	if slices.ContainsFunc(subject.Findings, func(f health.Finding) bool { return f.Kind == health.Unreachable }) {
		subject.Up = new(false)
	} else if s.isUp {
		subject.Up = new(true)
		subject.Records = s.timeline.Records()
	}
	return subject, s.timeline.Readings()
}
