package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math"
	"slices"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/timespec"
)

// Page is a stretch of a recording.
type Page struct {
	Values []Value // oldest first; the slice is used again for the next page, and their data is not
	// Gaps are whole, so they may reach beyond the page and the span. Each is given once.
	Gaps []Gap
	// From is how far back has been read, and Last is set once that is the whole span.
	From time.Time
	Last bool
}

// Walk reads the values of some records, or with no keys of all, page by page and newest first. A
// zero time leaves that end open. It ends after an error.
func (r *Recording) Walk(ctx context.Context, keys []string, from, to time.Time) iter.Seq2[Page, error] {
	return r.walk(ctx, topicsOf(keys), from, to)
}

func topicsOf(keys []string) map[topic]bool {
	wanted := map[topic]bool{}
	for _, key := range keys {
		wanted[topic{name: key}] = true
	}
	return wanted
}

// GapsAt returns the gaps that a time lies in, whole: those of every record, and those of the keys.
func (r *Recording) GapsAt(ctx context.Context, keys []string, at time.Time) (gaps []Gap, err error) {
	if at.IsZero() || at.After(r.End()) {
		at = r.End()
	}
	for page, err := range r.walk(ctx, topicsOf(append([]string{""}, keys...)), at, at) {
		if err != nil {
			return nil, err
		}
		gaps = append(gaps, slices.DeleteFunc(page.Gaps, func(g Gap) bool { return g.Lost > 0 })...)
	}
	return gaps, nil
}

func (r *Recording) walk(ctx context.Context, wanted map[topic]bool, from, to time.Time) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		w := &walk{Recording: r, ctx: ctx, wanted: wanted, asked: span{max(0, nanos(from)), until(to)}, told: map[Gap]bool{}}
		defer w.account.ReleaseAll()
		// A gap is written at its end, or every beat while it lasts.
		w.searched = span{w.asked.first, w.asked.last + min(int64(2*beat), math.MaxInt64-w.asked.last)}
		w.unopened = len(r.files)
		for {
			page, err := w.next()
			if !yield(page, err) || err != nil || page.Last {
				return
			}
		}
	}
}

// walk reads blocks by their last time, newest first, so another tool's may overlap.
type walk struct {
	*Recording
	ctx             context.Context
	wanted          map[topic]bool
	asked, searched span

	unopened int    // that many of the files have not been looked at
	queue    []part // the next is last
	// held are values that a block yet to be read may come after, oldest first.
	held    []Value
	spare   []Value
	gaps    []Gap
	told    map[Gap]bool
	account memory.Account
	ahead   bool // it has been noted that the times are ahead of the clock
}

type part struct {
	*source
	block
}

// source is a file within a walk.
type source struct {
	file *file
	// keys are those of the wanted channels.
	keys   []*string // by channel
	unread int
}

func (w *walk) next() (Page, error) {
	if err := w.openFiles(); err != nil {
		return Page{}, err
	}
	if n := len(w.queue); n > 0 {
		p := w.queue[n-1]
		w.queue = w.queue[:n-1]
		if err := w.read(p); err != nil {
			return Page{}, err
		}
	}
	if err := w.openFiles(); err != nil {
		return Page{}, err
	}
	page := Page{Values: w.held, Gaps: w.gaps, From: timeOf(w.asked.first), Last: len(w.queue) == 0}
	w.held, w.gaps = nil, nil
	if !page.Last {
		page.From = timeOf(min(w.queue[len(w.queue)-1].last, w.asked.last, math.MaxInt64-1) + 1)
		sure := sort.Search(len(page.Values), func(i int) bool { return !page.Values[i].At.Before(page.From) })
		w.held, page.Values = slices.Clone(page.Values[:sure]), page.Values[sure:]
	}
	w.account.ReleaseAll()
	size := 0
	for _, v := range w.held {
		size += len(v.Data) + valueOverhead
	}
	return page, w.account.Reserve(size)
}

const valueOverhead = 96

// openFiles queues the blocks of each file that may hold the newest value left.
func (w *walk) openFiles() error {
	for w.unopened > 0 {
		f := w.files[w.unopened-1]
		if n := len(w.queue); n > 0 && w.queue[n-1].last > f.times.last {
			return nil
		}
		w.unopened--
		if f.times.overlaps(w.searched) {
			if err := w.openFile(f); err != nil {
				return err
			}
		}
		w.addPauseBefore(f)
	}
	return nil
}

func (w *walk) openFile(f *file) error {
	named := f.times
	usable, err := w.use(w.ctx, f)
	if !usable {
		f.times = named
		w.addGap(named.gap(f.name() + " cannot be read"))
		return err
	}
	for _, d := range f.damage {
		w.addGap(d.gap("a part of " + f.name() + " cannot be read"))
	}
	for _, missing := range []span{{named.first, f.times.first}, {f.times.last, named.last}} {
		if missing.first < missing.last {
			w.addGap(missing.gap("a part of " + f.name() + " cannot be read"))
		}
	}
	f.times = f.times.join(named)
	s := &source{file: f}
	for id, c := range f.channels {
		if c.isJSON && (w.wanted[c.topic] || len(w.wanted) == 0 && !c.own) {
			s.keys = append(s.keys, make([]*string, max(0, int(id)+1-len(s.keys)))...)
			s.keys[id] = &c.name
		}
	}
	var parts []part
	for _, b := range f.blocks {
		if b.overlaps(w.searched) {
			parts = append(parts, part{s, b})
		}
	}
	s.unread, w.queue = len(parts), append(parts, w.queue...)
	slices.SortStableFunc(w.queue, func(a, b part) int { return cmp.Compare(a.last, b.last) })
	return nil
}

// addPauseBefore finds the gap between two of our files. One that goes on from another starts at the other's last time.
func (w *walk) addPauseBefore(f *file) {
	if w.unopened == 0 || f.start == "" {
		return
	}
	pause := span{w.files[w.unopened-1].times.last, f.times.first}
	if pause.first >= pause.last || !pause.overlaps(w.asked) {
		return
	}
	cause := "a file is missing"
	if f.load(w.ctx) == nil {
		cause = cmp.Or(f.about[aboutAfter], cause)
	}
	gap := pause.gap(cause)
	gap.BetweenFiles = true
	w.addGap(gap)
}

func (w *walk) addGap(g Gap) {
	if g.Key != "" && len(w.wanted) > 0 && !w.wanted[topic{name: g.Key}] {
		return
	}
	times := span{nanos(g.From), nanos(g.To)}
	// An open gap is written again and again, and its newest mention is met first.
	identity := Gap{From: g.From.UTC(), Key: g.Key, Lost: g.Lost, Cause: g.Cause}
	told := w.told[identity]
	if g.Lost == 0 {
		w.told[identity] = true
	}
	// Values have come at either end of a gap between files.
	if told || !times.overlaps(w.asked) || g.BetweenFiles && (times.last == w.asked.first || times.first+int64(time.Millisecond) > w.asked.last) {
		return
	}
	w.gaps = append(w.gaps, g)
}

// read puts a block's values before those that are held.
func (w *walk) read(p part) error {
	values := w.spare[:0]
	var gaps []Gap
	var text []byte // holds the data of several values, since the block's own buffer is used again
	f := p.file
	err := w.decoder.messages(w.ctx, f.handle, p.block, func(m message) error {
		if int(m.channel) >= len(p.keys) || p.keys[m.channel] == nil {
			return w.readOther(f, m, &gaps)
		}
		if m.at < w.asked.first || m.at > w.asked.last {
			return nil
		}
		data, ok := f.jsonOf(m)
		if !ok {
			return unreadable{errNotJSON}
		}
		if len(data) > cap(text)-len(text) {
			size := max(len(data), min(2*cap(text), 32<<10))
			if err := w.account.Reserve(size + size/len(data)*valueOverhead); err != nil {
				return err
			}
			text = make([]byte, 0, size)
		}
		text = append(text, data...)
		values = append(values, Value{*p.keys[m.channel], timeOf(m.at), slices.Clip(text[len(text)-len(data):])})
		w.noteClock(f, m)
		return nil
	})
	if isUnreadable(err) {
		w.noteDamage(f, damage{p.span, err})
		gaps, err = append(gaps, p.gap("a part of "+f.name()+" cannot be read")), nil
	}
	for _, g := range slices.Backward(gaps) {
		w.addGap(g)
	}
	if p.unread--; p.unread == 0 {
		f.done()
	}
	w.held = append(values, w.held...)
	w.spare = w.held
	if byTime := func(a, b Value) int { return a.At.Compare(b.At) }; !slices.IsSortedFunc(w.held, byTime) {
		slices.SortStableFunc(w.held, byTime)
	}
	return err
}

func (w *walk) readOther(f *file, m message, gaps *[]Gap) error {
	c, known := f.channels[m.channel]
	if !known {
		return unreadable{errors.New("the name of a channel is lost")}
	}
	if !c.own || c.topic != gapsTopic {
		return nil
	}
	var g Gap
	if json.Unmarshal(m.data, &g) != nil {
		return unreadable{errDamaged}
	}
	if g.Open {
		g.To = timeOf(min(f.times.last, max(m.at, w.searched.last)))
	}
	*gaps = append(*gaps, g)
	return w.account.Reserve(len(m.data) + valueOverhead)
}

func (w *walk) noteClock(f *file, m message) {
	if ahead := time.Duration(m.at - m.clock); ahead > time.Second && f.about != nil && !w.ahead {
		w.ahead = true
		w.note("the recorder's clock had stepped back, so around %s the times are %s later than it showed", text(m.at), ahead.Round(time.Second))
	}
}

var errNotJSON = errors.New("a message is not JSON")

// jsonOf returns a message's data if it is safe to hand on. Another tool's is made compact.
func (x *index) jsonOf(m message) ([]byte, bool) {
	if len(m.data) > 2*rawjson.MaxNesting && rawjson.TooDeep(m.data) || !gjson.ValidBytes(m.data) || !utf8.Valid(m.data) {
		return nil, false
	}
	if x.about == nil {
		return pretty.Ugly(m.data), true
	}
	return m.data, true
}

func text(nanos int64) string { return timeOf(nanos).Format(timespec.Layout) }
