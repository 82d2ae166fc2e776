package pipeline_test

import (
	"strings"
	"testing"

	"aimpipe/internal/rawjson"
)

const document = `{"rows":[{"k":"a","v":1,"big":9007199254740993},{"k":"b","v":2,"big":9007199254740992,"o":1}],` +
	`"a.b":{"c":3.0},"nil":null,"max":18446744073709551615,"text":"$prev","none":[]}`

// onDocument runs a step after one whose result is the document.
func onDocument(t *testing.T, step string, pairs ...string) {
	t.Helper()
	f := newFixture(t)
	f.values["doc"] = document
	check(t, f.run(`[{"op":"get","id":"doc","params":{"key":"doc"}},`+step+`]`), pairs...)
}

func echo(text string) string { return `{"op":"echo","params":{"value":` + rawjson.Quote(text) + `}}` }

func eval(source string) string {
	return `{"op":"eval","params":{"expr":` + rawjson.Quote(source) + `}}`
}

func TestReferences(t *testing.T) {
	for reference, result := range map[string]string{
		`$prev`: document, `$doc.max`: `18446744073709551615`, `$prev.nil`: `null`,
		`$prev.rows.0.k`: `"a"`, `$prev.rows[1].k`: `"b"`, `$prev.rows[-1].v`: `2`,
		`$prev.rows.#.k`: `["a","b"]`, `$prev.rows[*].v`: `[1,2]`, `$prev.rows.#`: `2`, `$prev.none.#.k`: `[]`,
		`$prev["a.b"].c`: `3.0`, `$prev.a\.b.c`: `3.0`, `$prev.a.b.c`: `3.0`,
		`$prev.rows.#(k=="b").v`: `2`, `$prev.rows.#(k=='b').v`: `2`, `$prev.rows.#(v>0)#.k`: `["a","b"]`,
		`$prev.rows.#(v>5)#`: `[]`, `$prev.rows.#(v>0)#|0.k`: `"a"`, `$prev.rows.#(big==9007199254740993)#.k`: `["a"]`,
		`$prev?.gone`: `null`, `$prev.text`: `"$prev"`,
		`$$prev`: `"$prev"`, `$5.00`: `"$5.00"`, `costs $prev`: `"costs $prev"`, `$`: `"$"`,
	} {
		t.Run(reference, func(t *testing.T) { onDocument(t, echo(reference), last(result)...) })
	}
}

func TestAPathThatFindsNothingShowsWhatIsThere(t *testing.T) {
	for reference, hint := range map[string]string{
		`$prev.rowz`: `did you mean "rows"`, `$prev.rows.#.o`: "k, v, big", `$prev.rows[5]`: "length is 2",
		`$prev.rows.k`: "[0].k", `$prev.rows.#(k=="z")`: "the list is", `$prev.rows.#(q==1)#`: "k, v, big", `$prev.nil.x`: "null",
	} {
		t.Run(reference, func(t *testing.T) {
			onDocument(t, echo(reference), "failed", "[2]", "steps.1.error.code", `"invalid"`, "steps.1.error.hint", "~"+hint, "steps.0.result", document)
		})
	}
}

func TestWhatGjsonWouldMisreadIsRefusedBeforeAnyStep(t *testing.T) {
	for _, reference := range []string{
		`$prev.rows.#(v>1&&k=="c")#`, `$prev.{a,b}`, `$prev.[a,b]`, `$prev.@tostr`, `$prev|@this`, `$prev.ro*`, `$prev.r?ws`,
		`$prev.rows[`, `$prev..rows`, `$prev + 1`, `$nope`, `$item`, `$input.missing`,
	} {
		t.Run(reference, func(t *testing.T) {
			onDocument(t, echo(reference), "error.code", `"invalid"`, "error.step", "2", "steps", "")
		})
	}
}

func TestExpressions(t *testing.T) {
	for source, result := range map[string]string{
		`len($prev.rows) == 2`: `true`, `$doc.max > 0`: `true`, `$doc.max - 1`: `18446744073709551614`,
		`$doc.max == 18446744073709551615`: `true`, `$doc.rows[0].big != $doc.rows[1].big`: `true`,
		`7 / 2`: `3.5`, `$doc?.gone ?? 4`: `4`, `$doc.nil == null`: `true`, `sum($doc.rows.#.v)`: `3`,
		`map(filter($doc.rows, .v > 1), .k)`: `["b"]`, `any($doc.rows, .k == 'a')`: `true`, `max($doc.rows.#.big)`: `9007199254740993`,
		`{b: $doc["a.b"], a: 1}`: `{"b":{"c":3.0},"a":1}`, `'$prev' + '!'`: `"$prev!"`, `keys($doc["a.b"])`: `["c"]`,
		`$doc.text matches '^.p'`: `true`, `2 in 1..3`: `true`, `mean([1, 2])`: `1.5`, `round(2.6)`: `3`, `upper('a')`: `"A"`,
	} {
		t.Run(source, func(t *testing.T) { onDocument(t, eval(source), last(result)...) })
	}
}

func TestBadExpressionsSpeakOfJSON(t *testing.T) {
	for source, cause := range map[string]string{
		`$doc.gone > 1`: `no field "gone"`, `1 / 0`: "finite", `$doc.text > 1`: "no order", `len(3)`: "needs a list",
		`mean($doc.none)`: "empty", `1 +`: "at the end", `rows`: "not a known name", `toJSON($doc)`: "no function", `upper(1)`: "wrong type",
		`let a = 1; a`: "not available", `!3`: "true or false", `$doc.rows + 1`: "makes no sense",
	} {
		t.Run(source, func(t *testing.T) {
			f := newFixture(t)
			f.values["doc"] = document
			answer := f.run(`[{"op":"get","id":"doc","key":"doc"},` + eval(source) + `]`)
			check(t, answer, "ok", "false", "[error,steps.1.error].0.message", "~"+cause)
			for _, leak := range []string{"interface", "int64", "float64", "gjson", "expression.", "ast."} {
				if strings.Contains(answer.Get("[error,steps.1.error]").Raw, leak) {
					t.Errorf("the error names %s: %s", leak, answer.Raw)
				}
			}
		})
	}
}

func TestAnExpressionCannotRunLongOrGrowLarge(t *testing.T) {
	doubled := "[$prev]"
	for range 40 {
		doubled = "map(" + doubled + ", [#, #])"
	}
	for name, source := range map[string]string{
		"nested loops": `all($prev, all($prev, all($prev, # >= 0)))`,
		"doubling":     doubled,
		"comparing":    doubled + " == " + doubled,
		"long source":  strings.Repeat("1+", 1001) + "1",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.values["many"] = "[" + strings.Repeat("1,", 999) + "1]"
			check(t, f.run(`[{"op":"get","key":"many"},`+eval(source)+`]`), "[error,steps.1.error].0.code", `"limit"`)
		})
	}
}

func TestChaining(t *testing.T) {
	play(t, []scenario{
		{"a used result is hidden", `[{"op":"get","key":"a"},{"op":"echo","value":{"deep":["$prev.n"]}}]`,
			want("@this", `{"ok":true,"steps":[{"op":"get","used":true},{"op":"echo","result":{"deep":[1]}}]}`)},
		{"show forces it in", `[{"op":"get","key":"a","show":true},{"op":"echo","value":"$prev"}]`, want("steps.0.result", `{"n":1}`)},
		{"show forces it out", `[{"op":"get","key":"a","show":false},"staff"]`, want("steps.0", `{"op":"get","used":true}`)},
		{"show false on every step is a schema's filler", `[{"op":"get","key":"a","show":false},{"op":"echo","value":"$prev","show":false}]`, want("steps.0.used", "true", "steps.1.result.n", "1")},
		{"prev passes over wait and assert", `[{"op":"get","key":"a"},{"op":"wait","seconds":0},{"op":"assert","expr":"$prev.n == 1"},{"op":"echo","value":"$prev"}]`, last(`{"n":1}`)},
		{"references see what select left", `[{"op":"get","key":"b","select":"tag"},{"op":"echo","value":"$prev"}]`, last(`{"tag":"x"}`)},
		{"references see past a view", `[{"op":"staff","show":true},{"op":"echo","value":"$prev.0.age"}]`, want("steps.0.result.0", `{"name":"ann"}`, "steps.1.result", "31")},
		{"a false if skips the step and those that need it", `[{"op":"get","key":"a"},{"op":"get","key":"b","if":"$prev.n > 5"},{"op":"echo","value":"$prev"},{"op":"echo","value":1}]`,
			want("ok", "true", "steps.0.result", `{"n":1}`, "steps.1.skipped", `"if was false"`, "steps.2.skipped", `"step 2 was skipped"`, "steps.3.result", "1")},
		{"a guard must be a boolean", `[{"op":"get","key":"a"},{"op":"echo","value":1,"if":"$prev.n"}]`, want("steps.1.error.message", "~true or false")},
		{"a guard on a missing field fails", `[{"op":"get","key":"a"},{"op":"echo","value":1,"if":"$prev.m != 1"}]`, want("steps.1.error.message", `~no field "m"`)},
		{"the first failure stops the list", `[{"op":"get","key":"a"},{"op":"get","key":"x"},{"op":"get","key":"b"}]`,
			want("@this", `{"ok":false,"failed":[2],"steps":[{"op":"get","result":{"n":1}},{"op":"get","error":{"code":"not_found","message":"no key x"}},{"op":"get","skipped":"step 2 failed"}]}`)},
		{"continueOnError skips only what needs the failure", `{"continueOnError":true,"steps":[{"op":"get","key":"x"},{"op":"echo","value":"$prev"},{"op":"get","key":"b"},{"op":"get","key":"y"}]}`,
			want("failed", "[1,4]", "steps.1.skipped", `"step 1 failed"`, "steps.2.result.n", "2")},
		{"a panic fails its step alone", `{"continueOnError":true,"steps":["boom",{"op":"echo","value":1}]}`, want("steps.0.error.code", `"internal"`, "steps.1.result", "1")},
		{"an assertion shows what it compared", `[{"op":"get","key":"c"},{"op":"assert","expr":"$prev.n < 2","message":"too many"}]`,
			want("steps.1.error", `{"code":"assertion","message":"too many (compared 3 < 2)"}`, "steps.0.result.n", "3")},
		{"input", `{"input":{"k":"b"},"steps":[{"op":"get","key":"$input.k"}]}`, want("steps.0.result.n", "2")},
		{"all params from one reference", `[{"op":"echo","value":{"key":"c"}},{"op":"get","params":"$prev"}]`, last(`{"n":3}`)},
		{"the call's endpoint reaches the op", `{"endpoint":"$input.e","input":{"e":"E"},"steps":[{"op":"get","key":"endpoint"}]}`, last(`["","E"]`)},
		{"an empty endpoint from a reference is invalid", `[{"op":"echo","value":""},{"op":"get","params":{"key":"a","endpoint":"$prev"}}]`, want("steps.1.error.code", `"invalid"`)},
		{"a null endpoint from a reference is invalid", `[{"op":"echo","value":{"key":"a","socket_path":null}},{"op":"get","params":"$prev"}]`, want("steps.1.error.code", `"invalid"`)},
		{"a predicate sees references", `[{"op":"get","key":"b"},{"op":"typed","until":"x == $prev.n"}]`, last(`"5 false []  true"`)},
		{"data is never an expression", `[{"op":"echo","value":{"expr":"1+1"}},{"op":"eval","params":"$prev"}]`, want("steps.1.error.message", "~cannot come from a reference")},
	})
}

func TestComparingDeepValuesIsRefused(t *testing.T) {
	f := newFixture(t)
	for _, key := range []string{"1", "2"} {
		f.values[key] = strings.Repeat(`{"a":`, 200) + key + strings.Repeat("}", 200)
	}
	check(t, f.run(`[{"op":"get","id":"one","key":"1"},{"op":"get","key":"2"},`+eval("$one == $prev")+`]`), "steps.2.error.code", `"limit"`)
}
