package fielduse

import (
	"slices"

	"aimpipe/design/internal/rustcode"
)

// node is a token, or an opening bracket with all that it holds.
type node struct {
	text  string
	inner []*node
}

// tree groups tokens by their brackets.
func tree(tokens []string) []*node {
	open := []*node{{}}
	for _, text := range tokens {
		nesting := rustcode.Nesting(text)
		if nesting < 0 {
			open = open[:max(1, len(open)-1)]
			continue
		}
		n := &node{text: text}
		group := open[len(open)-1]
		group.inner = append(group.inner, n)
		if nesting > 0 {
			open = append(open, n)
		}
	}
	return open[0].inner
}

// angles counts the angle brackets that are open. They make no group of the tree, since they also compare.
var angles = map[string]int{"<": 1, ">": -1, ">=": -1}

// splitAtCommas splits a list of types, parameters or patterns.
func splitAtCommas(nodes []*node) (parts [][]*node) {
	var depth, start int
	for i, n := range nodes {
		depth += angles[n.text]
		if n.text == "," && depth <= 0 {
			parts = append(parts, nodes[start:i])
			start = i + 1
		}
	}
	if start < len(nodes) {
		parts = append(parts, nodes[start:])
	}
	return parts
}

// reader reads the nodes of one group from left to right.
type reader struct {
	*checker
	rest []*node
	// scope is the innermost variable, and self the type of the impl that is being read.
	scope *variable
	self  *value
	// inCondition is set where a brace starts a block, and not the fields of a struct.
	inCondition bool
	// visited is what a closure gets that is an argument of a method such as map.
	visited *value
}

// variable hides those of its name that are further out.
type variable struct {
	name  string
	value *value
	outer *variable
}

// over starts to read other nodes in the present scope. What they declare stays within them.
func (r *reader) over(nodes []*node) *reader {
	return &reader{checker: r.checker, rest: nodes, scope: r.scope, self: r.self}
}

// enter starts to read the group that comes next.
func (r *reader) enter() *reader { return r.over(r.next().inner) }

// peek is the text of the node that lies so far ahead, or "" past the end.
func (r *reader) peek(ahead int) string {
	if ahead >= len(r.rest) {
		return ""
	}
	return r.rest[ahead].text
}

func (r *reader) next() *node {
	if len(r.rest) == 0 {
		return &node{}
	}
	n := r.rest[0]
	r.rest = r.rest[1:]
	return n
}

func (r *reader) isAt(texts ...string) bool { return slices.Contains(texts, r.peek(0)) }

// accept passes the next node if it is one of these.
func (r *reader) accept(texts ...string) bool {
	found := r.isAt(texts...)
	if found {
		r.next()
	}
	return found
}

// until passes and returns the nodes before the next of these, or before the end.
func (r *reader) until(texts ...string) (passed []*node) {
	for len(r.rest) > 0 && !r.isAt(texts...) {
		passed = append(passed, r.next())
	}
	return passed
}

// generics passes and returns what stands in angle brackets, if they come next.
func (r *reader) generics() (passed []*node) {
	if !r.accept("<") {
		return nil
	}
	for depth := 1; len(r.rest) > 0; {
		n := r.next()
		depth += angles[n.text]
		if depth == 0 {
			break
		}
		passed = append(passed, n)
	}
	return passed
}

func (r *reader) skipAttributes() {
	for r.accept("#") {
		r.accept("!")
		r.accept("[")
	}
}

// path is the end of a path such as std::f32::MAX or event.as_input::<LevelValue>.
type path struct {
	qualifier, name string
	generics        []*node
}

func (r *reader) path() path {
	p := path{name: r.next().text}
	for r.accept("::") {
		if r.isAt("<") {
			p.generics = r.generics()
		} else {
			p.qualifier, p.name = p.name, r.next().text
		}
	}
	return p
}

func (r *reader) lookUp(name string) *value {
	for v := r.scope; v != nil; v = v.outer {
		if v.name == name {
			return v.value
		}
	}
	return nil
}
