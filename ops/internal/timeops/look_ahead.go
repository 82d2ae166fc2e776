package timeops

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/joint"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
)

// An op reads after its span for two things: whether the episode that is under way gets long enough, and
// whether a meter's last reading was true. A day then has the same figures alone as it has in a week.

// LookAhead goes on where TrackChanges has stopped, up to a time. It returns how many events came, and how far it got.
// It gets no further than now, and nowhere if the span itself could not be read in full.
func (r *readPass) LookAhead(until series.Time, visit func(at series.Time, changes []change)) (count int, reached series.Time, err error) {
	from, until := r.tracker.now, min(until, r.Now)
	if r.query.To.IsZero() || r.live != nil || r.Partial || until <= from {
		return 0, from, nil
	}
	r.tracker.visit = visit
	after := sample.Query{Keys: r.query.Keys, Optional: true, From: from.UTC().Add(time.Microsecond), To: until.UTC()}
	for e, err := range r.Source.Read(r.Call, after) {
		if err != nil {
			return count, from, r.explain(err)
		}
		count++
		r.tracker.add(&e, carried)
	}
	r.tracker.finish(until)
	return count, until, r.failure
}

// followShortEpisodes sees whether the episodes that the end of the span cuts short get long enough for the param for.
func (s *episodeSearch) followShortEpisodes() error {
	needsLookAhead := false
	for _, found := range s.subjects {
		needsLookAhead = found.sequelFrom(s.pass.HeldUntil) != nil || needsLookAhead
	}
	if !needsLookAhead {
		return nil
	}
	_, reached, err := s.pass.LookAhead(s.pass.Asked.End+s.template.Least+max(s.template.Join, 0), s.takeLaterMoment)
	for _, found := range s.subjects {
		if found.sequel != nil {
			found.sequel.Finish(reached)
		}
	}
	return err
}

// sequelFrom returns the finder for the time after the span, or nil if the subject needs none.
func (found *subjectEpisodes) sequelFrom(end series.Time) *series.EpisodeFinder {
	if found.sequel == nil {
		found.sequel = found.finder.Sequel(end)
	}
	return found.sequel
}

// takeLaterMoment is takeMoment for a time that is no longer in the span.
func (s *episodeSearch) takeLaterMoment(at series.Time, changes []change) {
	if s.template.Least == 0 {
		return
	}
	s.when.update(changes, func(_ string, subject *joint.Record) {
		if found := s.subjects[subject]; found != nil && found.sequelFrom(s.pass.Asked.End) != nil {
			found.sequel.Set(at, truthOf(subject.Verdict))
		}
	})
}

// settleCounters reads on while a meter's last reading may be a failed poll, for up to a day.
func (t *statsTable) settleCounters() error {
	longest := series.Length(24 * time.Hour)
	doubted := map[place]*track{}
	period := series.Second
	for _, c := range t.tracks.all {
		if c.data.counter.IsInDoubt() {
			doubted[c.place] = &c.data
			period = max(period, c.record.Period())
		}
	}
	settle := func(at series.Time, changes []change) { t.takeLaterReadings(doubted, at, changes) }
	for ahead := enoughForPace * period; len(doubted) > 0; ahead *= source.LookBackGrowth {
		until := t.pass.Asked.End + min(ahead, longest)
		count, reached, err := t.pass.LookAhead(until, settle)
		if err != nil || ahead >= longest || reached < until || source.IsFarEnoughBack(t.pass.Call, t.pass.Source, count) {
			return err
		}
	}
	return nil
}

// takeLaterReadings gives the doubted meters their readings from after the span, whose steps count nowhere.
// The first reading that differs settles a meter.
func (t *statsTable) takeLaterReadings(doubted map[place]*track, at series.Time, changes []change) {
	for _, next := range changes {
		t.pass.fail(t.fields.Each(next.row, func(name string, value gjson.Result) error {
			where := place{next.Record, name}
			meter := doubted[where]
			reading, isNumber := numberIn(&value)
			if meter == nil || !isNumber {
				return nil
			}
			meter.counter.Add(series.Point{At: at, Number: reading}, nil)
			if reading.Value != meter.number.Value {
				delete(doubted, where)
			}
			return nil
		}))
	}
}
