package clauses

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/schema"
)

// field is one name in a sort or a select.
type field struct {
	path       rows.Path
	descending bool   // in a sort
	key        string // in a select: its name as JSON, with the colon
}

// parseSort reads comma-separated fields, each of which may start with - or end in " desc".
func parseSort(value gjson.Result) (fields []field, err *fault.Error) {
	names, err := fieldNames(value)
	for _, name := range names {
		name, descending := strings.CutPrefix(strings.TrimPrefix(name, "+"), "-")
		space := strings.LastIndexByte(name, ' ')
		if direction := strings.ToLower(name[space+1:]); space >= 0 && (direction == "asc" || direction == "desc") {
			name, descending = strings.TrimSpace(name[:space]), descending || direction == "desc"
		}
		path, err := rows.ParseField(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{path: path, descending: descending})
	}
	return fields, err
}

// parseSelect reads comma-separated fields. all is set if * is among them.
func parseSelect(value gjson.Result) (fields []field, all bool, err *fault.Error) {
	names, err := fieldNames(value)
	for _, name := range names {
		if name == "*" {
			all = true
			continue
		}
		path, err := rows.ParseField(name)
		if err != nil {
			return nil, false, err
		}
		if name[0] == '`' && len(path) == 1 {
			name, _ = path.First()
		}
		key := rawjson.Quote(name) + ":"
		if !slices.ContainsFunc(fields, func(f field) bool { return f.key == key }) {
			fields = append(fields, field{path: path, key: key})
		}
	}
	return fields, all, err
}

// fieldNames takes text with commas, or a list of such texts.
func fieldNames(value gjson.Result) ([]string, *fault.Error) {
	if len(value.Raw) > fault.MaxSource+len(`""`) {
		return nil, fault.New(fault.CodeLimit, "the fields are over the limit of %d characters", fault.MaxSource).WithHint("name fewer")
	}
	if list := schema.Unwrap(value); list.IsArray() && (rawjson.Len(list) != 1 || isPlainName(list.Get("0"))) {
		value = list // but ["a.b"] and [0] are paths
	}
	var names []string
	for _, part := range value.Array() {
		if part.Type != gjson.String {
			return nil, fault.Invalid("%s is %s, not text", fault.Preview(part.Raw), rawjson.Kind(part)).WithHint(`write "a,b.c"`)
		}
		for text := part.Str; text != ""; {
			end := rows.IndexUnquoted(text, ",")
			if name := strings.TrimSpace(text[:end]); name != "" {
				names = append(names, name)
			}
			text = text[min(end+1, len(text)):]
		}
	}
	return names, nil
}

func isPlainName(value gjson.Result) bool {
	return value.Type == gjson.String && rows.NameLen(value.Str) == len(value.Str)
}

// Names are the members of a row from which the fields of each clause start.
type Names struct{ Where, Sort, Select []string }

// Has reports whether some clause names one of the members.
func (n Names) Has(members ...string) bool {
	return slices.ContainsFunc(slices.Concat(n.Where, n.Sort, n.Select), func(name string) bool { return slices.Contains(members, name) })
}

// Names returns those of the clauses, which may be nil.
func (c *Clauses) Names() (names Names) {
	if c == nil {
		return names
	}
	if c.where != nil {
		for _, path := range c.where.Fields {
			name, _ := path.First()
			names.Where = append(names.Where, name)
		}
	}
	names.Sort, names.Select = firstNames(c.sort), firstNames(c.selected)
	return names
}

func firstNames(fields []field) (names []string) {
	for _, f := range fields {
		name, _ := f.path.First()
		names = append(names, name)
	}
	return names
}
