package fielduse

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
)

// change gives one field of ReadingValue another name or type.
type change struct {
	name, field string
	now         model.Field
}

var changes = []change{
	{"none", "count", model.Field{Name: "count", Type: "u32"}},
	{"renamed", "celsius", model.Field{Name: "kelvin", Type: "f32"}},
	{"wider", "celsius", model.Field{Name: "celsius", Type: "f64"}},
	{"whole", "celsius", model.Field{Name: "celsius", Type: "i16"}},
	{"optional", "celsius", model.Field{Name: "celsius", Type: "Option<f32>"}},
	{"required", "limit", model.Field{Name: "limit", Type: "f32"}},
	{"no-bool", "open", model.Field{Name: "open", Type: "f32"}},
	{"no-text", "note", model.Field{Name: "note", Type: "u32"}},
}

func (c change) records() map[string][]model.Field {
	reading := []model.Field{
		{Name: "celsius", Type: "f32"}, {Name: "count", Type: "u32"}, {Name: "open", Type: "bool"},
		{Name: "note", Type: "String"}, {Name: "limit", Type: "Option<f32>"},
	}
	reading[slices.IndexFunc(reading, func(f model.Field) bool { return f.Name == c.field })] = c.now
	return map[string][]model.Field{"ReadingValue": reading, "AlarmValue": {{Name: "peak", Type: "f32"}, {Name: "active", Type: "bool"}}}
}

func testdata(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// cases are pieces of a user's code. The first line of each lists the changes after which rustc refuses it,
// and then those of them that only a compiler can find.
func cases(t testing.TB) []string { return strings.Split(testdata(t, "cases.rs"), "\n\n") }

func verdicts(code string) (refused, missed []string) {
	first, _, _ := strings.Cut(code, "\n")
	all, beyond, _ := strings.Cut(strings.TrimPrefix(first, "// Refused after:"), "; not found:")
	return strings.Fields(all), strings.Fields(beyond)
}

func TestWhatRustcRefusesIsFoundAndNothingElse(t *testing.T) {
	for _, code := range cases(t) {
		refused, missed := verdicts(code)
		for _, c := range changes {
			problems := Check(rustcode.Tokens(code), "plant_common", c.records())
			if want := slices.Contains(refused, c.name) && !slices.Contains(missed, c.name); want != (problems != nil) {
				t.Errorf("after the change %s, the problems are %q in\n%s", c.name, problems, code)
			}
		}
	}
}

func TestAProblemNamesTheFieldsAndTheirTypes(t *testing.T) {
	code := rustcode.Tokens(cases(t)[0])
	for i, want := range map[int]string{
		1: "[uses the field `celsius` of `ReadingValue`, which the design does not have]",
		2: "[has f64 (`ReadingValue.celsius`) where it needs f32 (`AlarmValue.peak`)]",
	} {
		if got := fmt.Sprint(Check(code, "plant_common", changes[i].records())); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARecordMayHaveAnyName(t *testing.T) {
	for _, name := range []string{"CO2Value", "typeValue", "ÜberValue"} {
		problems := Check(rustcode.Tokens("fn f() { "+name+" { ppm: true } }"), "plant_common", map[string][]model.Field{name: {{Name: "ppm", Type: "u16"}}})
		if want := "[has bool where it needs u16 (`" + name + ".ppm`)]"; fmt.Sprint(problems) != want {
			t.Errorf("got %s, want %s", problems, want)
		}
	}
}

// Code that is half edited must neither stop the check nor keep it from ending.
func FuzzAnyCodeIsRead(f *testing.F) {
	for _, code := range cases(f) {
		f.Add(code)
		f.Add(code[:len(code)*2/3])
		f.Add(code[len(code)/2:])
	}
	f.Fuzz(func(_ *testing.T, code string) { Check(rustcode.Tokens(code), "plant_common", changes[0].records()) })
}
