package check

import (
	"context"
	"errors"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/source"
)

const (
	// longestObservation bounds a thorough observation that nothing else bounds.
	longestObservation = time.Hour
	// listingShare keeps repeated listings to about a twentieth of the instance's time.
	listingShare = 20
	// shortestExtension is the least by which a thorough observation goes on, since each step costs a listing.
	shortestExtension = 200 * time.Millisecond
	// lastListingWait is how long a signal waits for the listing that ends an observation.
	lastListingWait = time.Second
)

// observeLive observes a running instance in the light of earlier observations, and once more if it is interrupted.
func (c *Checker) observeLive(ctx context.Context, client aimx.Client, o *observation) error {
	deadline := source.ReadDeadline(ctx)
	if until := o.request.Until; !until.IsZero() && until.Before(deadline) {
		deadline = until
	}
	live := &liveObservation{observation: o, client: client, store: c.Store, deadline: deadline}
	err := live.run(ctx)
	if errors.Is(err, health.ErrInterrupted) && time.Until(deadline) >= o.request.Length {
		o.notes.AddNote(fault.Caveat("%v, so they were taken again", err))
		err = live.run(ctx)
	}
	return err
}

// liveObservation is all of a diagnosis that talks to an instance or reads the clock.
type liveObservation struct {
	observation *observation
	client      aimx.Client
	store       *Store
	deadline    time.Time
	// follower is nil if no record is followed.
	follower *aimx.Follower
}

// run takes a first listing, collects evidence unless that listing is all that is wanted, and stores what was learnt.
func (l *liveObservation) run(ctx context.Context) error {
	o, mode := l.observation, l.observation.request.Mode
	structure, first, err := describe(ctx, l.client)
	if err != nil {
		return err
	}
	place := l.client.Endpoint().Place().String()
	known := l.store.get(place)
	options := health.Options{Earlier: known.State, ListingOnly: mode == Quick || mode == Scrape && !o.rules.NeedValues()}
	comparesWithLast := mode == Quick || mode == Scrape
	if comparesWithLast {
		options.EarlierListing = known.listing
	}
	if err := o.begin(options, structure, first); err != nil {
		return err
	}
	if !options.ListingOnly {
		err = l.collectEvidence(ctx, structure.Traits)
	}
	if errors.Is(err, health.ErrInterrupted) {
		o.keepFaults(o.end)
	}
	if err != nil {
		return err
	}
	l.store.update(place, func(e *rememberedInstance) {
		e.State = o.judge.State().Clone()
		if comparesWithLast {
			e.listing = o.latest
		}
	})
	return nil
}

// collectEvidence gives the Judge values and listings for as long as the request says.
func (l *liveObservation) collectEvidence(ctx context.Context, traits aimx.Traits) error {
	o, request := l.observation, l.observation.request
	if err := l.follow(ctx, traits); err != nil {
		return err
	}
	if l.follower != nil {
		defer l.follower.Close()
	} else if !o.judge.ListingsShowValues() {
		return nil // waiting would show nothing
	}
	start := time.Now()
	for length := request.Length; ; {
		spent := time.Since(start)
		l.takeValuesUntil(ctx, start, min(length, spent+l.untilNextListing(spent)), length)
		if ctx.Err() != nil {
			l.endEarly(ctx, start)
			return nil
		}
		if err := l.takeListing(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		spent = time.Since(start)
		if request.Mode == Thorough && spent >= request.Length {
			length = l.extendedLength(start, spent)
		}
		if spent >= length && ctx.Err() == nil {
			return nil
		}
	}
}

// follow starts to follow the records whose values the Judge needs.
func (l *liveObservation) follow(ctx context.Context, traits aimx.Traits) (err error) {
	judge := l.observation.judge
	l.follower = nil
	keys := judge.KeysToFollow()
	if len(keys) == 0 {
		return nil
	}
	l.follower, err = l.client.Follow(ctx, keys...)
	if fault.IsDown(err) || ctx.Err() != nil && err != nil {
		return err
	}
	if err != nil {
		// The instance is there, and has refused them all. Its counters can still be judged.
		refused := aimx.Coverage{Skipped: map[string]error{}}
		for _, key := range keys {
			refused.Skipped[key] = err
		}
		judge.SetCoverage(refused, time.Now())
		return nil
	}
	judge.SetCoverage(l.follower.Coverage(), time.Now())
	if !traits.PeeksRings || traits.Topics {
		return nil
	}
	for _, key := range judge.RingsToPeek() {
		if last, err := l.client.Get(ctx, key, 0); err == nil { // without it, the next value is waited for
			judge.AddHeldValue(key, last, time.Now())
		}
	}
	return nil
}

// untilNextListing returns the time between two listings. To compare the counters takes only one,
// at the end. More are needed to date a silence, and to know when a thorough observation can stop.
func (l *liveObservation) untilNextListing(spent time.Duration) time.Duration {
	o := l.observation
	pause := longestObservation
	if o.request.Mode == Thorough {
		pause = spent / 10
	} else if l.follower != nil || o.request.isLearning {
		pause = 0
	}
	for _, rule := range o.rules {
		if rule.Every > 0 {
			pause = min(pause, rule.Every/4)
		}
	}
	return max(pause, time.Second, listingShare*l.listingCost())
}

func (l *liveObservation) listingCost() time.Duration {
	latest := l.observation.latest
	return latest.Got.Sub(latest.Asked)
}

// extendedLength returns how long a thorough observation should take in all, going by what is still open.
func (l *liveObservation) extendedLength(start time.Time, spent time.Duration) time.Duration {
	o := l.observation
	extra := o.judge.Report(o.end).ExtraWait
	if extra == 0 {
		return spent
	}
	return min(spent+max(extra, shortestExtension), longestObservation, l.deadline.Sub(start)-l.listingCost())
}

// takeValuesUntil passes values on until the observation is that old, or ctx ends.
func (l *liveObservation) takeValuesUntil(ctx context.Context, start time.Time, age, total time.Duration) {
	var ready <-chan struct{}
	if l.follower != nil {
		ready = l.follower.Ready()
	}
	end, tick := time.After(age-time.Since(start)), time.Tick(500*time.Millisecond)
	for {
		select {
		case <-end:
			return
		case <-ctx.Done():
			return
		case <-ready:
			l.takeValues()
		case <-tick:
			if progress := l.observation.request.Progress; progress != nil {
				progress(min(time.Since(start), total), total)
			}
		}
	}
}

func (l *liveObservation) takeValues() {
	events, _ := l.follower.Drain(0)
	for _, event := range events {
		l.observation.judge.AddEvent(event)
	}
}

// takeListing takes the next listing, and the values up to it.
func (l *liveObservation) takeListing(ctx context.Context) error {
	o := l.observation
	list := l.client.Records
	if !o.judge.ListingsShowValues() {
		list = func(ctx context.Context) ([]aimx.Record, error) { return o.latest.Records, l.client.Ping(ctx) }
	}
	next, err := timeListing(ctx, list)
	if err != nil {
		return err
	}
	if l.follower != nil {
		l.follower.Check(ctx) // after it, all that came before the listing has arrived
		l.takeValues()
		o.judge.SetCoverage(l.follower.Coverage(), next.Asked)
	}
	return o.addListing(next)
}

// endEarly is for a signal. What has been seen is judged and remembered, or else a check that
// is always stopped after some seconds would never get anywhere.
func (l *liveObservation) endEarly(ctx context.Context, start time.Time) {
	o := l.observation
	o.unjudged = append(o.unjudged, "what a longer look would have shown: it was stopped after "+time.Since(start).Round(time.Second/10).String())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastListingWait)
	defer cancel()
	_ = l.takeListing(ctx) // without it, the evidence ends at the listing before
}
