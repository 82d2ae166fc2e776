package fielduse

import (
	"slices"
	"strconv"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
)

// precedence ranks Rust's binary operators, loosest first.
var precedence = func() map[string]int {
	ranks := map[string]int{}
	for i, operators := range []string{"= += -= *= /= %= &= |= ^= <<= >>=", ".. ..=", "||", "&&", "== != < > <= >=", "|", "^", "&", "<< >>", "+ -", "* / %", "as"} {
		for _, operator := range strings.Fields(operators) {
			ranks[operator] = i + 1
		}
	}
	return ranks
}()

// expression reads up to the first operator whose precedence is not above that one.
func (r *reader) expression(above int) *value {
	left := r.operand()
	for {
		operator, length := r.peek(0), 1
		if shift := operator + r.peek(1); r.peek(1) != "" && r.isAt("<", ">") && precedence[shift] > 0 {
			operator, length = shift, 2
		}
		if precedence[operator] <= above {
			return left
		}
		r.rest = r.rest[length:]
		if operator == "as" {
			left = r.cast(left)
		} else {
			left = r.combine(left, operator, r.expression(precedence[operator]))
		}
	}
}

// cast reads the type after `as`, which takes any number or bool, but no Option.
func (r *reader) cast(given *value) *value {
	result := r.named(r.path())
	if given.shape == optional {
		r.agree(result, given)
	}
	return result
}

// combine checks the two sides of an operator, and returns the type of its result.
func (r *reader) combine(left *value, operator string, right *value) *value {
	switch rank := precedence[operator]; {
	case operator == "=":
		r.assign(left, right)
	case rank == precedence["&&"] || rank == precedence["||"]:
		r.agree(plainValue("bool"), left)
		r.agree(plainValue("bool"), right)
		return plainValue("bool")
	case rank == precedence["=="]:
		r.agree(left, right)
		return plainValue("bool")
	case rank == precedence[".."] || strings.HasPrefix(operator, "<<") || strings.HasPrefix(operator, ">>"): // the sides may differ
	default:
		r.agree(left, right)
		// A number may also multiply a Duration or a vector, and the result is then of that type.
		if rank > precedence["="] && isPrimitive(left.core) && (isPrimitive(right.core) || operator != "*") {
			return r.either(left, right)
		}
	}
	return &value{}
}

func (r *reader) operand() *value {
	if r.accept("&", "&&", "*", "-", "!", "mut", "move") {
		operand := r.operand()
		return operand.in(operand.shape)
	}
	result := r.primary()
	for {
		switch {
		case r.accept("?"):
			result = result.in(anyShape)
		case r.isAt("["):
			r.enter().statements()
			result = result.in(anyShape)
		case r.isAt("("):
			r.enter().arguments()
			result = &value{}
		case r.accept("."):
			result = r.member(result)
		default:
			return result
		}
	}
}

func (r *reader) arguments() (values []*value) {
	for len(r.rest) > 0 {
		values = append(values, r.expression(0))
		r.over(r.until(",")).statements()
		r.next()
	}
	return values
}

// primary reads an expression without its operators, calls and fields.
func (r *reader) primary() *value {
	switch text := r.peek(0); {
	case r.isAt("", ",", ";") || text == "{" && r.inCondition: // there is none, as after `return` or `0..`
	case text == "{":
		return r.enter().statements()
	case text == "(":
		return tuple(r.enter().arguments())
	case text == "[":
		r.enter().statements()
		return &value{shape: list}
	case r.accept("if", "while"):
		return r.conditional()
	case r.accept("let"): // in a condition
		pattern := r.until("=")
		r.next()
		r.bind(pattern, r.expression(precedence["&&"]))
	case r.accept("match"):
		matched := r.condition()
		return r.enter().arms(matched)
	case r.accept("for"):
		pattern := r.until("in")
		r.next()
		items := r.condition()
		body := r.enter()
		body.bind(pattern, items.in(anyShape))
		body.statements()
	case r.accept("loop", "async", "unsafe", "const"):
		r.accept("move")
		if r.isAt("{") {
			r.enter().statements()
		}
	case r.accept("return", "break", "..", "..="):
		r.expression(0)
	case text == "<": // as in <T as Trait>::name
		r.generics()
		r.accept("::")
		r.path()
	case r.isAt("|", "||"):
		return r.closure()
	case r.accept("true", "false"):
		return plainValue("bool")
	case text[0] == '"':
		r.next()
		return plainValue("String")
	case text[0] >= '0' && text[0] <= '9':
		literal := r.next().text
		if r.isAt(".") && !rustcode.IsWord(r.peek(1)) {
			literal += r.next().text + "0"
		}
		return numberValue(literal)
	default:
		return r.name()
	}
	return &value{}
}

// closure returns the type of the closure's result.
func (r *reader) closure() *value {
	defer func(outer *variable) { r.scope = outer }(r.scope)
	var parameters [][]*node
	if r.next().text == "|" {
		parameters = splitAtCommas(r.until("|"))
		r.next()
	}
	for _, nodes := range parameters {
		if r.visited != nil && len(parameters) == 1 {
			r.declare(nodes, r.visited)
		} else {
			r.declare(nodes, &value{})
		}
	}
	if r.accept("->") {
		r.until("{")
	}
	r.visited = nil
	return r.expression(0).in(anyShape)
}

// name reads what starts with a path: a variable, a constant, a call, a macro or the value of a struct.
func (r *reader) name() *value {
	p := r.path()
	local := r.lookUp(p.name)
	switch {
	case r.isAt("!") && rustcode.Nesting(r.peek(1)) > 0:
		r.next()
		return r.enter().macro(p.name)
	case r.isAt("{") && !r.inCondition && (model.IsIdent(p.name) || p.name == "Self"):
		built := r.named(p)
		r.enter().fields(built.core, func(given *reader, declared *value) { r.agree(declared, given.expression(0)) })
		return built
	case local != nil && p.qualifier == "":
		return local
	case r.isAt("("):
		return r.call(p, r.enter().arguments())
	case p.name == "None" && p.qualifier == "":
		return &value{shape: optional}
	case literalFor(p.qualifier) != "" && slices.Contains([]string{"MIN", "MAX", "INFINITY", "NEG_INFINITY", "NAN"}, p.name):
		return plainValue(p.qualifier)
	}
	return &value{}
}

func (r *reader) call(p path, arguments []*value) *value {
	first := append(arguments, &value{})[0]
	container, isContainer := containers[p.qualifier]
	owner := r.named(path{name: p.qualifier})
	switch {
	case p.name == "Some" && p.qualifier == "":
		return first.in(optional)
	case isContainer && p.name == "new":
		return first.in(container)
	case isContainer && p.name == "with_capacity":
		return &value{shape: container}
	case owner.core != "" && (p.name == "from" || p.name == "default"):
		return owner
	case owner.core != "" || r.isOwn(p):
		return r.apply(r.functions[owner.core+"::"+p.name], arguments)
	}
	return &value{}
}

// apply checks the call of one of the code's own functions.
func (r *reader) apply(function signature, arguments []*value) *value {
	if len(arguments) == len(function.parameters) {
		for i, argument := range arguments {
			r.agree(function.parameters[i], argument)
		}
	}
	return &function.result
}

// The methods of the standard library and of AimDB that are followed.
var (
	// These methods of a number give a value of its very type, and take one if any.
	alike = strings.Fields("abs round floor ceil sqrt clamp saturating_add saturating_sub wrapping_add wrapping_sub")
	// These give what the receiver holds, in some container or other.
	passing = strings.Fields(`as_ref as_mut cloned copied take ok unwrap expect unwrap_or unwrap_or_default unwrap_or_else min max
		iter iter_mut into_iter values rev filter find first last front back get get_mut pop pop_front pop_back lock borrow
		subscribe recv try_recv next so_far`)
	// These call a closure with what the receiver holds. The first give the closure's results.
	mapping  = strings.Fields("map map_or and_then filter_map")
	visiting = strings.Fields("filter find any all for_each inspect retain is_some_and is_none_or is_ok_and")
)

// member reads what follows a dot.
func (r *reader) member(receiver *value) *value {
	p := r.path()
	if r.isAt("(") {
		return r.method(receiver, p)
	}
	if index, err := strconv.Atoi(p.name); err == nil && index < len(receiver.items) {
		return receiver.items[index]
	}
	switch {
	case p.name == "await":
		return receiver
	case isVariable(p.name):
		return r.field(receiver.core, p.name)
	}
	return &value{}
}

func (r *reader) method(receiver *value, p path) *value {
	inside := r.enter()
	own, isOwn := r.functions[receiver.core+"::"+p.name]
	isOwn = isOwn && receiver.core != ""
	// A method of the code's own struct may have the name of a container's, and so may one of a trait.
	isContainer := !isOwn && (receiver.shape != plain || isPrimitive(receiver.core)) && receiver.core != "String"
	if isContainer && (slices.Contains(mapping, p.name) || slices.Contains(visiting, p.name)) {
		inside.visited = receiver.in(anyShape)
	}
	arguments := inside.arguments()
	last := append([]*value{{}}, arguments...)[len(arguments)]
	switch {
	case p.name == "as_input" || p.name == "watch":
		return r.over(p.generics).typeName().in(anyShape)
	case p.name == "to_string":
		return plainValue("String")
	case isOwn && receiver.shape == plain:
		return r.apply(own, arguments)
	case p.name == "clone" || slices.Contains(alike, p.name) && isPrimitive(receiver.core):
		return r.either(receiver, last)
	case !isContainer:
		return &value{}
	case slices.Contains(passing, p.name):
		return receiver.in(anyShape)
	case slices.Contains(mapping, p.name):
		return last.in(anyShape)
	case receiver.shape == list && (p.name == "push" || p.name == "push_back"):
		r.assign(receiver, last.in(list))
	}
	return &value{}
}

// macro reads the arguments of a macro.
func (r *reader) macro(name string) *value {
	switch name {
	case "select":
		r.arms(&value{})
	case "assert":
		r.arguments()
	case "assert_eq", "assert_ne":
		sides := append(r.arguments(), &value{}, &value{})
		r.agree(sides[0], sides[1])
	default:
		r.hideBare(r.rest)
		for _, nodes := range splitAtCommas(r.rest) {
			// The macros of tracing take `a.b = value`, where a.b is only a label.
			label := slices.IndexFunc(nodes, func(n *node) bool { return n.text == "=" })
			r.over(nodes[label+1:]).statements()
		}
	}
	if name == "format" {
		return plainValue("String")
	}
	return &value{}
}

// hideBare forgets the variables that a macro names without a field, since it may declare them anew, as matches! does.
func (r *reader) hideBare(nodes []*node) {
	for i, n := range nodes {
		r.hideBare(n.inner)
		if r.lookUp(n.text) != nil && r.over(nodes).peek(i+1) != "." {
			r.scope = &variable{n.text, &value{}, r.scope}
		}
	}
}
