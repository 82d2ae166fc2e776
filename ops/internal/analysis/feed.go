package analysis

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/track"
)

// feed is one record within a look.
type feed struct {
	*track.Feed
	record  aimx.Record // of the latest sample
	node    aimx.Node
	rules   []*expect.Rule
	created time.Time // zero unless it is stamped
	// wanted is whether record_key matches it, and relevant also holds upstream of those.
	wanted, relevant bool

	// fresh counts the values of this look, and gap is the longest that it certainly went without one.
	fresh uint64
	gap   time.Duration
	// movedBefore is whether values came between the look at lastLook and this one.
	movedBefore bool
	lastLook    time.Time

	followed bool
	// unread says why its values cannot be followed, and doubt why getting none proves nothing.
	unread, doubt string
	// arrived counts the values followed since the last sample, and newest is the time of the last.
	arrived uint64
	newest  time.Time
	// current is set until a single_latest has given the value that it held before the look.
	current bool

	contents
	summary *expect.Summary
}

func (f *feed) counted() bool { return f.record.Counters != nil }

// stamped reports whether a listing has the time of its last value, as on AimX 1.0.
func (f *feed) stamped() bool { return !f.created.IsZero() }

func (f *feed) lastUpdate(r aimx.Record) time.Time {
	if !f.stamped() {
		return time.Time{}
	}
	return stampOf(r, "last_update")
}

func (f *feed) longestSilence() time.Duration { return max(f.gap, f.Silence()) }

// sensed reports whether the look can tell that the record gave nothing.
func (f *feed) sensed() bool { return f.counted() || f.stamped() || f.followed && f.doubt == "" }

// listed returns how many values came at least since the last mark, if a listing tells.
func (f *feed) listed() (values uint64, known bool) {
	switch {
	case f.counted():
		return f.record.Counters.Produced - f.Count, true
	case !f.stamped():
		return 0, false
	case f.lastUpdate(f.record).Equal(f.Stamp):
		return 0, true
	}
	return 1, true
}

func (f *feed) mark() {
	if f.counted() {
		f.Count = f.record.Counters.Produced
	}
	f.Stamp = f.lastUpdate(f.record)
}

func (f *feed) origin() string { return f.node.Origin.Kind() }

// root reports whether values enter the instance here.
func (f *feed) root() bool { return f.origin() == "source" || f.origin() == "link" }

// written reports whether only the application's own code can be giving it values.
func (f *feed) written() bool { return f.origin() == "passive" && !f.record.Writable }

func (f *feed) quiet() bool {
	return slices.ContainsFunc(f.rules, func(r *expect.Rule) bool { return r.Quiet })
}

func (f *feed) readsValues() bool { return slices.ContainsFunc(f.rules, (*expect.Rule).ReadsValues) }

// setClock notices an instance whose clock is not ours, as behind a forwarded socket, by a value that came between two samples.
func (l *look) setClock(next sample) {
	var newest time.Time
	for _, r := range next.records {
		f := l.byKey[r.Key]
		if stamp := f.lastUpdate(r); !stamp.Equal(f.Stamp) {
			newest = later(newest, stamp)
		}
	}
	if !newest.IsZero() && (newest.Before(l.after.asked.Add(-time.Second)) || newest.After(next.got.Add(time.Second))) {
		l.skew = l.after.asked.Sub(newest)
	}
}

// dateByStamp replaces the bounds on the time of the last value by that time, which AimX 1.0 gives.
func (l *look) dateByStamp(f *feed, s sample) {
	if !f.stamped() {
		return
	}
	last := f.lastUpdate(f.record)
	since := later(last, f.created).Add(l.skew)
	if since.After(s.got) {
		since = s.got
	}
	f.SilentSince = since
	if !last.IsZero() {
		f.Heard = since
	}
}

func stampOf(r aimx.Record, field string) time.Time {
	seconds := gjson.Get(r.Metadata, field).Float()
	if seconds <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(seconds * 1e6))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
