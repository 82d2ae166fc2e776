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

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
)

// Read yields the events of a query's records, or with no keys of all records, oldest first. The keys
// are not patterns. Each gap comes once, with both ends, cut to the span. The time before the
// recording's start and after its end is no gap. Read ends after an error.
func (r *Recording) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return func(yield func(sample.Event, error) bool) {
		search := r.newGapSearch(ctx, q)
		defer search.close()
		if err := search.run(); err != nil {
			yield(sample.Event{}, err)
			return
		}
		w := &walk{recording: r, gaps: search, asked: search.asked, searched: search.searched}
		w.isWanted = func(t topic) bool { return t == gapsTopic || !t.own && t.name != "" && search.concerns(t.name) }
		w.yieldAll(ctx, yield)
	}
}

// Listings yields the instance's answers to record.list between two times, oldest first, as the data
// of events without a key. There are none if the instance has no counters.
func (r *Recording) Listings(ctx context.Context, from, to time.Time) iter.Seq2[sample.Event, error] {
	return func(yield func(sample.Event, error) bool) {
		asked := spanOf(from, to)
		w := &walk{recording: r, gaps: &gapSearch{}, asked: asked, searched: asked, isWanted: func(t topic) bool { return t == recordsTopic }}
		w.yieldAll(ctx, func(e sample.Event, err error) bool {
			return e.Gap != nil || yield(sample.Event{At: e.At, Data: e.Data}, err)
		})
	}
}

// walk reads blocks in the order of their first times. The blocks of other tools may overlap, so an
// entry is held back until no block that is yet to be read can have an earlier one.
type walk struct {
	recording       *Recording
	isWanted        func(topic) bool
	asked, searched span
	gaps            *gapSearch

	unqueued []*file
	queue    []queuedBlock // by their first times
	// held is what has been read and not yet handed on, and handedOn is the time of the last that has.
	held     []entry
	handedOn int64
	// texts has the data of many values, to save an allocation for each. It is never written over.
	texts   []byte
	decoder decoder
	account memory.Account

	notJSON    int
	notedClock bool
}

// entry is an event in a form that is quick to sort and to pass between goroutines.
type entry struct {
	at    int64
	topic *topic
	data  []byte
	gap   *sample.Gap
}

// entryBytes is what an entry takes beside its data, with room for the slice to grow.
const entryBytes = 96

type queuedBlock struct {
	block
	file   *file
	index  *index
	wanted channelSet
}

// yieldAll unpacks and checks the blocks on a second goroutine, while the caller works on the events.
func (w *walk) yieldAll(ctx context.Context, yield func(sample.Event, error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan []entry, 1)
	var failure error
	go func() {
		defer close(batches)
		failure = w.run(ctx, batches)
	}()
	defer func() {
		cancel()
		for range batches { // The caller may close the files once this has returned.
		}
	}()
	for batch := range batches {
		for i := range batch {
			e := &batch[i]
			if !yield(sample.Event{At: timeOf(e.at), Key: e.topic.name, Data: e.data, Gap: e.gap}, nil) {
				return
			}
		}
	}
	if failure != nil {
		yield(sample.Event{}, failure)
	}
}

func (w *walk) run(ctx context.Context, batches chan<- []entry) error {
	defer w.close()
	// While one batch is filled, one waits in the channel and one is being yielded. So three slices go round.
	var slots [3][]entry
	w.unqueued = w.recording.files
	for turn := 0; ; {
		if err := w.queueBlocks(ctx); err != nil {
			return err
		}
		isLast := len(w.queue) == 0
		ready := w.sortUpTo(w.nextTime())
		if ready > 0 {
			slots[turn%3] = w.held
			batches <- w.held[:ready]
			w.handedOn = w.held[ready-1].at
			turn++
			w.held = append(slots[turn%3][:0], w.held[ready:]...)
			if err := w.recount(); err != nil {
				return err
			}
		}
		if isLast {
			return nil
		}
		if err := w.readNext(ctx); err != nil {
			return err
		}
	}
}

func (w *walk) close() {
	w.decoder.close()
	w.account.ReleaseAll()
	if w.notJSON > 0 {
		w.recording.addNote(fault.Partial("messages that were not read, since they are not JSON (as one with a bare NaN is not): %d", w.notJSON))
	}
}

// nextTime returns the earliest time that a block which is yet to be read can have.
func (w *walk) nextTime() int64 {
	if len(w.queue) == 0 {
		return math.MaxInt64
	}
	return w.queue[0].times.first
}

// queueBlocks queues the blocks of each file that may hold the oldest value left.
func (w *walk) queueBlocks(ctx context.Context) error {
	for len(w.unqueued) > 0 && w.unqueued[0].times.first <= w.nextTime() {
		f := w.unqueued[0]
		w.unqueued = w.unqueued[1:]
		if !f.times.overlaps(w.searched) {
			continue
		}
		x, err := w.recording.use(ctx, f)
		if err != nil {
			return err
		}
		if x == nil {
			continue // The search for gaps has given its time as one.
		}
		wanted := x.choose(w.isWanted)
		for _, b := range x.blocks {
			if b.times.overlaps(w.searched) && wanted.mayBeIn(b) {
				w.queue = append(w.queue, queuedBlock{b, f, x, wanted})
			}
		}
		slices.SortStableFunc(w.queue, func(a, b queuedBlock) int { return cmp.Compare(a.times.first, b.times.first) })
	}
	return nil
}

// sortUpTo sorts what is held, and returns how many of the entries lie before a time.
func (w *walk) sortUpTo(next int64) int {
	for len(w.gaps.found) > 0 && max(nanos(w.gaps.found[0].At), w.asked.first) < next {
		w.addGap(w.gaps.found[0].Key, *w.gaps.found[0].Gap)
		w.gaps.found = w.gaps.found[1:]
	}
	byTime := func(a, b entry) int { return cmp.Compare(a.at, b.at) }
	if !slices.IsSortedFunc(w.held, byTime) {
		slices.SortStableFunc(w.held, byTime)
	}
	return sort.Search(len(w.held), func(i int) bool { return w.held[i].at > next })
}

// recount gives back the memory of what has been handed on.
func (w *walk) recount() error {
	w.account.ReleaseAll()
	size := 0
	for _, e := range w.held {
		size += len(e.data) + entryBytes
	}
	return w.account.Reserve(size)
}

func (w *walk) readNext(ctx context.Context) error {
	in := &w.queue[0]
	w.queue = w.queue[1:]
	damaged, err := w.decoder.messages(ctx, in.file, in.index, in.block, in.wanted, func(t *topic, m message) error {
		switch {
		case t.own && *t == gapsTopic:
			return w.addMissed(m)
		case m.at < w.asked.first || m.at > w.asked.last:
			return nil
		case m.at < w.handedOn:
			return damage{cause: errors.New("the times in a chunk's head are wrong")}
		}
		return w.addValue(in.index, t, m)
	})
	damaged = slices.DeleteFunc(damaged, func(part damage) bool { return !part.times.overlaps(w.asked) })
	w.recording.noteDamage(fault.NotePartial, in.file, damaged)
	for _, part := range damaged {
		w.addGap("", part.times.gap(sample.Damaged, in.file.damageReason()))
	}
	return err
}

func (w *walk) addValue(x *index, t *topic, m message) error {
	data, ok := x.jsonOf(m)
	if !ok {
		w.notJSON++
		w.addGap(t.name, sample.Gap{From: timeOf(m.at), To: timeOf(m.at), Lost: 1, Cause: sample.Missed, Reason: "a message is not JSON"})
		return w.account.Reserve(2 * entryBytes)
	}
	if len(data) > cap(w.texts)-len(w.texts) {
		const largest = 32 << 10 // A caller that keeps one value keeps its neighbours too.
		size := max(len(data), min(2*cap(w.texts), largest))
		if err := w.account.Reserve(size + size/len(data)*entryBytes); err != nil {
			return err
		}
		w.texts = make([]byte, 0, size)
	}
	w.texts = append(w.texts, data...)
	w.held = append(w.held, entry{at: m.at, topic: t, data: slices.Clip(w.texts[len(w.texts)-len(data):])})

	if ahead := time.Duration(m.at - m.clock); ahead > time.Second && x.about != nil && !w.notedClock {
		w.notedClock = true
		w.recording.note("the recorder's clock had stepped back, so around %s the times are %s later than it showed", timeText(m.at), ahead.Round(time.Second))
	}
	return nil
}

// addMissed takes a message of the gaps' channel, unless it mentions an outage, which has been found already.
func (w *walk) addMissed(m message) error {
	var missed storedGap
	if json.Unmarshal(m.data, &missed) != nil {
		return damage{cause: errDamaged}
	}
	if _, isOutage := w.gaps.outages[missed.id()]; isOutage || !w.gaps.concerns(missed.Key) {
		return nil
	}
	gap := sample.Gap{From: missed.From, To: missed.To, Lost: missed.Lost, Cause: sample.Missed, Reason: missed.Reason}
	if missed.Restarted {
		gap.Cause = sample.Restarted
	}
	w.addGap(missed.Key, gap)
	return w.account.Reserve(len(m.data) + 2*entryBytes)
}

// addGap cuts a gap to the span. Missed values are stored up to a second after the fact, so their
// event may have to come a little later than the gap's start.
func (w *walk) addGap(key string, gap sample.Gap) {
	times := span{max(nanos(gap.From), w.asked.first), min(nanos(gap.To), w.asked.last)}
	if times.isEmpty() {
		return
	}
	if times.last == w.asked.last {
		times.last = max(times.first, times.last-times.last%int64(time.Millisecond)) // See spanOf.
	}
	gap.From, gap.To = timeOf(times.first), timeOf(times.last)
	w.held = append(w.held, entry{at: max(times.first, w.handedOn), topic: &topic{name: key}, gap: &gap})
}
