package aimx

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// spareSubscriptions are left for the reads and watches beside a follower of many records.
const spareSubscriptions = 4

// following is the subscriptions of a follower on one connection.
type following struct {
	subs    []*Subscription
	skipped map[string]error
}

func (f *following) leave() {
	for _, sub := range f.subs {
		sub.leave()
	}
	f.subs = nil
}

// open subscribes to all that the patterns match. At first an unknown key is an error; later it is only skipped.
func (f *Follower) open(ctx context.Context, first, strict bool) (following, error) {
	c := f.client
	return read(ctx, c, func(s *session) (following, error) {
		now := following{skipped: map[string]error{}}
		wanted, all, err := f.resolve(ctx, s, strict, now.skipped)
		if err != nil {
			return now, err
		}
		subs, err := f.arrange(ctx, s, wanted, all, now.skipped)
		if err != nil {
			return now, err
		}
		// The first values come at once, but count only if the whole attempt works.
		early := newQueue()
		defer early.close()
		failures := sideBySide(subs, func(sub *Subscription) error {
			sub.queue, sub.ready, sub.onEnd = early, make(chan struct{}, 1), f.trouble
			return c.beginOrPoll(ctx, s, sub)
		})
		err = cmp.Or(now.admit(subs, failures), ctx.Err())
		if err != nil {
			now.leave()
			return now, cmp.Or(ctx.Err(), err)
		}
		if first {
			early.passTo(f.queue)
		} else {
			early.passTo(f.queue, f.resumption(now)...)
		}
		return now, nil
	})
}

// resumption returns the events that end a gap, and begin one for each record that is now skipped.
func (f *Follower) resumption(now following) []Event {
	events := []Event{{Kind: Resumed}}
	for _, key := range slices.Sorted(maps.Keys(now.skipped)) {
		if f.skipped[key] == nil {
			events = append(events, Event{Kind: Broken, Key: key, Cause: now.skipped[key]})
		}
	}
	return events
}

// admit keeps the subscriptions that began. It fails if none did, or the instance was lost meanwhile.
func (f *following) admit(subs []*Subscription, failures []error) (lost error) {
	for i, sub := range subs {
		if failures[i] == nil {
			f.subs = append(f.subs, sub)
			continue
		}
		sub.leave()
		if unreached(failures[i]) {
			lost = failures[i]
		}
		for _, key := range sub.keys() {
			f.skipped[key] = unexpected(failures[i])
		}
	}
	if lost == nil && len(f.subs) == 0 {
		return f.skipped[slices.Min(slices.Collect(maps.Keys(f.skipped)))]
	}
	return lost
}

// resolve returns the records that match and can be followed, and every key or topic that there is.
func (f *Follower) resolve(ctx context.Context, s *session, first bool, skipped map[string]error) (wanted map[string]Record, all []string, err error) {
	index, err := f.client.index(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	all, wanted = index.keys, map[string]Record{}
	if s.topics && slices.ContainsFunc(f.patterns, IsPattern) {
		all = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all, s.topicsWithValue(ctx), slices.Collect(maps.Keys(f.topics))))))
	}
	for _, pattern := range f.patterns {
		keys := []string{pattern}
		if _, isKey := index.index[pattern]; !isKey && IsPattern(pattern) {
			keys = slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !Matches(pattern, key) })
		}
		if len(keys) == 0 {
			skipped[pattern] = cmp.Or(index.noKeys, noRecord(pattern, all))
		}
		for _, key := range keys {
			r, err := f.lookUp(ctx, s, key)
			if err != nil {
				skipped[key] = err
			} else {
				wanted[key] = r
			}
		}
		if cause := skipped[pattern]; unreached(cause) || first && Is(cause, NotFound) {
			return nil, nil, cause
		}
	}
	if len(wanted)+len(skipped) == 0 {
		return nil, nil, errorf(Invalid, "no record is named")
	}
	return wanted, all, nil
}

// lookUp returns a record that can be followed.
func (f *Follower) lookUp(ctx context.Context, s *session, key string) (Record, error) {
	if r, known := f.topics[key]; known {
		return r, nil
	}
	r, index, err := f.client.lookUp(ctx, s, key)
	if err != nil {
		return r, err
	}
	if _, isKey := index.index[key]; s.topics && !isKey {
		f.topics[key] = r
	}
	return r, s.followable(r, index)
}

// arrange decides how each record is followed. A subscription of its own is best, as only that counts its loss.
func (f *Follower) arrange(ctx context.Context, s *session, wanted map[string]Record, all []string, skipped map[string]error) (subs []*Subscription, err error) {
	for key, r := range wanted {
		if r.unlisted {
			subs = append(subs, &Subscription{record: r})
			delete(wanted, key)
		}
	}
	room := 1
	if len(wanted) > room {
		events, err := f.client.session(ctx, forEvents)
		if err != nil {
			return nil, err
		}
		room = max(room, cap(events.slots)-len(events.slots)-min(spareSubscriptions, cap(events.slots)/4))
	}
	// On a board a wildcard saves neither reader slots nor heap.
	if len(wanted) > room && s.tagged && !s.board {
		if err := f.vet(ctx, s, wanted, skipped); err != nil {
			return nil, err
		}
		for _, g := range safeGroups(all, wanted) {
			if len(wanted) > room && room > 0 {
				subs = append(subs, f.wildcard(g, wanted))
				room--
			}
		}
	}
	// Rings first, since their values cannot be polled.
	rank := map[string]int{Ring: -1}
	records := slices.SortedFunc(maps.Values(wanted), func(a, b Record) int {
		return cmp.Or(cmp.Compare(rank[a.Buffer], rank[b.Buffer]), cmp.Compare(a.Key, b.Key))
	})
	for i, r := range records {
		r.polled = i >= room
		if r.polled && r.Buffer != SingleLatest && !s.peeks || r.polled && s.topics {
			skipped[r.Key] = errorf(Limit, "the instance allows too few subscriptions, and %q cannot be polled or safely reached by a wildcard", r.Key).
				WithHint("follow fewer records, or give the rings a prefix that no mailbox has")
			continue
		}
		subs = append(subs, &Subscription{record: r})
	}
	return subs, nil
}

// wildcard takes a group's records out of wanted.
func (f *Follower) wildcard(g group, wanted map[string]Record) *Subscription {
	// No two share a feed, since only the first would get the current values.
	sub := &Subscription{record: Record{Buffer: Ring, pattern: g.pattern}, only: map[string]Record{}}
	sub.record.Key = fmt.Sprintf("%s %p", g.pattern, sub)
	for _, key := range g.keys {
		sub.only[key] = wanted[key]
		if wanted[key].Buffer != Ring {
			sub.record.Buffer = UnknownBuffer
		}
		delete(wanted, key)
	}
	return sub
}

// vet skips the records that a wildcard would pass over in silence, or hang up on.
func (f *Follower) vet(ctx context.Context, s *session, wanted map[string]Record, skipped map[string]error) error {
	if s.topics {
		return nil
	}
	records := slices.Collect(maps.Values(wanted))
	failures := sideBySide(records, func(r Record) error {
		if r.Buffer == SingleLatest {
			_, err := f.client.Get(ctx, r.Key, 0)
			return err
		}
		if !plainTopic(r.Key) {
			return nil
		}
		_, err := read(ctx, f.client, func(s *session) (any, error) {
			_, err := s.glimpse(ctx, r.Key)
			if refused(err, "internal") {
				return nil, remoteAccessOff(r.Key)
			}
			return nil, err
		})
		return err
	})
	for i, err := range failures {
		switch {
		case Is(err, Denied), Is(err, Limit):
			skipped[records[i].Key] = err
			delete(wanted, records[i].Key)
		case unreached(err):
			return err
		}
	}
	return ctx.Err()
}

// beginOrPoll polls a single_latest for which a board has no heap left.
func (c Client) beginOrPoll(ctx context.Context, s *session, sub *Subscription) error {
	if !s.board || sub.record.Buffer != SingleLatest {
		return c.begin(ctx, s, sub)
	}
	if !sub.record.polled {
		if err := c.begin(ctx, s, sub); !Is(err, Limit) || sub.feed != nil {
			return err
		}
	}
	sub.record.polled = true
	if _, err := c.Get(ctx, sub.record.Key, 0); err != nil { // only one with a value may be asked
		return err
	}
	return c.begin(ctx, s, sub)
}

// sideBySide returns what do gives for each item.
func sideBySide[T any](items []T, do func(T) error) []error {
	const most = 32
	failures, turns := make([]error, len(items)), make(chan struct{}, most)
	var work sync.WaitGroup
	for i, item := range items {
		turns <- struct{}{}
		work.Go(func() {
			failures[i] = do(item)
			<-turns
		})
	}
	work.Wait()
	return failures
}
