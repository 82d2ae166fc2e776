package aimx

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/recording"
)

// This is the part of a history that a recording has, and how the instance fills its pauses.

// behind is how far the end of a recording that is being written may lag.
const behind = 10 * time.Second

// readRecording returns the names that are left to the instance.
func (p *pastWalk) readRecording(path string, names []string) (others []string, err error) {
	r, err := recording.Open(p.ctx, path, noter(p.note))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if p.To.IsZero() {
		p.To = p.asOf
	}
	instance, err := r.Instance(p.ctx, p.To)
	if err != nil {
		return nil, err
	}
	if !p.isRecording() {
		recorded, err := r.Keys(p.ctx, names, p.From, p.To)
		if err != nil {
			return nil, err
		}
		others = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return recorded[name] })
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !recorded[name] })
		if len(names) == 0 {
			return others, nil
		}
	}
	r.Expect(p.pastOf())
	p.noteRecording(r)
	if instance.Board {
		p.note("a board can skip a value without leaving a gap")
	}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(instance.Polled, name) }) {
		p.note("some of the records were polled, so values that followed each other closely can be missing")
	}
	found, err := p.readSpan(r, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := notRecorded(instance, name); err != nil && !found[name] {
			if len(names) == 1 {
				return nil, err
			}
			p.note("%v", err)
		}
	}
	return others, nil
}

func (p *pastWalk) readSpan(r *recording.Recording, names []string) (found map[string]bool, err error) {
	found = map[string]bool{}
	end := cmp.Or(p.To, time.Now())
	if end.After(r.End()) && (!r.Growing() || end.Sub(r.End()) > behind) && !p.isRecording() {
		err = p.fill(names, Gap{From: slices.MaxFunc([]time.Time{p.From, r.End()}, time.Time.Compare), To: end, Cause: "no recorder was running"})
	}
	switch {
	case err != nil || p.isFull(names):
	case p.Limit == 1 && p.From.IsZero() && names != nil:
		err = p.readLast(r, names, found)
	default:
		err = p.readPages(r, names, found)
	}
	if err != nil || p.isFull(names) || !p.From.Before(r.Start()) {
		return found, err
	}
	unfilled, err := p.unfilled(names, p.From, slices.MinFunc([]time.Time{end, r.Start().Add(-time.Millisecond)}, time.Time.Compare))
	if len(unfilled) > 0 && (!p.From.IsZero() || end.Before(r.Start())) {
		p.note("the span starts before the recording")
	}
	return found, err
}

func (p *pastWalk) isFull(names []string) bool { return names != nil && p.full >= len(names) }

// readLast also finds a value that is older than the oldest file.
func (p *pastWalk) readLast(r *recording.Recording, names []string, found map[string]bool) error {
	gaps, err := r.GapsAt(p.ctx, names, p.To)
	if err != nil {
		return err
	}
	page := Page{From: r.Start()}
	for _, gap := range gaps {
		if !gap.BetweenFiles {
			gap.To = cmp.Or(p.To, gap.To)
			page.Gaps = append(page.Gaps, gap)
		} else if err := p.fill(names, Gap{From: gap.From, To: p.To, Cause: gap.Cause}); err != nil {
			return err
		}
	}
	for _, name := range names {
		value, ok, err := r.Last(p.ctx, name, p.To)
		if err != nil {
			return err
		}
		if ok {
			page.Rows, found[name] = append(page.Rows, Stored{name, Value{value.At, value.Data}}), true
		}
	}
	slices.SortStableFunc(page.Rows, func(a, b Stored) int { return a.At.Compare(b.At) })
	return p.give(page, 0)
}

func (p *pastWalk) readPages(r *recording.Recording, names []string, found map[string]bool) error {
	for page, err := range readAhead(p.ctx, r, names, p.From, p.To) {
		if err != nil {
			return err
		}
		for i := 0; i < len(page.Rows) && len(found) < len(names); i++ {
			found[page.Rows[i].Name] = true
		}
		var pauses []Gap
		gaps := page.Gaps
		page.Gaps = nil
		for _, gap := range gaps {
			if gap.From.Before(p.From) {
				gap.From = p.From
			}
			if gap.To.After(p.To) && !p.To.IsZero() {
				gap.To = p.To
			}
			if gap.BetweenFiles {
				pauses = append(pauses, gap)
			} else {
				page.Gaps = append(page.Gaps, gap)
			}
		}
		if len(pauses) > 0 {
			page.From = pauses[0].To
		}
		if err := p.give(page, len(names)); err != nil || p.isFull(names) {
			return err
		}
		for _, pause := range pauses {
			if err := p.fill(names, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill asks the instance for a time in which nothing was recorded. What it lacks too is a gap.
func (p *pastWalk) fill(names []string, pause Gap) error {
	// The recording has the values at the two ends, unless they are the span's.
	from, to := pause.From, pause.To
	if from.After(p.From) {
		from = from.Add(time.Millisecond)
	}
	if pause.BetweenFiles && !to.Equal(p.To) {
		to = to.Add(-time.Millisecond)
	}
	unfilled, err := p.unfilled(names, from, to)
	if err != nil {
		return err
	}
	page := Page{From: pause.From}
	if len(unfilled) == len(names) {
		unfilled = []string{""}
	}
	for _, pause.Key = range unfilled {
		page.Gaps = append(page.Gaps, pause)
	}
	return p.give(page, 0)
}

// unfilled reads what the instance has stored of a time, and returns the names of which it has nothing.
func (p *pastWalk) unfilled(names []string, from, to time.Time) ([]string, error) {
	if p.unstored || p.isRecording() || to.Before(from) {
		return names, nil
	}
	empty, err := p.readStored(names, from, to, false)
	p.unstored = Is(err, Unsupported) || unreached(err)
	if err != nil && !p.unstored {
		return nil, err
	}
	if len(empty) < len(names) && err == nil {
		p.note("what the recording lacks of that span is from the instance's persistence; where the two meet, values can be missing or repeated")
	}
	return empty, nil
}

// readAhead unpacks the next page of a recording while the caller works on this one.
func readAhead(ctx context.Context, r *recording.Recording, keys []string, from, to time.Time) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		pages, enough := make(chan Page, 1), make(chan struct{})
		var failure error
		go func() {
			defer close(pages)
			for read, err := range r.Walk(ctx, keys, from, to) {
				if failure = err; err != nil || isClosed(enough) {
					return
				}
				page := Page{Rows: make([]Stored, len(read.Values)), From: read.From, Gaps: read.Gaps}
				for i, v := range read.Values {
					page.Rows[i] = Stored{v.Key, Value{v.At, v.Data}}
				}
				pages <- page
			}
		}()
		defer func() {
			close(enough)
			for range pages { // the recording is the caller's again only once the goroutine has ended
			}
		}()
		// Pages are garbage at once, so in a long read a small heap would be collected every few of them.
		const long = 32
		var ballast []byte
		count := 0
		for page := range pages {
			if count++; count == long {
				ballast = make([]byte, min(16<<20, memory.Room()/8))
			}
			if !yield(page, nil) {
				return
			}
		}
		runtime.KeepAlive(ballast)
		if failure != nil {
			yield(Page{}, failure)
		}
	}
}

func noter(note func(string, ...any)) fault.Noter {
	return fault.NoterFunc(func(n fault.Note) { note("%s", n.Text) })
}
