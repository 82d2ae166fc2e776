package demoplant

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"aimpipe/aimx/sim"
)

// The pump has a value for each second of the two hours before the demo's start. Its intake clogged
// from 12 to 7 minutes before the start: the flow fell, and 10 s later the motor began to strain.
// Nothing was stored from 100 to 97 minutes before. Times here are seconds from the start.
const (
	pumpPast, pumpPeriod = 2 * time.Hour, time.Second
	clogStart, clogEnd   = -12 * 60, -7 * 60
	outageStart          = -100 * 60
	outageEnd            = -97 * 60
	motorLag             = 10
)

// pumpRecords returns those of the pump, for a demo that starts at that time.
func pumpRecords(start time.Time) []sim.Record {
	record := func(key, rustType string, fields []sim.Field, value func(t float64) json.RawMessage) sim.Record {
		source := &sim.Source{Name: "pump_sensors", Period: pumpPeriod, Since: start.Add(-pumpPast)}
		source.Value = func(_ int, at time.Time) json.RawMessage {
			t := at.Sub(start).Seconds()
			if outageStart < t && t < outageEnd {
				return nil
			}
			return value(t)
		}
		return sim.Record{Key: key, Type: rustType, Fields: fields, Persist: key, Source: source}
	}
	return []sim.Record{
		record("pump.flow", "demo::Flow", []sim.Field{{Name: "lpm", Type: "f64"}, {Name: "litres", Type: "u64"}}, flow),
		record("pump.motor", "demo::Motor", []sim.Field{{Name: "amps", Type: "f64"}, {Name: "celsius", Type: "f64"}, {Name: "state", Type: "String"}}, motor),
	}
}

// clogged returns for how many seconds the intake has been clogged by then, and whether it still is.
func clogged(t float64) (seconds, now float64) {
	if clogStart <= t && t < clogEnd {
		now = 1
	}
	return min(max(t, clogStart), clogEnd) - clogStart, now
}

// jitter is noise that is the same for one sensor at one time.
func jitter(sensor uint64, t float64) float64 {
	return rand.New(rand.NewPCG(sensor, math.Float64bits(t))).NormFloat64()
}

func flow(t float64) json.RawMessage {
	seconds, now := clogged(t)
	litres := 120_000 + (32*(t+pumpPast.Seconds())-11*seconds)/60
	return fmt.Appendf(nil, `{"lpm":%.1f,"litres":%.0f}`, 32-11*now+0.3*jitter(1, t), litres)
}

func motor(t float64) json.RawMessage {
	const cooling = 60 // seconds
	t -= motorLag
	seconds, now := clogged(t)
	heat := (1 - math.Exp(-seconds/cooling)) * math.Exp(-max(t-clogEnd, 0)/cooling)
	state := "running"
	if now > 0 {
		state = "straining"
	}
	return fmt.Appendf(nil, `{"amps":%.2f,"celsius":%.1f,"state":%q}`, 4.2+1.6*now+0.05*jitter(2, t), 55+17*heat+0.15*jitter(3, t), state)
}
