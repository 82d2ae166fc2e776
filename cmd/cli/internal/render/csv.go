package render

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
	"aimpipe/pipeline"
)

// A Table is the rows of one step, on their way to CSV. Its headings come first and depend on every row,
// so the rows that an op streams wait in a temporary file. The zero value is empty, and must be closed.
type Table struct {
	file    *os.File
	waiting *bufio.Writer
}

// rowEnd separates the rows in the file. JSON cannot contain it.
const rowEnd = 0

// Add takes the next row, as JSON.
func (t *Table) Add(row []byte) (err error) {
	if t.file == nil {
		t.file, err = os.CreateTemp("", "aimpipe-csv-")
		if err != nil {
			return errNoRoom(err)
		}
		// Without a name, the file is gone even if the process is killed. Windows refuses, so Close tries again.
		_ = os.Remove(t.file.Name())
		t.waiting = bufio.NewWriter(t.file)
	}
	_, _ = t.waiting.Write(row) // The next write reports its error too.
	return errNoRoom(t.waiting.WriteByte(rowEnd))
}

func errNoRoom(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.CodeLimit, "the rows need a temporary file, which cannot be written: %v", err).WithHint("set TMPDIR to a folder with room")
}

// Close removes the temporary file.
func (t *Table) Close() {
	if t.file != nil {
		_ = t.file.Close() // Its content is no longer wanted.
		_ = os.Remove(t.file.Name())
	}
}

// WriteCSV writes the rows that were added and those of the step's result, under a line of headings. The fields
// of an object within a row get columns of their own, and under each the first column has the label.
func (t *Table) WriteCSV(w io.Writer, step pipeline.Result) error {
	var headings []string
	columnOf := map[string]int{}
	err := t.eachRow(step, func(cells []namedCell) {
		for _, c := range cells {
			if _, seen := columnOf[c.Name]; !seen {
				columnOf[c.Name] = len(headings)
				headings = append(headings, csvText(c.Name))
			}
		}
	})
	if err != nil || headings == nil {
		return err
	}
	buffered := bufio.NewWriter(w)
	out := csv.NewWriter(buffered) // It takes that buffer for its own.
	_ = out.Write(headings)        // Error reports it
	line := make([]string, len(headings))
	err = t.eachRow(step, func(cells []namedCell) {
		clear(line)
		for _, c := range cells {
			line[columnOf[c.Name]] = c.Text
		}
		if len(line) == 1 && line[0] == "" {
			_, _ = buffered.WriteString(`""`) // A reader would skip an empty line, and lose the row.
		}
		_ = out.Write(line)
	})
	out.Flush()
	return cmp.Or(err, out.Error())
}

func (t *Table) eachRow(step pipeline.Result, visit func([]namedCell)) error {
	if t.file != nil && step.Err == nil {
		return t.eachWaitingRow(visit)
	}
	visitRows := func(label []namedCell, value string) {
		list, isList := (&rows.Layout{Rows: step.Rows}).List(gjson.Parse(value), nil)
		if !isList {
			list = gjson.Parse("[" + value + "]")
		}
		for row := range list.Values() {
			visit(appendCells(slices.Clone(label), "", row))
		}
	}
	visitRows(nil, step.Value)
	for _, e := range step.Entries {
		visitRows([]namedCell{{"item", csvText(e.Label)}}, e.Value)
	}
	return nil
}

func (t *Table) eachWaitingRow(visit func([]namedCell)) error {
	if err := t.waiting.Flush(); err != nil {
		return errNoRoom(err)
	}
	file := bufio.NewReader(io.NewSectionReader(t.file, 0, math.MaxInt64))
	var cells []namedCell
	for {
		row, err := file.ReadString(rowEnd)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		cells = appendCells(cells[:0], "", gjson.Parse(row[:len(row)-1]))
		visit(cells)
	}
}

// namedCell is one cell of a row of CSV, and the heading of its column.
type namedCell struct{ Name, Text string }

// appendCells adds the cells of a value that stands at a dotted path, which is empty for a whole row.
func appendCells(cells []namedCell, path string, value gjson.Result) []namedCell {
	if value.IsObject() && value.Raw != "{}" {
		for key, member := range value.All() {
			name := key.Str
			if path != "" {
				name = path + "." + name
			}
			cells = appendCells(cells, name, member)
		}
		return cells
	}
	if path == "" {
		path = "value"
	}
	// A field may be named like the label, or "a.b" beside an object a.
	for slices.ContainsFunc(cells, func(c namedCell) bool { return c.Name == path }) {
		path += "_"
	}
	switch value.Type {
	case gjson.Null:
		return append(cells, namedCell{path, ""})
	case gjson.String:
		return append(cells, namedCell{path, csvText(value.Str)})
	case gjson.JSON: // a list, which may hold texts
		return append(cells, namedCell{path, csvText(value.Raw)})
	}
	return append(cells, namedCell{path, value.Raw})
}

// A spreadsheet runs a cell that starts with one of = + - @ as a formula. Depending on its locale it
// splits lines at semicolons or tabs, and then no longer sees our quotes, so a cell can also start
// after one of those or a line break in the middle of a text.
var (
	formulaAtStart = regexp.MustCompile(`^\s*[=+\-@]`)
	formulaWithin  = regexp.MustCompile(`([;\t\r\n])([ "]*[=+\-@])`)
)

// csvText puts an apostrophe wherever a spreadsheet could take a part of the text for a formula.
func csvText(text string) string {
	if !strings.ContainsAny(text, "=+-@") {
		return text
	}
	text = formulaWithin.ReplaceAllString(text, "$1'$2")
	if formulaAtStart.MatchString(text) {
		return "'" + text
	}
	return text
}
