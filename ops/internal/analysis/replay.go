package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	events "aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/track"
)

const (
	// leadIn is the least time before a look that is replayed too, in place of earlier looks.
	leadIn = 5 * time.Minute
	// mostSteps is the samples in one replayed look.
	mostSteps = 60
)

var errNotRecorded = errors.New("the recording cannot tell")

// replayer takes the evidence for a look from a recording. Its gatherer's client is as of the last sample.
type replayer struct {
	gatherer
	*source.State
	recording *source.Recording
	followed  []string
}

// replay looks at the seconds up to a time, in the light of the minutes before them.
func replay(g gatherer) (*look, error) {
	c := g.call
	in := g.instances.Scope(c).Open(g.client.Endpoint(), c)
	defer in.Close()
	at, err := timespec.Parse("at", cmp.Or(g.at, "now"), in.Now(c))
	if err != nil {
		return nil, err
	}
	recording, err := in.Recording(c)
	if err != nil {
		return nil, err
	}
	if recording == nil {
		return nil, fault.New(fault.CodeUnsupported, "at needs a recording, and this instance has none").
			WithHint("start aimpipe with --recordings DIR --record '#', or give file://PATH as the endpoint; anomalies reads the instance's persistence")
	}
	r := &replayer{gatherer: g, recording: source.NewRecording(recording.Files(), false, new(fault.NoteList))}
	r.manner = ""
	last, err := recording.StateAt(c, at)
	if err != nil {
		return nil, err
	}
	const lag = 10 * time.Second // of a recording that is being written
	switch {
	case at.Sub(last.At) > lag:
		return nil, fmt.Errorf("%w: it ends at %s", errNotRecorded, timeText(last.At))
	case len(last.Gaps) > 0 && last.Gaps[0].Gap.Cause == events.Unrecorded:
		return nil, fmt.Errorf("%w: %s", errNotRecorded, last.Gaps[0].Gap.Reason)
	case len(last.Gaps) > 0:
		return nil, fault.New(fault.CodeUnreachable, "the recorder had no instance from %s on: %s", timeText(last.Gaps[0].At), last.Gaps[0].Gap.Reason).
			WithHint("give a time before that, to see what led up to it")
	}
	end := cmp.Or(last.Listed, last.At)
	start := later(end.Add(-g.duration), last.Start)
	earlier := leadIn
	for _, rule := range g.rules {
		earlier = max(earlier, 2*rule.Every)
	}
	if err := r.run(later(start.Add(-earlier), last.Start), start); err != nil {
		return nil, err
	}
	r.known = r.look.remembered()
	if err := r.run(start, end); err != nil {
		return nil, err
	}
	l := r.look
	if !l.before.got.Before(l.after.got) {
		return nil, fmt.Errorf("%w: it has only one sample since a gap or a restart; give a time some seconds later", errNotRecorded)
	}
	c.Note("judged from %s to %s", timeText(l.before.got), timeText(l.after.got))
	return l, nil
}

// run makes a look from one time to another. After a restart or a gap it begins anew.
func (r *replayer) run(from, to time.Time) error {
	if err := r.beginAt(from); err != nil {
		return err
	}
	step := max(time.Second, to.Sub(from)/mostSteps)
	for at := from; at.Before(to); {
		at = slices.MinFunc([]time.Time{at.Add(step), to}, time.Time.Compare)
		err := r.stepTo(at)
		if errors.Is(err, errInterrupted) {
			r.known = r.look.remembered()
			err = r.beginAt(at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) moveTo(at time.Time) (err error) {
	r.State, err = r.recording.StateAt(r.call, at)
	if err != nil {
		return err
	}
	r.client = r.Client()
	r.listed = cmp.Or(r.Listed, r.At)
	return nil
}

func (r *replayer) beginAt(at time.Time) error {
	if err := r.moveTo(at); err != nil {
		return err
	}
	if r.known.Seen.After(r.listed) {
		r.known = track.Instance{}
	}
	if err := r.begin(); err != nil {
		return err
	}
	l := r.look
	r.followed = nil
	for _, key := range l.worthFollowing() {
		if slices.Contains(r.Keys, key) {
			r.followed = append(r.followed, key)
		} else {
			l.byKey[key].unread = "it is not in the recording"
		}
	}
	l.cover(r.coverage(), r.listed)
	if r.followed == nil {
		return nil
	}
	last, err := r.recording.Last(r.call, events.Query{Keys: r.followed, To: r.listed}, 1)
	for _, held := range last {
		if held.Gap == nil {
			l.takeCurrent(l.byKey[held.Key], aimx.Value{At: r.listed, Data: held.Data})
		}
	}
	return err
}

func (r *replayer) coverage() aimx.Coverage {
	polled := slices.DeleteFunc(slices.Clone(r.Polled), func(key string) bool { return !slices.Contains(r.followed, key) })
	return aimx.Coverage{Keys: r.followed, Polled: polled}
}

// stepTo takes the last sample by then, and the values up to it.
func (r *replayer) stepTo(at time.Time) error {
	l := r.look
	if err := r.moveTo(at); err != nil || !r.listed.After(l.after.got) {
		return err
	}
	next, err := r.sample(func() ([]aimx.Record, error) {
		if l.listingTells() {
			return r.client.Records(r.call)
		}
		return l.after.records, nil
	})
	if err != nil {
		return err
	}
	if len(r.Gaps) > 0 || !unbroken(l.after, next) {
		return errInterrupted
	}
	events, err := r.events(l.after.got.Add(time.Millisecond), next.got)
	if err != nil {
		return err
	}
	if l.take(events); l.broken {
		return errInterrupted
	}
	l.advance(next)
	return nil
}

// events returns what a follower would have brought, the gaps first.
func (r *replayer) events(from, to time.Time) (all []aimx.Event, err error) {
	if r.followed == nil {
		return nil, nil
	}
	var gaps []aimx.Event
	var held memory.Account
	defer held.ReleaseAll()
	for e, err := range r.recording.Read(r.call, events.Query{Keys: r.followed, From: from, To: to}) {
		switch {
		case err != nil:
			return nil, err
		case e.Gap == nil:
			all = append(all, aimx.Event{Key: e.Key, Value: aimx.Value{At: e.At, Data: e.Data}})
			if err := held.Reserve(len(e.Data) + 2*rowOverhead); err != nil {
				return nil, err
			}
		case e.Gap.Cause == events.Missed:
			gaps = append(gaps, aimx.Event{Kind: aimx.Missed, Key: e.Key, Lost: e.Gap.Lost})
		case e.Key == "":
			gaps = append(gaps, aimx.Event{Kind: aimx.Broken})
		default:
			r.look.cover(aimx.Coverage{Skipped: map[string]error{e.Key: errors.New(e.Gap.Reason)}}, to)
		}
	}
	return append(gaps, all...), nil
}
