package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

const (
	// gatherTime lets values collect before they are handed on, which costs far less than one at a time.
	gatherTime = 50 * time.Millisecond
	// backlogTime lets what was sent during a hold-up be read.
	backlogTime = 500 * time.Millisecond
	// lastListingWait bounds what is asked of the instance at the end.
	lastListingWait = time.Second
)

// member follows one instance, on one goroutine.
type member struct {
	service  *Service
	instance Instance
	pulse    *pulse
	sinks    []Sink
	follower *aimx.Follower
	coverage aimx.Coverage

	// description is nil until the instance has been described since it last came back.
	description *Description
	// listings brings the answer to the one listing that may be under way, and nextListing is when another is due.
	listings    chan *Listing
	nextListing time.Time
	// heldUpUntil is the end of the last hold-up that the sinks have been told of.
	heldUpUntil time.Time
	// hang is the open gap of an instance that is late with an answer, and that the follower has not given up on.
	hang *sample.Gap
	// hangEnded is the end of the last one, which is a later sign of life than the coverage may have.
	hangEnded                   time.Time
	saidShortfalls, saidRefusal bool
}

func (m *member) run(ctx context.Context) error {
	for _, newSink := range m.service.Sinks {
		m.sinks = append(m.sinks, newSink(m.instance))
	}
	m.follower = m.instance.Client.KeepFollowing(ctx, m.instance.Stamps, m.service.Patterns...)
	m.coverage = m.follower.Coverage()
	refusal := m.refusal(ctx)
	var failures []error
	if refusal == nil && ctx.Err() == nil {
		failures = append(failures, m.follow(ctx))
	} else {
		m.follower.Close()
	}
	for _, sink := range m.sinks {
		failures = append(failures, sink.Close())
	}
	if refusal != nil {
		return refusal
	}
	return errors.Join(failures...)
}

// refusal returns an error if the service is strict, and the instance answered but lacks what was asked for.
func (m *member) refusal(ctx context.Context) error {
	if !m.service.Strict || ctx.Err() != nil || fault.IsDown(m.coverage.Broken) {
		return nil //nolint:nilerr // A service that is told to stop has not been refused.
	}
	cause := m.coverage.Broken
	for _, pattern := range m.service.Patterns {
		if skipped := m.coverage.Skipped[pattern]; fault.Is(skipped, fault.CodeNotFound) {
			cause = skipped
		}
	}
	e, ok := errors.AsType[*fault.Error](cause)
	if !ok {
		return cause
	}
	refusal := *e
	if e.Code == fault.CodeNotFound {
		return refusal.WithHint("%s", fault.Suggest(e.Key, e.Known, "records")).Because(ErrRefused)
	}
	return refusal.Because(ErrRefused)
}

func (m *member) follow(ctx context.Context) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	next := Update{Tick: true}
	for ctx.Err() == nil {
		if err := m.handOn(ctx, next); err != nil {
			m.follower.Close()
			return err
		}
		m.listIfDue(ctx)
		next = Update{}
		select {
		case <-ctx.Done():
		case due := <-tick.C:
			next.Tick = true
			if time.Since(due) > gatherTime {
				time.Sleep(gatherTime) // A hold-up that is too short for a gap leaves a backlog too.
			}
		case next.Listing = <-m.listings:
			m.listed(next.Listing)
		case <-m.follower.Ready():
			time.Sleep(gatherTime)
		}
	}
	return m.finish(ctx)
}

// finish asks once more, so that values which were lost at the very end are counted, and hands on the rest.
func (m *member) finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastListingWait)
	defer cancel()
	last := Update{Tick: true}
	if m.follower.Coverage().Broken == nil {
		m.follower.Check(ctx)
		if m.description != nil && m.description.HasCounters {
			last.Listing, _ = list(ctx, m.instance.Client) // The one before it has to do.
		}
	}
	defer m.follower.Close()
	return m.handOn(ctx, last)
}

// handOn gives the sinks the events that have come, with what else the update has.
func (m *member) handOn(ctx context.Context, update Update) error {
	// The sinks' times never go back, so they must not hear of the present before they have the backlog of a hold-up.
	if m.pulse.beat().To.After(m.heldUpUntil) {
		time.Sleep(backlogTime)
	}
	// The coverage is taken first, so that every value up to its last sign of life is among the events.
	if update.Tick {
		m.coverage = m.follower.Coverage()
	}
	events, _ := m.follower.Drain(0)
	if slices.ContainsFunc(events, func(e sample.Event) bool { return e.Gap != nil && e.Gap.Cause != sample.Missed }) {
		m.coverage = m.follower.Coverage()
	}
	events = m.withHang(m.withHoldUp(events), update.Tick)
	m.sayShortfalls()

	// An instance that has come back may be another program. The values since then wait for its description.
	back := 0
	for i, e := range events {
		if e.Gap != nil && (e.Gap.Cause == sample.Down || e.Gap.Cause == sample.Restarted) {
			back = i + 1
		}
	}
	if back > 0 {
		m.description = nil
		m.listings = nil
		update.Listing = nil
		if err := m.give(Update{Events: events[:back]}); err != nil {
			return err
		}
	}
	update.Events = events[back:]
	if m.service.Describe && m.description == nil && m.coverage.Broken == nil && m.hang == nil && (update.Tick || back > 0) {
		m.description, update.Listing = describe(ctx, m.instance.Client)
		update.Description = m.description
		m.nextListing = time.Now().Add(secondListing)
	}
	return m.give(update)
}

func (m *member) give(update Update) error {
	update.Coverage = m.coverage
	for i := range update.Events {
		update.Events[i].Instance = m.instance.Name
	}
	for _, sink := range m.sinks {
		if err := sink.Take(update); err != nil {
			return err
		}
	}
	return nil
}

// withHoldUp adds the gap of a hold-up that the sinks have not been told of, after the events from before it.
func (m *member) withHoldUp(events []sample.Event) []sample.Event {
	gap := m.pulse.beat()
	if !gap.To.After(m.heldUpUntil) {
		return events
	}
	m.heldUpUntil = gap.To
	// The process may have run for one more beat after the last that it noted.
	stoppedBy := gap.From.Add(pulseEvery)
	before := 0
	for ; before < len(events) && events[before].At.Before(stoppedBy); before++ {
		if events[before].At.After(gap.From) {
			gap.From = events[before].At
		}
	}
	// Values that their stamps date within the hold-up show what happened from then on.
	if before < len(events) && events[before].At.Before(gap.To) {
		gap.To = events[before].At
	}
	return slices.Insert(events, before, gap.Event(""))
}

// withHang adds the start or the end of a hang. A board is exempt, since one reply may take seconds on its line.
func (m *member) withHang(events []sample.Event, isTick bool) []sample.Event {
	if slices.ContainsFunc(events, func(e sample.Event) bool { return e.Gap != nil && e.Gap.Cause == sample.Down }) {
		m.hang = nil // The follower has given up, and the end of its gap will end the hang too.
		return events
	}
	if m.hang != nil {
		return m.withEndOfHang(events)
	}
	alive := timespec.Later(m.coverage.Alive, m.hangEnded)
	isWatched := m.service.HangAfter > 0 && m.description != nil && !m.description.Traits.Board && m.coverage.Broken == nil
	if !isTick || !isWatched || len(events) > 0 || time.Since(timespec.Later(alive, m.heldUpUntil)) <= m.service.HangAfter {
		return events
	}
	m.hang = &sample.Gap{From: alive, Cause: sample.Down, KeepsValues: true, Reason: "nothing has come for " + m.service.HangAfter.String()}
	return []sample.Event{m.hang.Event("")}
}

// withEndOfHang ends the hang once the instance has given a sign of life. Neither the coverage nor a value
// that waited tells when that was: they have the times at which they were asked for, and written.
func (m *member) withEndOfHang(events []sample.Event) []sample.Event {
	ended := *m.hang
	isValue := func(e sample.Event) bool { return e.Gap == nil }
	if !slices.ContainsFunc(events, isValue) && !m.coverage.Alive.After(ended.From) {
		return events
	}
	ended.To = time.Now()
	isFromAfterIt := func(e sample.Event) bool { return isValue(e) && e.At.Sub(ended.From) > m.service.HangAfter }
	if i := slices.IndexFunc(events, isFromAfterIt); i >= 0 {
		ended.To = events[i].At
	}
	m.hang = nil
	m.hangEnded = ended.To
	return slices.Insert(events, 0, sample.Event{At: ended.To, Gap: &ended})
}

// sayShortfalls tells the user, once the instance has answered, what is left out or may be missed.
func (m *member) sayShortfalls() {
	const mostLines, mostKeys = 8, 8
	say := func(format string, args ...any) { m.service.Say(m.instance.Prefix() + fmt.Sprintf(format, args...)) }
	// A gap's reason has no hint, and an instance that answers but cannot be followed needs one.
	if broken := m.coverage.Broken; broken != nil && !fault.IsDown(broken) && !m.saidRefusal {
		m.saidRefusal = true
		say("the instance cannot be followed: %s", fault.Full(broken))
	}
	if m.saidShortfalls || m.coverage.Broken != nil {
		return
	}
	m.saidShortfalls = true
	skipped := slices.Sorted(maps.Keys(m.coverage.Skipped))
	for _, key := range skipped[:min(len(skipped), mostLines)] {
		if cause := m.coverage.Skipped[key]; fault.Is(cause, fault.CodeNotFound) {
			say("no record matches %q", key)
		} else {
			say("%s is left out: %v", key, cause)
		}
	}
	if len(skipped) > mostLines {
		say("so are %s", fault.Join(skipped[mostLines:], mostKeys))
	}
	if len(m.coverage.Polled) > 0 {
		say("these are polled, so values that follow each other closely can be missed: %s", fault.Join(m.coverage.Polled, mostKeys))
	}
}
