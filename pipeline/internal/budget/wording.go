package budget

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/rawjson"
)

// IsWording reports whether text is a sentence long enough to be worth saying only once.
func IsWording(text string) bool { return len(text) >= 64 && strings.Count(text, " ") >= 8 }

// sayOnce leaves each of the wordings whole where it first stands, and only its first words after that.
func sayOnce(value string, wordings map[string]bool) string {
	var out strings.Builder
	said := map[string]bool{}
	for {
		start := strings.IndexByte(value, '"')
		if start < 0 {
			return out.String() + value
		}
		text := gjson.Parse(value[start:])
		out.WriteString(value[:start])
		value = value[start+len(text.Raw):]
		if said[text.Raw] {
			firstWords := strings.SplitN(text.Str, " ", 5)[:4]
			out.WriteString(rawjson.Quote(strings.Join(firstWords, " ") + "… (as above)"))
			continue
		}
		out.WriteString(text.Raw)
		if wordings[text.Raw] {
			said[text.Raw] = true
		}
	}
}
