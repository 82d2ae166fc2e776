package live

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// checkValue refuses a value that is ambiguous, or would break a critical holds of its record on that instance.
func (o *Ops) checkValue(c *pipeline.Call, client aimx.Client, key string, value json.RawMessage) error {
	if err := checkRepeats(gjson.ParseBytes(value)); err != nil {
		return err
	}
	rules, err := o.rulesForWrites(c, client)
	if err != nil {
		return err
	}
	return rules.CheckWrite(c, key, value)
}

// checkBesideSettings refuses a value that would break a critical holds together with the instance's other settings.
// Earlier steps may change those, so it is called only when the write's turn has come.
func (o *Ops) checkBesideSettings(c *pipeline.Call, client aimx.Client, key string, value json.RawMessage) error {
	rules, err := o.rulesForWrites(c, client)
	if err != nil {
		return err
	}
	return rules.CheckBesideSettings(c, key, value, func(key string) ([]byte, error) { return settingValue(c, client, key) })
}

// rulesForWrites fails if the expectations cannot be read, since a slip in their file must not lift every limit.
func (o *Ops) rulesForWrites(c *pipeline.Call, client aimx.Client) (expect.Rules, error) {
	workspace, _ := o.instances.Workspace(c) // Outside a project there are no expectations.
	rules, err := o.checker.RulesFor(o.instances.MemberAt(client.Endpoint()), workspace)
	if err != nil {
		return nil, fault.Invalid("the value cannot be checked against the expectations: %s", fault.Full(err))
	}
	return rules, nil
}

// settingValue returns the value of a writable single_latest. It is nil for any other record, and for one that is missing or empty.
func settingValue(c *pipeline.Call, client aimx.Client, key string) ([]byte, error) {
	var value []byte
	record, err := client.CheckWrite(c, key)
	if err == nil && record.Buffer == aimx.SingleLatest {
		value, err = presentValue(c, client, key)
	}
	for _, code := range []fault.Code{fault.CodeNotFound, fault.CodeDenied, fault.CodeUnsupported, fault.CodeNoValue} {
		if fault.Is(err, code) {
			return nil, nil
		}
	}
	return value, err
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
