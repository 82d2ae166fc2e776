package ref

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/rawjson"
)

// query is the one comparison in #(...). With no operator it asks whether the field is there.
type query struct {
	field    Path
	operator string
	operand  gjson.Result
}

// query reads up to and with the closing parenthesis.
func (p *parser) query() (q query, err *fault.Error) {
	const useWhere = `a query is one comparison, such as #(writable==true)#; use "where" for more`
	end := strings.IndexAny(p.rest, "=!<>%()&")
	if end < 0 {
		return q, p.refuse("a query with no end", useWhere)
	}
	if field := strings.TrimSpace(p.rest[:end]); field != "" {
		if q.field, err = ParseField(field); err != nil {
			return q, err
		}
	}
	p.rest = p.rest[end:]
	for _, operator := range []string{"==", "!=", "<=", ">=", "!%", "=", "<", ">", "%"} {
		if p.take(operator) {
			q.operator, q.operand = operator, p.operand()
			break
		}
	}
	p.rest = strings.TrimLeft(p.rest, " ")
	if !p.take(")") || q.operator != "" && !q.operand.Exists() || q.operator == "" && len(q.field) == 0 {
		return q, p.refuse("a query that is not one comparison with a literal", useWhere)
	}
	if strings.HasSuffix(q.operator, "%") && q.operand.Type != gjson.String {
		return q, p.refuse("a pattern that is not text", `write #(record_key%"sensor.*")#`)
	}
	return q, nil
}

// operand reads a literal; as in gjson, a bare word is text.
func (p *parser) operand() gjson.Result {
	p.rest = strings.TrimLeft(p.rest, " ")
	if text, ok := p.quoted(); ok {
		return gjson.Parse(rawjson.Quote(text))
	}
	end := strings.IndexAny(p.rest, " ()&|=!<>~$\"'[{")
	if end <= 0 {
		return gjson.Result{}
	}
	word := p.rest[:end]
	if p.rest = p.rest[end:]; !gjson.Valid(word) {
		word = rawjson.Quote(word)
	}
	return gjson.Parse(word)
}

// matches compares here rather than in gjson, which rounds 64-bit integers.
func (q query) matches(value gjson.Result) bool {
	var order int
	switch {
	case q.operator == "":
		return true
	case q.operator == "==" || q.operator == "=" || q.operator == "!=":
		return rawjson.Equal(value, q.operand) != (q.operator == "!=")
	case value.Type != q.operand.Type:
		return false
	case strings.HasSuffix(q.operator, "%"):
		return gjson.Get("["+value.Raw+"]", "#("+q.operator+q.operand.Raw+")").Exists()
	case value.Type == gjson.Number:
		order = rawjson.CompareNumbers(value.Raw, q.operand.Raw)
	default:
		order = cmp.Compare(value.Str, q.operand.Str)
	}
	return Ordered(q.operator, order)
}

// Ordered applies <, <=, > or >= to the result of a three-way comparison.
func Ordered(operator string, order int) bool {
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}
