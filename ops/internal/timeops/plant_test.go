package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/recording"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestAValueHoldsUntilTheNext(t *testing.T) {
	plant{
		"pump":    changes(`-9h=false 7h=true 8h20m=false 9h=true 9h30m=false`),
		"heater":  changes(`0h=1000 1h20m=0 3h=1000 6h=0`),
		"setting": changes(`-500h=4 72h=7`),
	}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		ask(c, "episodes", `"record_name":"pump","when":"value",`+from("7h10m", "8h10m")).
			Is("result", `{"count":1,"seconds":3600,"share":1,"episodes":[{"start":"2026-03-02T07:00:00.000Z","end":null,"seconds":3600}]}`)
		ask(c, "episodes", `"record_name":"pump","when":"value",`+from("6h", "8h")).Is("result.[seconds,share]", "[3600,0.5]")
		ask(c, "episodes", `"record_name":"pump","when":"value","for":"1h",`+from("8h", "10h")).Is("result.[count,seconds]", "[1,1200]")
		ask(c, "episodes", `"record_name":"pump","when":"value","every":"hour","tz":"UTC",`+from("7h30m", "11h")).
			Is("result.#.[count,seconds]", "[[0,1800],[0,1200],[1,1800],[0,0]]")
		ask(c, "stats", `"record_name":"pump",`+from("0h", "12h")).
			Is("result", `{"count":4,"distinct":2,"values":{"false":2,"true":2},"seconds":{"false":36600,"true":6600},"changes":4}`)
		ask(c, "stats", `"record_name":"pump","every":"4h",`+from("0h", "12h")).Is("result.#.[seconds.true,changes]", "[[0],[3600,1],[3000,3]]")

		ask(c, "stats", `"record_name":"heater","per":"1h",`+from("0h", "5h")).Is("result.[time_mean,total]", "[666.667,3333.33]")
		ask(c, "stats", `"record_name":"heater","every":"1h","per":"hour",`+from("0h", "5h")).Is("result.#.total", "[1000,333.333,0,1000,1000]")
		ask(c, "stats", `"record_name":"heater",`+from("-1h", "4h")).Is("result.known", "0.8")

		ask(c, "stats", `"record_name":"setting","during":"2026-03-02..2026-03-08","tz":"UTC"`).
			Is("result.[count,min,max,min_at,max_at]", `[1,4,7,"2026-03-02T00:00:00.000Z","2026-03-05T00:00:00.000Z"]`)
		ask(c, "stats", `"record_name":["setting"],`+from("1h", "2h")).Is("result.setting.[count,min,time_mean]", "[0,4,4]")
		if note := ask(c, "stats", `"record_name":"setting",`+from("1h", "2h")).Get("note").Str; strings.Contains(note, "nothing is persisted") {
			t.Errorf("a setting that did not change has the note %q", note)
		}
		ask(c, "stats", `"record_name":"#",`+from("1h", "2h")).Is("result.setting.time_mean", "4")
		ask(c, "get_record", `"record_name":"setting","at":"2026-03-05 00:30","tz":"Europe/Berlin"`).Is("result", "4").Has("note", "+01:00")
	})
}

func TestHistoryHasTimesWhereTheStepShowsThatItNeedsThem(t *testing.T) {
	c := plant{"mode": changes(`7h={"mode":"wash"} 8h={"mode":"idle"}`), "job": changes(`7h={"at":"gate"}`), "tag": changes(`7h={"value":3}`)}.recorded(t)
	const seven, day = `"2026-03-02T07:00:00.000Z"`, `"during":"2026-03-02","tz":"UTC"`
	for _, test := range []struct{ params, clauses, firstRow string }{
		{`"record_name":"mode",` + from("0h", "9h"), ``, `{"mode":"wash"}`},
		{`"record_name":"mode","timed":false,` + day, ``, `{"mode":"wash"}`},
		{`"record_name":"mode",` + day, ``, `{"at":` + seven + `,"value":{"mode":"wash"}}`},
		{`"record_name":"mode",` + day, `,"where":"value.mode == 'wash'"`, `{"at":` + seven + `,"value":{"mode":"wash"}}`},
		{`"record_name":"mode",` + day, `,"where":"mode == 'wash'"`, `{"at":` + seven + `,"mode":"wash"}`},
		{`"record_name":"mode",` + from("0h", "9h"), `,"select":"at,mode"`, `{"at":` + seven + `,"mode":"wash"}`},
		{`"record_name":["job","mode"],` + day, `,"sort":"-value.mode"`, `{"at":` + seven + `,"record_key":"mode","value":{"mode":"wash"}}`},
		{`"record_name":"tag",` + day, `,"where":"value == 3"`, `{"at":` + seven + `,"value":3}`},
		{`"record_name":"tag","timed":true,` + day, `,"where":"value.value == 3"`, `{"at":` + seven + `,"value":{"value":3}}`},
		{`"record_name":"job",` + day, `,"select":"at"`, `{"at":` + seven + `}`},
		{`"record_name":"job",` + from("0h", "9h"), `,"where":"at == 'gate'"`, `{"stored_at":` + seven + `,"at":"gate"}`},
	} {
		c.Steps("inspect", `[{"op":"history","params":{`+test.params+`}`+test.clauses+`}]`).Is("steps.0.result.values.0", test.firstRow)
	}
	// Rows of several records stay wrapped, or a later step would blend them.
	c.Steps("inspect", `[{"op":"history","params":{"record_name":["job","mode"],`+day+`},"sort":"mode"}]`).Has("steps.0.error.hint", "value")
}

func TestASteadyRecordIsUnknownOnceItFallsSilent(t *testing.T) {
	plant{"flow": steady(clock("-1h"), time.Minute, 300, func(i int) any {
		if 120 <= i && i < 180 { // From 01:00 to 02:00 nothing comes.
			return nil
		}
		return 10 + i/60
	})}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		const hourly = `"record_name":"flow","every":"1h","per":"1m",`
		ask(c, "stats", hourly+from("0h", "3h")).Is("result.#.[min,total,known]", "[[11,660],[null,22,0.033333],[13,780]]").Has("note", "a gap of 1h1m0s")
		ask(c, "stats", hourly+`"hold":"forever",`+from("0h", "3h")).Is("result.#.[min,total,known]", "[[11,660],[11,660],[13,780]]")
		ask(c, "stats", `"record_name":"flow",`+from("30h", "31h")).Is("result.[count,mean,known]", "[0,null,0]")
		ask(c, "episodes", `"record_name":"flow","when":"value > 0",`+from("3h", "5h")).
			Is("result.[count,seconds,share,known]", "[1,3720,1,0.516667]").
			Is("result.episodes.0.[start,end]", `["2026-03-01T23:00:00.000Z","2026-03-02T04:02:00.000Z"]`)
	})
}

func TestAGapOfTheRecordingIsUnknownTime(t *testing.T) {
	c := opstest.Connect(t, ops.Config{Connect: record(t, []string{"pump"}, clock("0h"), func(w *recording.Writer) {
		w.Add("pump", clock("0h"), []byte("true"))
		w.Break("", clock("1h"), "the instance is down")
		w.Resume("", clock("2h"))
		w.Add("pump", clock("3h"), []byte("false"))
		w.Add("pump", clock("4h"), []byte("true"))
	})})
	ask(c, "episodes", `"record_name":"pump","when":"value",`+from("0h", "3h30m")).Is("result.[count,seconds,share,known]", "[1,7200,0.8,0.714286]")
	// The last value holds only to the end of the recording.
	ask(c, "stats", `"record_name":"pump",`+from("0h", "8h")).Is("result.[seconds.false,known]", "[3600,0.375]")
}

func TestANoteDoesNotSayThatAValueHeldThroughAnOutage(t *testing.T) {
	c := opstest.Connect(t, ops.Config{Connect: record(t, []string{"pump"}, clock("0h"), func(w *recording.Writer) {
		for _, v := range steady(plantDay, time.Minute, 20, func(i int) any { return i%2 == 0 }) {
			w.Add("pump", v.At, v.Data)
		}
		w.Break("", clock("20m"), "the instance is down")
		w.Resume("", clock("5h"))
		w.Add("pump", clock("5h1m"), []byte("true"))
	})})
	note := ask(c, "episodes", `"record_name":"pump","when":"value",`+from("0h", "5h1m")).Has("note", "the instance is down").Get("note").Str
	if strings.Contains(note, "holds meanwhile") {
		t.Errorf("the note is %q", note)
	}
}

func TestAMeterIsResetOnlyByALargeFallThatLasts(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	for readings, want := range map[string]string{
		"5000,5001,0,5002,5003":         "[3,0]",
		"812.4,812.5,812.4,812.5,812.6": "[0.2,0]",
		"5000,5001,0,0,5002":            "[2,0]",
		"5000,99999,5001,5002":          "[2,0]",
		"5000,5001,0,0,0,0,0,0,5004":    "[4,0]",
		"0,2,4,0,0,0,0,0,4,6":           "[10,1]",
		"65400,65500,64,164":            "[300,1]",
		"99998.5,99999.5,0.5,1.5":       "[3,1]",
		"60000,60100,64,164":            "[264,1]",
		"5000,5001,2,3,4":               "[5,1]",
		"123456.7,123456.8,123456.9":    "[0.2,0]",
	} {
		ask(c, "stats", `"counter":true,"of":[`+readings+`]`).Is("result.[increase,resets]", want)
	}
	ask(c, "stats", `"counter":true,"of":[0,0,81234,81235,81236]`).Has("note", "leapt from 0")
	ask(c, "stats", `"counter":true,"of":[0,0,81234,81235,81236],"when":"value > 0"`).Is("result.increase", "2")
}

// restingFlow has a value every minute while its pump runs, from midnight for that many hours on four days, and a 0 when it stops.
func restingFlow(hours int) (values []aimx.Value) {
	for day := range 4 {
		values = append(values, steady(plantDay.AddDate(0, 0, day), time.Minute, hours*60+1, func(i int) any {
			if i == hours*60 {
				return 0
			}
			return 7 + i%6
		})...)
	}
	return values
}

func TestAShortSpanTellsARestingFlowFromADeadSensor(t *testing.T) {
	plant{
		"brief": restingFlow(2),
		"busy":  restingFlow(16),
		"dead":  steady(plantDay, time.Minute, 300, func(i int) any { return 7 + i%6 }),
		"new":   steady(plantDay, time.Minute, 5, func(i int) any { return 7 + i%6 }),
	}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		const idleDay, lastRun = `"during":"2026-03-08","tz":"UTC","per":"1m",`, `"since":"2026-03-05 01:00","to":"2026-03-06","tz":"UTC",`
		for _, key := range []string{"brief", "busy"} {
			ask(c, "stats", idleDay+`"record_name":"`+key+`"`).Is("result.[total,max,known]", "[0,0]")
			ask(c, "stats", `"record_name":"`+key+`",`+from("20h", "23h")).Is("result.[time_mean,known]", "[0]") // its first rest
		}
		ask(c, "episodes", lastRun+`"record_name":"brief","when":"value == 0"`).Is("result.[seconds,known]", "[79200]")
		ask(c, "stats", idleDay+`"record_name":"dead"`).Is("result.[total,known]", "[null,0]")
		ask(c, "stats", idleDay+`"record_name":"new"`).Is("result.max", "11").Has("note", "too few values to show a pace")
	})
}

// shiftPower is about 10 every five minutes from 08:00 to 16:00 on 14 days. On the last it is silent from 09:00 to 15:00.
func shiftPower() []aimx.Value {
	random := rand.New(rand.NewPCG(4, 4))
	return steady(plantDay, 5*time.Minute, 14*288, func(i int) any {
		if hour := i % 288 / 12; hour < 8 || hour >= 16 || i/288 == 13 && hour >= 9 && hour < 15 {
			return nil
		}
		return 10 + random.NormFloat64()/100
	})
}

func TestAReadingDoesNotHoldAfterTheShiftWhateverSpanIsAsked(t *testing.T) {
	plant{"power": shiftPower(), "recipe": changes("0h=3")}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		const daily = `"record_name":"power","per":"1h","every":"day","tz":"UTC","during":`
		for _, span := range []string{"2026-03-03", "2026-03-12", "2026-03-02..2026-03-07", "2026-03-02..2026-03-14"} {
			// The last reading, at 15:55, holds for 15 minutes.
			ask(c, "stats", daily+`"`+span+`"`).Is("result.0.known", "0.340278").Is("result.#(total>82)#", "[]").Is("result.#(total<81)#", "[]")
		}
		ask(c, "stats", `"record_name":"recipe",`+from("240h", "264h")).Is("result.[time_mean,known]", "[3]")
	})
}

func TestOnlyASilenceWithinTheShiftIsAGap(t *testing.T) {
	c := plant{"power": shiftPower()}.recorded(t)
	const power = `"record_name":"power","tz":"UTC","during":`
	for _, span := range []string{"2026-03-03", "2026-03-12", "2026-03-02..2026-03-14"} {
		ask(c, "anomalies", power+`"`+span+`"`).Is("result.findings", "[]")
	}
	ask(c, "anomalies", power+`"2026-03-15"`).Is("result.findings.#.[kind,start,end]", `[["gap","2026-03-15T08:55:00.000Z","2026-03-15T15:00:00.000Z"]]`)
}

func TestASettingThatWasNudgedInABurstHolds(t *testing.T) {
	burst := func(at string, first int) []aimx.Value {
		return steady(clock(at), 2*time.Second, 10, func(i int) any { return first + i })
	}
	plant{
		"first": burst("10h", 21),
		"once":  slices.Concat(changes("-240h=20"), burst("10h", 21)),
		"twice": slices.Concat(burst("-50h", 11), burst("10h", 21)),
	}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		for _, key := range []string{"first", "once", "twice"} {
			name := `"record_name":"` + key + `",`
			ask(c, "stats", name+from("96h", "120h")).Is("result.[time_mean,known]", "[30]")
			ask(c, "events", name+from("9h59m", "24h")).Is(`result.events.#(kind=="anomaly")#`, "[]").Is("result.events.@reverse.0.to", "30")
		}
	})
}

func TestALevelThatOneReportHoldsForHoursIsAShift(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	var values []aimx.Value
	for at := plantDay; at.Before(clock("1000h")); at = at.Add(time.Duration(random.ExpFloat64() * float64(6*time.Hour))) {
		if at.After(clock("800h")) && values[len(values)-1].At.Before(clock("800h")) {
			values = append(values, changes("800h=30")...)
			at = clock("803h")
		}
		values = append(values, aimx.Value{At: at, Data: fmt.Appendf(nil, "%.1f", 4+random.Float64())})
	}
	ask(plant{"room": values}.recorded(t), "anomalies", `"record_name":"room",`+from("660h", "1000h")).Is("result.findings.#.kind", `["shift"]`)
}

func TestASlowerPaceIsNoOutage(t *testing.T) {
	// It reports every 30 s while the machine works, and every 15 minutes while it stands. At 12:00 it dies.
	paces := slices.Concat(steady(plantDay, 30*time.Second, 960, func(int) any { return 10 }), steady(clock("8h"), 15*time.Minute, 17, func(int) any { return 2 }))
	c := plant{"load": paces}.recorded(t)
	ask(c, "stats", `"record_name":"load","per":"1h",`+from("0h", "12h")).Is("result.[total,known]", "[88]")
	ask(c, "stats", `"record_name":"load","per":"1h",`+from("0h", "17h")).Is("result.[total,known]", "[89.5,0.75]")
}

func TestASensorThatWasDeadWhileThePumpRanHasNoTotal(t *testing.T) {
	c := plant{
		"p.flow": steady(plantDay, time.Minute, 120, func(int) any { return `{"lpm":0}` }),
		"p.pump": changes(`0h={"running":false} 3h={"running":true} 4h={"running":false}`),
	}.recorded(t)
	ask(c, "stats", `"record_name":"p.*","field":"lpm","per":"1m","when":"running","every":"3h",`+from("0h", "6h")).
		Is(`result.#(record_key=="p.flow")#.total`, "[0,null]")
}

func TestNotesGiveTimesInTheZoneOfTheResult(t *testing.T) {
	c := plant{"pump": changes("7h=true")}.recorded(t)
	ask(c, "stats", `"record_name":"pump","during":"2026-12-01","tz":"Asia/Kolkata"`).
		Has("note", "a gap in the recording from 2026-12-01T05:30:00.001+05:30 to 2026-12-02T00:00:00.000+05:30")
	c.Steps("inspect", step("diagnose", `"at":"2026-12-02 06:00","tz":"Asia/Kolkata"`)).Has("steps.0", "it ends at 2026-12-01T05:30:00.001+05:30")
}

func TestALocalDayHasAsManyHoursAsItsClocksSay(t *testing.T) {
	plant{"meter": steady(time.Date(2026, 10, 20, 0, 0, 0, 0, time.UTC), time.Hour, 240, func(i int) any { return 1000 + 2*i })}.
		onEachSource(t, func(t *testing.T, c *opstest.Client) {
			const meter = `"record_name":"meter","tz":"Europe/Berlin",`
			ask(c, "stats", meter+`"during":"2026-10-24..2026-10-26","every":"day","counter":true`).
				Is("result.#.[count,increase]", "[[24,48],[25,50],[24,48]]").
				Is("result.#.at", `["2026-10-24T00:00:00.000+02:00","2026-10-25T00:00:00.000+02:00","2026-10-26T00:00:00.000+01:00"]`)
			ask(c, "stats", meter+`"during":"2026-10-25","counter":true`).Is("result.[count,increase]", "[25,50]")
			ask(c, "stats", meter+`"during":"2026-10-25","counter":true,"by":"hour"`).Is("result.#", "24").Is("result.2.[hour,count,increase]", "[2,2,4]")
			ask(c, "stats", meter+`"during":"2026-10-24..2026-10-26","counter":true,"by":"weekday"`).
				Is("result.#.[weekday,increase]", `[["Monday",48],["Saturday",48],["Sunday",50]]`)
			c.Steps("inspect", step("stats", meter+`"since":"2026-10-25","to":"2026-10-25"`)).Has("error.hint", "during")
			ask(c, "history", meter+`"during":"2026-10-25","timed":true`).Is("result.count", "25").Is("result.values.24.at", `"2026-10-25T23:00:00.000+01:00"`)
			ask(c, "stats", meter+`"during":"2026-10-25","reaches":2000`).Is("result.reaches_at", `"2026-11-09T21:00:00.000+01:00"`)
			ask(c, "stats", meter+`"during":"2026-10-25","reaches":0`).Is("result.reaches_at", "null").Has("note", "leads away")
		})
}

// pumpPlant has a pump that runs from 06:00 to 08:00 and from 18:00 to 20:00, and says so only when that changes.
// Its flow comes every minute. On the second morning it runs dry from 07:00 to 07:27.
func pumpPlant(days int) plant {
	random := rand.New(rand.NewPCG(3, 9))
	var state []aimx.Value
	for i := range 2 * days {
		start := clock("6h").Add(time.Duration(i) * 12 * time.Hour)
		state = append(state, aimx.Value{At: start, Data: []byte(`{"running":true}`)}, aimx.Value{At: start.Add(2 * time.Hour), Data: []byte(`{"running":false}`)})
	}
	return plant{"pump.state": state, "pump.flow": steady(plantDay, time.Minute, days*1440, func(i int) any {
		if minute := i % 720; minute < 360 || minute >= 480 || 1860 <= i && i < 1887 {
			return `{"lpm":0}`
		}
		return fmt.Sprintf(`{"lpm":%d}`, 29+random.IntN(3))
	})}
}

func TestAConditionMayUseSeveralRecords(t *testing.T) {
	p := pumpPlant(3)
	p["spare.state"] = changes(`0h={"running":false}`)
	p.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		const days = `"during":"2026-03-02..2026-03-04","tz":"UTC",`
		ask(c, "episodes", days+`"record_name":"pump.*","when":"running && lpm < 1"`).
			Is("result.episodes", `[{"start":"2026-03-03T07:00:00.000Z","end":"2026-03-03T07:27:00.000Z","seconds":1620}]`)
		ask(c, "episodes", days+`"record_name":"#","when":"pump.state.running && lpm < 1"`).Is("result.[count,seconds]", "[1,1620]")
		ask(c, "episodes", days+`"record_name":"*.state","when":"running"`).Is(`result.totals.#(record_key=="pump.state").[count,seconds]`, "[6,43200]")
		whileRunning := ask(c, "stats", `"during":"2026-03-04","tz":"UTC","record_name":"pump.*","when":"running","field":"lpm"`).Get(`result.pump\.flow`)
		if whileRunning.Get("count").Int() != 240 || whileRunning.Get("min").Int() != 29 || whileRunning.Get("known").Exists() {
			t.Errorf("the flow while the pump ran is %s", whileRunning.Raw)
		}
		c.Steps("inspect", step("stats", days+`"record_name":"#","when":"running","field":"lpm"`)).Has("steps.0.error", "fits several records", ".state.running")
		c.Steps("inspect", step("stats", days+`"record_name":"pump.*","when":"runnin"`)).Has("steps.0.error.hint", `did you mean "running"`)
	})
}

func TestAConditionIsUnknownWhileItsFieldHasTheWrongType(t *testing.T) {
	c := plant{"room": changes(`0h={"c":4} 1h={"c":"ERR"} 2h={"c":9} 3h={"c":4}`), "mode": changes(`0h={"c":"idle"}`)}.recorded(t)
	ask(c, "episodes", `"record_name":"room","when":"c > 5",`+from("0h", "4h")).Is("result.[count,seconds,known]", "[1,3600,0.75]").Has("note", "ERR")
	ask(c, "stats", `"record_name":"room","field":"c","when":"c > 5",`+from("0h", "4h")).Is("result.[mean,known]", "[9,0.75]")
	// Here the condition is wrong, and not the values.
	c.Steps("inspect", step("episodes", `"record_name":"mode","when":"c > 5",`+from("0h", "4h"))).Has("steps.0.error", "no order")
}

func TestADayOfNullsIsUnknownTime(t *testing.T) {
	c := plant{"power": steady(plantDay, time.Hour, 72, func(int) any { return `{"kw":null}` })}.recorded(t)
	const day = `"record_name":"power","during":"2026-03-03","tz":"UTC"`
	ask(c, "stats", day+`,"field":"kw"`).Is("result.[count,mean,known]", "[0,null,0]")
	ask(c, "stats", day+`,"field":"kw","every":"12h"`).Is("result.#.[count,known]", "[[0,0],[0,0]]")
	ask(c, "stats", day).Is("result.kw.[count,known]", "[0,0]")
}

func TestATotalOfASwitchSaysWhereItsTimeIs(t *testing.T) {
	c := plant{"pump": changes(`0h=false 1h=true`)}.recorded(t)
	ask(c, "stats", `"record_name":"pump","per":"1h",`+from("0h", "3h")).Is("result.seconds.true", "7200").Has("note", "need a number")
}

func TestByMayNameAFieldOfAnotherRecord(t *testing.T) {
	c := plant{
		"heater": changes(`-1h={"kw":2} 3h={"kw":4} 5h={"kw":0}`),
		"line":   changes(`1h={"mode":"fill"} 2h={"mode":"wash"} 4h={"mode":"fill"}`),
		"spare":  changes(`0h={"mode":"off"}`),
	}.recorded(t)
	params := `"field":"kw","per":"1h","hold":"forever",` + from("0h", "6h")
	ask(c, "stats", params+`,"record_name":["heater","line"],"by":"mode"`).
		Is("result.#.[record_key,mode,total]", `[["heater","fill",6],["heater","wash",6],["heater",null,2]]`)
	c.Steps("inspect", step("stats", params+`,"record_name":"#","by":"mode"`)).Has("steps.0.error", "fits several records", "line:mode")
	ask(c, "stats", params+`,"record_name":"#","by":"line:mode"`).Is("result.#.total", `[6,6,2]`)
}

func TestAStateIsCorrelatedAsAStep(t *testing.T) {
	t.Parallel()
	got := ask(pumpPlant(30).recorded(t), "correlate", `"record_name":"pump.*",`+from("0h", "720h")).Get("result.0")
	if got.Get("r").Num < 0.99 || got.Get("lag").Num != 0 {
		t.Errorf("the state and the flow give %s", got.Raw)
	}
}

func TestALongSpanStillPairsValuesOfTheSameMoment(t *testing.T) {
	t.Parallel()
	const n = 30 * 3600
	random := rand.New(rand.NewPCG(1, 1))
	noise := steady(plantDay, time.Second, n, func(int) any { return random.IntN(1000) })
	tenth := steady(plantDay, 10*time.Second, n/10, func(i int) any { return string(noise[10*i].Data) })
	ask(plant{"s.all": noise, "s.tenth": tenth}.recorded(t), "correlate", `"record_name":"s.*",`+from("0h", "30h")).Is("result.0.[r,lag]", "[1,0]")
}

func TestALongListOfEpisodesIsCutBeforeItsTotals(t *testing.T) {
	c := plant{"door": steady(plantDay, time.Minute, 2001, func(i int) any { return i%2 == 0 })}.recorded(t)
	c.Steps("inspect", step("episodes", `"record_name":"door","when":"value",`+from("0h", "2000m"))).OK().
		Is("steps.0.result.[count,seconds,share]", "[1001,60000,0.5]").Is("steps.0.cut.total", "1001")
}

// randomPlant has three days of a steady flow with outages and nulls, a meter with glitches and resets, and a mode that reports on change.
func randomPlant(seed uint64, start time.Time) plant {
	random := rand.New(rand.NewPCG(seed, 19))
	outage, reading := 0, 5000
	p := plant{
		"p.flow": steady(start, 5*time.Minute, 3*288, func(int) any {
			if outage--; outage > 0 {
				return nil
			}
			if random.IntN(200) == 0 {
				outage = 30
			}
			if random.IntN(40) == 0 {
				return `{"lpm":null}`
			}
			return fmt.Sprintf(`{"lpm":%.1f}`, 40*random.Float64())
		}),
		"p.meter": steady(start, 15*time.Minute, 3*96, func(i int) any {
			reading += 1 + random.IntN(20)
			if i == 150 {
				reading = 3
			}
			if i%70 == 69 {
				return `{"kwh":0}`
			}
			return fmt.Sprintf(`{"kwh":%d}`, reading)
		}),
	}
	for at := start; at.Before(start.Add(72 * time.Hour)); at = at.Add(time.Duration(1+random.ExpFloat64()*7200) * time.Second) {
		p["p.mode"] = append(p["p.mode"], aimx.Value{At: at, Data: fmt.Appendf(nil, `{"mode":"m%d"}`, random.IntN(3))})
	}
	return p
}

func TestBucketsAddUpToTheWholeAndAllSourcesAgree(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := randomPlant(seed, clock("-7h"))
			ofRows := opstest.Connect(t, ops.Config{})
			span := `"tz":"Asia/Kolkata",` + from(fmt.Sprintf("%dm", 37*seed), "60h")
			questions := []struct{ op, params, whole, part string }{
				{"stats", `"field":"lpm","per":"1m"`, `p\.flow.total`, "total"},
				{"stats", `"field":"lpm","per":"1m","when":"mode == 'm1'"`, `p\.flow.total`, "total"},
				{"stats", `"field":"lpm"`, `p\.flow.count`, "count"},
				{"stats", `"field":"kwh","counter":true`, `p\.meter.increase`, "increase"},
				{"stats", `"field":"mode"`, `p\.mode.seconds.m1`, "seconds.m1"},
				{"stats", `"field":"mode"`, `p\.mode.changes`, "changes"},
				{"episodes", `"when":"mode != 'm1' && lpm > 10","gap":"6m","for":"20m"`, "seconds", "seconds"},
			}
			var wholes []gjson.Result
			for _, q := range questions {
				wholes = append(wholes, ask(ofRows, q.op, `"of":`+p.rows()+`,`+span+`,`+q.params).Get("result."+q.whole))
			}
			p.onEachSource(t, func(t *testing.T, c *opstest.Client) {
				for i, q := range questions {
					params := `"record_name":"p.*",` + span + `,` + q.params
					ask(c, q.op, params).Is("result."+q.whole, wholes[i].Raw)
					cuts := []string{`"every":"day"`, `"every":"47m"`, `"by":"hour"`, `"by":"weekday","every":"day"`}
					if q.op == "episodes" {
						cuts = cuts[:2]
					}
					for _, cut := range cuts {
						sum := 0.0
						for part := range ask(c, q.op, params+`,`+cut).Get("result.#." + q.part).Values() {
							sum += part.Num
						}
						if want := wholes[i].Num; want == 0 || math.Abs(sum-want) > 1e-5*want {
							t.Errorf("%s %s with %s adds up to %v, and the whole is %v", q.op, q.params, cut, sum, want)
						}
					}
				}
			})
		})
	}
}

func TestADoorIsDrawnAsStepsOverLocalTimes(t *testing.T) {
	c := plant{"door": changes(`-5h=0 2h=1 6h=0`)}.recorded(t)
	params := `{"record_name":"door","tz":"Asia/Kathmandu",` + from("0h", "8h") + `}`
	tops := lineTops(picture(t, c, params))
	at := func(share float64) int { return tops[int(share*float64(len(tops)))] }
	shut, open := at(0.02), at(0.27)
	if got := []int{at(0.23), at(0.73), at(0.77), at(0.98)}; shut-open < 100 || !slices.Equal(got, []int{shut, open, shut, shut}) {
		t.Errorf("the line starts at row %d, rises to %d, and goes on %v", shut, open, got)
	}
	// The span runs from 05:45 to 13:45 there.
	if texts := svgTexts(t, c, params); !slices.Contains(texts, "06:00") || !slices.Contains(texts, "12:00") {
		t.Errorf("the picture has the texts %q", texts)
	}
}

func TestSitesShareAPanel(t *testing.T) {
	rows := listOf(10, func(i int) string {
		return fmt.Sprintf(`{"at":%q,"instance":"site%d","value":{"kw":%d}}`, second(i/5), i%5, (1+i/5)<<(4*(i%5)))
	})
	c := opstest.Connect(t, ops.Config{})
	texts := svgTexts(t, c, `{"of":`+rows+`}`)
	if title := slices.Index(texts, "kw"); title < 0 || !slices.Equal(texts[title+1:][:5], []string{"site0", "site1", "site2", "site3", "site4"}) {
		t.Errorf("the picture has the texts %q", texts)
	}
}
