package fielduse

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
	"aimpipe/internal/fault"
)

// statements reads a file or a block to its end, and returns the type of its last expression.
func (r *reader) statements() *value {
	last := &value{}
	for len(r.rest) > 0 {
		last = &value{}
		r.skipAttributes()
		switch {
		case r.accept("fn"):
			r.function()
		case r.accept("struct"):
			r.structure()
		case r.accept("impl", "trait"):
			r.implementation()
		case r.accept("let", "const", "static"):
			r.declaration()
		case r.accept("mod"):
			r.until("{", ";")
		case r.accept("use", "enum", "type", "macro_rules"):
			r.until("{", ";")
			r.next()
		case r.accept("."): // it follows a block, which has ended the statement
			r.next()
		case r.accept("pub"):
			r.accept("(")
		case !r.accept(";", "async", "unsafe"):
			last = r.statement()
		}
	}
	return last
}

// statement reads an expression in a place where a block ends it. It always passes at least one node.
func (r *reader) statement() *value {
	if r.isAt("{", "if", "match", "for", "while", "loop") {
		return r.primary()
	}
	if r.accept(",") {
		return &value{}
	}
	return r.expression(0)
}

func (r *reader) function() {
	name := r.next()
	r.generics()
	body := r.over(nil)
	var declared signature
	for _, nodes := range splitAtCommas(r.next().inner) {
		if slices.ContainsFunc(nodes, func(n *node) bool { return n.text == "self" }) {
			body.declare(nodes, r.self)
		} else {
			declared.parameters = append(declared.parameters, body.declare(nodes, &value{}))
		}
	}
	if r.accept("->") {
		declared.result = *r.typeName()
	}
	r.until("{", ";")
	body.rest = r.next().inner
	r.agree(&declared.result, body.statements())

	key := r.self.core + "::" + name.text
	r.functions[key] = signature{}
	if r.isOnly(key, name) {
		r.functions[key] = declared
	}
}

func (r *reader) structure() {
	name := r.next()
	r.until("{", ";")
	fields := map[string]value{}
	for _, nodes := range splitAtCommas(r.next().inner) {
		field := r.over(nodes)
		if head := field.until(":"); len(head) > 0 && field.accept(":") {
			fields[head[len(head)-1].text] = *field.typeName()
		}
	}
	if _, isRecord := r.records[name.text]; isRecord {
		return
	}
	r.structs[name.text] = nil
	if r.isOnly(name.text, name) {
		r.structs[name.text] = fields
	}
}

// unknownOwner stands for the type of an impl that is not known, so that its functions are not taken for free ones.
const unknownOwner = "_"

// implementation reads what follows impl or trait.
func (r *reader) implementation() {
	r.generics()
	head := r.over(r.until("{", ";"))
	self := head.typeName()
	if head.until("for", "where"); head.accept("for") {
		self = head.typeName()
	}
	if self.shape != plain {
		self = &value{core: unknownOwner}
	}
	body := r.enter()
	body.self = self
	body.statements()
}

// declaration reads what follows let, const or static.
func (r *reader) declaration() {
	if r.isAt("fn", "async", "unsafe", "{") {
		return
	}
	declared := r.until("=", ";")
	given := &value{}
	if r.accept("=") {
		given = r.expression(0)
	}
	if r.accept("else") {
		r.enter().statements()
	}
	r.declare(declared, given)
}

// declare reads `pattern` or `pattern: Type`, which is given a value. It returns the pattern's type.
func (r *reader) declare(nodes []*node, given *value) *value {
	declaration := r.over(nodes)
	pattern := declaration.until(":")
	if declaration.accept(":") {
		declared := declaration.typeName()
		r.agree(declared, given)
		given = declared
	}
	r.bind(pattern, given)
	return given
}

// bind declares the variables of a pattern that matches a value.
func (r *reader) bind(pattern []*node, matched *value) {
	p := r.over(pattern)
	for len(p.rest) > 0 {
		first := p.rest[0]
		switch name := p.path(); {
		case first.text == "(" || first.text == "[":
			r.bindItems(first, matched)
		case p.isAt("{"):
			p.enter().fields(r.named(name).core, func(field *reader, declared *value) { r.bind(field.until(","), declared) })
		case p.isAt("(") && name.name == "Some":
			r.agree(&value{shape: optional}, matched)
			r.bind(p.next().inner, matched.in(anyShape))
		case p.isAt("(") && name.name == "Ok":
			r.bind(p.next().inner, matched.in(anyShape))
		case p.isAt("("):
			r.bindItems(p.next(), &value{})
		case isVariable(first.text) && name.qualifier == "":
			if r.variables[first] == nil {
				r.variables[first] = &value{}
			}
			r.variables[first].learn(matched)
			r.scope = &variable{first.text, r.variables[first], r.scope}
		}
	}
}

// bindItems binds the pattern of a tuple or a slice.
func (r *reader) bindItems(group *node, matched *value) {
	parts := splitAtCommas(group.inner)
	for i, part := range parts {
		item := &value{}
		if group.text == "(" && len(parts) == len(matched.items) {
			item = matched.items[i]
		}
		r.bind(part, item)
	}
}

// isVariable tells the name of a variable or a constant from that of an enum's variant, such as None.
func isVariable(word string) bool {
	first, size := utf8.DecodeRuneInString(word)
	second, _ := utf8.DecodeRuneInString(word[size:])
	isVariant := unicode.IsUpper(first) && !unicode.IsUpper(second)
	return rustcode.IsWord(word) && !unicode.IsDigit(first) && !isVariant && (word == "self" || !model.IsKeyword(word))
}

// fields reads what a struct's value or pattern has in braces. read gets what stands for each field, and the field's type.
func (r *reader) fields(owner string, read func(given *reader, declared *value)) {
	given := map[string]bool{}
	for r.skipAttributes(); len(r.rest) > 0; r.skipAttributes() {
		r.accept("ref")
		r.accept("mut")
		if next := r.peek(1); r.accept("..") || next != ":" && next != "," && next != "" {
			r.statements() // it stands for the other fields
			return
		}
		name := r.next()
		given[name.text] = true
		if r.accept(":") {
			read(r, r.field(owner, name.text))
		} else {
			read(r.over([]*node{name}), r.field(owner, name.text))
		}
		r.until(",")
		r.next()
	}
	var missing []string
	for _, field := range r.records[owner] {
		if !given[model.CanonicalIdent(field.Name)] {
			missing = append(missing, field.Name)
		}
	}
	if missing != nil {
		r.problem("must give `%s` the fields %s", owner, fault.Join(missing, 8))
	}
}

// conditional reads what follows if or while. The variables of the condition reach only to the end of its block.
func (r *reader) conditional() *value {
	outer := r.scope
	r.agree(plainValue("bool"), r.condition())
	result := r.enter().statements()
	r.scope = outer
	if r.accept("else") {
		return r.either(result, r.primary())
	}
	return result
}

// condition reads an expression that a block follows.
func (r *reader) condition() *value {
	defer func(was bool) { r.inCondition = was }(r.inCondition)
	r.inCondition = true
	return r.expression(0)
}

// either is the type that two branches share.
func (r *reader) either(first, second *value) *value {
	shared := first.in(first.shape)
	r.assign(shared, second)
	return shared
}

// arms reads those of a match, or of tokio's select!, where each is `pattern = future => body`.
func (r *reader) arms(matched *value) *value {
	result := &value{}
	for outer := r.scope; len(r.rest) > 0; r.scope = outer {
		r.skipAttributes()
		pattern := r.until("=>", "if", "=")
		if r.accept("=") {
			r.bind(pattern, r.expression(0))
		} else {
			r.bind(pattern, matched)
		}
		guard := r.over(r.until("=>"))
		guard.until("if")
		if guard.accept("if") {
			r.agree(plainValue("bool"), guard.expression(0))
		}
		r.next()
		result = r.either(result, r.statement())
		r.accept(",")
	}
	return result
}
