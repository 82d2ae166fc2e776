//go:build aimdb

package timeops_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// question is what both aimpipe and pandas are asked about the first of some records.
type question struct {
	keys               []string
	span, field, every string
	limit, lag         float64
}

// agreeWithPandas returns the r and the n that pandas finds between the first record and the last.
func agreeWithPandas(t *testing.T, c *opstest.Client, q question) gjson.Result {
	t.Helper()
	rows := c.Call("history", `{"record_name":["`+strings.Join(q.keys, `","`)+`"],`+q.span+`,"limit":100000}`).OK().Get("values").Raw
	python := exec.CommandContext(t.Context(), "../../../.cache/pandas/bin/python", "testdata/reference.py")
	python.Stdin = strings.NewReader(fmt.Sprintf(`{%s,"field":%q,"every":%q,"limit":%v,"lag":%v,"rows":%s}`, q.span, q.field, q.every, q.limit, q.lag, rows))
	python.Stderr = os.Stderr
	out, err := python.Output()
	if err != nil {
		t.Fatalf("pandas, which .ci/run pandas installs: %v", err)
	}
	source := fmt.Sprintf(`"record_name":%q,%s,`, q.keys[0], q.span)
	for name, got := range map[string]opstest.Answer{
		"stats":    ask(c, "stats", source+fmt.Sprintf(`"field":%q,"counter":true`, q.field)),
		"every":    ask(c, "stats", source+fmt.Sprintf(`"field":%q,"every":%q`, q.field, q.every)),
		"episodes": ask(c, "episodes", source+fmt.Sprintf(`"when":"%s > %v"`, q.field, q.limit)),
	} {
		if want := gjson.GetBytes(out, name); !want.Exists() || !sameFigures(got.Get("result"), want) {
			t.Errorf("%s gives\n%.900s\nand pandas\n%.900s", name, got.Raw, want.Raw)
		}
	}
	return gjson.GetBytes(out, "correlate")
}

func TestIrregularSeriesAgreeWithPandas(t *testing.T) {
	for seed, wire := range []string{"1.0", "3.0", "3.0", "3.0"} {
		end := time.Now().Truncate(time.Second)
		c := simulate(t, sim.Config{Wire: wire, Records: irregular(uint64(seed), end)})
		span := between(end.Add(-time.Hour), end)
		got := ask(c, "correlate", `"record_name":"s.*","field":"x",`+span).Is("result.0.a", `"s.a:x"`).Get("result.0")
		lag := got.Get("lag").Num
		want := agreeWithPandas(t, c, question{[]string{"s.a", "s.b"}, span, "x", "70s", 27, lag})
		// The lag is rounded, which moves a few pairs.
		if math.Abs(lag-20) > 1.5 || math.Abs(got.Get("r").Num-want.Get("r").Num) > 0.002 || math.Abs(got.Get("n").Num/want.Get("n").Num-1) > 0.03 {
			t.Errorf("correlate gives %s, and pandas %s", got.Raw, want.Raw)
		}
	}
}

func TestAimDBsOwnHistoryAgreesWithPandas(t *testing.T) {
	for _, peer := range aimxtest.Peers() {
		if !peer.Real || peer.Transport != "unix" {
			continue
		}
		start := time.Now().Truncate(time.Second)
		c := opstest.Connect(t, ops.Config{Connect: peer.Start(t, aimxtest.Options{Scenario: "healthy"}).Endpoint, Timeout: 30 * time.Second})
		ask(c, "watch", `"record_name":"sensor.temp","seconds":30,"until":"n >= 25"`)
		agreeWithPandas(t, c, question{[]string{"sensor.temp"}, between(start, time.Now().Add(-300*time.Millisecond).Truncate(time.Millisecond)), "celsius", "450ms", 20.305, 0})
	}
}
