package check

import (
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

func (c *checker) strays(strays []schema.Stray) {
	for _, stray := range strays {
		place{c, stray.Location, "the key " + fault.Quote(stray.Name), 0}.report(Warning, "", "", "is unknown here, so it is kept and has no effect: %s", stray.Fix)
	}
}

// placeholders finds {variant} however it is bracketed, and anything else in braces.
var placeholders = regexp.MustCompile(`\$?\{+[^{}/]*\}*|(?i:\bvariant\}|<variant>|\[variant\]|\$variant\b)`)

const variantPlaceholder = "{variant}"

// urlPlaceholders reports what looks like a placeholder in a url and is none.
func (p place) urlPlaceholders(at, url string) {
	for _, found := range placeholders.FindAllString(url, -1) {
		if found != variantPlaceholder {
			p.report(Warning, at, found, "has %s in a url, which is not filled in as %s is: did you mean that?", fault.Quote(found), variantPlaceholder)
		}
	}
}

// literal reports a {variant} in a key that has no placeholders.
func (p place) literal(at, text string) {
	for _, found := range placeholders.FindAllString(text, -1) {
		if fault.Near(strings.Trim(found, "${}<>[] "), []string{"variant"}) != nil {
			p.report(Warning, at, found, "has %s in %s, where it stays as written: only a connector's url takes %s", fault.Quote(found), fault.Quote(text), variantPlaceholder)
		}
	}
}

// scheme reports a slip in the name of a protocol that generated programs have.
func (p place) scheme(at, name string) {
	if hint := fault.DidYouMean(name, wiring.Schemes); hint != "" && !slices.Contains(wiring.Schemes, name) {
		p.report(Warning, at, name, "has the protocol %s, for which no connector is generated: %s", fault.Quote(name), hint)
	}
}
