package pipeline_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

func TestAFaultInALaterStepKeepsEveryStepFromRunning(t *testing.T) {
	for step, words := range map[string]string{
		`{"op":"gett"}`:                                      `did you mean "get"`,
		`{"op":"reads stored"}`:                              `get(key, endpoint?) may fit`,
		`{"get":{"key":"a"}}`:                                `names no op`,
		`{"op":"get"}`:                                       `get(key, endpoint?)`,
		`{"op":"get","params":{"kye":"a"}}`:                  `did you mean "key"`,
		`{"op":"get","params":{"key":{}}}`:                   `key must be text, not an object`,
		`{"op":"get","params":7}`:                            `params must be an object`,
		`{"op":"get","params":"{key: a}"}`:                   `is not JSON`,
		`{"op":"get","key":"a","params":{"key":"b"}}`:        `given twice`,
		`{"op":"get","key":"a","selct":"n"}`:                 `did you mean "select"`,
		`{"op":"get","key":"a","where":"n >"}`:               `where: in "n >"`,
		`{"op":"get","key":"a","top":-1}`:                    `at least 1`,
		`{"op":"get","key":"a","sort":{"n":1}}`:              `sort:`,
		`{"op":"get","key":"a","each":"a,b"}`:                `neither a list nor a reference`,
		`{"op":"get","key":"a","each":"$item"}`:              `no $item here`,
		`{"op":"get","key":"$frist.x"}`:                      `did you mean "first"`,
		`{"op":"get","key":"a","id":"first"}`:                `step 1 has the id`,
		`{"op":"get","key":"a","id":"my-step"}`:              `the id cannot be`,
		`{"op":"get","key":"a","id":"prev"}`:                 `the id cannot be`,
		`{"op":"get","key":"a","if":"$later.ok"}`:            `no earlier step has the id`,
		`{"op":"typed","n":10}`:                              `at most 9`,
		`{"op":"typed","n":1.5}`:                             `whole number`,
		`{"op":"typed","n":"$first","mode":"fsat"}`:          `did you mean "fast"`,
		`{"op":"typed","n":"$input.text"}`:                   `whole number`,
		`{"op":"typed","until":"x =="}`:                      `in "x =="`,
		`{"op":"put","key":"a","where":"n > 1"}`:             `would only hide it`,
		`{"op":"put","each":["a",{}],"key":"$item"}`:         `key must be text`,
		`{"op":"put","each":[{"k":"a"},{}],"key":"$item.k"}`: `no field "k"`,
	} {
		t.Run(step, func(t *testing.T) {
			f := newFixture(t)
			answer := f.runIn(t.Context(), "write", `{"input":{"text":"x"},"steps":[{"op":"put","id":"first","key":"a","value":"$input"},`+step+`]}`)
			failure := gjson.Get(answer.Text, "error")
			check(t, failure, "code", `"invalid"`, "step", "2", "message", "~step 2")
			if said := failure.Get("message").Str + " " + failure.Get("hint").Str; !strings.Contains(said, words) {
				t.Errorf("the error lacks %q: %s", words, said)
			}
			if gjson.Get(answer.Text, "steps").Exists() || !answer.Failed || len(f.log) > 0 {
				t.Errorf("%+v after %v, want a refusal before any step", answer, f.log)
			}
		})
	}
}

func TestBentShapesWithOneMeaningAreTaken(t *testing.T) {
	one := last(`{"n":1}`)
	play(t, []scenario{
		{"steps in a string", `{"steps":"[{\"op\":\"get\",\"params\":{\"key\":\"a\"}}]"}`, one},
		{"the whole call in a string", `"{\"steps\":[{\"op\":\"get\",\"key\":\"a\"}]}"`, one},
		{"a step in a string", `{"steps":["{\"op\":\"get\",\"key\":\"a\"}"]}`, one},
		{"params in a string", `[{"op":"get","params":"{\"key\": \"a\"}"}]`, one},
		{"one step for a list", `{"steps":{"op":"get","params":{"key":"a"}}}`, one},
		{"one step for the call", `{"op":"get","params":{"key":"a"},"budget":500}`, one},
		{"step fields in params", `[{"op":"get","params":{"key":"b","select":"n"}}]`, last(`{"n":2}`)},
		{"blank optional fields", `{"continueOnError":null,"runbook":"","endpoint":"","steps":[{"op":"get","params":{"key":"a","endpoint":""},"id":"","each":"","if":"","where":null,"select":"","sort":"","top":null}]}`, one},
		{"scalars in strings", `{"continueOnError":"true","budget":"900","steps":[{"op":"typed","top":"1","params":{"n":"7","on":"true","tags":"[\"a\",\"b\"]","mode":"FAST"}}]}`, last(`"7 true [a b] fast false"`)},
		{"a whole float and a lone element", `[{"op":"typed","n":2.0,"tags":"a"}]`, last(`"2 false [a]  false"`)},
		{"a value that looks like JSON stays text", `[{"op":"echo","value":"{\"a\": 1}"}]`, last(`"{\"a\": 1}"`)},
	})
}

func TestBadCalls(t *testing.T) {
	refused := func(code, words string) []string {
		return want("ok", "false", "error.code", `"`+code+`"`, "[error.message,error.hint]", "~"+words)
	}
	play(t, []scenario{
		{"nothing", ``, refused("invalid", "no steps")},
		{"no steps", `{"steps":[]}`, refused("invalid", "no steps")},
		{"a number", `7`, refused("invalid", "not an object")},
		{"broken JSON", "{\n\"steps\":[,]}", refused("invalid", "line 2")},
		{"not UTF-8", "[{\"op\":\"echo\",\"value\":\"\xff\"}]", refused("invalid", "UTF-8")},
		{"an unknown field", `{"step":["staff"]}`, refused("invalid", "did you mean")},
		{"an unknown format", `{"steps":["staff"],"format":"csv"}`, refused("invalid", "json, table")},
		{"an unused input", `{"steps":[{"op":"echo","value":"$input?.seconds"}],"input":{"secnds":1}}`, refused("invalid", "did you mean")},
		{"prev in the first step", `[{"op":"echo","value":"$prev"}]`, refused("invalid", "no result before")},
		{"too many steps", `[` + strings.Repeat(`"staff",`, 200) + `"staff"]`, refused("limit", "200")},
		{"too many elements", `[{"op":"staff","each":[` + strings.Repeat(`1,`, 20_000) + `1]}]`, refused("limit", "20000")},
		{"too deep", `[{"op":"echo","value":` + strings.Repeat("[", 127) + strings.Repeat("]", 127) + `}]`, refused("limit", "128")},
		{"too deep in a string", `{"steps":"` + strings.Repeat("[", 1_000_000) + `"}`, refused("limit", "128")},
		{"too large", `[{"op":"echo","value":"` + strings.Repeat("x", pipeline.MaxRequest) + `"}]`, refused("limit", "4 MiB")},
		{"too long a path", `["staff",{"op":"echo","value":"$prev` + strings.Repeat(".a", 1000) + `"}]`, refused("limit", "2000")},
		{"too large a budget", `{"steps":["staff"],"budget":20001}`, refused("limit", "20000")},
	})
}

func TestLimitsWhileRunning(t *testing.T) {
	limitMemory(t)
	f := newFixture(t)
	f.values["many"] = "[" + strings.Repeat("1,", 20_000) + "1]"
	f.values["big"] = `"` + strings.Repeat("x", 8<<20) + `"`
	check(t, f.run(`[{"op":"get","key":"many","show":false},{"op":"staff","each":"$prev"}]`), "steps.1.error.code", `"limit"`)
	check(t, f.run(`[{"op":"get","key":"many","top":40,"show":false},{"op":"get","key":"big","each":"$prev"}]`),
		"steps.1.error.message", "~--max-memory 128MiB", "steps.1.errors", "")
	check(t, f.run(`[{"op":"get","key":"big","show":false},{"op":"echo","value":[`+strings.Repeat(`"$prev",`, 40)+`1]}]`), "steps.1.error.code", `"limit"`)
}

func TestWaitsMustFitTheCall(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	defer cancel()
	f := newFixture(t)
	check(t, gjson.Parse(f.runIn(ctx, "write", `[{"op":"put","key":"a"},{"op":"wait","seconds":30},{"op":"wait","seconds":30}]`).Text),
		"error.code", `"limit"`, "error.step", "3")
	check(t, gjson.Parse(f.runIn(ctx, "read", `[{"op":"echo","value":60},{"op":"wait","seconds":"$prev"}]`).Text), "steps.1.error.code", `"limit"`)
	if f.writes() != "" {
		t.Errorf("wrote %s", f.writes())
	}
}

func TestToolsHaveTheirOwnRights(t *testing.T) {
	for _, c := range []struct{ tool, op, hint string }{
		{"read", "put", "write"}, {"read", "draft", "edit"}, {"write", "draft", "edit"}, {"edit", "put", "write"},
	} {
		answer := newFixture(t).runIn(t.Context(), c.tool, `[{"op":"`+c.op+`","key":"a"}]`)
		check(t, gjson.Parse(answer.Text), "error.code", `"not_allowed"`, "error.hint", "~the tool "+c.hint)
	}
}

func TestAClassicCallIsBareWholeAndLiteral(t *testing.T) {
	f := newFixture(t)
	f.values["big"] = "[" + strings.Repeat(people+",", 999) + "1]"
	for _, c := range []struct {
		op, params, want string
		failed           bool
	}{
		{"echo", `{"value":["$prev","$$x"]}`, `["$prev","$$x"]`, false},
		{"staff", ``, people, false},
		{"get", `{"key":"big"}`, f.values["big"], false},
		{"get", `{"key":"endpoint","socket_path":"S"}`, `["S",""]`, false},
		{"get", `{"key":"x"}`, `{"code":"not_found","message":"no key x"}`, true},
		{"put", `{"key":"locked"}`, `{"code":"denied","message":"locked","applied":"no"}`, true},
	} {
		if answer := f.RunOp(t.Context(), pipeline.Caller{}, c.op, []byte(c.params)); answer.Text != c.want || answer.Failed != c.failed {
			t.Errorf("%s %s gave %.200s (failed: %v), want %.200s", c.op, c.params, answer.Text, answer.Failed, c.want)
		}
	}
}
