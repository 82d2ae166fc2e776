// Package aimxtest starts AimDB instances for tests, in the manner of net/http/httptest.
//
// The peers are the simulator and, under the build tag aimdb, the real application
// in examples/aimdb-app. All have the records of sim.Demo and start fresh. A test that waits for
// anything should use [Peer.Run], [EachInMemory] or [EachVersion], which put the simulator on a fake clock.
package aimxtest

import (
	"cmp"
	"io"
	"path/filepath"
	"testing"

	"aimpipe/aimx/sim"
	"aimpipe/internal/pseudoterminal"
	"aimpipe/internal/rig"
)

// Peer is a kind of instance on one transport.
type Peer struct {
	Name      string // such as "sim-3.0-tcp"
	Wire      string // "1.0", "3.0" or "4.0"
	Released  bool   // as in sim.Config
	Transport string // "unix", "tcp" or "serial"
	Real      bool   // AimDB itself, not the simulator
}

// versions are the forms of AimX that the simulator speaks.
var versions = []Peer{
	{Name: "1.0", Wire: "1.0"},
	{Name: "3.0", Wire: "3.0"},
	{Name: "4.0", Wire: "4.0"},
	{Name: "4.0-released", Wire: "4.0", Released: true},
}

// Peers lists every peer that this build and platform can start.
func Peers() []Peer {
	var simulated, actual []Peer
	for _, version := range versions {
		for _, transport := range []string{"unix", "tcp", "serial"} {
			if version.Wire == "1.0" && transport != "unix" || transport == "serial" && !pseudoterminal.Supported {
				continue
			}
			peer := version
			peer.Name, peer.Transport = "sim-"+version.Name+"-"+transport, transport
			simulated = append(simulated, peer)
			// The crates of AimX 4.0 cannot be installed yet.
			if rig.WithReal && version.Wire != "4.0" {
				peer.Name, peer.Real = "real-"+version.Name+"-"+transport, true
				actual = append(actual, peer)
			}
		}
	}
	return append(simulated, actual...)
}

// EachVersion runs test within rig.InMemory for every form of AimX. The test completes the config and gives it to [Sim].
func EachVersion(t *testing.T, test func(*testing.T, sim.Config)) {
	t.Helper()
	for _, version := range versions {
		t.Run(version.Name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) { test(t, sim.Config{Wire: version.Wire, Released: version.Released}) })
		})
	}
}

// Options vary an instance.
type Options struct {
	// Scenario is "demo" (the default, with a slow tap on work.jobs), "healthy" (without it)
	// or "stopped" (healthy, but the source of sensor.temp ends after 10 values).
	Scenario      string
	ReadOnly      bool
	Token         string
	NoPersistence bool
	// Extra adds that many single_latest records bench.0, bench.1, ..., each holding {"n":INDEX}.
	// With Extra or FastRate there are also two writable single_latest records: data.any takes
	// any JSON and starts as null (a real peer sorts its keys), and data.f32 starts as 21.3.
	Extra int
	// FastRate adds bench.fast, a ring of 4096 that gets that many values {"n":1}, {"n":2}, ... a second.
	FastRate int
}

// Server is a started peer. It stops when its test ends.
type Server struct {
	Peer
	// Endpoint is written as a user would: unix://PATH, tcp://HOST:PORT or serial://DEVICE?SETTINGS.
	Endpoint string
	// Sim is the simulator behind the endpoint, or nil for a real peer. Restart replaces it.
	Sim *sim.Instance

	t       testing.TB
	options Options
	cable   *rig.Cable // of a serial peer
	running io.Closer  // nil while stopped
}

// Start starts the peer and waits until it takes requests.
func (p Peer) Start(t testing.TB, options Options) *Server {
	t.Helper()
	options.Scenario = cmp.Or(options.Scenario, "demo")
	s := &Server{Peer: p, t: t, options: options}
	switch p.Transport {
	case "unix":
		s.Endpoint = socket(t)
	case "tcp":
		s.Endpoint = "tcp://127.0.0.1:0"
	case "serial":
		s.cable = rig.NewCable(t)
		s.Endpoint = s.cable.Endpoint + "&heap=unlimited" // the peer is no microcontroller
	default:
		t.Fatalf("unknown transport %q: want unix, tcp or serial", p.Transport)
	}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Stop ends the instance at once. A serial device stays, silent, as with a board that is off.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running == nil {
		return
	}
	if err := s.running.Close(); err != nil {
		s.t.Errorf("stopping %s: %v", s.Name, err)
	}
	s.running = nil
}

// Restart stops the instance if it runs, and starts a fresh one on the same endpoint.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	start := s.startSim
	if s.Real {
		start = s.startReal
	}
	if err := start(); err != nil {
		s.t.Fatalf("starting %s: %v", s.Name, err)
	}
}

// Each runs test once for every peer, as a subtest with an instance of its own.
func Each(t *testing.T, options Options, test func(*testing.T, *Server)) {
	t.Helper()
	for _, peer := range Peers() {
		t.Run(peer.Name, func(t *testing.T) { test(t, peer.Start(t, options)) })
	}
}

// EachInMemory is like [Each], but the simulated peers run within rig.InMemory, on a fake clock.
func EachInMemory(t *testing.T, options Options, test func(*testing.T, *Server)) {
	t.Helper()
	for _, peer := range Peers() {
		t.Run(peer.Name, func(t *testing.T) {
			peer.Run(t, func(t *testing.T) { test(t, peer.Start(t, options)) })
		})
	}
}

// Run runs test on the clock that suits the peer: a fake one for the simulator.
func (p Peer) Run(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if p.Real {
		test(t)
		return
	}
	rig.InMemory(t, test)
}

// Sim starts a simulator that stops when the test ends. With no endpoint in config
// it listens on a fresh unix socket.
func Sim(t testing.TB, config sim.Config) *sim.Instance {
	t.Helper()
	if config.Endpoint == "" {
		config.Endpoint = socket(t)
	}
	config.Listen = rig.Listener(t)
	instance, err := sim.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { instance.Close() })
	return instance
}

// Dir is like t.TempDir, but its path is short enough to hold a unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	return rig.Dir(t)
}

func socket(t testing.TB) string {
	t.Helper()
	return "unix://" + filepath.Join(Dir(t), "aimdb.sock")
}

// Steady starts a simulated instance in which diagnose finds nothing, however loaded the machine is.
func Steady(t testing.TB, level string) *sim.Instance {
	return Sim(t, sim.Config{Records: []sim.Record{{Key: "settings", Writable: true, Initial: []byte(`{"level":"` + level + `"}`)}}})
}
