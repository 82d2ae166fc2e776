package aimx

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// This file decides how a follower reaches each of its records, and opens the subscriptions.

const (
	// spareSubscriptions are left for the reads and watches beside a follower of many records.
	spareSubscriptions = 4
	// maxParallel bounds the records that are checked or subscribed to at once.
	maxParallel = 32
)

// onUnknown says what becomes of a key or pattern that matches no record.
type onUnknown int

const (
	failIfUnknown onUnknown = iota
	skipIfUnknown
)

// subscriptionSet is a follower's subscriptions on one connection, and the records that it leaves out, each with the cause.
type subscriptionSet struct {
	subs    []*subscription
	skipped map[string]error
}

func (set subscriptionSet) close() {
	for _, sub := range set.subs {
		sub.handle.Close()
	}
}

// followPlan is one attempt to subscribe to all that a follower's patterns match.
type followPlan struct {
	follower *Follower
	session  *session
	// all has every key or topic of the instance, and wanted the records that are to be followed and have no subscription yet.
	all     []string
	wanted  map[string]Record
	skipped map[string]error
}

// subscribeToAll subscribes to all that the patterns match, and takes the subscriptions into use.
func (f *Follower) subscribeToAll(ctx context.Context, unknown onUnknown) error {
	_, err := read(ctx, f.client, func(s *session) (none struct{}, err error) {
		plan := &followPlan{follower: f, session: s, wanted: map[string]Record{}, skipped: map[string]error{}}
		if err := plan.match(ctx, unknown); err != nil {
			return none, err
		}
		subs, err := plan.assign(ctx)
		if err != nil {
			return none, err
		}
		began := f.queue.beginTrial()
		set, err := plan.start(ctx, subs)
		if err != nil {
			set.close()
			f.queue.discardTrial()
			return none, err
		}
		f.resume(set, began)
		return none, nil
	})
	return err
}

// match sorts the records that the patterns match into wanted and skipped.
func (p *followPlan) match(ctx context.Context, unknown onUnknown) error {
	f := p.follower
	if len(f.patterns) == 0 {
		return fault.Invalid("no record is named")
	}
	index, err := p.session.listings.index(ctx)
	if err != nil {
		return err
	}
	p.all = index.keys
	if p.session.IsWebSocket && slices.ContainsFunc(f.patterns, IsPattern) {
		p.all = sortedUnion(p.all, p.session.topicsWithValue(ctx), slices.Collect(maps.Keys(f.topics)))
	}
	for _, pattern := range f.patterns {
		keys := []string{pattern}
		if !index.has(pattern) && IsPattern(pattern) {
			keys = slices.DeleteFunc(slices.Clone(p.all), func(key string) bool { return !Matches(pattern, key) })
		}
		if len(keys) == 0 {
			p.skipped[pattern] = cmp.Or(index.noKeys, noRecord(pattern, p.all))
		}
		for _, key := range keys {
			if r, err := p.lookUp(ctx, key); err != nil {
				p.skipped[key] = err
			} else {
				p.wanted[key] = r
			}
		}
		cause := p.skipped[pattern]
		if fault.IsDown(cause) || unknown == failIfUnknown && fault.Is(cause, fault.CodeNotFound) {
			return cause
		}
	}
	return nil
}

// lookUp returns a record if it can be followed without harm.
func (p *followPlan) lookUp(ctx context.Context, key string) (Record, error) {
	if r, known := p.follower.topics[key]; known {
		return r, nil
	}
	r, index, err := p.follower.client.findRecord(ctx, p.session, key)
	switch {
	case err != nil:
		return r, err
	case p.session.IsWebSocket: // a subscription there opens no reader on the buffer
		if !index.has(key) {
			p.follower.topics[key] = r
		}
		return r, checkLinkedOut(r)
	case r.Buffer == Mailbox:
		return r, fault.Invalid("%q is a mailbox, and following it would take messages from the application", key).
			WithHint("get_record shows a waiting message and leaves it there")
	case r.Buffer == UnknownBuffer && (p.session.IsBoard || !r.unlisted):
		return r, index.unknownBuffer(key, "following a mailbox would take messages from the application")
	}
	return r, nil
}

// assign decides how each wanted record is followed. A subscription of its own is best, since only that
// counts the record's loss. Where there are too few, wildcards come next, and then polls.
func (p *followPlan) assign(ctx context.Context) (subs []*subscription, err error) {
	s := p.session
	for key, r := range p.wanted {
		if r.unlisted {
			subs = append(subs, &subscription{record: r, polled: true})
			delete(p.wanted, key)
		}
	}
	room := 1
	if len(p.wanted) > room {
		events, err := p.follower.client.session(ctx, forEvents)
		if err != nil {
			return nil, err
		}
		used, limit := events.Slots()
		room = max(room, limit-used-min(spareSubscriptions, limit/4))
	}
	// On a board a wildcard saves neither reader slots nor heap.
	if len(p.wanted) > room && s.Tagged && !s.IsBoard {
		if err := p.skipUnfitForWildcards(ctx); err != nil {
			return nil, err
		}
		for _, g := range safeWildcards(p.all, p.wanted) {
			if len(p.wanted) > room && room > 0 {
				subs = append(subs, p.wildcardFor(g))
				room--
			}
		}
	}
	// Rings get the remaining subscriptions first, since their values cannot be polled.
	rank := map[string]int{Ring: -1}
	records := slices.SortedFunc(maps.Values(p.wanted), func(a, b Record) int {
		return cmp.Or(cmp.Compare(rank[a.Buffer], rank[b.Buffer]), cmp.Compare(a.Key, b.Key))
	})
	for i, r := range records {
		canPoll := (r.Buffer == SingleLatest || s.PeeksRings) && !s.IsWebSocket
		if i >= room && !canPoll {
			p.skipped[r.Key] = fault.New(fault.CodeLimit, "the instance allows too few subscriptions, and %q cannot be polled or safely reached by a wildcard", r.Key).
				WithHint("follow fewer records, or give the rings a prefix that no mailbox has")
			continue
		}
		subs = append(subs, &subscription{record: r, polled: i >= room})
	}
	return subs, nil
}

// wildcardFor takes a group's records out of wanted. The wildcard counts as a ring if all of them are.
func (p *followPlan) wildcardFor(g wildcard) *subscription {
	sub := &subscription{record: Record{Key: g.pattern, Buffer: Ring}, matched: map[string]Record{}}
	for _, key := range g.keys {
		sub.matched[key] = p.wanted[key]
		if p.wanted[key].Buffer != Ring {
			sub.record.Buffer = UnknownBuffer
		}
		delete(p.wanted, key)
	}
	return sub
}

// skipUnfitForWildcards tries each record by itself. A wildcard would pass over one without remote
// access in silence, and on TCP one with too large a value would end it.
func (p *followPlan) skipUnfitForWildcards(ctx context.Context) error {
	if p.session.IsWebSocket {
		return nil
	}
	c := p.follower.client
	records := slices.Collect(maps.Values(p.wanted))
	failures := tryEach(records, func(r Record) (err error) {
		if r.Buffer == SingleLatest {
			_, err = c.Get(ctx, r.Key, 0)
		} else if wire.IsPlainTopic(r.Key) {
			_, err = read(ctx, c, func(s *session) (any, error) {
				values, err := s.CurrentValues(ctx, r.Key)
				if wire.Refused(err, "internal") {
					err = wire.RemoteAccessOff(r.Key)
				}
				return values, err
			})
		}
		return err
	})
	for i, err := range failures {
		if fault.IsDown(err) {
			return err
		}
		if fault.Is(err, fault.CodeDenied) || fault.Is(err, fault.CodeLimit) {
			p.skipped[records[i].Key] = err
			delete(p.wanted, records[i].Key)
		}
	}
	return ctx.Err()
}

// start opens the subscriptions, and returns those that began. It fails if none did, or if the instance was lost meanwhile.
func (p *followPlan) start(ctx context.Context, subs []*subscription) (subscriptionSet, error) {
	f := p.follower
	failures := tryEach(subs, func(sub *subscription) error {
		sub.queue, sub.onEnd = f.queue, f.trouble
		return f.client.start(ctx, p.session, sub)
	})
	set := subscriptionSet{skipped: p.skipped}
	var lost error
	for i, sub := range subs {
		if failures[i] == nil {
			set.subs = append(set.subs, sub)
			continue
		}
		if fault.IsDown(failures[i]) {
			lost = failures[i]
		}
		for _, key := range sub.keys() {
			set.skipped[key] = wire.WordRefusal(failures[i])
		}
	}
	if lost == nil && len(set.subs) == 0 {
		lost = set.skipped[slices.Min(slices.Collect(maps.Keys(set.skipped)))]
	}
	return set, cmp.Or(ctx.Err(), lost)
}

// tryEach runs try on the items side by side, and returns each one's error. One failure does not stop the others.
func tryEach[T any](items []T, try func(T) error) []error {
	failures := make([]error, len(items))
	var all errgroup.Group
	all.SetLimit(maxParallel)
	for i, item := range items {
		all.Go(func() error {
			failures[i] = try(item)
			return nil
		})
	}
	_ = all.Wait() // no function above returns an error
	return failures
}
