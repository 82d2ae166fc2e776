package rows

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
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
	end := IndexUnquoted(p.rest, "=!<>%()&")
	if end == len(p.rest) {
		return q, p.refuse("a query with no end", useWhere)
	}
	if field := strings.TrimSpace(p.rest[:end]); field != "" {
		q.field, err = ParseField(field)
		if err != nil {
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
	p.rest = p.rest[end:]
	if !gjson.Valid(word) {
		word = rawjson.Quote(word)
	}
	return gjson.Parse(word)
}

// IndexUnquoted returns where the first of those characters stands outside quotes, or the length of s.
func IndexUnquoted(s, characters string) (i int) {
	for i < len(s) && strings.IndexByte(characters, s[i]) < 0 {
		i += max(1, QuotedLen(s[i:]))
	}
	return i
}

// matches tests an element as where tests a row.
func (q query) matches(element gjson.Result) (bool, *fault.Error) {
	value, err := q.field.InRow(element)
	switch {
	case !value.Exists() || q.operator == "":
		return value.Exists(), err
	case q.operator == "==" || q.operator == "=" || q.operator == "!=":
		same, err := Equal(value, q.operand)
		return same != (q.operator == "!="), err
	case value.Type == gjson.Null || q.operand.Type == gjson.Null:
		return false, nil
	case !strings.HasSuffix(q.operator, "%"):
		order, err := Order(value, q.operand)
		return Ordered(q.operator, order), err
	case value.Type != gjson.String:
		return false, fault.Invalid("%s is not text, so no pattern fits it", Show(value)).WithHint("compare it with ==, < or >")
	}
	return gjson.Get("["+value.Raw+"]", "#("+q.operator+q.operand.Raw+")").Exists(), nil
}
