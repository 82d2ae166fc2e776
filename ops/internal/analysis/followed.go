package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/ops/internal/track"
)

// Without counters, records that no expectation names are followed only up to these numbers: any
// record while each can have a subscription of its own, and sources and inbound links further.
const (
	mostFollowed      = 24
	mostRootsFollowed = 200
)

// worthFollowing returns the records whose values an expectation needs, and without counters those that can be followed at no risk.
func (l *look) worthFollowing() (keys []string) {
	var awaited []aimx.Record
	for _, f := range l.feeds {
		if f.relevant && !f.counted() && slices.ContainsFunc(f.rules, func(r *expect.Rule) bool { return r.Every > 0 }) {
			awaited = append(awaited, f.record)
		}
	}
	needed := map[*feed]bool{}
	for _, f := range l.withInputs(awaited) {
		needed[f] = f.rules != nil || !l.sparesSlots()
	}
	var roots, others []string
	for _, f := range l.feeds {
		harmless := (f.record.Buffer == aimx.Ring || f.record.Buffer == aimx.SingleLatest) && (l.learning || !l.sparesSlots())
		switch {
		case !f.relevant:
		case needed[f] || f.readsValues():
			keys = append(keys, f.record.Key)
		case !harmless || f.quiet() || f.counted() && !l.learning:
		case f.root() || l.learning && f.node.Inputs() != nil:
			roots = append(roots, f.record.Key)
		case l.learning || f.written():
			others = append(others, f.record.Key)
		}
	}
	room := mostFollowed
	if l.learning {
		room = mostRootsFollowed
	}
	keys = append(keys, roots[:min(len(roots), mostRootsFollowed)]...)
	return append(keys, others[:min(len(others), max(room-len(keys), 0))]...)
}

// sparesSlots reports whether following a record would take one of a board's few reader slots.
func (l *look) sparesSlots() bool { return l.traits.Board && !l.traits.Recorded }

// cover takes what is being followed at that time.
func (l *look) cover(now aimx.Coverage, at time.Time) {
	for _, key := range now.Keys {
		f := l.byKey[key]
		if f == nil {
			continue
		}
		if !f.followed && !f.counted() && !f.stamped() {
			f.Skip(at)
		}
		f.followed, f.doubt = true, now.Doubts[key]
		if l.traits.Topics {
			f.doubt = cmp.Or(f.doubt, "a WebSocket has only what the application links to it under that name")
		}
	}
	for _, key := range now.Polled {
		if f := l.byKey[key]; f != nil {
			f.doubt = "it is polled, which does not show a repeated value; name it in the endpoint with ?rings=KEY or ?latest=KEY"
		}
	}
	for key, cause := range now.Skipped {
		if f := l.byKey[key]; f != nil {
			f.followed, f.unread = false, wording(cause)
		}
	}
}

// take adds what a follower saw.
func (l *look) take(events []aimx.Event) {
	for _, e := range events {
		f := l.byKey[e.Key]
		switch {
		case e.Kind == aimx.Broken && e.Key == "":
			l.broken = true
		case e.Kind == aimx.Missed && e.Key == "":
			l.lostAny = true
		case f == nil:
		case e.Kind == aimx.Missed:
			f.lost += max(e.Lost, 1)
		case e.Kind == aimx.Arrived && f.current:
			l.takeCurrent(f, e.Value)
		case e.Kind == aimx.Arrived:
			l.takeFresh(f, e.Value)
		}
	}
}

// takeCurrent takes the value that a single_latest held already. If it is another than the last look saw, values came in between.
func (l *look) takeCurrent(f *feed, value aimx.Value) {
	digest := track.Digest(string(value.Data))
	if f.Digest != 0 && f.Digest != digest && !f.counted() && !f.stamped() {
		f.movedBefore, f.Heard = true, f.lastLook
	}
	f.Digest, f.current = digest, false
	l.inspect(f, value, f.movedBefore)
}

func (l *look) takeFresh(f *feed, value aimx.Value) {
	gap := value.At.Sub(l.before.got)
	if !f.newest.IsZero() {
		gap = value.At.Sub(f.newest)
	}
	if !f.counted() && f.lost == 0 && !l.lostAny && f.doubt == "" && !f.newest.IsZero() {
		f.gap = max(f.gap, gap)
	}
	if f.record.Buffer != aimx.Ring {
		f.Digest = track.Digest(string(value.Data))
	}
	f.arrived++
	f.newest = value.At
	if l.learning {
		f.summary.Gap = max(f.summary.Gap, gap)
		f.summary.Add(gjson.ParseBytes(value.Data), value.At, value.At.Sub(l.before.got) > l.duration/2)
	}
	l.inspect(f, value, true)
}
