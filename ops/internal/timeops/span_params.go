package timeops

import (
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
)

// spanParams are the params by which an op names a span of the past.
type spanParams struct {
	Since  string `json:"since,omitempty" alias:"from" doc:"Reads the past from then on: an age such as 90s, 1h30m or 7d, a local time such as 2026-10-25 06:00 or yesterday 22:00, or RFC 3339."`
	To     string `json:"to,omitempty" doc:"As since; by default now."`
	During string `json:"during,omitempty" alias:"period" doc:"In place of since and to: today, yesterday, this week, last week, this month, last month, 2026-10-25, 2026-10 or 2026-10-24..2026-10-27."`
	instance.Zone
}

func (p spanParams) isGiven() bool { return p.Since != "" || p.To != "" || p.During != "" }

// A namedSpan is the span that an op's params name. An end that they leave open is the zero time.
type namedSpan struct {
	since, to time.Time
	// excludesEnd is set for a period of the calendar, whose last instant belongs to the next one.
	excludesEnd bool
}

// lastInstant returns the latest time that is a part of the span, which is zero if its end is open.
func (s namedSpan) lastInstant() time.Time {
	if s.excludesEnd {
		return s.to.Add(-time.Microsecond)
	}
	return s.to
}

// parse reads the params. A period that is not over yet, such as today, has an open end.
func (p spanParams) parse(calendar *timespec.Calendar, now time.Time) (span namedSpan, err error) {
	if p.During != "" && (p.Since != "" || p.To != "") {
		return span, fault.Invalid("during cannot go with since or to").WithHint(`give during:"yesterday" alone, or since:"yesterday 06:00" with to`)
	}
	if p.During != "" {
		since, to, err := calendar.During(p.During, now)
		if to.After(time.Now()) && to.After(now) {
			return namedSpan{since: since}, err
		}
		return namedSpan{since: since, to: to, excludesEnd: true}, err
	}
	if p.Since != "" {
		span.since, err = calendar.Parse("since", p.Since, now)
	}
	if err != nil || p.To == "" {
		return span, err
	}
	span.to, err = calendar.Parse("to", p.To, now)
	if err == nil && span.to.Before(span.since) {
		err = fault.Invalid("to (%s) is before since (%s)", calendar.Format(span.to), calendar.Format(span.since)).
			WithHint("since is the older end, as in since 2h, to 1h")
	}
	if err == nil && span.to.Equal(span.since) && calendar.WasUsed() {
		err = fault.Invalid("since and to are the same instant, %s", calendar.Format(span.to)).
			WithHint("a date means its first instant; during takes a whole day, and get_record with at gives the value at a time")
	}
	return span, err
}

// check refuses a span or a zone that cannot be read.
func (p spanParams) check(instances *instance.Set) error {
	calendar, err := instances.Calendar(p.Tz)
	if err == nil {
		_, err = p.parse(calendar, time.Now())
	}
	return err
}

// checkRequired is check for an op that reads nothing but the past.
func (p spanParams) checkRequired(instances *instance.Set) error {
	if p.Since == "" && p.During == "" {
		return fault.Invalid("the param since is missing").WithHint(`give since:"1h", or during:"yesterday"`)
	}
	return p.check(instances)
}

// heldParams are those of an op that takes a value to hold until the next.
type heldParams struct {
	sourceParams
	Hold string `json:"hold,omitempty" doc:"How long a value stays in force if no other follows: a length, or forever. By default forever, unless the record reports at a steady pace."`
}

// holdLength reads the param hold. It is 0 if the records' paces decide.
func (p heldParams) holdLength() (series.Time, error) {
	if p.Hold == "forever" {
		return series.Forever, nil
	}
	length, err := parseLength("hold", p.Hold)
	if err != nil || length == 0 && p.Hold != "" {
		return 0, fault.Invalid("hold cannot be %s", fault.Quote(p.Hold)).WithHint("give forever, or a length of at least 1ms, such as 30s, 5m or 1h")
	}
	return length, nil
}
