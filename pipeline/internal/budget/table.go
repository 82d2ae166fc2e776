package budget

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// tableDepth reaches the values of each run of an each: list, entry, result, list.
const tableDepth = 4

// tabulate shows lists of objects as {"columns","rows"}, with null where a row lacks a column.
func tabulate(value gjson.Result, depth int) string {
	if depth == 0 || value.Type != gjson.JSON {
		return value.Raw
	}
	if value.IsObject() {
		var out rawjson.Object
		for key, member := range value.All() {
			out.Add(key.Str, tabulate(member, depth-1))
		}
		return out.String()
	}
	rows := value.Array()
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row gjson.Result) bool { return !row.IsObject() }) {
		return value.Raw
	}
	columns := rawjson.Names(rows...)
	if len(columns)*len(rows)*len("null,") > 2*len(value.Raw) {
		return value.Raw // rows with little in common would be mostly null
	}
	position := make(map[string]int, len(columns))
	for i, name := range columns {
		position[name], columns[i] = i, rawjson.Quote(name)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := slices.Repeat([]string{"null"}, len(columns))
		for key, cell := range row.All() {
			cells[position[key.Str]] = tabulate(cell, depth-1)
		}
		lines[i] = rawjson.List(cells)
	}
	return `{"columns":` + rawjson.List(columns) + `,"rows":` + rawjson.List(lines) + `}`
}
