package cli

import (
	"context"
	"slices"

	"aimpipe/internal/fleet"
	"aimpipe/ops"
)

// readFleet reads the file of --fleet. Beside --demo, the word demo asks for simulated members.
func (s *settings) readFleet(getenv func(string) string) (err error) {
	s.DemoFleet = s.Demo && s.fleetFile == "demo"
	if s.fleetFile == "" || s.DemoFleet {
		return nil
	}
	s.fleetFile, err = absolute(s.fleetFile)
	if err != nil {
		return err
	}
	s.Fleet, err = fleet.ReadFile(s.fleetFile, getenv)
	return err
}

// members returns the instances that the settings name, or else those that are discovered. It may return some of them beside an error.
func (s *settings) members(ctx context.Context, catalog *ops.Catalog) ([]fleet.Member, error) {
	named, err := catalog.Fleet().Tagged(s.tag)
	// --connect NAME picks one member. A server's default instance, or the environment's, must not hide the rest of the fleet.
	if s.fleetFile != "" && s.http == "" && s.flags.Changed("connect") {
		if i := slices.IndexFunc(named, func(m fleet.Member) bool { return m.Label() == s.Connect }); i >= 0 {
			return named[i : i+1], nil
		}
	}
	if err != nil || len(named) > 0 {
		return named, err
	}
	return catalog.Checker().Discover(ctx)
}
