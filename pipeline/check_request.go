package pipeline

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// checkRequest makes the run's plan.
func (c *checker) checkRequest(request Request) *fault.Error {
	c.noReferences = request.Literal
	if err := c.chooseTool(request.Tool); err != nil {
		return err
	}
	if len(bytes.TrimSpace(request.Arguments)) == 0 {
		request.Arguments = []byte("{}")
	}
	list, err := decodeList(request.Arguments)
	if err != nil {
		return err
	}
	runbook, sources, err := c.sources(list)
	if err != nil {
		return err
	}
	if err := c.takeOptions(request, list, runbook); err != nil {
		return err
	}
	c.run.plan.steps, err = c.checkList(sources)
	if err != nil {
		return err
	}
	ignoreFilledShow(c.run.plan.steps)
	c.run.plan.notes, err = list.unknown.check(c.run.plan.makesChanges() || request.Strict)
	return cmp.Or(list.unknown.refuseMisplaced(c.inputRefs), err, c.checkInputIsUsed(list.Input, request.Input))
}

func (c *checker) chooseTool(name string) *fault.Error {
	var ok bool
	c.tool, ok = c.run.registry.tool(name)
	switch {
	case name != "" && !ok:
		return fault.Invalid("there is no tool %s", fault.Quote(name))
	case c.tool.Off != "":
		return fault.New(fault.CodeNotAllowed, "the tool %s is not offered here", name).WithHint("%s", c.tool.Off)
	}
	return nil
}

// sources returns the call's steps, or else its runbook with the steps of that.
func (c *checker) sources(list listFields) (runbook listFields, sources []gjson.Result, err *fault.Error) {
	sources, err = decodeSteps(list.steps)
	if err != nil {
		return runbook, nil, err
	}
	switch {
	case list.Runbook != "" && len(sources) > 0:
		err = fault.Invalid("the call has both steps and a runbook").WithHint("give one of them")
	case list.Runbook != "":
		runbook, sources, err = c.run.loadRunbook(list.Runbook)
	case list.loneStep:
		sources[0] = withoutHostFields(sources[0], c.run.registry.ops[rawjson.Member(sources[0], "op").Str])
	}
	if err == nil && len(sources) == 0 {
		_, misspelt := list.unknown.check(true)
		err = cmp.Or(misspelt, fault.Invalid("the call has no steps").WithHint(listForm))
	}
	return runbook, sources, err
}

func (c *checker) takeOptions(request Request, list, runbook listFields) (err *fault.Error) {
	c.run.plan.continueOnError = *cmp.Or(list.ContinueOnError, runbook.ContinueOnError, new(false))
	c.run.plan.dryRun = request.DryRun || list.DryRun || runbook.DryRun
	c.run.plan.rollback = request.Rollback || list.Rollback || runbook.Rollback
	c.run.plan.budget = cmp.Or(list.Budget, runbook.Budget)
	c.run.plan.table = cmp.Or(list.Format, runbook.Format) == "table"
	if err := c.takeReason(cmp.Or(request.Reason, list.Reason, runbook.Reason)); err != nil {
		return err
	}
	if c.run.plan.rollback {
		c.run.keepTimeForRollback()
	}
	c.run.plan.input, err = mergeInputs(runbook.Input, list.Input, request.Input)
	if err != nil {
		return err
	}
	return c.readEndpoint(cmp.Or(list.Endpoint, runbook.Endpoint))
}

// takeReason bounds the reason, since the audit line of every change repeats it.
func (c *checker) takeReason(reason string) *fault.Error {
	const longest = 4000
	if len(reason) > longest {
		return fault.New(fault.CodeLimit, "the reason is over the limit of %d bytes", longest).WithHint("say it in a sentence or two")
	}
	c.run.plan.reason = reason
	return nil
}

// ignoreFilledShow undoes "show":false if every step has it. A strict schema makes a model fill in
// every field, and nobody means to hide all the results.
func ignoreFilledShow(steps []*step) {
	if slices.ContainsFunc(steps, func(s *step) bool { return s.show == nil || *s.show }) {
		return
	}
	for _, s := range steps {
		s.show = nil
	}
}

// mergeInputs lets the members of each object replace those of the ones before.
func mergeInputs(inputs ...[]byte) (gjson.Result, *fault.Error) {
	merged := gjson.Parse("{}")
	for _, text := range inputs {
		input, err := unwrap(gjson.ParseBytes(text))
		switch {
		case err != nil:
			return merged, fault.Within(err, "input")
		case isBlank(input):
			continue
		case !input.IsObject():
			return merged, fault.Invalid("input must be an object, not %s", rawjson.Kind(input)).WithHint(`write "input":{"name":value}`)
		}
		merged = gjson.Parse(rawjson.Merge(merged, input))
	}
	return merged, nil
}

// readEndpoint takes the call's endpoint, which may refer to the input.
func (c *checker) readEndpoint(text string) *fault.Error {
	reference, err := ref.Parse(text, func(name string) bool { return name == inputName })
	c.run.plan.endpoint = text
	if reference == nil {
		return err
	}
	if reference.Name != inputName {
		return fault.Invalid("the call's endpoint can refer only to $input").WithHint("put %s in a step's params", reference)
	}
	c.inputRefs = append(c.inputRefs, *reference)
	value, err := c.resolveInput(*reference)
	if err != nil {
		return err
	}
	c.run.plan.endpoint = value.Str
	if c.run.plan.endpoint == "" {
		return emptyShared("endpoint", value)
	}
	return nil
}

func (c *checker) resolveInput(reference ref.Ref) (gjson.Result, *fault.Error) {
	value, err := reference.Resolve(func(string) gjson.Result { return c.run.plan.input })
	if name, ok := reference.Path.First(); ok && err != nil && !rawjson.Member(c.run.plan.input, name).Exists() {
		err = err.WithHint(`give it as "input":{%s:...} on the call, or with --set at a shell`, fault.Quote(name))
	}
	return value, err
}

// checkInputIsUsed keeps a misspelt input from silently leaving a default in force.
func (c *checker) checkInputIsUsed(given ...[]byte) *fault.Error {
	var used []string
	for _, reference := range c.inputRefs {
		name, ok := reference.Path.First()
		if !ok {
			return nil
		}
		if !slices.Contains(used, name) {
			used = append(used, name)
		}
	}
	input, _ := mergeInputs(given...) // they have merged once already
	for _, name := range rawjson.Names(input) {
		if !slices.Contains(used, name) {
			return fault.Invalid("no step uses the input %s", fault.Quote(name)).WithHint("%s", fault.Suggest(name, used, "inputs"))
		}
	}
	return nil
}
