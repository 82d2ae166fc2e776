package rig

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// PlantOptions vary a plant.
type PlantOptions struct {
	// Rows is how many values are stored at the start. They are dealt out to Names names, by
	// default 1: steady.ring, archive.1, archive.2, ... Each name's are {"n":1}, {"n":2}, ...,
	// evenly spaced over the last Span, by default 50 minutes. The ring counts on from its last.
	Rows  int
	Names int
	Span  time.Duration
	// Extra adds that many single_latest records extra.0, extra.1, ..., each holding {"n":INDEX}.
	Extra int
	// Large is how many letters the string in data.large starts with.
	Large int
	// Token is the bearer token that the WebSocket listener demands.
	Token string
	// MaxConnections is for each listener, by default 16.
	MaxConnections int
	// NoCounters and NoPersistence together are an application with AimDB's defaults.
	NoCounters    bool
	NoPersistence bool
}

// Plant is a running gateway, with the records in examples/aimdb-app/plant/README.md.
// It stops when its test ends.
type Plant struct {
	viewer
	// The endpoints, written as a user would. The unix socket is the only one in its folder.
	Unix, TCP, ReadOnlyTCP, WebSocket string

	kind     Kind
	options  PlantOptions
	dir      string
	broker   broker
	brokerUp bool
	sensors  map[string]*sensor
	// stopSensors ends the publishers' connections to the broker.
	stopSensors func()
	app         application // nil while stopped
	resume      func()      // nil unless paused
}

// application is one run of a plant's program.
type application interface {
	view() (View, error)
	pause() (resume func())
	// kill leaves the unix socket's file behind.
	kill()
}

// Plant starts a plant with its broker and its publishers, and waits until every source and
// MQTT link has brought a value.
func (k Kind) Plant(t testing.TB, options PlantOptions) *Plant {
	t.Helper()
	options.Names = cmp.Or(options.Names, 1)
	options.Span = cmp.Or(options.Span, 50*time.Minute)
	options.MaxConnections = cmp.Or(options.MaxConnections, 16)
	p := &Plant{
		kind: k, options: options, dir: Dir(t), broker: &simulatedBroker{}, sensors: newSensors(), stopSensors: func() {},
		TCP: "tcp://127.0.0.1:0", ReadOnlyTCP: "tcp://127.0.0.1:0", WebSocket: "ws://127.0.0.1:0/ws",
	}
	p.Unix = "unix://" + p.socket()
	p.viewer = viewer{t: t, fetchView: p.view, promptKeys: []string{"jobs.mailbox", "raw.mailbox"}}
	if !options.NoPersistence {
		p.promptKeys = append(p.promptKeys, "steady.ring")
	}
	if k == Real {
		p.broker = Mosquitto(t)
	}
	t.Cleanup(func() {
		p.Stop()
		p.StopBroker()
	})
	p.StartBroker()
	p.Restart()
	return p
}

func (p *Plant) socket() string { return filepath.Join(p.dir, "plant.sock") }

func (p *Plant) view() (View, error) {
	if p.app == nil || p.resume != nil {
		return View{}, errors.New("the plant is stopped or paused")
	}
	return p.app.view()
}

// Stop kills the application. Its socket's file stays, and refuses connections.
func (p *Plant) Stop() {
	p.Resume()
	if p.app != nil {
		p.app.kill()
		p.app = nil
	}
}

// Restart stops the application if it runs, starts it on the same endpoints, and waits for its first
// values. Its counts and its history start afresh; the broker and the publishers stay as they are.
func (p *Plant) Restart() {
	p.t.Helper()
	p.Stop()
	start := p.startSim
	if p.kind == Real {
		start = p.startReal
	}
	err := errors.Join(os.RemoveAll(p.dir), os.Mkdir(p.dir, 0o700))
	if err == nil {
		p.app, err = start()
	}
	if err != nil {
		p.t.Fatalf("starting the %s plant: %v", p.kind, err)
	}
	p.Await("the first values", p.flowing)
}

func (p *Plant) flowing(view View) bool {
	r := view.Records
	for key, sensor := range p.sensors {
		if p.brokerUp && sensor.sends() && r[key].Received == 0 {
			return false
		}
	}
	stored := p.options.NoPersistence || r["steady.ring"].Stored > 0 && r["sensor.renamed"].Stored > 0
	return stored && r["sensor.ring"].Received > 0
}

// Pause hangs the application with SIGSTOP: clients can connect, and get no answer. There is no View until Resume.
func (p *Plant) Pause() {
	if p.app != nil && p.resume == nil {
		p.resume = p.app.pause()
	}
}

// Resume lets a paused application go on.
func (p *Plant) Resume() {
	if p.resume != nil {
		p.resume()
		p.resume = nil
	}
}

// setEndpoint writes only a change, so that a test may read the endpoints during a restart.
func setEndpoint(field *string, endpoint string) {
	if *field != endpoint {
		*field = endpoint
	}
}
