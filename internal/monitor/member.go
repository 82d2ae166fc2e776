package monitor

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
	"aimpipe/internal/watch"
)

// member is the sink that judges one instance. Its lock is never held while anything is waited for.
type member struct {
	monitor  *Monitor
	instance watch.Instance

	mu          sync.Mutex
	timeline    *health.Timeline
	recurrences recurrences
	// aliveAt is when the instance is last known to have answered, and updatedAt when the last update came.
	aliveAt, updatedAt time.Time
	isUp               bool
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
		s.tell(event)
	}
	if update.Tick {
		s.sendEndsCalmedBy(s.updatedAt)
	}
	return nil
}

func (s *member) tell(event health.TimelineEvent) {
	s.monitor.print(event)
	if !event.Notifies() {
		return
	}
	if event, isSent := s.recurrences.filter(event, s.updatedAt); isSent {
		s.monitor.notify(event)
	}
}

func (s *member) sendEndsCalmedBy(at time.Time) {
	for _, end := range s.recurrences.calmed(at) {
		s.monitor.notify(end)
	}
}

// Close sends the ends that were held back, unless a state file keeps them.
func (s *member) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.monitor.store == nil {
		s.sendEndsCalmedBy(time.Now().Add(calmAfter))
	}
	return nil
}

func listingOf(listing *watch.Listing) health.Listing {
	return health.Listing{Records: listing.Records, Asked: listing.Asked, Got: listing.Got}
}

func (s *member) lastUpdate() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.updatedAt
}

// setRules reports whether they differ from the present ones.
func (s *member) setRules(rules expect.Rules) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeline.SetExpectations(rules)
}

func (s *member) misfit() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeline.Misfit()
}

func (s *member) open() []health.OpenEvent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeline.Open()
}

func (s *member) saved() savedMember {
	s.mu.Lock()
	defer s.mu.Unlock()
	return savedMember{s.timeline.Save(), maps.Clone(s.recurrences)}
}
