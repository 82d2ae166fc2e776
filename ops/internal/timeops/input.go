package timeops

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// A timeInput is the events that an op's params name: the rows of an earlier step, a span of the past,
// or the next seconds. Its fields do not change once it is open.
type timeInput struct {
	Call *pipeline.Call
	// Work ends the arithmetic. For the next seconds it outlasts the call, since what has come cannot be read again.
	Work     context.Context
	Source   source.Source
	Calendar *timespec.Calendar
	// Timed is false for rows without times, each of which counts as a second.
	Timed bool
	// Keyed is set if the result must tell records apart.
	Keyed bool
	// FromRows is set if the events are the rows of an earlier step.
	FromRows bool
	// Asked is the span that the params name. Where they leave an end open, that is the rows' own.
	Asked series.Span
	// ExcludesEnd is set for a period of the calendar, whose last instant belongs to the next one.
	// The samples of that instant are still read, since a meter's reading then closes the period.
	ExcludesEnd bool
	// EndsWithRows is set if the span ends with the last row, for want of a param that says otherwise.
	EndsWithRows bool
	// Now is the time past which no value is known to hold. On a recording that is its end.
	Now series.Time

	// query starts before Asked if there is a baseline.
	query sample.Query
	// origin is nil for rows, and live is nil unless the next seconds are read.
	origin fleet.Origin
	live   *source.Live
	// observe, if set, gets each event that is read too.
	observe func(sample.Event) error
	// partialRows is set if the earlier step's result says that it is partial.
	partialRows bool
}

// inputOptions are the ways in which one op reads unlike another.
type inputOptions struct {
	// PoolRuns treats the rows of all the runs of an each step as one series. Otherwise each run is a record.
	PoolRuns bool
	// IsOwnValue, if set, reports whether the result of such a run is itself a value, although it has rows.
	IsOwnValue func(result, entry gjson.Result) bool
	// Baseline, if set, has the read start at that time. If it is empty, the read starts as long again before since.
	Baseline *string
}

// openInput finds the source that the params name. The caller must close the input.
func openInput(c *pipeline.Call, instances *instance.Set, calendar *timespec.Calendar, p sourceParams, options inputOptions) (*timeInput, error) {
	if len(p.RecordName.All) == 0 && p.Of == nil {
		return nil, fault.Invalid("the param of is missing, and so is record_name").WithHint(howToName)
	}
	if len(p.RecordName.All) == 0 {
		return openRows(c, calendar, p, options)
	}
	in, err := instances.OpenTagged(c, p.Tagged)
	if err != nil {
		return nil, err
	}
	t := &timeInput{Call: c, Work: c, Calendar: calendar, Now: series.Forever, Timed: true, Keyed: p.RecordName.Several(), origin: in, query: sample.Query{Keys: p.RecordName.All}}
	if p.Seconds > 0 {
		err = t.openNext(p.Seconds.Duration(), options)
	} else {
		err = t.openPast(p, options)
	}
	if err != nil {
		t.Close()
		return nil, in.Explain(err)
	}
	return t, nil
}

func (t *timeInput) openPast(p sourceParams, options inputOptions) (err error) {
	t.Source, err = t.origin.Past(t.Call)
	if err != nil {
		return err
	}
	now := t.origin.Now(t.Call)
	span, err := p.parse(t.Calendar, now)
	if err != nil {
		return err
	}
	since, to := span.since, span.to
	t.Now, t.ExcludesEnd = series.At(now), span.excludesEnd
	t.Asked = series.Span{Start: series.At(since), End: series.At(cmp.Or(to, now))}
	if t.Asked.End < t.Asked.Start {
		return fault.Invalid("the start of the span (%s) is in the future", t.Calendar.Format(since)).
			WithHint("it is now %s; seconds reads what comes next", t.Calendar.Format(now))
	}
	// Without to, the query's end stays open, so that values from a clock that is ahead are noticed.
	t.query.From, t.query.To = since, to
	if group, ok := t.origin.(*fleet.Group); ok && group.HasRecordings() {
		// One member's recording may end before the others' do. With an open end, the time after it would be no gap.
		t.query.To = cmp.Or(to, now)
	}
	if options.Baseline != nil {
		asLongAgain := (t.Asked.Start - t.Asked.Length()).UTC()
		t.query.From, err = t.parseBaseline(*options.Baseline, asLongAgain, since, now)
	}
	return err
}

// parseBaseline returns when a baseline starts, or the given default if the param is empty.
func (t *timeInput) parseBaseline(text string, byDefault, since, now time.Time) (time.Time, error) {
	if text == "" {
		return byDefault, nil
	}
	start, err := t.Calendar.Parse("baseline", text, now)
	if err == nil && !start.Before(since) {
		err = fault.Invalid("baseline must be a time before since").WithHint("the baseline runs from then up to since, as in baseline 3h, since 1h")
	}
	return start, err
}

func (t *timeInput) openNext(length time.Duration, options inputOptions) (err error) {
	if options.Baseline != nil && *options.Baseline != "" {
		return fault.Invalid("baseline needs since").WithHint(`with seconds, the first part is the baseline; or give since:"1m" after a wait`)
	}
	client := t.origin.(*fleet.Instance).Client // The op's Check has refused seconds with a tag.
	t.live, err = source.Follow(t.Call, client, t.query.Keys, t.Call)
	if err != nil {
		return err
	}
	t.live.Progress = t.Call.Progress
	t.Source, t.Work = t.live, context.WithoutCancel(t.Call)
	start := series.At(t.live.Start.Truncate(time.Millisecond))
	t.Asked = series.Span{Start: start, End: start + series.Length(length)}
	// Subscribing may have taken a while, and none of the wait is lost to that.
	t.query.To = time.Now().Add(length)
	return nil
}

// Close ends the subscriptions, and lets go of the instance.
func (t *timeInput) Close() {
	if t.live != nil {
		t.live.Close()
	}
	if t.origin != nil {
		t.origin.Close()
	}
}

func (t *timeInput) explain(err error) error {
	if t.origin == nil {
		return err
	}
	return t.origin.Explain(err)
}

// Clock words a time for a message, with no more of it than the span calls for.
func (t *timeInput) Clock(at series.Time) string {
	if !t.Timed {
		return fmt.Sprint("row ", int64(at/series.Second))
	}
	return timespec.FormatClock(at.UTC(), t.Calendar.ResultZone(), t.Asked.Length().Duration())
}
