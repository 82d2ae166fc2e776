package source

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/historyfile"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
)

// A history file does not say when its application was down, and a record that reports on change would seem
// to hold all through that time. But an outage shows: no name has a row in it, and a record that reports
// at a steady pace goes on right up to it, and again right after it.

// leastOutage is the shortest silence that is looked for. The search takes one look into the index for each such length.
const leastOutage = 10 * time.Minute

// An outageSearch finds the outages of one span.
type outageSearch struct {
	history *HistoryFile
	// names has first the one that was last seen to have a row, since it most likely has the next too.
	names []string
	// paces has that of each name whose last rows are steady. It is nil until a silence has been found.
	paces             map[string]*series.Pace
	hasDroppedResting bool
	// least is the shortest silence that can be an outage.
	least time.Duration
}

// outages returns the gaps of a query's keys, cut to its span, without those that had ended by a time. A steady
// record gets none: its own silence makes it unknown, as in any source, unless the param hold says otherwise.
func (h *HistoryFile) outages(ctx context.Context, q sample.Query, keys []string, since time.Time) (gaps []sample.Event, err error) {
	s := &outageSearch{history: h, names: h.storedNames(), least: leastOutage}
	alive, err := h.newestUpTo(ctx, timespec.Later(since, time.Unix(0, 0)))
	if err != nil {
		return nil, err
	}
	for end := earlier(h.endOf(q), h.end); alive.Before(end); {
		next, isOutage, err := s.step(ctx, alive)
		if err != nil || next.IsZero() { // The application may have removed the rows meanwhile.
			return gaps, err
		}
		gap := sample.Gap{From: timespec.Later(alive, q.From), To: earlier(next, end), Cause: sample.Unrecorded, KeepsValues: true, Reason: "the application stored nothing"}
		alive = next
		if !isOutage {
			continue
		}
		for _, key := range keys {
			if name := h.nameOf(key); h.has(name) && s.paces[name] == nil {
				gaps = append(gaps, gap.Event(key))
			}
		}
	}
	return gaps, nil
}

// step goes from the time of one row to that of a later one, and reports whether an outage lies between the two.
func (s *outageSearch) step(ctx context.Context, from time.Time) (to time.Time, isOutage bool, err error) {
	after := from.Add(time.Millisecond)
	for i, name := range s.names {
		to, err = s.history.timeOfRow(ctx, historyfile.Query{Name: name, From: after, To: from.Add(s.least), Last: 1})
		if err != nil || !to.IsZero() {
			s.names[0], s.names[i] = name, s.names[0]
			return to, false, err
		}
	}
	for _, name := range s.names {
		first, err := s.history.timeOfRow(ctx, historyfile.Query{Name: name, From: after, To: to})
		if err != nil {
			return to, false, err
		}
		if !first.IsZero() {
			to = first
		}
	}
	if from.IsZero() || to.IsZero() {
		return to, false, nil
	}
	isOutage, err = s.breaksASteadyRecord(ctx, from, to)
	return to, isOutage, err
}

func (s *outageSearch) breaksASteadyRecord(ctx context.Context, from, to time.Time) (bool, error) {
	if err := s.learnPaces(ctx); err != nil {
		return false, err
	}
	for name, pace := range s.paces {
		if to.Sub(from) <= pace.MaxSilence().Duration() {
			continue
		}
		hold := pace.Hold().Duration()
		before, beforeErr := s.history.timeOfRow(ctx, historyfile.Query{Name: name, From: from.Add(-hold), To: from})
		after, afterErr := s.history.timeOfRow(ctx, historyfile.Query{Name: name, From: to, To: to.Add(hold)})
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return false, err
		}
		if before.IsZero() || after.IsZero() {
			continue
		}
		if err := s.dropResting(ctx); err != nil || s.paces[name] != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// dropResting forgets the records that are steady only while they run, like the flow of a pump.
// That takes a long look back, so it is put off until a silence looks like an outage.
func (s *outageSearch) dropResting(ctx context.Context) error {
	if s.hasDroppedResting {
		return nil
	}
	s.hasDroppedResting = true
	resting, err := FindResting(ctx, s.history, slices.Collect(maps.Keys(s.paces)), s.history.end)
	for id := range resting {
		delete(s.paces, id.Key)
	}
	return err
}

// learnPaces goes by each name's last rows, so that the outages do not depend on the span that is asked for.
func (s *outageSearch) learnPaces(ctx context.Context) error {
	const enough = 64
	if s.paces != nil {
		return nil
	}
	s.paces = map[string]*series.Pace{}
	shortest := series.Length(365 * 24 * time.Hour)
	for _, name := range s.names {
		rows, err := s.history.newestRows(ctx, aimx.Query{Name: name, Limit: enough})
		if err != nil {
			return err
		}
		pace := &series.Pace{}
		for _, row := range rows {
			pace.Add(series.At(row.At), string(row.Data))
		}
		if pace.Reporting() == series.Steady {
			s.paces[name] = pace
			shortest = min(shortest, pace.MaxSilence())
		}
	}
	s.least = max(s.least, shortest.Duration())
	return nil
}
