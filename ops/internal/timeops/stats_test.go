package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestMain(m *testing.M) {
	rig.Overlap(4)
	m.Run()
}

func stats(c *opstest.Client, of, field string) opstest.Answer {
	return c.Steps("inspect", fmt.Sprintf(`[{"op":"stats","params":{"of":%s,"field":%q}}]`, of, field))
}

func TestStats(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	const timed = `[{"at":"2026-01-01T00:00:00Z","value":%s},{"at":"2026-01-01T00:00:01Z","value":%s},{"at":"2026-01-01T00:00:10Z","value":%s}]`
	const each = `[{"item":"a","result":{"t":1}},{"item":"b","result":{"t":3}}]`
	for _, test := range []struct{ name, of, field, want, note string }{
		{"empty", `[]`, "x", `count=0 min=`, "no rows"},
		{"single", `[2.50]`, "", `count=1 min=2.50 max=2.50 mean=2.50 stddev=0 p50=2.50 p95=2.50 first=2.50 last=2.50 trend=0 outliers=0`, ""},
		{"constant", `[0.1,0.1,0.1]`, "", `mean=0.1 stddev=0 trend=0 outliers=0`, ""},
		{"rising", `[1,2,3,4]`, "value", `count=4 min=1 max=4 mean=2.5 stddev=1.29099 p50=2.5 p95=3.85 first=1 last=4 trend=3 outliers=0`, ""},
		{"falling", `{"values":[{"a":{"b":9}},{"a":{"b":6}},{"a":{"b":3}}],"count":3}`, "a.b", `trend=-6 first=9 last=3`, ""},
		{"level", `[0.1,0.7,0.7,0.1]`, "", `trend=0`, ""},
		{"mean of zero", `[-0.1,0.3,-0.2]`, "", `mean=0`, ""},
		{"spikes", `[10,11,-50,10,12,11,90,10]`, "", `outliers=2`, ""},
		{"tiny beside huge", `[0.001,0.002,1e15]`, "", `p50=0.002`, ""},
		{"unsigned", `[18446744073709551614,18446744073709551615,18446744073709551610]`, "",
			`min=18446744073709551610 max=18446744073709551615 mean=18446744073709551613 p50=18446744073709551614 first=18446744073709551614 trend=-4`, ""},
		{"signed", `[-9007199254740992,-9007199254740993]`, "", `min=-9007199254740993 max=-9007199254740992 trend=-1`, ""},
		{"timestamps", `[1798207882.5,1798207882.6,1798207882.7]`, "", `mean=1798207882.6 trend=0.2`, ""},
		{"counts keep their digits", `[0,1234567,1234567,1234567,2469134]`, "", `p50=1234567 mean=1234567 trend=1975307`, ""},
		{"rounding stays in range", `[0,0.9999996,0.9999996]`, "", `p50=0.9999996 p95=0.9999996`, ""},
		{"one instant", `[{"at":"2026-01-01T00:00:00Z","value":0},{"at":"2026-01-01T00:00:00Z","value":9}]`, "", `trend=9`, ""},
		{"float limits", `[-1.7e308,1.7e308]`, "", `mean=0 trend=3.4e+308`, ""},
		{"gaps", `[{"x":1},{"x":null},{"y":1},{"x":"2"},{"x":5}]`, "x", `count=2 mean=3 trend=4`, "3 of 5 rows"},
		{"every field", `[{"a":1,"s":"x","o":{"b":2},"l":[1]},{"a":3,"s":"y","o":{}}]`, "", `a.mean=2 o\.b.count=1 s= l=`, "o.b"},
		{"field called value", `[{"value":1}]`, "", `value.count=1`, ""},
		{"index", `[{"l":[1,5]},{"l":[2,7]}]`, "l.1", `mean=6`, ""},
		{"dotted key", `[{"sensor":1,"sensor.temp":{"c":4}}]`, "sensor.temp.c", `max=4`, ""},
		{"timed scalars", fmt.Sprintf(timed, "0", "1", "10"), "", `count=3 trend=10`, ""},
		{"uneven times", fmt.Sprintf(timed, `{"c":0}`, `{"c":9}`, `{"c":9}`), "c", `trend=5.43956`, ""},
		{"timed with the wrapper", fmt.Sprintf(timed, `{"c":0}`, `{"c":1}`, `{"c":2}`), "value.c", `max=2`, ""},
		{"each", each, "t", `mean=2`, ""},
		{"each with the wrapper", each, "result.t", `mean=2`, ""},
		{"each without a field", each, "", `t.mean=2`, ""},
		{"each of watches", `[{"item":1,"result":{"values":[{"t":1},{"t":2}],"count":2}},{"item":2,"result":{"values":[{"t":6}],"count":1}}]`,
			"t", `count=3 mean=3`, "pooled"},
		{"counts of watches", `[{"item":1,"result":{"values":[],"count":0}},{"item":2,"result":{"values":[{"t":6}],"count":1}}]`, "count", `mean=0.5`, ""},
	} {
		t.Log(test.name)
		answer := stats(c, test.of, test.field).OK().Has("steps.0.note", test.note)
		if test.note == "" {
			answer.Is("steps.0.note", "")
		}
		for pair := range strings.FieldsSeq(test.want) {
			path, want, _ := strings.Cut(pair, "=")
			answer.Is("steps.0.result."+path, want)
		}
	}
}

func TestStatsRefusesWhatHoldsNoSeries(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	for _, test := range []struct{ of, field, says string }{
		{`{"celsius":1}`, "", "must be a list"},
		{`null`, "", "must be a list"},
		{`[null,1e999,[1]]`, "", "no numbers"},
		{`[{"celsius":1}]`, "celsus", `did you mean \"celsius\"`},
		{`[{"id":[1],"celsius":1}]`, "id", "is a list, not a number"},
	} {
		stats(c, test.of, test.field).Is("steps.0.error.code", `"invalid"`).Has("steps.0.error", test.says)
	}
}

func TestStatsAgreeWithTheTextbookFormulas(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		series := make([]float64, 3+2*random.IntN(30))
		size, n := math.Pow(10, float64(random.IntN(13)-6)), float64(len(series))
		var sum, squares, products float64
		for i := range series {
			series[i] = random.NormFloat64() * size
			sum, squares, products = sum+series[i], squares+series[i]*series[i], products+series[i]*(float64(i)-(n-1)/2)
		}
		result := stats(c, strings.ReplaceAll(fmt.Sprint(series), " ", ","), "").OK().Get("steps.0.result")
		slices.Sort(series)
		for field, want := range map[string]float64{
			"min": series[0], "mean": sum / n, "p50": series[len(series)/2],
			"stddev": math.Sqrt((squares - sum*sum/n) / (n - 1)), "trend": 12 * products / (n * (n + 1)),
		} {
			if got := result.Get(field).Num; math.Abs(got-want) > 1e-5*math.Abs(want) {
				t.Fatalf("%s is %g, want %g, for %v", field, got, want, series)
			}
		}
	}
}

func TestDiff(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	for _, test := range []struct{ a, b, want string }{
		{`{"a":1.0,"b":[2]}`, `{"b":[2],"a":1}`, `[]`},
		{`{"a":{"b":[1,2]},"gone":null}`, `{"a":{"b":[1,3,4]},"new":""}`,
			`[{"path":"a.b.1","from":2,"to":3},{"path":"a.b.2","to":4},{"path":"gone","from":null},{"path":"new","to":""}]`},
		{`9007199254740992`, `9007199254740993`, `[{"path":"","from":9007199254740992,"to":9007199254740993}]`},
		{`null`, `"null"`, `[{"path":"","from":null,"to":"null"}]`},
	} {
		c.Call("diff", `{"a":`+test.a+`,"b":`+test.b+`}`).Is("@this", test.want)
	}
	c.Steps("inspect", `[{"op":"diff","params":{"a":1}}]`).Has("error.message", "b is missing")
}

func TestStatsGoesByAFieldsPrevailingType(t *testing.T) {
	c := plant{
		"mode":   changes(`0h="idle" 1h="run" 3h=0 4h="idle"`),
		"booted": changes(`0h={"mode":0} 1h={"mode":"run"} 3h={"mode":"idle"}`),
		"sensor": changes(`0h=4 1h=6 2h="error" 3h="error" 4h="error"`),
	}.recorded(t)
	stats := func(params string) opstest.Answer {
		return runSteps(c, stepOf("stats", "{"+from("0h", "5h")+`,"hold":"forever",`+params+"}")).OK()
	}
	stats(`"record_name":"mode"`).Is("steps.0.result.[seconds,known]", `[{"idle":7200,"run":7200},0.8]`).Has("steps.0.note", "a number among texts: value (1 of 4 rows)")
	stats(`"record_name":"mode","every":"3h"`).Is("steps.0.result.#.seconds", `[{"idle":3600,"run":7200},{"idle":3600}]`)
	stats(`"record_name":"booted"`).Is("steps.0.result.mode.[seconds,known]", `[{"idle":7200,"run":7200},0.8]`)
	stats(`"record_name":"sensor"`).Is("steps.0.result.[mean,known]", `[5,0.4]`)
}
