package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// How a value to write is merged with the present one, and compared with what the instance made of it.

const mostNamed = 8 // fields in one message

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
	return patch, nil
}

// merge refuses an unknown field, which the instance would drop and still report success.
func merge(old, patch gjson.Result, at string) (string, error) {
	if !old.IsObject() {
		return "", fault.Invalid("%s holds %s, which has no fields to merge", at, rawjson.Kind(old)).
			WithHint("send the whole value, without merge")
	}
	present := old.Map()
	var changes rawjson.Object
	given := map[string]bool{}
	for key, value := range patch.All() {
		if given[key.Str] {
			return "", fault.Invalid("the field %.80q of %s is given twice", key.Str, at).WithHint("give it once, with all its changes")
		}
		given[key.Str] = true
		was, known := present[key.Str]
		if !known {
			return "", fault.Invalid("%s has no field %.80q", at, key.Str).
				WithHint("%s", fault.Suggest(key.Str, rawjson.Names(old), "fields"))
		}
		if was.IsObject() && value.IsObject() {
			var err error
			if value.Raw, err = merge(was, value, at+"."+key.Str); err != nil {
				return "", err
			}
		}
		changes.Add(key.Str, value.Raw)
	}
	return rawjson.Merge(old, gjson.Parse(changes.String())), nil
}

// refusedShape works out what the instance never says: which field it could not take.
func refusedShape(key string, old, sent gjson.Result) *fault.Error {
	err := fault.Invalid("the instance refused the value for %q", key)
	if sent.Type == gjson.String && strings.IndexAny(sent.Str, "[{") == 0 {
		err.Message += ": it was sent as text"
		return err.WithHint("send the JSON itself, not in quotes")
	}
	if !old.Exists() {
		return err.WithHint("it must have every field of the record's Rust type, each of the right type")
	}
	wrong, differing := misfits(old, sent)
	if len(wrong) > 0 {
		err.Message += ": " + fault.Join(wrong, mostNamed)
		return err.WithHint("the present value is %s; merge:true keeps the fields that you leave out", fault.Preview(old.Raw))
	}
	if len(differing) > 0 {
		err.Message += "; it differs from the present one in " + fault.Join(differing, mostNamed)
	}
	return err.WithHint("a number may be out of its type's range, or a text not among an enum's names")
}

// misfits words the fields in which a value has another shape than the present one, and those that only differ.
func misfits(old, sent gjson.Result) (wrong, differing []string) {
	for _, change := range jsondiff.Between(old, sent) {
		name, was, is := cmp.Or(change.Path, "the value"), gjson.ParseBytes(change.From), gjson.ParseBytes(change.To)
		switch {
		case isElement(change.Path) && (!was.Exists() || !is.Exists()):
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
func checkEcho(key string, old, sent, echo gjson.Result) error {
	differences := jsondiff.Where(sent, echo, jsondiff.SameAsF32)
	if len(differences) == 0 {
		return nil
	}
	changed := map[string]bool{}
	for _, change := range jsondiff.Between(old, echo) {
		changed[change.Path] = len(change.From) > 0
	}
	// Null and absent are one to an Option, so only a value that was lost counts.
	differences = slices.DeleteFunc(differences, func(d jsondiff.Change) bool {
		return string(d.From) == "null" && len(d.To) == 0 || len(d.From) == 0 && string(d.To) == "null" && !changed[d.Path]
	})
	if len(differences) == 0 {
		return nil
	}
	words := make([]string, len(differences))
	for i, d := range differences {
		name := cmp.Or(d.Path, "the value")
		switch {
		case len(d.To) == 0:
			words[i] = name + " was dropped"
		case len(d.From) == 0:
			words[i] = fmt.Sprintf("%s was left out and is now %s", name, d.To)
		default:
			words[i] = fmt.Sprintf("%s is %s, not %s", name, d.To, d.From)
		}
	}
	err := fault.New(fault.CodeConflict, "%q was written, but reads back differently: %s", key, fault.Join(words, mostNamed)).
		WithHint("check the field names and use merge:true to keep the other fields; a source may also have overwritten it")
	if err.Applied = pipeline.AppliedYes; old.Exists() {
		const longest = 400
		err.Hint += fmt.Sprintf("; the value before was %.*s", longest, old.Raw)
	}
	return err
}
