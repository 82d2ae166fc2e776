package pipeline

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// mergeInputs lets the members of each object replace those of the ones before.
func mergeInputs(inputs ...[]byte) (gjson.Result, *Error) {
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
func (c *checker) readEndpoint(text string) *Error {
	reference, err := ref.Parse(text, func(name string) bool { return name == inputName })
	c.run.endpoint = text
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
	c.run.endpoint = value.Str
	if c.run.endpoint == "" {
		return emptyShared("endpoint", value)
	}
	return nil
}

func (c *checker) resolveInput(reference ref.Ref) (gjson.Result, *Error) {
	value, err := reference.Resolve(func(string) gjson.Result { return c.run.input })
	if name, ok := reference.Path.First(); ok && err != nil && !rawjson.Member(c.run.input, name).Exists() {
		err = err.WithHint(`give it as "input":{%s:...} on the call, or with --set at a shell`, fault.Quote(name))
	}
	return value, err
}

// checkInputIsUsed keeps a misspelt input from silently leaving a default in force.
func (c *checker) checkInputIsUsed(given ...[]byte) *Error {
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
