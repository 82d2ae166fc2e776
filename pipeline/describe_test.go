package pipeline_test

import "testing"

func TestDescribe(t *testing.T) {
	describe := func(target string) string { return `[{"op":"describe","target":"` + target + `"}]` }
	play(t, []scenario{
		{"the index", `["describe"]`, want(`steps.0.result.ops.#(op=="put")`, `{"op":"put","tool":"write","summary":"Stores a value"}`)},
		{"an op", describe("typed"), want("steps.0.result.params.properties.n", `{"type":"integer","minimum":1,"maximum":9,"default":5}`, "steps.0.result.result", `"string"`)},
		{"several ops", describe("get, put"), want("steps.0.result.#.op", `["get","put"]`)},
		{"many ops", describe("get, put, echo, typed, staff"), want("steps.0.result.#.result", "[]", "steps.0.result.3.params.type", `"object"`, "steps.0.note", "~up to 4 ops")},
		{"a tool", describe("edit"), want("steps.0.result.ops.#.op", `["draft"]`)},
		{"the language", describe("steps"), want("steps.0.result.step.each", "~$item", "steps.0.result.expressions", "~hasPrefix")},
		{"words", describe("how do I pause"), want("steps.0.result.ops.0.signature", `"wait(seconds)"`)},
		{"a misspelt op", describe("sereis"), want("steps.0.result.ops.0.op", `"series"`)},
		{"nothing fits", describe("zebra crossing"), want("steps.0.result.ops", "[]", "steps.0.note", "~no op fits")},
	})
}
