package instance

import (
	"cmp"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/pipeline"
)

// AtParams are the params by which an op that reads single values says as of when. Params embed them.
type AtParams struct {
	At   string           `json:"at,omitempty" doc:"An age such as 10m, a local time such as yesterday 22:00, or RFC 3339: gives the last value that was stored by then."`
	Wait pipeline.Seconds `json:"wait,omitempty" min:"0" max:"86400" doc:"How many seconds to wait for a slow ring, in place of 3."`
	Zone
}

// Check refuses a time that cannot be read.
func (p AtParams) Check(s *Set) error {
	calendar, err := s.Calendar(p.Tz)
	if err == nil && p.At != "" {
		_, err = calendar.Parse("at", p.At, time.Now())
	}
	return err
}

// RingWait is how long to wait for the next value of a ring that cannot be peeked.
func (p AtParams) RingWait() time.Duration { return cmp.Or(p.Wait.Duration(), RingWait) }

// ValuesAt returns the last sample by then of each of a query's records that has one, oldest first. It fails if none has.
// Their times are in the zone in which the answer should give them.
func (p AtParams) ValuesAt(c *pipeline.Call, in *fleet.Instance, q sample.Query) (samples []sample.Event, err error) {
	past, err := in.Past(c)
	if err != nil {
		return nil, err
	}
	now := in.Now(c)
	calendar, _ := in.Calendar(p.Tz) // Check has refused an unknown zone.
	defer PutInZone(c, calendar, &err)
	q.To, err = calendar.Parse("at", p.At, now)
	if err != nil {
		return nil, err
	}
	at := calendar.Format(q.To)
	if q.To.After(now) {
		c.Note("%s is in the future, so this is only the latest that is stored", at)
	}
	events, err := past.Last(c, q, 1)
	if err != nil {
		return nil, err
	}
	var gaps source.GapLog
	for _, e := range events {
		if e.Gap == nil {
			e.At = e.At.In(calendar.ResultZone())
			samples = append(samples, e)
		} else if !e.Gap.To.Before(q.To) {
			gaps.Add(e)
		}
	}
	gaps.Note(c, "the recording")
	if samples == nil {
		return nil, fault.New(fault.CodeNoValue, "no value was stored at or before %s", at).WithHint("give a later time, or leave out at for the present value")
	}
	return samples, nil
}
