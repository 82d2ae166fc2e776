package recording

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// found is a message that was looked up. logged is its own time, which for a value repeated from an earlier file is later than At.
type found struct {
	Value
	logged int64
}

// newest is the last message of each topic in a block.
type newest struct {
	byTopic    map[topic]found
	passedOver error
}

var (
	newests   cache[newest]
	instances cache[*Instance]
)

// Last returns a record's last value at or before a time. A zero time is the end.
func (r *Recording) Last(ctx context.Context, key string, at time.Time) (Value, bool, error) {
	return r.lastOf(ctx, topic{name: key}, until(at))
}

// Counters returns the last list of records with counters at or before a time, or else one of the next moments.
func (r *Recording) Counters(ctx context.Context, at time.Time) (Value, bool, error) {
	list, found, err := r.lastOf(ctx, recordsTopic, until(at))
	if found || err != nil {
		return list, found, err
	}
	return r.lastOf(ctx, recordsTopic, until(at.Add(beat)))
}

// until includes the whole millisecond, since that is how results give a time.
func until(at time.Time) int64 {
	if at.IsZero() {
		return math.MaxInt64
	}
	return nanos(at.Truncate(time.Millisecond).Add(time.Millisecond - 1))
}

// nanos is like UnixNano, but keeps the order of times that are centuries away.
func nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func (r *Recording) lastOf(ctx context.Context, wanted topic, at int64) (Value, bool, error) {
	best := found{logged: -1}
	for _, f := range slices.Backward(r.files) {
		if f.times.first > at || f.times.last <= best.logged {
			continue
		}
		usable, err := r.use(ctx, f)
		if usable && f.topics[wanted] {
			best, err = r.lastIn(ctx, f, wanted, at, best)
		}
		f.done()
		if err != nil {
			return Value{}, false, err
		}
	}
	return best.Value, best.Data != nil, nil
}

func (r *Recording) lastIn(ctx context.Context, f *file, wanted topic, at int64, best found) (found, error) {
	for _, b := range slices.Backward(f.blocks) {
		if b.first > at || b.last <= best.logged {
			continue
		}
		n, err := r.newestIn(ctx, f, b, min(at, b.last))
		if err != nil {
			return best, err
		}
		if candidate, ok := n.byTopic[wanted]; ok && candidate.logged > best.logged {
			best = candidate
		}
	}
	return best, nil
}

// newestIn is cached, since a snapshot asks the same block for every record.
func (r *Recording) newestIn(ctx context.Context, f *file, b block, at int64) (newest, error) {
	n, err := newests.get(fmt.Sprint(f.identity, " ", b.offset, " ", at), func() (newest, int, error) {
		n, size := newest{byTopic: map[topic]found{}}, 0
		err := r.decoder.messages(ctx, f.handle, b, func(m message) error {
			c := f.channels[m.channel]
			if m.at > at || !c.isJSON {
				return nil
			}
			data, ok := f.jsonOf(m)
			if !ok {
				return unreadable{errNotJSON}
			}
			value := Value{c.name, timeOf(m.at), data}
			if c.topic == earlierTopic {
				value = Value{}
				if json.Unmarshal(data, &value) != nil || value.Data == nil {
					return unreadable{errDamaged}
				}
				c.topic = topic{name: value.Key}
			}
			if before := n.byTopic[c.topic]; before.logged <= m.at {
				value.Data = append(before.Data[:0], value.Data...)
				n.byTopic[c.topic], size = found{value, m.at}, size+cap(value.Data)-cap(before.Data)
			}
			return nil
		})
		if isUnreadable(err) {
			n.passedOver, err = err, nil
		}
		return n, size + 128*len(n.byTopic), err
	})
	if n.passedOver != nil {
		r.noteDamage(f, damage{b.span, n.passedOver})
	}
	return n, err
}

// Instance returns what was recorded of the instance at a time, or else nearest to it. For another
// tool's files it has only Recorded. The same file gives the same pointer for a while, and it must not be changed.
func (r *Recording) Instance(ctx context.Context, at time.Time) (*Instance, error) {
	later := slices.IndexFunc(r.files, func(f *file) bool { return f.times.first > until(at) })
	if later < 0 {
		later = len(r.files)
	}
	files := slices.Clone(r.files)
	slices.Reverse(files[:later])
	keys, others := map[string]bool{}, map[string]string{}
	for _, f := range files {
		usable, err := r.use(ctx, f)
		var described *Instance
		if usable && f.topics[instanceTopic] {
			described, err = r.instanceIn(ctx, f)
		}
		f.done()
		if err != nil || described != nil {
			return described, err
		}
		if usable {
			f.listTopics(keys, others)
		}
	}
	return &Instance{Recorded: slices.Sorted(maps.Keys(keys)), Skipped: others}, nil
}

// Keys returns the records that were followed between two times, or with no from at the second. It
// looks no further back once it has found all that are wanted; nil wants every one.
func (r *Recording) Keys(ctx context.Context, wanted []string, from, to time.Time) (map[string]bool, error) {
	instance, err := r.Instance(ctx, to)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for _, key := range instance.Recorded {
		keys[key] = true
	}
	for _, f := range slices.Backward(r.files) {
		if from.IsZero() || wanted != nil && !slices.ContainsFunc(wanted, func(key string) bool { return !keys[key] }) {
			break
		}
		if f.times.overlaps(span{nanos(from), until(to)}) && f.load(ctx) == nil {
			f.listTopics(keys, map[string]string{})
			f.done()
		}
	}
	return keys, ctx.Err()
}

func (x *index) listTopics(keys map[string]bool, others map[string]string) {
	for _, c := range x.channels {
		switch {
		case c.own || c.name == "":
		case c.isJSON:
			keys[c.name] = true
		default:
			others[c.name] = "its messages are not JSON"
		}
	}
}

// instanceIn looks from the file's start, since a file has one such message, and mostly as its first.
func (r *Recording) instanceIn(ctx context.Context, f *file) (*Instance, error) {
	return instances.get(f.identity, func() (described *Instance, size int, err error) {
		for _, b := range f.blocks {
			err := r.decoder.messages(ctx, f.handle, b, func(m message) error {
				if f.channels[m.channel].topic != instanceTopic {
					return nil
				}
				var read Instance
				if data, ok := f.jsonOf(m); ok && json.Unmarshal(data, &read) == nil {
					described, size = &read, 2*len(data)
				}
				return nil
			})
			if err != nil && !isUnreadable(err) {
				return nil, 0, err
			}
			if described != nil {
				break
			}
		}
		return described, size, nil
	})
}

// Endpoint returns that of the instance which the newest file is of, or "" for another tool's.
func (r *Recording) Endpoint(ctx context.Context) string {
	f := r.files[len(r.files)-1]
	if f.load(ctx) != nil {
		return ""
	}
	return f.about[aboutEndpoint]
}
