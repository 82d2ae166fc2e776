package check

import (
	"context"
	"iter"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

// pastReader merges the values of a source with the listings of a recording, and gives them to a backtest
// in the order in which a monitor would have seen them.
type pastReader struct {
	backtest *health.Backtest
	values   source.Source
	// recording has the listings. Without one, client describes the instance as it is now.
	recording *source.Recording
	client    aimx.Client
	observe   func(sample.Event) // may be nil
	earlier   *earlierValues
	// looksBack is set if the faults that began long before the start are wanted too.
	looksBack bool
	// mayHaveOpenFault has the records that may have been at fault at the start, by a value too old to be read.
	mayHaveOpenFault []string
	// available has the records whose values the source has, and keys those of them that are read.
	available, keys []string

	hasListings bool
	// describeFrom is set while the instance must be described anew, since it may have changed in a gap. It is the end of that.
	describeFrom time.Time
	// unbegun has the records of a persistence whose oldest value is yet to come, each with the gap before it.
	unbegun map[string]sample.Gap
}

// read plays a span. pick is called once the backtest has begun, and chooses among the records that have values.
func (p *pastReader) read(ctx context.Context, from, to time.Time, pick func(available []string) []string) (err error) {
	// What lies exactly at from is given as the first listing and the held values. Persistence is
	// downloaded to find its keys, and is not asked again as long as the read is of the same span.
	span := sample.Query{Keys: []string{"#"}, Optional: true, From: from.Add(time.Nanosecond), To: to}
	p.available, err = p.values.Keys(ctx, span)
	if err != nil {
		return err
	}
	from, err = p.describe(ctx, from)
	if err != nil {
		return err
	}
	p.keys = pick(p.available)
	p.earlier = newEarlierValues(ctx, p.values)
	p.tellCoverage(ctx, from)
	held, err := p.tellHeldValues(ctx, from)
	if err != nil {
		return err
	}
	if p.recording == nil {
		p.openGapsBeforeOldestValues(from, held)
	}
	span.Keys, span.From = p.keys, from.Add(time.Nanosecond)
	nextListing, stop := iter.Pull2(p.listings(ctx, span))
	defer stop()
	listing, listingErr, hasListing := nextListing()
	tellListingsBefore := func(at time.Time) error {
		for hasListing && listingErr == nil && listing.At.Before(at) {
			if err := p.tellListing(ctx, listing); err != nil {
				return err
			}
			listing, listingErr, hasListing = nextListing()
		}
		return listingErr
	}
	for event, err := range p.events(ctx, span) {
		if err != nil {
			return err
		}
		if p.observe != nil {
			p.observe(event)
		}
		if event.Gap != nil && event.Gap.Cause == sample.Unread && event.Key == "" && !event.Gap.To.Before(to) {
			p.backtest.AddEvent(event)
			return nil // the time has run out, so the listings are not read either
		}
		if err := tellListingsBefore(event.At); err != nil {
			return err
		}
		if err := p.tellEvent(ctx, event); err != nil {
			return err
		}
	}
	return tellListingsBefore(to.Add(time.Nanosecond))
}

func (p *pastReader) listings(ctx context.Context, span sample.Query) iter.Seq2[sample.Event, error] {
	if p.recording == nil {
		return func(func(sample.Event, error) bool) {}
	}
	return p.recording.Files().Listings(ctx, span.From, span.To)
}

// events gives the samples and the gaps. A source gives nothing for no records, but a recording still has its gaps.
func (p *pastReader) events(ctx context.Context, span sample.Query) iter.Seq2[sample.Event, error] {
	if len(span.Keys) > 0 {
		return p.values.Read(ctx, span)
	}
	return func(yield func(sample.Event, error) bool) {
		if p.recording == nil {
			return
		}
		span.Keys = []string{""}
		gaps, err := p.recording.Files().Gaps(ctx, span)
		for _, gap := range gaps {
			if gap.Key == "" && !yield(gap, nil) {
				return
			}
		}
		if err != nil {
			yield(sample.Event{}, err)
		}
	}
}

// describe makes the backtest begin with the instance as it was at a time. It returns the time of
// the first listing, which in a recording is that of the last one by then.
func (p *pastReader) describe(ctx context.Context, at time.Time) (time.Time, error) {
	// A recorder lists the counters at least once a minute, and describes the instance a moment after its first values.
	const oldestListing, describedWithin = 2 * time.Minute, time.Second
	client, listed := p.client, time.Time{}
	if p.recording != nil {
		state, err := p.stateAt(ctx, at)
		if err == nil && state.Listed.IsZero() {
			state, err = p.stateAt(ctx, at.Add(describedWithin))
		}
		if err != nil {
			return at, err
		}
		client, listed = state.Client(), state.Listed
	}
	structure, first, err := describe(ctx, client)
	if err != nil && ctx.Err() != nil {
		return at, err
	}
	// Without a description the values can still be judged, which is all that the file of a dead instance allows.
	structure.Traits.Recorded = true
	p.hasListings = !listed.IsZero()
	if p.recording == nil {
		structure.NoCounters = "the consumers, since only a recording keeps the counters"
	}
	p.describeFrom = time.Time{}
	if p.hasListings && !listed.After(at) && at.Sub(listed) <= oldestListing {
		at = listed
	} else {
		first.Records = withoutCounters(first.Records)
	}
	first = p.listingOf(first.Records, at)
	if first.Records == nil {
		p.describeFrom = at // the instance had not answered yet
		return at, nil
	}
	p.backtest.Begin(structure, first)
	return at, nil
}

func (p *pastReader) stateAt(ctx context.Context, at time.Time) (*source.State, error) {
	if start := p.recording.Files().Start(); at.Before(start) {
		at = start
	}
	return p.recording.StateAt(ctx, at)
}

// withoutCounters keeps of each entry what is true at any time.
func withoutCounters(records []aimx.Record) (bare []aimx.Record) {
	for _, r := range records {
		bare = append(bare, aimx.Record{Key: r.Key, Type: r.Type, Buffer: r.Buffer, Capacity: r.Capacity, Writable: r.Writable, Origin: r.Origin})
	}
	return bare
}

// listingOf adds the records that have values and are not listed, such as a history that is stored under another name.
func (p *pastReader) listingOf(records []aimx.Record, at time.Time) health.Listing {
	isListed := make(map[string]bool, len(records))
	for _, r := range records {
		isListed[r.Key] = true
	}
	records = slices.Clip(records) // the client shares the list
	for _, key := range p.available {
		if !isListed[key] {
			records = append(records, aimx.Record{Key: key, Buffer: aimx.UnknownBuffer})
		}
	}
	return health.Listing{Records: records, Asked: at, Got: at}
}

func (p *pastReader) tellCoverage(ctx context.Context, at time.Time) {
	coverage := aimx.Coverage{Keys: p.keys}
	if p.recording != nil {
		if state, err := p.stateAt(ctx, at); err == nil { // describe has reported a failure
			isUnread := func(key string) bool { return !slices.Contains(p.keys, key) }
			coverage.Polled = slices.DeleteFunc(slices.Clone(state.Polled), isUnread)
			coverage.Skipped = state.Skipped
			for _, key := range p.keys {
				delete(coverage.Skipped, key)
			}
		}
	}
	p.backtest.SetCoverage(coverage, at)
}

// tellHeldValues gives the values that were in force at the start, and returns their keys.
func (p *pastReader) tellHeldValues(ctx context.Context, at time.Time) (keys []string, err error) {
	if len(p.keys) == 0 {
		return nil, nil
	}
	last, err := p.values.Last(ctx, sample.Query{Keys: p.keys, Optional: true, To: at}, 1)
	if fault.Is(err, fault.CodeNoValue) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	held := slices.DeleteFunc(last, func(e sample.Event) bool { return e.Gap != nil })
	for _, value := range held {
		keys = append(keys, value.Key)
		p.earlier.hasOlder[value.Key] = true
	}
	if p.looksBack {
		held = p.tellEarlierValues(ctx, held, at)
	}
	for _, value := range held {
		p.backtest.Judge().AddHeldValue(value.Key, value.Data, at)
	}
	if p.looksBack {
		p.mayHaveOpenFault = p.withOpenFaults(p.backtest)
	}
	return keys, nil
}

// openGapsBeforeOldestValues is for a persistence, which marks no gaps. It deletes old values in time, so
// the time before a record's oldest value is one that was not recorded. With no value at all, that holds for the instance.
func (p *pastReader) openGapsBeforeOldestValues(from time.Time, held []string) {
	gap := sample.Gap{From: from, Cause: sample.Unrecorded, Reason: "no value that old is stored"}
	p.unbegun = map[string]sample.Gap{}
	for _, key := range p.keys {
		if !slices.Contains(held, key) {
			p.unbegun[key] = gap
			p.backtest.AddEvent(gap.Event(key))
		}
	}
	if held == nil {
		p.unbegun[""] = gap
		p.backtest.AddEvent(gap.Event(""))
	}
}

// endGapBefore ends such a gap at the first value of a record or, with no key, of the instance.
func (p *pastReader) endGapBefore(key string, at time.Time) {
	if gap, isOpen := p.unbegun[key]; isOpen {
		delete(p.unbegun, key)
		gap.To = at
		p.backtest.AddEvent(sample.Event{At: at, Key: key, Gap: new(gap)})
	}
}

func (p *pastReader) mustDescribe(at time.Time) bool {
	return !p.describeFrom.IsZero() && !at.Before(p.describeFrom)
}

func (p *pastReader) describeAgain(ctx context.Context, at time.Time) error {
	at, err := p.describe(ctx, at)
	p.tellCoverage(ctx, at)
	return err
}

func (p *pastReader) tellListing(ctx context.Context, listing sample.Event) error {
	if p.mustDescribe(listing.At) {
		return p.describeAgain(ctx, listing.At)
	}
	records, err := aimx.ParseRecords(listing.Data)
	if err == nil {
		p.backtest.AddListing(p.listingOf(records, listing.At))
	}
	return err
}

func (p *pastReader) tellEvent(ctx context.Context, event sample.Event) error {
	if event.Gap == nil && !p.hasListings && p.mustDescribe(event.At) {
		if err := p.describeAgain(ctx, event.At); err != nil {
			return err
		}
	}
	if event.Gap == nil {
		p.endGapBefore("", event.At)
		p.endGapBefore(event.Key, event.At)
	}
	p.backtest.AddEvent(event)
	// After a gap of the whole instance, another run of it may answer.
	if event.Gap != nil && event.Key == "" && event.Gap.Cause != sample.Missed && p.recording != nil {
		p.describeFrom = event.Gap.To
	}
	return nil
}
