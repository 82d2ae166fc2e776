package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
)

// Span is a part of an instance's past that is to be judged.
type Span struct {
	From, To time.Time
	// MaxRows says how many like events of a record are listed. More than that become one row with a count.
	MaxRows int
	// Names, if set, are the keys and patterns of the only records that are asked about.
	Names []string
	// SinceLastRun says that the span is one of a series. The persistence is then not asked for what the
	// recording lacks, and what only needs more time is left to the next.
	SinceLastRun bool
	// Observe, if set, is given each sample and gap that is read, so that other work can share the read.
	Observe func(sample.Event)
}

func (s Span) asksFor(key string) bool {
	return len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(name string) bool { return expect.NameCovers(name, key) })
}

func (s Span) filter(records []aimx.Record) []aimx.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r aimx.Record) bool { return !s.asksFor(r.Key) })
}

// keysToRead returns the records that are asked about, and those that share a holds with one of them.
func (s Span) keysToRead(available []string, rules expect.Rules) []string {
	var shared expect.Rules
	for _, rule := range rules {
		isAskedAbout := func(key string) bool { return s.asksFor(key) && rule.Covers(key) }
		if rule.IsJoint() && slices.ContainsFunc(available, isAskedAbout) {
			shared = append(shared, rule)
		}
	}
	return slices.DeleteFunc(slices.Clone(available), func(key string) bool { return !s.asksFor(key) && shared.Covering(key) == nil })
}

// Past is what happened in a span.
type Past struct {
	Events []health.TimelineEvent
	// Unjudged says what could not be judged at all, such as an expectation of a record that has no past.
	Unjudged health.Report
	// End is the time up to which there was evidence. A recording that is being written lags by some seconds.
	End time.Time
	// MayBeSensors has the records with a changed event that gave too few values to show how they report.
	MayBeSensors []string
}

// JudgePast works out an instance's events from its past, whatever the source of that is.
func JudgePast(ctx context.Context, in *fleet.Instance, rules expect.Rules, span Span) (Past, error) {
	recording, err := in.Recording(ctx)
	if err != nil {
		return Past{}, err
	}
	var values source.Source = recording
	if recording == nil || !span.SinceLastRun {
		values, err = in.Past(ctx)
		if err != nil {
			return Past{}, err
		}
	}
	backtest := health.NewBacktest(in.Name, health.Options{Rules: rules, Filter: span.filter, IsContinued: span.SinceLastRun}, span.From, span.MaxRows)
	reader := &pastReader{backtest: backtest, values: values, recording: recording, client: in.Client, observe: span.Observe, looksBack: !span.SinceLastRun}
	backtest.OnFirstStop(func(key string, until time.Time) []sample.Event { return reader.lookBackForHabit(ctx, key, until) })
	from, end := span.From.Add(-leadIn(rules)), span.To
	if recording != nil {
		files := recording.Files()
		if from.Before(files.Start()) && !span.From.Before(files.Start().Truncate(time.Millisecond)) {
			from = files.Start().Add(-time.Nanosecond) // the lead-in alone is not worth a gap, or a query of the persistence
		}
		if files.End().Before(end) {
			end = files.End()
		}
	}
	pick := func(available []string) []string { return span.keysToRead(available, rules) }
	if err := reader.read(ctx, from, span.To, pick); err != nil {
		return Past{}, err
	}
	for _, name := range span.Names {
		if !slices.ContainsFunc(reader.available, func(key string) bool { return expect.NameCovers(name, key) }) {
			return Past{}, fault.New(fault.CodeNotFound, "no record with a past matches %s", fault.Quote(name)).
				WithHint("%s", fault.Suggest(name, reader.available, "records with a past"))
		}
	}
	events, unjudged := backtest.Finish(end)
	for _, key := range reader.mayHaveOpenFault {
		unjudged.AddUnknown("whether an earlier fault of " + key + " still lasted, since no value before the span was found to meet its clears; give a longer span")
	}
	past := Past{Events: events, Unjudged: unjudged, End: end}
	for _, event := range events {
		if event.Kind == health.KindChanged && backtest.MayBeSensor(event.RecordKey) && !slices.Contains(past.MayBeSensors, event.RecordKey) {
			past.MayBeSensors = append(past.MayBeSensors, event.RecordKey)
		}
	}
	return past, nil
}

// recorderLag is how far a recording may be behind without lacking anything.
const recorderLag = 10 * time.Second

// EndFor returns how far a member is judged in a span that ends at its fleet's now.
// Recordings that were stopped together end a moment apart, and that moment is no gap.
func EndFor(ctx context.Context, in *fleet.Instance, now time.Time) time.Time {
	// Only aimpipe's own files show that their recorder was alive. Any other ends with its last value, which may be of a slow record.
	const slowInterval = 15 * time.Minute
	allowed := slowInterval
	if recording, _ := in.Recording(ctx); recording != nil && len(recording.Files().Endpoints()) > 0 { // The read will report a failure.
		allowed = recorderLag
	}
	if own := in.Now(ctx); own.Before(now) && now.Sub(own) <= allowed {
		return own
	}
	return now
}

const shortestLeadIn = 5 * time.Minute

// leadIn returns how much of the time before a span is played too, so that a fault which had begun by then is known.
func leadIn(rules expect.Rules) time.Duration {
	length := shortestLeadIn
	for _, rule := range rules {
		length = max(length, 2*rule.Every, 2*rule.For, 2*rule.FrozenAfter)
	}
	return length
}

// maxListedFaults is how many like faults of a record a check lists before it counts them.
const maxListedFaults = 20

// checkPast judges a span of the past. The verdict is that of the worst fault in it.
func (c *Checker) checkPast(ctx context.Context, in *fleet.Instance, span Span, zone *time.Location) (health.Report, time.Time, error) {
	rules, err := c.RulesFor(in.Member, "")
	if err != nil {
		return health.Report{}, span.From, err
	}
	span.MaxRows = maxListedFaults
	past, err := JudgePast(ctx, in, rules, span)
	if err != nil {
		return health.Report{}, span.From, err
	}
	for i, event := range past.Events {
		past.Events[i] = event.InZone(zone)
	}
	return reportOf(past.Events, past.Unjudged), past.End, nil
}

// reportOf makes a finding of each event that has a severity, and an unknown of each time that was not recorded.
func reportOf(events []health.TimelineEvent, unjudged health.Report) health.Report {
	report := health.NewReport()
	for _, event := range events {
		event.Message = whenOf(event) + ": " + event.Message
		switch {
		case event.Kind == health.KindUnrecorded:
			report.AddUnknown(strings.TrimSpace(event.RecordKey + " " + event.Message))
		case event.Severity > health.Info:
			report.AddFinding(event.AsFinding())
		}
	}
	report.Add(unjudged)
	return report
}

func whenOf(event health.TimelineEvent) string {
	switch {
	case !event.End.IsZero() && event.Count > 0:
		return fmt.Sprintf("between %s and %s", event.At, event.End)
	case !event.End.IsZero():
		return fmt.Sprintf("from %s for %s", event.At, timespec.FormatLength(event.End.Sub(event.At.Time)))
	case event.Kind == health.KindRestart || event.Kind == health.KindChanged:
		return "at " + event.At.String()
	}
	return "since " + event.At.String()
}

// addRecordedPast adds to a report what the instance's recording shows since the last run that did so.
func (c *Checker) addRecordedPast(ctx context.Context, in *fleet.Instance, report *health.Report, lastRun time.Time, zone *time.Location) {
	recording, err := in.Recording(ctx)
	if err == nil && recording == nil {
		err = fault.New(fault.CodeNoValue, "the folder of --recordings has no recording of this instance").WithHint("start aimpipe record or monitor, with --to that folder")
	}
	now := in.Now(ctx)
	past, judgedTo := health.NewReport(), now
	if err == nil && !lastRun.IsZero() && lastRun.Before(now) {
		past, judgedTo, err = c.checkPast(ctx, in, Span{From: lastRun, To: now, SinceLastRun: true}, zone)
	}
	if err != nil {
		report.AddUnknown("what happened since the last run: " + fault.Full(err))
		return
	}
	report.AddEarlierFaults(past.Findings)
	if past.Status == health.Unknown {
		isSaid := func(what string) bool { return slices.Contains(report.Unchecked, what) }
		report.Add(health.Report{Status: health.Unknown, Unchecked: slices.DeleteFunc(past.Unchecked, isSaid)})
	}
	if !recording.Files().Growing() {
		judgedTo = now // what the recording lacks has been told, and will never be there
	}
	c.Store.update(in.Endpoint.Place().String(), func(e *rememberedInstance) { e.PastJudgedTo = judgedTo })
}
