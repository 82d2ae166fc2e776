package health

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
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
	saved    Saved
	hasBegun bool
	// early holds the events of records that came before Begin.
	early []sample.Event
	// withHindsight is set under a Backtest, which can take back a change that turns out to be a steady reading.
	withHindsight bool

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

	events []TimelineEvent
}

const (
	nothingKnown = "nothing is known of this time: "
	nothingCame  = "everything, since nothing has come from the instance"
)

// openGap is an event of the kind down or unrecorded that is not over yet.
type openGap struct {
	Event TimelineEvent `json:"event"`
	// until is its end, if that is known in advance.
	until time.Time
}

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

// NewTimeline starts the timeline of an instance. name is the fleet's member, or empty. rules are
// those for that member, and saved may be empty.
func NewTimeline(name string, rules expect.Rules, saved Saved) *Timeline {
	saved = saved.clone()
	judge := &Judge{options: Options{Rules: rules}, continuous: true}
	return &Timeline{name: name, judge: judge, saved: saved, faults: saved.Faults, gaps: saved.Gaps}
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

func (t *Timeline) addInstanceGap(event sample.Event) {
	gap := *event.Gap
	t.advanceBefore(gap.From)
	switch gap.Cause {
	case sample.Missed:
		t.judge.AddEvent(event)
	case sample.Restarted:
		t.tellRestart(gap.From)
	case sample.Down:
		t.openGap(gap, TimelineEvent{Kind: KindDown, Severity: Critical, Message: "the instance does not answer: " + gap.Reason})
	default:
		t.openGap(gap, TimelineEvent{Kind: KindUnrecorded, Message: nothingKnown + gap.Reason})
	}
	t.advanceBefore(event.At)
}

// openGap stops the judging. A live gap comes a second time with its end, and is then only given that.
func (t *Timeline) openGap(gap sample.Gap, event TimelineEvent) {
	for _, open := range t.gaps {
		if open.Event.Kind == event.Kind {
			open.until = timespec.Later(open.until, gap.To)
			return
		}
	}
	for _, r := range t.judge.records {
		t.judge.loseTrackOf(r, gap.From)
	}
	t.judgeIfChanged()
	t.restartIsTold = false
	event.At = TimeOf(gap.From)
	t.gaps = append(t.gaps, &openGap{Event: t.emit(event), until: gap.To})
}

// endOpenGaps takes a sign of life. It ends a gap whose end was not given, such as one that an earlier run saved.
func (t *Timeline) endOpenGaps(at time.Time) {
	for _, gap := range t.gaps {
		if gap.until.IsZero() && at.Sub(gap.Event.At.Time) >= time.Millisecond {
			gap.until = at
		}
	}
	t.closeGapsUpTo(at)
}

func (t *Timeline) closeGapsUpTo(now time.Time) {
	if len(t.gaps) == 0 {
		return
	}
	t.gaps = slices.DeleteFunc(t.gaps, func(gap *openGap) bool {
		if gap.until.IsZero() || gap.until.After(now) {
			return false
		}
		message := "the instance answers again"
		if gap.Event.Kind == KindUnrecorded {
			message = "the instance is seen again"
		}
		t.emitResolved(gap.Event, gap.Event.Kind, gap.until, message)
		t.returnedAt = timespec.Later(t.returnedAt, gap.until)
		for _, r := range t.judge.records {
			r.resumeAt(gap.until)
		}
		return true
	})
	if t.canJudge() {
		t.judgeAt(timespec.Later(t.now, t.returnedAt))
	}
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
	assessed := t.trackFindings(now)
	if t.judge.forgetEndedFaults(now) {
		assessed = t.trackFindings(now) // they have been told, and may have hidden others
	}
	t.resolveFaults(assessed)
	t.judge.verdictChanged = false
	t.judgedAt = now
	t.due = t.nextDeadline()
}

func (t *Timeline) trackFindings(now time.Time) *assessment {
	assessed := t.judge.assess(now)
	open := map[faultKey]*openFault{}
	for _, told := range t.faults {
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
		for _, s := range told.Subjects {
			next = earliest(next, t.ifUnjudged(s.resolvesAt()))
		}
	}
	return next
}

// deadlineOf returns when a record will be at fault if no value comes, or zero.
func (t *Timeline) deadlineOf(r *recordEvidence) (next time.Time) {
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
	if r.hasStopped(t.judgedAt) {
		return earliest(next, t.ifUnjudged(t.judge.missedAt(r)))
	}
	return earliest(next, r.stoppedAt())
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

func (t *Timeline) emitResolved(began TimelineEvent, finding string, at time.Time, message string) {
	t.emit(TimelineEvent{At: TimeOf(at), Kind: KindResolved, RecordKey: began.RecordKey, Field: began.Field, Severity: began.Severity, Finding: finding,
		Message: message + " after " + timespec.FormatLength(max(TimeOf(at).Sub(began.At.Time), 0)), Began: began.At, Also: began.Also, ended: &began})
}

// SetExpectations replaces the rules, and holds each record's present value to the new ones.
// A fault whose expectation is gone is resolved, and the others stay open.
// It reports whether they differ from the present ones.
func (t *Timeline) SetExpectations(rules expect.Rules) (haveChanged bool) {
	if slices.Equal(t.judge.options.Rules, rules) {
		return false
	}
	t.judge.setRules(rules, t.now)
	t.judge.verdictChanged = true
	return true
}

// OpenEvent is an event that is not over, and the time at which it was found. That is later than its At by
// the "every" or the "for" of its expectation.
type OpenEvent struct {
	Event  TimelineEvent
	Raised time.Time
}

// Open returns the events that are not over. An instance that is down hides its records' faults.
func (t *Timeline) Open() (events []OpenEvent) {
	for _, gap := range t.gaps {
		if gap.Event.Kind == KindDown {
			return []OpenEvent{{gap.Event, gap.Event.At.Time}}
		}
	}
	for _, told := range t.faults {
		events = append(events, OpenEvent{told.Event, told.Raised})
	}
	return events
}

// Report gives the present verdict, in which the faults are the open ones.
func (t *Timeline) Report() Report {
	report := NewReport()
	for _, open := range t.Open() {
		report.AddFinding(open.Event.AsFinding())
	}
	report.sortFindings()
	if t.canJudge() {
		assessed := t.judge.assess(t.now)
		report.Findings = append(report.Findings, assessed.remarkFindings()...)
		assessed.addUnjudged(&report)
	} else if report.Status == OK {
		report.AddUnknown(nothingCame)
	}
	return report
}

// AsFinding returns the finding for an event that has a severity.
func (e TimelineEvent) AsFinding() Finding {
	kind := e.Finding
	switch e.Kind {
	case KindDown:
		kind = Unreachable
	case KindRestart, KindChanged:
		kind = e.Kind
	}
	finding := Finding{Severity: e.Severity, Kind: kind, RecordKey: e.RecordKey, Message: e.Message}
	if e.Also != nil {
		finding.Message += "; the fault also shows on " + fault.Join(e.Also, keysShown)
	}
	return finding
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
