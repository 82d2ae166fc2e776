package pipeline

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
	"aimpipe/pipeline/internal/expression"
	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/internal/shape"
	"aimpipe/pipeline/internal/shaping"
	"aimpipe/pipeline/rawjson"
)

// checker reads a list from first to last, and knows the names in use so far.
type checker struct {
	*run
	named map[string]*step // by id, and the last one under prevName
}

// check compiles every step, so that nothing runs if anything is known to be wrong.
func (r *run) check(sources []gjson.Result) *Error {
	c := checker{r, map[string]*step{}}
	var waits, pauses time.Duration // pauses are the waits that cannot end early or be skipped
	for i, source := range sources {
		s := &step{number: i + 1}
		w, err := r.registry.decodeStep(source)
		if s.def = w.def; err == nil {
			err = c.compile(s, &w)
		}
		if err != nil {
			return s.place(err)
		}
		r.steps = append(r.steps, s)
		waits += s.literal.waits()
		if deadline, ok := r.ctx.Deadline(); waits > 0 && ok && waits > time.Until(deadline) {
			return s.place(tooLong(waits, time.Until(deadline)))
		}
		if s.def.transparent && s.condition == nil && s.each == nil {
			pauses += s.literal.waits()
		}
		if s.effect != Read && pauses > 0 {
			if err := r.checkMargin(pauses); err != nil {
				return s.place(err)
			}
		}
	}
	return nil
}

// checkMargin refuses a write that the pauses before it would leave too near the call's end.
func (r *run) checkMargin(pauses time.Duration) *Error {
	deadline, ok := r.ctx.Deadline()
	if left := time.Until(deadline) - r.registry.options.WriteMargin; ok && pauses > left {
		return Errorf(Limit, "the waits before this write take %s, over the limit of %s that leaves time for its answer", pauses, max(left, 0).Round(time.Second)).
			WithHint("wait less, or send the write in a call of its own")
	}
	return nil
}

// place names the step in an error of the whole call.
func (s *step) place(err *Error) *Error {
	where := fmt.Sprintf("step %d", s.number)
	if s.def != nil {
		where += " (" + s.def.name + ")"
	}
	err = fault.Within(err, where)
	err.Step = s.number
	return err
}

func (c checker) compile(s *step, fields *written) *Error {
	s.show, s.priority = fields.Show, fields.Priority
	if err := c.registry.permit(c.tool, s.def, s.def.effect); err != nil {
		return err
	}
	if err := c.compileEach(s, gjson.ParseBytes(fields.Each)); err != nil {
		return fault.Within(err, "each")
	}
	if fields.If != "" {
		var err *Error
		if s.condition, err = c.expression(s, fields.If, false); err != nil {
			return fault.Within(err, "if")
		}
	}
	if err := c.compileParams(s, fields.params); err != nil {
		return err
	}
	if err := c.compileShaping(s, fields); err != nil {
		return err
	}
	if err := c.foresee(s); err != nil {
		return err
	}
	return c.name(s, strings.TrimPrefix(fields.ID, "$"))
}

func (c checker) name(s *step, id string) *Error {
	switch {
	case id == "":
	case id == prevName || id == itemName || id == inputName || rows.NameLen(id) < len(id):
		return fault.Invalid("the id cannot be %s", fault.Quote(id)).
			WithHint("use letters, digits and _, start with a letter, and avoid prev, item and input")
	case c.named[id] != nil:
		return fault.Invalid("step %d has the id %s too", c.named[id].number, fault.Quote(id)).WithHint("give each step its own")
	default:
		c.named[id] = s
	}
	if !s.def.transparent {
		c.named[prevName] = s
	}
	return nil
}

func (c checker) isKnown(name string) bool {
	return name == prevName || name == itemName || name == inputName || c.named[name] != nil
}

// link ties the step to what its references name.
func (c checker) link(s *step, references []ref.Ref) *Error {
	for _, reference := range references {
		name := reference.Name
		switch earlier := c.named[name]; {
		case name == inputName:
			c.inputRefs = append(c.inputRefs, reference)
			if _, err := c.resolveInput(reference); err != nil && s.condition == nil {
				return err
			}
		case name == itemName && s.each == nil:
			return fault.Invalid("there is no $item here").WithHint(`it is an element of the step's "each", such as "each":"$prev"`)
		case name == itemName:
			s.itemRefs = append(s.itemRefs, reference)
		case name == prevName && earlier == nil:
			return fault.Invalid("there is no result before this step for $prev to name").WithHint("put the step that makes it first")
		case earlier == nil:
			return fault.Invalid("no earlier step has the id %s", fault.Quote(name)).
				WithHint("%s; write $$%s for text", fault.Suggest(name, slices.Sorted(maps.Keys(c.named)), "names"), rawjson.Preview(name))
		case s.needs[name] == nil:
			if s.needs == nil {
				s.needs = map[string]*step{}
			}
			s.needs[name], earlier.consumers = earlier, append(earlier.consumers, s)
		}
	}
	return nil
}

func (c checker) expression(s *step, source string, overRows bool) (*expression.Expression, *Error) {
	x, err := expression.Compile(source, overRows)
	if err != nil {
		return nil, err.Because(errInExpression)
	}
	return x, c.link(s, x.Refs)
}

func (c checker) compileEach(s *step, each gjson.Result) *Error {
	each, err := unwrap(each)
	if err != nil || isBlank(each) {
		return err
	}
	template, err := ref.NewTemplate(each, c.isKnown, nil)
	switch {
	case err != nil:
		return err
	case !each.IsArray() && (each.IsObject() || len(template.Refs) == 0):
		return fault.Invalid("%s is neither a list nor a reference", rawjson.Preview(each.Raw)).WithHint(`write ["a","b"] or "$prev"`)
	case each.IsArray() && each.Get("#").Int() > maxElements:
		return errTooManyElements
	}
	err = c.link(s, template.Refs)
	s.each = template
	return err
}

func (c checker) compileParams(s *step, params gjson.Result) (err *Error) {
	s.source = params.Raw
	decoder := &shape.Decoder{Bind: func(f *shape.Field, source string) (any, *Error) { return c.bindExpression(s, f, source) }}
	if !c.literal && ref.MayHoldOne(params.Raw) {
		isExpression := func(name string) bool {
			f := s.def.params().Field(name)
			return f != nil && f.Kind == shape.Source
		}
		template, err := ref.NewTemplate(params, c.isKnown, isExpression)
		if err == nil {
			err = c.link(s, template.Refs)
		}
		if err != nil {
			return err
		}
		if len(template.Refs) == 0 {
			params, _ = template.Fill(nil, maxHeld) // only undoes $$
		} else {
			s.params = template
			decoder.Pending = func(text string) bool {
				reference, _ := ref.Parse(text, c.isKnown)
				return reference != nil
			}
		}
	}
	if s.literal, err = s.decode(decoder, params); err != nil {
		return err
	}
	s.complete, s.effect = !decoder.Incomplete, s.literal.effect()
	return c.registry.permit(c.tool, s.def, s.effect)
}

func (c checker) bindExpression(s *step, f *shape.Field, source string) (any, *Error) {
	overRows := f.Type == reflect.TypeFor[Predicate]()
	x, err := c.expression(s, source, overRows)
	if err != nil {
		return nil, err
	}
	if s.expressions == nil {
		s.expressions = map[*shape.Field]any{}
	}
	if s.expressions[f] = (formula{x}); overRows {
		s.expressions[f] = Predicate{x}
	}
	return s.expressions[f], nil
}

func (c checker) compileShaping(s *step, fields *written) (err *Error) {
	if fields.Where == "" && fields.Sort == nil && fields.Top == 0 && fields.Select == nil {
		return nil
	}
	var where *expression.Expression
	if fields.Where != "" {
		if where, err = c.expression(s, fields.Where, true); err != nil {
			return fault.Within(err, "where")
		}
	}
	s.shaping, err = shaping.New(where, gjson.ParseBytes(fields.Sort), gjson.ParseBytes(fields.Select), fields.Top)
	if s.effect != Read && s.shaping.Filters() {
		return fault.Invalid("where, sort and top act after the op, so on a write they would only hide it").
			WithHint("narrow the rows in the step before, or guard the write with if")
	}
	return err
}

// foresee decodes the params that depend on no step, only on the input and a literal each.
func (c checker) foresee(s *step) *Error {
	dependsOnStep := func(t *ref.Template) bool {
		return t != nil && slices.ContainsFunc(t.Refs, func(r ref.Ref) bool { return r.Name != inputName && r.Name != itemName })
	}
	switch {
	case s.condition != nil || dependsOnStep(s.each) || s.each != nil && s.effect == Read:
	case s.params == nil || dependsOnStep(s.params):
		if s.complete {
			s.known = []invocation{s.literal}
		}
	default:
		items, err := c.items(s)
		if err != nil {
			return err
		}
		for _, item := range items {
			call, size, err := s.bind(c.scope(s, &item))
			if err != nil {
				return err
			}
			if err := c.hold(size); err != nil {
				return asError(err)
			}
			s.known = append(s.known, call)
		}
		if s.each == nil {
			s.literal, s.params = s.known[0], nil
		}
	}
	return nil
}
