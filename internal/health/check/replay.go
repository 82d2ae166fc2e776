package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

var errNotRecorded = errors.New("the recording cannot tell")

// leadIn returns how much of the time before a span is played too, so that a fault which had begun by then is known.
func leadIn(rules expect.Rules) time.Duration {
	length := 5 * time.Minute
	for _, rule := range rules {
		length = max(length, 2*rule.Every, 2*rule.For)
	}
	return length
}

// replay observes the request's length up to a time in a recording, in the light of the minutes before.
func replay(ctx context.Context, in *fleet.Instance, at time.Time, o *observation) error {
	recording, err := in.Recording(ctx)
	if err != nil {
		return err
	}
	if recording == nil && in.IsRecording() {
		return fault.New(fault.CodeUnsupported, "a history file has only values, and none of the counters that a diagnosis needs").
			WithHint("events and aimpipe check --since judge its values")
	}
	if recording == nil {
		return fault.New(fault.CodeUnsupported, "at needs a recording, and this instance has none").
			WithHint("start aimpipe with --recordings DIR --record '#', or give file://PATH as the endpoint; anomalies reads the instance's persistence")
	}
	last, err := recording.StateAt(ctx, at)
	if err != nil {
		return err
	}
	if err := refuseUnrecorded(last, at); err != nil {
		return err
	}
	// The notes of the many reads would say nothing of use, except that one ran out of time, and that leaves a gap.
	recording = source.NewRecording(recording.Files(), false, new(fault.NoteList))
	start := cmp.Or(last.Listed, last.At).Add(-o.request.Length)
	first, err := recording.StateAt(ctx, timespec.Later(start, last.Start))
	if err != nil {
		return err
	}
	start = cmp.Or(first.Listed, first.At)

	var known health.State
	if leadInStart := timespec.Later(start.Add(-leadIn(o.rules)), last.Start); leadInStart.Before(start) {
		before := &observation{request: o.request, rules: o.rules}
		known, err = playInto(ctx, before, recording, known, leadInStart, start)
		if err != nil {
			return err
		}
	}
	if _, err := playInto(ctx, o, recording, known, start, last.At); err != nil {
		return err
	}
	if o.judge == nil || !o.first.Got.Before(o.latest.Got) {
		if o.judge != nil {
			o.keepFaults(o.end)
		}
		return fmt.Errorf("%w: it has only one sample since a gap or a restart; give a time some seconds later", errNotRecorded)
	}
	judged := fmt.Sprintf("judged from %s to %s", timespec.Format(start, nil), timespec.Format(o.latest.Got, nil))
	if o.latest.Got.Before(last.At) {
		judged += ", and the values up to " + timespec.Format(last.At, nil)
	}
	o.notes.AddNote(fault.Caveat("%s", judged))
	return nil
}

// refuseUnrecorded fails if the recording has nothing of the instance at that time.
func refuseUnrecorded(state *source.State, at time.Time) error {
	const recorderLag = 10 * time.Second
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

// playInto gives an observation a span of a recording, and returns what it has learnt.
func playInto(ctx context.Context, o *observation, recording *source.Recording, known health.State, from, to time.Time) (health.State, error) {
	const maxTicks = 60
	player := &player{observation: o, known: known, tick: max(time.Second, to.Sub(from)/maxTicks)}
	reader := &pastReader{listener: player, values: recording, recording: recording}
	err := reader.read(ctx, from, to, player.pickKeys)
	if err := cmp.Or(player.refusal, err); err != nil || o.judge == nil {
		return known, err
	}
	player.tickUpTo(to)
	if !o.judge.ListingsShowValues() && o.latest.Got.Before(to) {
		player.AddListing(health.Listing{Records: o.latest.Records, Asked: to, Got: to})
	}
	if !player.isCutOff {
		o.end = to
	}
	return o.judge.State(), nil
}

// player is the listener that feeds an observation. It does for a recording what liveObservation does for an instance.
type player struct {
	observation *observation
	known       health.State
	structure   health.Structure
	coverage    aimx.Coverage
	// tick is the time between the listings that stand in for real ones where the instance has no counters.
	tick time.Duration
	// isCutOff is set from the start of a gap until the next Judge begins. Meanwhile, held has the latest values.
	isCutOff bool
	held     map[string][]byte
	refusal  error
}

func (p *player) pickKeys(available []string) []string {
	if p.observation.judge == nil {
		return available
	}
	return slices.DeleteFunc(p.observation.judge.KeysToFollow(), func(key string) bool { return !slices.Contains(available, key) })
}

func (p *player) Begin(structure health.Structure, first health.Listing) {
	o := p.observation
	if o.judge != nil {
		p.cutOff(o.end)
		p.known = o.judge.State()
	}
	p.structure = structure
	p.refusal = o.begin(health.Options{Earlier: p.known}, structure, first)
	p.isCutOff = p.refusal != nil
	p.SetCoverage(p.coverage, first.Asked)
	for key, value := range p.held {
		p.AddHeldValue(key, value, first.Asked)
	}
	p.held = nil
}

func (p *player) cutOff(at time.Time) {
	if !p.isCutOff {
		p.observation.keepFaults(at)
		p.isCutOff = true
	}
}

func (p *player) isJudging() bool { return p.observation.judge != nil && !p.isCutOff }

func (p *player) SetCoverage(coverage aimx.Coverage, at time.Time) {
	p.coverage = coverage
	if p.isJudging() {
		p.observation.judge.SetCoverage(coverage, at)
	}
}

func (p *player) AddHeldValue(key string, value []byte, at time.Time) {
	if p.isJudging() {
		p.observation.judge.AddHeldValue(key, value, at)
	}
}

func (p *player) AddListing(next health.Listing) {
	if p.isJudging() && p.observation.addListing(next) != nil {
		p.Begin(p.structure, next)
	}
}

func (p *player) AddEvent(event sample.Event) {
	o := p.observation
	p.tickUpTo(event.At)
	switch {
	case isOutage(event):
		if p.isJudging() {
			p.cutOff(event.At)
		}
		o.unjudged = append(o.unjudged, "a gap in the recording "+event.Gap.String())
	case p.isJudging():
		o.judge.AddEvent(event)
	case event.Gap == nil:
		if p.held == nil {
			p.held = map[string][]byte{}
		}
		p.held[event.Key] = event.Data
	}
}

// tickUpTo gives the Judge the listings that a live observation would have made up, since it learns a record's pace between them.
func (p *player) tickUpTo(now time.Time) {
	o := p.observation
	for p.isJudging() && o.latest.Got.Add(p.tick).Before(now) && !o.judge.ListingsShowValues() {
		at := o.latest.Got.Add(p.tick)
		p.AddListing(health.Listing{Records: o.latest.Records, Asked: at, Got: at})
	}
}
