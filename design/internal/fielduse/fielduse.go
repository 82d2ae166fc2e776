// Package fielduse finds where a user's Rust uses a field that its record does not have, or uses it as
// another type. It follows values through variables, patterns, the code's own structs and functions,
// and the usual methods of Option, Vec and AimDB's readers.
//
// It is no compiler. Whatever it does not understand has an unknown type, which fits every use, so
// that correct code is not reported.
package fielduse

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
)

// checker is what is known of one crate.
type checker struct {
	// common is the crate of the records, as Rust spells it.
	common  string
	records map[string][]model.Field
	// structs holds the fields of the records and of the code's own structs.
	structs map[string]map[string]value
	// functions are found by their name, and those of an impl by Type::name.
	functions map[string]signature
	// declarations has the first place that declares each name of structs and functions.
	declarations map[string]*node
	// variables are found by the place that declares them.
	variables map[*node]*value
	problems  []string
}

type signature struct {
	parameters []*value // without self
	result     value
}

// Check returns the problems in the tokens of a crate. records has the fields of each record's struct.
func Check(tokens []string, common string, records map[string][]model.Field) []string {
	c := &checker{
		common: common, records: records, structs: map[string]map[string]value{},
		functions: map[string]signature{}, declarations: map[string]*node{}, variables: map[*node]*value{},
	}
	top := reader{checker: c, self: &value{}}
	for name, fields := range records {
		c.structs[name] = map[string]value{}
		for _, field := range fields {
			declared := top.over(tree(rustcode.Tokens(field.Type))).typeName()
			declared.origin = name + "." + field.JSONName()
			c.structs[name][model.CanonicalIdent(field.Name)] = *declared
		}
	}
	// Rust may use a thing above the line that shows its type. So the first reading finds the structs
	// and functions, the second the types of the variables, and only the third the problems.
	code := tree(tokens)
	top.over(code).statements()
	clear(c.variables)
	top.over(code).statements()
	c.problems = nil
	top.over(code).statements()
	return c.problems
}

func (c *checker) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.problems, text) {
		c.problems = append(c.problems, text)
	}
}

// isOnly reports whether no other place declares the name. Modules are not told apart, so a name that
// two of them declare stands for nothing known.
func (c *checker) isOnly(name string, place *node) bool {
	first, seen := c.declarations[name]
	if !seen {
		first = place
	} else if first != place {
		first = nil
	}
	c.declarations[name] = first
	return first != nil
}

// field is the type of a field of a struct. It reports a field that a record does not have.
func (c *checker) field(owner, name string) *value {
	field, has := c.structs[owner][name]
	if _, isRecord := c.records[owner]; isRecord && !has && name != "_placeholder" {
		c.problem("uses the field `%s` of `%s`, which the design does not have", name, owner)
	}
	return &field
}

// agree reports two values that must have one type and do not, if the design decides the type of either.
func (c *checker) agree(wanted, given *value) {
	wanted.narrow(given)
	given.narrow(wanted)
	if wanted.differs(given) && wanted.origin+given.origin != "" {
		c.problem("has %s where it needs %s", given, wanted)
	}
}

// assign gives a place a value, and learns from that what the place holds.
func (c *checker) assign(place, given *value) {
	c.agree(place, given)
	place.learn(given)
}
