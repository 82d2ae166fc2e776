package ops_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/demoplant"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

// A span is a part of the demo's past, over which a test works out the truth minute by minute.
type span struct{ from, to time.Time }

func days(from time.Time, n int) span { return span{from, from.AddDate(0, 0, n)} }

func (s span) sum(ofMinute func(time.Time) float64) (sum float64) {
	for at := s.from; at.Before(s.to); at = at.Add(time.Minute) {
		sum += ofMinute(at)
	}
	return sum
}

func (s span) seconds(holds func(time.Time) bool) float64 {
	return s.sum(func(at time.Time) float64 {
		if holds(at) {
			return 60
		}
		return 0
	})
}

// kWh integrates the power, and so does not rest on the meter's own sums.
func (s span) kWh(site *demoplant.Site) float64 { return s.sum(site.KW) / 60 }

// An interview puts questions to the demo's fleet, and counts their tokens.
type interview struct {
	*testing.T
	client *opstest.Client
	tokens int

	sites                   map[string]*demoplant.Site
	site                    *demoplant.Site // the pinned one
	today                   time.Time
	lastWeek, lastMonth     span
	dayWhenTheClocksChanged span
}

func startInterview(t *testing.T) *interview {
	zone, err := time.LoadLocation(demoplant.Timezone)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now().In(zone)
	midnight := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, zone) }
	i := &interview{T: t, sites: demoplant.Sites(now), today: midnight(now)}
	i.client = opstest.Connect(t, ops.Config{Demo: true, DemoFleet: true, AllowWrites: true})
	i.site = i.sites["gw3"]
	i.lastWeek = days(i.today.AddDate(0, 0, -7-(int(now.Weekday())+6)%7), 7)
	thisMonth := i.today.AddDate(0, 0, 1-now.Day())
	i.lastMonth = span{thisMonth.AddDate(0, -1, 0), thisMonth}
	changed, _ := i.today.ZoneBounds()
	i.dayWhenTheClocksChanged = days(midnight(changed), 1)
	return i
}

// ask sends one step, and returns its result.
func (i *interview) ask(op, params, clauses string) gjson.Result {
	i.Helper()
	steps := `[{"op":"` + op + `","params":{` + params + `}` + clauses + `}]`
	answer := i.client.Steps("inspect", steps).OK().Is("steps.0.partial", "").Is("steps.0.cut", "")
	i.tokens += tokens(i, `{"name":"inspect","arguments":{"steps":`+steps+`}}`) + tokens(i, answer.Raw)
	return answer.Get("steps.0.result")
}

func (i *interview) near(what string, got gjson.Result, want, tolerance float64) {
	i.Helper()
	if got.Type != gjson.Number || math.Abs(got.Num-want) > tolerance {
		i.Errorf("%s is %s, want %g", what, got.Raw, want)
	}
}

func (i *interview) at(what string, got gjson.Result, want time.Time) {
	i.Helper()
	if got.Str != want.Format("2006-01-02T15:04:05.000Z07:00") {
		i.Errorf("%s is %s, want %s", what, got.Raw, want)
	}
}

// lastWeekAt returns a local time of last week, whose Monday is day 0.
func (i *interview) lastWeekAt(day, hour, minute int) time.Time {
	return i.lastWeek.from.AddDate(0, 0, day).Add(time.Duration(60*hour+minute) * time.Minute)
}

func (i *interview) askOfTheWell() {
	daily := i.ask("stats", `"record_name":"well.flow","during":"last week","every":"day","per":"1m"`, "")
	for day := range 7 {
		truth := days(i.lastWeekAt(day, 0, 0), 1)
		i.at("the start of a day", daily.Get(fmt.Sprint(day, ".at")), truth.from)
		i.near("a day's litres", daily.Get(fmt.Sprint(day, ".total")), truth.sum(i.site.WellLPM), 0.05)
	}

	yesterday := days(i.today.AddDate(0, 0, -1), 1)
	runs := i.ask("episodes", `"record_name":"well.pump","during":"yesterday","when":"running"`, "")
	starts := yesterday.seconds(func(at time.Time) bool { return i.site.WellRuns(at) && !i.site.WellRuns(at.Add(-time.Minute)) }) / 60
	i.near("yesterday's run time", runs.Get("seconds"), yesterday.seconds(i.site.WellRuns), 0)
	i.near("yesterday's starts", runs.Get("count"), starts, 0)

	flow := i.ask("stats", `"record_name":"well.*","field":"lpm","during":"last week","when":"running"`, "")
	i.near("the mean flow while it ran", flow.Get(`well\.flow.mean`), i.lastWeek.sum(i.site.WellLPM)*60/i.lastWeek.seconds(i.site.WellRuns), 0.001)

	// gw1 ran dry too, but only for three minutes.
	dry := i.ask("episodes", `"record_name":"well.*","during":"last week","when":"running && lpm<1","for":"5m","tag":"north"`, "")
	if got := dry.Get("episodes.#.[instance,seconds]").Raw; got != `[["gw3",720]]` {
		i.Errorf("the dry runs are %s", got)
	}
	i.at("the dry run", dry.Get("episodes.0.start"), i.lastWeekAt(1, 6, 20))
}

func (i *interview) askOfTheMeter() {
	sunday := i.dayWhenTheClocksChanged
	if hours := sunday.to.Sub(sunday.from).Hours(); hours != 23 && hours != 25 {
		i.Fatalf("that day has %g hours", hours)
	}
	used := i.ask("stats", `"record_name":"power.meter","field":"kwh","counter":true,"during":"`+sunday.from.Format(time.DateOnly)+`"`, "")
	i.near("the Sunday's kWh", used.Get("increase"), sunday.kWh(i.site), 0.011)

	ranked := i.ask("stats", `"record_name":"power.meter","field":"kwh","counter":true,"during":"last week","tag":"north"`, `,"sort":"-increase"`)
	if got := ranked.Get("#.instance").Raw; got != `["gw2","gw3","gw1"]` {
		i.Errorf("the sites by their use are %s", got)
	}
	for row := range ranked.Values() {
		i.near("a site's kWh", row.Get("increase"), i.lastWeek.kWh(i.sites[row.Get("instance").Str]), 0.011)
	}

	busiest := i.ask("stats", `"record_name":"power.meter","field":"kw","during":"last week","by":"hour"`, `,"sort":"-mean","top":1`)
	i.near("the busiest hour", busiest.Get("0.hour"), 14, 0)

	peak := i.ask("stats", `"record_name":"power.meter","field":"kw","during":"last week"`, "")
	i.at("the peak", peak.Get("max_at"), i.lastWeekAt(3, 14, 30))
	i.near("the peak", peak.Get("max"), i.site.KW(i.lastWeekAt(3, 14, 30)), 0)
}

func (i *interview) askOfTheRoomAndTheSilo() {
	inRange := func(at time.Time) bool {
		celsius := i.site.RoomCelsius(at.Truncate(5 * time.Minute))
		return 2 <= celsius && celsius <= 5 && !i.site.IsDown(at)
	}
	known := i.lastMonth.seconds(func(at time.Time) bool { return !i.site.IsDown(at) })
	cold := i.ask("episodes", `"record_name":"room.temp","during":"last month","when":"celsius>=2 && celsius<=5"`, `,"top":1`)
	i.near("the share of the month", cold.Get("share"), i.lastMonth.seconds(inRange)/known, 0.00001)

	setting := i.ask("episodes", `"record_name":"room.setpoint","since":"30d","when":"target==3"`, "")
	i.at("the change of the setpoint", setting.Get("episodes.0.start"), i.lastWeekAt(3, 14, 0))

	// It gains 3 percent a day, and would go on doing so if nobody emptied it.
	left := time.Duration((100 - i.site.SiloPercent(time.Now())) / 3 * float64(24*time.Hour))
	full := i.ask("stats", `"record_name":"silo.level","field":"percent","since":"7d","reaches":100`, "").Get("reaches_at")
	if (time.Until(full.Time()) - left).Abs() > 2*time.Hour {
		i.Errorf("the silo is full at %s, want in %s", full.Raw, left)
	}
}

// The steps are scripted from the listing alone, and are not a model's.
func TestAPlantsQuestionsTakeOneStepEachOnAnyDate(t *testing.T) {
	t.Parallel()
	// The fake clock starts in 2000, when the clocks changed on 26 March and 29 October.
	for _, date := range []string{"2000-01-01T00:00:00Z", "2000-03-29T04:50:10Z", "2000-10-28T22:30:00Z", "2000-11-01T11:00:00Z"} {
		t.Run(date, func(t *testing.T) {
			t.Parallel()
			rig.InMemory(t, func(t *testing.T) {
				start, _ := time.Parse(time.RFC3339, date)
				time.Sleep(time.Until(start))
				i := startInterview(t)
				i.askOfTheWell()
				i.askOfTheMeter()
				i.askOfTheRoomAndTheSilo()
				t.Logf("11 questions and their answers take %d tokens", i.tokens)
				// Twenty may take 6,000 with the listing's 950.
				if ceiling := (6000 - 950) * 11 / 20; i.tokens > ceiling {
					t.Errorf("they take %d tokens, over the ceiling of %d", i.tokens, ceiling)
				}
			})
		})
	}
}

func TestTheDemosLiveValuesContinueItsHistory(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		start, _ := time.Parse(time.RFC3339, "2000-01-03T05:59:58+01:00") // The well pump starts at six.
		time.Sleep(time.Until(start))
		c := opstest.Connect(t, ops.Config{Demo: true})
		c.Call("get_record", `{"record_name":"well.pump"}`).Is("running", "false")
		c.Call("watch", `{"record_name":"well.pump","seconds":5,"until":"running","timed":true}`).
			Is("values.1", `{"at":"2000-01-03T06:00:00.000+01:00","value":{"running":true}}`)
		for _, key := range []string{"well.pump", "well.flow", "power.meter", "silo.level", "room.temp", "room.door", "room.setpoint", "pump.flow"} {
			live := c.Call("get_record", `{"record_name":"`+key+`"}`).OK()
			stored := c.Call("get_record", `{"record_name":"`+key+`","at":"now"}`).OK()
			if !reflect.DeepEqual(gjson.Parse(stored.Raw).Value(), gjson.Parse(live.Raw).Value()) {
				t.Errorf("%s is %s, and the last that was stored is %s", key, live.Raw, stored.Raw)
			}
		}
	})
}

func TestAModelGetsShortViewsAndOtherCallersEveryField(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		c := opstest.Connect(t, ops.Config{Demo: true, DemoFleet: true})
		for _, wide := range []struct {
			op, kept, leftOut string
			ceiling           int
		}{
			{"discover_instances", "0.endpoint", "0.writable_records", 220},
			{"get_stage_profiling", `records.#(key=="work.jobs").bottleneck.recommendation`, "records.0.stages", 480},
		} {
			short := c.Steps("inspect", `["`+wide.op+`"]`).OK()
			result := short.Get("steps.0.result")
			t.Logf("%s: %d tokens", wide.op, tokens(t, short.Raw))
			if n := tokens(t, short.Raw); n > wide.ceiling || !result.Get(wide.kept).Exists() || result.Get(wide.leftOut).Exists() {
				t.Errorf("%s gives a model %d tokens: %s", wide.op, n, short.Raw)
			}
			script := c.Catalog.Execute(t.Context(), pipeline.Request{Arguments: []byte(`["` + wide.op + `"]`)}).Steps[0].Value
			if !gjson.Get(script, wide.leftOut).Exists() || !c.Call(wide.op, `{}`).Get(wide.leftOut).Exists() {
				t.Errorf("a script or a classic call of %s lacks %s", wide.op, wide.leftOut)
			}
		}
		c.Steps("inspect", `[{"op":"discover_instances","select":"writable_records"}]`).Has("steps.0.result.0.writable_records", "app.settings")
		c.Steps("inspect", `[{"op":"get_stage_profiling","params":{"record_key":"work.jobs"}}]`).Is("steps.0.result.records.0.stages.#", "2")
	})
}

func TestAModelGetsManyLikeConflictsAsOneRow(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		records := append(sim.Demo(), demoplant.Sites(time.Now())["gw3"].Records()...)
		for i := range 100 {
			records = append(records, sim.Record{Key: fmt.Sprint("tank.", i)})
		}
		params := `{"endpoint":"` + aimxtest.Sim(t, sim.Config{Records: records}).Endpoint() + `"}`
		c := opstest.Connect(t, ops.Config{Demo: true})
		// The design lacks two of the demo's own keys too.
		short := c.Steps("inspect", `[{"op":"validate_against_instance","params":`+params+`}]`).OK().
			Is("steps.0.result.conflicts.#.[conflict_type,record_keys.#]", `[["missing_in_state",102]]`)
		whole := c.Call("validate_against_instance", params).Is("conflicts.#", "102")
		t.Logf("%d tokens in place of %d", tokens(t, short.Raw), tokens(t, whole.Raw))
	})
}
