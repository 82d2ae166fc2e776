package fielduse

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// value is what is known of the type of an expression. Its zero value is a type that is not known.
//
// It does not tell &T from T, nor count the containers around a T. No container of the standard
// library has a public field, so `x.celsius` is a field of the T however deep that lies.
type value struct {
	// core is the number type, bool, String or struct within all containers.
	core  string
	shape shape
	// items are the members, if the core is a tuple.
	items []*value
	// origin is the record's field that the type comes from, if any.
	origin string
}

// shape is the outermost container of a value. It is the format that words the type.
type shape string

const (
	anyShape shape = ""
	plain    shape = "%s"
	optional shape = "Option<%s>"
	list     shape = "a list of %s"
)

// containers are the generic types that hold values of their argument.
var containers = map[string]shape{
	"Option": optional, "Vec": list, "VecDeque": list,
	"Result": anyShape, "Box": anyShape, "Arc": anyShape, "Rc": anyShape, "Mutex": anyShape, "RefCell": anyShape,
	"Consumer": anyShape, "Reader": anyShape, "Receiver": anyShape, "Watched": anyShape,
}

// The cores of a number without a suffix, which takes its type from its use.
const (
	anyInteger = "an integer"
	anyFloat   = "a float"
)

var (
	integerType = regexp.MustCompile(`^[iu](8|16|32|64|128|size)$`)
	number      = regexp.MustCompile(`^\d[\d_]*(\.[\d_]+)?([eE][-+]?\d+)?_?([iuf]\w+)?$`)
)

func plainValue(core string) *value { return &value{core: core, shape: plain} }

// numberValue is the type of a literal such as 1, 2.5 or 3u8.
func numberValue(literal string) *value {
	parts := number.FindStringSubmatch(literal)
	switch {
	case parts == nil:
		return &value{}
	case parts[1]+parts[2] != "":
		return plainValue(cmp.Or(parts[3], anyFloat))
	}
	return plainValue(cmp.Or(parts[3], anyInteger))
}

// literalFor is the core of the literals that a number type takes, or "" for any other type.
func literalFor(core string) string {
	switch {
	case core == "f32" || core == "f64":
		return anyFloat
	case integerType.MatchString(core):
		return anyInteger
	}
	return ""
}

func isPrimitive(core string) bool {
	return literalFor(core) != "" || slices.Contains([]string{"bool", "String", anyInteger, anyFloat}, core)
}

// in is a copy of the value with another shape.
func (v *value) in(s shape) *value {
	copied := *v
	copied.shape = s
	return &copied
}

// narrow gives a number without a suffix the type of the value that it is used with.
func (v *value) narrow(other *value) {
	if v.core != "" && v.core == literalFor(other.core) {
		v.core = other.core
		v.origin = other.origin
	}
}

// learn fills in what is not known of the value from another of the same type.
func (v *value) learn(other *value) {
	v.narrow(other)
	v.shape = cmp.Or(v.shape, other.shape)
	if v.core == "" && v.items == nil {
		*v = *other.in(v.shape)
	}
}

// differs reports whether two values cannot have one type. A struct may convert or compare to anything.
func (v *value) differs(other *value) bool {
	isOpen := func(v *value) bool { return v.shape == anyShape || v.shape == plain && !isPrimitive(v.core) }
	if v.shape != other.shape && !isOpen(v) && !isOpen(other) {
		return true
	}
	return v.core != other.core && isPrimitive(v.core) && isPrimitive(other.core)
}

func (v *value) String() string {
	text := fmt.Sprintf(string(cmp.Or(v.shape, plain)), cmp.Or(v.core, "_"))
	if v.origin != "" {
		text += " (`" + v.origin + "`)"
	}
	return text
}

// typeName reads a type, such as &mut Option<LevelValue>.
func (r *reader) typeName() *value {
	for r.accept("&", "&&", "mut") {
		if r.accept("'") {
			r.next()
		}
	}
	switch r.peek(0) {
	case "[":
		return r.enter().typeName().in(list)
	case "(":
		return tuple(r.typeNames(r.next().inner))
	}
	p := r.path()
	arguments := append(r.typeNames(r.generics()), &value{}, &value{})
	if container, holds := containers[p.name]; holds {
		return arguments[0].in(container)
	}
	if p.name == "HashMap" || p.name == "BTreeMap" {
		return &value{core: arguments[1].core} // a map's iterator gives tuples that are not its values' own
	}
	return r.named(p)
}

func (r *reader) typeNames(nodes []*node) (types []*value) {
	for _, part := range splitAtCommas(nodes) {
		types = append(types, r.over(part).typeName())
	}
	return types
}

// named is the type that a path names. A struct of another crate is not known, whatever it is called.
func (r *reader) named(p path) *value {
	switch {
	case p.name == "Self":
		return r.self.in(r.self.shape)
	case p.name == "str":
		return plainValue("String")
	case isPrimitive(p.name) && p.qualifier == "", r.structs[p.name] != nil && r.isOwn(p):
		return plainValue(p.name)
	}
	return &value{}
}

// isOwn reports whether a path leads into the crate itself, or into that of the records.
func (r *reader) isOwn(p path) bool {
	return slices.Contains([]string{"", "crate", "self", "super", "tasks", r.common}, p.qualifier)
}

// tuple is the type of what stands in round brackets.
func tuple(items []*value) *value {
	if len(items) == 1 {
		return items[0]
	}
	return &value{items: items}
}
