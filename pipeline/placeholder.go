package pipeline

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// Models often write "{{prev.level}}" or "level is $item", as other tools would have it. Only a whole
// string is a reference here, so such text would reach live equipment as it stands. A write is
// therefore refused if its text looks like a placeholder and names something that is in scope.

type placeholderPatterns struct {
	// whole matches how other languages put a value into text. Any word in it may name the value.
	whole, word, path *regexp.Regexp
	// someStep matches their words for an earlier step.
	someStep *regexp.Regexp
}

var placeholders = sync.OnceValue(func() placeholderPatterns {
	const (
		word   = `[\pL_][\pL\pN_]*`
		name   = `\s*\$?\.?` + word
		member = `(?:\.[\pL\pN_#]+|\[[^\]]*\])`
	)
	forms := []string{
		`(?:\{\{|[$#@]\{)[^}]*\}`, `<%[^%]*%>`, `[$%]\([^)]*\)`, `(?:<<|\[\[)` + name + member + `*\s*[>\]]`,
		// One bracket is also HTML or a topic, so it takes a path or the whole text.
		`[{<%]` + name + member + `+\s*[}>%:!]`, `^[{<%]` + name + `\s*[}>%]$`, `^(?:@` + word + `|\$\d+)\.` + word + member + `*$`,
		// A reference inside text, and JSONPath.
		`\$\.?` + word + member + `*`,
	}
	return placeholderPatterns{regexp.MustCompile(strings.Join(forms, "|")), regexp.MustCompile(word + `|^\$\d+`),
		regexp.MustCompile(`^` + member + `*`), regexp.MustCompile(`^(steps|step_?\d+|previous|PREV|\$\d+)$`)}
})

// mostPlaceholders bounds the memory that the search of one long text takes.
const mostPlaceholders = 10_000

// findPlaceholder refuses text that is meant to stand for a value in the step's scope, and would be written as it is.
func (c *checker) findPlaceholder(s *step, value gjson.Result) *fault.Error {
	if value.Type == gjson.JSON {
		for key, member := range value.All() {
			if err := cmp.Or(c.findPlaceholder(s, key), c.findPlaceholder(s, member)); err != nil {
				return err
			}
		}
	}
	isReference := strings.HasPrefix(value.Str, "$") && rows.NameLen(value.Str[1:]) > 0
	if isReference || !strings.ContainsAny(value.Str, "{<%$[@") {
		return nil
	}
	for _, placeholder := range placeholders().whole.FindAllString(strings.ReplaceAll(value.Str, "$$", ""), mostPlaceholders) {
		if reference := c.meantBy(s, placeholder); reference != "" {
			return fault.Invalid("%s would be written as it stands, since only a whole string can be a reference", fault.Quote(value.Str)).
				WithHint(`write "$%s" for the value, or join text with eval; for the text itself, put it in the call's "input" and refer to that`, fault.Preview(reference))
		}
	}
	return nil
}

// meantBy returns the reference, without its $, that a placeholder stands for, or "" if it names nothing in scope.
func (c *checker) meantBy(s *step, placeholder string) (reference string) {
	patterns, previous := placeholders(), c.list.named[prevName]
	for _, at := range patterns.word.FindAllStringIndex(placeholder, mostPlaceholders) {
		word := placeholder[at[0]:at[1]]
		switch {
		case c.list.named[word] != nil, word == itemName && s.itemOwner() != nil, word == inputName && c.run.plan.input.Raw != "{}":
			return word + patterns.path.FindString(placeholder[at[1]:])
		case previous != nil && (word == previous.def.name || patterns.someStep.MatchString(word)):
			reference = prevName
		}
	}
	return reference
}
