package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

func TestFieldsThatAHostAdds(t *testing.T) {
	t.Parallel()
	const read, write = `"steps":[{"op":"get","key":"a"}]`, `"steps":[{"op":"put","key":"a","value":1}]`
	for call, pairs := range map[string][]string{
		`{` + read + `,"toolCallId":"call_1"}`:                  want("ok", "true", "note", "~toolCallId"),
		`{` + read + `,"budgte":5}`:                             want("ok", "true", "note", `~did you mean "budget"`),
		`{` + write + `,"toolCallId":"call_1","chatInput":"x"}`: want("ok", "true", "note", "~toolCallId, chatInput"),
		`{` + write + `,"toolCallId":"call_1","dryrun":true}`:   want("ok", "false", "error.hint", `~did you mean "dry_run"`),
		`{"op":"get","key":"a","toolCallId":"call_1"}`:          want("ok", "true"),
		`{"stepz":[{"op":"get","key":"a"}]}`:                    want("error.hint", `~did you mean "steps"`),
	} {
		check(t, newFixture(t).run(call), pairs...)
	}
}

func TestAnOpKeepsAParamThatIsNamedLikeAHostsField(t *testing.T) {
	t.Parallel()
	type params struct {
		Action string `json:"action"`
	}
	registry := pipeline.NewRegistry(pipeline.Options{})
	registry.Add(pipeline.Define(pipeline.Op[params, string]{Name: "act", Summary: "Acts.",
		Run: func(_ *pipeline.Call, p params) (string, error) { return p.Action, nil }}))
	if got := registry.RunOp(t.Context(), pipeline.Caller{}, "act", []byte(`{"action":"open","toolCallId":"1"}`)); got.Text != `"open"` {
		t.Errorf("the classic call gives %s", got.Text)
	}
	lone := registry.Run(t.Context(), pipeline.Request{Arguments: []byte(`{"op":"act","action":"open","toolCallId":"1"}`)})
	check(t, gjson.Parse(lone.Text), "steps.0.result", `"open"`)
}

func TestABadTagIsRefusedWhenTheOpIsAdded(t *testing.T) {
	t.Parallel()
	type params struct {
		Count int `json:"count" min:"one"`
	}
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, `min:"one"`) {
			t.Errorf("Add gives %s", got)
		}
	}()
	pipeline.NewRegistry(pipeline.Options{}).Add(pipeline.Define(pipeline.Op[params, int]{Name: "count", Summary: "Counts.",
		Run: func(*pipeline.Call, params) (int, error) { return 0, nil }}))
}

func TestAFieldThatWouldChooseWhatIsReadIsNeverIgnored(t *testing.T) {
	play(t, []scenario{
		{"a misspelt endpoint", `{"endpont":"/b.sock","steps":["staff"]}`, want("error.hint", `~did you mean "endpoint"`)},
		{"a misspelt input", `{"runbook":"greet","inputs":{"who":"ann"}}`, want("error.hint", `~did you mean "input"`)},
		{"an input beside the runbook", `{"runbook":"greet","who":"ann"}`, want("error.hint", `~"input":{"who":...}`)},
		{"any other", `{"runbook":"greet","mood":"good","chatInput":"hi"}`, want("ok", "true", "note", "~mood")},
	})
}
