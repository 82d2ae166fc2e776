package schema

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"aimpipe/internal/fault"
)

// Stray is a key of a file that the format lacks, and that looks like a slip rather than a note of the user's.
type Stray struct{ Location, Name, Fix string }

// Strays finds them in the tables of a file that decodes as a T.
func Strays[T any](file map[string]any) []Stray {
	return strays(file, FieldsOf(reflect.TypeFor[T]()), nil, "")
}

func strays(given map[string]any, keys, outer Fields, at string) (found []Stray) {
	var unknown []string
	for name := range given {
		if keys.Find(name) == nil {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		if fix := strayFix(name, given, keys, outer); fix != "" {
			found = append(found, Stray{at + fault.Preview(name), name, fix})
		}
	}
	for _, key := range keys {
		inner := FieldsOf(key.Type)
		if inner == nil {
			continue
		}
		if table, single := given[key.Name].(map[string]any); single {
			found = append(found, strays(table, inner, keys, at+key.Name+".")...)
		} else if items := reflect.ValueOf(given[key.Name]); items.Kind() == reflect.Slice {
			for i := range items.Len() {
				table, _ := items.Index(i).Interface().(map[string]any)
				found = append(found, strays(table, inner, keys, fmt.Sprintf("%s%s[%d].", at, key.Name, i))...)
			}
		}
	}
	return found
}

func strayFix(name string, given map[string]any, keys, outer Fields) string {
	if key := outer.Find(name); key != nil && name != "description" && FieldsOf(key.Type) == nil {
		return "it is a key of the table above, so move it over this table's header"
	}
	for _, key := range keys {
		if inner := FieldsOf(key.Type).Find(name); inner != nil && FieldsOf(inner.Type) != nil {
			return fmt.Sprintf("did you mean %s.%s?", key.Name, name)
		}
	}
	for _, near := range fault.Near(name, keys.Names()) {
		// Beside a key that is there, only a close likeness is a slip: a "note" may stand by a "name".
		if given[near] == nil || levenshtein.ComputeDistance(strings.ToLower(name), near) <= 1+len(near)/6 {
			return "did you mean " + fault.Quote(near) + "?"
		}
	}
	return ""
}

// misspelt words the given key that may have been meant as the missing one, or returns "".
func misspelt(missing *Field, given map[string]any, keys Fields) string {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if keys.Find(name) == nil && slices.Contains(fault.Near(name, keys.Names()), missing.Name) {
			return fmt.Sprintf("write %s for %s; ", missing.Name, fault.Quote(name))
		}
	}
	return ""
}
