package aimx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/recording"
)

// Gap is a time in which a recording lacks values of the record Key, or with no Key of any.
// Lost counts them if their number is known.
type Gap = recording.Gap

// behind is how far the end of a recording that is being written may lag.
const behind = 10 * time.Second

// WalkHistory reads a record's past page by page, newest first. It takes it from a recording where
// there is one. The rest comes from the instance's persistence, slowly enough for the application to
// go on storing: a long span in a large table can take minutes. It ends after an error.
func (c Client) WalkHistory(ctx context.Context, q Query) iter.Seq2[Page, error] {
	if q.Name == "" && !c.isRecording() {
		return c.walkStored(ctx, q)
	}
	if q.Name == "" {
		return c.WalkHistories(ctx, nil, q)
	}
	return c.WalkHistories(ctx, []string{q.Name}, q)
}

// WalkHistories is like [Client.WalkHistory] for several names, in place of the query's own. Each name's
// pages come newest first. A recording is read in one pass, so a page may mix names.
func (c Client) WalkHistories(ctx context.Context, names []string, q Query) iter.Seq2[Page, error] {
	if q.Limit <= 0 {
		q.Limit = math.MaxInt
	}
	return func(yield func(Page, error) bool) {
		p := &pastWalk{Client: c, ctx: ctx, Query: q, yield: yield, counts: map[string]int{}}
		err := p.read(names)
		p.noteGaps()
		switch {
		case err == nil:
			yield(Page{From: p.reached, Last: true}, nil)
		case !errors.Is(err, errEnough):
			yield(Page{}, err)
		}
	}
}

// pastWalk is one walk through the histories of some names.
type pastWalk struct {
	Client
	Query
	ctx      context.Context
	yield    func(Page, error) bool
	counts   map[string]int // the rows given, by name
	full     int            // how many names have reached the limit
	reached  time.Time
	gaps     int
	gapWords []string
	// unstored is set once the instance has turned out to be away, or to keep no history.
	unstored bool
}

var errEnough = errors.New("the caller has had enough")

func (p *pastWalk) read(names []string) (err error) {
	if path := p.recordingPath(p.ctx); path != "" {
		names, err = p.readRecording(path, names)
	}
	if err != nil {
		return err
	}
	_, err = p.readStored(names, p.From, p.To, true)
	return err
}

// give passes on a page, less the rows over a name's limit.
func (p *pastWalk) give(page Page, names int) error {
	if p.Limit < math.MaxInt {
		kept := len(page.Rows)
		for _, row := range slices.Backward(page.Rows) {
			if p.counts[row.Name] == p.Limit {
				continue
			}
			kept--
			page.Rows[kept] = row
			if p.counts[row.Name]++; p.counts[row.Name] == p.Limit {
				p.full++
			}
		}
		page.Rows = page.Rows[kept:]
	}
	if p.full >= names && names > 0 && len(page.Rows) > 0 {
		page.From = page.Rows[0].At
		page.Gaps = slices.DeleteFunc(page.Gaps, func(g Gap) bool { return g.To.Before(page.From) })
	}
	for _, gap := range page.Gaps {
		p.keepGap(gap)
	}
	p.reached = page.From
	if !p.yield(page, nil) || page.Last {
		return errEnough
	}
	return nil
}

// keepGap words the first few gaps, and counts them all.
func (p *pastWalk) keepGap(g Gap) {
	const most = 3
	if p.gaps++; p.gaps > most {
		return
	}
	words := fmt.Sprintf("from %s to %s", timeText(g.From), timeText(g.To))
	if g.Lost > 0 {
		words = fmt.Sprintf("of %d values lost by %s", g.Lost, timeText(g.To))
	}
	if g.Key != "" {
		words += " in " + g.Key
	}
	p.gapWords = append(p.gapWords, words+" ("+g.Cause+")")
}

// noteGaps makes one note, since a step shows only a few.
func (p *pastWalk) noteGaps() {
	slices.Reverse(p.gapWords)
	switch words := strings.Join(p.gapWords, ", "); {
	case p.gaps > len(p.gapWords):
		p.note("%d gaps in the recording, the last of them %s", p.gaps, words)
	case p.gaps > 1:
		p.note("%d gaps in the recording: %s", p.gaps, words)
	case p.gaps == 1:
		p.note("a gap in the recording %s", words)
	}
}

// readStored reads one name after the other from the instance, and returns those of which it has nothing.
func (p *pastWalk) readStored(names []string, from, to time.Time, endsWalk bool) (empty []string, err error) {
	for i, name := range names {
		if p.counts[name] == p.Limit {
			continue
		}
		found := false
		for page, err := range p.walkStored(p.ctx, Query{Name: name, From: from, To: to, Limit: min(p.Limit-p.counts[name], math.MaxInt32)}) {
			if err != nil {
				return append(empty, names[i:]...), err
			}
			found, page.Last = found || len(page.Rows) > 0, page.Last && endsWalk && i == len(names)-1
			if i < len(names)-1 { // From must hold for the next names too
				page.From = cmp.Or(to, time.Now())
			}
			if err := p.give(page, 0); err != nil {
				return nil, err
			}
		}
		if !found {
			empty = append(empty, name)
		}
	}
	return empty, nil
}

// readRecording returns the names that are left to the instance.
func (p *pastWalk) readRecording(path string, names []string) (others []string, err error) {
	r, err := recording.Open(p.ctx, path, p.note)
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
		if source := r.Endpoint(p.ctx); source != p.endpoint.Place().String() {
			p.note("the recording was made of %.200q", source)
		}
	}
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
	if end.Sub(r.End()) > behind && !p.isRecording() {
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
		p.note("what the recording lacks of that span is from the instance's persistence")
	}
	return empty, nil
}
