package watch

import (
	"context"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// A listing costs the instance time, so the longer it is, the more rarely it is asked for. On a
// board's slow line that is far more rarely.
const (
	oftenestListing, rarestListing  = 5 * time.Second, time.Minute
	pausePerByte, pausePerBoardByte = 500 * time.Microsecond, 10 * time.Millisecond
	// secondListing comes early, so that a short recording can be diagnosed too.
	secondListing = 2 * time.Second
)

// Description is what stays the same while an instance runs. A part that the instance does not have,
// or has no room to send, is nil.
type Description struct {
	Info   *aimx.Info
	Traits aimx.Traits
	Nodes  *aimx.Graph
	Edges  []aimx.Edge
	Order  []string
	// HasCounters is set if the listing changes over time, and so is asked for again and again.
	HasCounters bool
	// If the instance cannot send a listing, WhyUnlisted says why, and Index has what is known of its records without one.
	WhyUnlisted string
	Index       *Listing
}

// Listing is an answer to record.list, which was made between Asked and Got.
type Listing struct {
	Records    []aimx.Record
	Asked, Got time.Time
}

// describe returns no description if the instance went away meanwhile, and no listing if it cannot send one.
func describe(ctx context.Context, client aimx.Client) (*Description, *Listing) {
	// After a question that finds the instance away, the rest fail at once, and do not each wait for a timeout.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	answered := func(err error) bool {
		if fault.IsDown(err) {
			giveUp()
		}
		return err == nil
	}
	d := &Description{}
	if traits, err := client.Traits(ctx); answered(err) {
		d.Traits = traits
	}
	if info, _, err := client.Info(ctx); answered(err) {
		d.Info = &info
	}
	if nodes, err := client.Nodes(ctx); answered(err) {
		d.Nodes = nodes
	}
	if edges, err := client.Edges(ctx); answered(err) {
		d.Edges = append([]aimx.Edge{}, edges...)
	}
	if order, err := client.Order(ctx); answered(err) {
		d.Order = order
	}
	listing, err := list(ctx, client)
	if !answered(err) {
		d.WhyUnlisted = "the counters cannot be listed: " + fault.Full(err)
		records, err := client.Index(ctx)
		if !answered(err) && ctx.Err() != nil {
			return nil, nil
		}
		d.Index = &Listing{records, time.Now(), time.Now()}
	}
	d.HasCounters = listing != nil && slices.ContainsFunc(listing.Records, changesOverTime)
	return d, listing
}

// changesOverTime reports whether a record's entry has counters, timings or the times of AimX 1.0.
func changesOverTime(r aimx.Record) bool {
	return r.Counters != nil || r.Stages() != nil || !r.Created.IsZero()
}

func list(ctx context.Context, client aimx.Client) (*Listing, error) {
	asked := time.Now()
	records, err := client.Records(ctx)
	if err != nil {
		return nil, err
	}
	return &Listing{records, asked, time.Now()}, nil
}

// listIfDue asks for the counters on a goroutine of its own, since values must be handed on meanwhile.
func (m *member) listIfDue(ctx context.Context) {
	if m.description == nil || !m.description.HasCounters || m.listings != nil || time.Now().Before(m.nextListing) {
		return
	}
	answer := make(chan *Listing, 1)
	m.listings = answer
	go func() {
		listing, _ := list(ctx, m.instance.Client) // If the instance is away, the follower marks the gap.
		answer <- listing
	}()
}

// listed sets the time of the next listing. The one that has come is nil if it failed.
func (m *member) listed(listing *Listing) {
	perByte := pausePerByte
	if m.description.Traits.Board {
		perByte = pausePerBoardByte
	}
	var pause time.Duration
	if listing != nil {
		for _, record := range listing.Records {
			pause += time.Duration(len(record.Metadata)) * perByte
		}
	}
	m.listings = nil
	m.nextListing = time.Now().Add(min(max(pause, oftenestListing), rarestListing))
}
