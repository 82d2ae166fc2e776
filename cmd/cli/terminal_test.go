//go:build unix

package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"aimpipe/internal/rig"
)

// screenOf runs the program on the fake clock, and returns the text that it prints on a terminal of 100 columns.
func screenOf(t *testing.T, args ...string) string {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 100}); err != nil {
		t.Fatal(err)
	}
	printed := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(screen) // It ends in an error once the terminal is closed.
		printed <- string(text)
	}()
	rig.InMemory(t, func(t *testing.T) { testProcess{terminal: terminal}.run(t, args...) })
	_ = terminal.Close()
	stylesAndReturns := regexp.MustCompile("\x1b\\[[0-9]+m|\r")
	return stylesAndReturns.ReplaceAllString(<-printed, "")
}

func TestATerminalGetsTablesFindingsAndSparklines(t *testing.T) {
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
			screen := screenOf(t, strings.Fields("call --demo "+args)...)
			for _, pattern := range patterns {
				if !regexp.MustCompile(pattern).MatchString(screen) {
					t.Errorf("no %s in\n%.3000s", pattern, screen)
				}
			}
		})
	}
}
