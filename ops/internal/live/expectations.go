package live

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// checkValue refuses a value that is ambiguous, or would break a critical holds of its record on that instance.
// If the expectations cannot be read it refuses any, since a slip in their file must not lift every limit.
func (o *Ops) checkValue(c *pipeline.Call, client aimx.Client, key string, value json.RawMessage) error {
	if err := checkRepeats(gjson.ParseBytes(value)); err != nil {
		return err
	}
	workspace, _ := o.instances.Workspace(c) // Outside a project there are no expectations.
	rules, err := o.checker.RulesFor(o.instances.MemberAt(client.Endpoint()), workspace)
	if err != nil {
		return fault.Invalid("the value cannot be checked against the expectations: %s", fault.Full(err))
	}
	return rules.CheckWrite(c, key, value)
}

// checkRepeats refuses a value that gives a field twice. AimDB would keep the last, while an expectation reads the first.
func checkRepeats(value gjson.Result) error {
	if value.Type != gjson.JSON {
		return nil
	}
	given := map[string]bool{}
	for name, member := range value.All() {
		if value.IsObject() && given[name.Str] {
			return fault.Invalid("the field %.80q is given twice", name.Str).WithHint("give it once")
		}
		given[name.Str] = true
		if err := checkRepeats(member); err != nil {
			return err
		}
	}
	return nil
}

// withLostAsNull returns a value as the record may come to hold it: AimDB sets an optional field that is left out to
// null. An object with only new fields is another variant of an enum, and loses none. A list in place of an
// object counts as losing all, since AimDB would assign its elements to the fields in an order that we do not know.
func withLostAsNull(old, value gjson.Result) string {
	if !old.IsObject() || value.Type != gjson.JSON {
		return value.Raw
	}
	if value.IsArray() {
		value = gjson.Parse("{}")
	}
	present, given := old.Map(), value.Map()
	var filled rawjson.Object
	isSameVariant := len(given) == 0
	for name, member := range value.All() {
		isSameVariant = isSameVariant || present[name.Str].Exists()
		filled.Add(name.Str, withLostAsNull(present[name.Str], member))
	}
	for name := range old.Keys() {
		if isSameVariant && !given[name.Str].Exists() {
			filled.Add(name.Str, "null")
		}
	}
	return filled.String()
}
