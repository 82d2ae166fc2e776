package pipeline_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tiktoken-go/tokenizer/codec"

	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline/internal/budget"
)

var o200k = sync.OnceValue(codec.NewO200kBase)

func tokens(t testing.TB, text string) int {
	n, err := o200k().Count(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func listOf(n int, element func(i int) string) string {
	elements := make([]string, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return rawjson.List(elements)
}

// largeValues are each well over the default budget.
func largeValues() map[string]string {
	random, noise := rand.New(rand.NewPCG(1, 2)), make([]byte, 30_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var wide rawjson.Object
	for i := range 2000 {
		wide.Add(fmt.Sprintf("plant.line%d.temp", i), fmt.Sprintf(`{"celsius":%.1f}`, 30*random.Float64()))
	}
	text := func(s string, n int) string { return rawjson.Quote(strings.Repeat(s, n)) }
	return map[string]string{
		"records": listOf(400, func(i int) string {
			return fmt.Sprintf(`{"record_key":"sensor.temp_%d","name":"demo::Temperature","buffer_type":"spmc_ring","writable":false,"dropped_count":%d,"occupancy":[0,100]}`, i, random.IntN(9999))
		}),
		"samples": listOf(900, func(i int) string {
			return fmt.Sprintf(`{"celsius":%v,"timestamp":%d}`, 20+random.Float64(), 1766660000000+int64(i))
		}),
		"digits":     listOf(9000, func(int) string { return fmt.Sprint(random.IntN(10)) }),
		"negatives":  listOf(4000, func(int) string { return fmt.Sprintf("%.2f", -random.Float64()) }),
		"nested":     listOf(900, func(i int) string { return fmt.Sprintf(`[[%d],[{"a":[]},null]]`, i) }),
		"wide":       wide.String(),
		"prose":      text("The tap is slower than its source, so the ring overflows. ", 900),
		"diff":       text("+[[records]]\n+name = \"Temp\"\n+  capacity = 64\n", 600),
		"base64":     rawjson.Quote(base64.StdEncoding.EncodeToString(noise)),
		"base32":     rawjson.Quote(strings.Map(func(r rune) rune { return 'a' + r%26 }, string(base64.StdEncoding.AppendEncode(nil, noise)))),
		"hex":        rawjson.Quote(hex.EncodeToString(noise)),
		"chinese":    text("温度传感器读数异常，请检查连接。", 900),
		"russian":    text("Датчик температуры не отвечает. ", 900),
		"emoji":      text("🌡️🔥🧯", 1500),
		"spaces":     text("a"+strings.Repeat(" ", 400), 900),
		"escapes":    text("\x01\"\\\t", 4000),
		"one member": `{"id":7,"frame":{"format":"raw","bytes":` + listOf(9000, func(i int) string { return fmt.Sprint(noise[i]) }) + `}}`,
		"huge rows":  listOf(3, func(i int) string { return fmt.Sprintf(`{"n":%d,"log":%s}`, i, text("line after line ", 4000)) }),
		"deep":       strings.Repeat(`{"level":1,"next":`, 2000) + "null" + strings.Repeat("}", 2000),
	}
}

func TestTheEstimateNeverUndercountsByMoreThanATenth(t *testing.T) {
	for name, value := range largeValues() {
		value = value[:min(len(value), 9000)]
		if ratio := float64(budget.Estimate(value)) / float64(tokens(t, strings.ToValidUTF8(value, ""))); ratio < 0.9 {
			t.Errorf("%s: the estimate is %.2f of the true count", name, ratio)
		} else {
			t.Logf("%s: %.2f", name, ratio)
		}
	}
}

func TestEveryKindOfValueShrinksToTheBudget(t *testing.T) {
	f := newFixture(t)
	for name, value := range largeValues() {
		f.values[name] = value
		for _, limit := range []int{300, 2500, 20_000} {
			for _, format := range []string{"json", "table"} {
				answer := f.run(fmt.Sprintf(`{"budget":%d,"format":%q,"steps":[{"op":"get","key":%q}]}`, limit, format, name))
				used, cut := budget.Estimate(answer.Raw), answer.Get("steps.0.cut")
				if used > limit || len(answer.Raw) > 48_000 {
					t.Errorf("%s as %s takes %d tokens and %d bytes, over a budget of %d", name, format, used, len(answer.Raw), limit)
				}
				if limit == 2500 && (cut.Get("shown").Int() == 0 || cut.Get("handle").Str == "") {
					t.Errorf("%s as %s shows nothing: %.300s", name, format, answer.Raw)
				}
			}
		}
	}
}

// pages follows the cuts from a first step, and returns each page's entry.
func pages(f *fixture, step string) (entries []gjson.Result) {
	for {
		entry := f.run(`[` + step + `]`).Get("steps.0")
		cut := entry.Get("cut")
		if entries = append(entries, entry); !cut.Exists() || cut.Get("shown").Int() == cut.Get("total").Int() {
			return entries
		}
		if cut.Get("shown").Int() == 0 {
			f.t.Fatalf("paging is stuck at %.300s", entry.Raw)
		}
		step = fmt.Sprintf(`{"op":"recall","handle":%s,"offset":%s}`, cut.Get("handle").Raw, cut.Get("shown").Raw)
	}
}

func TestPagingGivesBackEverythingOnce(t *testing.T) {
	values := largeValues()
	for _, c := range []struct{ op, key, path string }{
		{"get", "records", "result"}, {"series", "samples", "result.values"}, {"get", "wide", "result"},
		{"get", "chinese", "result"}, {"get", "escapes", "result"}, {"get", "one member", "result.frame.bytes"},
	} {
		f := newFixture(t)
		f.values[c.key] = values[c.key]
		var parts []string
		for _, entry := range pages(f, fmt.Sprintf(`{"op":%q,"key":%q}`, c.op, c.key)) {
			part := entry.Get(c.path).Raw
			parts = append(parts, part[1:len(part)-1])
		}
		whole, separator := gjson.Get(`{"result":`+values[c.key]+`}`, strings.TrimSuffix(c.path, ".values")).Raw, ","
		if whole[0] == '"' {
			separator = ""
		}
		if len(parts) < 2 || strings.Join(parts, separator) != whole[1:len(whole)-1] {
			t.Errorf("%s: %d pages do not add up to the value", c.key, len(parts))
		}
	}
}

func TestARowThatNeverFitsCanBeHadWhole(t *testing.T) {
	f := newFixture(t)
	f.values["k"] = largeValues()["huge rows"]
	entries := pages(f, `{"op":"get","key":"k"}`)
	if len(entries) != 3 {
		t.Fatalf("%d pages, want one for each row", len(entries))
	}
	check(t, entries[1], "result.0.n", "1", "note", "~shortened")
	var log string
	for _, entry := range pages(f, `{"op":"recall","handle":`+regexp.MustCompile(`"\w+"`).FindString(entries[1].Get("note").Str)+`}`) {
		log += entry.Get("result.log").Str
	}
	if log != gjson.Get(f.values["k"], "1.log").Str {
		t.Errorf("the row's pages give %d characters", len(log))
	}
}

func TestRecall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.values["k"] = listOf(5000, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
		first := f.run(`[{"op":"series","key":"k"}]`)
		check(t, first, "steps.0.cut.total", "5000", "steps.0.result.count", "5000", "steps.0.result.lost", "0", "steps.0.cut.path", "")
		recall := `{"op":"recall","handle":` + first.Get("steps.0.cut.handle").Raw
		check(t, f.run(`[`+recall+`,"where":"n > 4998"}]`), "steps.0.result.values", `[{"n":4999}]`)
		check(t, f.run(`[`+recall+`,"offset":10},{"op":"eval","expr":"len($prev.values)"}]`), "steps.1.result", "4990")
		check(t, f.run(`[`+recall+`,"offset":5000}]`), "steps.0.result.values", "[]")
		check(t, f.run(`[`+recall+`,"offset":5001}]`), "steps.0.error.hint", "~5000 rows")
		check(t, f.run(`[{"op":"recall","handle":"guess"}]`), "steps.0.error.code", `"not_found"`)
		time.Sleep(memory.Lifetime + time.Second)
		check(t, f.run(`[`+recall+`}]`), "steps.0.error.code", `"not_found"`)
	})
}

func TestOldResultsMakeRoomForNewOnes(t *testing.T) {
	f := newFixture(t)
	f.values["k"] = `["` + strings.Repeat("x", 33<<20) + `",1,2]`
	f.values["huge"] = `["` + strings.Repeat("x", 64<<20) + `",1,2]`
	recall := func(answer gjson.Result) gjson.Result {
		return f.run(`[{"op":"recall","offset":2,"handle":` + answer.Get("steps.0.cut.handle").Raw + `}]`)
	}
	const get = `{"budget":50,"steps":[{"op":"get","key":"k"}]}`
	older, newer := f.run(get), f.run(get)
	check(t, recall(older), "steps.0.error.code", `"not_found"`)
	check(t, recall(newer), "steps.0.result", "[2]")
	check(t, f.run(`[{"op":"get","key":"huge"}]`), "steps.0.cut.handle", "", "steps.0.note", "~64 MiB")
}

func TestWhatTheBudgetSpares(t *testing.T) {
	f := newFixture(t)
	f.values["k"] = listOf(400, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
	check(t, f.run(`[{"op":"get","key":"k"},{"op":"get","key":"k","priority":1},{"op":"get","key":"a"}]`),
		"steps.0.cut.total", "400", "steps.1.cut", "", "steps.2.result", `{"n":1}`)
	equal := f.run(`{"budget":1000,"steps":[{"op":"get","key":"k"},{"op":"get","key":"people"},{"op":"get","key":"k"}]}`)
	if a, b := equal.Get("steps.0.cut.shown").Int(), equal.Get("steps.2.cut.shown").Int(); a < 40 || b < 40 || equal.Get("steps.1.cut").Exists() {
		t.Errorf("equals are not treated alike: %d and %d rows in %s", a, b, equal.Raw)
	}
	keys := listOf(500, func(i int) string { return fmt.Sprintf(`"key%d"`, i) })
	tiny := f.run(`{"budget":1,"steps":[{"op":"put","key":"$item","value":1,"each":` + keys + `},{"op":"get","key":"$item","each":` + strings.ReplaceAll(keys, "key", "no") + `}]}`)
	check(t, tiny, "failed", "[2]", "steps.0.note", "~500 writes were made", "steps.1.errors.#", "3", "steps.1.note", "~3 of 500 errors")
}

func TestAPartOfTheAnswerIsCutAfterTheSteps(t *testing.T) {
	f := newFixture(t)
	f.values["k"] = listOf(3000, func(i int) string { return fmt.Sprintf(`"a long key, number %d"`, i) })
	whole := f.run(`[{"op":"get","key":"k","top":600},{"op":"draft","each":"$prev","key":"$item"}]`)
	check(t, whole, "plan.keys.#", "600", "plan.cut", "", "steps.1.cut.total", "600")
	check(t, f.run(`[{"op":"get","key":"k"},{"op":"draft","each":"$prev","key":"$item"}]`), "plan.cut.total", "3000", "steps.1.cut.shown", "0")
}

func TestTwoHugeMembersBothLeaveATrace(t *testing.T) {
	f, values := newFixture(t), largeValues()
	f.values["k"] = `{"id":7,"diff":` + values["diff"] + `,"breaks":` + values["records"] + `}`
	check(t, f.run(`[{"op":"get","key":"k"}]`), "steps.0.result.id", "7", "steps.0.result.diff", "~[[records]]", "steps.0.cut.[shown,total]", "[2,3]", "steps.0.note", "~shortened")
}
