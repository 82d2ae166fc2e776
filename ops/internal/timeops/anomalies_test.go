package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/demoplant"
	"aimpipe/ops/internal/opstest"
)

var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func second(i int) string { return epoch.Add(time.Duration(i) * time.Second).Format(time.RFC3339) }

// timedRows gives a row each second, but for those whose value is empty.
func timedRows(n int, value func(i int) string) string {
	var rows []string
	for i := range n {
		if v := value(i); v != "" {
			rows = append(rows, `{"at":"`+second(i)+`","value":`+v+`}`)
		}
	}
	return "[" + strings.Join(rows, ",") + "]"
}

// dryPump runs from 07:00 and from 17:00 for two hours. On plantDay nothing flows from 07:40 to 08:07.
func dryPump(days int) plant {
	random := rand.New(rand.NewPCG(3, 4))
	p, wasOn := plant{}, true
	start := plantDay.AddDate(0, 0, -days)
	p["pump.flow"] = steady(start, time.Minute, (days+1)*1440+1, func(i int) any {
		at, hour := start.Add(time.Duration(i)*time.Minute), i%1440/60
		isOn := hour == 7 || hour == 8 || hour == 17 || hour == 18
		if isOn != wasOn {
			p["pump.state"] = append(p["pump.state"], aimx.Value{At: at, Data: fmt.Appendf(nil, `{"running":%t}`, isOn)})
			wasOn = isOn
		}
		if !isOn || !at.Before(clock("7h40m")) && at.Before(clock("8h7m")) {
			return `{"lpm":0}`
		}
		return fmt.Sprintf(`{"lpm":%.1f}`, 32+random.NormFloat64()/2)
	})
	return p
}

func TestAPumpThatRunsDryIsOneFindingThatNamesBothRecords(t *testing.T) {
	dryPump(3).onEachSource(t, func(t *testing.T, c *opstest.Client) {
		ask(c, "anomalies", `"record_name":"pump.*","tz":"UTC",`+from("0h", "24h")).
			Is("result.findings.#.[record_key,field,kind,also,start,end]",
				`[["pump.flow","lpm","relation",["pump.state:running"],"2026-03-02T07:40:00.000Z","2026-03-02T08:06:00.000Z"]]`).
			Has("result.findings.0.message", "pump.flow:lpm was 0 while pump.state:running was true")
		ask(c, "anomalies", `"record_name":"pump.*","tz":"UTC",`+from("-24h", "0h")).Is("result", `{"findings":[]}`)
	})
}

func TestTheBaselineOfARecordingIsFourWeeks(t *testing.T) {
	t.Parallel()
	p, morning := dryPump(30), `"record_name":"pump.*","tz":"UTC",`+from("-17h30m", "-16h30m")
	ask(p.recorded(t), "anomalies", morning).Is("result", `{"findings":[]}`).Has("note", "the baseline is the 28 days before the span, by the time of day")
	ask(p.recorded(t), "anomalies", morning+`,"baseline":"2026-02-24"`).Has("note", "the baseline is the 5 days before")
}

func TestQueriesReachBackOnlyWhileTheyAreQuick(t *testing.T) {
	p, morning := dryPump(3), `"record_name":"pump.flow","tz":"UTC",`+from("-17h30m", "-16h30m")
	rig.InMemory(t, func(t *testing.T) {
		ask(p.persisted(t), "anomalies", morning).Is("result", `{"findings":[]}`).Has("note", "the baseline is the 2 days before the span")
	})
	rig.InMemory(t, func(t *testing.T) {
		time.Sleep(time.Until(clock("24h")))
		largeTable := sim.Archive{Names: []string{"other"}, Rows: 2_500_000, Span: time.Hour}
		c := simulate(t, sim.Config{Records: []sim.Record{stored("pump.flow", p["pump.flow"])}, Archive: largeTable})
		ask(c, "anomalies", morning).Is("result", `{"findings":[],"unchecked":["pump.flow:lpm"]}`).
			Has("note", "the baseline is the 1h0m0s before the span, too short to know a normal day").Has("note", "what may be routine: pump.flow lpm rose from 0 to 32")
	})
}

func TestTheDemosRoutineHasNoAnomalies(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		time.Sleep(time.Until(clock("85h"))) // It is a Thursday, and the site's incidents were last week.
		c := simulate(t, sim.Config{Records: demoplant.Sites(time.Now())["gw3"].Records()})
		ask(c, "anomalies", `"record_name":["well.*","power.*","room.*"],"tz":"Europe/Berlin","since":"12h"`).
			Is("result", `{"findings":[]}`).Has("note", "the baseline is the 28 days")
		ask(c, "anomalies", `"record_name":"well.*","tz":"Europe/Berlin","during":"2026-02-24"`).
			Is("result.findings.#", "1").Has("result.findings.0.message", "well.flow:lpm was 0 while well.pump:running was true")
	})
}

func TestAShortSpanKeepsItsTimesBesideWeeksOfBaseline(t *testing.T) {
	t.Parallel()
	ask(dryPump(28).recorded(t), "anomalies", `"record_name":"pump.flow","tz":"UTC",`+from("7h30m", "8h30m")).
		Is("result.findings.#.[kind,start,end]", `[["shift","2026-03-02T07:40:00.000Z","2026-03-02T08:06:00.000Z"]]`).
		Has("result.findings.0.message", "at that time of day")
}

func TestASettingFromLongAgoIsTheBaselineOfItsChange(t *testing.T) {
	plant{"limit": changes("-2000h=100 10h=5")}.onEachSource(t, func(t *testing.T, c *opstest.Client) {
		ask(c, "anomalies", `"record_name":"limit","tz":"UTC",`+from("0h", "24h")).
			Is("result.findings.#.[kind,start,ongoing]", `[["shift","2026-03-02T10:00:00.000Z",true]]`).
			Has("result.findings.0.message", "fell from 100 to 5")
	})
}

func TestAnOutageOfAnInstanceIsOneFinding(t *testing.T) {
	t.Parallel()
	endpoint := record(t, []string{"fast", "slow", "setting"}, plantDay, func(w *recording.Writer) {
		w.Add("setting", plantDay, []byte("true"))
		for i := range 3600 {
			at := plantDay.Add(time.Duration(i) * time.Second)
			if i == 2400 {
				w.Interrupt(at, "the recorder was stopped")
			}
			if 2400 <= i && i < 3000 {
				continue
			}
			w.Add("fast", at, fmt.Append(nil, i%3))
			if i%10 == 0 {
				w.Add("slow", at, fmt.Append(nil, i%7))
			}
		}
	})
	ask(opstest.Connect(t, ops.Config{Connect: endpoint}), "anomalies", `"record_name":"#",`+from("30m", "59m")).
		Is("result.findings.#.[record_key,kind,also]", `[["fast","gap",["slow","setting"]]]`).
		Has("result.findings.0.message", "no values of 3 records after 00:39:59Z, for 10m1s")
}

func TestTheWorstFindingComesFirstWhenSortedByScore(t *testing.T) {
	rows := timedRows(1000, func(i int) string {
		return fmt.Sprint(math.Sin(float64(i*i)) + map[int]float64{500: 9, 700: 40, 900: 15}[i])
	})
	onRows(opstest.Connect(t, ops.Config{}), rows, "", `{"op":"anomalies","params":{"of":"$a"},"sort":"-score","top":1}`).
		Is("result.findings.#.start", `["2026-03-01T09:11:40.000Z"]`)
}

func TestPlotGivesTheFindingsThatItShades(t *testing.T) {
	dryPump(3).onEachSource(t, func(t *testing.T, c *opstest.Client) {
		params := `"record_name":"pump.*","tz":"UTC",` + from("0h", "24h")
		ask(c, "plot", params+`,"anomalies":true`).
			Is("result.findings", ask(c, "anomalies", params).Get("result.findings").Raw).
			Is("result.series", ask(c, "plot", params).Is("result.findings", "").Get("result.series").Raw)
	})
}

func TestAnAnomalyAmongEventsHasItsMessageInTheirZone(t *testing.T) {
	t.Parallel()
	c, span := dryPump(3).recorded(t), `"record_name":"pump.*",`+from("7h30m", "8h30m")
	ask(c, "events", span).Has(`result.events.#(kind=="anomaly").message`, "from 2026-03-02T07:40:00.000Z")
	ask(c, "events", span+`,"tz":"Asia/Tokyo"`).Has(`result.events.#(kind=="anomaly").message`, "from 2026-03-02T16:40:00.000+09:00")
}
