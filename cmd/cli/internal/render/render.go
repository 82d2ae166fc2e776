// Package render turns results, events and verdicts into text: for a person at a terminal, for a
// spreadsheet, or for a monitoring system.
package render

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Width returns the columns of a terminal, or the usual number if it does not tell.
func Width(stream any) int {
	if file, ok := stream.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 120
}

// Text spells out the characters that would act on a terminal instead of showing.
func Text(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// Lines is like Text, but keeps the line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}

// JSON is like Text for compact JSON, whose value it leaves the same.
func JSON(text string) string {
	return escape(text, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escape(text string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}

// Progress is one line that shows how far a wait has come.
type Progress struct {
	out   io.Writer
	mu    sync.Mutex
	width int
}

// NewProgress returns a line that shows nothing yet.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out} }

// Show draws the line anew.
func (p *Progress) Show(op string, done, total time.Duration) {
	const cells = 20
	filled := int(cells * min(1, done.Seconds()/max(total.Seconds(), 0.001)))
	p.Draw(fmt.Sprintf("%s [%-*s] %.0f of %.0f s", op, cells, strings.Repeat("#", filled), done.Seconds(), total.Seconds()))
}

// Clear removes the line.
func (p *Progress) Clear() { p.Draw("") }

// Print puts a line that stays in the place of the line.
func (p *Progress) Print(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "%-*s\n", p.width, line)
	p.width = 0
}

// Draw replaces the line's text.
func (p *Progress) Draw(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.width > 0 || line != "" {
		fmt.Fprintf(p.out, "%-*s\r", p.width, line)
	}
	p.width = len(line)
}
