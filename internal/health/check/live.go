package check

import (
	"context"
	"errors"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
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

// observation is one look at a running instance. A restart of the instance takes a new Judge.
type observation struct {
	client  aimx.Client
	store   *Store
	request Request
	options health.Options
	// deadline is when it ends at the latest.
	deadline time.Time

	judge *health.Judge
	// latest is the Judge's last listing, and so the end of its evidence.
	latest health.Listing
	// follower is nil if no record is followed.
	follower *aimx.Follower
	// earlierFaults are those that were found before a restart.
	earlierFaults []health.Finding
	// stoppedAfter is set if a signal has ended it.
	stoppedAfter time.Duration
}

// diagnoseLive observes a running instance, and judges it.
func (c *Checker) diagnoseLive(ctx context.Context, client aimx.Client, request Request, rules expect.Rules, notes fault.Noter) (Diagnosis, error) {
	o, err := c.observe(ctx, client, request, request.options(rules), notes)
	var diagnosis Diagnosis
	switch {
	case errors.Is(err, health.ErrInterrupted):
		diagnosis = nothingChecked(err.Error()+": try again", notes)
	case fault.Is(err, fault.CodeLimit):
		diagnosis = nothingChecked(cannotList(err), notes)
	case err != nil:
		return diagnosis, err
	default:
		diagnosis = Diagnosis{Report: o.report(), Records: o.latest.Records}
	}
	diagnosis.AddEarlierFaults(o.earlierFaults)
	if o.stoppedAfter > 0 {
		diagnosis.AddUnknown("what a longer look would have shown: it was stopped after " + o.stoppedAfter.Round(time.Second/10).String())
	}
	return diagnosis, nil
}

// observe looks at an instance in the light of earlier observations, and once more if it is interrupted.
func (c *Checker) observe(ctx context.Context, client aimx.Client, request Request, options health.Options, notes fault.Noter) (*observation, error) {
	o := &observation{client: client, store: c.Store, request: request, options: options, deadline: source.ReadDeadline(ctx)}
	if !request.Until.IsZero() && request.Until.Before(o.deadline) {
		o.deadline = request.Until
	}
	err := o.run(ctx)
	if errors.Is(err, health.ErrInterrupted) && time.Until(o.deadline) >= request.Length {
		notes.AddNote(fault.Caveat("%v, so they were taken again", err))
		err = o.run(ctx)
	}
	return o, err
}

func (o *observation) report() health.Report { return o.judge.Report(o.latest.Asked) }

// run takes a first listing, collects evidence unless that listing is all that is wanted, and stores what was learnt.
func (o *observation) run(ctx context.Context) error {
	structure, first, err := describe(ctx, o.client)
	if err != nil {
		return err
	}
	if err := o.request.checkFilter(first.Records); err != nil {
		return err
	}
	place := o.client.Endpoint().Place().String()
	known := o.store.get(place)
	options, mode := o.options, o.request.Mode
	options.Earlier = known.State
	options.ListingOnly = mode == Quick || mode == Scrape && !options.Rules.NeedValues()
	comparesWithLast := mode == Quick || mode == Scrape
	if comparesWithLast {
		options.EarlierListing = known.listing
	}
	o.judge = health.NewJudge(options, structure, first)
	o.latest = first
	if !options.ListingOnly {
		err = o.collectEvidence(ctx, structure.Traits)
	}
	if errors.Is(err, health.ErrInterrupted) {
		o.earlierFaults = append(o.earlierFaults, o.report().Findings...)
	}
	if err != nil {
		return err
	}
	o.store.update(place, func(e *rememberedInstance) {
		e.State = o.judge.State().Clone()
		if comparesWithLast {
			e.listing = o.latest
		}
	})
	return nil
}

// collectEvidence gives the Judge values and listings for as long as the request says.
func (o *observation) collectEvidence(ctx context.Context, traits aimx.Traits) error {
	request := o.request
	if err := o.follow(ctx, traits); err != nil {
		return err
	}
	if o.follower != nil {
		defer o.follower.Close()
	} else if !o.judge.ListingsShowValues() {
		return nil // waiting would show nothing
	}
	start := time.Now()
	for length := request.Length; ; {
		spent := time.Since(start)
		o.takeValuesUntil(ctx, start, min(length, spent+o.untilNextListing(spent)), length)
		if ctx.Err() != nil {
			o.endEarly(ctx, start)
			return nil
		}
		if err := o.takeListing(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		spent = time.Since(start)
		if request.Mode == Thorough && spent >= request.Length {
			length = o.extendedLength(start, spent)
		}
		if spent >= length && ctx.Err() == nil {
			return nil
		}
	}
}

// follow starts to follow the records whose values the Judge needs.
func (o *observation) follow(ctx context.Context, traits aimx.Traits) (err error) {
	judge := o.judge
	o.follower = nil
	keys := judge.KeysToFollow()
	if len(keys) == 0 {
		return nil
	}
	o.follower, err = o.client.Follow(ctx, keys...)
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
	judge.SetCoverage(o.follower.Coverage(), time.Now())
	if !traits.PeeksRings || traits.Topics {
		return nil
	}
	for _, key := range judge.RingsToPeek() {
		if last, err := o.client.Get(ctx, key, 0); err == nil { // without it, the next value is waited for
			judge.AddHeldValue(key, last, time.Now())
		}
	}
	return nil
}

// untilNextListing returns the time between two listings. To compare the counters takes only one,
// at the end. More are needed to date a silence, and to know when a thorough observation can stop.
func (o *observation) untilNextListing(spent time.Duration) time.Duration {
	pause := longestObservation
	if o.request.Mode == Thorough {
		pause = spent / 10
	} else if o.follower != nil || o.options.LearnFor > 0 {
		pause = 0
	}
	for _, rule := range o.options.Rules {
		if rule.Every > 0 {
			pause = min(pause, rule.Every/4)
		}
	}
	return max(pause, time.Second, listingShare*o.listingCost())
}

func (o *observation) listingCost() time.Duration {
	return o.latest.Got.Sub(o.latest.Asked)
}

// extendedLength returns how long a thorough observation should take in all, going by what is still open.
func (o *observation) extendedLength(start time.Time, spent time.Duration) time.Duration {
	extra := o.report().ExtraWait
	if extra == 0 {
		return spent
	}
	return min(spent+max(extra, shortestExtension), longestObservation, o.deadline.Sub(start)-o.listingCost())
}

// takeValuesUntil passes values on until the observation is that old, or ctx ends.
func (o *observation) takeValuesUntil(ctx context.Context, start time.Time, age, total time.Duration) {
	var ready <-chan struct{}
	if o.follower != nil {
		ready = o.follower.Ready()
	}
	end, tick := time.After(age-time.Since(start)), time.Tick(500*time.Millisecond)
	for {
		select {
		case <-end:
			return
		case <-ctx.Done():
			return
		case <-ready:
			o.takeValues()
		case <-tick:
			if progress := o.request.Progress; progress != nil {
				progress(min(time.Since(start), total), total)
			}
		}
	}
}

func (o *observation) takeValues() {
	events, _ := o.follower.Drain(0)
	for _, event := range events {
		o.judge.AddEvent(event)
	}
}

// takeListing takes the next listing, and the values up to it.
func (o *observation) takeListing(ctx context.Context) error {
	list := o.client.Records
	if !o.judge.ListingsShowValues() {
		list = func(ctx context.Context) ([]aimx.Record, error) { return o.latest.Records, o.client.Ping(ctx) }
	}
	next, err := timeListing(ctx, list)
	if err != nil {
		return err
	}
	if o.follower != nil {
		o.follower.Check(ctx) // after it, all that came before the listing has arrived
		o.takeValues()
		o.judge.SetCoverage(o.follower.Coverage(), next.Asked)
	}
	err = o.judge.AddListing(next)
	if err == nil {
		o.latest = next
	}
	return err
}

// endEarly is for a signal. What has been seen is judged and remembered, or else a check that
// is always stopped after some seconds would never get anywhere.
func (o *observation) endEarly(ctx context.Context, start time.Time) {
	o.stoppedAfter = max(time.Since(start), time.Nanosecond)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastListingWait)
	defer cancel()
	_ = o.takeListing(ctx) // without it, the evidence ends at the listing before
}
