package aimxtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

func (s *Server) startSim() error {
	records, err := s.options.records()
	if err != nil {
		return err
	}
	config := sim.Config{
		Listen: rig.Listener(s.t), Wire: s.Wire, Released: s.Released, Records: records, AlsoWritable: []string{"ghost.key"},
		ReadOnly: s.options.ReadOnly, Token: s.options.Token, NoPersistence: s.options.NoPersistence,
	}
	if s.cable == nil {
		config.Endpoint = s.Endpoint
	}
	instance, err := sim.Start(config)
	if err != nil {
		return err
	}
	s.Sim, s.running = instance, instance
	if s.cable != nil {
		return instance.ServeSerial(s.cable.Plug())
	}
	s.setEndpoint(instance.Endpoint())
	return nil
}

// setEndpoint writes only a change, so that a test may read Endpoint during a restart.
func (s *Server) setEndpoint(endpoint string) {
	if s.Endpoint != endpoint {
		s.Endpoint = endpoint
	}
}

// records mirrors what the real application makes of the same options.
func (o Options) records() ([]sim.Record, error) {
	records := sim.Demo()
	find := func(key string) sim.Record {
		return records[slices.IndexFunc(records, func(r sim.Record) bool { return r.Key == key })]
	}
	if !slices.Contains([]string{"demo", "healthy", "stopped"}, o.Scenario) {
		return nil, fmt.Errorf("unknown scenario %q: want demo, healthy or stopped", o.Scenario)
	}
	if o.Scenario == "stopped" {
		find("sensor.temp").Source.StopAfter = 10
	}
	if o.Scenario != "demo" {
		jobs := find("work.jobs")
		jobs.Taps[0], jobs.Capacity = sim.Tap{Name: "worker"}, 256
	}
	if o.Extra > 0 || o.FastRate > 0 {
		records = append(records,
			sim.Record{Key: "data.any", Writable: true, Initial: json.RawMessage("null")},
			sim.Record{Key: "data.f32", Type: "f32", Writable: true, Initial: json.RawMessage("21.3")})
	}
	counter := []sim.Field{{Name: "n", Type: "u64"}}
	if o.FastRate > 0 {
		records = append(records, sim.Record{
			Key: "bench.fast", Type: "demo::Tick", Fields: counter, Buffer: sim.Ring, Capacity: 4096,
			Source: &sim.Source{Name: "fast_source", Period: time.Second / time.Duration(o.FastRate)},
		})
	}
	for i := range o.Extra {
		records = append(records, sim.Record{
			Key: fmt.Sprintf("bench.%d", i), Type: "demo::Tick", Fields: counter, Initial: fmt.Appendf(nil, `{"n":%d}`, i),
		})
	}
	return records, nil
}
