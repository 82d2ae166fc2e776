package gen

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"aimpipe/internal/mermaid"
	"aimpipe/internal/tomldoc"
)

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"", `"\`, `\u{41}`, "a\r\nb\x00", "*/ #35; {} `x`", "\u202e\u2028\U000e0041", "°C 🌡"} {
		f.Add(text)
	}
	rustEscape := regexp.MustCompile(`\\\\|\\u\{[0-9a-f]+\}`)
	entity := regexp.MustCompile(`#[0-9]+;`)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // TOML and JSON cannot hold it
		}
		var table struct{ Text string }
		if _, err := toml.Decode("Text = "+tomldoc.Quote(text), &table); err != nil || table.Text != text {
			t.Errorf("TOML %s reads back as %q, %v", tomldoc.Quote(text), table.Text, err)
		}
		// But for \u{…}, a Rust literal is a Go literal.
		asGo := rustEscape.ReplaceAllStringFunc(rustString(text), func(escape string) string {
			if escape == `\\` {
				return escape
			}
			digits := escape[3 : len(escape)-1]
			return `\U` + strings.Repeat("0", 8-len(digits)) + digits
		})
		if back, err := strconv.Unquote(asGo); err != nil || back != text {
			t.Errorf("Rust %s reads back as %q, %v", rustString(text), back, err)
		}
		if label := entity.ReplaceAllString(mermaid.Text(text), ""); strings.ContainsAny(label, "\"#;<>&|`%$*\\[]()") {
			t.Errorf("Mermaid syntax is left in %s", mermaid.Text(text))
		}
		if all := rustString(text) + tomldoc.Quote(text) + mermaid.Text(text); strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("an unseen character is left in %q", all)
		}
	})
}
