package expr

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// maskedPart is a part of the source that expr cannot parse, and that it sees as a name such as $0.
type maskedPart struct {
	source string
	ref    *ref.Ref
	number bool   // an integer past 64 bits
	field  string // what it is as the name of a member
}

const digits = "0123456789"

var (
	maskName    = regexp.MustCompile(`\$\d+`)
	objectStart = regexp.MustCompile(`^\{\s*(\}|([\pL\d_]+|'[^']*'|"[^"]*")\s*:)`)
	oddName     = regexp.MustCompile(`(?:^|[(!]|&&|\|\||\band\b|\bor\b)\s*([^\s=!<>&|'"(][^=!<>&|'"]*?)\s*(?:[=!]=|[<>])`)
)

// mask rewrites the source into what expr can parse.
func (c *compiler) mask(source string) (string, *fault.Error) {
	var out strings.Builder
	var closers []string // for the braces that are open
	afterOperand := false
	for source != "" {
		n := max(rows.QuotedLen(source), rows.NameLen(source), len(source)-len(strings.TrimLeft(source, digits)), 1)
		token := source[:n]
		switch operator, isTextTest := textTest(token); {
		case token == "$" && rows.NameLen(source[1:]) == 0:
			return "", c.out.locate(fault.Invalid("a $ has no name after it").WithHint("write $prev, $item, $input or a step's $id"))
		case token == "$":
			r, rest, err := ref.Scan(source)
			if err != nil {
				return "", err
			}
			c.out.Refs = append(c.out.Refs, r)
			n = len(source) - len(rest)
			token = c.addMask(maskedPart{source: source[:n], field: source[:n], ref: &r})
		case token == "." && afterOperand && strings.IndexAny(source[1:], digits) == 0: // PM2.5, list.0
			n = rows.NameLen("_" + source[1:])
			token = "." + c.addMask(maskedPart{source: source[1:n], field: source[1:n]})
		case token[0] == '`' && n > 1 && (c.out.overRows || strings.HasSuffix(out.String(), ".")):
			name, _ := rows.CutBackquoted(token)
			token = c.addMask(maskedPart{source: token, field: name})
		case isLongInteger(token) && !strings.HasSuffix(out.String(), ".") && strings.IndexAny(source[n:], ".eE") != 0:
			token = c.addMask(maskedPart{source: token, number: true})
		case token == "{" && objectStart.MatchString(source): // expr takes a bare one for the braces of a condition
			token, closers = "({", append(closers, "})")
		case token == "{":
			closers = append(closers, "}")
		case token == "}" && len(closers) > 0:
			token, closers = closers[len(closers)-1], closers[:len(closers)-1]
		case isTextTest && strings.HasPrefix(source[n:], "(") && !endsInOperand(out.String()):
			token = callPrefix + operator
		}
		afterOperand = rows.NameLen(token) > 0 || strings.ContainsAny(token, "$])#")
		out.WriteString(token)
		source = source[n:]
	}
	return out.String(), nil
}

func isLongInteger(token string) bool {
	return len(token) >= len("9223372036854775808") && token[0] != '0' && strings.Trim(token, digits) == ""
}

func (c *compiler) addMask(part maskedPart) string {
	name := "$" + strconv.Itoa(len(c.masked))
	for strings.Contains(c.out.Source, name) || c.masked[name].source != "" {
		name += "0"
	}
	c.masked[name] = part
	return " " + name + " "
}

// unmask puts what was masked back into text about the tree.
func (c *compiler) unmask(text string) string {
	return maskName.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(c.masked[name].source, name) })
}

func (c *compiler) syntaxError(err error) *fault.Error {
	message := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		message = located.Message
	}
	hint := `write it like a > 1 && (b == 'text' || !c); describe "steps" lists the operators`
	if c.out.overRows {
		example := "`flow rate`"
		for _, match := range oddName.FindAllStringSubmatch(c.out.Source, -1) {
			if spelt := rows.Spell(match[1]); spelt != match[1] && !strings.ContainsAny(match[1], "`$") {
				example = fault.Preview(spelt)
				break
			}
		}
		hint += "; a field with an odd name stands in backquotes, as in " + example
	}
	return fault.Invalid("%s", c.unmask(strings.ReplaceAll(fault.Preview(message), "EOF", "at the end"))).WithHint("%s", hint)
}

// Models write a startsWith 'x' as their other languages do: starts_with(a, 'x') or a.startsWith('x').

// callPrefix hides an operator's name from expr's parser where it is called as a function or a method.
const callPrefix = "call_"

// textTest returns the operator that a function's name stands for.
func textTest(name string) (operator string, ok bool) {
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "startswith":
		return "startsWith", true
	case "endswith":
		return "endsWith", true
	case "contains", "includes":
		return "contains", true
	case "matches":
		return "matches", true
	}
	return "", false
}

// endsInOperand reports whether what follows source must be an operator.
func endsInOperand(source string) bool {
	words := strings.Fields(source)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if last == "not" {
		return endsInOperand(strings.Join(words[:len(words)-1], " "))
	}
	return last != "and" && last != "or" && !strings.ContainsAny(last[len(last)-1:], "(,!&|.?:{[=")
}

// asTextTest turns a call that mask has marked into its operator.
func asTextTest(call *ast.CallNode) (*ast.BinaryNode, bool) {
	name, operands := call.Callee.String(), call.Arguments
	if method, ok := call.Callee.(*ast.MemberNode); ok {
		name, operands = strings.Trim(method.Property.String(), `"`), append([]ast.Node{method.Node}, operands...)
	}
	operator, marked := strings.CutPrefix(name, callPrefix)
	if _, ok := textTest(operator); !ok || !marked || len(operands) != 2 {
		return nil, false
	}
	return &ast.BinaryNode{Operator: operator, Left: operands[0], Right: operands[1]}, true
}
