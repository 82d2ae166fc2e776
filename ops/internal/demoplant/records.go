package demoplant

import (
	"encoding/json"
	"fmt"
	"time"

	"aimpipe/aimx/sim"
)

// Records returns the site's records, for the simulator.
func (s *Site) Records() []sim.Record {
	meter := s.record("power.meter", "Meter", MeterPeriod, func(at time.Time) json.RawMessage {
		return fmt.Appendf(nil, `{"kw":%.2f,"kwh":%.2f}`, s.KW(at), s.KWh(at))
	})
	meter.Fields = []sim.Field{{Name: "kw", Type: "f64"}, {Name: "kwh", Type: "f64"}}
	setpoint := s.reading("room.setpoint", "Setpoint", "target", time.Hour, s.Setpoint)
	setpoint.Source.OnChange = true
	return append(pumpRecords(s.start),
		s.contact("well.pump", "WellPump", "running", s.WellRuns),
		s.reading("well.flow", "WellFlow", "lpm", time.Minute, s.WellLPM),
		meter,
		s.reading("silo.level", "SiloLevel", "percent", 15*time.Minute, s.SiloPercent),
		s.reading("room.temp", "RoomTemperature", "celsius", 5*time.Minute, s.RoomCelsius),
		s.contact("room.door", "Door", "open", s.DoorIsOpen),
		setpoint,
	)
}

// reading returns a record of one number, which reports at a steady pace.
func (s *Site) reading(key, rustType, field string, period time.Duration, number func(time.Time) float64) sim.Record {
	record := s.record(key, rustType, period, func(at time.Time) json.RawMessage {
		return fmt.Appendf(nil, `{"%s":%.2f}`, field, number(at))
	})
	record.Fields = []sim.Field{{Name: field, Type: "f64"}}
	return record
}

// contact returns a record of one boolean, which reports on change.
func (s *Site) contact(key, rustType, field string, isOn func(time.Time) bool) sim.Record {
	values := map[bool]json.RawMessage{
		true:  fmt.Appendf(nil, `{"%s":true}`, field),
		false: fmt.Appendf(nil, `{"%s":false}`, field),
	}
	record := s.record(key, rustType, 5*time.Minute, func(at time.Time) json.RawMessage { return values[isOn(at)] })
	record.Fields = []sim.Field{{Name: field, Type: "bool"}}
	record.Source.OnChange = true
	return record
}

func (s *Site) record(key, rustType string, period time.Duration, value func(time.Time) json.RawMessage) sim.Record {
	// If AimDB listed these slow sources, every short diagnose of the demo would have to say that it cannot judge them.
	source := &sim.Source{Unlisted: true, Period: period, Since: s.historyStart()}
	source.Value = func(_ int, at time.Time) json.RawMessage {
		if s.IsDown(at) {
			return nil
		}
		return value(at)
	}
	return sim.Record{Key: key, Type: "demo::" + rustType, Persist: key, Source: source}
}
