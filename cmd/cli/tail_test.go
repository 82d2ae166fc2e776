package cli

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

func TestTailMergesRecordsAndMarksARestart(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Peer{Name: "sim", Wire: "3.0", Transport: "unix"}.Start(t, aimxtest.Options{})
		tail := startProgram(t, "tail", "--connect", instance.Endpoint, "sensor.*", "data.wide", "--where", "n % 2 == 0 || record_key == 'data.wide'", "--seconds", "6")
		time.Sleep(2 * time.Second)
		instance.Restart()
		got := tail.wait()
		var gaps []gjson.Result
		before := ""
		for line := range strings.Lines(got.stdout) {
			row := gjson.Parse(line)
			if !gjson.Valid(line) || row.Get("at").Str < before || row.Get("value.n").Int()%2 != 0 || row.Get("value").Exists() == row.Get("gap").Exists() {
				t.Errorf("a line is %s", line)
			}
			before = row.Get("at").Str
			if row.Get("gap").Exists() {
				gaps = append(gaps, row)
			}
		}
		if len(gaps) != 2 || !strings.Contains(gaps[0].Raw, "connection was lost") || !gaps[1].Get("resumed").Bool() {
			t.Errorf("the gaps are %v", gaps)
		}
		if got.code != 0 || got.stderr != "" || !strings.Contains(got.stdout, "9007199254740993") || !strings.Contains(got.stdout, "sensor.temp_f") {
			t.Errorf("tail gives %.2000v", got)
		}
	})
}

func TestTailPrintsForPipesAndSpreadsheets(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		// The value would act on a spreadsheet or a terminal.
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a", Initial: []byte(`{"n":1.50,"in":{"text":"=1+1\u001b[2J"}}`)}}})
		for flags, want := range map[string]string{
			"":                `^\{"at":"\S+Z","record_key":"a","value":\{"n":1.50,"in":\{"text":"=1\+1\\u001b\[2J"\}\}\}\n$`,
			"--format csv":    "^at,record_key,field,value,gap\n\\S+Z,a,n,1.50,\n\\S+Z,a,in.text,'=1\\+1\x1b\\[2J,\n$",
			"--where m>0":     `^aimpipe: --where fits no value so far: .*"m".*the fields are at, record_key, value, n, `,
			"--where n>1&&!n": `^aimpipe: --where cannot judge a value of a`,
		} {
			got := startProgram(t, append(strings.Fields(flags), "tail", "--connect", instance.Endpoint(), "a", "--seconds", "3")...).wait()
			if !regexp.MustCompile(want).MatchString(got.stdout + got.stderr) {
				t.Errorf("%s gives %+v", flags, got)
			}
		}
	})
}

func TestTailNamesAFleetsMembersAndFailsWithoutAnInstance(t *testing.T) {
	tail := startProgram(t, "tail", "--demo", "--fleet", "demo", "app.settings")
	rig.Eventually(t, "two members have spoken", func() bool { return strings.Count(tail.stdout.String(), `"instance":`) > 1 })
	absent := filepath.Join(t.TempDir(), "none.sock")
	if got := runProgram(t, "", "tail", "--connect", absent, "a"); got.code != 1 || !strings.Contains(got.stderr, "none.sock: cannot connect") {
		t.Errorf("without an instance: %v", got)
	}
}
