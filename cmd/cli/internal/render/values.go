package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The styles, as parameters of the terminal's SGR code.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

var severityStyles = map[string]string{"critical": red, "error": red, "warning": yellow, "info": faint, "ok": green, "unknown": yellow}

// page collects lines. Everything that comes from the answer passes through cell or Text.
type page struct {
	strings.Builder
	colour bool
	width  int
}

func (p *page) style(code, text string) string { return styled(p.colour, code, text) }

// styled gives text one of the styles, if there is colour.
func styled(colour bool, code, text string) string {
	if !colour || code == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) line(indent, text string) { p.WriteString(strings.TrimRight(indent+text, " ") + "\n") }

// cell shows a value on one line: text without its quotes, anything else as JSON.
func cell(value gjson.Result) string {
	if value.Type == gjson.String && value.Str != "" {
		return Text(value.Str)
	}
	return JSON(value.Raw)
}

func (p *page) value(indent string, value gjson.Result) {
	const deepest = 16 // columns of indent
	switch {
	case value.Type == gjson.String && isBlock(value):
		for line := range strings.Lines(value.Str) {
			p.line(indent, Text(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	case !isBlock(value) && !value.IsObject() || value.Raw == "{}" || len(indent) > deepest:
		p.line(indent, cell(value))
	case value.IsObject():
		p.object(indent, value)
	default:
		p.list(indent, value.Array())
	}
}

// isBlock reports whether a value needs lines of its own.
func isBlock(value gjson.Result) bool {
	const longestLine = 100
	if value.Type == gjson.String {
		return strings.Contains(value.Str, "\n")
	}
	return value.Type == gjson.JSON && (len(value.Raw) > longestLine || value.IsArray() && value.Get("0").IsObject())
}

func (p *page) object(indent string, object gjson.Result) {
	var lines [][]string
	for key, value := range object.All() {
		if isBlock(value) {
			continue // Blocks follow the members that fit on a line.
		}
		if key.Str == "status" {
			lines = append(lines, []string{"status", p.style(severityStyles[value.Str], cell(value))})
		} else {
			lines = append(lines, []string{Text(heading(key.Str)), field(key.Str, value)})
		}
	}
	p.columns(indent, lines, false)
	for key, value := range object.All() {
		if isBlock(value) {
			p.line(indent, Text(key.Str))
			p.value(indent+"  ", value)
		}
	}
	if values := object.Get("values"); values.IsArray() {
		p.sparklines(indent, values.Array())
	}
}

func allHave(rows []gjson.Result, names ...string) bool {
	return !slices.ContainsFunc(rows, func(row gjson.Result) bool {
		return !row.IsObject() || slices.ContainsFunc(names, func(name string) bool { return !row.Get(name).Exists() })
	})
}

func (p *page) list(indent string, rows []gjson.Result) {
	switch {
	case allHave(rows, "severity", "message"):
		for _, finding := range rows {
			p.finding(indent, finding)
		}
	case allHave(rows):
		p.table(indent, rows)
	default:
		for _, row := range rows {
			p.line(indent, cell(row))
		}
	}
}

func (p *page) finding(indent string, finding gjson.Result) {
	severity := finding.Get("severity")
	words := []string{p.style(severityStyles[severity.Str], fmt.Sprintf("%-8s", strings.ToUpper(cell(severity))))}
	for key, value := range finding.All() {
		if key.Str != "severity" && key.Str != "message" && value.String() != "" {
			words = append(words, cell(value))
		}
	}
	p.line(indent, strings.Join(words, "  "))
	p.line(indent+strings.Repeat(" ", 10), cell(finding.Get("message")))
}
