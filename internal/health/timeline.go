package health

import (
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// Timeline judges every value of one instance, for any length of time, and gives what happens as
// events. It asks its Judge only when the verdict can have changed: after a value that begins or
// ends a fault, after a listing, and when a silence or a "for" becomes too long. All of these go by
// the times in the evidence, so the same values give the same events however they are fed.
//
// It is not safe for concurrent use.
type Timeline struct {
	name     string
	judge    *Judge
	coverage aimx.Coverage
	// saved is what an earlier run knew. It stands in for the Judge's state until Begin.
	saved    saved
	hasBegun bool
	// early holds the events of records that came before Begin.
	early []sample.Event
	// withHindsight is set under a Backtest, which can take back a change that turns out to be a steady reading.
	withHindsight bool
	// beforeJudging, if set, may add to what is known of a record.
	beforeJudging func(r *recordEvidence, now time.Time)

	// now is the time of the newest evidence, and judgedAt that of the last verdict.
	now, judgedAt time.Time
	// due is the earliest time at which the verdict may change without new evidence. It is zero if there is none.
	due         time.Time
	lastValueAt time.Time

	faults []*openFault
	// gaps has the times in progress in which nothing is known of the instance, one of each kind at most.
	gaps []*openGap
	// returnedAt is the end of the last of those, if no listing has come since.
	returnedAt time.Time
	// restartIsTold keeps a restart that shows both in the counters and in the values' stamps from being told twice.
	restartIsTold bool
	// restartedAt is the time of the last restart, unless a gap has begun since.
	restartedAt time.Time

	events []TimelineEvent
}

const (
	nothingKnown = "nothing is known of this time: "
	nothingCame  = "everything, since nothing has come from the instance"
)

// NewTimeline starts the timeline of an instance. name is the fleet's member, or empty, and rules are those for that member.
func NewTimeline(name string, rules expect.Rules) *Timeline {
	return &Timeline{name: name, judge: &Judge{options: Options{Rules: rules}, continuous: true, goesOn: true}}
}

// Begin takes an instance's structure and first listing. Call it each time that the instance has been connected to.
func (t *Timeline) Begin(structure Structure, listing Listing) {
	t.advanceBefore(listing.Asked)
	for _, gap := range t.gaps {
		// A machine without a battery for its clock starts in the past. A saved outage would then last until the clock had caught up.
		if !t.hasBegun && gap.until.IsZero() {
			gap.until = listing.Asked
		}
	}
	t.endOpenGaps(listing.Asked)
	t.startRun(structure, listing, true)
	early := t.early
	t.early = nil
	for _, event := range early {
		t.AddEvent(event)
	}
}

// startRun goes on from a listing that cannot be compared with the one before it.
func (t *Timeline) startRun(structure Structure, listing Listing, hasReconnected bool) {
	earlier := t.state()
	// Counters also fall when a client resets them. But that leaves the connection up, except on a board.
	mayHaveRestarted := hasReconnected || !t.returnedAt.IsZero() || structure.Traits.Board
	if mayHaveRestarted && t.showsNewRun(listing, earlier) {
		at := listing.Asked
		if !t.returnedAt.IsZero() {
			at = t.returnedAt
		}
		t.tellRestart(at)
	}
	t.returnedAt = time.Time{}
	t.judge.begin(structure, listing, earlier)
	t.judge.SetCoverage(t.coverage, listing.Asked)
	t.judge.verdictChanged = true
	if !t.hasBegun {
		for _, r := range t.judge.records {
			r.rhythm = t.saved.Rhythms[r.key]
		}
	}
	t.hasBegun = true
}

// showsNewRun reports whether a count has fallen, or AimX 1.0 gives another time for the start.
func (t *Timeline) showsNewRun(listing Listing, earlier State) bool {
	return slices.ContainsFunc(listing.Records, func(entry aimx.Record) bool {
		if r := t.judge.byKey[entry.Key]; r != nil && r.hasLastUpdate() && entry.Created.After(r.entry.Created) {
			return true
		}
		was := earlier.Records[entry.Key]
		return was != nil && entry.Counters != nil && entry.Counters.Produced < was.Produced
	})
}

func (t *Timeline) tellRestart(at time.Time) {
	if !t.restartIsTold {
		t.restartIsTold = true
		t.restartedAt = at
		t.judge.verdictChanged = true
		t.emit(TimelineEvent{At: TimeOf(at), Kind: KindRestart, Severity: Warning, Message: "the instance started afresh"})
	}
}

// SetCoverage tells which records are being followed at a time. Call it whenever that may have changed.
func (t *Timeline) SetCoverage(coverage aimx.Coverage, at time.Time) {
	t.coverage = coverage
	t.judge.SetCoverage(coverage, at)
	t.due = t.now // the deadlines must be worked out again
}

// AddListing takes the next listing, after the events that came before it.
func (t *Timeline) AddListing(listing Listing) {
	if !t.hasBegun {
		return
	}
	t.advanceBefore(listing.Asked)
	if !t.returnedAt.IsZero() || t.judge.AddListing(listing) != nil {
		t.startRun(t.judge.structure, listing, false)
		return
	}
	t.restartIsTold = false
	t.judge.verdictChanged = true
	if !t.withHindsight {
		t.judge.forgetLosses() // the present verdict should not mention them for good
	}
}

// AddEvent takes a sample or a gap. Events must come oldest first.
func (t *Timeline) AddEvent(event sample.Event) {
	const maxEarly = 10_000
	if event.Gap != nil && event.Key == "" {
		t.addInstanceGap(event)
		return
	}
	if !t.hasBegun {
		t.early = append(t.early[max(len(t.early)-maxEarly, 0):], event)
		return
	}
	t.advanceBefore(event.At)
	r := t.judge.byKey[event.Key]
	if r == nil {
		return
	}
	if event.Gap == nil {
		t.endOpenGaps(event.At)
		t.lastValueAt = event.At
		t.noteChanges(r, event)
	}
	t.judge.AddEvent(event)
	if r.isAwaited {
		t.judge.verdictChanged = true
	}
	t.due = earliest(t.due, t.deadlineOf(r))
}

// Advance judges up to a time, and returns the events since the last call. That must be a time at
// which the instance is known to have answered. By the wall clock, a hang would pass for silent records.
func (t *Timeline) Advance(aliveAt time.Time) []TimelineEvent {
	t.advanceBefore(aliveAt)
	t.judgeIfChanged()
	return t.takeEvents()
}

func (t *Timeline) takeEvents() []TimelineEvent {
	events := t.events
	t.events = nil
	return events
}

// advanceBefore judges all that happened before a time. The evidence of one instant is judged
// together, since a state in which only a part of it has come never existed.
func (t *Timeline) advanceBefore(next time.Time) {
	isLater := next.After(t.now)
	if isLater {
		t.judgeIfChanged()
	}
	t.closeGapsUpTo(next)
	for t.canJudge() && !t.due.IsZero() && !t.due.After(next) {
		// Values have probably put the deadline off since it was set.
		t.due = t.nextDeadline()
		if !t.due.IsZero() && !t.due.After(next) {
			t.judgeAt(t.due)
		}
	}
	if isLater {
		t.now = next
	}
}

func (t *Timeline) canJudge() bool { return t.hasBegun && len(t.gaps) == 0 }

func (t *Timeline) judgeIfChanged() {
	t.judge.evaluateJoints()
	if t.judge.verdictChanged && t.canJudge() {
		t.judgeAt(timespec.Later(t.now, t.judgedAt))
	}
}

func (t *Timeline) judgeAt(now time.Time) {
	for _, r := range t.judge.records {
		if t.beforeJudging != nil {
			t.beforeJudging(r, now)
		}
		t.judge.holdAgainIfDue(r, now)
		t.noteIfEmpty(r, now)
	}
	assessed := t.trackFindings(now)
	if t.judge.forgetEndedFaults(now) {
		assessed = t.trackFindings(now) // they have been told, and may have hidden others
	}
	t.resolveFaults(assessed)
	if t.resolveOutlived(assessed) {
		t.resolveFaults(t.trackFindings(now))
	}
	t.judge.verdictChanged = false
	t.judgedAt = now
	t.due = t.nextDeadline()
}

func (t *Timeline) trackFindings(now time.Time) *assessment {
	assessed := t.judge.assess(now)
	open := map[faultKey]*openFault{}
	for _, told := range t.faults {
		told.worst = nil
		for _, s := range told.Subjects {
			open[s.Subject] = told
		}
	}
	for _, shown := range assessed.shownFaults() {
		t.trackFinding(shown, open, now)
	}
	return assessed
}

func (t *Timeline) nextDeadline() (next time.Time) {
	for _, r := range t.judge.records {
		next = earliest(next, t.deadlineOf(r))
	}
	for _, told := range t.faults {
		next = earliest(next, t.ifUnjudged(told.easesAt()))
		next = earliest(next, t.ifUnjudged(t.outlivedAt(told)))
		for _, s := range told.Subjects {
			next = earliest(next, t.ifUnjudged(s.resolvesAt()))
		}
	}
	return next
}

// deadlineOf returns when a record will be at fault if no value comes, or zero.
func (t *Timeline) deadlineOf(r *recordEvidence) time.Time {
	next := earliest(t.ifUnjudged(r.emptyAt()), t.ifUnjudged(r.holdsAgainAt))
	for _, c := range r.conditions {
		state, isBroken := r.state.Conditions[c.rule.ID]
		if isBroken && !state.IsFault {
			next = earliest(next, t.ifUnjudged(state.BrokenSince.Add(c.rule.For)))
		}
	}
	if !r.seesEveryValue() {
		return next
	}
	for _, rule := range r.rules {
		if rule.Every > 0 {
			next = earliest(next, t.ifUnjudged(r.silentSince().Add(rule.Every+time.Nanosecond)))
		}
	}
	deadline := r.stoppedAt()
	if hasCome(deadline, t.judgedAt) {
		deadline = t.ifUnjudged(t.judge.missedAt(r))
	}
	return earliest(next, deadline)
}

// ifUnjudged returns a deadline that has not been acted on, and otherwise zero.
func (t *Timeline) ifUnjudged(deadline time.Time) time.Time {
	if deadline.After(t.judgedAt) {
		return deadline
	}
	return time.Time{}
}

// earliest returns the earlier of two deadlines, of which a zero one is none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (t *Timeline) emit(event TimelineEvent) TimelineEvent {
	event.Instance = t.name
	t.events = append(t.events, event)
	return event
}

// endOf returns the event that resolves another.
func endOf(began TimelineEvent, finding string, at time.Time, message string) TimelineEvent {
	return TimelineEvent{At: TimeOf(at), Kind: KindResolved, RecordKey: began.RecordKey, Field: began.Field, Severity: began.Severity, Finding: finding,
		Message: message + " after " + timespec.FormatLength(max(TimeOf(at).Sub(began.At.Time), 0)), Began: began.At, Also: began.Also, ended: []TimelineEvent{began}}
}

// SetExpectations replaces the rules, and holds each record's present value to the new ones.
// A fault whose expectation is gone is closed, and the others stay open.
// It reports whether they differ from the present ones.
func (t *Timeline) SetExpectations(rules expect.Rules) (haveChanged bool) {
	if slices.Equal(t.judge.options.Rules, rules) {
		return false
	}
	t.judge.setRules(rules, t.now)
	t.judge.verdictChanged = true
	return true
}

// MisfitOfEdit words an expectation that would take the place of a present one, and that cannot be
// applied to the values in force, as when a field is misspelt. It returns "" if there is none.
func (t *Timeline) MisfitOfEdit(rules expect.Rules) string {
	present := t.judge.options.Rules
	losesRule := slices.ContainsFunc(present, func(rule *expect.Rule) bool { return !hasRule(rules, rule.ID) })
	if !losesRule || !t.hasBegun {
		return ""
	}
	added := slices.DeleteFunc(slices.Clone(rules), func(rule *expect.Rule) bool { return hasRule(present, rule.ID) })
	trial := NewTimeline(t.name, added)
	trial.Begin(t.judge.structure, t.judge.latest)
	for _, r := range t.judge.records {
		// A record that the present rules do not fit either, as a pattern may cover by chance, must not block every edit.
		if r.value != nil && !t.hasUntriedRule(r) {
			trial.judge.AddHeldValue(r.key, r.value, t.now)
		}
	}
	trial.judge.evaluateJoints()
	return trial.Misfit()
}

func hasRule(rules expect.Rules, id string) bool {
	return slices.ContainsFunc(rules, func(rule *expect.Rule) bool { return rule.ID == id })
}
