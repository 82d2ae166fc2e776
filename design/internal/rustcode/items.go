package rustcode

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Item is one thing at the top level of a file, such as a function or an import.
type Item struct {
	// Text runs from the end of the item before, so it has the comments above this one.
	Text   string
	Tokens []string
	// Kind is the keyword, such as fn or use. It is "!" for the call of a macro.
	Kind string
	// Name is the word after the keyword, or the macro's name.
	Name   string
	Public bool
	// body is the text between its braces.
	body string
}

// errBroken says that a file is half edited, so that its items cannot be told apart.
var errBroken = errors.New("it is not UTF-8, or a bracket, comment or string in it does not close")

var keywords = []string{"fn", "use", "struct", "enum", "type", "trait", "mod", "impl", "static"}

// Items splits a file. Their texts and the tail, in that order, give the file again.
func Items(source string) (items []Item, tail string, err error) {
	tokens, closed := tokenize(source)
	var item Item
	var start, bodyStart, depth int
	for i, t := range tokens {
		if depth == 0 {
			item.describe(t.text)
			bodyStart = t.end
		}
		item.Tokens = append(item.Tokens, t.text)
		depth += Nesting(t.text)
		if depth < 0 {
			return nil, "", errBroken
		}
		if depth == 0 && t.text == "}" {
			item.body = source[bodyStart : t.end-1]
		}
		semicolonFollows := i+1 < len(tokens) && tokens[i+1].text == ";"
		if depth == 0 && (t.text == ";" || t.text == "}" && !semicolonFollows) {
			item.Text = source[start:t.end]
			items = append(items, item)
			item, start = Item{}, t.end
		}
	}
	if !closed || depth != 0 || !utf8.ValidString(source) {
		return nil, "", errBroken
	}
	return items, source[start:], nil
}

// describe learns from the item's next token that lies outside all brackets.
func (item *Item) describe(token string) {
	previous := ""
	if len(item.Tokens) > 0 {
		previous = item.Tokens[len(item.Tokens)-1]
	}
	switch {
	case item.Kind == "" && token == "pub":
		item.Public = true
	case item.Kind == "" && slices.Contains(keywords, token):
		item.Kind = token
	case item.Kind == "" && token == "!" && IsWord(previous):
		item.Kind, item.Name = token, previous
	case item.Kind == "" && token == ":": // the word const does not tell, since a function may have it too
		item.Kind, item.Name = "const", previous
	case item.Kind != "" && item.Kind == previous && item.Name == "":
		item.Name = token
	}
}

// Signature is the tokens of a function before its body.
func (item Item) Signature() []string {
	end := slices.Index(item.Tokens, "{")
	if end < 0 {
		return item.Tokens
	}
	return item.Tokens[:end]
}

// isTest reports whether the item is compiled only for tests.
func (item Item) isTest() bool {
	attributes := item.Tokens[:max(0, slices.Index(item.Tokens, item.Kind))]
	widens := func(token string) bool { return token == "not" || token == "any" || token == "cfg_attr" }
	test := slices.Index(attributes, "test")
	return test >= 0 && !slices.ContainsFunc(attributes[:test], widens)
}

// WithoutTests lists the items that a program is built from: first those given, and then those inside their modules.
func WithoutTests(items []Item) []Item {
	var outer, inner []Item
	for _, item := range items {
		switch {
		case item.isTest():
		case item.Kind == "mod":
			members, _, _ := Items(item.body) // the file around them has been split without an error
			inner = append(inner, WithoutTests(members)...)
		default:
			outer = append(outer, item)
		}
	}
	return append(outer, inner...)
}

// Aliases gives the words that each name stands for, of those which `type` or `use … as` declares.
func Aliases(items []Item) map[string][]string {
	aliases := map[string][]string{}
	for _, item := range items {
		if item.Kind == "type" {
			aliases[item.Name] = append(aliases[item.Name], item.Tokens...)
		}
		for i := 1; item.Kind == "use" && i+1 < len(item.Tokens); i++ {
			if alias := item.Tokens[i+1]; item.Tokens[i] == "as" {
				aliases[alias] = append(aliases[alias], item.Tokens[i-1])
			}
		}
	}
	return aliases
}

// Provides reports whether the item may give its file a function of that name. Of the call of
// a macro, all that can be told is whether it mentions the name.
func (item Item) Provides(name string) bool {
	switch item.Kind {
	case "fn":
		return item.Name == name
	case "!":
		return item.Name != "macro_rules" && slices.Contains(item.Tokens, name)
	case "use":
		for i, token := range item.Tokens[1:] {
			if item.Public && item.Tokens[i] == name && token != "::" && token != "as" {
				return true
			}
		}
	}
	return false
}

// Mentions lists the words of the item that may name another function.
// A field, a method, a variable, a module or a macro can have the same name, and is left out.
func (item Item) Mentions() (names []string) {
	tokens := slices.Concat([]string{"", ""}, item.Tokens, []string{"", ""})
	variables := map[string]bool{}
	for i, token := range item.Tokens {
		beforeThat, before := tokens[i], tokens[i+1]
		after, afterThat := tokens[i+3], tokens[i+4]
		if before == "let" || before == "mut" || before == "for" || after == ":" || after == "=" {
			variables[token] = true
		}
		isOfType := before == "::" && beforeThat != strings.ToLower(beforeThat)
		isMember := before == "." || before == "fn" || isOfType
		isOwner := after == "." || after == "::" && afterThat != "<"
		isVariable := variables[token] && after != "("
		if token != item.Name && !isMember && !isOwner && !isVariable && after != "!" {
			names = append(names, token)
		}
	}
	return names
}

// MayProvideAny reports whether the item brings in functions without naming them.
func (item Item) MayProvideAny() bool {
	return item.Kind == "use" && item.Public && slices.Contains(item.Tokens, "*") || item.Kind == "!" && item.Name == "include"
}

// ImportsAllOf reports whether the item has `use crate::*`.
func (item Item) ImportsAllOf(crate string) bool {
	return item.Kind == "use" && strings.Contains(" "+strings.Join(item.Tokens, " "), " "+crate+" :: *")
}
