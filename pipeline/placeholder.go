package pipeline

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// placeholders match how other languages put a value into text. The groups are its name and its path.
var placeholders = sync.OnceValue(func() []*regexp.Regexp {
	const (
		name   = `\s*\$?\.?(?:steps\.)?([\pL_][\pL\pN_]*)`
		member = `(?:\.[\pL\pN_#]+|\[[^\]]*\])`
		target = name + `(` + member + `*)`
	)
	return []*regexp.Regexp{
		regexp.MustCompile(`(?:\{\{|[$#@]\{|\$\(|<%=?|<<|\[\[)` + target + `\s*[^\pL\pN_\s]`),
		// One bracket is also HTML or a topic, so it takes a path or the whole text.
		regexp.MustCompile(`[{<%]` + name + `(` + member + `+)\s*[}>%]`),
		regexp.MustCompile(`^[{<%]` + target + `\s*[}>%]$`),
		// A reference inside text, and JSONPath.
		regexp.MustCompile(`(?:[^$]\$|^\$\.)([\pL_][\pL\pN_]*)(` + member + `*)`),
	}
})

// mostPlaceholders bounds the memory that the search of one long text takes.
const mostPlaceholders = 10_000

// findPlaceholder refuses text that is meant to stand for a value in scope, and would be written as it is.
func findPlaceholder(value gjson.Result, inScope func(name string) bool) *Error {
	if value.Type == gjson.JSON {
		for member := range value.Values() {
			if err := findPlaceholder(member, inScope); err != nil {
				return err
			}
		}
	}
	if !strings.ContainsAny(value.Str, "{<%$[") {
		return nil
	}
	for _, pattern := range placeholders() {
		for _, match := range pattern.FindAllStringSubmatch(value.Str, mostPlaceholders) {
			if inScope(match[1]) {
				return fault.Invalid("%s would be written as it stands, since only a whole string can be a reference", fault.Quote(value.Str)).
					WithHint(`write "$%s%s" for the value, or join text with eval; for the text itself, put it in the call's "input" and refer to that`, match[1], match[2])
			}
		}
	}
	return nil
}
