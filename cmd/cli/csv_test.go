package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

func TestCSV(t *testing.T) {
	for _, c := range []struct{ rows, each, want string }{
		{`[{"a":1,"b":{"c":"x,y","d":null}},{"a":-2.50,"e":[1,2]}]`, "", "a,b.c,b.d,e\n1,\"x,y\",,\n-2.50,,,\"[1,2]\"\n"},
		{`["=1+1","+1","-1","@A1"," =2","\t=3","a=b",18446744073709551615]`, "", "value\n'=1+1\n'+1\n'-1\n'@A1\n' =2\n\"\t'=3\"\na=b\n18446744073709551615\n"},
		{`{"=A1":"two\nlines"}`, "", "'=A1\n\"two\nlines\"\n"},
		{`[{"item":1},{"item":2}]`, `"each":["-x"],`, "item,item_\n'-x,1\n'-x,2\n"},
		{`["x;=2+2;y","x; @A1","x;y-1",";;+1"]`, "", "value\nx;'=2+2;y\nx;' @A1\nx;y-1\n;;'+1\n"},
		{`{"a;=1":"two\n=2","b":["x;=2"],"c":"x;\"=2"}`, "", "a;'=1,b,c\n\"two\n'=2\",\"[\"\"x;'=2\"\"]\",\"x;'\"\"=2\"\n"},
		{`[{"a":null},{"a":1},{"a":""}]`, "", "a\n\"\"\n1\n\"\"\n"},
		{`[]`, "", ""},
	} {
		list := `[{"op":"wait","seconds":0},{"op":"eval",` + c.each + `"expr":"$input.rows"}]`
		if got := runProgram(t, list, "run", "--format", "csv", "--set", "rows:="+c.rows, "-"); got != (outcome{stdout: c.want}) {
			t.Errorf("%s gives %#v, want %q", c.rows, got, c.want)
		}
	}
	rig.InMemory(t, func(t *testing.T) {
		failed := runProgram(t, "", "call", "--demo", "--format", "csv", "get_record", "nothing")
		if failed.code != 1 || failed.stdout != "" || !strings.Contains(failed.stderr, "not_found") {
			t.Errorf("a failure gives %+v", failed)
		}
		watched := runProgram(t, "", "call", "--demo", "--format", "csv", "watch", "sensor.temp", "seconds=20", "count=2", "timed=true")
		if !strings.HasPrefix(watched.stdout, "at,value.") || strings.Count(watched.stdout, "\n") != 3 {
			t.Errorf("a watch gives %+v", watched)
		}
	})
}

// hourly starts an instance that has stored a value in each hour of the last week.
func hourly(t *testing.T, value func(n int) string) (endpoint string) {
	source := &sim.Source{Period: time.Hour, Since: time.Now().Add(-7 * 24 * time.Hour)}
	source.Value = func(n int, _ time.Time) json.RawMessage { return json.RawMessage(value(n)) }
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a", Persist: "a", Source: source}}}).Endpoint()
}

func TestAHistoryAsCSVHasEveryValueAndItsTime(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		const last = 7*24 + 1
		endpoint := hourly(t, func(n int) string {
			if n == last {
				return fmt.Sprintf(`{"n":%d,"late":"=1"}`, n) // This field needs a column of its own.
			}
			return fmt.Sprintf(`{"n":%d}`, n)
		})
		history := func(more ...string) outcome {
			return runInMemory(t, "", append([]string{"call", "--connect", endpoint, "--timezone", "Asia/Kolkata", "--format", "csv", "history", "a", "since=7d"}, more...)...)
		}
		week := history()
		week.mustBe(t, 0, `^at,n,late\n1999-12-25T05:30:00.000\+05:30,1,\n(?s:.*)\n2000-01-01T05:30:00.000\+05:30,169,'=1\n$`)
		if lines := strings.Count(week.stdout, "\n"); lines != last+1 {
			t.Errorf("there are %d lines", lines)
		}
		history("where=n==2").mustBe(t, 0, `^at,n\n1999-12-25T06:30:00.000\+05:30,2\n$`)
		history("limit=1", "timed=true").mustBe(t, 0, `^at,value.n,value.late\n2000-01-01T05:30:00.000\+05:30,169,'=1\n`)

		// Only the rows that are printed gain their times.
		list := `[{"op":"history","record_name":"a","since":"7d"},{"op":"eval","expr":"$prev.values[0]"}]`
		runInMemory(t, list, "run", "--connect", endpoint, "--format", "csv", "-").mustBe(t, 0, `^n\n1\n$`)

		t.Setenv("TMPDIR", t.TempDir()+"/missing")
		history().mustBe(t, 1, `^[^,]*temporary file(?s:.*)TMPDIR`)
	})
}
