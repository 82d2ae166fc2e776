package render

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// table gives a column to each field, and to the fields of an object that every row has alike.
// Columns that do not fit the screen go on in another table, which repeats the first.
func (p *page) table(indent string, rows []gjson.Result) {
	lines := make([][]string, len(rows)+1)
	var firstWidth, used int
	for n, c := range columnsOf(rows) {
		cells, width := c.cells()
		if n == 0 {
			firstWidth = width
		} else if len(lines[0]) > 1 && len(indent)+used+width > p.width+gap {
			p.columns(indent, lines, true)
			p.line("", "")
			for i := range lines {
				lines[i] = lines[i][:1]
			}
			used = firstWidth
		}
		for i := range lines {
			lines[i] = append(lines[i], cells[i])
		}
		used += width
	}
	p.columns(indent, lines, true)
}

const gap = 2 // between columns

// cells returns the heading and the values, and the room that they take with the gap after them.
func (c column) cells() (cells []string, width int) {
	cells = []string{Text(heading(c.name))}
	for _, value := range c.values {
		if value.Exists() {
			cells = append(cells, field(c.name, value))
		} else {
			cells = append(cells, "-")
		}
	}
	for _, text := range cells {
		width = max(width, utf8.RuneCountInString(text)+gap)
	}
	return cells, width
}

type column struct {
	name   string
	values []gjson.Result
}

func columnsOf(rows []gjson.Result) (columns []column) {
	for _, name := range rawjson.Names(rows...) {
		values := members(rows, name)
		inner := rawjson.Names(values...)
		if len(inner) == 0 || slices.ContainsFunc(values, func(v gjson.Result) bool { return len(rawjson.Names(v)) != len(inner) }) {
			columns = append(columns, column{name, values})
			continue
		}
		for _, innerName := range inner {
			columns = append(columns, column{name + "." + innerName, members(values, innerName)})
		}
	}
	return columns
}

func members(rows []gjson.Result, name string) []gjson.Result {
	values := make([]gjson.Result, len(rows))
	for i, row := range rows {
		values[i] = rawjson.Member(row, name)
	}
	return values
}

func (p *page) columns(indent string, lines [][]string, headed bool) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, gap, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a Builder takes everything
	for line := range strings.Lines(aligned.String()) {
		line = strings.TrimRight(line, " \n")
		if headed {
			line, headed = p.style(faint, line), false
		}
		p.line(indent, line)
	}
}

// sparklines draws each number that a series has in all of its values.
func (p *page) sparklines(indent string, series []gjson.Result) {
	var lines [][]string
	for _, c := range append(columnsOf(series), column{"value", series}) {
		if len(series) < 2 || slices.ContainsFunc(c.values, func(v gjson.Result) bool { return v.Type != gjson.Number }) {
			continue
		}
		byValue := func(a, b gjson.Result) int { return rawjson.CompareNumbers(a.Raw, b.Raw) }
		low, high := slices.MinFunc(c.values, byValue), slices.MaxFunc(c.values, byValue)
		lines = append(lines, []string{Text(c.name), sparkline(c.values, low.Num, high.Num), low.Raw + " to " + high.Raw})
	}
	p.columns(indent, lines, false)
}

// sparkline shows, where values share a cell, the one furthest from the middle, so that a spike stays visible.
func sparkline(values []gjson.Result, low, high float64) string {
	const widest = 60
	bars := []rune("▁▂▃▄▅▆▇█")
	top := len(bars) - 1
	cells := make([]rune, min(len(values), widest))
	for i := range cells {
		var levels []int
		for _, value := range values[i*len(values)/len(cells) : (i+1)*len(values)/len(cells)] {
			level := 0
			if share := (value.Num/2 - low/2) / (high/2 - low/2); share > 0 && share <= 1 {
				level = int(share*float64(top) + 0.5)
			}
			levels = append(levels, level)
		}
		cells[i] = bars[slices.Max(levels)]
		if slices.Min(levels) < top-slices.Max(levels) {
			cells[i] = bars[slices.Min(levels)]
		}
	}
	return string(cells)
}
