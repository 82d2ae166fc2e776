package timeops

import (
	"time"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
)

// Read hands take every sample and gap of the input, oldest first across the records. It notes the gaps.
func (r *readPass) Read(take func(sample.Event) error) error {
	readsPast := r.origin != nil && r.live == nil
	end := r.Asked.End.UTC()
	var gaps source.GapLog
	var newestLeftOut time.Time
	count := 0
	for e, err := range r.Source.Read(r.Call, r.query) {
		const checkEvery = 1024
		if err == nil && count%checkEvery == 0 {
			err = r.Work.Err()
		}
		if err != nil {
			return r.explain(err)
		}
		count++
		if e.Gap == nil && readsPast && r.query.To.IsZero() && e.At.After(end) {
			newestLeftOut = e.At
			continue
		}
		if e.Gap != nil && e.Gap.Cause == sample.Unread {
			r.leaveOut(e)
		} else if e.Gap != nil && readsPast {
			gaps.Add(e)
		}
		if r.observe != nil {
			if err := r.observe(e); err != nil {
				return err
			}
		}
		if err := take(e); err != nil {
			return err
		}
	}
	gaps.Note(r.Call, "the recording")
	r.noteClockAhead(newestLeftOut)
	return nil
}

// leaveOut takes an unread gap off the end of the covered span that it touches.
func (r *readPass) leaveOut(e sample.Event) {
	r.Partial = true
	if e.Instance != "" {
		return // The other members have been read there.
	}
	covered := &r.Covered
	from, to := series.At(e.Gap.From), series.At(e.Gap.To)
	if to >= covered.End {
		covered.End = min(max(from, covered.Start), covered.End)
	} else if from <= covered.Start {
		covered.Start = min(max(series.At(e.Gap.To.Add(time.Millisecond)), covered.Start), covered.End)
	}
}

// noteClockAhead says if values are dated well after now, so that a span that ends now misses them.
func (r *readPass) noteClockAhead(newest time.Time) {
	const allowedSkew = 5 * time.Second
	if ahead := time.Until(newest); ahead > allowedSkew {
		r.Call.Note("left out values dated up to %s from now: the instance's clock is ahead, or was set back; give since and to as times by that clock, whose newest is %s",
			timespec.FormatLength(ahead), r.Calendar.Format(newest))
	}
}
