package render

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// EventPrinter writes a line for each value or gap. A failure to write shows in [EventPrinter.Flush].
type EventPrinter struct {
	// Zone is that of the times. It is UTC unless it is set before the first line.
	Zone *time.Location

	out        *bufio.Writer
	csv        *csv.Writer
	format     string
	colour     bool
	onTerminal bool
	// fleet is set if lines name their instance, and headed once the CSV has its first line.
	fleet, headed       bool
	nameWidth, keyWidth int
}

// NewEventPrinter takes the format json or csv, or none for text on a terminal and JSON elsewhere.
// The names are those of the instances whose events will come.
func NewEventPrinter(out io.Writer, format string, colour bool, names []string) *EventPrinter {
	p := &EventPrinter{Zone: time.UTC, out: bufio.NewWriter(out), format: format, colour: colour, onTerminal: IsTerminal(out)}
	p.csv = csv.NewWriter(p.out)
	for _, name := range names {
		p.nameWidth = max(p.nameWidth, utf8.RuneCountInString(name))
	}
	p.fleet = p.nameWidth > 0
	return p
}

// MakeRoomFor widens the column of keys on a terminal.
func (p *EventPrinter) MakeRoomFor(keys []string) {
	const widest = 40
	for _, key := range keys {
		p.keyWidth = max(p.keyWidth, min(widest, utf8.RuneCountInString(key)))
	}
}

// Flush writes out what has been printed.
func (p *EventPrinter) Flush() error {
	if p.format == "csv" {
		p.head()
	}
	p.csv.Flush()
	return p.out.Flush()
}

// Print adds an event.
func (p *EventPrinter) Print(e sample.Event) {
	if bytes.ContainsAny(e.Data, "\n\r\t") { // a WebSocket carries whatever the application's serializer wrote
		e.Data = pretty.Ugly(e.Data)
	}
	switch {
	case p.format == "csv":
		p.printRows(e)
	case !p.onTerminal:
		p.line(EventJSON(e, p.Zone))
	case p.format == "json":
		p.line(JSON(EventJSON(e, p.Zone)))
	default:
		p.line(p.readable(e))
	}
}

func (p *EventPrinter) line(text string) {
	_, _ = p.out.WriteString(text)
	_ = p.out.WriteByte('\n')
}

// EventJSON returns the line that stands for an event in a pipe.
func EventJSON(e sample.Event, zone *time.Location) string {
	line := new(rawjson.Object).Add("at", `"`+timespec.Format(e.At, zone)+`"`)
	if e.Instance != "" {
		line.Add("instance", rawjson.Quote(e.Instance))
	}
	if e.Key != "" {
		line.Add("record_key", rawjson.Quote(e.Key))
	}
	if e.Gap == nil {
		return line.Add("value", string(e.Data)).String()
	}
	line.Add("gap", rawjson.Quote(gapText(*e.Gap)))
	if e.Gap.Lost > 0 {
		line.Add("lost", strconv.FormatUint(e.Gap.Lost, 10))
	}
	if endsOutage(*e.Gap) {
		line.Add("resumed", "true")
	}
	return line.String()
}

func endsOutage(gap sample.Gap) bool {
	return !gap.IsOpen() && (gap.Cause == sample.Down || gap.Cause == sample.Unfollowed)
}

func gapText(gap sample.Gap) string {
	switch {
	case endsOutage(gap):
		return "the gap ends here"
	case gap.IsOpen():
		return "nothing comes from here on: " + gap.Reason
	case gap.Lost > 0:
		return fmt.Sprintf("%d values are missing: %s", gap.Lost, gap.Reason)
	}
	return "values may be missing: " + gap.Reason
}

// printRows gives each field a row, since records differ and the columns cannot change after the first line.
func (p *EventPrinter) printRows(e sample.Event) {
	p.head()
	name, key := csvText(e.Instance), csvText(e.Key)
	if e.Gap != nil {
		p.row(timespec.Format(e.At, p.Zone), name, key, "", "", csvText(gapText(*e.Gap)))
		return
	}
	for _, cell := range appendCells(nil, "", gjson.ParseBytes(e.Data)) {
		p.row(timespec.Format(e.At, p.Zone), name, key, csvText(cell.Name), cell.Text, "")
	}
}

func (p *EventPrinter) head() {
	if !p.headed {
		p.headed = true
		p.row("at", "instance", "record_key", "field", "value", "gap")
	}
}

func (p *EventPrinter) row(cells ...string) {
	if !p.fleet {
		cells = slices.Delete(cells, 1, 2)
	}
	for i := 0; p.onTerminal && i < len(cells); i++ {
		cells[i] = Text(cells[i])
	}
	_ = p.csv.Write(cells)
}

func (p *EventPrinter) readable(e sample.Event) string {
	words := []string{styled(p.colour, faint, e.At.In(p.Zone).Format("15:04:05.000Z07:00"))}
	if p.fleet {
		words = append(words, fmt.Sprintf("%-*s", p.nameWidth, e.Instance))
	}
	words = append(words, fmt.Sprintf("%-*s", p.keyWidth, Text(cmp.Or(e.Key, "(all)"))))
	switch value := gjson.ParseBytes(e.Data); {
	case e.Gap != nil:
		words = append(words, styled(p.colour, yellow, "GAP "+Text(gapText(*e.Gap))))
	case value.IsObject() && value.Raw != "{}":
		for name, member := range value.All() {
			words = append(words, styled(p.colour, faint, Text(name.Str)+"=")+JSON(member.Raw))
		}
	default:
		words = append(words, JSON(value.Raw))
	}
	return strings.Join(words, "  ")
}
