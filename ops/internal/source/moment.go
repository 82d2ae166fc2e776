package source

import (
	"cmp"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Moment is the params by which an op that reads single values says as of when. Params embed it.
type Moment struct {
	At   string           `json:"at,omitempty" doc:"An age such as 10m, or an RFC 3339 time: gives the last value that was stored by then."`
	Wait pipeline.Seconds `json:"wait,omitempty" min:"0" max:"86400" doc:"How many seconds to wait for a slow ring, in place of 3."`
}

// Check refuses a time that cannot be read.
func (m Moment) Check() error {
	if m.At == "" {
		return nil
	}
	_, err := timespec.Parse("at", m.At, time.Now())
	return err
}

// RingWait is how long to wait for the next value of a ring that cannot be peeked.
func (m Moment) RingWait() time.Duration { return cmp.Or(m.Wait.Duration(), instance.RingWait) }

// ValuesAt returns, under their keys, the last values of those records that had one by then.
func (m Moment) ValuesAt(c *pipeline.Call, client aimx.Client, names Names) (values []aimx.Stored, err error) {
	now := Now(c, client)
	at, err := timespec.Parse("at", m.At, now)
	if err != nil {
		return nil, err
	}
	if at.After(now) {
		c.Note("%s is in the future, so this is only the latest that is stored", series.At(at))
	}
	past, err := FindPast(c, client, names, aimx.Query{To: at})
	if err != nil {
		return nil, err
	}
	unread, err := past.Walk(aimx.Query{To: at, Limit: 1}, func(key string, v aimx.Value) error {
		values = append(values, aimx.Stored{Name: key, Value: v})
		return c.Hold(len(v.Data))
	})
	if err == nil && !unread.IsZero() {
		c.Note("partial: the search went back only to %s", series.At(unread))
	}
	if err == nil && values == nil {
		past.NoteEmpty()
		err = fault.New(fault.CodeNoValue, "no value was stored at or before %s", series.At(at)).WithHint("give a later time, or leave out at for the present value")
	}
	return values, err
}
