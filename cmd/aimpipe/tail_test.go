//go:build unix

package main

import (
	"bufio"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// awkward is an instance whose one value never changes, and would act on a spreadsheet or a terminal.
func awkward(t *testing.T) string {
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a", Initial: []byte(`{"n":1.50,"in":{"text":"=1+1\u001b[2J"}}`)}}}).Endpoint()
}

func TestTailPrintsForPeople(t *testing.T) {
	t.Parallel()
	screen := styles.ReplaceAllString(onTerminal(t, "tail", "--connect", awkward(t), "a", "--seconds", "3"), "")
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
