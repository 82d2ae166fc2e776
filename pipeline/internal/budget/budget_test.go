package budget

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"aimpipe/internal/rawjson"
)

func numberedRows(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return rawjson.List(rows)
}

// fit renders the slots as a list, each with the mark of its cut.
func fit(store *Store, tokens int, slots ...*Slot) string {
	return Fit(store, tokens, slots, func() string {
		var parts []string
		for _, s := range slots {
			parts = append(parts, s.Text())
			if s.Cut != nil {
				parts = append(parts, s.Cut.JSON())
			}
		}
		return rawjson.List(parts)
	})
}

func TestWhatFitsIsLeftAlone(t *testing.T) {
	slot := &Slot{Value: numberedRows(10)}
	if got := fit(new(Store), 100, slot); got != "["+numberedRows(10)+"]" {
		t.Errorf("got %s", got)
	}
}

func TestTheLargePartIsTheOneThatIsPaged(t *testing.T) {
	long := rawjson.Quote(strings.Repeat("word ", 500))
	for _, c := range []struct {
		value, rows, path string
		total             int
	}{
		{numberedRows(500), "", "", 500},
		{`{"values":` + numberedRows(500) + `,"count":500}`, "values", "", 500},
		{`{"id":7,"frame":{"bytes":` + numberedRows(500) + `}}`, "", "frame.bytes", 500},
		{`[{"log":` + long + `}]`, "", "0.log", 2500},
		{strings.Repeat("7", 3000), "", "", 3000},
	} {
		slot := &Slot{Value: c.value, Rows: c.rows}
		text := fit(new(Store), 200, slot)
		if cut := slot.Cut; cut.Path != c.path || cut.Total != c.total || cut.Shown == 0 || !gjson.Valid(text) || Estimate(text) > 200 {
			t.Errorf("%.40s gives %s", c.value, text)
		}
	}
}

func TestSharesOfTheBudget(t *testing.T) {
	small, first, second := &Slot{Value: numberedRows(20)}, &Slot{Value: numberedRows(900)}, &Slot{Value: numberedRows(900)}
	fit(new(Store), 1000, first, small, second)
	if difference := first.Cut.Shown - second.Cut.Shown; small.Cut != nil || first.Cut.Shown < 40 || max(difference, -difference) > 3 {
		t.Errorf("of equals %d and %d rows are shown, and the small one has the cut %v", first.Cut.Shown, second.Cut.Shown, small.Cut)
	}

	low, high := &Slot{Value: numberedRows(900)}, &Slot{Value: numberedRows(900), Priority: 1}
	fit(new(Store), 1000, low, high)
	if low.Cut.Shown > 2 || high.Cut.Shown < 100 {
		t.Errorf("%d rows of the low priority are shown, and %d of the high", low.Cut.Shown, high.Cut.Shown)
	}

	floor, ceiling := &Slot{Value: numberedRows(900), Least: 3}, &Slot{Value: numberedRows(900), MostTokens: 100}
	fit(new(Store), 1, floor)
	fit(new(Store), 20_000, ceiling)
	if floor.Cut.Shown != 3 || Estimate(ceiling.Text()) > 100 {
		t.Errorf("%d rows stay over the budget, and %d tokens under a ceiling", floor.Cut.Shown, Estimate(ceiling.Text()))
	}
}

func TestPagesAddUpToTheValue(t *testing.T) {
	elements := rapid.SliceOfN(rapid.SampledFrom([]string{`1`, `null`, `"é\n\ud83d\ude00"`, `{"a":[1,{"b":"]"}]}`, `[]`, `"two, words"`}), 200, 600)
	for seed := range 30 {
		whole, tokens := rawjson.List(elements.Example(seed)), 150+10*seed
		store, slot := new(Store), &Slot{Value: whole, Partial: seed%2 == 0}
		var seen []string
		for {
			if text := fit(store, tokens, slot); Estimate(text) > tokens {
				t.Fatalf("seed %d: a page takes %d of %d tokens", seed, Estimate(text), tokens)
			}
			seen = append(seen, rawjson.Elements(gjson.Parse(slot.Text()))...)
			if slot.Cut == nil {
				break
			}
			page, total, ok := store.Recall(slot.Cut.Handle, slot.Cut.Shown)
			if !ok || total != slot.Cut.Total || slot.Cut.Shown == 0 || page.Partial != (seed%2 == 0) {
				t.Fatalf("seed %d: the cut %s recalls %d rows, partial: %v", seed, slot.Cut.JSON(), total, page.Partial)
			}
			slot = &Slot{Value: page.Value, From: &page}
		}
		if rawjson.List(seen) != whole {
			t.Errorf("seed %d: the pages give %s, want %s", seed, rawjson.List(seen), whole)
		}
	}
}

func TestTextIsNeverCutInsideACharacter(t *testing.T) {
	for tokens := 60; tokens < 90; tokens++ {
		slot := &Slot{Value: `"` + strings.Repeat(`温\ud83d\ude00\"`, 200) + `"`}
		fit(new(Store), tokens, slot)
		shown := []rune(gjson.Parse(slot.Text()).Str)
		if len(shown) != slot.Cut.Shown || !strings.HasPrefix(strings.Repeat(`温😀"`, 200), string(shown)) {
			t.Errorf("%d tokens give %s, counted as %d characters", tokens, slot.Text(), slot.Cut.Shown)
		}
	}
}

func TestOnlyAHandleThatWasGivenRecalls(t *testing.T) {
	store := new(Store)
	handle := store.Put(Stored{Value: "[1,2,3]"})
	for _, wrong := range []string{"", handle[1:], handle + ".", handle + ".-1", handle + ".x"} {
		if _, _, ok := store.Recall(wrong, 0); ok {
			t.Errorf("%q recalls the value of %q", wrong, handle)
		}
	}
	if page, total, _ := store.Recall(handle+".1", 1); page.Value != "[3]" || total != 2 {
		t.Errorf("the page is %s, of %d rows", page.Value, total)
	}
}

func TestTables(t *testing.T) {
	for value, want := range map[string]string{
		`[{"a":1,"b":2},{"b":3}]`:           `{"columns":["a","b"],"rows":[[1,2],[null,3]]}`,
		`{"values":[{"a":1}],"count":1}`:    `{"values":{"columns":["a"],"rows":[[1]]},"count":1}`,
		`[{"a":1},2]`:                       `[{"a":1},2]`,
		`[{"a":1},{"b":1},{"c":1},{"d":1}]`: `[{"a":1},{"b":1},{"c":1},{"d":1}]`,
	} {
		if got := (&Slot{Value: value, Table: true}).Text(); got != want {
			t.Errorf("%s gives %s, want %s", value, got, want)
		}
	}
}
