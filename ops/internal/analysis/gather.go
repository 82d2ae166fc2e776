package analysis

import (
	"cmp"
	"errors"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/source"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/track"
	"aimpipe/pipeline"
)

// This file is all of diagnose that talks to an instance or reads the clock. It feeds a [look]
// with samples and events, which carry their own times.

const (
	// longestLook bounds a thorough look.
	longestLook = time.Hour
	// listingShare keeps repeated listings to about a twentieth of the instance's time.
	listingShare = 20
)

var errInterrupted = errors.New("the instance restarted or its counters were reset between the samples")

// gatherer takes the evidence for one look at a running instance.
type gatherer struct {
	plan
	call   *pipeline.Call
	client aimx.Client
	known  track.Instance
	// instances is where a replay finds the recording.
	instances *instance.Set
	// listed is when a recording's listing was taken, and zero on a running instance.
	listed time.Time

	look     *look
	follower *aimx.Follower
}

func (g *gatherer) gather() (*look, error) {
	if err := g.begin(); err != nil {
		return nil, err
	}
	l := g.look
	if g.manner == quick {
		return l, nil
	}
	defer func() {
		if g.follower != nil {
			g.follower.Close()
		}
	}()
	if err := g.follow(); err != nil {
		return nil, err
	}
	if g.follower == nil && !l.listingTells() {
		return l, nil // waiting would show nothing
	}
	start := time.Now()
	for length := g.duration; ; {
		if err := g.wait(start, min(length, time.Since(start)+g.pause(time.Since(start))), length); err != nil {
			return nil, err
		}
		if err := g.step(); err != nil {
			return nil, err
		}
		spent := time.Since(start)
		if g.manner == thorough && spent >= g.duration {
			length = min(spent+l.judge().further(), longestLook, source.ReadDeadline(g.call).Sub(start)-l.after.cost())
		}
		if spent >= length {
			return l, nil
		}
	}
}

// begin learns what the instance is made of, and takes the first sample.
func (g *gatherer) begin() error {
	c, client := g.call, g.client
	// Asked first, so that connecting does not count as time between the samples.
	traits, err := client.Traits(c)
	if err != nil {
		return err
	}
	l := &look{plan: g.plan, call: c, traits: traits}
	l.graph, err = client.Nodes(c)
	if aimx.Is(err, aimx.Limit) || aimx.Is(err, aimx.Unsupported) {
		l.graph, err = &aimx.Graph{}, nil
	}
	if err != nil {
		return err
	}
	first, err := g.sample(func() ([]aimx.Record, error) { return client.Records(c) })
	if e, ok := errors.AsType[*aimx.Error](err); ok && e.Code == aimx.Limit {
		l.noCounters = noListing(e)
		first, err = g.sample(func() ([]aimx.Record, error) { return client.Index(c) })
	}
	if err != nil {
		return err
	}
	if g.RecordKey != "" && len(g.Filter(first.records)) == 0 {
		return g.NoMatch(first.records)
	}
	if len(first.records) > 0 && !first.counted() {
		l.noCounters = cmp.Or(l.noCounters, "the instance has no counters, so its consumers go unjudged: "+
			instance.BuildWith(c, client, instance.Counters+" and "+instance.Timings))
	}
	l.getTimings = instance.BuildWith(c, client, instance.Timings)
	l.begin(first, g.known)
	g.look = l
	return nil
}

func (g *gatherer) sample(list func() ([]aimx.Record, error)) (sample, error) {
	asked := time.Now()
	records, err := list()
	if !g.listed.IsZero() {
		return sample{records, g.listed, g.listed}, err
	}
	return sample{records, asked, time.Now()}, err
}

// follow starts to follow the records whose values the look needs.
func (g *gatherer) follow() (err error) {
	l := g.look
	keys := l.worthFollowing()
	if len(keys) == 0 {
		return nil
	}
	g.follower, err = g.client.Follow(g.call, keys...)
	if e, ok := errors.AsType[*aimx.Error](err); ok && e.Code != aimx.Unreachable && e.Code != aimx.Timeout {
		for _, key := range keys {
			l.byKey[key].unread = wording(e)
		}
		return nil
	}
	if err != nil {
		return err
	}
	l.cover(g.follower.Coverage(), time.Now())
	if !l.traits.PeeksRings || l.traits.Topics {
		return nil
	}
	for _, key := range keys {
		if f := l.byKey[key]; f.followed && f.record.Buffer == aimx.Ring && f.readsValues() {
			if last, err := g.client.Get(g.call, key, 0); err == nil { // without it, the next value is waited for
				l.inspect(f, aimx.Value{At: time.Now(), Data: last}, f.movedBefore)
			}
		}
	}
	return nil
}

// pause is the time until the next sample. The counters alone need only one, at the end.
func (g *gatherer) pause(spent time.Duration) time.Duration {
	l := g.look
	pause := longestLook
	switch {
	case g.manner == thorough:
		pause = spent / 10
	case g.follower != nil || g.learning:
		pause = 0
	}
	for _, rule := range g.rules {
		if rule.Every > 0 {
			pause = min(pause, rule.Every/4)
		}
	}
	return max(pause, time.Second, listingShare*l.after.cost())
}

// wait takes values until the look is that old.
func (g *gatherer) wait(start time.Time, until, total time.Duration) error {
	var ready <-chan struct{}
	if g.follower != nil {
		ready = g.follower.Ready()
	}
	end, tick := time.After(until-time.Since(start)), time.Tick(500*time.Millisecond)
	for {
		select {
		case <-end:
			return nil
		case <-ready:
			events, _ := g.follower.Take(0)
			g.look.take(events)
		case <-tick:
			g.call.Progress(min(time.Since(start), total), total)
		case <-g.call.Done():
			return g.call.Err()
		}
	}
}

// step takes the next sample, and the values up to it.
func (g *gatherer) step() error {
	c, l := g.call, g.look
	next, err := g.sample(func() ([]aimx.Record, error) {
		if l.listingTells() {
			return g.client.Records(c)
		}
		return l.after.records, g.client.Ping(c)
	})
	if err != nil {
		return err
	}
	if g.follower != nil {
		g.follower.Check(c) // after it, all that came before the sample has arrived
		events, _ := g.follower.Take(0)
		l.take(events)
		l.cover(g.follower.Coverage(), next.asked)
	}
	if l.broken || !unbroken(l.after, next) {
		return errInterrupted
	}
	l.advance(next)
	return nil
}

func wording(err error) string {
	if e, ok := errors.AsType[*pipeline.Error](err); ok && e.Hint != "" {
		return e.Message + "; " + e.Hint
	}
	return err.Error()
}
