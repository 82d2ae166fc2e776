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
