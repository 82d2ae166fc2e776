package rows_test

import (
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// FuzzPath checks that a path keeps its text, and leads to valid JSON or to an error.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{`.r.#(k=="a")#.v|0`, `["a.b"].c`, `.r[-1]?.o`, `.r[*].v`, `.r.#(k%"a*").v`, ".`a.b`.c", `.r.#(v>=1e0)#[0]`, `.a\.b`} {
		f.Add(seed)
	}
	document := gjson.Parse(`{"r":[{"k":"a","v":1},{"k":"b","v":2,"o":[null]}],"a.b":{"c":3}}`)
	f.Fuzz(func(t *testing.T, text string) {
		path, err := rows.ParsePath(text, text)
		if err != nil {
			return
		}
		if path.String() != text {
			t.Fatalf("%q is read as %q", text, path)
		}
		if found, err := path.Resolve(document, "$a"); err == nil && !gjson.Valid(found.Raw) {
			t.Fatalf("%q gives %q", text, found.Raw)
		}
	})
}

// FuzzSpell checks that every name has a spelling which finds it.
func FuzzSpell(f *testing.F) {
	for _, seed := range []string{"a", "PM2.5", "flow rate", "`", "in", "#", "a..b", "", `\`, "0", "a.b.c.d.e.f.g.h.i.j"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if !utf8.ValidString(name) || len(name) > 900 {
			return
		}
		path, err := rows.ParseField(rows.Spell(name))
		if err != nil {
			t.Fatalf("%q is spelt %s: %v", name, rows.Spell(name), err)
		}
		if found, _ := path.InRow(gjson.Parse("{" + rawjson.Quote(name) + ":7}")); found.Raw != "7" {
			t.Fatalf("%q is spelt %s, which finds %q", name, rows.Spell(name), found.Raw)
		}
	})
}

// FuzzCompare checks that the order is the same from both sides, and that equal values share a hash.
func FuzzCompare(f *testing.F) {
	for _, seed := range [][2]string{{"1", `"1"`}, {"[1,[2]]", "[1.0,[2,3]]"}, {"-0", "0"}, {`"2026-03-01T09:00:00Z"`, `"2026-03-01"`}, {`{"a":1}`, `{"a":1e0}`}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if len(first)+len(second) > 1000 || !gjson.Valid(first) || !gjson.Valid(second) {
			return
		}
		a, b := gjson.Get(first, "@ugly"), gjson.Get(second, "@ugly")
		forth, err := rows.Order(a, b)
		if back, backErr := rows.Order(b, a); forth != -back || (err == nil) != (backErr == nil) {
			t.Fatalf("%s against %s gives %d, and back %d", a.Raw, b.Raw, forth, back)
		}
		if same, _ := rows.Equal(a, b); same && rows.HashOf(a) != rows.HashOf(b) {
			t.Fatalf("%s equals %s, but their hashes differ", a.Raw, b.Raw)
		}
	})
}
