package expr_test

import (
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
)

// FuzzExpression checks that any source is refused, fails, or gives valid JSON.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`map(filter($a.r, .v > 1), {k: .k})[0:1]`, "`a b` > 1 && PM2.5 in 1..2", `$a.r[floor(len($a.r)/2)]?.o ?? 2**64 % 7`,
		`starts_with(k, 'a') ? median([1, v]) : age(now())`, `sum($a.r, .v) + int('3')`, `k matches 'a+' || !(v not in [1])`, `count([true])`,
	} {
		f.Add(seed)
	}
	row := gjson.Parse(`{"k":"a","v":1,"a b":2,"PM2.5":1.5,"r":[{"k":"a","v":1},{"k":"b","v":2,"o":null}]}`)
	scope := func(string) gjson.Result { return row }
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) {
			return
		}
		if x, err := expr.Compile(source, true); err == nil {
			_, _ = x.AsCondition().Matches(ref.WithScope(t.Context(), scope), []byte(row.Raw)) // it must not panic
		}
		if x, err := expr.Compile(source, false); err == nil {
			if value, err := x.Eval(t.Context(), new(fault.NoteList), scope); err == nil && !gjson.Valid(value) {
				t.Fatalf("%q gives %q", source, value)
			}
		}
	})
}
