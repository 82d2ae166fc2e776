package rows

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/internal/shape"
	"aimpipe/pipeline/rawjson"
)

// field is one name in a sort or a select.
type field struct {
	name       string
	path       ref.Path
	descending bool
}

// SetSort reads comma-separated fields, each of which may start with - or end in " desc".
func (s *Shaping) SetSort(value gjson.Result) *fault.Error {
	names, err := fieldNames(value)
	for _, name := range names {
		name, minus := strings.CutPrefix(strings.TrimPrefix(name, "+"), "-")
		desc := false
		if i := strings.LastIndexByte(name, ' '); i >= 0 {
			if direction := strings.ToLower(name[i+1:]); direction == "asc" || direction == "desc" {
				name, desc = name[:i], direction == "desc"
			}
		}
		path, err := ref.ParseField(name)
		if err != nil {
			return err
		}
		s.sort = append(s.sort, field{name, path, minus || desc})
	}
	return err
}

// SetSelect reads comma-separated fields.
func (s *Shaping) SetSelect(value gjson.Result) *fault.Error {
	names, err := fieldNames(value)
	seen := map[string]bool{}
	for _, name := range names {
		if name == "*" {
			s.selectAll = true
		} else if path, err := ref.ParseField(name); err != nil {
			return err
		} else if !seen[name] {
			s.selected, seen[name] = append(s.selected, field{name: name, path: path}), true
		}
	}
	return err
}

// fieldNames takes text with commas, or a list of such texts.
func fieldNames(value gjson.Result) ([]string, *fault.Error) {
	if len(value.Raw) > fault.MaxSource+len(`""`) {
		return nil, fault.New(fault.CodeLimit, "the fields are over the limit of %d characters", fault.MaxSource).WithHint("name fewer")
	}
	if list := shape.Unwrap(value); list.IsArray() && list.Get("#").Int() != 1 || list.IsArray() && isPlainName(list.Get("0")) {
		value = list // but ["a.b"] and [0] are paths
	}
	var names []string
	for _, part := range value.Array() {
		if part.Type != gjson.String {
			return nil, fault.Invalid("%s is %s, not text", rawjson.Preview(part.Raw), rawjson.Kind(part)).WithHint(`write "a,b.c"`)
		}
		for text := part.Str; text != ""; {
			end := 0
			for end < len(text) && text[end] != ',' {
				end += max(1, ref.QuotedLen(text[end:]))
			}
			if name := strings.TrimSpace(text[:end]); name != "" {
				names = append(names, name)
			}
			text = text[min(end+1, len(text)):]
		}
	}
	return names, nil
}

func isPlainName(value gjson.Result) bool {
	return value.Type == gjson.String && ref.NameLen(value.Str) == len(value.Str)
}
