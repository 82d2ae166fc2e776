package timeops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/ops"
	"aimpipe/pipeline"
)

func build(b *testing.B) (program string) {
	program = filepath.Join(b.TempDir(), "aimpipe")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "aimpipe/cmd/aimpipe").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return program
}

// BenchmarkBesideJq has the built program and jq take turns on one file of 100,000 rows, and checks that they print the same rows.
func BenchmarkBesideJq(b *testing.B) {
	dir, program := b.TempDir(), build(b)
	rows := listOf(100_000, func(i int) string { return fmt.Sprintf(`{"n":%d,"tag":"t%d","c":%d.5}`, i*7919%100_000, i%7, i%40) })
	for _, work := range []struct{ name, step, filter string }{
		{"where", `"where":"c > 20 && tag != 't3'"`, `map(select(.c > 20 and .tag != "t3"))`},
		{"sort", `"sort":"-n"`, `sort_by(-.n)`},
		{"select", `"select":"n,c"`, `map({n,c})`},
		{"all", `"where":"c > 20","sort":"-n","select":"n,c"`, `map(select(.c > 20)) | sort_by(-.n) | map({n,c})`},
	} {
		b.Run(work.name, func(b *testing.B) {
			file := filepath.Join(dir, work.name+".json")
			list := `{"input":{"rows":` + rows + `},"steps":[{"op":"eval","params":{"expr":"$input.rows"},` + work.step + `}]}`
			if err := os.WriteFile(file, []byte(list), 0o600); err != nil {
				b.Fatal(err)
			}
			var took, used [2]time.Duration
			for b.Loop() {
				var printed [2]string
				for i, c := range []*exec.Cmd{exec.Command(program, "run", "--discover-dir", dir, file), exec.Command("jq", "-c", ".input.rows | "+work.filter, file)} {
					start := time.Now()
					out, err := c.Output()
					if err != nil {
						b.Fatalf("%s: %v", c, err)
					}
					took[i] += time.Since(start)
					used[i] += c.ProcessState.UserTime() + c.ProcessState.SystemTime()
					printed[i] = string(out)
				}
				if gjson.Get(printed[0], "steps.0.result").Raw+"\n" != printed[1] {
					b.Fatalf("aimpipe prints %.200s, and jq %.200s", printed[0], printed[1])
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*took[0].Seconds()/float64(b.N), "aimpipe-ms")
			b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "x-jq")
			b.ReportMetric(used[0].Seconds()/used[1].Seconds(), "x-jq-cpu")
		})
	}
}

// BenchmarkLookups reports by what factor the time grows when ten times the keys are each looked up among ten times as many.
func BenchmarkLookups(b *testing.B) {
	catalog, err := ops.Open(ops.Config{Workspace: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(catalog.Close)
	for name, step := range map[string]string{
		"member under each": `{"op":"eval","each":"$input.keys","params":{"expr":"$input.object[$item]"}}`,
		"in under each":     `{"op":"eval","each":"$input.keys","params":{"expr":"$item in $input.keys"}}`,
		"in within where":   `{"op":"eval","params":{"expr":"$input.keys"},"where":"value in $input.keys"}`,
		"member within map": `{"op":"eval","params":{"expr":"map($input.keys, $input.object[#])"}}`,
	} {
		b.Run(name, func(b *testing.B) {
			var calls [2][]byte
			for i, n := range []int{2000, 20_000} {
				members := listOf(n, func(i int) string { return fmt.Sprintf(`"sensor.%d":%d`, i, i) })
				keys := listOf(n, func(i int) string { return fmt.Sprintf(`"sensor.%d"`, i*7919%n) })
				calls[i] = []byte(`{"input":{"keys":` + keys + `,"object":{` + members[1:len(members)-1] + `}},` +
					`"steps":[{"op":"eval","params":{"expr":"len($input.object)"}},` + step + `]}`)
			}
			var took [2]time.Duration
			for b.Loop() {
				for i, call := range calls {
					runtime.GC()
					start := time.Now()
					for range 10 - 9*i { // so that both meet the garbage collector alike
						if answer := catalog.Run(b.Context(), pipeline.Request{Arguments: call}); !answer.OK {
							b.Fatalf("%.500s", answer.Text)
						}
					}
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*took[1].Seconds()/float64(b.N), "large-ms")
			b.ReportMetric(10*took[1].Seconds()/took[0].Seconds(), "x-time")
		})
	}
}
