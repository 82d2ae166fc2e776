package budget

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// Wordings are the sentences that a page spells out only once.
type Wordings map[string]bool

// Add takes text for a wording if it is long enough to be worth that.
func (w Wordings) Add(text string) {
	if len(text) >= 64 && strings.Count(text, " ") >= 8 {
		w[text] = true
	}
}

// sayOnce leaves of a repeated wording only its first words. They stand for the nearest wording above that starts so.
func (w Wordings) sayOnce(value string) string {
	var out strings.Builder
	latest := map[string]string{}
	for {
		start := strings.IndexByte(value, '"')
		if start < 0 {
			return out.String() + value
		}
		text := gjson.Parse(value[start:])
		out.WriteString(value[:start])
		value = value[start+len(text.Raw):]
		if w[text.Str] {
			firstWords := strings.Join(strings.SplitN(text.Str, " ", 5)[:4], " ")
			if latest[firstWords] == text.Str {
				text.Raw = rawjson.Quote(firstWords + "… (as above)")
			}
			latest[firstWords] = text.Str
		}
		out.WriteString(text.Raw)
	}
}
