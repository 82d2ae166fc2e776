package cli

import (
	"strings"
	"testing"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

func TestAPartialResultEndsRunAndCallWithOne(t *testing.T) {
	half := pipeline.Define(pipeline.Op[struct{}, []int]{Name: "half", Summary: "Reads half of a list.",
		Run: func(c *pipeline.Call, _ struct{}) ([]int, error) {
			c.AddNote(fault.Partial("the source died"))
			return []int{1, 2}, nil
		}})
	program := testProcess{
		stdin:  `["half",{"op":"eval","expr":"len($prev)"}]`,
		addOps: func(catalog *ops.Catalog) { catalog.Add(half) },
	}
	for _, args := range []string{"call half", "call half --format csv", "run -"} {
		got := program.run(t, strings.Fields(args)...)
		if got.code != exitFailed || !strings.Contains(got.stdout, "2") || !strings.Contains(got.stderr, "partial") || !strings.Contains(got.stderr, "the source died") {
			t.Errorf("%s gave %+v", args, got)
		}
	}
}

func TestAWatchThatTheInstanceCutsShortSaysSoOnStderr(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := counting(t, 20*time.Millisecond)
		time.AfterFunc(time.Second, func() { _ = instance.Close() })
		got := runProgram(t, "", "call", "--connect", instance.Endpoint(), "watch", "count", "seconds=600")
		if got.code != exitFailed || !strings.Contains(got.stderr, "is partial") {
			t.Errorf("it gives %.1000v", got)
		}
	})
}
