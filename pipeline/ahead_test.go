package pipeline_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"aimpipe/pipeline"
)

const roundTrip = time.Second

// addRemote adds an op that takes one round trip. The key "slow" stands for a read that leaves a trace.
func addRemote(f *fixture, ahead bool, traces *atomic.Int64) {
	send := func(c *pipeline.Call, p keyParams) func() (raw, error) {
		if p.Key == "slow" {
			return nil
		}
		value, err := f.get(c, p)
		due := time.Now().Add(roundTrip)
		return func() (raw, error) {
			time.Sleep(time.Until(due))
			return value, err
		}
	}
	op := pipeline.Op[keyParams, raw]{Name: "far", Summary: "Reads from afar.", Run: func(c *pipeline.Call, p keyParams) (raw, error) {
		if finish := send(c, p); finish != nil {
			return finish()
		}
		return raw(fmt.Sprint(traces.Add(1))), nil
	}}
	if ahead {
		op.Send = send
	}
	f.Add(pipeline.Define(op))
}

func TestIndependentReadsShareARoundTrip(t *testing.T) {
	const read = `{"op":"far","key":"a"}`
	for call, trips := range map[string]time.Duration{
		`[` + strings.Repeat(read+`,`, 19) + read + `]`:                                1,
		`[{"op":"far","each":[` + strings.Repeat(`"a",`, 199) + `"a"],"key":"$item"}]`: 1,
		`[` + read + `,{"op":"put","key":"w"},` + read + `]`:                           2,
		`[` + read + `,{"op":"wait","seconds":0},` + read + `]`:                        2,
		`[` + read + `,{"op":"far","key":"a","if":"true"}]`:                            2,
		`[` + read + `,{"op":"far","key":"slow"},` + read + `]`:                        2,
		`[{"op":"far","key":"b"},{"op":"far","key":"people","where":"age > $prev.n"}]`: 2,
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start := newFixture(t), time.Now()
			addRemote(f, true, new(atomic.Int64))
			check(t, f.run(call), "ok", "true")
			if got := time.Since(start) / roundTrip; got != trips {
				t.Errorf("%.100s took %d round trips, want %d", call, got, trips)
			}
		})
	}
}

func TestReadingAheadLeavesTheAnswerAsIfOneByOne(t *testing.T) {
	steps := rapid.SliceOfN(rapid.SampledFrom([]string{
		`{"op":"far","key":"a"}`, `{"op":"far","key":"w"}`, `{"op":"far","key":"missing"}`, `{"op":"far","key":"slow"}`,
		`{"op":"far","key":"b","select":"nope"}`, `{"op":"far","key":"$first"}`, `{"op":"far","key":"a","where":"$prev != 0"}`,
		`{"op":"put","key":"w","value":"$prev"}`, `{"op":"echo","value":"$prev"}`, `{"op":"assert","expr":"$prev != 1"}`,
	}), 1, 12)
	for seed := range 300 {
		call := fmt.Sprintf(`{"continueOnError":%v,"steps":[{"op":"echo","id":"first","value":"c"},%s]}`, seed%2 == 0, strings.Join(steps.Example(seed), ","))
		synctest.Test(t, func(t *testing.T) {
			var answers [2]string
			for i, ahead := range []bool{false, true} {
				f, traces := newFixture(t), new(atomic.Int64)
				addRemote(f, ahead, traces)
				answers[i] = fmt.Sprint(f.run(call).Raw, traces.Load(), f.writes())
			}
			if answers[0] != answers[1] {
				t.Fatalf("%s\none by one: %s\nahead:      %s", call, answers[0], answers[1])
			}
		})
	}
}
