package render

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rows"
	"aimpipe/pipeline"
)

// WriteCSV writes a step's rows under a line of headings. The fields of an object within a row get
// columns of their own, and under each the first column has the label.
func WriteCSV(w io.Writer, step pipeline.Result) error {
	var headings []string
	columnOf := map[string]int{}
	eachRow(step, func(cells []NamedCell) {
		for _, c := range cells {
			if _, seen := columnOf[c.Name]; !seen {
				columnOf[c.Name] = len(headings)
				headings = append(headings, CSVText(c.Name))
			}
		}
	})
	if headings == nil {
		return nil
	}
	out := csv.NewWriter(w)
	_ = out.Write(headings) // Error reports it
	eachRow(step, func(cells []NamedCell) {
		line := make([]string, len(headings))
		for _, c := range cells {
			line[columnOf[c.Name]] = c.Text
		}
		_ = out.Write(line)
	})
	out.Flush()
	return out.Error()
}

func eachRow(step pipeline.Result, visit func([]NamedCell)) {
	visitRows := func(label []NamedCell, value string) {
		list, isList := (&rows.Layout{Rows: step.Rows}).List(gjson.Parse(value), nil)
		if !isList {
			list = gjson.Parse("[" + value + "]")
		}
		for row := range list.Values() {
			visit(AppendCells(slices.Clone(label), "", row))
		}
	}
	visitRows(nil, step.Value)
	for _, e := range step.Entries {
		visitRows([]NamedCell{{"item", CSVText(e.Label)}}, e.Value)
	}
}

// NamedCell is one cell of a row of CSV, and the heading of its column.
type NamedCell struct{ Name, Text string }

// AppendCells adds the cells of a value that stands at a dotted path, which is empty for a whole row.
func AppendCells(cells []NamedCell, path string, value gjson.Result) []NamedCell {
	if value.IsObject() && value.Raw != "{}" {
		for key, member := range value.All() {
			name := key.Str
			if path != "" {
				name = path + "." + name
			}
			cells = AppendCells(cells, name, member)
		}
		return cells
	}
	if path == "" {
		path = "value"
	}
	// A field may be named like the label, or "a.b" beside an object a.
	for slices.ContainsFunc(cells, func(c NamedCell) bool { return c.Name == path }) {
		path += "_"
	}
	switch value.Type {
	case gjson.Null:
		return append(cells, NamedCell{path, ""})
	case gjson.String:
		return append(cells, NamedCell{path, CSVText(value.Str)})
	case gjson.JSON: // a list, which may hold texts
		return append(cells, NamedCell{path, CSVText(value.Raw)})
	}
	return append(cells, NamedCell{path, value.Raw})
}

// A spreadsheet runs a cell that starts with one of = + - @ as a formula. Depending on its locale it
// splits lines at semicolons or tabs, and then no longer sees our quotes, so a cell can also start
// after one of those or a line break in the middle of a text.
var (
	formulaAtStart = regexp.MustCompile(`^\s*[=+\-@]`)
	formulaWithin  = regexp.MustCompile(`([;\t\r\n])([ "]*[=+\-@])`)
)

// CSVText puts an apostrophe wherever a spreadsheet could take a part of the text for a formula.
func CSVText(text string) string {
	if !strings.ContainsAny(text, "=+-@") {
		return text
	}
	text = formulaWithin.ReplaceAllString(text, "$1'$2")
	if formulaAtStart.MatchString(text) {
		return "'" + text
	}
	return text
}
