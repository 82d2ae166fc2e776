package cli

import (
	"strings"
	"testing"
)

func TestCSV(t *testing.T) {
	for _, c := range []struct{ rows, each, want string }{
		{`[{"a":1,"b":{"c":"x,y","d":null}},{"a":-2.50,"e":[1,2]}]`, "", "a,b.c,b.d,e\n1,\"x,y\",,\n-2.50,,,\"[1,2]\"\n"},
		{`["=1+1","+1","-1","@A1"," =2","\t=3","a=b",18446744073709551615]`, "", "value\n'=1+1\n'+1\n'-1\n'@A1\n' =2\n\"\t'=3\"\na=b\n18446744073709551615\n"},
		{`{"=A1":"two\nlines"}`, "", "'=A1\n\"two\nlines\"\n"},
		{`[{"item":1},{"item":2}]`, `"each":["-x"],`, "item,item_\n'-x,1\n'-x,2\n"},
		{`["x;=2+2;y","x; @A1","x;y-1",";;+1"]`, "", "value\nx;'=2+2;y\nx;' @A1\nx;y-1\n;;'+1\n"},
		{`{"a;=1":"two\n=2","b":["x;=2"],"c":"x;\"=2"}`, "", "a;'=1,b,c\n\"two\n'=2\",\"[\"\"x;'=2\"\"]\",\"x;'\"\"=2\"\n"},
		{`[]`, "", ""},
	} {
		list := `[{"op":"wait","seconds":0},{"op":"eval",` + c.each + `"expr":"$input.rows"}]`
		if got := runProgram(t, list, "run", "--format", "csv", "--set", "rows:="+c.rows, "-"); got != (outcome{stdout: c.want}) {
			t.Errorf("%s gives %#v, want %q", c.rows, got, c.want)
		}
	}
	failed := runProgram(t, "", "call", "--demo", "--format", "csv", "get_record", "nothing")
	if failed.code != 1 || failed.stdout != "" || !strings.Contains(failed.stderr, "not_found") {
		t.Errorf("a failure gives %+v", failed)
	}
	watched := runProgram(t, "", "call", "--demo", "--format", "csv", "watch", "sensor.temp", "seconds=20", "count=2", "timed=true")
	if !strings.HasPrefix(watched.stdout, "at,value.") || strings.Count(watched.stdout, "\n") != 3 {
		t.Errorf("a watch gives %+v", watched)
	}
}
