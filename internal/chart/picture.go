package chart

import (
	"bytes"

	"github.com/go-analyze/charts/chartdraw"
	"github.com/go-analyze/charts/chartdraw/drawing"
)

// A model pays a token for about 750 pixels, so the largest picture costs it under 500.
const (
	width, tallest    = 704, 504
	panelHeight       = 200
	legendHeight      = 20
	axisHeight        = 44
	rightMargin       = 36
	fontSize          = 9
	pixelsPerTick     = 28
	timeTicks         = 7
	pointsWorthOfDots = 40
)

var (
	// These stay apart for the colour-blind too.
	colours = [linesPerTitle]drawing.Color{
		drawing.ColorFromHex("0072b2"), drawing.ColorFromHex("d55e00"), drawing.ColorFromHex("009e73"), drawing.ColorFromHex("cc79a7"),
		drawing.ColorFromHex("e69f00"), drawing.ColorFromHex("56b4e9"), drawing.ColorFromHex("000000"),
	}
	shade = chartdraw.Style{FillColor: drawing.ColorFromHex("fbdcc4")}
	ink   = drawing.ColorFromHex("333333")
	faint = chartdraw.Style{StrokeColor: drawing.ColorFromHex("e4e4e4"), StrokeWidth: 1}
)

// PNG draws the chart, which must have a line.
func (c *Chart) PNG() ([]byte, error) { return c.draw(chartdraw.PNG) }

// SVG is like PNG. Names and labels stay text in it.
func (c *Chart) SVG() ([]byte, error) { return c.draw(chartdraw.SVG) }

func (c *Chart) draw(format chartdraw.RendererProvider) ([]byte, error) {
	height := min(len(c.panels)*panelHeight+axisHeight, tallest)
	each := (height - axisHeight) / len(c.panels)
	r := format(width, height)
	r.SetDPI(drawing.DefaultDPI)
	text := chartdraw.Style{StrokeColor: ink, StrokeWidth: 1, FontStyle: chartdraw.FontStyle{Font: chartdraw.GetDefaultFont(), FontSize: fontSize, FontColor: ink}}
	chartdraw.Draw.Box(r, chartdraw.Box{Right: width, Bottom: height}, chartdraw.Style{FillColor: drawing.ColorWhite})

	// All panels share their left edge, so that one time lies on one vertical.
	valueTicks, left := max((each-legendHeight)/pixelsPerTick, 3), rightMargin
	for _, p := range c.panels {
		_, _, ticks := p.scale(valueTicks)
		for _, t := range ticks {
			left = max(left, chartdraw.Draw.MeasureText(r, t.label, text).Width()+16)
		}
	}
	times, caption := c.axis(timeTicks)
	x := &chartdraw.ContinuousRange{Max: 1, Domain: width - rightMargin - left}
	var box chartdraw.Box
	for i, p := range c.panels {
		box = chartdraw.Box{Left: left, Right: width - rightMargin, Top: i*each + legendHeight, Bottom: (i + 1) * each}
		low, high, values := p.scale(valueTicks)
		y := &chartdraw.ContinuousRange{Min: low, Max: high, Domain: box.Height()}
		c.drawShades(r, p, box, x)
		for _, t := range times {
			chartdraw.GridLine{Value: t.at}.Render(r, box, x, true, faint)
		}
		for _, t := range values {
			chartdraw.GridLine{Value: t.at}.Render(r, box, y, false, faint)
		}
		chartdraw.GridLine{Value: low}.Render(r, box, y, false, text)
		chartdraw.YAxis{AxisType: chartdraw.YAxisSecondary, Zero: chartdraw.GridLine{Style: chartdraw.Hidden()},
			GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()}.Render(r, box, y, text, libraryTicks(values))
		c.drawLines(r, p, box, x, y, text)
	}
	chartdraw.XAxis{GridMajorStyle: chartdraw.Hidden(), GridMinorStyle: chartdraw.Hidden()}.Render(r, box, x, text, libraryTicks(times))
	chartdraw.Draw.Text(r, caption, (left+box.Right-chartdraw.Draw.MeasureText(r, caption, text).Width())/2, height-6, text)
	var out bytes.Buffer
	err := r.Save(&out)
	return out.Bytes(), err
}

func (c *Chart) drawShades(r chartdraw.Renderer, p *panel, box chartdraw.Box, x chartdraw.Range) {
	const spare = 1 // pixel on each side, so that the shade of a spike shows beside its line
	for _, line := range p.lines {
		for _, span := range line.Shades {
			shaded := box
			shaded.Left, shaded.Right = box.Left+x.Translate(c.share(span.Start))-spare, box.Left+x.Translate(c.share(span.End))+spare
			chartdraw.Draw.Box(r, shaded, shade)
		}
	}
}

func (c *Chart) drawLines(r chartdraw.Renderer, p *panel, box chartdraw.Box, x, y chartdraw.Range, text chartdraw.Style) {
	const legendLetters, spacing = 90, 18
	legendAt, letters := box.Left, legendLetters
	addToLegend := func(name string, colour drawing.Color) {
		text.FontColor = colour
		chartdraw.Draw.Text(r, name, legendAt, box.Top-4, text)
		legendAt += chartdraw.Draw.MeasureText(r, name, text).Width() + spacing
	}
	if p.title != "" {
		title := printable(p.title, legendLetters/3)
		addToLegend(title, ink)
		letters -= len(title)
	}
	for i, line := range p.lines {
		for _, stroke := range c.strokes(line) {
			style := chartdraw.Style{StrokeColor: colours[i], StrokeWidth: 1.2}
			if len(line.Cells) <= pointsWorthOfDots && !line.Steps || stroke[0].x == stroke[len(stroke)-1].x {
				style.DotColor, style.DotWidth = colours[i], 1.5
			}
			var values chartdraw.ContinuousSeries
			for _, p := range stroke {
				values.XValues, values.YValues = append(values.XValues, p.x), append(values.YValues, p.y)
			}
			chartdraw.Draw.LineSeries(r, box, x, y, style, values)
		}
		addToLegend(printable(line.Name, letters/len(p.lines)), colours[i])
	}
}

func libraryTicks(ticks []tick) (converted []chartdraw.Tick) {
	for _, t := range ticks {
		converted = append(converted, chartdraw.Tick{Value: t.at, Label: t.label})
	}
	return converted
}
