package cli

import (
	"strings"
	"testing"

	"aimpipe/internal/fault"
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
