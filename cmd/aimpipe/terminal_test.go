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
