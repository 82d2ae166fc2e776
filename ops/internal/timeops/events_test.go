package timeops_test

import (
	"fmt"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// readings gives a value near 4 every five minutes, from ten days before plantDay to the day after it.
// odd may put another in its place, or nil for none.
func readings(odd func(sinceMidnight time.Duration, usual float64) any) plant {
	const period, daysBefore = 5 * time.Minute, 10 * 24 * time.Hour
	return plant{"temp": steady(plantDay.Add(-daysBefore), period, 12*288, func(i int) any {
		return odd(time.Duration(i)*period-daysBefore, 4+float64(i*i%13)/16)
	})}
}

const anomalyEvents = `events.#(kind=="anomaly")#.[record_key,finding,at]`

func TestEventsShowsAnAnomalyAmongARecordsOrdinaryChanges(t *testing.T) {
	p := readings(func(_ time.Duration, usual float64) any { return usual })
	p["limit"] = changes("-240h=8 11h=6")
	for hour := -240; hour < 19; hour += 2 {
		opened := time.Duration(hour)*time.Hour + time.Duration(hour*hour%37)*time.Minute
		p["door"] = append(p["door"], changes(fmt.Sprintf("%s=true %s=false", opened, opened+time.Minute))...)
	}
	p["door"] = append(p["door"], changes("19h=true 23h=false")...)
	c := p.filed(t)
	// The door's changes are counted in the first span, and listed in the second. The limit's one change says it all.
	for _, span := range []string{from("0h", "24h"), from("17h", "24h") + `,"record_name":"door"`} {
		c.Call("events", "{"+span+"}").Is(anomalyEvents, `[["door","stuck","2026-03-02T19:00:00.000Z"]]`)
	}
}

func TestShortFaultsDoNotHideALongAnomaly(t *testing.T) {
	p := readings(func(at time.Duration, usual float64) any {
		switch {
		case at > 0 && at < 24*time.Hour && at%(3*time.Hour) == time.Hour:
			return 40
		case at > 4*time.Hour+30*time.Minute && at < 6*time.Hour+50*time.Minute:
			return nil
		case at >= 12*time.Hour && at < 18*time.Hour:
			return usual + 3
		}
		return usual
	})
	expectations := rig.WriteFile(t, "expect.toml", "[[expect]]\nrecord = 'temp'\nholds = 'value < 10'")
	c := opstest.Connect(t, ops.Config{Connect: p.file(t), ExpectFile: expectations})
	c.Call("events", "{"+from("0h", "24h")+"}").Is("events.0.count", "8").
		Is("events.#.[kind,finding]", `[["fault","bad_value"],["fault","silent_record"],["anomaly","shift"]]`)
}

func TestAnOutageThatBeganBeforeTheSpanIsOneFinding(t *testing.T) {
	p := readings(func(at time.Duration, usual float64) any {
		if at > 12*time.Hour && at < 15*time.Hour {
			return nil
		}
		return usual
	})
	p["limit"] = changes("-240h=8 -100h=6")
	c := p.filed(t)
	const want = `[["temp","2026-03-02T12:00:00.000Z",["limit"]]]`
	for _, span := range []string{from("11h", "16h"), from("13h", "16h"), from("14h", "14h30m")} {
		c.Call("events", "{"+span+"}").Is("events.#.[record_key,at,also]", want)
		c.Call("anomalies", `{"record_name":["temp","limit"],`+span+"}").Is("findings.#.[record_key,start,also]", want)
	}
}
