package chart

import (
	"fmt"
	"math"
	"strings"

	"aimpipe/internal/series"
)

// A chart in text fits 80 columns with an indent. Each character is a Braille cell of 2 by 4 dots.
const textColumns, textRows, labelWidth = 62, 6, 11

// Text draws the chart for a terminal. With no colours to tell lines apart, each has its own panel.
func (c *Chart) Text() string {
	var out strings.Builder
	for _, p := range c.panels {
		for _, line := range p.lines {
			var own Chart
			own.Add(line)
			low, high := own.panels[0].low, own.panels[0].high
			fmt.Fprintf(&out, "%*s %s\n", labelWidth+1, "", printable(strings.TrimSpace(line.Name+" "+line.Panel), textColumns))
			labels := map[int]string{0: string(*series.Round(high, series.Digits)), textRows - 1: string(*series.Round(low, series.Digits))}
			for i, row := range c.dots(line, low, high) {
				fmt.Fprintf(&out, "%*s │%s\n", labelWidth, labels[i], strings.TrimRight(string(row[:]), " "))
			}
			if line.Shades != nil {
				fmt.Fprintf(&out, "%*s │%s\n", labelWidth, "unusual", c.shadeRow(line))
			}
		}
	}
	ticks, caption := c.axis(4)
	rule, labels := []rune(strings.Repeat("─", textColumns)), ""
	for _, t := range ticks {
		column := int(t.at * (textColumns - 1))
		rule[column] = '┬'
		if start := min(labelWidth+2+column-len(t.label)/2, labelWidth+2+textColumns-len(t.label)); start > len(labels) {
			labels += strings.Repeat(" ", start-len(labels)) + t.label
		}
	}
	fmt.Fprintf(&out, "%*s └%s\n%s\n%*s %s\n", labelWidth, "", string(rule), labels, labelWidth+1, "", caption)
	return out.String()
}

// shadeRow marks the columns of a line's shades.
func (c *Chart) shadeRow(line Line) string {
	row := []rune(strings.Repeat(" ", textColumns))
	columnOf := func(t series.Time) int { return min(int(c.share(t)*textColumns), textColumns-1) }
	for _, span := range line.Shades {
		for column := columnOf(span.Start); column <= columnOf(span.End); column++ {
			row[column] = '▒'
		}
	}
	return strings.TrimRight(string(row), " ")
}

func (c *Chart) dots(line Line, low, high float64) (grid [textRows][textColumns]rune) {
	const across, down, blank = 2*textColumns - 1, 4*textRows - 1, '\u2800'
	bits := [2][4]rune{{0x01, 0x02, 0x04, 0x40}, {0x08, 0x10, 0x20, 0x80}}
	place := func(p point) point {
		if high == low {
			return point{p.x * across, down / 2}
		}
		return point{p.x * across, (high - p.y) / (high - low) * down}
	}
	for _, stroke := range c.strokes(line) {
		from := place(stroke[0])
		for _, p := range stroke {
			to := place(p)
			steps := math.Ceil(max(math.Abs(to.x-from.x), math.Abs(to.y-from.y), 1))
			for k := range int(steps) + 1 {
				x := int(math.Round(from.x + (to.x-from.x)*float64(k)/steps))
				y := int(math.Round(from.y + (to.y-from.y)*float64(k)/steps))
				grid[y/4][x/2] |= blank | bits[x%2][y%4]
			}
			from = to
		}
	}
	for i := range grid {
		for j := range grid[i] {
			grid[i][j] = max(grid[i][j], ' ')
		}
	}
	return grid
}
