package anomaly

import (
	"fmt"
	"math"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
)

// length words a length of time, or of rows.
func (s *Search) length(length series.Time) string {
	if s.Untimed {
		return fmt.Sprint(int64(length/series.Second)+1, " rows")
	}
	return timespec.FormatLength(length.Duration())
}

// lasting says when a finding began, and for how long it went on.
func (s *Search) lasting(f Finding) string {
	if f.Ongoing {
		return s.Clock(f.Start) + ", to the end"
	}
	return s.Clock(f.Start) + ", for " + s.length(f.Length())
}

// number writes a level with enough digits to tell what was seen from what was usual.
func (e evidence) number(x float64) string {
	const least, most = 3, 15
	digits := least
	if apart := math.Abs(e.seen - e.usual); apart > 0 {
		if math.Abs(x) < apart/1000 {
			return "0"
		}
		digits = min(max(2+int(math.Ceil(math.Log10(math.Abs(x)/apart))), least), most)
	}
	return rounded(x, digits)
}

func rounded(x float64, digits int) string {
	if n := series.Round(x, digits); n != nil {
		return string(*n)
	}
	return "null"
}

// name is what a message calls the track.
func (t *track) name() string {
	if t.isCounter() {
		return "the rate of " + fault.Preview(t.Field)
	}
	return fault.Preview(t.Field)
}

// level words one of the track's levels. A rate is given in the unit of time in which the finding's levels are at least 1.
func (t *track) level(x float64, e evidence) string {
	if t.state != "" && x > 0.5 {
		return fault.Preview(t.state)
	}
	if t.state != "" {
		return "not " + fault.Preview(t.state)
	}
	if t.isBoolean {
		return fmt.Sprint(x > 0.5)
	}
	if !t.isCounter() {
		return e.number(x)
	}
	seconds, unit := 1.0, "/s"
	if largest := max(e.usual, e.seen); largest < 1.0/60 {
		seconds, unit = 3600, "/h"
	} else if largest < 1 {
		seconds, unit = 60, "/min"
	}
	return evidence{usual: e.usual * seconds, seen: e.seen * seconds}.number(x*seconds) + unit
}

// valueDuring returns the track and the level by which a message names x. For a text that lacked the track's value, that is the value it had in the middle of the span.
func (t *track) valueDuring(span series.Span, x float64) (*track, float64) {
	for _, other := range t.states {
		cells := other.cells()
		if i := firstFrom(cells, span.Start+span.Length()/2+1) - 1; t.state != "" && x < 0.5 && other != t && i >= 0 && cells[i].last == 1 {
			return other, 1
		}
	}
	return t, x
}

// atThatTime says with which times a finding was compared.
var atThatTime = map[Cycle]string{Daily: " at that time of day", Weekly: " at that time of the week"}

// explain words a finding of the track by itself.
func (t *track) explain(f Finding) string {
	s := t.record.search
	switch {
	case f.Kind == Stuck:
		value := rounded(f.furthest, 15)
		if t.isBoolean {
			value = t.level(f.furthest, f.evidence)
		}
		usual := s.length(series.Time(f.usual))
		return fmt.Sprintf("%s stuck at %s from %s; it usually changes within %s", fault.Preview(t.Field), value, s.lasting(f), usual)
	case f.Kind == Noise:
		return fmt.Sprintf("%s got noisy at %s: it moved by %s from value to value, against %s", t.name(), s.lasting(f), f.number(f.seen), f.number(f.usual))
	case t.isBoolean:
		return t.explainSwitch(f)
	case f.Kind == Spike && f.Length() > longestSpike*f.step:
		return fmt.Sprintf("%s spiked several times from %s, as far as %s from %s", t.name(), s.lasting(f), f.number(f.seen), f.number(f.usual))
	case f.Kind == Spike:
		return fmt.Sprintf("%s spiked from %s to %s at %s", t.name(), f.number(f.usual), f.number(f.seen), s.Clock(f.Start))
	}
	return t.explainShift(f)
}

// explainSwitch gives the shares of the time, since the mean of a boolean means nothing to a reader.
func (t *track) explainSwitch(f Finding) string {
	state := 1.0
	seen := f.seen
	usual := f.usual
	if f.seen < f.usual {
		state = 0
		seen = 1 - f.seen
		usual = 1 - f.usual
	}
	percent := func(share float64) float64 { return math.Round(100 * min(max(share, 0), 1)) }
	message := fmt.Sprintf("%s was %s", t.name(), t.level(state, f.evidence))
	if percent(seen) < 90 {
		message += fmt.Sprintf(" %.0f%% of the time", percent(seen))
	}
	message += " from " + t.record.search.lasting(f)
	if percent(usual) == 0 {
		return message + "; it usually is not" + atThatTime[f.cycle]
	}
	return message + fmt.Sprintf("; it usually is %.0f%% of the time%s", percent(usual), atThatTime[f.cycle])
}

func (t *track) explainShift(f Finding) string {
	s := t.record.search
	seen, usual := t.level(f.seen, f.evidence), t.level(f.usual, f.evidence)
	if f.seen != f.usual && (f.furthest-f.usual)/(f.seen-f.usual) > 2 {
		seen += " (as far as " + t.level(f.furthest, f.evidence) + ")"
	}
	if f.cycle != NoCycle {
		return fmt.Sprintf("%s was %s from %s; it is usually %s%s", t.name(), seen, s.lasting(f), usual, atThatTime[f.cycle])
	}
	verb := "rose"
	if f.seen < f.usual {
		verb = "fell"
	}
	ending := "and came back after " + s.length(f.Length())
	if f.Ongoing {
		ending = "to the end"
	}
	return fmt.Sprintf("%s %s from %s to %s at %s, %s", t.name(), verb, usual, seen, s.Clock(f.Start), ending)
}

func (t *track) explainRelation(f Finding, witness *track, witnessed float64) string {
	name := func(of *track) string {
		name := fault.Preview(Place{Key: of.Key, Field: of.Field}.String())
		if of.isCounter() {
			return "the rate of " + name
		}
		return name
	}
	culprit, seen := t.valueDuring(f.Span, f.seen)
	return fmt.Sprintf("%s was %s while %s was %s, from %s; it is usually %s then", name(t), culprit.level(seen, f.evidence),
		name(witness), witness.level(witnessed, evidence{seen: witnessed}), t.record.search.lasting(f), t.level(f.usual, f.evidence))
}

func (s *Search) explainPace(f Finding) string {
	every := func(length float64) string { return timespec.FormatRoughLength(series.Time(length).Duration()) }
	return fmt.Sprintf("values came every %s from %s; they usually come every %s", every(f.seen), s.lasting(f), every(f.usual))
}

func (s *Search) explainInvalid(f Finding) string {
	when := "from " + s.lasting(f)
	if f.Length() == 0 && !f.Ongoing {
		when = "at " + s.Clock(f.Start)
	}
	return fmt.Sprintf("%s was null, missing or no number %s", fault.Preview(f.Field), when)
}

func (r *record) explainGap(f Finding) string {
	s := r.search
	message := "no values"
	if len(f.Also) > 0 {
		message += fmt.Sprintf(" of %d records", len(f.Also)+1)
	}
	message += " after " + s.lasting(f)
	if r.isSteady {
		message += "; they usually come every " + s.length(r.period)
	}
	for _, gap := range r.sourceGaps() {
		if missing := spanOf(gap); missing.Start < f.End && missing.End > f.Start {
			return message + fmt.Sprintf("; nothing could be recorded from %s, for %s: %s", s.Clock(missing.Start), s.length(missing.Length()), gap.Reason)
		}
	}
	return message
}
