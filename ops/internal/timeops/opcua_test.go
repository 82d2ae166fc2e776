package timeops_test

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// opcTable returns the rows of a historian's first table in the text, each as its time, its value and its status.
func opcTable(text, historian string) (table [][]string) {
	_, text, _ = strings.Cut(text, "\n"+historian+"\n")
	_, text, _ = strings.Cut(text, "\nTimestamp,")
	text, _, _ = strings.Cut(text, "\n\n")
	for _, match := range regexp.MustCompile(`(?m)^(12:[\d:.]+),([^,]*),"(\w+)`).FindAllStringSubmatch(text, -1) {
		table = append(table, match[1:])
	}
	return table
}

// TestTheSteppedExamplesOfOPCUA holds stats to the examples of OPC UA Part 13. AIMPIPE_OPCUA names
// Schema/AggregateExamples.csv of the OPC Foundation's repository UA-Nodeset.
func TestTheSteppedExamplesOfOPCUA(t *testing.T) {
	path := os.Getenv("AIMPIPE_OPCUA")
	if path == "" {
		t.Skip("AIMPIPE_OPCUA is not set")
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(file), "\r", "")
	c := opstest.Connect(t, ops.Config{})
	const day, numbers, booleans = "2012-01-02T", "Historian3", "Historian4"
	// Each function gives the standard's figure from a row of stats that lasts so many seconds. The standard counts milliseconds.
	timeMean := func(row gjson.Result, _ float64) float64 { return row.Get("[time_mean,mean].0").Num }
	member := func(path string, factor float64) func(gjson.Result, float64) float64 {
		return func(row gjson.Result, _ float64) float64 { return factor * row.Get(path).Num }
	}
	knownTime := func(row gjson.Result, seconds float64) float64 {
		if !row.Get("known").Exists() {
			return 1000 * seconds
		}
		return 1000 * seconds * row.Get("known").Num
	}
	for _, test := range []struct {
		aggregate, historian string
		seconds              int
		figure               func(row gjson.Result, seconds float64) float64
	}{
		{"TimeAverage2", numbers, 5, timeMean},
		{"Total2", numbers, 5, member("total", 1)},
		{"Minimum2", numbers, 16, member("min", 1)},
		{"Maximum2", numbers, 16, member("max", 1)},
		{"DurationGood", numbers, 16, knownTime},
		{"DurationGood", booleans, 16, knownTime},
		{"DurationInStateZero", booleans, 16, member("seconds.false", 1000)},
		{"DurationInStateNonZero", booleans, 16, member("seconds.true", 1000)},
	} {
		raw := opcTable(text, test.historian)
		raw = append(raw, []string{"12:01:30.001", "", "Bad"}) // The data ends a millisecond after its last value.
		rows := listOf(len(raw), func(i int) string {
			if raw[i][2] != "Good" {
				raw[i][1] = "null"
			}
			return fmt.Sprintf(`{"at":"%s%sZ","value":%s}`, day, raw[i][0], raw[i][1])
		})
		_, examples, _ := strings.Cut(text, "\nAggregate,"+test.aggregate+"\n")
		want := opcTable(examples, test.historian)
		span := fmt.Sprintf(`"since":"%s12:00:00Z","to":"%s12:%02d:%02dZ"`, day, day, len(want)*test.seconds/60, len(want)*test.seconds%60)
		got := ask(c, "stats", fmt.Sprintf(`"of":%s,%s,"every":%d,"per":"1s","field":"value"`, rows, span, test.seconds)).Get("result").Array()
		if len(want) < 7 || len(got) != len(want) {
			t.Fatalf("%s of %s has %d rows, and stats gives %d", test.aggregate, test.historian, len(want), len(got))
		}
		for i, example := range want {
			figure, _ := strconv.ParseFloat(example[1], 64)
			hasData := got[i].Get("known").Raw != "0"
			if hasData != (example[1] != "") || math.Abs(test.figure(got[i], float64(test.seconds))-figure) > 1e-5*figure {
				t.Errorf("%s of %s is %q at %s, and stats gives %s", test.aggregate, test.historian, example[1], example[0], got[i].Raw)
			}
		}
	}
}
