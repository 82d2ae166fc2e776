package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/pipeline"
)

type oddOnesParams struct {
	Of    json.RawMessage `json:"of" doc:"The result of an each, or a list of values."`
	Field string          `json:"field,omitempty" doc:"Compares only this field or path of each."`
}

type oddOne struct {
	Label string          `json:"label" doc:"Of the element; else its position."`
	Path  string          `json:"path" doc:"Empty for the value as a whole."`
	Value json.RawMessage `json:"value,omitempty" doc:"Left out if it has none there."`
	Usual json.RawMessage `json:"usual,omitempty" doc:"The commonest value. Left out if that is to have none, or if no value is commonest."`
	Agree int             `json:"agree" doc:"How many are as usual; 0 if no value is commonest, and then all are listed."`
}

func oddOnesOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[oddOnesParams, []oddOne]{
		Name:     "odd_ones",
		Summary:  "Lists, field by field, the results of an each that are unlike the rest. Lists are compared whole.",
		Keywords: "fleet members gateways differ deviate majority consistent mismatch alike",
		Example: `[{"op":"eval","params":{"expr":"['a','b','c']"}},{"op":"eval","each":"$prev","params":{"expr":"{level: $item == 'c' ? 'debug' : 'info'}"}},` +
			`{"op":"odd_ones","params":{"of":"$prev"}}]`,
		Run: oddOnes,
	})
}

// labelled is one element's value at some path.
type labelled struct {
	label string
	value gjson.Result
}

func oddOnes(c *pipeline.Call, p oddOnesParams) ([]oddOne, error) {
	list := gjson.ParseBytes(p.Of)
	if !list.IsArray() {
		return nil, fault.Invalid("of is %s, not a list", rawjson.Kind(list)).WithHint("give it the result of an each")
	}
	var all []labelled
	for element := range list.Values() {
		one := labelled{"#" + strconv.Itoa(len(all)+1), element}
		if entry, ok := rows.AsEntry(element); ok {
			one = labelled{cmp.Or(entry.Label, one.label), gjson.Parse(entry.Result)}
		}
		all = append(all, one)
	}
	if len(all) < 2 {
		c.Note("there is nothing to compare in a list of %d", len(all))
	}
	path, err := narrow(all, p.Field)
	if err != nil {
		return nil, err
	}
	found := []oddOne{}
	if err := compare(c, &found, path, all); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b oddOne) int { return cmp.Compare(b.Agree, a.Agree) })
	return found, nil
}

// narrow replaces each value by its field, which one of them at least must have.
func narrow(all []labelled, field string) (rows.Path, *fault.Error) {
	if field == "" || len(all) == 0 {
		return nil, nil
	}
	path, err := rows.ParseField(field)
	if err != nil {
		return nil, err
	}
	if err := path.InSomeRow(slices.Values(valuesOf(all))); err != nil {
		return nil, err
	}
	for i := range all {
		all[i].value, _ = path.InRow(all[i].value) // one that lacks it has no value
	}
	return path, nil
}

func valuesOf(all []labelled) []gjson.Result {
	values := make([]gjson.Result, len(all))
	for i, one := range all {
		values[i] = one.value
	}
	return values
}

// compare goes into the fields while all the values are objects.
func compare(c *pipeline.Call, found *[]oddOne, path rows.Path, all []labelled) error {
	if slices.ContainsFunc(all, func(one labelled) bool { return !one.value.IsObject() }) {
		return listUnusual(c, found, path.Field(), all)
	}
	members := make([]map[string]gjson.Result, len(all))
	for i, one := range all {
		members[i] = one.value.Map()
	}
	for _, name := range rawjson.Names(valuesOf(all)...) {
		inner := make([]labelled, len(all))
		for i, one := range all {
			inner[i] = labelled{one.label, members[i][name]}
		}
		if err := compare(c, found, path.Member(name, false), inner); err != nil {
			return err
		}
	}
	return nil
}

func listUnusual(c *pipeline.Call, found *[]oddOne, path string, all []labelled) error {
	const rowCost = 128
	usual, agree, err := commonest(c, all)
	if err != nil {
		return err
	}
	for _, one := range all {
		if agree > 0 && same(one.value, usual) {
			continue
		}
		if err := c.Hold(rowCost + len(path) + len(one.value.Raw) + len(usual.Raw)); err != nil {
			return err
		}
		*found = append(*found, oddOne{one.label, path, json.RawMessage(one.value.Raw), json.RawMessage(usual.Raw), agree})
	}
	return nil
}

// commonest returns the value that more have than any other, and how many. With no such value that is 0.
func commonest(c *pipeline.Call, all []labelled) (usual gjson.Result, agree int, err error) {
	most := 0
	for rest := valuesOf(all); len(rest) >= max(most, 1); {
		if err := c.Err(); err != nil {
			return usual, 0, err
		}
		value, before := rest[0], len(rest)
		rest = slices.DeleteFunc(rest, func(other gjson.Result) bool { return same(value, other) })
		count := before - len(rest)
		if count > most {
			usual, agree = value, count
			most = count
		} else if count == most { // After a tie, no value is the usual one.
			usual, agree = gjson.Result{}, 0
		}
	}
	return usual, agree, nil
}

func same(a, b gjson.Result) bool {
	return a.Exists() == b.Exists() && (a.Raw == b.Raw || rawjson.Equal(a, b))
}
