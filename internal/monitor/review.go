package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/notify"
	"aimpipe/internal/timespec"
)

// The findings of the monitor about itself.
const (
	badExpectations    = "bad_expectations"
	uselessExpectation = "useless_expectation"
	recordingPaused    = "recording_paused"
	stateNotSaved      = "state_not_saved"
)

func (m *Monitor) keepReviewing(ctx context.Context) {
	for tick := time.Tick(reviewEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		m.reloadRules()
		m.reviewMisfits()
		m.reviewRecorder()
		m.remind(m.openEvents(), time.Now())
	}
}

// rulesRead is the expectations of each instance, or why there are none.
type rulesRead struct {
	rules []expect.Rules
	err   error
}

func (m *Monitor) readRules() (read rulesRead) {
	for _, instance := range m.config.Instances {
		rules, err := m.config.Rules(instance)
		if err != nil {
			return rulesRead{err: err}
		}
		read.rules = append(read.rules, rules)
	}
	return read
}

// reloadRules acts only on what two reviews in a row have found. An editor may empty the file before it
// writes it, and rules that vanished for that moment would resolve every fault and raise it again.
func (m *Monitor) reloadRules() {
	before, now := m.lastRead, m.readRules()
	m.lastRead = now
	if (before.err == nil) != (now.err == nil) || !slices.EqualFunc(before.rules, now.rules, slices.Equal) {
		return
	}
	if now.err != nil {
		m.raise(badExpectations, health.Warning, "the expectations cannot be read, so the old ones still hold: "+fault.Full(now.err))
		return
	}
	for i, member := range m.members {
		var misfit string
		member.locked(func() { misfit = member.timeline.MisfitOfEdit(now.rules[i]) })
		if misfit != "" {
			m.raise(badExpectations, health.Warning, "the new expectations do not fit, so the old ones still hold: "+member.instance.Prefix()+misfit)
			return
		}
	}
	m.resolve(badExpectations, "the expectations are in order again")
	hasChanged := false
	for i, member := range m.members {
		member.locked(func() { hasChanged = member.timeline.SetExpectations(now.rules[i]) || hasChanged })
	}
	if hasChanged {
		m.config.Say("the expectations have changed, and the new ones hold")
	}
}

// reviewMisfits tells of an expectation that no value fits, such as one with a misspelt field. The
// operator would otherwise take the monitor's silence for good news.
func (m *Monitor) reviewMisfits() {
	for _, member := range m.members {
		var misfit string
		member.locked(func() { misfit = member.timeline.Misfit() })
		if misfit != "" {
			m.raise(uselessExpectation, health.Warning, member.instance.Prefix()+misfit)
			m.hasSeenMisfit = true
			return
		}
	}
	// A misfit that an earlier run has told shows again only with the record's next value.
	const timeForValues = 10 * time.Minute
	if m.hasSeenMisfit || time.Since(m.started) > timeForValues {
		m.resolve(uselessExpectation, "every expectation can be applied")
	}
}

func (m *Monitor) reviewRecorder() {
	if r := m.config.Recorder; r != nil && r.Paused.Load() > 0 {
		m.raise(recordingPaused, health.Critical, "the recording is paused, and values are lost: "+*r.WhyPaused.Load())
		return
	}
	m.resolve(recordingPaused, "the recording goes on")
}

// raise tells of a fault of the monitor itself, unless it is open already. Then only its reminders get the new message.
func (m *Monitor) raise(finding string, severity health.Severity, message string) {
	m.ownMu.Lock()
	defer m.ownMu.Unlock()
	event, isOpen := m.ownFaults[finding]
	if !isOpen {
		event = health.TimelineEvent{At: health.TimeOf(time.Now()), Kind: health.KindFault, Finding: finding, Severity: severity, Message: message}
		m.tell(event, true)
	}
	event.Message = message
	m.ownFaults[finding] = event
}

func (m *Monitor) resolve(finding, message string) {
	m.ownMu.Lock()
	defer m.ownMu.Unlock()
	if began, isOpen := m.ownFaults[finding]; isOpen {
		delete(m.ownFaults, finding)
		m.tell(health.TimelineEvent{At: health.TimeOf(time.Now()), Kind: health.KindResolved, Finding: finding, Severity: began.Severity, Began: began.At, Message: message}, true)
	}
}

func (m *Monitor) openOwnFaults() map[string]health.TimelineEvent {
	m.ownMu.Lock()
	defer m.ownMu.Unlock()
	return maps.Clone(m.ownFaults)
}

func (m *Monitor) openEvents() []health.TimelineEvent {
	open := slices.Collect(maps.Values(m.openOwnFaults()))
	for _, member := range m.members {
		member.locked(func() { open = append(open, member.timeline.Open()...) })
	}
	return open
}

// remind sends what the ledger says is due: reminders of open events, and ends that were held back.
func (m *Monitor) remind(open []health.TimelineEvent, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range open {
		if m.ledger.admitReminder(event, now) {
			m.send(notify.NewReminder(event.InZone(m.config.Zone)))
		}
	}
	for _, end := range m.ledger.calmed(now) {
		m.send(notify.NewMessage(end))
	}
}

// tellOfPause tells of the time since the last run. If that was killed, somebody should know.
func (m *Monitor) tellOfPause() {
	from, to := health.TimeOf(m.earlier.SavedAt), health.TimeOf(time.Now())
	if m.earlier.SavedAt.IsZero() || to.Before(from.Time) {
		return
	}
	event := health.TimelineEvent{At: from, End: to, Kind: health.KindUnrecorded}
	length := timespec.FormatLength(to.Sub(from.Time))
	event.Message = "no monitor ran for " + length
	if m.earlier.Running {
		event.Severity = health.Warning
		event.Message = "the monitor was killed or lost power, and saw nothing for up to " + length
	}
	m.tell(event, m.earlier.Running)
}
