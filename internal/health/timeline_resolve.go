package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/timespec"
)

// This file decides when an open fault is over. timeline_faults.go has how one begins.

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
