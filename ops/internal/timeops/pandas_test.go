//go:build aimdb

package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// askPandas has a function of testdata/reference.py answer a question, which is the members of a JSON object.
func askPandas(t *testing.T, function, question, rows string) gjson.Result {
	t.Helper()
	python := exec.Command("../../../.cache/pandas/bin/python", "testdata/reference.py", function)
	python.Stdin = strings.NewReader(`{` + question + `,"rows":` + rows + `}`)
	python.Stderr = os.Stderr
	out, err := python.Output()
	if err != nil {
		t.Fatalf("pandas, which .ci/run pandas installs: %v", err)
	}
	return gjson.ParseBytes(out)
}

func checkAgainstPandas(t *testing.T, what string, got opstest.Answer, want gjson.Result) {
	t.Helper()
	if !want.Exists() || !sameFigures(got.Get("result"), want) {
		t.Errorf("%s gives\n%.1500s\nand pandas\n%.1500s", what, got.Raw, want.Raw)
	}
}

// A fieldQuestion is what both aimpipe and pandas are asked about a record whose first value is within the span.
type fieldQuestion struct {
	key, span, field, every string
	limit                   float64
}

func agreeWithPandas(t *testing.T, c *opstest.Client, q fieldQuestion) {
	t.Helper()
	rows := c.Call("history", fmt.Sprintf(`{"record_name":[%q],%s,"limit":100000}`, q.key, q.span)).OK().Get("values").Raw
	want := askPandas(t, "one_field", fmt.Sprintf(`%s,"key":%q,"field":%q,"every":%q,"limit":%v`, q.span, q.key, q.field, q.every, q.limit), rows)
	source := fmt.Sprintf(`"record_name":%q,%s,"hold":"forever",`, q.key, q.span)
	checkAgainstPandas(t, "stats", ask(c, "stats", source+fmt.Sprintf(`"field":%q`, q.field)), want.Get("stats"))
	checkAgainstPandas(t, "every", ask(c, "stats", source+fmt.Sprintf(`"field":%q,"every":%q`, q.field, q.every)), want.Get("every"))
	checkAgainstPandas(t, "episodes", ask(c, "episodes", source+fmt.Sprintf(`"when":"%s > %v"`, q.field, q.limit)), want.Get("episodes"))
}

func correlateAsPandasDoes(t *testing.T, c *opstest.Client, span string, onChange bool, wantLag float64) {
	t.Helper()
	rows := c.Call("history", `{"record_name":"s.*",`+span+`,"limit":100000}`).OK().Get("values").Raw
	got := ask(c, "correlate", `"record_name":"s.*","field":"x",`+span).Is("result.0.a", `"s.a:x"`).Get("result.0")
	lag := got.Get("lag").Num
	want := askPandas(t, "correlation", fmt.Sprintf(`"lag":%v,"on_change":%v`, lag, onChange), rows)
	// The lag is rounded, which moves a few pairs.
	if math.Abs(lag/wantLag-1) > 0.075 || math.Abs(got.Get("r").Num-want.Get("r").Num) > 0.002 {
		t.Errorf("correlate gives %s, and pandas %s", got.Raw, want.Raw)
	}
}

func TestIrregularSeriesAgreeWithPandas(t *testing.T) {
	for seed, wire := range []string{"1.0", "3.0"} {
		rig.InMemory(t, func(t *testing.T) {
			end := time.Now()
			c := simulate(t, sim.Config{Wire: wire, Records: irregular(uint64(seed), end)})
			span := between(end.Add(-time.Hour), end)
			agreeWithPandas(t, c, fieldQuestion{"s.a", span, "x", "70s", 27})
			correlateAsPandasDoes(t, c, span, false, 20)
		})
	}
}

func TestRecordsThatReportOnChangeCorrelateAsInPandas(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	p := plant{}
	for at := plantDay; at.Before(clock("10h")); at = at.Add(time.Duration(2+random.ExpFloat64()*300) * time.Second) {
		x := random.NormFloat64()
		p["s.a"] = append(p["s.a"], aimx.Value{At: at, Data: fmt.Appendf(nil, `{"x":%.3f}`, x)})
		p["s.b"] = append(p["s.b"], aimx.Value{At: at.Add(time.Minute), Data: fmt.Appendf(nil, `{"x":%.3f}`, x+random.NormFloat64()/2)})
	}
	span := between(plantDay, p["s.b"][len(p["s.b"])-1].At)
	correlateAsPandasDoes(t, p.recorded(t), span, true, 60)
}

func TestLocalDaysOfAPlantAgreeWithPandas(t *testing.T) {
	for seed, test := range []struct{ zone, firstDay, every string }{
		{"Europe/Berlin", "2026-10-24", "day"},       // The clocks go back.
		{"Europe/Berlin", "2026-03-28", "hour"},      // They go forward.
		{"Asia/Kolkata", "2026-05-01", "hour"},       // The zone is half an hour off.
		{"Australia/Lord_Howe", "2026-10-03", "day"}, // The clocks change by half an hour.
		{"America/Santiago", "2026-09-05", "day"},    // The second day has no midnight.
		{"America/Havana", "2026-10-31", "day"},      // It has two.
	} {
		t.Run(test.zone+"/"+test.every, func(t *testing.T) {
			first, _ := time.Parse(time.DateOnly, test.firstDay)
			p := randomPlant(uint64(seed), first.Add(-14*time.Hour))
			c := p.recorded(t)
			cut := fmt.Sprintf(`"tz":%q,"every":%q`, test.zone, test.every)
			want := askPandas(t, "plant", cut+fmt.Sprintf(`,"first_day":%q`, test.firstDay), p.rows())
			days := cut + `,"record_name":"p.*","during":"` + test.firstDay + ".." + first.AddDate(0, 0, 1).Format(time.DateOnly) + `",`
			checkAgainstPandas(t, "the flow", ask(c, "stats", days+`"field":"lpm","per":"1m"`), want.Get("flow"))
			checkAgainstPandas(t, "the mode", ask(c, "stats", days+`"field":"mode"`), want.Get("mode"))
			checkAgainstPandas(t, "the meter", ask(c, "stats", days+`"field":"kwh","counter":true`), want.Get("meter"))
			checkAgainstPandas(t, "episodes", ask(c, "episodes", days+`"when":"mode != 'm1' && lpm > 10"`), want.Get("episodes"))
			// pandas sums no known time to 0, where stats gives null.
			totals := ask(c, "stats", days+`"field":"lpm","per":"1m","when":"mode == 'm1'"`).Get("result.#.total").Raw
			if !sameFigures(gjson.Parse(strings.ReplaceAll(totals, "null", "0")), want.Get("when")) {
				t.Errorf("the totals in one mode are\n%s\nand by pandas\n%s", totals, want.Get("when").Raw)
			}
		})
	}
}

func TestAimDBsOwnHistoryAgreesWithPandas(t *testing.T) {
	for _, peer := range aimxtest.Peers() {
		if !peer.Real || peer.Transport != "unix" {
			continue
		}
		start := time.Now().Truncate(time.Second)
		c := opstest.Connect(t, ops.Config{Connect: peer.Start(t, aimxtest.Options{Scenario: "healthy"}).Endpoint, Timeout: 30 * time.Second})
		ask(c, "watch", `"record_name":"sensor.temp","seconds":30,"until":"n >= 25"`)
		agreeWithPandas(t, c, fieldQuestion{"sensor.temp", between(start, time.Now().Add(-300*time.Millisecond).Truncate(time.Millisecond)), "celsius", "450ms", 20.305})
	}
}
