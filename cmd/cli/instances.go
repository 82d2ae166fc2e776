package cli

import (
	"aimpipe/aimx"
	"aimpipe/ops"
)

// readFleet reads the file of --fleet. Beside --demo, the word demo asks for simulated members.
func (s *settings) readFleet() (err error) {
	s.DemoFleet = s.Demo && s.fleetFile == "demo"
	if s.fleetFile == "" || s.DemoFleet {
		return nil
	}
	if s.fleetFile, err = absolute(s.fleetFile); err != nil {
		return err
	}
	s.Fleet, err = ops.ReadFleet(s.fleetFile)
	return err
}

// guardBoard gives a pinned serial endpoint a heap, without which a listing can crash a small
// board. It reports whether that was missing.
func (s *settings) guardBoard() bool {
	endpoint, err := aimx.ParseEndpoint(s.Connect)
	if err != nil || endpoint.Scheme != aimx.Serial || endpoint.Heap > 0 {
		return false
	}
	endpoint.Heap = 10 << 10
	s.Connect = endpoint.String()
	return true
}
