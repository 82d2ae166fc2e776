package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/health/expect"
)

const (
	// settleTime is how long a fault must be gone to be resolved. It also allows for the records
	// that one cause reaches a moment apart.
	settleTime = time.Second
	// consumersSettleTime is longer, since a ring that overflows in bursts looks well in many a window.
	consumersSettleTime = time.Minute
)

// openFault is a fault that has been told and not resolved. Its cause may show on more records as
// time goes on, and it stays one fault.
type openFault struct {
	Event TimelineEvent `json:"event"`
	// Raised is when it was found, which is later than it began.
	Raised   time.Time     `json:"raised"`
	Subjects []openSubject `json:"subjects"`
	// Downstream has the records that are derived from the one at fault.
	Downstream []string   `json:"downstream,omitempty"`
	Excursion  *excursion `json:"excursion,omitempty"`
	// RuleID is the expectation that Event words, if it words one.
	RuleID string `json:"expectation,omitempty"`
	// IsReplacement is set if the value came straight from breaking another expectation.
	IsReplacement bool `json:"is_replacement,omitempty"`
	// OwnEnd is when the record that Event names became well, if the fault lasts on others.
	OwnEnd time.Time `json:"own_end,omitzero"`
	// worst is its most severe finding in the latest verdict, or nil. easedAt is since when that has been milder than Event, or zero.
	worst   *draftFinding
	easedAt time.Time
}

// openSubject is one of the respects in which an open fault shows.
type openSubject struct {
	Subject faultKey `json:"subject"`
	// RuleID is the expectation that it breaks, if it breaks one.
	RuleID string `json:"expectation,omitempty"`
	// valuesSeen is the record's count of values when it was last found at fault.
	valuesSeen uint64
	// clearedAt is when the evidence showed that it is over, or zero.
	clearedAt time.Time
	// whyClosed is set if it has cleared only in that it is no longer judged.
	whyClosed string
}

func (f *openFault) hasSubject(matches func(faultKey) bool) bool {
	return slices.ContainsFunc(f.Subjects, func(s openSubject) bool { return matches(s.Subject) })
}

func (f *openFault) addSubject(part *draftFinding) {
	f.Subjects = append(f.Subjects, openSubject{Subject: part.faultKey()})
	if len(f.Event.Also) < MaxAlso && part.RecordKey != f.Event.RecordKey && !slices.Contains(f.Event.Also, part.RecordKey) {
		f.Event.Also = append(slices.Clip(f.Event.Also), part.RecordKey) // an event that was given out shares the old list
	}
}

// noteRule keeps the expectation that a subject breaks now, which after an edit is another than at first.
func (f *openFault) noteRule(part *draftFinding) {
	for i, s := range f.Subjects {
		if s.Subject == part.faultKey() && part.rule != nil {
			f.Subjects[i].RuleID = part.rule.ID
		}
	}
}

// resolvesAt returns when a subject that has cleared will have stayed so for long enough, or zero.
func (s openSubject) resolvesAt() time.Time {
	if s.clearedAt.IsZero() {
		return time.Time{}
	}
	return s.clearedAt.Add(s.settleTime())
}

func (s openSubject) settleTime() time.Duration {
	if s.Subject.Aspect == consumersAspect {
		return consumersSettleTime
	}
	return settleTime
}

// trackFinding tells of a finding unless an open fault stands for it, and tells again if that has become more severe.
func (t *Timeline) trackFinding(shown *draftFinding, open map[faultKey]*openFault, now time.Time) {
	earlier := open[shown.faultKey()]
	replacesEarlier := earlier != nil && t.isReplacedBy(earlier, shown)
	if replacesEarlier {
		t.resolve(earlier, cmp.Or(earlier.clearedAt(), now), "")
		t.faults = slices.DeleteFunc(t.faults, func(f *openFault) bool { return f == earlier })
		maps.DeleteFunc(open, func(_ faultKey, f *openFault) bool { return f == earlier })
	}
	parts := append([]*draftFinding{shown}, shown.merged...)
	var told, opened *openFault
	for _, part := range parts {
		fault := open[part.faultKey()]
		if fault == nil {
			fault = t.faultWithSameCause(part, parts)
			if fault == nil {
				fault = &openFault{Raised: now, Event: TimelineEvent{At: TimeOf(part.since), Kind: KindFault, Instance: t.name, RecordKey: part.RecordKey, Field: part.fields}}
				fault.IsReplacement = replacesEarlier
				fault.Downstream = slices.DeleteFunc(slices.Clone(part.affected), func(key string) bool { return key == part.RecordKey })
				t.faults = append(t.faults, fault)
				opened = fault
			}
			fault.addSubject(part)
			open[part.faultKey()] = fault
		}
		fault.noteRule(part)
		if told == nil || fault.Event.Severity > told.Event.Severity {
			told = fault
		}
	}
	told.worst = cmp.Or(told.worst, shown) // the findings come worst first
	if shown.Severity >= told.Event.Severity {
		told.easedAt = time.Time{}
	}
	switch {
	case opened != nil:
		opened.describe(shown)
		t.emit(opened.Event)
	case shown.Severity > told.Event.Severity:
		t.worsen(told, shown, now)
	case !t.isAboutOtherRule(told, shown): // while both are broken, the fault keeps the words with which it began
		told.describe(shown)
	}
}

// isAboutOtherRule reports whether a bad value breaks another expectation of the same severity than the one
// that was told, as when a fridge that was too warm is now freezing. An expectation that was edited is no other.
func (t *Timeline) isAboutOtherRule(told *openFault, shown *draftFinding) bool {
	isAlike := shown.Kind == BadValue && told.Event.Finding == BadValue && shown.RecordKey == told.Event.RecordKey
	if !isAlike || shown.rule.ID == told.RuleID {
		return false
	}
	return slices.ContainsFunc(t.judge.options.Rules, func(rule *expect.Rule) bool {
		return rule.ID == told.RuleID && severityOf(rule) == severityOf(shown.rule)
	})
}

// isReplacedBy reports whether a finding is about such another expectation, and the one that was told is met again.
// A broken probe may jump from one limit to the other and back, so a fault that has replaced another stays until the value is good.
func (t *Timeline) isReplacedBy(told *openFault, shown *draftFinding) bool {
	return !told.IsReplacement && t.isAboutOtherRule(told, shown) && !t.judge.byKey[shown.RecordKey].state.Conditions[told.RuleID].IsFault
}

// describe gives the fault the latest evidence, unless that is milder.
func (f *openFault) describe(shown *draftFinding) {
	isOnItsRecord := func(part *draftFinding) bool { return part.RecordKey == f.Event.RecordKey }
	isOwn := isOnItsRecord(shown) || slices.ContainsFunc(shown.merged, isOnItsRecord)
	if shown.Severity < f.Event.Severity || shown.Severity == f.Event.Severity && !isOwn {
		return
	}
	f.Event.Severity = shown.Severity
	f.Event.Finding = shown.Kind
	if shown.rule != nil && isOnItsRecord(shown) {
		f.RuleID = shown.rule.ID
	}
	f.Event.Message = shown.worded().Message
	if !isOnItsRecord(shown) {
		f.Event.Message = "on " + shown.RecordKey + ", " + f.Event.Message
	}
}

func (t *Timeline) findFault(matches func(*openFault) bool) *openFault {
	if i := slices.IndexFunc(t.faults, matches); i >= 0 {
		return t.faults[i]
	}
	return nil
}

// faultWithSameCause returns the open fault of which a new finding is only a further sign, or nil.
// parts are the findings that the Judge has merged with it, itself included.
func (t *Timeline) faultWithSameCause(part *draftFinding, parts []*draftFinding) *openFault {
	aspect := part.faultKey().Aspect
	// explains reports whether a fault in one aspect of a record can show in another aspect downstream.
	explains := func(cause, effect string) bool {
		return cause == effect && cause != consumersAspect || cause == consumersAspect && effect == silenceAspect
	}
	return t.findFault(func(f *openFault) bool {
		if !f.OwnEnd.IsZero() && part.faultKey() == (faultKey{aspectOf(f.Event.Finding), f.Event.RecordKey, f.Event.Field}) {
			return true // it is back on its own record before anybody was told that it had gone
		}
		if slices.Contains(f.Downstream, part.RecordKey) && f.hasSubject(func(s faultKey) bool { return explains(s.Aspect, aspect) }) {
			return true // the fault is upstream, and has ended there a moment sooner
		}
		// What began only after the fault was found has a cause of its own. When a consumer began to stall is not known.
		if aspect != consumersAspect && part.since.After(f.Raised.Add(settleTime)) {
			return false
		}
		// If nothing at all has come since one record fell silent, the whole instance has.
		nothingCameSince := !t.lastValueAt.IsZero() && !t.lastValueAt.After(f.Raised)
		return f.hasSubject(func(s faultKey) bool {
			isMergedWithIt := slices.ContainsFunc(parts, func(other *draftFinding) bool { return other.faultKey() == s })
			isDownstream := s.Key != part.RecordKey && slices.Contains(part.affected, s.Key) && explains(aspect, s.Aspect)
			return isMergedWithIt || isDownstream || nothingCameSince && aspect == silenceAspect && s.Aspect == silenceAspect
		})
	})
}
