package statefile

import (
	"errors"
	"fmt"
	"github.com/aymanbagabas/go-udiff"
	"slices"
	"strings"
	"testing"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const handWritten = `# The boiler house.
tasks = []

[meta]
aimdb_version = "0.5.0"
created_at = "then"
last_modified = "then"

# Read once a second.
[[records]]
name = "Temp"
buffer   = 'SpmcRing'  # a stream
capacity = 0x40
key_variants = [
  "hall", # north
  "attic"
]
producers = ["a", "b"]
owner = "Ann"

# In degrees.
[[records.fields]]
name = "celsius"
type = "f32"

[[records.fields]]
name = "at"
type = "u64"

# ---- Commands ----

[[records]]
name = "Valve"
buffer = "Mailbox"
fields = [{ name = "open", type = "bool" }]
`

func TestAnEditChangesOnlyWhatItMust(t *testing.T) {
	for name, test := range map[string]struct {
		edit     func(*model.State)
		replaced []string // old and new text in turn
	}{
		"a value": {func(s *model.State) { s.Records[0].Buffer, s.Records[0].Capacity = model.Mailbox, nil },
			[]string{"'SpmcRing'  # a stream\ncapacity = 0x40", `"Mailbox"  # a stream`}},
		"a new key": {func(s *model.State) { s.Records[0].KeyPrefix = "temp." },
			[]string{"0x40\n", "0x40\nkey_prefix = \"temp.\"\n"}},
		"a list over lines": {func(s *model.State) { s.Records[0].KeyVariants = []string{"attic", "hall", "shed"} },
			[]string{"  \"hall\", # north\n  \"attic\"\n", "  \"attic\",\n  \"hall\", # north\n  \"shed\"\n"}},
		"the end of a list":   {func(s *model.State) { s.Records[0].Producers = []string{"a"} }, []string{`["a", "b"]`, `["a"]`}},
		"the start of a list": {func(s *model.State) { s.Records[0].Producers = []string{"b", "c"} }, []string{`["a", "b"]`, `["b", "c"]`}},
		"inline tables": {func(s *model.State) {
			s.Records[1].Fields[0].Settable = true
			s.Records[1].Fields = append(s.Records[1].Fields, model.Field{Name: "n", Type: "u8"})
		}, []string{`"bool" }]`, `"bool", settable = true }, { name = "n", type = "u8" }]`}},
		"tables change places": {func(s *model.State) { slices.Reverse(s.Records[0].Fields) },
			[]string{"\n[[records.fields]]\nname = \"at\"\ntype = \"u64\"\n", "", "\n# In degrees.", "\n[[records.fields]]\nname = \"at\"\ntype = \"u64\"\n\n# In degrees."}},
		"a removed table": {func(s *model.State) { s.Records = s.Records[1:] },
			[]string{handWritten[strings.Index(handWritten, "# Read"):strings.Index(handWritten, "# ----")], ""}},
		"an empty list as a value": {func(s *model.State) { s.Tasks = []model.Task{{Name: "log", TaskType: "transform"}} },
			[]string{"tasks = []\n", "", "\"bool\" }]\n", "\"bool\" }]\n\n[[tasks]]\nname = \"log\"\n"}},
	} {
		want := strings.NewReplacer(test.replaced...).Replace(handWritten)
		for habit, save := range map[string]func(string) string{
			"LF":      func(text string) string { return text },
			"Notepad": func(text string) string { return "\ufeff" + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\r\n") },
		} {
			before := must(Parse("state.toml", save(handWritten)))
			state := schema.Clone(before.State)
			test.edit(state)
			after, diff, err := before.Rewrite(state)
			if must(after, err).Text != save(want) {
				t.Errorf("%s, %s:\n%s", name, habit, udiff.Unified("want", "got", save(want), after.Text))
			}
			if shown := applyDiff(diff, handWritten); shown != want {
				t.Errorf("%s, %s: the diff is not the change:\n%s", name, habit, diff)
			}
		}
	}
}

func TestErrorsGiveLineCauseAndFix(t *testing.T) {
	for _, test := range []struct{ old, now, message, hint string }{
		{"0x40", `"64"`, `line 13: records[0].capacity must be a whole number, not the text "64"`, "without quotes"},
		{"0x40", "-1", "line 13: records[0].capacity cannot be -1", "the least is 0"},
		{"'SpmcRing'", `"spmc_ring"`, `line 12: records[0].buffer cannot be "spmc_ring"`, "SpmcRing, SingleLatest, Mailbox"},
		{"'SpmcRing'", "SpmcRing", "line 12: ", "straight quotes"},
		{`"Temp"`, "“Temp”", "line 11: ", "straight quotes"},
		{`"Ann"`, `"C:\Users"`, "line 19: ", "backslash"},
		{`"Ann"`, "\"Andr\xe9\"", "line 19: not UTF-8", "save the file as UTF-8"},
		{`type = "f32"`, `Type = "f32"`, "line 22: records[0].fields[0] lacks the key type", "name, type"},
		{`type = "bool"`, "type = 1", "line 35: records[1].fields[0].type must be text, not 1", "quotes"},
		{`created_at = "then"`, "created_at = 2026-01-01", "line 6: meta.created_at must be text, not a bare date", "quotes"},
		{"house.\n", "house.\r", "line 1: ", "LF or CRLF"},
		{"owner = ", "owner =\u00a0", "line 19: ", "no-break space"},
		{"[meta]", "[beta]", "line 1: the file lacks the key meta", "meta"},
		{"# ---- Commands ----", "[[tasks]]", "line 30: ", "tasks = []"},
		{`owner = "Ann"`, "a = { b = 1 }\na.c = 2", `line 20: "a" is already defined`, "keep one"},
		{`owner = "Ann"`, "a.b = 1\n[records.a]", `line 20: "a" is already defined`, "keep one"},
		{"# ---- Commands ----", "[records]", `line 30: "records" is already defined`, "keep one"},
		{"# ---- Commands ----", "<<<<<<< HEAD", "line 30: ", "merge"},
		{`"Ann"`, strings.Repeat("{a=", 5000) + "1" + strings.Repeat("}", 5000), "line 19: nested more than 64", ""},
		{`"Ann"`, strings.Repeat("[", 4<<20), "line 19: ", ""},
		{"owner", strings.Repeat("a.", 100_000) + "a", "line 19: nested more than 64", ""},
		{handWritten, "\ufeff\r\n", "is empty", "restore it"},
	} {
		_, err := Parse("state.toml", strings.Replace(handWritten, test.old, test.now, 1))
		var got *fault.Error
		if !errors.As(err, &got) || !strings.Contains(got.Message, test.message) || !strings.Contains(got.Hint, test.hint) || len(got.Message) > 400 {
			t.Errorf("%.40s: want %q and %q, got %+v", test.now, test.message, test.hint, got)
		}
	}
}

// applyDiff follows a unified diff by its line numbers, and returns "" if its old lines are not there.
func applyDiff(diff, text string) string {
	old, result, done := slices.Collect(strings.Lines(text)), "", 0
	for _, line := range slices.Collect(strings.Lines(diff))[2:] {
		var start int
		if _, err := fmt.Sscanf(line, "@@ -%d", &start); err == nil {
			result, done = result+strings.Join(old[done:start-1], ""), start-1
			continue
		}
		if line[0] != '+' {
			if done++; old[done-1] != line[1:] {
				return ""
			}
		}
		if line[0] != '-' {
			result += line[1:]
		}
	}
	return result + strings.Join(old[done:], "")
}
