package timeops_test

import (
	"math"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/ops/internal/opstest"
)

// meterWith gains 1 every five minutes for three days, which is 288 a day. The polls from first to last give a false reading.
func meterWith(falseReading uint32, first, last int) []aimx.Value {
	return steady(plantDay, 5*time.Minute, 3*288+1, func(i int) any {
		if first <= i && i <= last {
			return falseReading
		}
		return 50000 + i
	})
}

func TestFailedPollsOfAMeterCountNothingWhereverTheSpanEnds(t *testing.T) {
	const midnight = 288
	plant{
		"zeros":     meterWith(0, midnight-40, midnight+10),
		"huge":      meterWith(math.MaxUint32, midnight, midnight),
		"hugeLong":  meterWith(math.MaxUint32, midnight-40, midnight+30),
		"hugeTwice": meterWith(999999, midnight+100, midnight+101),
	}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		// What the meter gained while its polls failed is in the day of its next true reading.
		for key, days := range map[string][2]string{"zeros": {"247", "329"}, "huge": {"287", "289"}, "hugeLong": {"247", "329"}, "hugeTwice": {"288", "288"}} {
			meter := `"record_name":"` + key + `","counter":true,"tz":"UTC",`
			ask(c, "stats", meter+`"during":"2026-03-02..2026-03-04","every":"day"`).
				Is("result.#.increase", "["+days[0]+","+days[1]+",288]").Is("result.#(resets>0)#", "[]")
			ask(c, "stats", meter+`"during":"2026-03-02"`).Is("result.[increase,resets]", "["+days[0]+",0]")
			ask(c, "stats", meter+`"during":"2026-03-03"`).Is("result.[increase,resets]", "["+days[1]+",0]")
		}
	})
}

func TestAResetAtTheEndOfTheSpanStaysOne(t *testing.T) {
	plant{"pieces": steady(plantDay, 5*time.Minute, 3*288, func(i int) any { return i % 288 })}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		ask(c, "stats", `"record_name":"pieces","counter":true,"tz":"UTC","during":"2026-03-03"`).Is("result.[increase,resets]", "[287,1]")
	})
}

func TestACounterOfBatchesIsToldFromAnIdleMeter(t *testing.T) {
	// Each reads 0 from 20:00 to 08:00.
	byDay := func(reading any) []aimx.Value {
		return steady(plantDay, 5*time.Minute, 6*288, func(i int) any {
			if hour := i % 288 / 12; hour < 8 || hour >= 20 {
				return 0
			}
			return reading
		})
	}
	// The idle meter does so on one night only.
	idle := steady(plantDay, 5*time.Minute, 6*288, func(int) any { return 812.4 })
	copy(idle[1*288+240:], byDay(812.4)[1*288+240:2*288+96])
	plant{"dose": byDay(500), "rain": byDay(0.2), "idle": idle}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		for key, want := range map[string]string{"dose": "[1000,2]", "rain": "[0.4,2]", "idle": "[0,0]"} {
			meter := `"record_name":"` + key + `","counter":true,`
			ask(c, "stats", meter+from("48h", "96h")).Is("result.[increase,resets]", want)
			ask(c, "stats", meter+from("60h", "108h")).Is("result.[increase,resets]", want)
		}
	})
}

func TestAMeterThatIsUnknownAtTheStartCountsFromItsFirstReading(t *testing.T) {
	plant{"meter": steady(plantDay, 5*time.Minute, 2*288+1, func(i int) any {
		if 200 < i && i < 400 {
			return nil
		}
		return 50000 + i
	})}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		ask(c, "stats", `"record_name":"meter","counter":true,"tz":"UTC","during":"2026-03-03"`).
			Is("result.increase", "176").Has("note", "counts from its first reading")
	})
}

func TestForGoesByTheLengthOfAnEpisodeThatOutlastsTheSpan(t *testing.T) {
	plant{
		"long":    changes(`0h=false 23h58m=true 24h20m=false`),
		"short":   changes(`0h=false 23h58m=true 24h5m=false 24h6m=true 25h=false`),
		"atEdge":  changes(`0h=false 23h58m=true 24h=false 24h6m=true 25h=false`),
		"nextDay": changes(`0h=false 24h=true 25h=false`),
	}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		for _, test := range []struct{ params, want string }{
			{`"record_name":"long"`, "[1,120]"},
			{`"record_name":"short"`, "[0,0]"},
			{`"record_name":"short","gap":"2m"`, "[1,120]"},
			{`"record_name":"atEdge"`, "[0,0]"},
			{`"record_name":"atEdge","gap":"7m"`, "[1,120]"},
			{`"record_name":"nextDay"`, "[0,0]"},
		} {
			params := test.params + `,"when":"value","for":"10m","tz":"UTC",`
			ask(c, "episodes", params+`"during":"2026-03-02"`).Is("result.[count,seconds]", test.want)
			ask(c, "episodes", params+`"during":"2026-03-02..2026-03-03","every":"day"`).Is("result.0.[count,seconds]", test.want)
		}
		ask(c, "episodes", `"record_name":"long","when":"value","for":"10m",`+from("23h", "23h59m")).Is("result.[count,seconds]", "[1,60]")
	})
}
