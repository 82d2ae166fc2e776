package health

import (
	"slices"
	"time"

	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// openGap is an event of the kind down or unrecorded that is not over yet.
type openGap struct {
	Event TimelineEvent `json:"event"`
	// until is its end, if that is known in advance.
	until time.Time
}

func (t *Timeline) addInstanceGap(event sample.Event) {
	gap := *event.Gap
	t.advanceBefore(gap.From)
	switch gap.Cause {
	case sample.Missed:
		t.judge.AddEvent(event)
	case sample.Restarted:
		t.tellRestart(gap.From)
	case sample.Down:
		t.openGap(gap, TimelineEvent{Kind: KindDown, Severity: Critical, Message: "the instance does not answer: " + gap.Reason})
	default:
		t.openGap(gap, TimelineEvent{Kind: KindUnrecorded, Message: nothingKnown + gap.Reason})
	}
	t.advanceBefore(event.At)
}

// openGap stops the judging. A live gap comes a second time with its end, and is then only given that.
func (t *Timeline) openGap(gap sample.Gap, event TimelineEvent) {
	for _, r := range t.judge.records {
		t.judge.loseTrackOf(r, gap)
	}
	for _, open := range t.gaps {
		if open.Event.Kind == event.Kind {
			open.until = timespec.Later(open.until, gap.To)
			return
		}
	}
	t.judgeIfChanged()
	t.restartIsTold = false
	t.restartedAt = time.Time{}
	event.At = TimeOf(gap.From)
	t.gaps = append(t.gaps, &openGap{Event: t.emit(event), until: gap.To})
}

// endOpenGaps takes a sign of life. It ends a gap whose end was not given, such as one that an earlier run saved.
func (t *Timeline) endOpenGaps(at time.Time) {
	for _, gap := range t.gaps {
		if gap.until.IsZero() && at.Sub(gap.Event.At.Time) >= time.Millisecond {
			gap.until = at
		}
	}
	t.closeGapsUpTo(at)
}

func (t *Timeline) closeGapsUpTo(now time.Time) {
	if len(t.gaps) == 0 {
		return
	}
	t.gaps = slices.DeleteFunc(t.gaps, func(gap *openGap) bool {
		if gap.until.IsZero() || gap.until.After(now) {
			return false
		}
		message := "the instance answers again"
		if gap.Event.Kind == KindUnrecorded {
			message = "the instance is seen again"
		}
		t.emit(endOf(gap.Event, gap.Event.Kind, gap.until, message))
		t.returnedAt = timespec.Later(t.returnedAt, gap.until)
		for _, r := range t.judge.records {
			r.resumeAt(gap.until)
		}
		return true
	})
	if t.canJudge() {
		t.judgeAt(timespec.Later(t.now, t.returnedAt))
	}
}
