package pipeline_test

import (
	"strconv"
	"testing"
)

func TestIntegersStayExact(t *testing.T) {
	for expr, value := range map[string]string{
		"2**63 + 1": "9223372036854775809", "2 ** -1": "0.5", "(-1) ** 1000000000001": "-1",
		"18014398509481986 / 2": "9007199254740993", "7 / 2": "3.5", "[5, 6, 7][4 / 2]": "7",
		"int(1e19)": "10000000000000000000", "int(-2.7)": "-2",
	} {
		check(t, newFixture(t).run(`[{"op":"eval","expr":"`+expr+`"}]`), last(value)...)
	}
}

func TestAGuardDoesNotCompareAValueWithItsSpelling(t *testing.T) {
	guard := func(expr string) string {
		return `[{"op":"echo","value":{"n":1,"on":true}},{"op":"assert","expr":"` + expr + `"}]`
	}
	play(t, []scenario{
		{"a number", guard("$prev.n != '1'"), want("steps.1.error.message", "~compares text")},
		{"a boolean", guard("'true' != $prev.on"), want("steps.1.error.message", "~compares text")},
		{"other text", guard("$prev.n != 'off' && $prev.on != '1'"), last("true")},
	})
}

func TestRowsShareTheValueOfAReference(t *testing.T) {
	f := newFixture(t)
	allocations := func(n int) float64 {
		f.values["keys"] = listOf(n, func(i int) string { return `"sensor.` + strconv.Itoa(i) + `"` })
		return testing.AllocsPerRun(1, func() {
			check(t, f.run(`[{"op":"get","key":"keys"},{"op":"get","key":"keys","where":"value in $prev"},{"op":"eval","expr":"len($prev)"}]`), last(strconv.Itoa(n))...)
		})
	}
	if few, many := allocations(200), allocations(2000); many > 25*few {
		t.Errorf("ten times the rows take %.0f times the allocations", many/few)
	}
	other := func(n int) string { return times(600, strconv.Itoa(n)) }
	check(t, f.run(`[{"op":"eval","each":[`+other(1)+`,`+other(2)+`],"expr":"sum($item)"}]`), "steps.0.result.#.result", "[600,1200]")
}
