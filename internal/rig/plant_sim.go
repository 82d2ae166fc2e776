package rig

import (
	"errors"
	"io"
	"sync"

	"aimpipe/aimx/sim"
)

// simulatedPlant is one run of the simulator, with its end of the broker.
type simulatedPlant struct {
	*sim.Instance
	broker *simulatedBroker
	socket string
}

func (p *Plant) startSim() (application, error) {
	o := p.options
	instance, err := sim.Start(sim.Config{
		Wire: p.kind.Wire(), Released: p.kind == Sim4Released,
		Listen: Listener(p.t), Endpoint: p.Unix, Records: o.records(), Archive: o.archive(), Token: o.Token,
		MaxConnections: o.MaxConnections, NoCounters: o.NoCounters, NoPersistence: o.NoPersistence,
	})
	if err != nil {
		return nil, err
	}
	for _, field := range []*string{&p.TCP, &p.ReadOnlyTCP, &p.WebSocket} {
		endpoint, err := instance.Listen(*field, field == &p.ReadOnlyTCP)
		if err != nil {
			return nil, errors.Join(err, instance.Close())
		}
		setEndpoint(field, endpoint)
	}
	broker := p.broker.(*simulatedBroker)
	broker.attach(instance)
	return simulatedPlant{instance, broker, p.socket()}, nil
}

func (s simulatedPlant) view() (View, error) { return s.View(), nil }

func (s simulatedPlant) pause() (resume func()) {
	s.broker.update(func() { s.broker.paused = true })
	wake := s.Pause()
	return func() {
		wake()
		s.broker.update(func() { s.broker.paused = false })
	}
}

func (s simulatedPlant) kill() {
	s.Close()
	_ = leaveSocketFile(s.socket)
}

// simulatedBroker does to the simulator what a broker does to AimDB.
type simulatedBroker struct {
	mu       sync.Mutex
	up       bool
	instance *sim.Instance
	// subscribed is lost in an outage, and only a new instance subscribes again.
	subscribed bool
	paused     bool
	queue      []message
}

type message struct{ key, value string }

// update makes a change, and then brings the instance into line with the broker, unless it is paused.
func (b *simulatedBroker) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	if b.instance == nil || b.paused {
		return
	}
	b.instance.BlockLinks("mqtt", !b.up)
	for _, m := range b.queue {
		_ = b.instance.Produce(m.key, m.value) // a link drops what it cannot read
	}
	b.queue = nil
}

func (b *simulatedBroker) attach(instance *sim.Instance) {
	b.update(func() { b.instance, b.subscribed = instance, true })
}

func (b *simulatedBroker) Start() {
	b.update(func() { b.up = true })
}

func (b *simulatedBroker) Kill() {
	b.update(func() { b.subscribed, b.up = b.subscribed && !b.up, false })
}

func (b *simulatedBroker) connect(key string) io.WriteCloser { return simulatedClient{b, key} }

type simulatedClient struct {
	broker *simulatedBroker
	key    string
}

func (c simulatedClient) Write(line []byte) (int, error) {
	b := c.broker
	b.update(func() {
		if b.subscribed {
			b.queue = append(b.queue, message{c.key, string(line)})
		}
	})
	return len(line), nil
}

func (simulatedClient) Close() error { return nil }
