package timeops_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// degenerateValues are sets from which a field's values are drawn.
var degenerateValues = [][]string{
	{"0"}, {"7.5"}, {"false"}, {"true"}, {"null"}, {`"off"`}, {"0", "null"}, {"0", "-0", "0.0"}, {"0", "1"}, {"false", "true", "null"},
	{"1.7e308"}, {"1.7e308", "-1.7e308"}, {"1e100", "-1e100", "0"}, {"1e999", "1"}, {"5e-324"}, {"5e-324", "0"}, {"1e-200", "-1e-200"},
	{"1e-300", "1e99"}, {"18446744073709551615", "18446744073709551614"}, {"1", `"1"`, "true", "[]", "{}"},
}

// degenerateRows draws rows with the fields x and y, whose sets of values change halfway or not at all.
// They may be those of two records, or of two sites.
func degenerateRows(random *rand.Rand) string {
	count := []int{1, 2, 3, 9, 40, 200}[random.IntN(6)]
	var sets [2][2][]string
	for field := range sets {
		for half := range sets[field] {
			sets[field][half] = degenerateValues[random.IntN(len(degenerateValues))]
		}
		if random.IntN(2) == 0 {
			sets[field][1] = sets[field][0]
		}
	}
	spacing := random.IntN(4)
	owner := []string{"", "", `"record_key":"r%d",`, `"instance":"site%d",`}[random.IntN(4)]
	return listOf(count, func(i int) string {
		x, y := sets[0][2*i/count], sets[1][2*i/count]
		value := fmt.Sprintf(`{"x":%s,"y":%s}`, x[random.IntN(len(x))], y[random.IntN(len(y))])
		if spacing == 0 {
			return value // The rows have no times.
		}
		at := []int{0, i, i / 20 * 3600}[spacing-1]
		return `{"at":"` + second(at) + `",` + strings.Replace(owner, "%d", fmt.Sprint(i%2), 1) + `"value":` + value + `}`
	})
}

var seriesCalls = [][2]string{
	{"stats", ``}, {"stats", `,"counter":true`}, {"stats", `,"every":"1h","counter":true`}, {"stats", `,"by":"y","field":"x"`},
	{"stats", `,"per":"1m","reaches":5`}, {"stats", `,"by":"hour","when":"x == y","per":"1h","hold":"5s"`}, {"episodes", `,"when":"x != y","every":"day"`},
	{"episodes", `,"when":"x == y"`}, {"correlate", ``}, {"anomalies", ``}, {"plot", ``}, {"plot", `,"anomalies":true`},
}

func TestEveryOpAnswersDegenerateInputWithoutNaN(t *testing.T) {
	t.Parallel()
	c := opstest.Connect(t, ops.Config{})
	notANumber := regexp.MustCompile(`NaN|Inf\b|%!`)
	random := rand.New(rand.NewPCG(17, 2))
	const rounds = 150
	answered := map[[2]string]int{}
	for range rounds {
		rows := degenerateRows(random)
		for _, call := range seriesCalls {
			answer := onRows(c, rows, "", `{"op":"`+call[0]+`","params":{"of":"$a"`+call[1]+`}}`)
			// Some input holds nothing that an op can work on, and a refusal that says so is an answer too.
			refused := answer.Get("error.code").Str == "invalid" && answer.Get("error.hint").Str != ""
			if notANumber.MatchString(answer.Raw) || !refused && !answer.Get("result").Exists() {
				t.Fatalf("%s gives %.900s\nof %.900s", call, answer.Raw, rows)
			}
			if !refused {
				answered[call]++
			}
		}
	}
	for _, call := range seriesCalls {
		if answered[call] < rounds/20 {
			t.Errorf("%s refuses all but %d inputs, which tests too little", call, answered[call])
		}
	}
}

func TestAFieldThatIsZeroOrFalseThroughoutHasNoAnomalies(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	// A sensor that is dead reads 0 too.
	for value, want := range map[string]string{"0": `{"findings":[],"unchecked":["value"]}`, "false": `{"findings":[]}`} {
		rows := timedRows(40, func(int) string { return value })
		onRows(c, rows, "", `{"op":"anomalies","params":{"of":"$a"}}`).Is("result", want)
	}
}
