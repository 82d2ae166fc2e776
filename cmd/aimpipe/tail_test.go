//go:build unix

package main

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

func TestTailMergesRecordsAndMarksARestart(t *testing.T) {
	t.Parallel()
	instance := simulated(t, aimxtest.Options{})
	tail := background(t, command(t, "tail", "--connect", instance.Endpoint, "sensor.*", "data.wide", "--where", "n % 2 == 0 || record_key == 'data.wide'"))
	tail.await(tail.stdout, "sensor.temp_f")
	instance.Restart()
	tail.await(tail.stdout, `"resumed":true`)
	got := tail.stop(syscall.SIGINT)
	var gaps []string
	before := ""
	for line := range strings.Lines(got.stdout) {
		row := gjson.Parse(line)
		if !gjson.Valid(line) || row.Get("at").Str < before || row.Get("value.n").Int()%2 != 0 || row.Get("value").Exists() == row.Get("gap").Exists() {
			t.Errorf("a line is %s", line)
		}
		before = row.Get("at").Str
		if row.Get("gap").Exists() {
			gaps = append(gaps, row.Get("gap").Str)
		}
	}
	if got.code != 0 || got.stderr != "" || len(gaps) != 2 || !strings.Contains(gaps[0], "connection was lost") || !strings.Contains(got.stdout, "9007199254740993") {
		t.Errorf("tail gives %.2000v", got)
	}
}

// awkward is an instance whose one value never changes, and would act on a spreadsheet or a terminal.
func awkward(t *testing.T) string {
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a", Initial: []byte(`{"n":1.50,"in":{"text":"=1+1\u001b[2J"}}`)}}}).Endpoint()
}

func TestTailPrintsForPipesSpreadsheetsAndPeople(t *testing.T) {
	t.Parallel()
	args := []string{"tail", "--connect", awkward(t), "a"}
	for flags, want := range map[string]string{
		"":                `^\{"at":"\S+Z","record_key":"a","value":\{"n":1.50,"in":\{"text":"=1\+1\\u001b\[2J"\}\}\}\n$`,
		"--format csv":    "^at,record_key,field,value,gap\n\\S+Z,a,n,1.50,\n\\S+Z,a,in.text,'=1\\+1\x1b\\[2J,\n$",
		"--where m>0":     `^aimpipe: --where fits no value so far: .*"m".*the fields are at, record_key, value, n, `,
		"--where n>1&&!n": `^aimpipe: --where cannot judge a value of a`,
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			got := finish(t, command(t, append(strings.Fields(flags+" --seconds 3"), args...)...), "")
			if !regexp.MustCompile(want).MatchString(got.stdout + got.stderr) {
				t.Errorf("got %+v", got)
			}
		})
	}
	screen := styles.ReplaceAllString(onTerminal(t, append(args, "--seconds", "3")...), "")
	if !regexp.MustCompile(`^\d\d:\d\d:\d\d\.\d{3}Z  a  n=1.50  in=\{"text":"=1\+1\\u001b\[2J"\}\n$`).MatchString(screen) {
		t.Errorf("the screen shows %q", screen)
	}
}

func TestTailEndsWhenItsPipeCloses(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--demo", "fast.ticks"}, {"--connect", awkward(t), "a"}} {
		c := command(t, "tail")
		c.Args = append(c.Args, args...)
		var stderr strings.Builder
		c.Stderr = &stderr
		pipe, err := c.StdoutPipe()
		if err != nil || c.Start() != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(pipe).ReadString('\n')
		_ = pipe.Close()
		if err := c.Wait(); err != nil || !gjson.Valid(line) || stderr.Len() > 0 {
			t.Errorf("%v: after %q it ended with %v and %q", args, line, err, &stderr)
		}
	}
}

func TestTailNamesAFleetsMembersAndFailsWithoutAnInstance(t *testing.T) {
	t.Parallel()
	tail := background(t, command(t, "tail", "--demo", "--fleet", "demo", "app.settings"))
	eventually(t, "two members have spoken", func() bool { return strings.Count(readFile(t, tail.stdout), `"instance":`) > 1 })
	if got := finish(t, command(t, "tail", "--connect", "none.sock", "a"), ""); got.code != 1 || !strings.Contains(fmt.Sprint(got), "none.sock: cannot connect") {
		t.Errorf("without an instance: %v", got)
	}
}
