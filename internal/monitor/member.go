package monitor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/timespec"
	"aimpipe/internal/watch"
)

// member is the sink that judges one instance. Its lock is never held while anything is waited for.
type member struct {
	monitor  *Monitor
	instance watch.Instance

	mu       sync.Mutex
	timeline *health.Timeline
	// aliveAt is when the instance is last known to have answered, and updatedAt when the last update came.
	aliveAt, updatedAt time.Time
	isUp               bool
	// stamps are kept only if the instance has no counters, since a slow record's stamp would tell their restart again.
	stamps      aimx.Stamps
	hasCounters bool
}

// labelOf names an instance in the state file and in metrics.
func labelOf(instance watch.Instance) string {
	return fleet.Member{Name: instance.Name, Endpoint: instance.Client.Endpoint()}.Label()
}

func (m *Monitor) sinkOf(instance watch.Instance) watch.Sink {
	return m.members[slices.IndexFunc(m.members, func(known *member) bool { return labelOf(known.instance) == labelOf(instance) })]
}

func (s *member) Take(update watch.Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updatedAt = time.Now()
	s.isUp = update.Coverage.Broken == nil
	if s.isUp {
		s.aliveAt = timespec.Later(s.aliveAt, update.Coverage.Alive)
	}
	// A restart is told before the values that it has brought.
	if d := update.Description; d != nil {
		structure := health.Structure{Traits: d.Traits, Graph: d.Nodes, NoCounters: d.WhyUnlisted}
		s.timeline.SetCoverage(update.Coverage, s.aliveAt)
		s.timeline.Begin(structure, listingOf(cmp.Or(update.Listing, d.Index)))
		s.hasCounters = d.HasCounters
	}
	s.stamps = update.Coverage.Stamps
	if s.hasCounters {
		s.stamps = nil
	}
	for _, event := range update.Events {
		s.timeline.AddEvent(event)
		if event.Gap == nil {
			s.aliveAt = timespec.Later(s.aliveAt, event.At)
		}
	}
	if s.isUp && update.Tick {
		s.timeline.SetCoverage(update.Coverage, s.aliveAt)
	}
	if update.Listing != nil && update.Description == nil {
		s.timeline.AddListing(listingOf(update.Listing))
	}
	// The events are queued under the lock, so that no saved state has a fault whose message is not yet saved or sent.
	for _, event := range s.timeline.Advance(s.aliveAt) {
		s.monitor.tell(event, event.Notifies())
	}
	return nil
}

func (s *member) Close() error { return nil }

func listingOf(listing *watch.Listing) health.Listing {
	return health.Listing{Records: listing.Records, Asked: listing.Asked, Got: listing.Got}
}

// locked runs a function that uses the member's fields, from another goroutine than the sink's.
func (s *member) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}
