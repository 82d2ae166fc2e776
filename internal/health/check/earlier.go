package check

import (
	"context"
	"slices"
	"time"

	"aimpipe/internal/health"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

// earlierValues reads what records gave before a span, so that it is judged as it is within a longer one.
type earlierValues struct {
	// from has no part that needs queries, unless the whole of it does. isQueried is set then.
	from      source.Source
	isQueried bool
	// hasOlder has the records of which older values may exist than those that have been read.
	hasOlder map[string]bool
	// read counts the events of all the looks back.
	read int
}

func newEarlierValues(ctx context.Context, values source.Source) *earlierValues {
	earlier := &earlierValues{from: source.WithoutQueries(ctx, values), hasOlder: map[string]bool{}}
	if earlier.from == nil {
		earlier.from = values
		earlier.isQueried = true
	}
	return earlier
}

// lookBack returns the last n values of some records up to a time, and their gaps. It goes further back for those that needMore returns.
func (e *earlierValues) lookBack(ctx context.Context, keys []string, until time.Time, n int, needMore func([]sample.Event) []string) (events []sample.Event) {
	// All the looks back of a span share one budget, since every record of a plant may stop.
	const looksInBudget = 64
	for ; len(keys) > 0; n *= source.LookBackGrowth {
		if source.IsFarEnoughBack(ctx, e.from, e.read/looksInBudget) || !source.IsQuick(ctx, e.from) {
			break
		}
		found, err := e.from.Last(ctx, sample.Query{Keys: keys, Optional: true, To: until}, n)
		if err != nil {
			break // The values may be too large to keep so many. The span can be judged without them.
		}
		e.read += len(found)
		events = slices.DeleteFunc(events, func(event sample.Event) bool { return slices.Contains(keys, event.Key) })
		events = append(events, found...)
		slices.SortStableFunc(events, func(a, b sample.Event) int { return a.At.Compare(b.At) })
		counts, total := countSamples(found)
		for _, key := range keys {
			if counts[key] > 0 { // A record that only the persistence has gives nothing beside a recording.
				e.hasOlder[key] = counts[key] >= n
			}
		}
		if source.IsFarEnoughBack(ctx, e.from, total) {
			break
		}
		keys = slices.DeleteFunc(needMore(events), func(key string) bool { return counts[key] < n })
	}
	return events
}

func countSamples(events []sample.Event) (counts map[string]int, total int) {
	counts = map[string]int{}
	for _, event := range events {
		if event.Gap == nil {
			counts[event.Key]++
			total++
		}
	}
	return counts, total
}

// tellEarlierValues gives the backtest the last values of the records that hold one at a time.
// It returns the held values that were not among them.
func (p *pastReader) tellEarlierValues(ctx context.Context, held []sample.Event, at time.Time) []sample.Event {
	var keys []string
	byHeld := p.backtest.Trial(held)
	for _, last := range held {
		// A query is spent only on a record that may have died, or whose fault may not have cleared.
		if !p.earlier.isQueried || at.Sub(last.At) > shortestLeadIn || byHeld.MayHaveOpenFault(last.Key) {
			keys = append(keys, last.Key)
		}
	}
	const enoughForAPace, mostInAll = 256, 1 << 18
	count := min(enoughForAPace, mostInAll/max(len(keys), 1))
	events := p.earlier.lookBack(ctx, keys, at, count, func(events []sample.Event) []string {
		return p.withOpenFaults(p.backtest.Trial(events))
	})
	p.backtest.AddEarlier(events)
	newest := map[string]time.Time{}
	for _, event := range events {
		if event.Gap == nil {
			newest[event.Key] = event.At
		}
	}
	return slices.DeleteFunc(held, func(last sample.Event) bool { return !last.At.After(newest[last.Key]) })
}

// withOpenFaults returns the records on which a value that has not been read may have raised a fault that still lasts.
func (p *pastReader) withOpenFaults(backtest *health.Backtest) []string {
	return slices.DeleteFunc(slices.Clone(p.keys), func(key string) bool { return !p.earlier.hasOlder[key] || !backtest.MayHaveOpenFault(key) })
}

// lookBackForHabit returns the events of a record that has stopped, from far enough back to tell whether it rests.
func (p *pastReader) lookBackForHabit(ctx context.Context, key string, until time.Time) []sample.Event {
	if !p.earlier.hasOlder[key] {
		return nil
	}
	const firstCount = 1024
	return p.earlier.lookBack(ctx, []string{key}, until, firstCount, func(events []sample.Event) []string {
		if p.backtest.Trial(events).KnowsHabit(key) {
			return nil
		}
		return []string{key}
	})
}
