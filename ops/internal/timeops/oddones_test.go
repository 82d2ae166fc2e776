package timeops_test

import (
	"testing"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestOddOnes(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	for params, want := range map[string]string{
		`"of":[1,1.0,2]`:                     `[{"label":"#3","path":"","value":2,"usual":1,"agree":2}]`,
		`"of":[2,1,1]`:                       `[{"label":"#1","path":"","value":2,"usual":1,"agree":2}]`,
		`"of":[{"a":1,"b":2},{"b":2,"a":1}]`: `[]`,
		`"of":[1,2]`:                         `[{"label":"#1","path":"","value":1,"agree":0},{"label":"#2","path":"","value":2,"agree":0}]`,
		`"of":[{"a":{"b":null}},{"a":{}},{"a":{"b":null}}]`:                                   `[{"label":"#2","path":"a.b","usual":null,"agree":2}]`,
		`"of":[9007199254740993,9007199254740992,9007199254740993]`:                           `[{"label":"#2","path":"","value":9007199254740992,"usual":9007199254740993,"agree":2}]`,
		`"of":[{"id":1,"x":[1]},{"id":2,"x":[1]},{"id":3,"x":[2]}],"field":"x"`:               `[{"label":"#3","path":"x","value":[2],"usual":[1],"agree":2}]`,
		`"of":[{"label":"a","result":1},{"label":"b","result":1},{"label":"c","result":"1"}]`: `[{"label":"c","path":"","value":"1","usual":1,"agree":2}]`,
	} {
		c.Steps("inspect", `[{"op":"odd_ones","params":{`+params+`}}]`).Is("steps.0.result", want)
	}
	c.Steps("inspect", `[{"op":"odd_ones","params":{"of":[{"level":1},{"level":2}],"field":"lvel"}}]`).Has("steps.0.error.hint", `"level"`)
	c.Steps("inspect", `[{"op":"odd_ones","params":{"of":[1]}}]`).Has("steps.0.note", "nothing to compare")
}
