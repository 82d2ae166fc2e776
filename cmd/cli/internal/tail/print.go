package tail

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/aimx"
	"aimpipe/cmd/cli/internal/recorder"
	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/timespec"
)

// printer writes a line for each event. A failure shows in flush.
type printer struct {
	Options
	out             *bufio.Writer
	csv             *csv.Writer
	onTerminal      bool
	fleet, headed   bool
	nameCol, keyCol int
}

func newPrinter(options Options, instances []recorder.Instance) *printer {
	p := &printer{Options: options, out: bufio.NewWriter(options.Out), onTerminal: render.IsTerminal(options.Out)}
	p.csv = csv.NewWriter(p.out)
	for _, instance := range instances {
		p.nameCol = max(p.nameCol, utf8.RuneCountInString(instance.Name))
	}
	p.fleet = p.nameCol > 0
	return p
}

func (p *printer) widen(keys []string) {
	const widest = 40
	for _, key := range keys {
		p.keyCol = max(p.keyCol, min(widest, utf8.RuneCountInString(key)))
	}
}

func (p *printer) flush() error {
	if p.Format == "csv" {
		p.head()
	}
	p.csv.Flush()
	return p.out.Flush()
}

func (p *printer) print(instance string, e aimx.Event) {
	if bytes.ContainsAny(e.Data, "\n\r\t") { // a WebSocket carries whatever the application's serializer wrote
		e.Data = pretty.Ugly(e.Data)
	}
	switch {
	case p.Format == "csv":
		p.printRows(instance, e)
	case !p.onTerminal:
		p.line(jsonLine(instance, e))
	case p.Format == "json":
		p.line(render.JSON(jsonLine(instance, e)))
	default:
		p.line(p.readable(instance, e))
	}
}

func (p *printer) line(text string) {
	_, _ = p.out.WriteString(text)
	_ = p.out.WriteByte('\n')
}

func timeText(e aimx.Event) string { return e.At.UTC().Format(timespec.Layout) }

func jsonLine(instance string, e aimx.Event) string {
	line := new(rawjson.Object).Add("at", `"`+timeText(e)+`"`)
	if instance != "" {
		line.Add("instance", rawjson.Quote(instance))
	}
	if e.Key != "" {
		line.Add("record_key", rawjson.Quote(e.Key))
	}
	if e.Kind == aimx.Arrived {
		return line.Add("value", string(e.Data)).String()
	}
	line.Add("gap", rawjson.Quote(gapText(e)))
	if e.Lost > 0 {
		line.Add("lost", strconv.FormatUint(e.Lost, 10))
	}
	if e.Kind == aimx.Resumed {
		line.Add("resumed", "true")
	}
	return line.String()
}

func gapText(e aimx.Event) string {
	switch {
	case e.Kind == aimx.Resumed:
		return "the gap ends here"
	case e.Kind == aimx.Broken:
		return "nothing comes from here on: " + e.Cause.Error()
	case e.Lost > 0:
		return fmt.Sprintf("%d values are missing: %s", e.Lost, recorder.MissedCause(e))
	}
	return "values may be missing: " + recorder.MissedCause(e)
}

// printRows gives each field a row, since records differ and the columns cannot change after the first line.
func (p *printer) printRows(instance string, e aimx.Event) {
	p.head()
	name, key := render.CSVText(instance), render.CSVText(e.Key)
	if e.Kind != aimx.Arrived {
		p.row(timeText(e), name, key, "", "", gapText(e))
		return
	}
	for _, cell := range render.AppendCells(nil, "", gjson.ParseBytes(e.Data)) {
		p.row(timeText(e), name, key, render.CSVText(cell.Name), cell.Text, "")
	}
}

func (p *printer) head() {
	if !p.headed {
		p.headed = true
		p.row("at", "instance", "record_key", "field", "value", "gap")
	}
}

func (p *printer) row(cells ...string) {
	if !p.fleet {
		cells = slices.Delete(cells, 1, 2)
	}
	for i := 0; p.onTerminal && i < len(cells); i++ {
		cells[i] = render.Text(cells[i])
	}
	_ = p.csv.Write(cells)
}

func (p *printer) readable(instance string, e aimx.Event) string {
	words := []string{render.Faint(p.Colour, e.At.UTC().Format("15:04:05.000Z"))}
	if p.fleet {
		words = append(words, fmt.Sprintf("%-*s", p.nameCol, instance))
	}
	words = append(words, fmt.Sprintf("%-*s", p.keyCol, render.Text(cmp.Or(e.Key, "(all)"))))
	switch value := gjson.ParseBytes(e.Data); {
	case e.Kind != aimx.Arrived:
		words = append(words, render.Warning(p.Colour, "GAP "+render.Text(gapText(e))))
	case value.IsObject() && value.Raw != "{}":
		for name, member := range value.All() {
			words = append(words, render.Faint(p.Colour, render.Text(name.Str)+"=")+render.JSON(member.Raw))
		}
	default:
		words = append(words, render.JSON(value.Raw))
	}
	return strings.Join(words, "  ")
}
