// Package monitor judges every value of some instances for as long as it runs, and tells someone. It
// is a sink of package watch: each instance's updates go to a [health.Timeline], whose events are
// printed and handed to the queues of package notify.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/notify"
	"aimpipe/internal/watch"
)

const (
	// reviewEvery is how often the monitor looks at the expectations' file and at its own health.
	reviewEvery    = 2 * time.Second
	heartbeatEvery = time.Minute
	// stuckAfter is how long an instance may go unjudged, or a receiver fail, before the monitor is not sound.
	stuckAfter = time.Minute
	// lastDelivery is how long the receivers get for what is left at the end.
	lastDelivery = 3 * time.Second
)

// Config says what to judge and whom to tell.
type Config struct {
	Instances []watch.Instance
	// Rules returns an instance's expectations as the file has them now. They must be the same pointers while it is unchanged.
	Rules func(watch.Instance) (expect.Rules, error)
	// Receivers go by names that stay the same from run to run, under which their backlogs are saved.
	Receivers  map[string]notify.Receiver
	Heartbeats []*notify.Webhook
	// Recorder is the one that runs beside the monitor, or nil.
	Recorder *watch.Recorder
	// StateFile may be empty.
	StateFile string
	// Host is the name of this machine, or empty.
	Host string
	// Zone is that of the times in events.
	Zone *time.Location
	// Print gets every event, and must not wait. Say gets what concerns the monitor itself. Both are called from any goroutine.
	Print func(health.TimelineEvent)
	Say   func(message string)
}

// Monitor is safe for concurrent use.
type Monitor struct {
	config  Config
	members []*member
	queues  map[string]*notify.Queue
	store   *store // nil without a state file
	// earlier is what the last run has left.
	earlier state
	// changed gets a signal when there is something new to save.
	changed chan struct{}

	mu     sync.Mutex
	ledger ledger

	// ownFaults are the open faults of the monitor itself, by their finding. ownMu is taken before mu.
	ownMu     sync.Mutex
	ownFaults map[string]health.TimelineEvent

	// lastRead is what the expectations' file gave at the last review.
	lastRead rulesRead
	// started is when this run began, and hasSeenMisfit whether one of its reviews has found a useless expectation.
	started       time.Time
	hasSeenMisfit bool
}

// New reads the expectations and the state. The caller must close the monitor.
func New(config Config) (*Monitor, error) {
	m := &Monitor{config: config, queues: map[string]*notify.Queue{}, changed: make(chan struct{}, 1),
		ledger: ledger{}, ownFaults: map[string]health.TimelineEvent{}, started: time.Now()}
	m.lastRead = m.readRules()
	if m.lastRead.err != nil {
		return nil, m.lastRead.err
	}
	if config.StateFile != "" {
		var err error
		m.store, m.earlier, err = openStore(config.StateFile)
		if err != nil {
			return nil, err
		}
	}
	err := m.restore()
	if err == nil {
		err = m.save(true)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close gives up the state file.
func (m *Monitor) Close() {
	if m.store != nil {
		m.store.close()
	}
}

// Run runs a service with the monitor as its first sink, until ctx ends. It fails if the state cannot
// be saved at the end, or if messages are left that no state file keeps.
func (m *Monitor) Run(ctx context.Context, service watch.Service) error {
	for _, member := range m.members {
		service.Instances = append(service.Instances, member.instance)
	}
	service.Describe = true
	service.Sinks = append([]func(watch.Instance) watch.Sink{m.sinkOf}, service.Sinks...)

	// The queues must outlast the service, whose last updates may still give events.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	delivering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var all sync.WaitGroup
	for _, queue := range m.queues {
		all.Go(func() { queue.Run(delivering, running) })
	}
	for _, heartbeat := range m.config.Heartbeats {
		all.Go(func() { m.keepBeating(running, heartbeat) })
	}
	all.Go(func() { m.keepReviewing(running) })
	all.Go(func() { m.keepSaving(running) })

	m.tellOfPause()
	err := service.Run(ctx)
	if m.store == nil {
		m.remind(nil, time.Now().Add(calmAfter)) // no later run would send the ends that are held back
	}
	stop()
	defer time.AfterFunc(lastDelivery, giveUp).Stop()
	all.Wait()
	return errors.Join(err, m.save(false), m.undelivered())
}

func (m *Monitor) undelivered() error {
	left := 0
	for _, queue := range m.queues {
		left += queue.Status().Waiting
	}
	if left == 0 {
		return nil
	}
	if m.store == nil {
		return fmt.Errorf("%d notifications were not delivered; --state FILE keeps such ones for the next run", left)
	}
	m.config.Say(fmt.Sprintf("%d notifications were not delivered, and are kept for the next run", left))
	return nil
}

// tell prints an event, and sends it if it is one that somebody should hear of at once.
func (m *Monitor) tell(event health.TimelineEvent, notifies bool) {
	event = event.InZone(m.config.Zone)
	m.config.Print(event)
	if !notifies {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if event, isSent := m.ledger.admit(event, time.Now()); isSent {
		m.send(notify.NewMessage(event))
	}
}

func (m *Monitor) send(message notify.Message) {
	// Many gateways may post to one chat, and without a fleet nothing else says which one this is.
	if message.Instance == "" && m.config.Host != "" {
		message.Text = m.config.Host + ": " + message.Text
	}
	for _, queue := range m.queues {
		queue.Add(message)
	}
	m.noteChange()
}

func (m *Monitor) noteChange() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// keepBeating fetches a URL while the monitor is sound, so that a service elsewhere notices when it is dead or deaf.
func (m *Monitor) keepBeating(ctx context.Context, heartbeat *notify.Webhook) {
	failing := false
	for tick := time.Tick(heartbeatEvery); ; {
		if m.IsSound() {
			err := heartbeat.Fetch(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				m.config.Say(fmt.Sprintf("the heartbeat to %s failed: %v", heartbeat, err))
			}
			failing = err != nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// IsSound reports whether every instance is being judged and recorded, and a fault would reach every
// receiver. An instance that is down does not make the monitor unsound, since that is told.
func (m *Monitor) IsSound() bool {
	for _, member := range m.members {
		var updatedAt time.Time
		member.locked(func() { updatedAt = member.updatedAt })
		if time.Since(updatedAt) > stuckAfter {
			return false
		}
	}
	for _, queue := range m.queues {
		if since := queue.Status().FailingSince; !since.IsZero() && time.Since(since) > stuckAfter {
			return false
		}
	}
	return m.config.Recorder == nil || m.config.Recorder.Paused.Load() == 0
}
