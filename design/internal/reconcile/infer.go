package reconcile

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/design/internal/model"
)

// widest are the plain types that an import tries, in turn.
var widest = []string{"bool", "String", "u64", "i64", "f64"}

// infer returns the widest type that fits the values of one member, if they show one.
func infer(values []gjson.Result, depth int) (t model.Type, ok bool) {
	present := slices.DeleteFunc(slices.Clone(values), func(v gjson.Result) bool { return v.Type == gjson.Null })
	var held []gjson.Result
	switch {
	case len(present) == 0:
		return t, false
	case len(present) < len(values):
		t.Name, held = model.Option, present
	case !slices.ContainsFunc(values, func(v gjson.Result) bool { return !v.IsArray() }):
		t = listType(values)
		for _, list := range values {
			held = append(held, list.Array()...)
		}
	default:
		i := slices.IndexFunc(widest, func(name string) bool {
			return !slices.ContainsFunc(values, func(v gjson.Result) bool { return !model.Type{Name: name}.Fits(v) })
		})
		return model.Type{Name: widest[max(i, 0)]}, i >= 0
	}
	if depth == model.MaxNesting {
		return t, false
	}
	inner, ok := infer(held, depth+1)
	t.Of = &inner
	return t, ok
}

// listType is an array if lists that differ all have one length. A single list shows nothing of the next one's.
func listType(lists []gjson.Result) model.Type {
	length := len(lists[0].Array())
	differ := slices.ContainsFunc(lists, func(list gjson.Result) bool { return list.Raw != lists[0].Raw })
	ragged := slices.ContainsFunc(lists, func(list gjson.Result) bool { return len(list.Array()) != length })
	if differ && !ragged && length > 1 && length <= model.MaxArray {
		return model.Type{Name: model.Array, Length: length}
	}
	return model.Type{Name: model.Vec}
}
