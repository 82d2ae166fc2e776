package pipeline

import (
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/schema"
	"aimpipe/pipeline/internal/clauses"
)

// checker makes the plan. It reads the steps from first to last, so that nothing runs if anything
// is known to be wrong.
type checker struct {
	run          *run
	tool         Tool
	noReferences bool // no string in params is a reference

	list      listScope
	count     int // how many steps have been read, those in groups included
	inputRefs []ref.Ref
	// waits is how long the steps so far may wait on purpose. pauses is the part of that which is sure
	// to pass, since it comes from steps that nothing can skip or end early.
	waits, pauses time.Duration
}

// listScope is what the checker knows of the list that it is in.
type listScope struct {
	group *step
	named map[string]*step // by id, and the last one under prevName
	// items has $item for each run of the list. It is nil if an if or a result decides whether the list runs.
	items []gjson.Result
}

func (r *run) newChecker() *checker {
	return &checker{run: r, list: listScope{named: map[string]*step{}, items: []gjson.Result{{}}}}
}

func (c *checker) checkList(sources []gjson.Result) ([]*step, *fault.Error) {
	steps := make([]*step, len(sources))
	for i, source := range sources {
		s := &step{number: i + 1, parent: c.list.group}
		err := c.checkStep(s, source)
		if err != nil && err.Step == 0 {
			err = s.locate(err)
			err.Step = s.outermost().number
		}
		if err != nil {
			return nil, err
		}
		steps[i] = s
	}
	return steps, nil
}

func (c *checker) checkStep(s *step, source gjson.Result) *fault.Error {
	c.count++
	if c.count > maxSteps {
		return errTooManySteps
	}
	parsed, err := c.run.registry.decodeStep(source)
	s.def = parsed.def // even after an error, which can then name the op
	s.show = parsed.Show
	s.priority = parsed.Priority
	if err != nil {
		return err
	}
	if err := c.compileEach(s, gjson.ParseBytes(parsed.Each)); err != nil {
		return fault.Within(err, "each")
	}
	if parsed.If != "" {
		s.condition, err = c.expression(s, parsed.If, false)
		if err != nil {
			return fault.Within(err, "if")
		}
	}
	if parsed.def == groupOp {
		err = c.checkGroup(s, parsed.group)
	} else {
		err = c.checkOp(s, parsed.params)
	}
	if err == nil && s.effect != Read && !c.noReferences {
		err = c.findPlaceholder(s, gjson.ParseBytes(parsed.Each))
	}
	if err != nil {
		return err
	}
	if err := c.compileClauses(s, &parsed); err != nil {
		return err
	}
	return c.name(s, strings.TrimPrefix(parsed.ID, "$"))
}

func (c *checker) checkOp(s *step, params gjson.Result) *fault.Error {
	if err := c.run.registry.permit(c.tool, s.def, s.def.effect); err != nil {
		return err
	}
	if err := c.compileParams(s, params); err != nil {
		return err
	}
	if s.effect != Read {
		if err := c.checkChange(s, params); err != nil {
			return err
		}
	}
	if err := c.bindEarly(s); err != nil {
		return err
	}
	return c.checkTime(s)
}

func (c *checker) checkChange(s *step, params gjson.Result) *fault.Error {
	switch {
	case c.run.plan.dryRun && !s.def.previews:
		return fault.New(fault.CodeNotAllowed, "%s cannot be tried without making its change", s.def.name).WithHint("leave it out of a dry run")
	case c.run.plan.rollback && !s.def.undoable && s.def.part == "":
		return fault.New(fault.CodeNotAllowed, "what %s changes cannot be put back", s.def.name).WithHint("send it in a call without rollback")
	case c.noReferences:
		return nil
	}
	return c.findPlaceholder(s, params)
}

// checkTime refuses waits that the call has no time for, and a write that they would leave too near its end.
func (c *checker) checkTime(s *step) *fault.Error {
	deadline, ok := c.run.ctx.Deadline()
	if !ok {
		return nil
	}
	if s.withKnownParams != nil {
		c.waits += s.withKnownParams.waits()
	}
	if s.def.alwaysWaits && s.withKnownParams != nil && s.condition == nil && s.each == nil && c.list.items != nil {
		c.pauses += s.withKnownParams.waits()
	}
	left := time.Until(deadline)
	if c.waits > 0 && c.waits > left {
		return tooLong(c.waits, left)
	}
	if s.effect != Read && s.group == nil {
		return c.run.checkTimeToWrite(c.pauses, left)
	}
	return nil
}

// checkTimeToWrite refuses a write that the pauses before it would leave no time to await its answer.
func (r *run) checkTimeToWrite(pauses, left time.Duration) *fault.Error {
	left = max(left-r.registry.options.WriteMargin, 0)
	if pauses > left {
		return fault.New(fault.CodeLimit, "the waits before this write take %s, over the limit of %s that leaves time for its answer", pauses, left.Round(time.Second)).
			WithHint("wait less, or send the write in a call of its own")
	}
	return nil
}

func (c *checker) expression(s *step, source string, overRows bool) (*expr.Expression, *fault.Error) {
	x, err := expr.Compile(source, overRows)
	if err != nil {
		return nil, err.Because(errInExpression)
	}
	return x, c.link(s, x.Refs)
}

func (c *checker) compileEach(s *step, each gjson.Result) *fault.Error {
	each, err := unwrap(each)
	if err != nil || isBlank(each) {
		return err
	}
	template, err := ref.NewTemplate(each, c.isKnown, nil)
	switch {
	case err != nil:
		return err
	case !each.IsArray() && (each.IsObject() || len(template.Refs) == 0):
		return fault.Invalid("%s is neither a list nor a reference", fault.Preview(each.Raw)).WithHint(`write ["a","b"] or "$prev"`)
	case each.IsArray() && each.Get("#").Int() > maxElements:
		return errTooManyElements
	}
	err = c.link(s, template.Refs) // before the step has an $item of its own
	s.each = template
	return err
}

// compileParams decodes the params as far as they are written out. Those that are references are
// left pending, and are decoded for each run by [step.bind].
func (c *checker) compileParams(s *step, params gjson.Result) (err *fault.Error) {
	s.source = params.Raw
	decoder := &schema.JSONDecoder{Bind: func(f *schema.Field, source string) (any, *fault.Error) { return c.bindExpression(s, f, source) }}
	if !c.noReferences && ref.MayHoldOne(params.Raw) {
		isExpression := func(name string) bool {
			f := s.def.params().Fields.Find(name)
			return f != nil && f.Kind == schema.Expression
		}
		template, err := ref.NewTemplate(params, c.isKnown, isExpression)
		if err == nil {
			err = c.link(s, template.Refs)
		}
		if err != nil {
			return err
		}
		if len(template.Refs) == 0 {
			params, _ = template.Fill(nil, memory.Room()) // only undoes $$
		} else {
			s.params = template
			decoder.Pending = func(text string) bool {
				reference, _ := ref.Parse(text, c.isKnown)
				return reference != nil
			}
		}
	}
	s.withKnownParams, err = s.decode(decoder, params)
	if err != nil {
		return err
	}
	s.paramsAreKnown = !decoder.Incomplete
	s.effect = s.withKnownParams.effect()
	return c.run.registry.permit(c.tool, s.def, s.effect)
}

func (c *checker) bindExpression(s *step, f *schema.Field, source string) (any, *fault.Error) {
	overRows := f.Type == reflect.TypeFor[Predicate]()
	x, err := c.expression(s, source, overRows)
	if err != nil {
		return nil, err
	}
	if s.expressions == nil {
		s.expressions = map[*schema.Field]any{}
	}
	s.expressions[f] = formula{x}
	if overRows {
		s.expressions[f] = x.AsCondition()
	}
	return s.expressions[f], nil
}

func (c *checker) compileClauses(s *step, fields *parsedStep) (err *fault.Error) {
	if fields.Where == "" && fields.Sort == nil && fields.Top == 0 && fields.Select == nil {
		return nil
	}
	var where *expr.Expression
	if fields.Where != "" {
		where, err = c.expression(s, fields.Where, true)
		if err != nil {
			return fault.Within(err, "where")
		}
	}
	s.clauses, err = clauses.New(where, gjson.ParseBytes(fields.Sort), gjson.ParseBytes(fields.Select), fields.Top)
	if s.effect != Read && s.clauses.Filters() {
		return fault.Invalid("where, sort and top act after the op, so on a write they would only hide it").
			WithHint("narrow the rows in the step before, or guard the write with if")
	}
	return err
}
