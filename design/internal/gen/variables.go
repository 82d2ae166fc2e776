package gen

import (
	"regexp"
	"slices"
	"strings"

	"aimpipe/design/internal/rustcode"
)

// This file finds the use of a field that a record no longer has, as in `input.celsius`. Another type may
// have a field of that name, so it follows only the variables whose declaration shows that they hold a record's value.
// Its patterns match code that has one space around each token.

const (
	// declared matches `input: &LevelValue` and `consumer: Consumer<LevelValue>`.
	declared = ` (\w+) : (?:& )?(?:' \w+ )?(?:mut )?(Consumer < )?(\w+) (?:> )?`
	// opened matches `Some(value)` and `Ok(value)`.
	opened = ` (?:Some|Ok) \( (?:mut )?(\w+) \) `
	let    = ` let (?:mut )?(\w+) `
)

var (
	functionHead = regexp.MustCompile(` fn [^{;]*\{`)
	parameter    = regexp.MustCompile(declared + `[,)]`)
	typedLet     = regexp.MustCompile(` let(?: mut)?` + declared + `=`)
	joinInput    = regexp.MustCompile(`\w+ \. as_input :: < (\w+) > \( \)`)
	watchedKey   = regexp.MustCompile(let + `= \w+ \. watch :: < (\w+) > \([^();]*\) ;`)
	matchArm     = regexp.MustCompile(`^` + opened + `(?:if|= >)`)
	// patternEnd matches what may end a pattern, or the statement if that comes first.
	patternEnd = regexp.MustCompile(` (=|\||in|:|;) `)
)

// checkVariables reports the fields that the code reads or sets, and that their record does not have.
func (r *references) checkVariables() {
	code := r.spacedCode()
	eachMatch(functionHead, code, func(head []string, rest string) {
		for _, found := range parameter.FindAllStringSubmatch(head[0], -1) {
			r.followDeclared(found, upTo(rest, ""))
		}
	})
	eachMatch(typedLet, code, func(found []string, rest string) { r.followDeclared(found, afterStatement(rest)) })
	eachMatch(watchedKey, code, func(found []string, rest string) {
		r.checkUses(found[2], found[1]+" . next ( ) . await", untilRebound(found[1], upTo(rest, "")))
	})
	inputs := map[string]bool{}
	eachMatch(joinInput, code, func(found []string, _ string) {
		if !inputs[found[0]] {
			inputs[found[0]] = true
			r.followOptional(found[1], found[0], code)
		}
	})
}

// spacedCode leaves out the texts of strings, and the names of the crates that the types come from.
func (r *references) spacedCode() string {
	tokens := slices.Clone(r.tokens)
	for i, token := range tokens {
		if len(token) > 1 && strings.ContainsAny(token[:1], `"'`) {
			tokens[i] = `""`
		}
	}
	code := " " + strings.Join(tokens, " ") + " "
	return strings.NewReplacer(" "+r.common+" ::", "", " aimdb_core ::", "").Replace(code)
}

// followDeclared follows the variable of a match of declared through its scope.
func (r *references) followDeclared(found []string, scope string) {
	name := found[1]
	isConsumer := found[2] != ""
	valueType := found[3]
	if !isConsumer {
		r.followValue(valueType, name, scope)
		return
	}
	subscription := regexp.MustCompile(let + `= ` + name + ` \. subscribe \( \) ;`)
	eachMatch(subscription, untilRebound(name, scope), func(reader []string, rest string) {
		scope := untilRebound(reader[1], upTo(rest, ""))
		r.followOptional(valueType, reader[1]+" . recv ( ) . await", scope)
		r.followOptional(valueType, reader[1]+" . try_recv ( )", scope)
	})
}

// followOptional follows the variables that take a value out of an expression's Option or Result.
func (r *references) followOptional(valueType, expression, scope string) {
	source := regexp.QuoteMeta(expression)
	eachMatch(regexp.MustCompile(` let`+opened+`= `+source+` (\{|else)`), scope, func(found []string, rest string) {
		if found[2] == "else" {
			rest = afterStatement(rest)
		}
		r.followValue(valueType, found[1], upTo(rest, ""))
	})
	eachMatch(regexp.MustCompile(let+`= `+source+` (?:\?|\. unwrap \( \)|\. expect \( "" \)) ;`), scope, func(found []string, rest string) {
		r.followValue(valueType, found[1], upTo(rest, ""))
	})
	eachMatch(regexp.MustCompile(` match `+source+` \{`), scope, func(_ []string, arms string) {
		for arm := upTo(arms, ",}"); arm != ""; arm = upTo(arms, ",}") {
			if found := matchArm.FindStringSubmatch(arm); found != nil {
				r.followValue(valueType, found[1], arm[len(found[0]):])
			}
			arms = arms[len(arm):]
		}
	})
}

func (r *references) followValue(valueType, name, scope string) {
	r.checkUses(valueType, name, untilRebound(name, scope))
}

// checkUses holds each `expression.field` in a scope against the record of that type, if there is one.
func (r *references) checkUses(valueType, expression, scope string) {
	record := r.code.byValue[valueType]
	if record == nil || r.supplied[valueType] {
		return
	}
	use := regexp.MustCompile(`(\.?) ` + regexp.QuoteMeta(expression) + ` \. ([\pL_]\S*)`)
	eachMatch(use, scope, func(found []string, rest string) {
		isOthersField, field := found[1] != "", found[2]
		isMethod := strings.HasPrefix(rest, " (") || strings.HasPrefix(rest, " ::")
		if !isOthersField && !isMethod && !slices.Contains(fieldNames(record), field) {
			r.problem("uses the field `%s` of `%s`, which the design does not have", field, valueType)
		}
	})
}

// untilRebound cuts a scope where a pattern may give the name to another variable.
func untilRebound(name, scope string) string {
	for _, at := range regexp.MustCompile(`(let|mut|\.)? `+name+`\b`).FindAllStringIndex(scope, -1) {
		before, rest := scope[at[0]:at[1]-len(name)], scope[at[1]:]
		if before == ". " || strings.HasPrefix(rest, " . ") {
			continue
		}
		if before != " " || patternEnd.FindString(rest) != " ; " {
			return scope[:at[0]]
		}
	}
	return scope
}

// eachMatch calls found with the groups of each match, and the code after it.
func eachMatch(pattern *regexp.Regexp, code string, found func(groups []string, rest string)) {
	groups := pattern.FindAllStringSubmatch(code, -1)
	for i, at := range pattern.FindAllStringIndex(code, -1) {
		found(groups[i], code[at[1]:])
	}
}

// upTo returns the code up to the end of the block that it starts in, or through the first of the marks that leaves no bracket open.
func upTo(code, marks string) string {
	depth := 0
	for i, mark := range code {
		depth += rustcode.Nesting(string(mark))
		if depth < 0 {
			return code[:i]
		}
		if depth == 0 && strings.ContainsRune(marks, mark) {
			return code[:i+1]
		}
	}
	return code
}

// afterStatement returns the rest of the block, past the statement that the code starts in.
func afterStatement(code string) string { return upTo(code[len(upTo(code, ";")):], "") }
