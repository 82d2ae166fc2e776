package recording

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
)

// Last returns a record's last value at or before a time, however old it is. A zero time is the end.
func (r *Recording) Last(ctx context.Context, key string, at time.Time) (Value, bool, error) {
	return r.lastOf(ctx, topic{name: key}, at)
}

// Counters returns the last listing at or before a time, or else one of the next moments.
func (r *Recording) Counters(ctx context.Context, at time.Time) (Value, bool, error) {
	listing, found, err := r.lastOf(ctx, recordsTopic, at)
	if found || err != nil {
		return listing, found, err
	}
	return r.lastOf(ctx, recordsTopic, at.Add(beat))
}

// NewestUpTo returns the time of the last message at or before a time, which is zero if there is none.
func (r *Recording) NewestUpTo(ctx context.Context, at time.Time) (time.Time, error) {
	last, _, err := r.lastOf(ctx, anyTopic, at)
	return last.At, err
}

// anyTopic stands for whichever topic has the last message. Only that one's time is kept.
var anyTopic = topic{own: true}

// LastN returns the newest n samples of each of a query's keys within its span, oldest first. It
// reads ever longer stretches back from the span's end, until each record has enough.
//
// missing has the lost values and the damage that it met on the way, which [Recording.Gaps] does not find.
func (r *Recording) LastN(ctx context.Context, q sample.Query, n int) (newest, missing []sample.Event, err error) {
	var account memory.Account
	defer account.ReleaseAll()
	needed := map[string]int{}
	for _, key := range q.Keys {
		needed[key] = n
	}
	left := spanOf(q.From, q.To)
	left = span{max(left.first, nanos(r.Start())), min(left.last, nanos(r.End()))}
	const millisecond = int64(time.Millisecond)
	for length := int64(10 * time.Second); len(needed) > 0 && !left.isEmpty(); length = 8 * min(length, left.last/8) {
		// A stretch starts on a whole millisecond, since the end of the next one includes all of the one before.
		from := max(left.first, (left.last-length)/millisecond*millisecond)
		byKey := map[string][]sample.Event{}
		for e, err := range r.Read(ctx, sample.Query{Keys: slices.Collect(maps.Keys(needed)), From: timeOf(from), To: timeOf(left.last)}) {
			if err != nil {
				return nil, nil, err
			}
			if e.Gap != nil && (e.Gap.Cause == sample.Missed || e.Gap.Cause == sample.Damaged) {
				missing = append(missing, e)
			}
			if e.Gap != nil {
				continue
			}
			kept := append(byKey[e.Key], e)
			if len(kept) > needed[e.Key] {
				kept = kept[1:]
			} else if err := account.Reserve(len(e.Data) + 2*entryBytes); err != nil {
				return nil, nil, err
			}
			byKey[e.Key] = kept
		}
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			newest = append(newest, byKey[key]...)
			needed[key] -= len(byKey[key])
		}
		maps.DeleteFunc(needed, func(_ string, count int) bool { return count <= 0 })
		left.last = from - 1
	}
	slices.SortStableFunc(newest, func(a, b sample.Event) int { return a.At.Compare(b.At) })
	return newest, missing, nil
}

// logged is a value with the time of its message. That is later than the value's own time if the
// message repeats it from an earlier file.
type logged struct {
	value Value
	at    int64
}

// lastMessages is the last message of each topic in a block.
type lastMessages struct {
	byTopic map[topic]logged
	damaged []damage
	// notJSON has the time of each topic's last message that could not be read.
	notJSON map[topic]int64
}

var lastMessagesCache cache[lastMessages]

func (r *Recording) lastOf(ctx context.Context, wanted topic, at time.Time) (Value, bool, error) {
	until := spanOf(time.Time{}, at).last
	best := logged{at: -1}
	isWanted := func(t topic) bool { return t == wanted || wanted == anyTopic }
	mayImprove := func(times span) bool { return times.first <= until && times.last > best.at }
	for _, f := range slices.Backward(r.files) {
		if !mayImprove(f.times) {
			continue
		}
		x, err := r.use(ctx, f)
		if err != nil {
			return Value{}, false, err
		}
		if x == nil || x.choose(isWanted) == nil {
			continue
		}
		channels := x.choose(func(t topic) bool { return isWanted(t) || t == earlierTopic })
		for _, b := range slices.Backward(x.blocks) {
			if !mayImprove(b.times) || !channels.mayBeIn(b) {
				continue
			}
			last, err := f.lastMessagesIn(ctx, x, b, until)
			if err != nil {
				return Value{}, false, err
			}
			r.noteDamage(fault.NotePartial, f, last.damaged)
			if candidate, ok := last.byTopic[wanted]; ok && candidate.at > best.at {
				best = candidate
			}
			if at, ok := last.notJSON[wanted]; ok && at >= best.at {
				r.addNote(fault.Partial("the message of %q at %s is not JSON, so the value is an earlier one", wanted.name, timeText(at)))
			}
		}
	}
	return best.value, best.value.Data != nil, nil
}

// lastMessagesIn is cached, since a snapshot asks the same block for every record.
func (f *file) lastMessagesIn(ctx context.Context, x *index, b block, until int64) (lastMessages, error) {
	until = min(until, b.times.last)
	return lastMessagesCache.get(fmt.Sprint(f.identity, " ", b.offset, " ", until), func() (last lastMessages, size int, err error) {
		var d decoder
		defer d.close()
		last = lastMessages{byTopic: map[topic]logged{}, notJSON: map[topic]int64{}}
		newest := int64(-1)
		last.damaged, err = d.messages(ctx, f, x, b, x.allChannels(), func(t *topic, m message) error {
			if m.at > until {
				return nil
			}
			newest = max(newest, m.at)
			data, ok := x.jsonOf(m)
			if !ok {
				last.notJSON[*t] = m.at
				return nil
			}
			of, value := *t, Value{t.name, timeOf(m.at), data}
			if of == earlierTopic {
				var earlier Value
				if json.Unmarshal(data, &earlier) != nil || earlier.Data == nil {
					return damage{cause: errDamaged}
				}
				of, value = topic{name: earlier.Key}, earlier
			}
			if before := last.byTopic[of]; before.at <= m.at {
				value.Data = append(before.value.Data[:0], value.Data...)
				last.byTopic[of] = logged{value, m.at}
			}
			return nil
		})
		last.byTopic[anyTopic] = logged{Value{At: timeOf(newest)}, newest}
		for _, message := range last.byTopic {
			size += 128 + cap(message.value.Data)
		}
		return last, size, err
	})
}
