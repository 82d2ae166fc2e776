package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// Gaps returns the gaps that touch a query's span and last for some time, by their start: those of
// every record, and those of the query's keys. They may reach beyond the span. Missed values and most
// damage are not among them, since only [Recording.Read] finds those.
func (r *Recording) Gaps(ctx context.Context, q sample.Query) ([]sample.Event, error) {
	search := r.newGapSearch(ctx, q)
	defer search.close()
	err := search.run()
	return search.found, err
}

// gapSearch finds the gaps of a span before its values are read. A gap is stored some time after it
// began and its end later still, but a reader wants it whole, at its start. The search costs little,
// since most files have no channel of gaps, and a closed one says which chunks use it.
type gapSearch struct {
	recording *Recording
	ctx       context.Context
	keys      map[string]bool // empty for every record
	asked     span
	// searched is wider than asked, since an outage is mentioned only once in every beat.
	searched span

	outages map[outageID]*storedGap
	// leftOut has each key's latest gap in which the recorder followed only other records.
	leftOut map[string]*sample.Gap
	found   []sample.Event
	decoder decoder
	account memory.Account
}

// outageID is what all the mentions of one outage have in common.
type outageID struct {
	from        int64
	key, reason string
}

func (g storedGap) id() outageID { return outageID{nanos(g.From), g.Key, g.Reason} }

func (r *Recording) newGapSearch(ctx context.Context, q sample.Query) *gapSearch {
	s := &gapSearch{recording: r, ctx: ctx, keys: map[string]bool{}, asked: spanOf(q.From, q.To),
		outages: map[outageID]*storedGap{}, leftOut: map[string]*sample.Gap{}}
	s.searched = s.asked.widened(2 * beat)
	for _, key := range q.Keys {
		s.keys[key] = true
	}
	return s
}

func (s *gapSearch) close() {
	s.decoder.close()
	s.account.ReleaseAll()
}

func (s *gapSearch) concerns(key string) bool { return key == "" || len(s.keys) == 0 || s.keys[key] }

func (s *gapSearch) run() error {
	s.addBetweenFiles()
	for _, f := range s.recording.files {
		if !f.times.overlaps(s.searched) {
			continue
		}
		if err := s.searchFile(f); err != nil {
			return err
		}
	}
	for _, outage := range s.outages {
		times := span{nanos(outage.From), nanos(outage.To)}
		endedBefore := !outage.Open && times.first < times.last && times.last == s.asked.first
		if !times.overlaps(s.asked) || endedBefore {
			continue
		}
		cause := sample.Down
		if outage.Key != "" {
			cause = sample.Unfollowed
		}
		gap := times.gap(cause, outage.Reason)
		gap.KeepsValues = outage.KeepsValues
		s.found = append(s.found, gap.Event(outage.Key))
	}
	slices.SortFunc(s.found, func(a, b sample.Event) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key), a.Gap.To.Compare(b.Gap.To))
	})
	return nil
}

// addBetweenFiles adds the times that no file covers. A file of ours that goes on from another starts at that
// one's last time. Another tool's starts with its next value, so only a pause that a file would fit into is a gap.
func (s *gapSearch) addBetweenFiles() {
	files := s.recording.files
	longest := int64(0)
	for _, f := range files {
		longest = max(longest, f.times.last-f.times.first)
	}
	before := files[0]
	for _, f := range files[1:] {
		pause := span{before.times.last, f.times.first}
		switch {
		case f.about != nil:
			gap := pause.gap(sample.Unrecorded, cmp.Or(f.about[aboutAfter], "a file is missing"))
			gap.Late = f.about[aboutLate] != ""
			gap.KeepsValues = gap.Late
			s.addBetween(gap)
		case before.index != nil && before.index.cut:
			s.addBetween(pause.gap(sample.Damaged, before.name()+" is cut"))
		case longest > 0 && pause.last-pause.first > longest:
			gap := pause.gap(sample.Unrecorded, "no file covers it")
			gap.KeepsValues = true
			s.addBetween(gap)
		}
		if f.times.last > before.times.last {
			before = f
		}
	}
}

// addBetween adds a gap that lies between two messages, so that its ends are not part of it.
func (s *gapSearch) addBetween(gap sample.Gap) {
	if s.reachesInto(span{nanos(gap.From), nanos(gap.To)}) {
		s.found = append(s.found, gap.Event(""))
	}
}

// reachesInto reports whether the asked span has any of the time between the two ends of another.
func (s *gapSearch) reachesInto(times span) bool {
	return times.first < times.last && times.last > s.asked.first && times.first+int64(time.Millisecond) <= s.asked.last
}

func (s *gapSearch) searchFile(f *file) error {
	x, err := s.recording.use(s.ctx, f)
	if x == nil {
		s.addBetween(f.times.gap(sample.Damaged, f.name()+" cannot be read"))
		return err
	}
	// A file that was cut holds less than its name says.
	s.addBetween(span{f.times.first, x.times.first}.gap(sample.Damaged, f.damageReason()))
	s.addBetween(span{x.times.last, f.times.last}.gap(sample.Damaged, f.damageReason()))
	// Nothing tells how much followed the cut of the newest file, so that cannot be a gap.
	if x.cut && !f.isNamedOpen && f == s.recording.newestFile() && s.asked.last > x.times.last {
		s.recording.addNote(fault.Partial("the values after the cut of %s are missing", f.name()))
	}
	for _, part := range x.damage {
		if part.times.overlaps(s.asked) {
			s.found = append(s.found, part.times.gap(sample.Damaged, f.damageReason()).Event(""))
		}
	}
	if err := s.addLeftOut(f, x); err != nil {
		return err
	}
	gaps := x.only(gapsTopic)
	for _, b := range x.blocks {
		if !b.times.overlaps(s.searched) || !gaps.mayBeIn(b) {
			continue
		}
		// Damage in the block is reported when its values are read.
		_, err := s.decoder.messages(s.ctx, f, x, b, gaps, func(_ *topic, m message) error { return s.addMention(f, m) })
		if err != nil {
			return err
		}
	}
	return nil
}

// addLeftOut adds a file's time as a gap of each key that the recorder did not follow then, as when it
// ran with other patterns. The record's value from an earlier file would otherwise seem to hold.
func (s *gapSearch) addLeftOut(f *file, x *index) error {
	silent := maps.Clone(s.keys)
	delete(silent, "")
	for _, c := range x.channels {
		delete(silent, c.topic.name)
	}
	if len(silent) == 0 || !s.reachesInto(f.times) {
		return nil
	}
	instance, err := f.instance(s.ctx, x)
	if instance == nil {
		return err
	}
	for _, key := range instance.Recorded {
		delete(silent, key)
	}
	for key := range silent {
		gap := f.times.gap(sample.Unfollowed, "the record was not among those recorded")
		if before := s.leftOut[key]; before != nil && !before.To.Before(gap.From) {
			before.To = timespec.Later(before.To, gap.To)
			continue
		}
		e := gap.Event(key)
		s.leftOut[key] = e.Gap
		s.found = append(s.found, e)
	}
	return nil
}

func (s *gapSearch) addMention(f *file, m message) error {
	var mention storedGap
	if json.Unmarshal(m.data, &mention) != nil {
		return damage{cause: errDamaged}
	}
	_, known := s.outages[mention.id()]
	if !s.concerns(mention.Key) || !mention.Open && !known {
		return nil // Without an open mention before it, it tells of missed values.
	}
	if mention.Open {
		// Unless a later mention ends it, it lasts as far as can be seen.
		mention.To = timeOf(min(f.times.last, max(m.at, s.searched.last)))
	}
	s.outages[mention.id()] = &mention
	if known {
		return nil
	}
	return s.account.Reserve(len(m.data) + 256)
}

func (f *file) damageReason() string { return "a part of " + f.name() + " cannot be read" }
