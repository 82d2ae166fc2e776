package source

import (
	"context"
	"slices"
	"time"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// A RecordID tells records apart. Instance is empty unless several instances are read.
type RecordID struct{ Instance, Key string }

// LookBackGrowth is the factor by which a look back asks for more values each time that it has not found enough.
const LookBackGrowth = 16

// IsFarEnoughBack reports whether a look back that has given that many events should ask for no more.
// Each query pauses an instance's persistence, and a file minds no read.
func IsFarEnoughBack(ctx context.Context, s Source, events int) bool {
	const mostQueried, mostFromFiles = 1 << 14, 1 << 18
	if isQueried(ctx, s) {
		return events*LookBackGrowth > mostQueried
	}
	return events*LookBackGrowth > mostFromFiles
}

// FindResting returns those of the records that are in the habit of falling silent, going by their values up to a time.
// Each maps to whether its last value holds meanwhile.
//
// The flow of a pump may come every few seconds while the pump runs, and not at all while it stands.
// In a short span that looks just like a sensor that has died. Only the earlier rests tell them apart.
func FindResting(ctx context.Context, s Source, keys []string, until time.Time) (map[RecordID]bool, error) {
	resting := map[RecordID]bool{}
	for n := LookBackGrowth * LookBackGrowth; len(keys) > 0; n *= LookBackGrowth {
		earlier, err := s.Last(ctx, sample.Query{Keys: keys, Optional: true, To: until}, n)
		if err != nil {
			return nil, err
		}
		keys = nil
		for id, pace := range pacesOf(earlier) {
			if holds := pace.HoldsAtRest(series.At(until)); holds || pace.Rests() {
				resting[id] = holds
			} else if pace.Count == n && pace.RarelyRepeats() {
				keys = append(keys, id.Key)
			}
		}
		if IsFarEnoughBack(ctx, s, len(earlier)) {
			break
		}
		slices.Sort(keys)
		keys = slices.Compact(keys)
	}
	return resting, nil
}

// pacesOf stops each instance's clock during its gaps, since a time that nobody recorded is no rest.
func pacesOf(events []sample.Event) map[RecordID]*series.Pace {
	paces := map[RecordID]*series.Pace{}
	unrecorded := map[string]time.Duration{}
	for _, e := range events {
		if e.Gap != nil {
			if e.Key == "" && !e.Gap.From.IsZero() {
				unrecorded[e.Instance] += e.Gap.To.Sub(e.Gap.From)
			}
			continue
		}
		id := RecordID{e.Instance, e.Key}
		if paces[id] == nil {
			paces[id] = &series.Pace{}
		}
		paces[id].Add(series.At(e.At.Add(-unrecorded[e.Instance])), string(e.Data))
	}
	return paces
}
