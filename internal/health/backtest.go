package health

import (
	"slices"
	"time"

	"aimpipe/internal/sample"
)

// Backtest is a Timeline over a span of the past. It gives each fault once, with its end, and keeps
// within bounded memory by counting what happens very often.
type Backtest struct {
	*Timeline
	// from is the start of the span, and evidenceFrom that of the evidence.
	from, evidenceFrom time.Time
	// maxRows says how many like events of a record are listed. More than that become one row.
	maxRows int
	groups  map[rowKind]*rowGroup
	order   []*rowGroup
	// outage is the latest gap of the whole instance. recordGaps has the rows for the gaps of single records
	// that began at the latest instant, since an outage that explains them may yet come at that instant.
	outage     sample.Gap
	recordGaps []TimelineEvent
}

// rowKind is what like events have in common.
type rowKind struct {
	kind, finding, instance, key, field string
	severity                            Severity
}

// rowKindOf takes the changes of a record for alike whatever their fields, but not its faults.
func rowKindOf(e TimelineEvent) rowKind {
	kind := rowKind{kind: e.Kind, finding: e.Finding, instance: e.Instance, key: e.RecordKey}
	if e.Kind == KindFault {
		kind.field = e.Field
		kind.severity = e.Severity
	}
	return kind
}

type rowGroup struct {
	// rows is emptied once there are too many, and the tally then stands for them.
	rows  []TimelineEvent
	tally tally
}

// NewBacktest starts a backtest of the span that begins at from. Evidence from before then may be
// given, so that a fault which had begun is known; events that were over by then are left out.
func NewBacktest(name string, options Options, from time.Time, maxRows int) *Backtest {
	timeline := NewTimeline(name, nil)
	timeline.judge.options = options
	timeline.withHindsight = true
	return &Backtest{Timeline: timeline, from: TimeOf(from).Time, maxRows: maxRows, groups: map[rowKind]*rowGroup{}}
}

// Begin is [Timeline.Begin].
func (b *Backtest) Begin(structure Structure, listing Listing) {
	b.evidenceFrom = earliest(b.evidenceFrom, listing.Asked)
	b.Timeline.Begin(structure, listing)
}

// NeededOf returns those of the keys whose values a diagnosis needs. Until the instance has been described, that may be any.
func (b *Backtest) NeededOf(keys []string) []string {
	if !b.hasBegun {
		return keys
	}
	return slices.DeleteFunc(b.judge.KeysToFollow(), func(key string) bool { return !slices.Contains(keys, key) })
}

// MayBeSensor reports whether a record has given too few values to show that its changes are not just readings.
func (b *Backtest) MayBeSensor(key string) bool {
	r := b.judge.byKey[key]
	return r != nil && !r.isFixed() && r.rhythm.values < ValuesToBeSure
}

// Judge returns the one that has the evidence.
func (b *Backtest) Judge() *Judge { return b.judge }

// AddEvent is like [Timeline.AddEvent], and keeps the events that it gives.
func (b *Backtest) AddEvent(event sample.Event) {
	b.Timeline.AddEvent(event)
	if len(b.recordGaps) > 0 && TimeOf(event.At).After(b.recordGaps[0].At.Time) {
		b.addRecordGaps()
	}
	if gap := event.Gap; gap != nil && gap.Cause != sample.Missed && gap.To.After(gap.From) {
		b.noteGap(event.Key, *gap)
	}
	b.collect()
}

func (b *Backtest) noteGap(key string, gap sample.Gap) {
	if key == "" {
		b.outage = gap
	}
	// A gap of one record matters if it keeps an expectation from being judged.
	if r := b.judge.byKey[key]; r != nil && r.rules != nil {
		row := TimelineEvent{At: TimeOf(gap.From), End: TimeOf(gap.To), Kind: KindUnrecorded, Instance: b.name, RecordKey: key, Message: nothingKnown + gap.Reason}
		b.recordGaps = append(b.recordGaps, row)
	}
}

// addRecordGaps leaves out those that only repeat an outage. They can last a moment longer than it
// does, if the persistence shows that the instance was back before the recorder had reconnected.
func (b *Backtest) addRecordGaps() {
	const timeToReconnect = 5 * time.Second
	for _, row := range b.recordGaps {
		isOutage := !row.At.Before(TimeOf(b.outage.From).Time) && row.End.Before(b.outage.To.Add(timeToReconnect)) && row.At.Before(b.outage.To)
		if !isOutage {
			b.add(row)
		}
	}
	b.recordGaps = nil
}

func (b *Backtest) collect() {
	for _, event := range b.takeEvents() {
		for _, row := range event.ended {
			row.End = event.At
			b.add(row)
		}
		if event.isMoment() {
			b.add(event)
		}
	}
}

func (b *Backtest) add(row TimelineEvent) {
	if row.isMoment() && row.At.Before(b.from) || !row.End.IsZero() && !row.End.After(b.from) {
		return
	}
	isDatedByEarlierValue := aspectOf(row.Finding) == silenceAspect && row.At.Before(TimeOf(b.evidenceFrom).Time)
	if row.At.Before(b.from) && !isDatedByEarlierValue && (row.Kind == KindUnrecorded || !row.At.After(b.evidenceFrom)) {
		row.At = Time{b.from} // it began earlier, but its time only says where the evidence starts
	}
	kind := rowKindOf(row)
	group := b.groups[kind]
	if group == nil {
		group = &rowGroup{}
		b.groups[kind] = group
		b.order = append(b.order, group)
	}
	group.tally.add(row)
	group.rows = append(group.rows, row)
	if group.tally.count > b.maxRows {
		group.rows = nil
	}
}

// Finish judges up to the end of the evidence. It returns the events in order of time, and a
// report without faults, which says what could not be judged at all.
func (b *Backtest) Finish(end time.Time) ([]TimelineEvent, Report) {
	b.advanceBefore(end)
	b.judge.verdictChanged = true // so that a fault which lasts is worded with its whole length
	b.judgeIfChanged()
	b.collect()
	b.addRecordGaps()
	for _, fault := range b.faults {
		for _, row := range fault.rows() {
			row.End = TimeOf(fault.clearedAt())
			b.add(row)
		}
	}
	for _, gap := range b.gaps {
		row := gap.Event
		row.End = TimeOf(gap.until)
		b.add(row)
	}
	var rows []TimelineEvent
	for _, group := range b.order {
		rows = append(rows, b.rowsOf(group)...)
	}
	SortEvents(rows)
	return rows, b.unjudged()
}

func (b *Backtest) unjudged() Report {
	report := NewReport()
	if !b.hasBegun {
		report.AddUnknown(nothingCame)
		return report
	}
	b.judge.goesOn = b.judge.options.IsContinued
	assessed := b.judge.assess(b.now)
	if b.judge.options.IsOneLook {
		report.Findings = assessed.remarkFindings()
	} else {
		// Over a long span, a record that gave nothing and of which nothing is expected is no news.
		assessed.questions = slices.DeleteFunc(assessed.questions, func(q *openQuestion) bool { return q.format == paceUnknown && !q.isDecisive })
		assessed.askAboutPastRests()
	}
	assessed.addUnjudged(&report)
	return report
}

func (b *Backtest) rowsOf(group *rowGroup) []TimelineEvent {
	first := group.tally.first
	r := b.judge.byKey[first.RecordKey]
	if r != nil && !r.isWanted && first.Kind != KindFault {
		return nil // it was read only for the sake of another record's expectation
	}
	if first.Kind == KindChanged && !first.Fixed && r != nil && r.rhythm.givesReadings() {
		return nil // these were the first readings of a sensor
	}
	worse := rowKindOf(first)
	worse.severity = Critical
	if b.judge.options.IsOneLook && first.Severity == Warning && b.groups[worse] != nil {
		return nil // one look gives the worst alone
	}
	if group.rows != nil {
		return group.rows
	}
	return []TimelineEvent{group.tally.row()}
}
