package pipeline_test

import "testing"

func TestRows(t *testing.T) {
	on := func(fields string) string { return `[{"op":"get","key":"people",` + fields + `}]` }
	play(t, []scenario{
		{"where, sort, top and select act in that order", on(`"select":"name","top":1,"sort":"-age","where":"age < 40"`), last(`[{"name":"ann"}]`)},
		{"a direction in capitals", on(`"sort":"role ASC, age DESC","select":"name"`), last(`[{"name":"cy"},{"name":"ann"},{"name":"bob"}]`)},
		{"several sort keys", on(`"sort":"role, age desc","select":"name"`), last(`[{"name":"cy"},{"name":"ann"},{"name":"bob"}]`)},
		{"rows without the field sort last", on(`"sort":"-home.city","select":["name"]`), last(`[{"name":"cy"},{"name":"ann"},{"name":"bob"}]`)},
		{"rows without the field sort last ascending too", on(`"sort":"home.city","select":"name"`), last(`[{"name":"ann"},{"name":"cy"},{"name":"bob"}]`)},
		{"a dotted select", on(`"select":"name, home.city","top":2`), last(`[{"name":"ann","home.city":"Oslo"},{"name":"bob"}]`)},
		{"a row that lacks a field does not match", on(`"where":"home.city != 'Oslo'","select":"name"`), last(`[{"name":"cy"}]`)},
		{"not even negated", on(`"where":"!(home.city == 'Oslo')","select":"name"`), last(`[{"name":"cy"}]`)},
		{"a field that no row has", on(`"where":"agee > 1"`), want("steps.0.error.hint", `~did you mean "age"? the fields are name, age, role, home`)},
		{"a sort field that no row has", on(`"sort":"x"`), want("steps.0.error.message", `~sort: no row has the field "x"`)},
		{"a select field that no row has", on(`"where":"age > 99","select":"name,x"`), want("steps.0.error.message", `~select: no row`)},
		{"no match says what there was", on(`"where":"role == 'Dev'"`), want("steps.0.result", "[]", "steps.0.note", `~0 of 3 rows; role had "dev", "ops"`)},
		{"declared rows are replaced in place", `[{"op":"series","key":"people","where":"age > 30","select":"age"}]`, last(`{"values":[{"age":31},{"age":47}],"count":2,"lost":0}`)},
		{"a lone row stays an object", `[{"op":"get","key":"b","where":"n == 2"}]`, last(`{"n":2,"tag":"x"}`)},
		{"a lone row that is dropped", `[{"op":"get","key":"b","where":"n == 1"}]`, last(`[]`)},
		{"a scalar row is value", `[{"op":"echo","value":[3,1,2],"where":"value > 1","sort":"value"}]`, last(`[2,3]`)},
		{"fields named like functions", `[{"op":"echo","value":[{"count":1,"type":"a","max":2}],"where":"count < max && type == 'a'","select":"max"}]`, last(`[{"max":2}]`)},
		{"sorting is exact", `[{"op":"echo","value":[9007199254740993,9007199254740992],"sort":"value"}]`, last(`[9007199254740992,9007199254740993]`)},
		{"no rows is no error", `[{"op":"echo","value":[],"where":"x > 1","select":"y"}]`, want("steps.0", `{"op":"echo","result":[]}`)},
		{"where sees past the view", `[{"op":"staff","where":"age > 40"}]`, last(`[{"name":"cy"}]`)},
		{"select * lifts the view", `[{"op":"staff","select":"*"}]`, last(people)},
		{"table", `{"format":"table","steps":[{"op":"series","key":"people","select":"name,home.city"}]}`,
			last(`{"values":{"columns":["name","home.city"],"rows":[["ann","Oslo"],["bob",null],["cy","Rome"]]},"count":3,"lost":0}`)},
	})
}

func TestValuesSurviveAWhereThatDoesNotFit(t *testing.T) {
	f := newFixture(t)
	note := f.run(`[{"op":"series","key":"people","where":"agee > 1"}]`).Get("steps.0.note").Str
	check(t, f.run(`[{"op":"recall","handle":`+note[len(note)-18:]+`,"where":"age > 40","select":"name"}]`), "steps.0.result.values", `[{"name":"cy"}]`)
}

func TestEach(t *testing.T) {
	gets := func(fields string) string {
		return `[{"op":"get","each":["a","b","c"],"params":{"key":"$item"}` + fields + `}]`
	}
	play(t, []scenario{
		{"in input order", gets(``), last(`[{"item":"a","result":{"n":1}},{"item":"b","result":{"n":2,"tag":"x"}},{"item":"c","result":{"n":3}}]`)},
		{"an object item shows the fields referred to", `["staff",{"op":"echo","each":"$prev","if":"$item.age > 40","value":"$item.name"}]`, last(`[{"item":{"age":47,"name":"cy"},"result":"cy"}]`)},
		{"references see the whole item", `["staff",{"op":"echo","each":"$prev","value":1},{"op":"echo","value":"$prev.1.item.role"}]`, last(`"ops"`)},
		{"over a result with rows", `[{"op":"series","key":"people","top":1},{"op":"echo","each":"$prev","value":"$item.age"}]`, last(`[{"item":{"age":31},"result":31}]`)},
		{"a list in a string", `[{"op":"echo","each":"[1, 2]","value":"$item"}]`, last(`[{"item":1,"result":1},{"item":2,"result":2}]`)},
		{"no elements", `[{"op":"echo","each":[],"value":"$item"}]`, last(`[]`)},
		{"where leaves elements out", gets(`,"where":"tag == 'x'","select":"n"`), last(`[{"item":"b","result":{"n":2}}]`)},
		{"select leaves elements out", gets(`,"select":"tag"`), last(`[{"item":"b","result":{"tag":"x"}}]`)},
		{"one row each is ranked across runs", gets(`,"sort":"-n","top":2,"select":"n"`), last(`[{"item":"c","result":{"n":3}},{"item":"b","result":{"n":2}}]`)},
		{"several rows are ranked within each", `[{"op":"echo","each":[[1,3],[4,2]],"value":"$item","sort":"-value","top":1}]`, last(`[{"item":[1,3],"result":[3]},{"item":[4,2],"result":[4]}]`)},
		{"where sees the item", `[{"op":"get","key":"people","each":["ops"],"where":"role == $item","select":"name"}]`, last(`[{"item":"ops","result":[{"name":"bob"}]}]`)},
		{"fields of the entries are understood", gets(`,"sort":"-result.n","top":1,"select":"item"`), last(`[{"item":"c"}]`)},
		{"a field that no run has", gets(`,"where":"m > 1"`), want("steps.0.error.hint", "~n, tag")},
		{"a failed read leaves the rest", `[{"op":"get","each":["a","x"],"key":"$item"},{"op":"eval","expr":"len($prev)"}]`,
			want("ok", "false", "failed", "", "steps.0.errors", `[{"item":"x","code":"not_found","message":"no key x"}]`, "steps.1.result", "1")},
		{"the step fails if all do", `[{"op":"get","each":["x","y"],"key":"$item"}]`, want("failed", "[1]", "steps.0.error.code", `"not_found"`, "steps.0.errors.#", "2")},
		{"a panic is one element's", `[{"op":"boom","each":[1,2]}]`, want("steps.0.errors.1.code", `"internal"`)},
		{"not a list", `[{"op":"get","key":"a"},{"op":"echo","each":"$prev","value":1}]`, want("steps.1.error.hint", "~the fields are n")},
		{"if false for all", `[{"op":"echo","each":[1],"if":"$item > 1","value":1}]`, want("steps.0.result", "[]", "steps.0.note", "~false for all 1")},
	})
}

func TestTextTestsAreTakenAsOtherLanguagesSpellThem(t *testing.T) {
	for _, where := range []string{
		"name startsWith 'c'", "name startsWith('c')", "starts_with(name, 'c')", "startsWith(name,'c')", "name.startswith('c')", "name.endsWith('y')",
		"age > 1 and contains(name, 'y')", "name.includes('y')", "!(name not contains('y'))", "age > 30 && not matches(name, '^a')",
		"$prev.tag.startsWith('x') && home.city.contains('R')",
	} {
		check(t, newFixture(t).run(`[{"op":"get","key":"b"},{"op":"staff","where":"`+where+`"}]`), last(`[{"name":"cy"}]`)...)
	}
	check(t, newFixture(t).run(`[{"op":"staff","where":"starts_with(name)"}]`), "error.hint", `"write a startsWith 'x'"`)
}
