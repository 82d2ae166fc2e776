//go:build unix

package main

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// A recorded answer has these where any value of the type will do.
const (
	anyText   = `"<text>"`
	anyNumber = `"<number>"`
)

// notPinned matches the paths of wording, and of the figures that follow from wording or from a clock.
var notPinned = regexp.MustCompile(`(^|\.)(message|hint|note|skipped|summary|recommendation|warning|more|score|\w+_lines|(aimpipe/)?notes\.\d+)$` +
	`|^(tools|prompts|resources|resourceTemplates)\..*description$|properties\.\w+\.description$|^messages\..*text$`)

func child(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// generalize returns what the runs' answers have in common.
func generalize(path string, runs ...gjson.Result) string {
	first := runs[0]
	if first.Type == gjson.JSON {
		var parts []string
		first.ForEach(func(key, _ gjson.Result) bool {
			members := make([]gjson.Result, len(runs))
			for i, run := range runs {
				members[i] = run.Get(gjson.Escape(key.String()))
			}
			part := generalize(child(path, key.String()), members...)
			if first.IsObject() {
				part = key.Raw + ":" + part
			}
			parts = append(parts, part)
			return true
		})
		return first.Raw[:1] + strings.Join(parts, ",") + first.Raw[len(first.Raw)-1:]
	}
	varies := notPinned.MatchString(path) || slices.ContainsFunc(runs, func(run gjson.Result) bool { return run.Raw != first.Raw })
	switch {
	case varies && first.Type == gjson.String:
		return anyText
	case varies && first.Type == gjson.Number:
		return anyNumber
	}
	return first.Raw
}

type difference struct{ path, want, got string }

// differences lists where got breaks a program that was written against want.
func differences(want, got gjson.Result, path string, listsMayGrow bool) []difference {
	var found []difference
	same := false
	switch {
	case strings.HasSuffix(path, "nputSchema.required") || strings.HasSuffix(path, "items.required"):
		// A schema may ask for less.
		same = differences(gjson.Parse(cmp.Or(got.Raw, "[]")), want, "", true) == nil
	case want.IsObject() && got.IsObject():
		for key, member := range want.All() {
			found = append(found, differences(member, got.Get(gjson.Escape(key.Str)), child(path, key.Str), listsMayGrow)...)
		}
		return found
	case want.IsArray() && got.IsArray() && listsMayGrow:
		for i, element := range want.Array() {
			found = append(found, nearest(element, got.Array(), child(path, strconv.Itoa(i)))...)
		}
		return found
	case want.IsArray() && got.IsArray() && len(want.Array()) == len(got.Array()):
		elements := got.Array()
		for i, element := range want.Array() {
			found = append(found, differences(element, elements[i], child(path, strconv.Itoa(i)), false)...)
		}
		return found
	case want.Raw == anyText:
		same = got.Type == gjson.String
	case want.Raw == anyNumber:
		same = got.Type == gjson.Number
	case want.Type == gjson.String:
		same = got.Type == gjson.String && got.Str == want.Str
	default:
		same = got.Raw == want.Raw // digit for digit
	}
	if same {
		return nil
	}
	return []difference{{path, want.Raw, cmp.Or(got.Raw, "missing")}}
}

// nearest returns the differences from the element that has the fewest.
func nearest(want gjson.Result, elements []gjson.Result, path string) []difference {
	best := []difference{{path, want.Raw, "missing"}}
	for i, element := range elements {
		found := differences(want, element, path, true)
		if i == 0 || len(found) < len(best) {
			best = found
		}
	}
	return best
}

func TestTheCorpusTellsABreakFromAnAddition(t *testing.T) {
	for _, c := range []struct {
		released, now string
		listsMayGrow  bool
		breaks        bool
	}{
		{`{"a":1}`, `{"b":2,"a":1}`, false, false},
		{`{"a":1}`, `{"b":1}`, false, true},
		{`{"a":null}`, `{}`, false, true},
		{`{"a":1}`, `{"a":"1"}`, false, true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false, true},
		{`{"code":"limit","message":"a"}`, `{"code":"limit","message":"b"}`, false, false},
		{`{"code":"limit","message":"a"}`, `{"code":"invalid","message":"a"}`, false, true},
		{`{"message":"a"}`, `{"message":["a"]}`, false, true},
		{`[1,2]`, `[2,1]`, false, true},
		{`[1,2]`, `[1,2,3]`, false, true},
		{`[1,2]`, `[3,2,1]`, true, false},
		{`[1,2]`, `[1,3]`, true, true},
		{`{"inputSchema":{"required":["a"]}}`, `{"inputSchema":{}}`, true, false},
		{`{"inputSchema":{"required":["a"]}}`, `{"inputSchema":{"required":["a","b"]}}`, true, true},
	} {
		recorded := gjson.Parse(generalize("", gjson.Parse(c.released)))
		found := differences(recorded, gjson.Parse(c.now), "", c.listsMayGrow)
		if (found != nil) != c.breaks {
			t.Errorf("from %s to %s gives %v", c.released, c.now, found)
		}
	}
}
