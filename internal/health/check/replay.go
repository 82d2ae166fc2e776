package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
)

var errNotRecorded = errors.New("the recording cannot tell")

// diagnoseRecording judges the request's length up to a time in a recording, in the light of the minutes before.
func diagnoseRecording(ctx context.Context, in *fleet.Instance, request Request, rules expect.Rules, notes fault.Noter) (Diagnosis, error) {
	backtest, end, err := replay(ctx, in, request, request.options(rules), leadIn(rules), notes)
	if errors.Is(err, errNotRecorded) {
		return nothingChecked(err.Error(), notes), nil
	}
	if err == nil {
		err = request.checkFilter(backtest.Records())
	}
	if err != nil {
		return Diagnosis{}, err
	}
	events, unjudged := backtest.Finish(end)
	// A diagnosis has only the findings of a Judge. To it, an outage is a time that could not be judged.
	events = slices.DeleteFunc(events, func(e health.TimelineEvent) bool { return e.Kind == health.KindRestart || e.Kind == health.KindChanged })
	for i, event := range events {
		events[i] = event.InZone(cmp.Or(request.Zone, time.UTC))
		if event.Kind == health.KindDown {
			events[i].Kind = health.KindUnrecorded
		}
	}
	return Diagnosis{Report: reportOf(events, unjudged), Records: backtest.Records()}, nil
}

// replay plays the request's span of a recording, and the leadIn before it. It also returns the span's end.
func replay(ctx context.Context, in *fleet.Instance, request Request, options health.Options, leadIn time.Duration, notes fault.Noter) (*health.Backtest, time.Time, error) {
	at := cmp.Or(request.At, in.Now(ctx))
	recording, err := recordingOf(ctx, in)
	if err != nil {
		return nil, at, err
	}
	last, err := recording.StateAt(ctx, at)
	if err != nil {
		return nil, at, err
	}
	if err := refuseUnrecorded(last, at); err != nil {
		return nil, at, err
	}
	// The notes of the many reads would say nothing of use, except that one ran out of time, and that leaves a gap.
	recording = source.NewRecording(recording.Files(), false, new(fault.NoteList))

	// The span starts at a listing, so that the counters can be compared.
	lastListed := cmp.Or(last.Listed, last.At)
	first, err := recording.StateAt(ctx, timespec.Later(lastListed.Add(-request.Length), last.Start))
	if err != nil {
		return nil, at, err
	}
	start := cmp.Or(first.Listed, first.At)
	judged := fmt.Sprintf("judged from %s to %s", timespec.Format(start, nil), timespec.Format(lastListed, nil))
	if lastListed.Before(last.At) {
		judged += ", and the values up to " + timespec.Format(last.At, nil)
	}
	notes.AddNote(fault.Caveat("%s", judged))

	backtest := health.NewBacktest("", options, start, 1)
	reader := &pastReader{backtest: backtest, values: recording, recording: recording}
	return backtest, last.At, reader.read(ctx, timespec.Later(start.Add(-leadIn), last.Start), last.At, backtest.NeededOf)
}

func recordingOf(ctx context.Context, in *fleet.Instance) (*source.Recording, error) {
	recording, err := in.Recording(ctx)
	switch {
	case err != nil || recording != nil:
		return recording, err
	case in.IsRecording():
		return nil, fault.New(fault.CodeUnsupported, "a history file has only values, and none of the counters that a diagnosis needs").
			WithHint("events and aimpipe check --since judge its values")
	}
	return nil, fault.New(fault.CodeUnsupported, "at needs a recording, and this instance has none").
		WithHint("start aimpipe with --recordings DIR --record '#', or give file://PATH as the endpoint; anomalies reads the instance's persistence")
}

// refuseUnrecorded fails if the recording has nothing of the instance at that time.
func refuseUnrecorded(state *source.State, at time.Time) error {
	if at.Sub(state.At) > recorderLag {
		return fmt.Errorf("%w: it ends at %s", errNotRecorded, timespec.Format(state.At, nil))
	}
	if len(state.Gaps) == 0 {
		return nil
	}
	gap := state.Gaps[0].Gap
	if gap.Cause != sample.Down {
		return fmt.Errorf("%w: %s", errNotRecorded, gap.Reason)
	}
	return fault.New(fault.CodeUnreachable, "the recorder had no instance from %s on: %s", timespec.Format(gap.From, nil), gap.Reason).
		WithHint("give a time before that, to see what led up to it")
}
