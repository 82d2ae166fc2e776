package timeops_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// ladders hold the values of each class in rising order. Those on one rung are equal.
var ladders = [][][]string{
	{{"-1e30"}, {"-9007199254740993"}, {"-9007199254740992"}, {"-0.5"}, {"0", "0.0", "-0"}, {"2", "2.0", "2e0"}, {"10"},
		{"1152921504606846976", "1.152921504606846976e18"}, {"1152921504606846977"}, {"18446744073709551615"}},
	{{`"2026-03-01T09:30:00+01:00"`, `"2026-03-01T08:30:00Z"`}, {`"2026-03-01T09:00:00Z"`, `"2026-03-01T09:00:00.000Z"`}, {`"2026-03-01T09:00:00.500Z"`}},
	{{`"10"`}, {`"2"`}, {`"B"`}, {`"a"`, `"\u0061"`}, {`"ab"`}, {`"true"`}, {`"é"`}},
	{{"false"}, {"true"}},
}

// cell is a row's field: a value on a ladder, or with class -1 null or nothing.
type cell struct {
	json        string
	class, rung int
}

func drawCell(random *rand.Rand, class int) cell {
	rung := random.IntN(len(ladders[class]))
	spellings := ladders[class][rung]
	return cell{spellings[random.IntN(len(spellings))], class, rung}
}

// drawRows gives rows {i, v}, in most of which v is of that class.
func drawRows(random *rand.Rand, class int, mixed bool) (cells []cell, rows string) {
	var texts []string
	for i := range 12 {
		c := drawCell(random, class)
		switch odd := random.IntN(4); {
		case i%3 != 2:
		case odd < 2:
			c = cell{[]string{"", "null"}[odd], -1, 0}
		case mixed:
			c = drawCell(random, random.IntN(len(ladders)))
		}
		cells = append(cells, c)
		texts = append(texts, strings.Replace(fmt.Sprintf(`{"i":%d,"v":%s}`, i, c.json), `,"v":}`, "}", 1))
	}
	return cells, "[" + strings.Join(texts, ",") + "]"
}

func positions(list gjson.Result) (is []int) {
	for i := range list.Values() {
		is = append(is, int(i.Int()))
	}
	return is
}

func TestWhereSortAndPathsAgree(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	random := rand.New(rand.NewPCG(3, 4))
	signs := map[string][]int{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
	answered, refused := 0, 0
	for round := range 120 {
		class := random.IntN(len(ladders))
		cells, rows := drawRows(random, class, round%2 == 1)
		pivot := drawCell(random, class)
		for operator, matching := range signs {
			test := "v" + operator + pivot.json
			where := onRows(c, rows, `,"where":`+quote(test))
			path := onRows(c, rows, "", `{"op":"eval","params":{"expr":`+quote("$a.#("+test+")#.i")+`}}`)
			if where.IsError != path.IsError || where.IsError && round%2 == 0 {
				t.Fatalf("%s on %s: where gives %s, and a path %s", test, rows, where.Raw, path.Raw)
			}
			if where.IsError {
				refused++
				continue
			}
			answered++
			var want []int
			for i, c := range cells {
				if c.class == class && slices.Contains(matching, max(-1, min(1, c.rung-pivot.rung))) || c.class != class && c.json != "" && operator == "!=" {
					want = append(want, i)
				}
			}
			if !slices.Equal(positions(where.Get("result.#.i")), want) || !slices.Equal(positions(path.Get("result")), want) {
				t.Fatalf("%s on %s: where gives %s and a path %s, want %v", test, rows, where.Raw, path.Raw, want)
			}
		}
		for sort, direction := range map[string]int{"v": 1, "-v": -1} {
			var want []int
			for i, c := range cells {
				if c.class == class {
					want = append(want, i)
				}
			}
			slices.SortStableFunc(want, func(a, b int) int { return direction * (cells[a].rung - cells[b].rung) })
			got := positions(onRows(c, rows, `,"sort":"`+sort+`"`).Get("result.#.i"))
			if len(got) != len(cells) || !slices.Equal(got[:len(want)], want) {
				t.Fatalf("sort %s of %s gives %v, want %v first", sort, rows, got, want)
			}
		}
	}
	if answered < 400 || refused < 50 {
		t.Errorf("%d comparisons were answered and %d refused, which tests too little", answered, refused)
	}
}

// The rows are more than one batch of the sort, whose merge must keep equal rows in order.
func TestALongSortIsStable(t *testing.T) {
	const n = 20_000
	rows := listOf(n, func(i int) string { return fmt.Sprintf("[%d,%d]", i*7919%100, i) })
	onRows(opstest.Connect(t, ops.Config{}), rows, `,"sort":"-[0]"`, `{"op":"eval","params":{"expr":"[len($a), all($a, #index == 0 || `+
		`$a[#index-1][0] > #[0] || $a[#index-1][0] == #[0] && $a[#index-1][1] < #[1])]"}}`).Is("result", fmt.Sprintf("[%d,true]", n))
}

func listOf(n int, element func(i int) string) string {
	elements := make([]string, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func TestAChangeIsHiddenOnlyByA32BitField(t *testing.T) {
	aimxtest.Each(t, aimxtest.Options{Extra: 1}, func(t *testing.T, server *aimxtest.Server) {
		c := opstest.Connect(t, ops.Config{Connect: server.Endpoint, AllowWrites: true})
		for _, write := range []struct{ key, value, changes string }{
			{"data.any", "1234567.89", "1"}, {"data.any", "1234567.9", "1"}, {"data.any", "1234567.875", "1"}, {"data.any", "1234567.9", "1"},
			{"data.any", "1234567.9", "0"}, {"data.f32", "21.3", "0"}, {"data.f32", "21.30000001", "0"}, {"data.f32", "21.30001", "1"},
		} {
			c.Call("set_record", `{"record_name":"`+write.key+`","value":`+write.value+`}`).OK().Is("changed.#", write.changes)
		}
	})
}
