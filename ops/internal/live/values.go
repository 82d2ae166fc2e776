package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// How a value to write is merged with the present one, and compared with what the instance made of it.

// fieldsNamed is how many fields a message names before it counts the rest.
const fieldsNamed = 8

// asPatch also reads text that holds an object, since text itself cannot be merged.
func asPatch(value json.RawMessage) (gjson.Result, error) {
	patch := gjson.ParseBytes(value)
	if patch.Type == gjson.String && json.Valid([]byte(patch.Str)) {
		patch = gjson.Get(patch.Str, "@ugly")
	}
	if !patch.IsObject() {
		return patch, fault.Invalid("with merge the value must be an object, not %s", rawjson.Kind(patch)).
			WithHint(`write "value":{"field":new value}`)
	}
	return patch, checkRepeats(patch)
}

// mergeInto returns the record's value with the changes that the caller gave.
func mergeInto(old, changes json.RawMessage, key string) (json.RawMessage, error) {
	patch, err := asPatch(changes)
	if err != nil {
		return nil, err
	}
	merged, err := merge(gjson.ParseBytes(old), patch, key)
	return json.RawMessage(merged), err
}

// merge refuses an unknown field, which the instance would drop and still report success.
func merge(old, patch gjson.Result, at string) (string, error) {
	if !old.IsObject() {
		return "", fault.Invalid("%s holds %s, which has no fields to merge", at, rawjson.Kind(old)).
			WithHint("send the whole value, without merge")
	}
	present := old.Map()
	var changes rawjson.Object
	for key, value := range patch.All() {
		was, known := present[key.Str]
		if !known {
			return "", fault.Invalid("%s has no field %.80q", at, key.Str).
				WithHint("%s", fault.Suggest(key.Str, rawjson.Names(old), "fields"))
		}
		if was.IsObject() && value.IsObject() {
			merged, err := merge(was, value, at+"."+key.Str)
			if err != nil {
				return "", err
			}
			value.Raw = merged
		}
		changes.Add(key.Str, value.Raw)
	}
	return rawjson.Merge(old, gjson.Parse(changes.String())), nil
}

// checkLeftOut refuses a value that looks like a part of the present one. AimDB would set an
// optional field that is left out to null, and report success.
func (plan plannedSet) checkLeftOut() error {
	old, value := gjson.ParseBytes(plan.old), gjson.ParseBytes(plan.value)
	if plan.mayDropFields || !leavesOutFields(old, value) {
		return nil
	}
	wrong, _ := misfits(old, value)
	return fault.Invalid("the value for %q was not sent, since it would replace the whole record: %s", plan.key, fault.Join(wrong, fieldsNamed)).
		WithHint("pass merge:true to keep the fields that you leave out, or merge:false to let them be lost")
}

// leavesOutFields reports whether an object within value lacks a field that now holds something.
// An object that has new fields instead is another variant of an enum, or another map, and so is whole.
func leavesOutFields(old, value gjson.Result) bool {
	if !old.IsObject() || !value.IsObject() {
		return false
	}
	present, given := old.Map(), value.Map()
	var leftOut []string
	for name, member := range present {
		if leavesOutFields(member, given[name]) {
			return true
		}
		if !given[name].Exists() && member.Type != gjson.Null {
			leftOut = append(leftOut, name)
		}
	}
	const shortestMisspelling = 3 // any two shorter names are near each other
	for name := range given {
		isMisspelt := len(name) >= shortestMisspelling && len(fault.Near(name, leftOut)) > 0
		if !present[name].Exists() && !isMisspelt {
			return false
		}
	}
	return len(leftOut) > 0
}

// explainRefusal works out what the instance never says: which field it could not take.
func (plan plannedSet) explainRefusal() *fault.Error {
	old, sent := gjson.ParseBytes(plan.old), gjson.ParseBytes(plan.value)
	err := fault.Invalid("the instance refused the value for %q", plan.key)
	if sent.Type == gjson.String && strings.IndexAny(sent.Str, "[{") == 0 {
		err.Message += ": it was sent as text"
		return err.WithHint("send the JSON itself, not in quotes")
	}
	if !old.Exists() {
		return err.WithHint("it must have every field of the record's Rust type, each of the right type")
	}
	wrong, differing := misfits(old, sent)
	if len(wrong) > 0 {
		err.Message += ": " + fault.Join(wrong, fieldsNamed)
		return err.WithHint("the present value is %s; merge:true keeps the fields that you leave out", fault.Preview(old.Raw))
	}
	if len(differing) > 0 {
		err.Message += "; it differs from the present one in " + fault.Join(differing, fieldsNamed)
	}
	return err.WithHint("a number may be out of its type's range, or a text not among an enum's names")
}

// misfits words the fields in which a value has another shape than the present one, and those that only differ.
func misfits(old, sent gjson.Result) (wrong, differing []string) {
	for _, change := range jsondiff.Between(old, sent) {
		name := cmp.Or(change.Path, "the value")
		was, is := gjson.ParseBytes(change.From), gjson.ParseBytes(change.To)
		if isElement(change.Path) && was.Exists() != is.Exists() {
			continue // a list may have any length
		}
		switch {
		case !is.Exists():
			wrong = append(wrong, name+" is missing")
		case !was.Exists():
			wrong = append(wrong, name+" is unknown")
		case was.Type != gjson.Null && rawjson.Kind(was) != rawjson.Kind(is):
			wrong = append(wrong, fmt.Sprintf("%s must be %s, not %s", name, rawjson.Kind(was), rawjson.Kind(is)))
		default:
			differing = append(differing, name+" = "+is.Raw)
		}
	}
	return append(wrong, fractions(old, sent, "")...), differing
}

func isElement(path string) bool {
	return path != "" && strings.Trim(path[strings.LastIndexByte(path, '.')+1:], "0123456789") == ""
}

// fractions names the fields that hold an integer and were sent a float. A diff would miss 5.0 for 5.
func fractions(old, sent gjson.Result, at string) (found []string) {
	if old.Type == gjson.Number && sent.Type == gjson.Number && rawjson.IsInteger(old.Raw) && !rawjson.IsInteger(sent.Raw) {
		return []string{cmp.Or(strings.TrimPrefix(at, "."), "the value") + " must be a whole number, not " + sent.Raw}
	}
	if old.IsObject() && sent.IsObject() {
		present := old.Map()
		for key, value := range sent.All() {
			found = append(found, fractions(present[key.Str], value, at+"."+key.Str)...)
		}
	}
	return found
}

// checkEcho catches what AimDB reports as success: an unknown field dropped, or an optional one
// that was left out and so lost its value.
func (plan plannedSet) checkEcho(echo gjson.Result) error {
	old := gjson.ParseBytes(plan.old)
	hadValue := map[string]bool{}
	for _, change := range jsondiff.Between(old, echo) {
		hadValue[change.Path] = len(change.From) > 0
	}
	var words []string
	for _, d := range jsondiff.Where(gjson.ParseBytes(plan.value), echo, jsondiff.SameAsF32) {
		name := cmp.Or(d.Path, "the value")
		wasSent, wasKept := len(d.From) > 0, len(d.To) > 0
		// Null and absent are one to an Option, so between those two only a value that was lost counts.
		mayHaveLostValue := string(d.To) != "null" || hadValue[d.Path] || plan.oldIsUnknown
		switch {
		case wasSent && wasKept:
			words = append(words, fmt.Sprintf("%s is %s, not %s", name, d.To, d.From))
		case wasSent && string(d.From) != "null":
			words = append(words, name+" was dropped")
		case !wasSent && mayHaveLostValue && !plan.mayDropFields:
			words = append(words, fmt.Sprintf("%s was left out and is now %s", name, d.To))
		}
	}
	if len(words) == 0 {
		return nil
	}
	err := fault.New(fault.CodeConflict, "%q was written, but reads back differently: %s", plan.key, fault.Join(words, fieldsNamed)).
		WithHint("check the field names and use merge:true to keep the other fields; a source may also have overwritten it")
	err.Applied = pipeline.AppliedYes
	if old.Exists() {
		const longest = 400
		err.Hint += fmt.Sprintf("; the value before was %.*s", longest, old.Raw)
	}
	return err
}
