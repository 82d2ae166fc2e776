package data

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

type statsParams struct {
	Of    json.RawMessage `json:"of" alias:"values" doc:"A list, or a result with rows, such as $prev."`
	Field string          `json:"field,omitempty" doc:"A field or dotted path in each row. Without it, an object with the statistics of each numeric field."`
}

func statsOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[statsParams, pipeline.Raw[summary]]{
		Name: "stats",
		Summary: "Gives the range, mean, spread and trend of a series of numbers. " +
			"It looks inside timed rows and the results of an each. An empty series gives only count.",
		Brief:    "stats(of,field?)",
		Keywords: "statistics average minimum maximum median percentile deviation rising falling trend outliers spikes summarize",
		Example: `[{"op":"watch","params":{"record_name":"sensor.temp","seconds":1}},` +
			`{"op":"stats","params":{"of":"$prev","field":"celsius"}}]`,
		Run: stats,
	})
}

func stats(c *pipeline.Call, p statsParams) (pipeline.Raw[summary], error) {
	texts, ok := c.Rows(string(p.Of))
	if !ok {
		return "", pipeline.Errorf(pipeline.Invalid, "of must be a list or a result with rows, not %s (%s)",
			rawjson.Kind(gjson.ParseBytes(p.Of)), rawjson.Preview(string(p.Of))).
			WithHint("pass the result of watch, history or drain_record, or a path to a list")
	}
	rows := unwrap(c, texts, p.Field)
	if len(rows) == 0 {
		c.Note("there are no rows")
		return `{"count":0}`, nil
	}
	table := gather(rows, p.Field)
	if len(table.names) == 0 {
		return "", noNumbers(rows, p.Field)
	}
	var result rawjson.Object
	var gappy []string
	for _, name := range table.names {
		if err := c.Err(); err != nil {
			return "", err
		}
		series := table.series[name]
		text, err := rawjson.Marshal(summarize(series))
		if err != nil {
			return "", err
		}
		if len(table.names) == 1 && (p.Field != "" || name == scalarName && !rows[0].value.IsObject()) {
			if len(series) < len(rows) {
				c.Note("left out %d of %d rows, which have no number there", len(rows)-len(series), len(rows))
			}
			return pipeline.Raw[summary](text), nil
		}
		if result.Add(name, text); len(series) < len(rows) {
			gappy = append(gappy, name)
		}
	}
	if gappy != nil {
		c.Note("of the %d rows, some have no number in %s", len(rows), pipeline.Join(gappy, 8))
	}
	return pipeline.Raw[summary](result.String()), nil
}

// row is a value without the wrapping of a timed row or of an each.
type row struct {
	value gjson.Result
	// wrapper is the member that held the value, so that a field may be named with it or without.
	wrapper string
	at      time.Time
}

func unwrap(c *pipeline.Call, texts []string, field string) (rows []row) {
	pooled := 0
	for _, text := range texts {
		r := unwrapOne(text)
		if r.wrapper == "result" && (field == "" || len(gather([]row{r}, field).names) == 0) {
			if inner, ok := c.Rows(r.value.Raw); ok {
				for _, text := range inner {
					rows = append(rows, unwrapOne(text))
				}
				pooled++
				continue
			}
		}
		rows = append(rows, r)
	}
	if pooled > 1 {
		c.Note("the rows of %d results are pooled; for each one alone, use each with of:$item.result", pooled)
	}
	return rows
}

func unwrapOne(text string) row {
	whole := gjson.Parse(text)
	if !strings.HasPrefix(text, `{"item":`) && !strings.HasPrefix(text, `{"at":`) {
		return row{value: whole}
	}
	switch names := rawjson.Names(whole); {
	case slices.Equal(names, []string{"item", "result"}):
		return row{value: whole.Get("result"), wrapper: "result"}
	case slices.Equal(names, []string{"at", "value"}):
		if at, err := time.Parse(time.RFC3339, whole.Get("at").Str); err == nil {
			return row{whole.Get("value"), "value", at}
		}
	}
	return row{value: whole}
}

// scalarName is what a row that is itself a number is called, as in where.
const scalarName = "value"

// table holds a series for each numeric field, in order of appearance.
type table struct {
	names  []string
	series map[string][]point
}

// gather collects one field, or all if field is empty.
func gather(rows []row, field string) table {
	t := table{series: map[string][]point{}}
	timed := !slices.ContainsFunc(rows, func(r row) bool { return r.at.IsZero() }) &&
		!rows[0].at.Equal(rows[len(rows)-1].at) // a burst within one millisecond still has an order
	for i, r := range rows {
		x := float64(i)
		if timed {
			x = r.at.Sub(rows[0].at).Seconds()
		}
		add := func(name string, number gjson.Result) {
			if number.Type != gjson.Number || math.IsInf(number.Num, 0) {
				return
			}
			if t.series[name] == nil {
				t.names = append(t.names, name)
			}
			t.series[name] = append(t.series[name], point{number.Raw, number.Num, x})
		}
		if field == "" {
			leaves(r.value, "", add)
		} else {
			add(field, r.find(field))
		}
	}
	return t
}

// leaves does not enter lists, each of whose elements would be a series.
func leaves(value gjson.Result, path string, visit func(string, gjson.Result)) {
	switch {
	case value.IsObject():
		if path != "" {
			path += "."
		}
		for key, member := range value.All() {
			leaves(member, path+key.Str, visit)
		}
	case path == "":
		visit(scalarName, value)
	default:
		visit(path, value)
	}
}

func (r row) find(field string) gjson.Result {
	if r.value.Type != gjson.JSON && (field == scalarName || field == r.wrapper) {
		return r.value
	}
	found := follow(r.value, field)
	if inner, ok := strings.CutPrefix(field, r.wrapper+"."); ok && !found.Exists() {
		return follow(r.value, inner)
	}
	return found
}

// follow walks a dotted path, in which a name may itself hold dots, as a record's key does.
func follow(value gjson.Result, path string) gjson.Result {
	if value.Type != gjson.JSON {
		return gjson.Result{}
	}
	index := 0
	for key, member := range value.All() {
		name := key.Str
		if value.IsArray() {
			name = strconv.Itoa(index)
			index++
		}
		if name == path {
			return member
		}
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			if found := follow(member, rest); found.Exists() {
				return found
			}
		}
	}
	return gjson.Result{}
}

func noNumbers(rows []row, field string) error {
	numeric := gather(rows, "").names
	if len(numeric) == 0 {
		return pipeline.Errorf(pipeline.Invalid, "the rows hold no numbers; the first is %s", rawjson.Preview(rows[0].value.Raw)).
			WithHint("eval len($prev) counts rows; a number inside a list needs a field with its index, such as samples.0")
	}
	if found := rows[0].find(field); found.Exists() {
		return pipeline.Errorf(pipeline.Invalid, "the field %.200q is %s, not a number", field, rawjson.Kind(found)).
			WithHint("the numeric fields are %s", pipeline.Join(numeric, 12))
	}
	return pipeline.Errorf(pipeline.Invalid, "no row has a number in the field %.200q", field).
		WithHint("%s", pipeline.Suggest(field, numeric, "numeric fields"))
}
