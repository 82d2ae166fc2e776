package statefile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"aimpipe/design/internal/model"
	"aimpipe/internal/schema"
)

// editor makes random changes to any part of a design.
type editor struct {
	*rand.Rand
	percent int
	texts   int
}

func (e *editor) text(field reflect.StructField) string {
	if enum := field.Tag.Get("enum"); enum != "" {
		return pick(e.Rand, strings.Split(enum, ",")...)
	}
	e.texts++
	return fmt.Sprint(pick(e.Rand, "a", "b", "é🌡", `"q"\`, "two\nlines\r", "# x", "]},", "\x00\x7f\u202e"), e.texts)
}

func (e *editor) fresh(v reflect.Value, field reflect.StructField) {
	percent := e.percent
	e.percent = 100
	e.edit(v, field)
	e.percent = percent
}

func (e *editor) edit(v reflect.Value, field reflect.StructField) {
	change := e.IntN(100) < e.percent
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Name != "Origin" {
				e.edit(v.Field(i), v.Type().Field(i))
			}
		}
	case reflect.Pointer:
		if change && v.IsNil() && e.IntN(2) == 0 {
			v.Set(reflect.New(v.Type().Elem()))
			e.fresh(v.Elem(), field)
		} else if change {
			v.SetZero()
		} else if !v.IsNil() {
			e.edit(v.Elem(), field)
		}
	case reflect.Slice:
		e.editList(v, field, change)
	case reflect.String:
		if change && field.Tag.Get("enum") == "" && field.Type.Kind() == reflect.String && e.IntN(4) == 0 {
			v.SetString("")
		} else if change {
			v.SetString(e.text(field))
		}
	case reflect.Int64:
		if change {
			most, err := strconv.ParseInt(field.Tag.Get("max"), 10, 64)
			if err != nil {
				most = 1000
			}
			v.SetInt(1 + e.Int64N(most))
		}
	case reflect.Map:
		if change {
			v.Set(reflect.ValueOf(pick(e.Rand, nil, map[string]any{}, map[string]any{"a": int64(1), "größe": 2.5},
				map[string]any{"a": []any{true, false}, "b": e.text(field)})))
		}
	case reflect.Bool:
		v.SetBool(v.Bool() != (change && e.IntN(2) == 0))
	}
}

func (e *editor) editList(v reflect.Value, field reflect.StructField, change bool) {
	var items []reflect.Value
	for i := range v.Len() {
		if e.edit(v.Index(i), field); !change || e.IntN(3) > 0 {
			items = append(items, v.Index(i))
		}
	}
	for n := e.IntN(4); change && n > 0; n-- {
		item := reflect.New(v.Type().Elem()).Elem()
		e.fresh(item, field)
		items = slices.Insert(items, e.IntN(len(items)+1), item)
	}
	// No edit reorders the lists at the top of the file.
	if _, top := reflect.TypeFor[model.State]().FieldByName(field.Name); change && !top && e.IntN(2) == 0 {
		e.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	v.Set(reflect.Append(reflect.MakeSlice(v.Type(), 0, 0), items...))
}

// owners collects the path of origins of every value in v.
func owners(v reflect.Value, owner string, all map[string]bool) {
	v = reflect.Indirect(v)
	if !v.IsValid() || v.Kind() == reflect.Map && v.IsNil() {
		return
	}
	all[owner] = true
	if v.Kind() == reflect.Map {
		for _, name := range v.MapKeys() {
			all[owner+"/"+name.String()] = true
		}
	} else if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			owners(v.Index(i), itemOwner(owner, v.Index(i)), all)
		}
	} else {
		for _, key := range schema.FieldsOf(v.Type()) {
			owners(key.In(v), owner+"/"+key.Name, all)
		}
	}
}

// checkReads decodes text without our decoder, and compares it with state.
func checkReads(t *testing.T, text string, state *model.State) {
	t.Helper()
	var tables map[string]any
	must(toml.Decode(text, &tables))
	var got model.State
	must(0, json.Unmarshal(must(json.Marshal(tables)), &got))
	for i := range got.Tasks {
		if got.Tasks[i].TaskType == "" {
			got.Tasks[i].TaskType = "transform"
		}
	}
	if got, want := must(json.Marshal(schema.Clone(&got))), must(json.Marshal(schema.Clone(state))); string(got) != string(want) {
		t.Fatalf("got  %s\nwant %s\nfrom\n%s", got, want, text)
	}
}

func randomFile(seed uint64) (text string, marks map[string]string, e *editor) {
	e = &editor{Rand: rand.New(rand.NewPCG(seed, 0))}
	var state model.State
	e.fresh(reflect.ValueOf(&state).Elem(), reflect.StructField{})
	plain, _, err := must(Parse("state.toml", Blank("then"))).Rewrite(&state) // reading it back numbers the tables
	s := &speller{Rand: e.Rand, marks: map[string]string{}}
	return s.file(must(plain, err).State), s.marks, e
}

func TestRandomEditsOnRandomSpellings(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		text, marks, e := randomFile(seed)
		before, err := Parse("state.toml", text)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		if same, diff, err := before.Rewrite(before.State); err != nil || same.Text != text || diff != "" {
			t.Fatalf("seed %d: no edit changed the file: %v\n%s", seed, err, diff)
		}
		wanted := schema.Clone(before.State)
		e.percent = pick(e.Rand, 3, 10, 40)
		e.edit(reflect.ValueOf(wanted).Elem(), reflect.StructField{})
		after, diff, err := before.Rewrite(wanted)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		checkReads(t, after.Text, wanted)
		left := map[string]bool{}
		owners(reflect.ValueOf(wanted), "", left)
		for mark, owner := range marks {
			if want := strings.Count(text, mark); left[owner] && strings.Count(after.Text, mark) != want {
				t.Fatalf("seed %d: %s of %q should be there %d times\n%s", seed, mark, owner, want, diff)
			}
		}
		if got, want := habits(after.Text), habits(text); got != want {
			t.Fatalf("seed %d: the file had %s, and now has %s", seed, want, got)
		}
	}
}

func habits(text string) string {
	return fmt.Sprintf("BOM %t, LF %t, CRLF %t", strings.HasPrefix(text, "\ufeff"),
		strings.Count(text, "\n") > strings.Count(text, "\r\n"), strings.Contains(text, "\r\n"))
}

// FuzzRewrite holds that any text is refused with a reason, or else takes any edit.
func FuzzRewrite(f *testing.F) {
	f.Add(Blank("then"), uint64(0))
	f.Add(handWritten, uint64(1))
	f.Add("meta = {\n aimdb_version = '', # 1.1\n created_at = '',\n last_modified = '',\n}\ntasks = [{\n name = 'a',\n}]", uint64(2))
	for seed := range uint64(8) {
		text, _, _ := randomFile(seed)
		f.Add(text, seed)
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		before, err := Parse("state.toml", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "state.toml ") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		wanted := schema.Clone(before.State)
		e := &editor{Rand: rand.New(rand.NewPCG(seed, 1)), percent: 30}
		e.edit(reflect.ValueOf(wanted).Elem(), reflect.StructField{})
		if _, _, err := before.Rewrite(wanted); err != nil {
			t.Fatal(err)
		}
	})
}
