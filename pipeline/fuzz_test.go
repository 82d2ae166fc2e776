package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// sound fails on an answer that is malformed, or that shows a bug rather than a refusal.
func sound(t *testing.T, f *fixture, call []byte) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	answer := f.Run(ctx, pipeline.Request{Tool: "read", Arguments: call})
	whole := gjson.Parse(answer.Text)
	if !json.Valid([]byte(answer.Text)) || whole.Get("ok").Bool() != answer.OK {
		t.Fatalf("%s gives %+v", call, answer)
	}
	for entry := range whole.Get("steps").Values() {
		if entry.Get("[result,used,error,skipped].#").Int() != 1 {
			t.Fatalf("%s gives the entry %s", call, entry.Raw)
		}
		failure := entry.Get("error")
		if entry.Get("op").Str != "boom" && (failure.Get("code").Str == "internal" || strings.Contains(failure.Raw, "runtime error") && !bytes.Contains(call, []byte("runtime"))) {
			t.Fatalf("%s gives %s", call, failure.Raw)
		}
	}
}

func FuzzSteps(f *testing.F) {
	for _, seed := range []string{
		`["staff",{"each":"$prev","steps":[{"op":"echo","value":"$item","id":"e"},{"steps":[{"op":"eval","expr":"$e.age"}]}],"top":1}]`,
		`{"steps":[{"op":"staff","id":"s","where":"age > 1","sort":"-age","top":2},{"op":"echo","each":"$s","if":"$item.age > 0","params":{"value":"$item.name"},"select":"value"}],"budget":60,"format":"table"}`,
		`{"steps":"[{\"op\":\"typed\",\"params\":\"{\\\"n\\\":\\\"2\\\"}\",\"tags\":\"a\"}]","continueOnError":"true"}`,
		`{"runbook":"greet","input":{"who":"x"},"endpoint":"$input.who"}`, `{"op":"series","key":"people","select":["name","home.city"]}`,
		"[[steps]]\nop = 'echo'\nvalue = { a = [1.5, 1979-05-27], b.c = true }\n", `["describe",{"op":"recall","handle":"a.1","offset":1}]`,
	} {
		f.Add([]byte(seed))
	}
	fixture := newFixture(f)
	f.Fuzz(func(t *testing.T, call []byte) {
		sound(t, fixture, call)
		if list, err := pipeline.ReadList("stdin", bytes.NewReader(call)); err == nil {
			sound(t, fixture, list)
		}
	})
}

// FuzzReferences tries one text as a reference, as an expression, and as the fields of rows.
func FuzzReferences(f *testing.F) {
	for _, seed := range []string{
		`$prev.rows.#(k=="a")#.v|0`, `$prev["a.b"].c`, `$prev.rows[-1]?.o`, `$prev.rows[*].big`, `$prev.rows.#(k%"a*").v`, `$$x`,
		`len($prev.rows) > 1 && $prev.max - 1 in 1..2`, `map(filter($prev.rows, .v > 1), {k: .k})[0:1]`, `-v,k desc`, `!(o ?? 0 == 1) || k matches 'a+'`,
	} {
		f.Add(seed)
	}
	fixture := newFixture(f)
	fixture.values["doc"], fixture.values["rows"] = document, gjson.Get(document, "rows").Raw
	f.Fuzz(func(t *testing.T, text string) {
		quoted := rawjson.Quote(text)
		for _, step := range []string{echo(text), eval(text), `{"op":"get","key":"rows","where":` + quoted + `}`,
			`{"op":"get","key":"rows","sort":` + quoted + `,"select":` + quoted + `}`} {
			sound(t, fixture, []byte(`[{"op":"get","key":"doc"},`+step+`]`))
		}
	})
}
