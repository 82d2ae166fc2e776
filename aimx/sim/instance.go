package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const demoUptime = 30 * time.Second

// mutex is a lock that may be held while time passes. The fake clock of testing/synctest moves on
// while a goroutine waits for a channel, but not while it waits for a sync.Mutex.
type mutex chan struct{}

func newMutex() mutex   { return make(mutex, 1) }
func (m mutex) Lock()   { m <- struct{}{} }
func (m mutex) Unlock() { <-m }

// Instance is a running simulated AimDB. Its methods are safe for concurrent use.
type Instance struct {
	// These do not change after Start.
	config   Config
	endpoint string
	records  []*runningRecord
	byKey    map[string]*runningRecord
	computed map[string]*runningRecord // those whose history is not kept, by their stored names
	order    []string
	writable map[string]bool
	topics   []*runningRecord // what is published on WebSocket

	done    chan struct{}
	running sync.WaitGroup

	// mu guards what follows, every record, and the readers of every session.
	mu           mutex
	clock        clock
	history      map[string][]storedValue
	storageFree  time.Duration // when the last query ends, on the clock
	lateTaps     []func()
	blockedLinks map[string][]func() // by protocol, what the links go on with
	sendBuffer   int                 // the longest frame that a board has sent
	view         View                // without its Records
	listeners    []net.Listener
	sessions     map[*session]bool
	stats        Stats
	closed       bool
}

// Start runs an instance until Close. Starting another on the same endpoint is a restart.
func Start(config Config) (*Instance, error) {
	config.Wire = cmp.Or(config.Wire, "3.0")
	if config.Listen == nil {
		config.Listen = net.Listen
	}
	if config.Records == nil {
		config.Records, config.Uptime = Demo(), cmp.Or(config.Uptime, demoUptime)
	}
	in := &Instance{
		config:       config,
		byKey:        make(map[string]*runningRecord, len(config.Records)),
		computed:     map[string]*runningRecord{},
		writable:     map[string]bool{},
		mu:           newMutex(),
		done:         make(chan struct{}),
		clock:        clock{start: time.Now().Add(-config.Uptime), sooner: make(chan struct{}, 1)},
		history:      map[string][]storedValue{},
		sessions:     map[*session]bool{},
		blockedLinks: map[string][]func(){},
	}
	if err := in.declare(); err != nil {
		return nil, fmt.Errorf("simulator: %w", err)
	}
	in.startApp()
	if in.onBoard() && !in.allocate(0) {
		return nil, fmt.Errorf("simulator: the records need a heap of %d bytes", in.heapUsed())
	}
	if config.Endpoint != "" {
		endpoint, err := in.Listen(config.Endpoint, config.ReadOnly)
		if err != nil {
			return nil, err
		}
		in.endpoint = endpoint
	}
	in.running.Go(in.drive)
	return in, nil
}

func (in *Instance) isLegacy() bool { return in.config.Wire == "1.0" }

// hasStamps reports whether each value comes with the time of its write, as it does since AimX 4.0.
func (in *Instance) hasStamps() bool { return in.config.Wire >= "4" }

// isLatestForm reports whether the instance speaks AimX 4.0 as AimDB's later source does.
func (in *Instance) isLatestForm() bool { return in.hasStamps() && !in.config.Released }

func (in *Instance) onBoard() bool { return in.config.Board != nil }

func (in *Instance) declare() (err error) {
	for _, spec := range in.config.Records {
		if err := in.add(spec); err != nil {
			return fmt.Errorf("record %q: %w", spec.Key, err)
		}
	}
	for _, spec := range in.config.Records {
		if spec.Past != nil {
			for at, value := range spec.Past {
				in.history[spec.Persist] = append(in.history[spec.Persist], storedValue{spec.Persist, in.byKey[spec.Key], value, uint64(at.UnixMilli())})
			}
		}
	}
	for _, key := range in.config.AlsoWritable {
		in.writable[key] = true
	}
	for _, name := range in.config.Archive.Names {
		in.history[name] = nil
	}
	if in.config.ReadOnly {
		clear(in.writable)
	}
	in.order, err = in.sortRecords()
	return err
}

func (in *Instance) add(spec Record) (err error) {
	switch source := spec.Source; {
	case spec.Key == "" || in.byKey[spec.Key] != nil:
		return errors.New("every record needs a key of its own")
	case spec.Buffer != "" && spec.Buffer != Ring && spec.Buffer != Latest && spec.Buffer != Mailbox:
		return fmt.Errorf("the buffer must be %s, %s or %s", Ring, Latest, Mailbox)
	case spec.Capacity < 0:
		return errors.New("the capacity must not be negative")
	case source != nil && source.Period <= 0 && source.StopAfter <= 0:
		return errors.New("a source that never stops needs a period")
	case source != nil && !source.Since.IsZero() && (source.Period <= 0 || source.Value == nil):
		return errors.New("a source with Since needs a period and a Value")
	case spec.Transform != nil && len(spec.Transform.Inputs) == 0:
		return errors.New("a transform needs an input")
	}
	r := newRecord(spec, in.onBoard())
	if r.Initial != nil {
		r.Initial, err = r.check(r.Initial)
		if err != nil {
			return err
		}
	}
	if in.config.NoPersistence {
		r.Persist = ""
	}
	if r.Persist != "" && r.hasComputedHistory() {
		in.computed[r.Persist] = r
		in.history[r.Persist] = nil
	}
	if r.Writable {
		in.writable[r.Key] = true
	}
	in.records = append(in.records, r)
	in.byKey[r.Key] = r
	return nil
}

// check returns a caller's value in the form, and in memory, that the record can keep.
func (r *runningRecord) check(value json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return nil, fmt.Errorf("the value is not JSON: %w", err)
	}
	value = r.accept(compact.Bytes())
	if value == nil {
		return nil, fmt.Errorf("the value does not fit %s", r.Type)
	}
	return value, nil
}

// drive runs the application's tasks as they fall due. A request runs them too, through lock.
func (in *Instance) drive() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-in.done:
			return
		case <-timer.C:
		case <-in.clock.sooner:
		}
		in.mu.Lock()
		wait := in.clock.catchUp()
		select {
		case <-in.clock.sooner: // wait already allows for these tasks
		default:
		}
		in.mu.Unlock()
		timer.Reset(max(wait, time.Millisecond))
	}
}

// lock takes mu and brings the application up to the present.
func (in *Instance) lock() {
	in.mu.Lock()
	in.clock.catchUp()
}

// Endpoint is where the instance listens, with the port that it got. It is empty without a listener.
func (in *Instance) Endpoint() string { return in.endpoint }

// Produce gives a record a JSON value, as the application would. The write policy does not apply.
func (in *Instance) Produce(key, value string) error {
	r := in.byKey[key]
	if r == nil {
		return fmt.Errorf("simulator: there is no record %q", key)
	}
	checked, err := r.check(json.RawMessage(value))
	if err != nil {
		return fmt.Errorf("simulator: record %q: %w", key, err)
	}
	in.lock()
	defer in.mu.Unlock()
	r.push(checked, in.clock.now)
	return nil
}

// Pause freezes the instance as SIGSTOP does: clients can connect, and get no answer.
// The instance's other methods, Close too, wait until resume is called.
func (in *Instance) Pause() (resume func()) {
	in.lock()
	return sync.OnceFunc(func() {
		in.clock.skipPause()
		in.mu.Unlock()
	})
}

// Stats reports what clients hold now, and the most that they have held.
func (in *Instance) Stats() Stats {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.stats
}

// Close drops every connection, removes the socket and waits for the instance's
// goroutines. Closing again does nothing.
func (in *Instance) Close() (err error) {
	in.mu.Lock()
	var open []*session
	if !in.closed {
		in.closed = true
		close(in.done)
		for _, listener := range in.listeners {
			err = errors.Join(err, listener.Close())
		}
		for s := range in.sessions {
			open = append(open, s)
		}
	}
	in.mu.Unlock()
	for _, s := range open {
		s.conn.Close()
	}
	in.running.Wait()
	return err
}
