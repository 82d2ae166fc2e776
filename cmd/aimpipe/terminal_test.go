//go:build unix

package main

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// onTerminal returns what the binary prints on a terminal that is 100 columns wide.
func onTerminal(t *testing.T, args ...string) string {
	c := command(t, args...)
	c.Env = append(os.Environ(), "TERM=xterm")
	screen, err := pty.StartWithSize(c, &pty.Winsize{Rows: 24, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	printed, _ := io.ReadAll(screen) // ends in an error once the program has gone
	_ = c.Wait()
	return strings.ReplaceAll(string(printed), "\r\n", "\n")
}

var styles = regexp.MustCompile("\x1b\\[[0-9]+m")

func TestATerminalGetsTablesFindingsAndSparklines(t *testing.T) {
	t.Parallel()
	for args, patterns := range map[string][]string{
		"list_records select=record_key,writable": {`(?m)^  record_key +writable\n  sensor.temp +false$`},
		"list_records":          {`^1 list_records\n  record_key +buffer +origin +writable +produced +dropped +backlog.*\n  sensor.temp +spmc_ring 100 +source +false +\d+ .*\n(  \w+\.\w+ .*\n){21}  select=`},
		"list_records select=*": {`(?s)record_key +\w+.*\n\n  record_key +\w+`},
		"get_stage_profiling":   {`(?m)^  work.jobs +tap 0 +slow_worker +\d+ +[\d.]+ms +[\d.]+ms$`, `work.jobs: slow_worker is slowest`},
		"get_stage_profiling select=key,bottleneck.avg_time_ns": {`avg_time\n`, `(?m)^ +work.jobs +[\d.]+ms$`},
		"diagnose": {`status +critical`, `CRITICAL +slow_consumer +work.jobs\n +tap slow_worker`, `diagnose \[#+ *\] \d of 1 s`},
		"history record_name=sensor.temp since=1h":            {`(?m)^  n +▁[▁-█]+█ +1 to \d+$`, `(?m)^  celsius +[▁-█]{60} `},
		"history record_name=sensor.temp since=1h timed=true": {`(?m)^  value.celsius +[▁-█]{60} `},
		"plot pump.flow since=2h":                             {`pump.flow:lpm\n +[\d.]+ │[⠁-⣿]+ +[⠁-⣿]+`, `(?m) to .* CES?T$`},
		"get_record record_name=sensor.tmp":                   {`not_found: no record "sensor.tmp"\n +did you mean`},
		"rename_record old_name=Job new_name=Item":            {`(?s)proposal\n.*  diff\n.*\n    \+name = "Item"\n`},
		"get_record record_name=app.settings --json":          {`^\{"ok":true,.*\}\n$`},
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			screen := styles.ReplaceAllString(onTerminal(t, strings.Fields("call --demo "+args)...), "")
			for _, pattern := range patterns {
				if !regexp.MustCompile(pattern).MatchString(screen) {
					t.Errorf("no %s in\n%.3000s", pattern, screen)
				}
			}
		})
	}
}

func TestTextFromAnInstanceCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = `a\u001b[2Jb` + "\u009b" + `c\rd\u0007` + "\u202ee\x7f"
	value := `{"` + hostile + `":"` + hostile + `","text":"one\n` + hostile + `","rows":[{"` + hostile + `":["` + hostile + `"]}]}`
	demo := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Initial: json.RawMessage(value)}, {Key: "k\x1b[2J"}}})
	for _, args := range []string{"get_record record_name=r", "list_records", "get_record record_name=nothing", "get_record record_name=r select=x", "get_record record_name=r --json"} {
		screen := styles.ReplaceAllString(onTerminal(t, strings.Fields("call --connect "+demo.Endpoint()+" "+args)...), "")
		if strings.ContainsAny(screen, "\x1b\u009b\r\a\u202e\x7f") || !strings.Contains(screen, "[2J") {
			t.Errorf("%s prints %q", args, screen)
		}
		if strings.HasSuffix(args, "--json") && gjson.Get(screen, "steps.0.result.text").Str != gjson.Get(value, "text").Str {
			t.Errorf("--json changed the value: %s", screen)
		}
	}
}

func TestASignalEndsAWatchAndItsSubscription(t *testing.T) {
	t.Parallel()
	// Only a serial line keeps a subscription after the program has gone.
	board := aimxtest.Peer{Wire: "3.0", Transport: "serial"}.Start(t, aimxtest.Options{})
	c := command(t, "call", "--connect", board.Endpoint, "watch", "record_name=sensor.temp", "seconds=60")
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	await := func(subscriptions int) {
		eventually(t, "the subscriptions", func() bool { return board.Sim.Stats().Subscriptions == subscriptions })
	}
	await(1)
	if err := c.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if _ = c.Wait(); !c.ProcessState.Exited() {
		t.Errorf("the program did not end by itself: %v", c.ProcessState)
	}
	await(0)
}
