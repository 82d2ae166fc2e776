package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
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

// resolveFaults ends the faults of which every subject has been clear for long enough.
func (t *Timeline) resolveFaults(a *assessment) {
	for _, r := range t.judge.records {
		r.isAwaited = a.atFault[silenceOf(r.key)]
	}
	t.faults = slices.DeleteFunc(t.faults, func(fault *openFault) bool {
		t.ease(fault, a.now)
		whyClosed := ""
		for i := range fault.Subjects {
			t.updateSubject(&fault.Subjects[i], a)
			whyClosed = cmp.Or(whyClosed, fault.Subjects[i].whyClosed)
		}
		end := fault.clearedAt()
		fault.noteOwnEnd()
		fault.Subjects = slices.DeleteFunc(fault.Subjects, func(s openSubject) bool {
			return !s.clearedAt.IsZero() && !s.resolvesAt().After(a.now)
		})
		if len(fault.Subjects) > 0 {
			return false
		}
		t.resolve(fault, end, whyClosed)
		return true
	})
}

// noteOwnEnd keeps when the fault's own record became well, since a subject that has cleared is soon dropped.
func (f *openFault) noteOwnEnd() {
	for _, s := range f.Subjects {
		if s.Subject.Key != f.Event.RecordKey {
			continue
		}
		f.OwnEnd = s.clearedAt
		if s.clearedAt.IsZero() {
			return
		}
	}
}

// outlivedAt returns when a fault whose own record is well no longer explains the others on which it shows, or zero.
// A silent record gets as long to follow as it may be silent anyway. After a long outage the records
// come back one by one, so each also gets as long again as that lasted.
func (t *Timeline) outlivedAt(f *openFault) (at time.Time) {
	const longestRecovery = time.Hour
	if f.OwnEnd.IsZero() {
		return time.Time{}
	}
	for _, s := range f.Subjects {
		r := t.judge.byKey[s.Subject.Key]
		if r == nil || !s.clearedAt.IsZero() {
			continue
		}
		patience := s.settleTime()
		if s.Subject.Aspect == silenceAspect {
			patience = max(patience, r.allowedSilence(), min(f.OwnEnd.Sub(f.Raised), longestRecovery))
		}
		at = earliest(at, f.OwnEnd.Add(patience+time.Nanosecond))
	}
	return at
}

// resolveOutlived ends such faults, so that the records which are still at fault are told under their own names.
// It waits while the state of one of them is unknown, which would otherwise be forgotten. It reports whether it has ended any.
func (t *Timeline) resolveOutlived(a *assessment) bool {
	isUnknown := func(s openSubject) bool { return s.clearedAt.IsZero() && !a.atFault[s.Subject] }
	before := len(t.faults)
	t.faults = slices.DeleteFunc(t.faults, func(fault *openFault) bool {
		isSettling := fault.hasSubject(func(s faultKey) bool { return s.Key == fault.Event.RecordKey })
		if isSettling || !hasCome(t.outlivedAt(fault), a.now) || slices.ContainsFunc(fault.Subjects, isUnknown) {
			return false
		}
		t.resolve(fault, fault.OwnEnd, "")
		return true
	})
	return len(t.faults) < before
}

func (t *Timeline) resolve(fault *openFault, at time.Time, whyClosed string) {
	began := fault.Event
	subject := strings.ReplaceAll(began.Finding, "_", " ") + " on " + mention{began.RecordKey, began.Field}.String()
	message := subject + " is over"
	if whyClosed != "" {
		message = whyClosed + ", so " + subject + ", which may still be there, is no longer followed"
	}
	end := endOf(began, began.Finding, at, message)
	end.Reason = whyClosed
	end.ended = fault.rows()
	t.emit(end)
}

// clearedAt returns when the last of its subjects cleared, or zero if one has not.
func (f *openFault) clearedAt() (last time.Time) {
	for _, s := range f.Subjects {
		if s.clearedAt.IsZero() {
			return time.Time{}
		}
		last = timespec.Later(last, s.clearedAt)
	}
	return last
}

func (t *Timeline) updateSubject(s *openSubject, a *assessment) {
	r := t.judge.byKey[s.Subject.Key]
	if a.atFault[s.Subject] {
		s.clearedAt = time.Time{}
		if r != nil { // a missing record has none
			s.valuesSeen = r.newValues
		}
	}
	if s.clearedAt.IsZero() {
		s.whyClosed = t.whyUnjudged(*s, r)
	}
	if s.clearedAt.IsZero() && t.isCleared(*s, r, a) {
		s.clearedAt = a.now
		if s.Subject.Aspect == consumersAspect {
			s.clearedAt = a.window.start // the consumer has kept up since the listing before
		}
	}
	if r != nil && s.clearedAt.IsZero() && (s.Subject.Aspect == silenceAspect || r.valuesJudged == 0 || s.whyClosed != "") {
		r.isAwaited = true
	}
}

// whyUnjudged says why no evidence can end a subject any more, or returns "".
func (t *Timeline) whyUnjudged(s openSubject, r *recordEvidence) string {
	if r == nil && s.Subject.Aspect != MissingRecord {
		return "the instance no longer has the record"
	}
	ruleIsGone := s.RuleID != "" && !hasRule(t.judge.options.Rules, s.RuleID)
	if s.Subject.Aspect == silenceAspect {
		ruleIsGone = r.isQuiet() || ruleIsGone && !r.hasEvery()
	}
	if ruleIsGone {
		return "its expectation was changed or removed"
	}
	return ""
}

// hasUntriedRule reports whether an expectation about the record's values has not been applied to one yet.
func (t *Timeline) hasUntriedRule(r *recordEvidence) bool {
	isUntried := func(c *jointCondition) bool {
		return slices.Contains(c.records, r) && (!r.hasKnownValue || c.whyMisfit() != nil)
	}
	return slices.ContainsFunc(t.judge.joints, isUntried) ||
		slices.ContainsFunc(r.conditions, func(c *condition) bool { return c.passed+c.failed == 0 && !c.rule.IsJoint() }) ||
		slices.ContainsFunc(r.varies, func(f *variesField) bool { return !f.wasFound })
}

// isCleared reports whether there is evidence that a subject is well. That it is no longer found at
// fault is not enough, since after a gap nothing is.
func (t *Timeline) isCleared(s openSubject, r *recordEvidence, a *assessment) bool {
	if a.atFault[s.Subject] {
		return false
	}
	if r == nil {
		return true
	}
	if s.whyClosed != "" {
		// The expectation that has taken its place may yet find the same fault, or be misspelt.
		return !isAboutValues(s.Subject.Aspect) || !t.hasUntriedRule(r)
	}
	isAbout := func(fields string) bool { return s.Subject.Fields == "" || s.Subject.Fields == fields }
	switch s.Subject.Aspect {
	case silenceAspect:
		return r.newValues > s.valuesSeen
	case consumersAspect:
		f := a.window.byKey[r.key]
		inDoubt := slices.ContainsFunc(a.questions, func(q *openQuestion) bool { return q.record == r && q.format == whetherConsumerStalled })
		return f != nil && f.consumed > 0 && !inDoubt
	case BadValue:
		isFault := func(c *condition) bool {
			return isAbout(strings.Join(c.fields, ", ")) && r.state.Conditions[c.rule.ID].IsFault
		}
		return r.valuesJudged > 0 && !slices.ContainsFunc(r.conditions, isFault)
	case FrozenValue:
		isFrozen := func(f *variesField) bool {
			return isAbout(f.name) && slices.ContainsFunc(f.rules, r.state.Fields[f.name].isFrozen)
		}
		return r.valuesJudged > 0 && !slices.ContainsFunc(r.varies, isFrozen)
	}
	return s.Subject.Aspect == MissingRecord
}

func isAboutValues(kind string) bool { return kind == BadValue || kind == FrozenValue }
